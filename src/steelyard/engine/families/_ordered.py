"""Proportional odds. A row is two logistic rows: it reaches its level, and not the next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from steelyard.engine.families._family import AS_OBSERVED, UNIT, Family, ShapeTerms, store
from steelyard.kernels import kernel
from steelyard.knowledge.links import CumulativeLogit, Link, class_names, logistic
from steelyard.tables.outcomes import Observed

_LEAST_GAP = 1e-5


@dataclass(frozen=True)
class ProportionalOdds(Family):
    link: CumulativeLogit

    @classmethod
    def of(cls, levels: Sequence[Any], totals: np.ndarray) -> "ProportionalOdds":
        below = np.cumsum(totals := totals.clip(1e-3))[:-1]
        return cls(CumulativeLogit(class_names(levels), _apart(np.log(totals.sum() / below - 1))))

    def finish(self, coefficients: np.ndarray) -> tuple[Link, np.ndarray]:
        """The total is the log-odds of any level above the lowest."""
        weights, (first, *_) = coefficients.copy(), self.link.offsets
        weights[0] += first
        return self.moved(np.array(-first)).link, weights

    def sides(self, rows: Observed) -> tuple[np.ndarray, int]:
        middle = np.abs(self.link.offsets).argmin()
        return (rows.y > middle).astype(np.int32), 2

    def expected(self, scores: np.ndarray, rows: Observed) -> np.ndarray:
        return self.link.predict(scores)

    def fill_statistics(
        self,
        statistics: np.ndarray,
        rows: Observed,
        weights: np.ndarray,
        expected: np.ndarray = AS_OBSERVED,
    ) -> float:
        return _fill_levels(statistics, rows.y, weights, expected, np.array(self.link.offsets))

    def shape_terms(self, scores: np.ndarray, rows: Observed, weights: np.ndarray) -> ShapeTerms:
        offsets, y = np.array([np.inf, *self.link.offsets, -np.inf]), rows.y
        reached, passed = logistic(scores + offsets[y]), logistic(scores + offsets[y + 1])
        with np.errstate(over="ignore"):
            apart = 1 / np.expm1(-np.diff(offsets))  # what a level's own width adds
        gradients, cross = np.zeros((2, len(y), len(offsets)))
        own, following = (np.arange(len(y)), y), (np.arange(len(y)), y + 1)
        gradients[own], gradients[following] = 1 - reached + apart[y], -passed - apart[y]
        cross[own], cross[following] = reached * (1 - reached), passed * (1 - passed)
        widths = np.diff(np.eye(len(offsets)), axis=0)
        of_widths = np.bincount(y, weights, len(apart)) * apart * (1 + apart)
        curvature = np.diag(np.einsum("i,ij->j", weights, cross)) + widths.T * of_widths @ widths
        return ShapeTerms(gradients[:, 1:-1], cross[:, 1:-1], curvature[1:-1, 1:-1])

    def moved(self, step: np.ndarray) -> Self:
        """No level loses more than three quarters of its width at once."""
        offsets = np.array(self.link.offsets)
        narrowing = np.max(1 - np.diff(offsets + step) / np.diff(offsets), initial=0.75)
        moved = _apart(offsets + step * 0.75 / narrowing)
        return replace(self, link=replace(self.link, offsets=moved))


def _apart(offsets: np.ndarray) -> tuple[float, ...]:
    """Rounded, so that sums of the same rows in other blocks give the same family."""
    gaps = _LEAST_GAP * np.arange(len(offsets))
    return tuple(((np.minimum.accumulate(offsets + gaps) - gaps).round(6) + 0.0).tolist())


@kernel
def _fill_levels(
    statistics: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    offsets: np.ndarray,
) -> float:
    loss, n_cuts = 0.0, len(offsets)
    of_width = np.zeros(n_cuts + 1)
    for level in range(1, n_cuts):
        of_width[level] = -math.log(-math.expm1(offsets[level] - offsets[level - 1]))
    for row in range(len(y)):
        score, level, is_soft = statistics[row, 1], y[row], len(expected) > 0
        gradient, curvature, own = 0.0, 0.0, 0.0 if is_soft else of_width[level]
        first, last = (0, n_cuts) if is_soft else (max(level - 1, 0), min(level + 1, n_cuts))
        for cut in range(first, last):
            above = expected[row, cut + 1] if is_soft else 1.0 * (cut < level)
            below = expected[row, cut] if is_soft else 1.0 - above
            odds = score + offsets[cut]
            small = math.exp(-abs(odds))
            chance = (1.0 if odds > 0 else small) / (1 + small)
            gradient += above - (above + below) * chance
            curvature += (above + below) * chance * (1 - chance)
            own += (above + below) * (math.log(1 + small) + max(odds, 0.0)) - above * odds
            own += below * of_width[cut] * is_soft
        squares = gradient**2 + curvature * is_soft
        store(statistics[row], weights[row], gradient, curvature, squares, 1.0)
        loss += np.rint(np.rint(own * UNIT) * weights[row])
    return loss / UNIT
