"""The methods that work from the bottom up: ChiMerge and KEX's own."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from steelyard.checks import check_level, check_whole
from steelyard.discretize.counts import pool_pure_runs, run_edges
from steelyard.discretize.transformer import MOST_BINS, Discretizer
from steelyard.kernels import kernel
from steelyard.stats import chi_square_by_row, chi_square_quantile

UNKNOWN = -1
_LEAST_EXPECTED = 0.5


@dataclass(eq=False, repr=False)
class ChiMerge(Discretizer):
    """Merges the most alike adjacent intervals until all differ at level `alpha`.

    With `max_bins`, merging goes on until no more than that many are left.
    """

    alpha: float = 0.05
    _: KW_ONLY
    max_bins: int | None = None

    def check_parameters(self) -> None:
        check_level(self.alpha)
        check_whole(self.max_bins, "max_bins", most=MOST_BINS, also=[None])

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        edges, pooled = pool_pure_runs(counts)
        quantile = chi_square_quantile(self.alpha, counts.shape[1] - 1)
        return edges[:-1][_merge(pooled, quantile, self.max_bins or len(pooled))][1:]


@kernel
def pair_statistic(counts: np.ndarray, first: int, second: int) -> float:
    """ChiMerge's statistic for two rows, rounded so that equal values tie."""
    n_first = n_second = statistic = 0.0
    for k in range(counts.shape[1]):
        n_first, n_second = n_first + counts[first, k], n_second + counts[second, k]
    share = n_first / (n_first + n_second)
    for k in range(counts.shape[1]):
        both = counts[first, k] + counts[second, k]
        expected = both * share
        square = (counts[first, k] - expected) ** 2
        statistic += square / max(expected, _LEAST_EXPECTED)
        statistic += square / max(both - expected, _LEAST_EXPECTED)
    return np.rint(statistic * 1e9) / 1e9


@kernel
def _merge(counts: np.ndarray, quantile: float, max_bins: int) -> np.ndarray:
    """Which rows still start an interval. Merged counts are gathered in `counts` itself."""
    n_rows, n_leaves = len(counts), 1
    while n_leaves < n_rows:
        n_leaves *= 2
    # A tournament: leaf `i` is the statistic of interval `i` and the next, a node the least below.
    least = np.full(2 * n_leaves, np.inf)
    before, after = np.empty(n_rows + 1, np.int64), np.empty(n_rows, np.int64)
    starts = np.empty(n_rows, np.bool_)
    for row in range(n_rows):
        before[row], after[row], starts[row] = row - 1, row + 1, True
        if row + 1 < n_rows:
            least[n_leaves + row] = pair_statistic(counts, row, row + 1)
    for node in range(n_leaves - 1, 0, -1):
        least[node] = min(least[2 * node], least[2 * node + 1])

    for n_bins in range(n_rows, 1, -1):
        if least[1] > quantile and n_bins <= max_bins:
            break
        node = 1
        while node < n_leaves:
            node = 2 * node + (least[2 * node + 1] < least[2 * node])
        kept = node - n_leaves
        gone = after[kept]
        for k in range(counts.shape[1]):
            counts[kept, k] += counts[gone, k]
        starts[gone], after[kept], before[after[gone]] = False, after[gone], kept
        for row in (gone, kept, before[kept]):
            if row >= 0:
                has_pair = starts[row] and after[row] < n_rows
                value = pair_statistic(counts, row, after[row]) if has_pair else np.inf
                node = n_leaves + row
                while node and least[node] != value:
                    least[node] = value
                    value, node = min(value, least[node ^ 1]), node // 2
    return starts


@dataclass(eq=False, repr=False)
class KexBins(Discretizer):
    """KEX's own method: joins neighbouring values that point to one class at level `alpha`.

    With `group_levels`, the levels of a column without an order are joined in the same way.
    """

    alpha: float = 0.05
    _: KW_ONLY
    group_levels: bool = False

    def check_parameters(self) -> None:
        check_level(self.alpha)

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        """Cut between runs of different labels, after each unknown run has joined a neighbour."""
        labels = kex_labels(counts, self.alpha)
        edges = run_edges(labels)
        labels = labels[edges[:-1]]
        unknown = np.flatnonzero(labels == UNKNOWN)
        if len(unknown) and len(labels) > 1:
            runs = np.add.reduceat(counts, edges[:-1])
            totals = runs.sum(axis=0)
            # At either end, both neighbours are the one that exists.
            left, right = abs(unknown - 1), len(runs) - 1 - abs(len(runs) - 2 - unknown)
            joined = (runs[unknown] + runs[n] for n in (left, right))
            with_left, with_right = (chi_square_by_row(pairs, totals) for pairs in joined)
            labels[unknown] = labels[np.where(with_right > with_left * (1 + 1e-12), right, left)]
        return edges[run_edges(labels)[1:-1]]

    def find_groups(self, counts: np.ndarray) -> np.ndarray:
        """A group for the unknown levels, if any, and one for each class pointed to."""
        if not self.group_levels:
            return super().find_groups(counts)
        labels = np.where(counts.any(axis=1), kex_labels(counts, self.alpha), UNKNOWN)
        return np.unique(labels, return_inverse=True)[1]


def kex_labels(counts: np.ndarray, alpha: float) -> np.ndarray:
    """Each row's largest class, if it is pure or unlike the whole. Otherwise `UNKNOWN`."""
    labels = counts.argmax(axis=1)
    mixed = np.flatnonzero(np.einsum("ij->i", counts > 0, dtype=np.int32) > 1)
    quantile = chi_square_quantile(alpha, counts.shape[1] - 1)
    statistics = chi_square_by_row(counts[mixed], np.einsum("ij->j", counts))
    labels[mixed[statistics <= quantile]] = UNKNOWN
    return labels
