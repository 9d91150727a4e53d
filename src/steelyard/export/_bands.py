"""The graded rules on a column, added up and cut into a few bands that can carry whole points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from steelyard.knowledge import Condition, Gap, Graded, Interval
from steelyard.tables import Column, Field, Kind

# By default: about the most bands of a slope, and their least difference in log-odds.
MOST_STEPS, LEAST_RISE = 8, 0.25
_PARTS_OF_A_DAY = (1, 24, 1440, 86_400, 86_400_000)


@dataclass(frozen=True, eq=False)
class Curve:
    """A column's weights, shape (knots, scores). They run straight from one knot to the next."""

    field: Field
    knots: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rules: list[tuple[Graded, np.ndarray]]) -> "Curve":
        field = rules[0][0].field
        ends = np.unique([(graded.start, graded.end) for graded, _ in rules]).astype(float)
        knots = np.arange(len(field.levels)) if field.kind.has_levels else ends
        weights = [np.outer(graded.degree(Column(field, knots)), w) for graded, w in rules]
        return cls(field, knots, np.sum(weights, axis=0))

    @property
    def travelled(self) -> np.ndarray:
        """The changes of weight, either way, up to each knot."""
        return np.r_[0, sizes(np.diff(self.weights, axis=0)).cumsum()]

    def steps(self, least_rise: float, most: int) -> tuple[list[float], np.ndarray]:
        """Cuts at equal changes of weight, and the weights below, between and above them."""
        if self.field.kind.has_levels:
            return self.knots[1:].tolist(), self.weights
        travelled = self.travelled
        n_steps = int(np.clip(np.rint(travelled[-1] / least_rise), 1, most))
        # Each step has four quarters. Its cut may move from the middle by one, to be rounder.
        marks = np.linspace(0, travelled[-1], 4 * n_steps + 1)
        places = np.interp(marks, travelled, self.knots)
        cuts = [roundest(self.field, *places[at + 1 : at + 4]) for at in range(0, 4 * n_steps, 4)]
        weights = [np.interp(marks[::4], travelled, column) for column in self.weights.T]
        return cuts, np.transpose(weights)


def sizes(weights: np.ndarray) -> np.ndarray:
    """Of each row. With a score for each of many classes, only their differences count."""
    return np.ptp(weights, axis=1) if weights.shape[1] > 1 else np.abs(weights[:, 0])


def roundest(field: Field, low: float, middle: float, high: float) -> float:
    if field.kind is Kind.DATE:
        rounded = [round(middle * parts) / parts for parts in _PARTS_OF_A_DAY]
    else:
        first = -math.ceil(math.log10(abs(middle) + high - low or 1))
        tries = ((digits, by) for digits in range(first, first + 17) for by in (1, 2))
        rounded = [round(float(middle) * by, digits) / by for digits, by in tries]
    return next((cut for cut in rounded if low <= cut <= high), float(middle))


def bands(
    field: Field, cuts: list[float], weights: np.ndarray
) -> Iterator[tuple[Condition, tuple[float, ...]]]:
    """The range of each row of `weights`. Neighbours with equal weights share one."""
    edges = [None, *cuts, None]
    for shared, run in groupby(range(len(weights)), key=lambda at: tuple(weights[at])):
        positions = list(run)
        low, high = edges[positions[0]], edges[positions[-1] + 1]
        if low != high:
            yield Interval(field, low, high), shared
        elif low is None:
            yield Interval(field, 0) if field.kind.has_levels else Gap(field, False), shared
