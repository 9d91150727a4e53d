"""A ceiling on the cases that any split within a box of levels can reject.

Give each case a price `u` from 0 to 1. A rejected case counts at most `1 - u`, plus `u` for each
test that rejects it. The tests then part ways but for their common budget, which a greedy fill
along each test's concave hull spends best. Subgradient steps on the prices lower the ceiling.

The p-values are in one list, sorted within each test; `starts` says where each test's begin.
"""

import numpy as np

from steelyard.kernels import kernel


@kernel
def _hull(costs: np.ndarray, cases: np.ndarray, prices: np.ndarray, corners: np.ndarray) -> int:
    """Write the concave hull of gain against cost as rows of (cost, gain, entries taken)."""
    corners[0, 0] = corners[0, 1] = corners[0, 2] = 0.0
    top, gain = 0, 0.0
    for entry in range(len(costs)):
        if prices[cases[entry]] <= 0:
            continue
        cost = costs[entry]
        gain += prices[cases[entry]]
        while top > 0 and (gain - corners[top, 1]) * (corners[top, 0] - corners[top - 1, 0]) >= (
            corners[top, 1] - corners[top - 1, 1]
        ) * (cost - corners[top, 0]):
            top -= 1
        top += 1
        corners[top, 0], corners[top, 1], corners[top, 2] = cost, gain, entry + 1
    return top


@kernel
def _fill(
    corners: np.ndarray, at: np.ndarray, last: np.ndarray, budget: float
) -> tuple[float, float, int, float]:
    """Move `at` up the steepest hulls while the budget lasts.

    Returns the gain, the last slope, and the test and the share of the step that did not fit.
    """
    total = 0.0
    while True:
        steepest, slope = -1, 0.0
        for test in range(len(at)):
            if at[test] < last[test]:
                cost = corners[at[test] + 1, 0] - corners[at[test], 0]
                rate = (corners[at[test] + 1, 1] - corners[at[test], 1]) / max(cost, 1e-290)
                if rate > slope:
                    steepest, slope = test, rate
        if steepest < 0:
            return total, 0.0, -1, 0.0
        corner = at[steepest]
        cost = corners[corner + 1, 0] - corners[corner, 0]
        if cost > budget:
            return total + slope * budget, slope, steepest, budget / cost
        total += corners[corner + 1, 1] - corners[corner, 1]
        budget -= cost
        at[steepest] += 1


@kernel
def relax(
    costs: np.ndarray,
    cases: np.ndarray,
    starts: np.ndarray,
    budget: float,
    prices: np.ndarray,
    cover: np.ndarray,
    taken: np.ndarray,
) -> tuple[float, float]:
    """The ceiling at these prices, and the worth of a unit of level.

    Writes how often the relaxed split rejects each case, and each test's whole entries taken.
    """
    n_tests = len(taken)
    corners = np.empty((len(costs) + n_tests, 3))
    at, last = np.empty(n_tests, np.int64), np.empty(n_tests, np.int64)
    for test in range(n_tests):
        first, stop = starts[test], starts[test + 1]
        at[test] = first + test
        size = _hull(costs[first:stop], cases[first:stop], prices, corners[first + test :])
        last[test] = at[test] + size
    ceiling, worth, partial, share = _fill(corners, at, last, budget)
    for case in range(len(prices)):
        ceiling += 1 - prices[case]
        cover[case] = 0.0
    for test in range(n_tests):
        taken[test] = int(corners[at[test], 2])
        reach = int(corners[at[test] + 1, 2]) if test == partial else taken[test]
        for entry in range(reach):
            cover[cases[starts[test] + entry]] += 1.0 if entry < taken[test] else share
    return ceiling, worth


@kernel
def step_prices(prices: np.ndarray, cover: np.ndarray, drift: np.ndarray, excess: float) -> None:
    """Cheapen cases rejected twice and raise those missed, by Polyak's step with momentum."""
    norm = 0.0
    for case in range(len(prices)):
        move = 0.7 * drift[case] + 1 - cover[case]
        blocked = ((move > 0) & (prices[case] >= 1)) | ((move < 0) & (prices[case] <= 0))
        drift[case] = 0.0 if blocked else move
        norm += drift[case] ** 2
    size = excess / max(norm, 1.0)
    for case in range(len(prices)):
        prices[case] = min(max(prices[case] + size * drift[case], 0.0), 1.0)
