"""An ordinary regression under a family of one score, on rows in memory, shape included."""

from typing import NamedTuple

import numpy as np

from steelyard.engine.families import UNIT, Family
from steelyard.tables import Dataset

_MOST_STEPS, _TOLERANCE, _LONGEST_STEP = 50, 1e-6, 3.0


class Regression(NamedTuple):
    """The parameters are the coefficients, then all of the shape's but one, which is the base's."""

    family: Family
    coefficients: np.ndarray
    covariance: np.ndarray  # of the parameters
    row_scores: np.ndarray  # (rows, the shape's parameters): their weighted gradients
    gradients: np.ndarray  # in each row's score, weighted
    curvatures: np.ndarray


def regress(
    family: Family,
    design: np.ndarray,
    data: Dataset,
    penalties: np.ndarray,
    start: np.ndarray | None = None,
    tolerance: float = _TOLERANCE,
) -> Regression:
    """The first column of `design` is of ones."""
    rows, weights, size = data.observed, data.weights, design.shape[1]
    coefficients = np.zeros(size) if start is None else start.copy()
    statistics, n_fitted = np.zeros((data.n_rows, 4)), 1.0
    for _ in range(_MOST_STEPS):
        scores, rescaled = design @ coefficients, 0.0
        terms = family.shape_terms(scores, rows, weights)
        if not terms.curvature.size:
            family, rescaled = family.reshaped(family.shape_sums(scores, rows, weights), n_fitted)
        statistics[:, 1] = scores
        family.fill_statistics(statistics, rows, weights)
        gradients, curvatures = statistics[:, 1:3].T / UNIT
        of_shape, cross = (own[:, 1:] * weights[:, None] for own in terms[:2])
        shared, scaled = design.T @ cross, design * np.sqrt(curvatures)[:, None]
        information = np.block(
            [[scaled.T @ scaled + np.diag(penalties), shared], [shared.T, terms.curvature[1:, 1:]]]
        )
        covariance = np.linalg.inv(information + 1e-9 * np.eye(len(information)))
        gradient = np.r_[gradients @ design - penalties * coefficients, of_shape.sum(axis=0)]
        step, before = covariance @ gradient, n_fitted
        n_fitted = size - float(penalties @ np.diagonal(covariance)[:size])
        if step @ gradient < tolerance and not rescaled and abs(n_fitted - before) < 0.1:
            break
        step /= max(1.0, np.abs(np.r_[design @ step[:size], step[size:]]).max() / _LONGEST_STEP)
        coefficients, family = coefficients + step[:size], family.moved(np.r_[0.0, step[size:]])
    return Regression(family, coefficients, covariance, of_shape, gradients, curvatures)
