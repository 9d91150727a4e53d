"""What a candidate could add to the model: its gradient and curvature, less what the rules span."""

import math

import numpy as np

from steelyard.kernels import kernel, summing_kernel
from steelyard.rules._newton import CURVATURE_UNIT, GRADIENT_UNIT
from steelyard.rules._sums import CandidateSums

# Coordinates (scores, candidates, axes), then gradients and curvatures (scores, candidates).
Projection = tuple[np.ndarray, np.ndarray, np.ndarray]


@summing_kernel
def project(
    inverses: np.ndarray, gradient: np.ndarray, sums: CandidateSums, spare: int
) -> Projection:
    """Each candidate's coordinates on the rules, and the gradient and curvature that are left."""
    n_scores, n_candidates, n_rules = sums.products.shape
    coordinates = np.zeros((n_scores, n_candidates, n_rules + spare))
    gradients, curvatures = np.empty((n_scores, n_candidates)), np.empty((n_scores, n_candidates))
    for k in range(n_scores):
        for c in range(n_candidates):
            gradients[k, c] = sums.moments[c, 2 * k + 1] / GRADIENT_UNIT
            curvatures[k, c] = sums.moments[c, 2 * k + 2] / CURVATURE_UNIT
        for i in range(n_rules):
            row, own_gradient = inverses[k, i], 0.0
            for j in range(i + 1):
                own_gradient += row[j] * gradient[j, k]
            for c in range(n_candidates):
                products, total = sums.products[k, c], 0.0
                for j in range(i + 1):
                    total += row[j] * products[j]
                coordinates[k, c, i] = total = total / CURVATURE_UNIT
                gradients[k, c] -= total * own_gradient
                curvatures[k, c] -= total * total
    return coordinates, gradients, curvatures


@summing_kernel
def condition_on(
    projection: Projection, mutual: np.ndarray, taken: int, axis: int, penalty: float
) -> None:
    """Project the candidates on one of their number too, which becomes coordinate `axis`."""
    coordinates, gradients, curvatures = projection
    for k in range(len(gradients)):
        scale = 1 / math.sqrt(max(curvatures[k, taken], 0.0) + penalty)
        own_gradient = gradients[k, taken] * scale
        for c in range(gradients.shape[1]):
            shared = mutual[k, max(c, taken), min(c, taken)] / CURVATURE_UNIT
            for i in range(axis):
                shared -= coordinates[k, c, i] * coordinates[k, taken, i]
            coordinates[k, c, axis] = shared = shared * scale
            gradients[k, c] -= shared * own_gradient
            curvatures[k, c] -= shared * shared


@kernel
def chi_square(projection: Projection, c: int, ridge: float) -> float:
    _, gradients, curvatures = projection
    total = 0.0
    for k in range(len(gradients)):
        total += gradients[k, c] ** 2 / (max(curvatures[k, c], 0.0) + ridge)
    return total
