"""What the classical classifiers share: priors, losses, the decision and leave-one-out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin

from steelyard.engine.estimator import TableEstimator
from steelyard.errors import InputError, listing
from steelyard.knowledge.decisions import Losses, find_event, make_losses
from steelyard.tables import Dataset, Table
from steelyard.tables.labels import find_class

_TOLERANCE_OF_SUM = 1e-5
# Leave-one-out looks at this many rows at most, each against all the others.
MOST_TRIALS = 1_000


def event_losses(loss: Any, classes: np.ndarray, event: Any, actions: Any = None) -> Losses:
    """As `make_losses`, but one number is the cost of missing the event, which is never guessed."""
    labels, is_number = classes.tolist(), isinstance(loss, Real) and len(classes) == 2
    position = find_event(labels, event, "loss" if is_number else None)
    return make_losses({labels[position]: loss} if is_number else loss, classes, actions)


def make_priors(priors: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Priors from `None` (the shares of `totals`), "equal", `{class: prior}` or a list."""
    if priors is None:
        return totals / totals.sum()
    if isinstance(priors, str) and priors == "equal":
        return np.full(len(classes), 1 / len(classes))
    values = _one_for_each_class(priors, classes)
    if not np.all(values > 0):
        raise InputError(f"Each prior must be above 0, but they are {values.tolist()}.")
    if abs(values.sum() - 1) > _TOLERANCE_OF_SUM:
        raise InputError(f"The priors must sum to 1, but these sum to {values.sum():g}.")
    return values / values.sum()


def _one_for_each_class(priors: Any, classes: np.ndarray) -> np.ndarray:
    wanted = f"priors must be 'equal' or a number for each class ({listing(classes)})"
    listed = priors
    if isinstance(priors, Mapping | pd.Series):
        placed = {find_class(label, classes.tolist()): prior for label, prior in priors.items()}
        listed = [placed[position] for position in sorted(placed)]
    try:
        return np.array(listed, dtype=np.float64).reshape(len(classes))
    except (TypeError, ValueError):
        raise InputError(f"{wanted}, not {priors!r}.") from None


def shift_priors(posteriors: np.ndarray, totals: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Probabilities under `priors`, from posteriors (or votes) under the shares of `totals`."""
    factors = np.divide(priors, totals / totals.sum(), out=np.zeros(len(priors)), where=totals > 0)
    shifted = posteriors * factors
    return shifted / shifted.sum(axis=1, keepdims=True)


@dataclass(eq=False, repr=False, kw_only=True)
class BayesRule(ClassifierMixin, TableEstimator):
    """Decides by the least expected loss. Subclasses estimate the classes' probabilities."""

    priors: Any = None
    loss: Any = None
    event: Any = None

    def _start_fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Dataset:
        dataset = super()._start_fit(X, y, sample_weight, groups)
        self._set_priors_and_losses(dataset.class_totals)
        return dataset

    def _set_priors_and_losses(self, class_counts: np.ndarray) -> None:
        self.class_counts_ = class_counts
        self.priors_ = make_priors(self.priors, self.classes_, class_counts)
        self.losses_ = event_losses(self.loss, self.classes_, self.event)

    def _posteriors(self, table: Table) -> np.ndarray:
        """Numbers in proportion to the probabilities under the training rows' class shares."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities under the priors, shape (rows, classes), classes in sorted order."""
        return shift_priors(self._posteriors(self._conform(X)), self.class_counts_, self.priors_)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class or, with `loss`, its least-risk action."""
        probabilities = self.predict_proba(X)
        if self.loss is None:
            return self.classes_[probabilities.argmax(axis=1)]
        return self.losses_.decide(probabilities)


def margin_or_scores(scores: np.ndarray) -> np.ndarray:
    """Scores as scikit-learn's `decision_function` has them: of two classes, the second's."""
    return scores[:, 1] if scores.shape[1] == 2 else scores


def merge_copies(data: Dataset) -> tuple[Dataset, np.ndarray, np.ndarray]:
    """One weighted row for each distinct row, class and group.

    With them come the number of each one's distinct row, and how many separate rows it stands for.
    They are in the order of a hash, which is as good as random: the first rows are a fair sample,
    and neither a file's order nor the way that it writes copies can win a tie.
    """
    columns = pd.DataFrame(dict(enumerate(column.values for column in data.table)), copy=False)
    hashes = pd.util.hash_pandas_object(columns, index=False).to_numpy()
    order = np.argsort(hashes)
    places = np.append(0, np.cumsum(np.diff(hashes[order]) != 0))
    keys = places * data.n_classes + data.y[order]
    if data.units is not None:
        keys = keys * (data.units.max() + 1) + data.units[order]
    _, members, merged = np.unique(keys, return_index=True, return_inverse=True)  # nearly sorted
    counts = weights = np.bincount(merged, data.weights[order])
    if data.weight_kind == "survey":
        counts = np.maximum(1, np.bincount(merged, data.cases[order]).round())
    return replace(data.take(order[members]), weights=weights), places[members], counts


def trial_rows(n_rows: int) -> np.ndarray:
    """The rows to leave out in turn, evenly spread."""
    return np.linspace(0, n_rows - 1, min(n_rows, MOST_TRIALS)).round().astype(np.intp)


def brier_score(votes: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The mean squared error of the shares of `votes`, which has shape (rows, classes)."""
    totals = votes.sum(axis=1, keepdims=True)
    errors = votes / np.where(totals > 0, totals, 1.0)
    errors[np.arange(len(y)), y] -= 1
    return float(np.average(np.square(errors).sum(axis=1), weights=weights))
