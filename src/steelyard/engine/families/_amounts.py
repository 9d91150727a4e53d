"""A number under squared error, and a count under Poisson's deviance, each with its dispersion."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from steelyard.engine.families._family import AS_OBSERVED, UNIT, Family, grain_for, steady, store
from steelyard.errors import InputError, counted
from steelyard.kernels import kernel
from steelyard.knowledge.links import Identity, Link, Log
from steelyard.tables import Dataset
from steelyard.tables.outcomes import Observed

# A score of 1 is half the outcome's deviation. A row then has the curvature of an even coin's.
_NULL_VARIANCE = 4.0
_LEAST_VARIANCE = _NULL_VARIANCE / 2_000  # below it, the search would chase its own rounding
_SETTLED = 0.05  # a change of dispersion that is not worth fitting the weights again
_LARGEST_SCORE = 30.0


def _gain(before: float, after: float) -> float:
    return math.inf if abs(math.log(after / before)) > _SETTLED else 0.0


def _inflation(total_weight: float, n_fitted: float) -> float:
    """Residuals are small for having been fitted."""
    return total_weight / max(total_weight - n_fitted, total_weight / 4)


@dataclass(frozen=True)
class Gaussian(Family):
    """The mean is `middle + unit * score`. `variance` is that of the residuals, in units."""

    middle: float
    unit: float
    variance: float = _NULL_VARIANCE
    new_variance: float = _NULL_VARIANCE  # of a new case, which the weights' error adds to

    @classmethod
    def of(cls, rows: Dataset) -> "Gaussian":
        amounts = rows.observed.amounts
        if not np.ptp(amounts):
            raise InputError(
                f"The target {rows.target!r} is {amounts[0]:g} in all "
                f"{counted(rows.n_rows, 'sample')}, so there is nothing to learn."
            )
        middle = float(np.average(amounts, weights=rows.weights))
        deviation = math.sqrt(np.average(np.square(amounts - middle), weights=rows.weights))
        return cls(middle, deviation / math.sqrt(_NULL_VARIANCE))

    @property
    def dispersion(self) -> float:
        return max(self.variance, _LEAST_VARIANCE)

    def dispersion_for_tests(self, ratio: float, total_weight: float, n_fitted: float) -> float:
        return ratio * _inflation(total_weight, n_fitted)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return weights / self.unit

    def finish(self, coefficients: np.ndarray) -> tuple[Link, np.ndarray]:
        # To 15 digits, so that a weight that was fixed comes back as it was given.
        weights = np.array([[float(f"{score * self.unit:.15g}")] for (score,) in coefficients])
        weights[0] += self.middle
        return Identity(self.unit * math.sqrt(max(self.new_variance, 1e-6))), weights

    def sides(self, rows: Observed) -> tuple[np.ndarray, int]:
        return (rows.amounts > self.middle).astype(np.int32), 2

    def expected(self, scores: np.ndarray, rows: Observed) -> np.ndarray:
        return scores.copy()

    def fill_statistics(
        self,
        statistics: np.ndarray,
        rows: Observed,
        weights: np.ndarray,
        expected: np.ndarray = AS_OBSERVED,
    ) -> float:
        settings = self.middle, self.unit, 1 / self.dispersion, grain_for(1 / self.dispersion)
        return _fill_squares(statistics, rows.amounts, weights, expected, *settings)

    def shape_sums(self, scores: np.ndarray, rows: Observed, weights: np.ndarray) -> Any:
        residuals = (rows.amounts - self.middle) / self.unit - scores
        return np.array([np.sum(weights * residuals**2), weights.sum()])

    def reshaped(self, sums: Any, n_fitted: float) -> tuple[Self, float]:
        squares, total = sums
        variance = steady(squares / total * _inflation(total, n_fitted))
        new_variance = steady(variance * (1 + min(n_fitted / total, 1.0)))
        family = replace(self, variance=variance, new_variance=new_variance)
        return family, _gain(self.dispersion, family.dispersion)


@dataclass(frozen=True)
class Poisson(Family):
    """The mean `m` is `rate * exposure * exp(score)`. The variance is `spread * m (1 + excess m)`.

    The search allows for an excess, or a few large counts would pass for strong evidence.
    """

    rate: float
    mean: float  # of the counts
    exposure: str | None = None
    spread: float = 1.0
    excess: float | None = 0.0  # None holds it at 0

    @classmethod
    def of(cls, rows: Dataset) -> "Poisson":
        observed, weights = rows.observed, rows.weights
        if not (total := float(np.sum(weights * observed.amounts))):
            raise InputError(f"There are no events: the count {rows.target!r} is 0 in every row.")
        rate = total / float(np.sum(weights * observed.exposure))
        family = cls(rate, total / float(weights.sum()), rows.outcome.exposure)
        return family.reshaped(family.shape_sums(np.zeros(rows.n_rows), observed, weights), 1)[0]

    @property
    def dispersion(self) -> float:
        return self.spread

    def dispersion_for_tests(self, ratio: float, total_weight: float, n_fitted: float) -> float:
        """Rare large counts are mostly absent or fitted, so a low ratio is not to be trusted."""
        return max(ratio * _inflation(total_weight, n_fitted), 1.0)

    def finish(self, coefficients: np.ndarray) -> tuple[Link, np.ndarray]:
        weights = coefficients.copy()
        weights[0] += math.log(self.rate)
        return Log(self.exposure), weights

    def sides(self, rows: Observed) -> tuple[np.ndarray, int]:
        return (rows.amounts > self.rate * rows.exposure).astype(np.int32), 2

    def expected(self, scores: np.ndarray, rows: Observed) -> np.ndarray:
        return expected_events(scores, self.rate * rows.exposure)

    def fill_statistics(
        self,
        statistics: np.ndarray,
        rows: Observed,
        weights: np.ndarray,
        expected: np.ndarray = AS_OBSERVED,
    ) -> float:
        offsets, excess = self.rate * rows.exposure, self.excess or 0.0
        grain = grain_for(self.mean / (1 + excess * self.mean) / self.spread)
        settings = self.spread, excess, grain
        return fill_rates(statistics, rows.amounts, offsets, weights, expected, *settings)

    def for_final_fit(self) -> Self:
        """Poisson's own equations, under which each rule's predicted and observed totals agree."""
        spread = self.spread * (1 + (self.excess or 0.0) * self.mean)
        return replace(self, spread=spread, excess=None)

    def shape_sums(self, scores: np.ndarray, rows: Observed, weights: np.ndarray) -> Any:
        means = self.expected(scores[:, None], rows)[:, 0]
        damped = 1 / (1 + (self.excess or 0.0) * means)
        squares = np.square(rows.amounts - means)
        terms = squares, means, means**2, squares * damped**2, means * damped, damped**0
        return np.array([np.sum(weights * term) for term in terms])

    def reshaped(self, sums: Any, n_fitted: float) -> tuple[Self, float]:
        """By moments: the excess first and, once that has settled, what it leaves."""
        squares, means, squared_means, damped_squares, curvatures, total = map(float, sums)
        inflation = _inflation(total, n_fitted)
        if self.excess is not None:
            excess = steady(max((squares * inflation - means) / squared_means, 0.0))
            if gain := _gain(1 + self.excess * self.mean, 1 + excess * self.mean):
                return replace(self, excess=excess), gain
        least = 1.0 if self.excess else min(self.mean, 1.0) / 50
        spread = steady(max(damped_squares * inflation / curvatures, least))
        return replace(self, spread=spread), _gain(self.spread, spread)


def expected_events(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return offsets[:, None] * np.exp(np.minimum(scores, _LARGEST_SCORE))


@kernel
def _fill_squares(
    statistics: np.ndarray,
    amounts: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    middle: float,
    unit: float,
    precision: float,
    grain: float,
) -> float:
    loss, noise = 0.0, precision if len(expected) else 0.0
    for row in range(len(weights)):
        outcome = expected[row, 0] if len(expected) else (amounts[row] - middle) / unit
        residual = outcome - statistics[row, 1]
        gradient = residual * precision
        store(statistics[row], weights[row], gradient, precision, gradient**2 + noise, grain)
        own = (gradient * residual + noise / precision) / 2
        loss += np.rint(np.rint(own * UNIT) * weights[row])
    return loss / UNIT


@kernel
def fill_rates(
    statistics: np.ndarray,
    events: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    spread: float,
    excess: float,
    grain: float,
) -> float:
    """The mean is the offset times exp(score). The loss is half the deviance."""
    loss, precision = 0.0, 1 / spread
    for row in range(len(weights)):
        score, offset = min(statistics[row, 1], _LARGEST_SCORE), offsets[row]
        mean, outcome = offset * math.exp(score), expected[row, 0] if len(expected) else events[row]
        damped = precision / (1 + excess * mean)
        gradient, curvature = (outcome - mean) * damped, mean * damped
        squares = gradient**2 + (curvature if len(expected) else 0.0)
        store(statistics[row], weights[row], gradient, curvature, squares, grain)
        deviance = mean - outcome
        if excess:  # the negative binomial's
            relative = excess * deviance / (1 + excess * outcome)
            deviance = (outcome + 1 / excess) * math.log1p(relative)
        if outcome > 0:
            deviance += outcome * (math.log(outcome / offset) - score)
        loss += np.rint(np.rint(deviance * precision * UNIT) * weights[row])
    return loss / UNIT
