"""What every family gives.

A row's `statistics` are its weight, then its gradient `g` (of the log-likelihood) and curvature `h`
for each score, then the sum of its squared gradients. All but the first are times `UNIT` and the
weight, and are whole numbers, so that their sums are exact in any order.

A family's shape is what it has besides the scores: a dispersion, a baseline, or offsets of levels.
"""

import math
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from steelyard.kernels import kernel
from steelyard.knowledge.links import Link
from steelyard.tables.outcomes import Observed

UNIT = 2.0**20
AS_OBSERVED = np.empty((0, 0))


class ShapeTerms(NamedTuple):
    """Derivatives of the log-likelihood in the shape's parameters. Second ones are negated."""

    gradients: np.ndarray  # (rows, parameters)
    cross: np.ndarray  # likewise, in the row's score too
    curvature: np.ndarray  # (parameters, parameters), summed over the weighted rows


class Family(ABC):
    has_shape = True

    @property
    def n_scores(self) -> int:
        return 1

    @property
    def free_share(self) -> float:
        """Of the scores, those that the data can determine."""
        return 1.0

    @property
    def step_length(self) -> float:
        return 1.0

    @property
    def dispersion(self) -> float:
        """By which the loss is divided."""
        return 1.0

    def dispersion_for_tests(self, ratio: float, total_weight: float, n_fitted: float) -> float:
        """From the ratio of a fit's squared residuals to what it expects of them."""
        return min(ratio, 1.0)

    def null_scores(self, class_totals: np.ndarray) -> np.ndarray:
        """Those of the best model without rules."""
        return np.zeros(1)

    def centre(self, step: np.ndarray, scores: np.ndarray) -> None:  # noqa: B027
        """Add to a step the common shift that the penalty likes best, if one changes nothing."""

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """Of a rule with these weights."""
        return weights

    @abstractmethod
    def finish(self, coefficients: np.ndarray) -> tuple[Link | None, np.ndarray]:
        """The link, unless the classes imply it, and the weights. The base rule comes first."""

    @abstractmethod
    def sides(self, rows: Observed) -> tuple[np.ndarray, int]:
        """Coarse classes of the outcome, for tests on counts, and how many there are."""

    @abstractmethod
    def expected(self, scores: np.ndarray, rows: Observed) -> np.ndarray:
        """The outcomes that these scores expect, which may stand in for the observed ones."""

    @abstractmethod
    def fill_statistics(
        self,
        statistics: np.ndarray,
        rows: Observed,
        weights: np.ndarray,
        expected: np.ndarray = AS_OBSERVED,
    ) -> float:
        """Each score stands in the place of its gradient, and gives way to it. Returns the loss."""

    def for_final_fit(self) -> Self:
        """Where the search's loss is not that by which the final weights are defined."""
        return self

    def shape_terms(self, scores: np.ndarray, rows: Observed, weights: np.ndarray) -> ShapeTerms:
        """`scores` has shape (rows,). A dispersion moves no weight, and so has no terms."""
        none = np.empty((len(scores), 0))
        return ShapeTerms(none, none, np.empty((0, 0)))

    def shape_sums(self, scores: np.ndarray, rows: Observed, weights: np.ndarray) -> Any:
        """What `reshaped` needs. They add over blocks."""
        terms = self.shape_terms(scores, rows, weights)
        return np.einsum("i,ij->j", weights, terms.gradients), terms.curvature

    def reshaped(self, sums: Any, n_fitted: float) -> tuple[Self, float]:
        """With a better shape for the same scores, and the log-likelihood that this gains."""
        gradient, curvature = sums
        step = np.linalg.solve(curvature + 1e-9 * np.eye(len(gradient)), gradient)
        return self.moved(step / max(1.0, np.abs(step).max(initial=0))), float(step @ gradient) / 2

    def moved(self, step: np.ndarray) -> Self:
        """With the shape's parameters moved by `step`."""
        return self


def steady(value: float) -> float:
    """Rounded, so that sums of the same rows in other blocks give the same family."""
    mantissa, exponent = math.frexp(value)
    return math.ldexp(round(mantissa * 2**22), exponent - 22)


def grain_for(curvature: float) -> float:
    """Statistics are multiples of this, so that large ones have sums as exact as a class's."""
    return 2.0 ** max(0, math.ceil(math.log2(4 * curvature)))


@kernel
def store(
    own: np.ndarray, weight: float, gradient: float, curvature: float, squares: float, grain: float
) -> None:
    """Write the statistics of a row that has one score."""
    scale = UNIT / grain
    own[0] = weight
    own[1] = np.rint(np.rint(gradient * scale) * weight) * grain
    own[2] = np.rint(np.rint(curvature * scale) * weight) * grain
    own[3] = np.rint(np.rint(squares * scale) * weight) * grain
