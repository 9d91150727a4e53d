"""The shape that all rankers share: a scikit-learn selector with a score for each column."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from steelyard import progress
from steelyard.checks import check_whole
from steelyard.engine.estimator import TableEstimator
from steelyard.errors import collect_notices, match_name, notify, recorded_notices
from steelyard.features.sampling import (
    make_rng,
    relabel,
    sample_rows,
    shuffled_order,
    ungroup_single,
)
from steelyard.tables import Column, Dataset, Table
from steelyard.tables.frames import as_frame, column_names, has_names, library_of
from steelyard.tables.identifiers import identifier_reason, keep_columns
from steelyard.tables.limits import MAX_COLUMNS

_FEWEST_ROWS = 300


def varies(column: Column) -> bool:
    """Whether the rows differ, if only in being known."""
    if (is_missing := column.is_missing).all():
        return False
    return bool(is_missing.any() or np.any(column.values != column.values[0]))


def keeping(X: Any, keep_identifiers: bool) -> Any:
    """The rows, marked so that no column is set aside if the user wants them all."""
    if not keep_identifiers or isinstance(X, Table):
        return X
    frame = as_frame(X).copy(deep=False)
    keep_columns(frame, column_names(frame))
    return frame


def blank_identifiers(dataset: Dataset, keep: bool) -> tuple[Dataset, dict[str, str]]:
    """The rows with identifiers made blank, so that they score nothing, and the reason for each."""
    suspects = () if keep else dataset.table
    reasons = {c.name: reason for c in suspects if (reason := identifier_reason(c))}
    if not reasons:
        return dataset, reasons

    for name, reason in reasons.items():
        notify("no_score", columns=[name], reason=reason)
    columns = tuple(c.blanked() if c.name in reasons else c for c in dataset.table)
    return replace(dataset, table=Table(columns, dataset.table.n_rows)), reasons


@dataclass(eq=False, repr=False, kw_only=True)
class Ranker(SelectorMixin, TableEstimator):
    """Scores every column, and keeps the best.

    A subclass writes `_score`. If `n_features_to_select` is
    `None`, the columns with a score above zero are kept, or else the best one. Identifiers score
    zero, with a notice, unless `keep_identifiers` is set.

    Attributes
    ----------
    feature_importances_ : (n_features,) scores; larger is better.
    order_ : (n_features,) column positions, best first. Ties go to the earlier column.
    ranking_ : (n_features,) each column's place, from 1.
    notes_ : the notices of the fit, such as where work was capped or sampled.
    """

    n_features_to_select: int | None = None
    keep_identifiers: bool = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Score the columns of `X`. Rows that share one of `groups` are never parted."""
        X = keeping(X, self.keep_identifiers)
        return self._fit(self._start_fit(X, y, sample_weight, groups))

    def fit_dataset(self, dataset: Dataset) -> Self:
        """`fit` on rows that are already checked, such as a fold, which may lack a class."""
        self._remember(dataset.table.fields, dataset.classes, named=True)
        return self._fit(dataset)

    def _fit(self, dataset: Dataset) -> Self:
        check_whole(
            self.n_features_to_select, "n_features_to_select", most=MAX_COLUMNS, also=[None]
        )
        with recorded_notices() as self.notes_:
            dataset, _ = blank_identifiers(dataset, self.keep_identifiers)
            self.feature_importances_ = np.asarray(self._score(dataset), dtype=np.float64)
        self.order_ = self._order()
        self.ranking_ = np.argsort(self.order_) + 1
        return self

    def _score(self, dataset: Dataset) -> np.ndarray:
        """A score for each column of the table: zero for one that is constant or blank."""
        raise NotImplementedError

    def shuffled_scores(
        self, dataset: Dataset, n_shuffles: int, random_state: Any = 0
    ) -> np.ndarray:
        """The scores under shuffled labels, as (shuffles, columns)."""
        check_whole(n_shuffles, "n_shuffles", 0)
        twin, scores = clone(self), np.empty((n_shuffles, len(dataset.table.columns)))
        twin.keep_identifiers = True
        shuffles = twin._shuffle_forever(dataset, random_state)
        for done in range(n_shuffles):
            progress.advance(f"{type(self).__name__} on shuffled labels", done, n_shuffles)
            with collect_notices(), progress.listening(None):
                scores[done] = next(shuffles)
        return scores

    def _shuffle_forever(self, dataset: Dataset, random_state: Any) -> Iterator[np.ndarray]:
        rows, rng = ungroup_single(dataset), make_rng(random_state)
        if rows.holds_counts:  # each of a row's cases gets a shuffled label of its own
            rows = sample_rows(rows, None, random_state, "")
        while True:
            yield self.fit_dataset(relabel(rows, shuffled_order(rows, rng))).feature_importances_

    def _order(self) -> np.ndarray:
        # Rounded, so that the order of a sum's terms cannot break a tie.
        return np.argsort(-self.feature_importances_.round(12), kind="stable")

    def _count_worth_keeping(self) -> int:
        """How many of the best columns to keep when the user does not say."""
        return max(1, int(np.sum(self.feature_importances_ > 0)))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "ranking_")
        return self.ranking_ <= (self.n_features_to_select or self._count_worth_keeping())

    def transform(self, X: Any) -> Any:
        """The kept columns, in their training order. A frame stays a frame, with its kinds."""
        rows, kept = self._check_input(X), self.get_support(indices=True)
        names = [self.fields_[position].name for position in kept]
        if isinstance(rows, Table):
            return rows.select(names)
        if has_names(rows):
            present = column_names(rows)
            kept = pd.Index(present).get_indexer([match_name(name, present) for name in names])
        if library_of(X) in ("polars", "pyarrow"):
            return X.select(as_frame(X.slice(0, 0)).columns[kept].tolist())
        if isinstance(X, pd.DataFrame):
            return X.iloc[:, kept]
        return rows.iloc[:, kept].infer_objects().to_numpy(copy=True)


