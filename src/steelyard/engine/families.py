"""Families: all that a search knows of a kind of outcome.

A row's `statistics` are its weight, then its gradient `g` (of the log-likelihood) and curvature `h`
for each score, then the sum of its squared gradients. All but the first are times `UNIT` and the
weight, and are whole numbers, so that their sums are exact in any order.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.kernels import kernel
from steelyard.knowledge.links import Link, Logit, class_link

UNIT = 2.0**20
_OBSERVED = np.empty((0, 0))


@dataclass(frozen=True)
class Classes:
    """Unordered classes, which are also the strata of the folds."""

    link: Link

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
        """Of the scores, those that the data can determine."""
        return 1 - self._is_redundant / self.n_scores

    @property
    def step_length(self) -> float:
        """Curvature between scores is left out, which makes a step up to twice too long."""
        return 0.7 if self._is_redundant else 1.0

    def null_scores(self, class_totals: np.ndarray) -> np.ndarray:
        """Those of the best model without rules."""
        logs = np.log(class_totals)
        return self.link.scores(logs - logs.mean())

    def centre(self, step: np.ndarray, scores: np.ndarray) -> None:
        """Add to a step the common shift that the penalty likes best."""
        if self._is_redundant:
            step -= (
                np.add.reduce(scores + step, axis=1, keepdims=True) / self.n_scores * (step != 0)
            )

    def expected(self, scores: np.ndarray) -> np.ndarray:
        """The outcomes that these scores expect, which may stand in for the observed ones."""
        return np.ascontiguousarray(self.link.predict(scores)[:, self.link.scored])

    def fill_statistics(
        self,
        statistics: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        expected: np.ndarray = _OBSERVED,
    ) -> float:
        """Each score stands in the place of its gradient, and gives way to it. Returns the loss."""
        first = self.link.scored[0]
        return _fill_classes(statistics, y, weights, expected, first, self.n_scores)


Family = Classes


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
