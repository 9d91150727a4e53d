"""The best two-sided test under a known prior."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from steelyard.checks import check_between, check_level
from steelyard.errors import InputError
from steelyard.joint._checks import as_numbers
from steelyard.joint._designs import CountDesign, Design
from steelyard.joint._plans import TAILS, Plan, Split, probability_text
from steelyard.joint._priors import Prior, make_prior
from steelyard.joint._tails import best_levels
from steelyard.joint.tests import make_design

# The power of a test on counts saws up and down with n, so these many sizes are tried in turn.
_SIZES_TRIED_IN_TURN = 50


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
