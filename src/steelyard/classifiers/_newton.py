"""Soft margins in many subspaces of a tall table, each found from the one before.

The objective is liblinear's squared hinge. Given the rows that lie inside the margin, its least
value is a ridge regression on those rows, so Newton's method alternates between the two. The rows'
cross-products are kept for all the features, and only rows that cross the margin change them.
"""

from collections.abc import Sequence

import numpy as np

from steelyard.classifiers._margins import Hyperplane, count_support, hard_margin
from steelyard.kernels import summing_kernel
from steelyard.threads import spans

_MOST_STEPS = 25
# The search ends when no more than this share of the rows inside the margin have crossed it.
_SETTLED = 1e-3
_ROWS_PER_BLOCK = 2_048


class WarmMargins:
    """For one pair of classes. `lines` has shape (features, rows)."""

    def __init__(
        self, lines: np.ndarray, positive: np.ndarray, weights: np.ndarray, penalty: float
    ) -> None:
        self._lines, self._weights, self._ridge = lines, weights, 0.5 / penalty
        self._signs = np.where(positive, 1.0, -1.0)
        # Classes that all the features cannot separate, fewer cannot either.
        self.overlap = hard_margin(lines.T, positive) is None
        # Of the features, then the constant, then the signs.
        self._products = np.zeros((len(lines) + 2, len(lines) + 2))
        self._inside = np.zeros(len(positive), bool)
        self._move(~self._inside)

    def solve(self, subspace: Sequence[int]) -> Hyperplane | None:
        """None if the steps do not settle, as without a line search they rarely may not."""
        terms = [*subspace, -2]
        for _ in range(_MOST_STEPS):
            system = self._products[np.ix_(terms, terms)] + self._ridge * np.eye(len(terms))
            try:
                found = np.linalg.solve(system, self._products[terms, -1])
            except np.linalg.LinAlgError:
                return None
            margins = heights_over(self._lines, np.array(subspace, np.intp), found[:-1], found[-1])
            margins *= self._signs
            if self._move(margins < 1) <= _SETTLED * np.count_nonzero(self._inside):
                return Hyperplane(found[:-1], float(found[-1]), count_support(margins))
        return None

    def _move(self, inside: np.ndarray) -> int:
        """Make these the rows inside the margin. Gives the number that crossed it."""
        crossed = np.flatnonzero(inside != self._inside)
        for part in spans(len(crossed), _ROWS_PER_BLOCK):
            rows = crossed[part]
            terms = np.vstack([self._lines.take(rows, 1), np.ones(len(rows)), self._signs[rows]])
            self._products += (terms * (self._weights[rows] * (2.0 * inside[rows] - 1))) @ terms.T
        self._inside = inside
        return len(crossed)


@summing_kernel
def heights_over(
    lines: np.ndarray, subspace: np.ndarray, weights: np.ndarray, constant: float
) -> np.ndarray:
    """`weights @ lines[subspace] + constant`, without a copy of those lines."""
    heights = np.full(lines.shape[1], constant)
    for start in range(0, len(heights), _ROWS_PER_BLOCK):
        part = heights[start : start + _ROWS_PER_BLOCK]
        for j in range(len(subspace)):
            line, weight = lines[subspace[j], start:], weights[j]
            for i in range(len(part)):
                part[i] += weight * line[i]
    return heights
