"""One method on one fold."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from steelyard import progress
from steelyard.comparison._methods import size_of
from steelyard.engine.estimator import class_probabilities
from steelyard.errors import Note, collect_notices
from steelyard.features.sampling import sample_rows
from steelyard.tables import Dataset


@dataclass(frozen=True, eq=False)
class Trial:
    probabilities: np.ndarray  # (test rows, all the classes)
    size: float
    unit: str
    seconds: float
    notices: list[Note]


@dataclass(frozen=True, eq=False)
class FoldedTable:
    """The rows that have a class, and their weights in each fold's training and testing."""

    X: pd.DataFrame
    data: Dataset
    splits: list[tuple[np.ndarray, np.ndarray]]
    n_threads: int

    def _training(self, model: Any, weights: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """The rows to fit on, and the weights and groups that the model can take with them."""
        data, rows, extras = self.data, np.flatnonzero(weights), {}
        weights, is_survey = weights[rows], data.weight_kind == "survey"
        if not is_survey and "weight_kind" in model.get_params():
            model.set_params(weight_kind="frequency")
        if is_survey:
            weights = weights / weights.mean()
        if not np.allclose(weights, 1):
            if has_fit_parameter(model, "sample_weight"):
                extras["sample_weight"] = weights
            else:
                weighted = replace(data.take(rows), weights=weights, positions=rows)
                rows = sample_rows(weighted, None, 0, "").positions
        units = rows if data.units is None else data.units[rows]
        is_grouped = data.units is not None or (is_survey and not np.diff(rows).all())
        if is_grouped and has_fit_parameter(model, "groups"):
            extras["groups"] = units
        return rows, extras

    def run(self, method: Any, fold: int) -> Trial:
        model, (weights, test), classes = clone(method), self.splits[fold], self.data.classes
        with collect_notices():
            train, extras = self._training(model, weights)
        rows, labels = self.X.iloc[train], classes[self.data.y[train]]
        new_rows = self.X.iloc[np.flatnonzero(test)]
        with (
            collect_notices() as notices,
            progress.listening(None),
            threadpool_limits(self.n_threads),
        ):
            start = time.perf_counter()
            model.fit(rows, _as_target(labels), **extras)
            probabilities = class_probabilities(model, new_rows, classes)
            seconds = time.perf_counter() - start
        if not np.isfinite(probabilities).all():
            raise ValueError("Its probabilities are not all numbers.")
        return Trial(probabilities, *size_of(model), seconds, notices)


def _as_target(labels: np.ndarray) -> Any:
    """Numbers are declared classes, or a fold that lacks one could take them for a measurement."""
    return pd.Series(labels, dtype="category") if labels.dtype.kind in "iuf" else labels
