"""Which cases a set of levels rejects. Arrays of p-values here have a row for each test."""

import numpy as np

from steelyard.kernels import kernel


def count_rejections(p_values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """How many tests reject each case."""
    counts = np.zeros(p_values.shape[1], np.int16)
    for row, level in zip(p_values, levels, strict=True):
        counts += row <= level
    return counts


def count_misses(p_values: np.ndarray, levels: np.ndarray) -> int:
    return p_values.shape[1] - int(np.count_nonzero(count_rejections(p_values, levels)))


@kernel
def count_held_out_misses(p_values: np.ndarray, levels: np.ndarray, folds: np.ndarray) -> int:
    """The misses when each case meets the row of `levels` that its fold names."""
    missed = np.ones(len(folds), np.bool_)
    for test in range(len(p_values)):
        for case in range(len(folds)):
            missed[case] &= p_values[test, case] > levels[folds[case], test]
    return int(np.count_nonzero(missed))


@kernel
def _lower_level(row: np.ndarray, level: float, counts: np.ndarray) -> float:
    """The least level that keeps the cases which only this test rejects. Updates `counts`."""
    needed = 0.0
    for case in range(len(row)):
        needed = max(needed, row[case] * ((row[case] <= level) & (counts[case] == 1)))
    for case in range(len(row)):
        counts[case] -= (row[case] > needed) & (row[case] <= level)
    return needed


def needed_levels(p_values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The levels lowered, test by test, as far as they can go without missing another case."""
    counts = count_rejections(p_values, levels)
    return np.array([_lower_level(*pair, counts) for pair in zip(p_values, levels, strict=True)])


def share_out(needed: np.ndarray, level: float) -> np.ndarray:
    """Add equal parts of the unspent level, which may catch cases that the sample lacks."""
    rounding = 2 * len(needed) * np.spacing(level)
    return needed + max(level - needed.sum() - rounding, 0) / len(needed)
