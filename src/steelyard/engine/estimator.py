"""What every scikit-learn estimator in Steelyard shares: raw mixed tables as input."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from steelyard.errors import InputError
from steelyard.tables import Dataset, Field, Table, conform_table, make_dataset
from steelyard.tables.dataset import check_finite
from steelyard.tables.frames import as_frame, as_new_frame, has_names
from steelyard.tables.outcomes import Outcome
from steelyard.tables.roles import Roles


@dataclass(eq=False, repr=False, kw_only=True)
class TableEstimator(BaseEstimator):
    """Takes pandas, polars, Arrow or NumPy tables, with text and gaps as they come.

    Estimators are dataclasses, whose fields are their parameters.
    """

    weight_kind: str = "survey"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def _outcome(self) -> Outcome:
        return Outcome()

    def _start_fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        return self._read_training(Roles(X, y, sample_weight, groups))

    def _read_training(self, roles: Roles) -> Dataset:
        """Check the training input, and remember its fields and classes."""
        X, y, sample_weight, groups, exposure = roles
        if getattr(y, "ndim", 1) == 2 and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=4)
        rows = X if isinstance(X, Table) else as_frame(X)
        dataset = make_dataset(
            rows,
            y,
            sample_weight,
            getattr(self, "n_jobs", 1),
            weight_kind=self.weight_kind,
            groups=groups,
            exposure=exposure,
            outcome=self._outcome(),
        )
        named = isinstance(rows, Table) or has_names(rows)
        self._remember(dataset.table.fields, dataset.classes, named)
        return dataset

    def _remember(self, fields: tuple[Field, ...], classes: np.ndarray, named: bool) -> None:
        self.fields_ = fields
        if self._outcome().kind.has_levels:
            self.classes_ = classes
        self.n_features_in_ = len(fields)
        if named:
            self.feature_names_in_ = np.array([field.name for field in fields], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _check_input(self, X: Any) -> Any:
        """New data, in a form whose columns match the training columns by name or position."""
        if "fields_" not in vars(self):  # scikit-learn's own check is slow beside scoring a row
            check_is_fitted(self, "fields_")
        if isinstance(X, Table):
            return X
        frame = as_new_frame(X)
        if hasattr(self, "feature_names_in_") and has_names(frame):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(range(frame.shape[1]), axis="columns")

    def _conform(self, X: Any) -> Table:
        """New data as typed columns, read by the training table's fields."""
        table = conform_table(self._check_input(X), self.fields_)
        check_finite(table)
        return table


def class_probabilities(model: Any, rows: pd.DataFrame, classes: np.ndarray) -> np.ndarray:
    """From any fitted classifier. A class that it never saw gets 0; a plain prediction gets 1."""
    place, found = pd.Index(classes).get_indexer, np.zeros((len(rows), len(classes)))
    if hasattr(model, "predict_proba"):
        found[:, place(model.classes_)] = model.predict_proba(rows)
    else:
        found[np.arange(len(rows)), place(model.predict(rows))] = 1.0
    return found
