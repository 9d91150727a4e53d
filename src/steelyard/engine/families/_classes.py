"""Unordered classes, under a logit or softmax."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from steelyard.engine.families._family import AS_OBSERVED, UNIT, Family
from steelyard.kernels import kernel
from steelyard.knowledge.links import Link, Logit, class_link
from steelyard.tables.outcomes import Observed

_SURE = 24.0  # log-odds beyond which the other class's chance rounds to 0


@dataclass(frozen=True)
class Classes(Family):
    link: Link

    has_shape = False

    @classmethod
    def of(cls, classes: Iterable[Any]) -> "Classes":
        return cls(class_link(tuple(map(str, classes))))

    @cached_property
    def n_scores(self) -> int:
        return len(self.link.scored)

    @cached_property
    def _is_redundant(self) -> bool:
        """With a score for every class, adding the same to them all changes nothing."""
        return not isinstance(self.link, Logit)

    @property
    def free_share(self) -> float:
        return 1 - self._is_redundant / self.n_scores

    @property
    def step_length(self) -> float:
        """Curvature between scores is left out, which makes a step up to twice too long."""
        return 0.7 if self._is_redundant else 1.0

    def null_scores(self, class_totals: np.ndarray) -> np.ndarray:
        logs = np.log(class_totals)
        return self.link.scores(logs - logs.mean())

    def centre(self, step: np.ndarray, scores: np.ndarray) -> None:
        if self._is_redundant:
            shift = np.add.reduce(scores + step, axis=1, keepdims=True) / self.n_scores
            step -= shift * (step != 0)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return self.link.scores(weights)

    def finish(self, coefficients: np.ndarray) -> tuple[None, np.ndarray]:
        return None, self.link.weights(coefficients)

    def sides(self, rows: Observed) -> tuple[np.ndarray, int]:
        return rows.y, self.link.n_weights

    def expected(self, scores: np.ndarray, rows: Observed) -> np.ndarray:
        return np.ascontiguousarray(self.link.predict(scores)[:, self.link.scored])

    def fill_statistics(
        self,
        statistics: np.ndarray,
        rows: Observed,
        weights: np.ndarray,
        expected: np.ndarray = AS_OBSERVED,
    ) -> float:
        if self._is_redundant:
            return _fill_softmax(statistics, rows.y, weights, expected, self.n_scores)
        outcomes = expected[:, 0] if len(expected) else 1.0 * (rows.y == self.link.scored[0])
        return float(np.add.reduce(_fill_logit(statistics.ravel(), outcomes, weights))) / UNIT


@kernel
def _fill_logit(statistics: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's loss. With `statistics` flat, and no calls of the C library, it vectorises."""
    losses = np.empty(len(weights))
    for row in range(len(weights)):
        score, outcome, weight = statistics[4 * row + 1], outcomes[row], weights[row]
        small, log_total = _exp_and_log1p(min(abs(score), _SURE))
        p = (1.0 if score > 0 else small) / (1 + small)
        squares = (outcome - p) ** 2 + outcome * (1 - outcome)
        statistics[4 * row] = weight
        statistics[4 * row + 1] = np.rint(np.rint((outcome - p) * UNIT) * weight)
        statistics[4 * row + 2] = np.rint(np.rint(p * (1 - p) * UNIT) * weight)
        statistics[4 * row + 3] = np.rint(np.rint(squares * UNIT) * weight)
        loss = log_total + max(score, 0.0) - score * outcome
        losses[row] = np.rint(np.rint(loss * UNIT) * weight)
    return losses


@kernel
def _exp_and_log1p(x: float) -> tuple[float, float]:
    """exp(-x) and log(1 + exp(-x)) for x from 0 to `_SURE`, by series, to 1e-9."""
    power = 1.0
    for order in range(6, 0, -1):
        power = 1 - power * x * (1 / (64 * order))
    for _ in range(6):
        power *= power
    ratio, series = power / (2 + power), 0.0
    for odd in range(17, 0, -2):
        series = series * (ratio * ratio) + 2 / odd
    return power, ratio * series


@kernel
def _fill_softmax(
    statistics: np.ndarray, y: np.ndarray, weights: np.ndarray, expected: np.ndarray, n_scores: int
) -> float:
    loss = 0.0
    for row in range(len(y)):
        own, label, weight = statistics[row], y[row], weights[row]
        top, right, total = -np.inf, 0.0, 0.0
        for k in range(n_scores):
            top = max(top, own[2 * k + 1])
            right += own[2 * k + 1] * (expected[row, k] if len(expected) else k == label)
        for k in range(n_scores):
            own[2 * k + 1] = math.exp(own[2 * k + 1] - top)
            total += own[2 * k + 1]
        own[0], squares = weight, 0.0
        for k in range(n_scores):
            p, outcome = own[2 * k + 1] / total, expected[row, k] if len(expected) else k == label
            squares += np.rint(((outcome - p) ** 2 + outcome * (1 - outcome)) * UNIT)
            own[2 * k + 1] = np.rint(np.rint((outcome - p) * UNIT) * weight)
            own[2 * k + 2] = np.rint(np.rint(p * (1 - p) * UNIT) * weight)
        own[2 * n_scores + 1] = np.rint(squares * weight)
        loss += np.rint(np.rint((math.log(total) + top - right) * UNIT) * weight)
    return loss / UNIT
