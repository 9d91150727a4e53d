"""Unordered classes, under a logit or softmax."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.engine.families._family import AS_OBSERVED, UNIT, Family
from steelyard.kernels import kernel
from steelyard.knowledge.links import Link, Logit, class_link
from steelyard.tables.outcomes import Observed


@dataclass(frozen=True)
class Classes(Family):
    link: Link

    has_shape = False

    @classmethod
    def of(cls, classes: Iterable[Any]) -> "Classes":
        return cls(class_link(tuple(map(str, classes))))

    @property
    def n_scores(self) -> int:
        return len(self.link.scored)

    @property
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
            step -= (
                np.add.reduce(scores + step, axis=1, keepdims=True) / self.n_scores * (step != 0)
            )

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
        first = self.link.scored[0]
        return _fill_classes(statistics, rows.y, weights, expected, first, self.n_scores)


@kernel
def _fill_classes(
    statistics: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    expected: np.ndarray,
    first: int,
    n_scores: int,
) -> float:
    """The classes from `first` on have scores. Beside a single one, the other class scores 0."""
    loss = 0.0
    for row in range(len(y)):
        own, label, weight = statistics[row], y[row] - first, weights[row]
        top, right = 0.0 if n_scores == 1 else -np.inf, 0.0
        for k in range(n_scores):
            top = max(top, own[2 * k + 1])
            right += own[2 * k + 1] * (expected[row, k] if len(expected) else k == label)
        total = 0.0 if n_scores > 1 else 1.0 if top == 0.0 else math.exp(-top)
        for k in range(n_scores):
            own[2 * k + 1] = 1.0 if own[2 * k + 1] == top else math.exp(own[2 * k + 1] - top)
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
