"""TSE: the intervals with the least training-set error, by dynamic programming."""

from dataclasses import dataclass

import numpy as np

from steelyard.checks import check_whole
from steelyard.discretize.counts import pool_pure_runs
from steelyard.discretize.transformer import MOST_BINS, Discretizer
from steelyard.errors import InputError
from steelyard.kernels import kernel

_MOST_STATES = 500_000_000


@dataclass(eq=False, repr=False)
class TSE(Discretizer):
    """Finds the least training-set error that `max_bins` intervals or fewer can reach."""

    max_bins: int = 5

    def check_parameters(self) -> None:
        check_whole(self.max_bins, "max_bins", most=MOST_BINS)

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        """The fewest cuts that reach the least error possible with `max_bins` intervals."""
        edges, pooled = pool_pure_runs(counts)
        max_bins = min(self.max_bins, len(pooled))
        if max_bins * len(pooled) > _MOST_STATES:
            raise InputError(
                f"TSE cannot hold {max_bins:,} intervals over {len(counts):,} distinct values. "
                f"Lower max_bins to {_MOST_STATES // len(pooled):,}."
            )
        correct = np.zeros(len(pooled) + 1)
        starts: list[np.ndarray] = []
        reached = []
        for _ in range(max_bins):
            correct, last_starts = _add_interval(pooled, correct)
            starts.append(last_starts)
            reached.append(correct[-1])
        n_bins = int(np.argmax(np.array(reached) >= reached[-1] * (1 - 1e-12))) + 1
        cuts = [len(pooled)]
        for last_starts in reversed(starts[1:n_bins]):
            cuts.append(last_starts[cuts[-1]])
        return edges[cuts[:0:-1]]


@kernel
def _add_interval(counts: np.ndarray, correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Allow one more interval. `correct[i]` is the most weight got right in the first `i` rows.

    Returns the same for the new allowance, and where the last interval then starts.
    """
    n_rows, n_classes = counts.shape
    improved, starts = np.zeros(n_rows + 1), np.zeros(n_rows + 1, np.int32)
    running, opened = np.zeros(n_classes), np.zeros(n_classes, np.int32)
    for row in range(n_rows):
        best, start = -1.0, 0
        for k in range(n_classes):
            if correct[row] > running[k]:
                running[k], opened[k] = correct[row], row
            running[k] += counts[row, k]
            if running[k] > best:
                best, start = running[k], opened[k]
        improved[row + 1], starts[row + 1] = best, start
    return improved, starts