Scorer = Callable[[np.ndarray], np.ndarray]


def affordable_rows(max_rows: Any, pairs: float) -> int | None:
    """The user's `max_rows`, where "auto" is as many rows as make that many pairs."""
    if max_rows == "auto":
        return max(_FEWEST_ROWS, int(pairs**0.5))
    return check_whole(max_rows, "max_rows", 2, also=["auto", None])


def has_drawn_copies(sample: Dataset) -> bool:
    """Whether one case was drawn twice. Labels must then be shuffled first, and rows drawn anew."""
    return sample.units is not None and not np.diff(sample.positions).all()


@dataclass(eq=False, repr=False, kw_only=True)
class SampledRanker(Ranker):
    """A subclass writes `_scorer`, and `_most_rows` if its work grows faster than the rows."""

    _title: ClassVar[str]
    _heeds_class_weights: ClassVar[bool] = True
    random_state: Any = 0

    def _most_rows(self, n_columns: int) -> int | None:
        return None

    def _scorer(self, rows: Dataset) -> Scorer:
        """Do what does not depend on the labels; the result takes `rows.y` in any order."""
        raise NotImplementedError

    def _sample(self, dataset: Dataset) -> Dataset:
        most, keep_rare = self._most_rows(len(dataset.table.columns)), self._heeds_class_weights
        return sample_rows(dataset, most, self.random_state, self._title, keep_rare)

    def _score(self, dataset: Dataset) -> np.ndarray:
        rows = self._sample(dataset)
        if rows.n_classes < 2:
            return np.zeros(len(rows.table.columns))
        return self._scorer(rows)(rows.y)

    def _shuffle_forever(self, dataset: Dataset, random_state: Any) -> Iterator[np.ndarray]:
        rows, rng = self._sample(dataset), make_rng(random_state)
        if has_drawn_copies(rows):
            yield from super()._shuffle_forever(dataset, random_state)
        score = self._scorer(rows)
        while True:
            yield score(rows.y[shuffled_order(rows, rng)])
