"""What the six discretisers share as scikit-learn transformers, and the bins that they learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from steelyard.discretize.counts import count_values
from steelyard.engine.estimator import TableEstimator
from steelyard.tables import MISSING, Column, Dataset, Field
from steelyard.tables.dataset import cross_count
from steelyard.threads import map_threads

MOST_BINS = 1_000_000
_NOTHING = np.empty(0, dtype=np.int64)
_ROWS_WORTH_THREADS = 20_000


@dataclass(frozen=True, eq=False)
class Bins:
    """Intervals of a column with an order, or groups of the levels of one without."""

    field: Field
    neighbours: np.ndarray  # (2, cuts): the training values just below and just above each cut
    groups: np.ndarray  # each level's bin; empty for a column with an order

    @property
    def cuts(self) -> np.ndarray:
        """Ascending midpoints. A value on a cut belongs above it."""
        below, above = self.neighbours
        middle = below / 2 + above / 2
        return np.where(middle > below, middle, above)  # adjacent floats have nothing between

    @property
    def n_bins(self) -> int:
        has_order = self.field.kind.has_order
        return len(self.cuts) + 1 if has_order else int(self.groups.max(initial=-1)) + 1

    @property
    def members(self) -> list[tuple[str, ...]]:
        """The levels in each bin. Empty for numbers and dates."""
        if not self.field.kind.has_levels:
            return []
        levels: list[list[str]] = [[] for _ in range(self.n_bins)]
        codes = self.codes(Column(self.field, np.arange(len(self.field.levels))))
        for level, code in zip(self.field.levels, codes, strict=True):
            levels[code].append(level)
        return list(map(tuple, levels))

    def codes(self, column: Column) -> np.ndarray:
        """Each row's bin as int32, and `MISSING` for a gap or an unseen level."""
        if not self.field.kind.has_order:
            return np.append(self.groups, [MISSING, MISSING]).astype(np.int32)[column.values]
        values = column.as_numbers()
        codes = np.searchsorted(self.cuts, values, side="right").astype(np.int32)
        codes[np.isnan(values)] = MISSING
        return codes

    def count(
        self, column: Column, y: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> np.ndarray:
        """The weight of each class in each bin, and in a last row for the gaps."""
        n_rows = self.n_bins + 1
        return cross_count(self.codes(column) % n_rows, n_rows, y, weights, n_classes)


@dataclass(eq=False, repr=False, kw_only=True)
class Discretizer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Cuts numbers, dates and ordered levels into intervals that tell the classes apart.

    Attributes
    ----------
    cuts_ : list of arrays
        For each column, ascending midpoints between training values. A value on a cut belongs
        above it. Dates count in days since 1970, and ordered levels by position. Columns
        without an order have no cuts.
    groups_ : list of lists of tuples
        For each column of levels, the levels in each bin.
    bins_ : list of `Bins`
    """

    n_jobs: int | None = None

    def check_parameters(self) -> None:
        """Refuse parameters that cannot be used."""

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def find_groups(self, counts: np.ndarray) -> np.ndarray:
        """Each level's bin, from `counts` of shape (levels, classes). This needs no `fit`."""
        return np.arange(len(counts))

    def find_cuts(self, counts: np.ndarray) -> np.ndarray:
        """Cut positions for `counts` of shape (ascending values, classes), with no empty row.

        Position `p` cuts between rows `p - 1` and `p`. This needs no `fit`.
        """
        if len(counts) < 2:
            return _NOTHING
        return self._cut(np.ascontiguousarray(counts, dtype=np.float64))

    def bin_column(
        self, column: Column, y: np.ndarray, weights: np.ndarray, n_classes: int
    ) -> Bins:
        """The bins of one typed column, for classes coded from 0. This needs no `fit`."""
        if column.kind.has_order:
            values = count_values(column.as_numbers(), y, weights, n_classes)
            return Bins(column.field, values.neighbours(self.find_cuts(values.counts)), _NOTHING)
        n_codes = len(column.field.levels) + 2
        counts = cross_count(column.values - MISSING, n_codes, y, weights, n_classes)[1:-1]
        return Bins(column.field, np.empty((2, 0)), self.find_groups(counts))

    def bin_table(self, data: Dataset) -> list[Bins]:
        """The bins of each column. This needs no `fit`."""
        return map_threads(
            lambda column: self.bin_column(column, data.y, data.weights, data.n_classes),
            data.table,
            self.n_jobs if data.table.n_rows >= _ROWS_WORTH_THREADS else 1,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find each column's bins. Gaps take no part, and one of `groups` counts as one case."""
        self.check_parameters()
        self.bins_ = self.bin_table(self._start_fit(X, y, sample_weight, groups))
        self.cuts_ = [bins.cuts for bins in self.bins_]
        self.groups_ = [bins.members for bins in self.bins_]
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each cell's bin, numbered from 0, with NaN for a gap or an unseen level."""
        table = self._conform(X)
        result = np.empty((table.n_rows, len(self.bins_)), order="F")
        for position, (bins, column) in enumerate(zip(self.bins_, table, strict=True)):
            codes = bins.codes(column)
            result[:, position] = np.where(codes == MISSING, np.nan, codes)
        return result
