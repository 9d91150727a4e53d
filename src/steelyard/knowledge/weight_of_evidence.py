"""Weight of evidence, for bins and scorecards. Counts are (bins, 2), events last."""

import numpy as np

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
