"""What each column says alone: class frequencies in a few bins."""

from dataclasses import dataclass

import numpy as np

from steelyard.discretize.quantiles import code_column, equal_frequency_cuts
from steelyard.tables import Column, Dataset, Table
from steelyard.tables.dataset import cross_count

_FEWEST_BINS, _MOST_BINS = 3, 32
_PRIOR_CASES = 2.0  # each bin starts with so many cases, in the frequencies of the whole


def sum_by_bin(codes: np.ndarray, data: Dataset, n_bins: int = 0) -> np.ndarray:
    """The weight of each class in each bin, shape (bins, classes)."""
    return cross_count(codes, max(n_bins, codes.max() + 1), data.y, data.weights, data.n_classes)


def class_shares(totals: np.ndarray) -> np.ndarray:
    """Class frequencies. A class that the rows lack counts as half a case."""
    totals = np.where(totals > 0, totals, 0.5)
    return totals / totals.sum()


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """A column's bins, with their class counts and their leave-one-out log loss."""

    column: Column
    edges: np.ndarray
    counts: np.ndarray
    prior: np.ndarray

    @classmethod
    def fit(cls, column: Column, data: Dataset, prior: np.ndarray) -> "BinnedColumn":
        n_bins = int(np.clip(np.cbrt(data.weights.sum()), _FEWEST_BINS, _MOST_BINS))
        edges = (
            np.empty(0) if column.kind.has_levels else equal_frequency_cuts(column.values, n_bins)
        )
        size = len(edges) + len(column.field.levels) + 2
        return cls(column, edges, sum_by_bin(code_column(column, edges)[0] + 1, data, size), prior)

    def _risks(self, left_out: np.ndarray | float = 0.0) -> np.ndarray:
        totals = self.counts.sum(axis=1, keepdims=True)
        return (self.counts - left_out + _PRIOR_CASES * self.prior) / (
            totals - left_out + _PRIOR_CASES
        )

    def held_out_loss(self) -> float:
        """Each case is judged without itself, so that many levels bring no advantage."""
        return float(-np.sum(self.counts * np.log(self._risks(np.minimum(self.counts, 1)))))

    def predict(self, table: Table) -> np.ndarray:
        """Numbers get the risk on a line between the middles of the bins."""
        column = table[self.column.name]
        risks = self._risks()[code_column(column, self.edges)[0] + 1]
        if len(self.edges):
            known, codes = ~column.is_missing, code_column(self.column, self.edges)[0] + 1
            bins = np.arange(1, len(self.edges) + 2)
            middles = [np.median(self.column.values[codes == code]) for code in bins]
            lines = [np.interp(column.values[known], middles, r) for r in self._risks()[bins].T]
            risks[known] = np.transpose(lines)
        return risks


def best_columns(data: Dataset) -> list[BinnedColumn]:
    """All the columns, the most telling first."""
    prior = class_shares(data.class_totals)
    binned = (BinnedColumn.fit(column, data, prior) for column in data.table)
    return sorted(binned, key=BinnedColumn.held_out_loss)
