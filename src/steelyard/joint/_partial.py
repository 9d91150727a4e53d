"""The pseudo-best test: the least worst-case regret over the priors that statements allow."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from steelyard.checks import as_list, check_level
from steelyard.joint._designs import CountDesign, Design
from steelyard.joint._plans import probability_text
from steelyard.joint._priors import Prior
from steelyard.joint._two_sided import (
    TwoSidedSplit,
    assess,
    average,
    balanced_left,
    best_levels,
    region,
    spend,
)
from steelyard.joint.statements import FALL, ODDS, RISE, Statement, combine, parse_statement
from steelyard.joint.tests import make_design

# In standard errors: an open range of sizes is cut to the part in which the split matters.
_LEAST_SIZE, _GREATEST_SIZE = 1e-3, 50.0
_MOST_COUNTS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class PseudoBestSplit(TwoSidedSplit):
    """`risk`, `gain` and `even_n` are for the central prior; the ranges cover all allowed ones."""

    regret: float
    even_regret: float
    left_range: tuple[float, float]
    risk_range: tuple[float, float]
    gain_range: tuple[float, float]

    def _figures(self) -> dict[str, str]:
        def span(ends: tuple[float, float]) -> str:
            return " to ".join(map(probability_text, ends))

        central = super()._figures()
        return {
            "Best left level": span(self.left_range),
            "Worst regret": probability_text(self.regret),
            "Worst regret with equal tails": probability_text(self.even_regret),
            "Risk": span(self.risk_range),
            "Gain in power": span(self.gain_range),
        } | {f"{name} (central prior)": text for name, text in central.items()}


class PriorSet:
    """The corners of a set of priors: a bound on the odds, one size of fall and one of rise.

    Regret is convex in the prior, so its worst case lies at a corner.
    """

    def __init__(
        self, design: Design, known: dict[str, Statement], level: float, n_sizes: int = 41
    ) -> None:
        self.design, self.level, self._n_sizes = design, level, n_sizes
        falls, fall_shapes = _shapes(design, known[FALL], n_sizes)
        rises, rise_shapes = _shapes(design, known[RISE], n_sizes)
        self.effects = np.concatenate([-falls, rises])
        chances = np.unique([fall_chance(known[ODDS].low), fall_chance(known[ODDS].high)])
        fall_rows = np.repeat(fall_shapes, len(rise_shapes), axis=0)
        rise_rows = np.tile(rise_shapes, (len(fall_shapes), 1))
        self.priors = np.vstack([np.hstack([p * fall_rows, (1 - p) * rise_rows]) for p in chances])

    def risks(self, lower: Any, upper: Any) -> np.ndarray:
        """The risk under each corner, along a last axis."""
        return average(self.design.misses(lower, upper, self.effects), self.priors)

    def _risks_at(self, left: Any) -> np.ndarray:
        return self.risks(*region(self.design, left, self.level))

    @cached_property
    def _lefts(self) -> np.ndarray:
        """Left levels to try, ascending, which span the best ones of all the corners."""
        design, level = self.design, self.level
        if len(self.priors) == 1:
            return np.array([best_levels(design, self.effects, self.priors[0], level)[0]])
        if isinstance(design, CountDesign):
            first, last = np.maximum(design.lower_critical(level * np.array([1e-15, 1])), -1)
            counts = np.unique(np.linspace(first, last, _MOST_COUNTS).round())
            return design.null_law.cdf(np.append(-1, counts))
        low, high = (
            balanced_left(design, self.effects, self.priors, level, pick)
            for pick in (np.min, np.max)
        )
        # Risk bends fastest where a tail is nearly empty, so the ends get more points.
        shares = np.sin(np.linspace(0, np.pi / 2, 5 * self._n_sizes)) ** 2
        return np.unique((low + (high - low) * shares).clip(0, level))

    @cached_property
    def _table(self) -> np.ndarray:
        return self._risks_at(self._lefts)

    @cached_property
    def _least_risks(self) -> np.ndarray:
        return self._table.min(axis=0)

    def regret(self, risks: np.ndarray) -> Any:
        """The most power that a test with these risks loses to the best test of any corner."""
        return np.maximum((risks - self._least_risks).max(axis=-1), 0)

    @property
    def rough_least_regret(self) -> float:
        return float(self.regret(self._table).min())

    def least_regret_left(self) -> float:
        lefts, regrets = self._lefts, self.regret(self._table)
        best = np.lexsort((abs(lefts - self.level / 2), regrets))[0]
        if isinstance(self.design, CountDesign) or regrets[best] == 0:
            return lefts[best]
        refined = scipy.optimize.minimize_scalar(
            lambda left: self.regret(self._risks_at(left)),
            bounds=(lefts[max(best - 1, 0)], lefts[min(best + 1, len(lefts) - 1)]),
            options={"xatol": 1e-9 * self.level},
        )
        return refined.x if refined.fun < regrets[best] else lefts[best]

    def left_range(self) -> tuple[float, float]:
        if not isinstance(self.design, CountDesign):
            return _ends(self._lefts)
        nearest_even = np.argsort(abs(self._lefts - self.level / 2), kind="stable")
        return _ends(self._lefts[nearest_even][self._table[nearest_even].argmin(axis=0)])


def fall_chance(odds: float) -> float:
    return 1 - 1 / (1 + odds)


def size_grid(design: Design, known: Statement, count: int) -> np.ndarray:
    """Sizes across a stated range, closest together where power changes fastest."""
    sign = -1 if FALL in known.topics else 1
    design.check_effects(sign * np.array([known.low]))
    error = design.standard_error
    possible = abs(design.effect_range[sign > 0])
    high = min(known.high, possible, max(known.low, _GREATEST_SIZE * error))
    low = max(known.low, min(high, _LEAST_SIZE * error))
    angles = np.linspace(np.arctan2(low, 3 * error), np.arctan2(high, 3 * error), count)
    return (3 * error * np.tan(angles)).clip(low, high)


def _shapes(design: Design, known: Statement, count: int) -> tuple[np.ndarray, np.ndarray]:
    """One side's sizes, and a row of weights for each extreme way to spread a prior over them."""
    if known.sizes:
        sizes, chances = np.array(known.sizes).T
        design.check_effects(-sizes if FALL in known.topics else sizes)
        return sizes, chances[None] / chances.sum()
    sizes = np.unique(size_grid(design, known, count))
    return sizes, np.eye(len(sizes))


