"""The best two-sided test under a known prior: the split between two tails that misses least."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
import scipy

from steelyard.checks import check_between, check_level
from steelyard.errors import InputError
from steelyard.joint._checks import as_numbers
from steelyard.joint._designs import CountDesign, Design
from steelyard.joint._plans import TAILS, Plan, Split, probability_text
from steelyard.joint._priors import Prior, make_prior
from steelyard.joint.tests import make_design

# The power of a test on counts saws up and down with n, so these many sizes are tried in turn.
_SIZES_TRIED_IN_TURN = 50
# Beyond these log odds, the smaller tail would be lost in the rounding of the larger.
_WIDEST_LOG_ODDS = 30.0
_BRANCHES = 8


@dataclass(frozen=True, eq=False, repr=False)
class TwoSidedSplit(Split):
    design: Design
    prior: Prior

    @property
    def critical_values(self) -> np.ndarray:
        """Reject at or beyond these values of the statistic. An unused tail's is infinite."""
        return np.array(self.design.critical(*self.plan.levels))

    def power(self, effects: Any, even: bool = False) -> np.ndarray:
        """The chance of rejecting at each effect, for this split or for equal tails."""
        effects = as_numbers(effects, "The effects")
        self.design.check_effects(effects)
        levels = (self.level / 2,) * 2 if even else self.plan.levels
        return 1 - self.design.misses(*self.design.critical(*levels), effects)

    @cached_property
    def even_n(self) -> int | None:
        """The sample size from `n` up at which equal tails do as well; None if out of reach."""

        def enough(n: int) -> bool:
            risk = _risk(self.design.resized(n), self.prior, (self.level / 2,) * 2)
            return risk <= self.risk * (1 + 1e-12)

        n, step = ceil(self.design.n), 1
        in_turn = _SIZES_TRIED_IN_TURN if isinstance(self.design, CountDesign) else 0
        start, too_few = n, n - 1
        try:
            while not enough(n):
                step *= 1 if n - start < in_turn else 2
                too_few, n = n, n + step
        except InputError:
            return None
        return bisect_left(range(n), True, lo=too_few + 1, key=enough)

    @property
    def fall_chance(self) -> float:
        """The prior probability that an effect, if there is one, is a fall."""
        effects, weights = self.prior.points(self.design)
        return float(weights[effects < 0].sum() / weights[effects != 0].sum())

    @property
    def has_both_sides(self) -> bool:
        return 0 < self.fall_chance < 1

    def with_fall_chance(self, chance: float) -> "TwoSidedSplit":
        """The best test if a fall had this probability, and each side kept its effect sizes."""
        check_between(chance, "The chance of a fall", 0, 1)
        effects, weights = self.prior.points(self.design)
        if not self.has_both_sides:
            raise InputError("The prior must allow both a fall and a rise to vary their odds.")
        moved = weights[effects != 0].sum()
        for side, share in ((effects < 0, chance), (effects > 0, 1 - chance)):
            weights[side] *= share * moved / weights[side].sum()
        return best_under(self.design, Prior(effects, weights), self.level)

    def _test_lines(self) -> list[str]:
        design = self.design
        lines = [
            f"Two-sided {design.test} test of {design.parameter} = {design.null_value:g}, "
            f"n = {design.n:,.10g}, level {self.level:g}"
        ]
        for tail, sign, level, critical in zip(
            TAILS, ("<=", ">="), self.levels, self.critical_values, strict=True
        ):
            digits = 12 if critical.is_integer() else 7
            rule = f"{design.statistic_name} {sign} {critical:.{digits}g}"
            action = f"reject if {rule}" if level else "never rejects"
            lines.append(f"{tail + ' tail':<10}  level {probability_text(level)}  {action}")
        return lines

    def _figures(self) -> dict[str, str]:
        return {
            "Risk": probability_text(self.risk),
            "Risk with equal tails": probability_text(self.even_risk),
            "Gain in power": probability_text(self.gain),
            "n that equal tails need": f"{self.even_n:,}" if self.even_n else "out of reach",
        }


def best_two_sided(
    effects: Any,
    prior: Any,
    n: float,
    sigma: float = 1,
    level: float = 0.05,
    *,
    test: str = "z",
    null: float | None = None,
    n2: int | None = None,
) -> TwoSidedSplit:
    """Divide `level` between two tails so that the type II error, averaged over a prior, is least.

    Parameters
    ----------
    effects : numbers or continuous SciPy distributions
        The alternatives, each as the true parameter minus its null value.
    prior : probabilities that sum to one
        One for each effect. None will do for a single effect or distribution.
    n : the sample size; of the first group for two samples; the exposure for Poisson
    sigma : the standard deviation of one observation; its null value in the variance test
    test : "z", "t", "two-sample-t", "variance", "binomial" or "poisson"
    null : the mean, difference, probability or rate under test
    n2 : the second group's size, if it is not `n`
    """
    design = make_design(test, n, sigma, null, n2)
    return best_under(design, make_prior(effects, prior, design), check_level(level, "The level"))


def best_under(design: Design, prior: Prior, level: float) -> TwoSidedSplit:
    levels = best_levels(design, *prior.points(design), level)
    return TwoSidedSplit(**assess(design, prior, levels, level))


def assess(
    design: Design, prior: Prior, levels: tuple[float, float], level: float
) -> dict[str, Any]:
    """The fields of a `TwoSidedSplit` with the given levels."""
    return {
        "plan": Plan(level, levels, TAILS, design),
        "risk": _risk(design, prior, levels),
        "even_risk": _risk(design, prior, (level / 2, level / 2)),
        "design": design,
        "prior": prior,
    }


def _risk(design: Design, prior: Prior, levels: tuple[float, ...]) -> float:
    effects, weights = prior.points(design)
    return float(design.misses(*design.critical(*levels), effects) @ weights)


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

    def imbalance(log_odds: float) -> float:
        shares = scipy.special.expit([log_odds, -log_odds])
        ratios = design.log_likelihood_ratios(np.array(design.critical(*level * shares)), effects)
        at_lower, at_upper = average(np.exp(ratios - ratios.max()), priors)
        return pick((at_lower - at_upper) / (at_lower + at_upper + np.finfo(float).tiny))

    # A tail keeps a sliver even when it would take less: with none, it would miss a huge effect.
    if imbalance(-_WIDEST_LOG_ODDS) <= 0:
        root = -_WIDEST_LOG_ODDS
    elif imbalance(_WIDEST_LOG_ODDS) >= 0:
        root = _WIDEST_LOG_ODDS
    else:
        root = scipy.optimize.brentq(imbalance, -_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS)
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
