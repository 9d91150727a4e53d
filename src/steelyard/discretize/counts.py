"""The counting that all discretisers share: the weight of each class at each distinct value."""

from dataclasses import dataclass

import numpy as np

from steelyard.kernels import kernel
from steelyard.tables.dataset import cross_count

# A table of counts has at most this many cells, or this many per value, whichever is more.
_MOST_CELLS = 2**25
_MOST_CELLS_PER_VALUE = 4


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """Row `i` of `counts` is for the values from `lows[i]` to `highs[i]`: usually just one."""

    lows: np.ndarray
    highs: np.ndarray
    counts: np.ndarray

    def neighbours(self, positions: np.ndarray) -> np.ndarray:
        """The values just below and just above each cut, shape (2, cuts)."""
        return np.array([self.highs[positions - 1], self.lows[positions]])


def count_values(
    values: np.ndarray, y: np.ndarray, weights: np.ndarray, n_classes: int
) -> ValueCounts:
    """Count the known values. Neighbours are pooled only if the table would be too large."""
    if (is_missing := np.isnan(values)).any():
        values, y, weights = values[~is_missing], y[~is_missing], weights[~is_missing]
    order = np.argsort(values)
    ascending = values[order]
    is_new = np.ones(len(values), dtype=bool)
    is_new[1:] = ascending[1:] != ascending[:-1]
    distinct, rows = ascending[is_new], np.cumsum(is_new) - 1
    lows = highs = distinct
    room = max(_MOST_CELLS, _MOST_CELLS_PER_VALUE * len(distinct))
    if (step := -(-len(distinct) * n_classes // room)) > 1:
        lows, rows = distinct[::step], rows // step
        highs = np.append(distinct[step - 1 : -1 : step], distinct[-1])
    counts = cross_count(rows, len(lows), y[order], weights[order], n_classes)
    return ValueCounts(lows, highs, counts)


def run_edges(labels: np.ndarray) -> np.ndarray:
    """Where each run of equal labels starts, and then where the last one ends."""
    return np.concatenate(([0], np.flatnonzero(labels[1:] != labels[:-1]) + 1, [len(labels)]))


@kernel
def pool_pure_runs(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join neighbours that hold one and the same class: their edges, and their counts.

    A cut inside such a run never beats a cut at one of its ends.
    """
    edges = np.empty(len(counts) + 1, np.int64)
    pooled = np.zeros(counts.shape)
    n_runs, previous = 0, -1
    for row in range(len(counts)):
        n_present, label = 0, -1
        for k in range(counts.shape[1]):
            if counts[row, k] > 0:
                n_present, label = n_present + 1, k
        edges[n_runs] = row
        n_runs += n_present != 1 or label != previous
        previous = label if n_present == 1 else -1
        for k in range(counts.shape[1]):
            pooled[n_runs - 1, k] += counts[row, k]
    edges[n_runs] = len(counts)
    return edges[: n_runs + 1], pooled[:n_runs]