def _ends(values: np.ndarray) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def pseudo_best(
    statements: str | Iterable[str],
    n: float,
    sigma: float = 1,
    level: float = 0.05,
    *,
    test: str = "z",
    null: float | None = None,
    n2: int | None = None,
) -> PseudoBestSplit:
    """The two-sided test that loses the least power, at worst, for not knowing the prior.

    `statements` are sentences such as "a fall is 2 to 5 times likelier than a rise" and "the
    effect lies between 0.2 and 0.6". The rest is as in `best_two_sided`.
    """
    design = make_design(test, n, sigma, null, n2)
    known = combine(map(parse_statement, as_list(statements)))
    return least_regret(design, known, check_level(level, "The level"))


def least_regret(design: Design, known: dict[str, Statement], level: float) -> PseudoBestSplit:
    priors = PriorSet(design, known, level)
    levels = spend(design, priors.least_regret_left(), level)
    risks = priors.risks(*design.critical(*levels))
    even_risks = priors.risks(*design.critical(level / 2, level / 2))
    central = Prior(priors.effects, priors.priors.mean(axis=0))
    return PseudoBestSplit(
        **assess(design, central, levels, level),
        regret=float(priors.regret(risks)),
        even_regret=float(priors.regret(even_risks)),
        left_range=priors.left_range(),
        risk_range=_ends(risks),
        gain_range=_ends(even_risks - risks),
    )
