"""The exact best split between two tests, by one sort, with all folds in the same sweep.

When the first test gets `t` and the second `budget - t`, a case is missed for `t` strictly
between `budget - q` and `p`. The best `t` lies in the fewest such intervals.
"""

import numpy as np

from steelyard.kernels import kernel

# An interval's end is one integer: its position, whether it closes the interval, and its fold.
_FOLD_BITS = 7
_POSITIONS = 1 << 54
_FOLD_MASK = (1 << _FOLD_BITS) - 1
# Past the budget and in no fold, so that it ends every fold's last stretch.
_LAST_END = ((_POSITIONS + 1) << (_FOLD_BITS + 1)) + _FOLD_MASK
MOST_FOLDS = 100


@kernel
def _interval_ends(
    p: np.ndarray, q: np.ndarray, folds: np.ndarray, budget: float, ends: np.ndarray
) -> int:
    """Write the ends that fall within the budget, and count them."""
    count = 0
    for case in range(len(p)):
        # Clipped first, so that the products fit in an integer.
        closes = int(np.ceil(min(p[case] / budget, 2.0) * _POSITIONS))
        opens = _POSITIONS + 1 - int(np.ceil(min(q[case] / budget, 2.0) * _POSITIONS))
        can_miss = max(opens, 0) < min(closes, _POSITIONS + 1)
        # Always written and only sometimes kept, since a branch here could not be predicted.
        ends[count] = (opens << (_FOLD_BITS + 1)) + folds[case]
        count += can_miss & (opens > 0)
        ends[count] = (closes << (_FOLD_BITS + 1)) + (1 << _FOLD_BITS) + folds[case]
        count += can_miss & (closes <= _POSITIONS)
    return count


@kernel
def _sweep(ends: np.ndarray, left_out: int) -> float:
    """The first test's best share without the fold `left_out`. Ties go to the most even."""
    half = _POSITIONS // 2
    misses, fewest, start = 0, 1, 0
    best, best_distance = half, _POSITIONS
    for index in range(len(ends) + 1):
        end = ends[index] if index < len(ends) else _LAST_END
        position = end >> (_FOLD_BITS + 1)
        counts = (end & _FOLD_MASK) != left_out
        if misses <= fewest and counts and position > start:
            middle = half if start <= half < position else (start + position - 1) // 2
            if misses < fewest or abs(middle - half) < best_distance:
                fewest, best, best_distance = misses, middle, abs(middle - half)
        start += counts * (position - start)
        misses += counts * (1 - 2 * ((end >> _FOLD_BITS) & 1))
    return best / _POSITIONS


def best_pairs(
    p_values: np.ndarray, budget: float, folds: np.ndarray | None = None, n_folds: int = 0
) -> np.ndarray:
    """Rows of two levels: the best without each fold in turn, and last the best on all cases."""
    p, q = p_values
    ends = np.empty(2 * len(p) + 1, np.int64)
    folds = np.zeros(len(p), np.uint8) if folds is None else folds
    ends = ends[: _interval_ends(p, q, folds, budget, ends)]
    ends.sort()
    shares = np.array([_sweep(ends, fold) for fold in (*range(n_folds), -1)])
    return budget * np.column_stack([shares, 1 - shares])
