"""The division of a level between two tails that misses the least."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from steelyard.joint._designs import CountDesign, Design

# Beyond these log odds, the smaller tail would be lost in the rounding of the larger.
_WIDEST_LOG_ODDS = 30.0
_BRANCHES = 8


def best_levels(
    design: Design, effects: np.ndarray, weights: np.ndarray, level: float
) -> tuple[float, float]:
    """The left and right levels of least risk under one prior."""
    if isinstance(design, CountDesign):
        left = _best_count_left(design, effects, weights, level)
    else:
        left = balanced_left(design, effects, weights[None], level)
    return spend(design, left, level)


def region(design: Design, left: Any, level: float) -> tuple[Any, Any]:
    """Critical values when the left tail takes up to `left`, and the right tail what remains."""
    lower = design.lower_critical(left)
    if isinstance(design, CountDesign):
        left = design.null_law.cdf(lower)
    return lower, design.upper_critical(level - left)


def spend(design: Design, left: float, level: float) -> tuple[float, float]:
    """The two tails' levels for `region`: for a count, the sizes that the tails really have."""
    if isinstance(design, CountDesign):
        left, right = design.tails(*region(design, left, level))
        return float(left), float(right)
    right = float(level - left)
    # Subtracting twice makes the sum exact.
    return level - right, right


def average(values: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """The mean over effects (the last axis) under each row of `priors`."""
    # Not a matrix product: on arrays this small, waking BLAS's threads costs more than the sums.
    return np.einsum("...e,pe->...p", values, priors)


def balanced_left(
    design: Design,
    effects: np.ndarray,
    priors: np.ndarray,
    level: float,
    pick: Callable[[np.ndarray], float] = np.max,
) -> float:
    """The left level at which the prior's likelihood ratio is the same at both critical values.

    `priors` has a row of weights for each prior. `np.max` picks the greatest of their best left
    levels, and `np.min` the least. Unlike the risk, the ratio keeps its digits at any effect size.
    """
    counts = priors.any(axis=0) & (effects != 0)
    effects, priors = effects[counts], priors[:, counts]
    if (effects > 0).all() or (effects < 0).all():
        return level * float(effects[0] < 0)

    def pull_to_the_left(log_odds: float) -> float:
        shares = scipy.special.expit([log_odds, -log_odds])
        ratios = design.log_likelihood_ratios(np.array(design.critical(*level * shares)), effects)
        at_lower, at_upper = average(np.exp(ratios - ratios.max()), priors)
        return pick((at_lower - at_upper) / (at_lower + at_upper + np.finfo(float).tiny))

    # A tail keeps a sliver even when it would take less: with none, it would miss a huge effect.
    if pull_to_the_left(-_WIDEST_LOG_ODDS) <= 0:
        root = -_WIDEST_LOG_ODDS
    elif pull_to_the_left(_WIDEST_LOG_ODDS) >= 0:
        root = _WIDEST_LOG_ODDS
    else:
        root = scipy.optimize.brentq(pull_to_the_left, -_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
    return level * float(scipy.special.expit(root))


def _best_count_left(
    design: CountDesign, effects: np.ndarray, weights: np.ndarray, level: float
) -> float:
    """Branch and bound over the lower critical count. Ties stay with the even split."""

    def risks(lower: Any, upper: Any) -> np.ndarray:
        return design.misses(lower, upper, effects) @ weights

    best_left, least = level / 2, risks(*region(design, level / 2, level))
    ranges = np.array([[-1.0, max(-1.0, design.lower_critical(level))]])
    while len(ranges):
        counts = np.linspace(ranges[:, 0], ranges[:, 1], _BRANCHES + 1, axis=1).round()
        lefts = design.null_law.cdf(counts)
        upper = design.upper_critical(level - lefts)
        found = risks(counts, upper)
        if found.min() < least:
            best_left, least = lefts.flat[found.argmin()], found.min()
        # No test between two neighbours beats the union of their regions.
        inside = np.stack([counts[:, :-1] + 1, counts[:, 1:] - 1], axis=-1)
        hopeful = risks(inside[..., 1], upper[:, :-1]) < least
        ranges = inside[hopeful & (inside[..., 0] <= inside[..., 1])]
    return best_left
