"""What each column says alone: class frequencies, or a mean or rate, in a few bins."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

import numpy as np

from steelyard.discretize.quantiles import code_column, equal_frequency_cuts
from steelyard.tables import Column, Dataset, Table
from steelyard.tables.dataset import cross_count
from steelyard.tables.outcomes import OutcomeKind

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
    """A column's bins, with what each predicts, and a loss that many levels do not lower."""

    column: Column
    edges: np.ndarray
    predictions: np.ndarray  # (bins, classes or 1)
    loss: float

    def predict(self, table: Table) -> np.ndarray:
        """Numbers get the risk on a line between the middles of the bins."""
        column = table[self.column.name]
        risks = self.predictions[code_column(column, self.edges)[0] + 1]
        if len(self.edges):
            known, codes = ~column.is_missing, code_column(self.column, self.edges)[0] + 1
            bins = np.arange(1, len(self.edges) + 2)
            middles = [np.median(self.column.values[codes == code]) for code in bins]
            lines = [np.interp(column.values[known], middles, r) for r in self.predictions[bins].T]
            risks[known] = np.transpose(lines)
        return risks


def _bins(data: Dataset) -> Iterator[tuple[Column, np.ndarray, np.ndarray, int]]:
    """Each column with its edges, its rows' bins, and their number."""
    n_bins = int(np.clip(np.cbrt(data.weights.sum()), _FEWEST_BINS, _MOST_BINS))
    for column in data.table:
        edges = np.empty(0)
        if not column.kind.has_levels:
            edges = equal_frequency_cuts(column.values, n_bins)
        size = len(edges) + len(column.field.levels) + 2
        yield column, edges, code_column(column, edges)[0] + 1, size


def best_columns(data: Dataset) -> list[BinnedColumn]:
    """All the columns, the most telling first. Each case is judged without itself."""
    prior = _PRIOR_CASES * class_shares(data.class_totals)
    binned: list[BinnedColumn] = []
    counted = ((c, edges, sum_by_bin(codes, data, size)) for c, edges, codes, size in _bins(data))
    # Neighbours with as many bins are judged together, which is far quicker on a wide table.
    for _, alike in groupby(counted, key=lambda own: len(own[2])):
        columns, edges, tables = zip(*alike, strict=True)
        counts = np.array(tables)
        totals, own = counts.sum(axis=2, keepdims=True) + _PRIOR_CASES, np.minimum(counts, 1)
        losses = -np.sum(counts * np.log((counts - own + prior) / (totals - own)), axis=(1, 2))
        binned += map(BinnedColumn, columns, edges, (counts + prior) / totals, losses.tolist())
    return sorted(binned, key=attrgetter("loss"))


def best_rates(
    data: Dataset, amounts: np.ndarray, exposure: np.ndarray, dispersion: float
) -> list[BinnedColumn]:
    """The same for amounts over their exposure, by a chi-square that pays 2 for each bin."""
    weights, binned = data.weights, []
    rate = weights @ amounts / (whole := weights @ exposure)
    if data.outcome.kind is OutcomeKind.NUMBER:
        variance, prior = np.average(np.square(amounts - rate), weights=weights), _PRIOR_CASES
    else:
        variance, prior = rate * dispersion, _PRIOR_CASES * max(whole / weights.sum(), 1 / rate)
    for column, edges, codes, size in _bins(data):
        excess = np.bincount(codes, weights * (amounts - rate * exposure), size)
        at_risk = np.bincount(codes, weights * exposure, size)
        loss = 2 * np.count_nonzero(at_risk) - np.sum(excess**2 / at_risk.clip(1e-300)) / variance
        rates = rate + excess / (at_risk + prior)
        binned.append(BinnedColumn(column, edges, rates[:, None], float(loss)))
    return sorted(binned, key=attrgetter("loss"))
