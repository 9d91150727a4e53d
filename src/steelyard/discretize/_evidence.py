"""Weight of evidence, and the pooling that makes it monotone. Counts are (bins, 2), events last."""

import numpy as np
from scipy.optimize import isotonic_regression

_HALF_A_CASE = 0.5


def weigh_bins(counts: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each bin's weight of evidence, and its part of the information value.

    If a bin lacks a class, both its shares rise by half a case of that class. Raising only the
    empty one could make a small bin without a single event look riskier than the whole.
    """
    shares = counts / totals
    raised = shares + ((counts == 0) @ (_HALF_A_CASE / totals))[:, None]
    woe = np.log(raised[:, 0] / raised[:, 1])
    return woe, woe * (shares[:, 0] - shares[:, 1])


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
