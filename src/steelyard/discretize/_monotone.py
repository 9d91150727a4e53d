"""The pooling that makes weight of evidence monotone. Counts are (bins, 2), events last."""

import numpy as np
from scipy.optimize import isotonic_regression

from steelyard.knowledge.weight_of_evidence import weigh_bins


def monotone_starts(counts: np.ndarray, totals: np.ndarray, directions: list[int]) -> np.ndarray:
    """The first bin of each pool, in whichever of the `directions` keeps more information."""
    options = [_pool_violators(counts, totals, direction) for direction in directions]
    return max(options, key=lambda at: weigh_bins(np.add.reduceat(counts, at), totals)[1].sum())


def _pool_violators(counts: np.ndarray, totals: np.ndarray, direction: int) -> np.ndarray:
    sizes = counts.sum(axis=1)
    fit = isotonic_regression(counts[:, 1] / sizes, weights=sizes, increasing=direction > 0)
    starts = fit.blocks[:-1]
    # A small bin at an end that lacks a class may be in order by its rate, but not by its weight.
    while True:
        woe, _ = weigh_bins(np.add.reduceat(counts, starts), totals)
        if not len(wrong := np.flatnonzero(direction * np.diff(woe) > -1e-12)):
            return starts
        starts = np.delete(starts, wrong[0] + 1)
