"""Weights by Newton's method under a ridge penalty.

Each score has its own block of the curvature, and the blocks between scores are left out. With
several, steps then converge linearly, but each costs one pass whatever their number.
"""

import math
from typing import NamedTuple

import numpy as np

from steelyard.engine.families import UNIT
from steelyard.engine.rows import Rows
from steelyard.kernels import summing_kernel
from steelyard.rules._sums import Model, measure_fit
from steelyard.rules._terms import FULL_DEGREE

GRADIENT_UNIT = UNIT * FULL_DEGREE
CURVATURE_UNIT = GRADIENT_UNIT * FULL_DEGREE
ROUGHLY = 0.3  # a tolerance for the search, whose later steps carry on from where a refit stopped
_LONGEST_STEP = 4.0
_NEARLY_THERE = 0.2
_MOST_STEPS = 200


class Penalties(NamedTuple):
    """For each rule: its ridge penalty, and the least and greatest weight allowed, if any."""

    penalties: np.ndarray
    limits: np.ndarray | None = None  # (2, rules, scores)

    def clip(self, coefficients: np.ndarray) -> np.ndarray:
        return coefficients if self.limits is None else coefficients.clip(*self.limits)


class Fit(NamedTuple):
    model: Model
    loss: float
    gradients: np.ndarray  # (rules, scores): minus the gradient of the loss
    curvature: np.ndarray  # (scores, rules, rules), lower triangles


def measure(rows: Rows, model: Model, curvature: np.ndarray | None = None) -> Fit:
    """The fit of `model`. A `curvature` that is near enough saves measuring it."""
    loss, moments, products = rows.sum(measure_fit, model, curvature is None)
    curvature = products / CURVATURE_UNIT if curvature is None else curvature
    return Fit(model, loss, moments[:, 1::2] / GRADIENT_UNIT, curvature)


def fit_from(rows: Rows, start: Model, penalty: Penalties, tolerance: float) -> Fit:
    allowed = start._replace(coefficients=penalty.clip(start.coefficients))
    return refit(rows, measure(rows, allowed), penalty, tolerance)


def refit(
    rows: Rows, fit: Fit, penalty: Penalties, tolerance: float, must_step: bool = False
) -> Fit:
    """Step until a full step would lower the objective by less than `tolerance`."""
    objective = penalise(fit, penalty.penalties)
    for count in range(_MOST_STEPS):
        step, promised = newton_step(fit, penalty)
        if promised < tolerance and (count or not must_step):
            break
        # Only the last digits are left to find, and the curvature no longer changes.
        reuse = fit.curvature if promised < _NEARLY_THERE and not must_step else None
        ceiling = objective * (1 + 1e-7) + 1e-3  # the loss is rounded
        for _ in range(10):
            trial = fit.model._replace(coefficients=fit.model.coefficients + step)
            moved = measure(rows, trial, reuse)
            if (objective := penalise(moved, penalty.penalties)) <= ceiling:
                break
            step /= 3
        else:  # what is left to gain is less than the rounding of the loss
            break
        fit = moved
    return fit


def newton_step(fit: Fit, penalty: Penalties) -> tuple[np.ndarray, float]:
    """A step of safe length, and the fall in the objective that a full step promises."""
    coefficients, (penalties, limits) = fit.model.coefficients, penalty
    gradient = penalised_gradient(fit, penalties)
    if limits is None:
        step = solve(factorize(fit.curvature, penalties), gradient)
    else:
        step = _step_within_limits(fit, penalties, gradient, limits)
    fit.model.family.centre(step, coefficients)
    promised = float(np.vdot(step, gradient)) / 2
    step *= min(fit.model.family.step_length, _LONGEST_STEP / (np.abs(step).max() + 1e-300))
    return step, promised


def _step_within_limits(
    fit: Fit, penalties: np.ndarray, gradient: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Hold the rules that press on a limit, then stop the step where it reaches another."""
    least, most = limits - fit.model.coefficients
    at_least, at_most = least > -1e-9, most < 1e-9
    held = ((at_least & (gradient <= 0)) | (at_most & (gradient >= 0))).any(axis=1)
    while True:
        step = solve(factorize(fit.curvature, np.where(held, 1e30, penalties)), gradient)
        step[held] = 0
        pressing = ((at_least & (step < 0)) | (at_most & (step > 0))).any(axis=1)
        if not pressing.any():
            break
        held |= pressing
    moving = step != 0
    room = np.where(step > 0, most, least)[moving] / step[moving]
    return step * room.min(initial=1.0)


@summing_kernel
def factorize(curvature: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The inverse of the Cholesky factor of each penalised block.

    BLAS would be no faster on these sizes, and its results change with its threads.
    """
    size = len(penalties)
    inverses, lower = np.zeros(curvature.shape), np.empty(size)
    for k in range(len(curvature)):
        inverse = inverses[k]
        for i in range(size):
            column, left = curvature[k, i], curvature[k, i, i]
            for j in range(i):
                row, total = inverse[j], 0.0
                for m in range(j + 1):
                    total += row[m] * column[m]
                lower[j] = total
                left -= total * total
            own, scale = inverse[i], 1 / math.sqrt(max(left, 0.0) + penalties[i])
            for j in range(i):
                row, factor = inverse[j], -lower[j] * scale
                for m in range(j + 1):
                    own[m] += factor * row[m]
            own[i] = scale
    return inverses


@summing_kernel
def solve(inverses: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The step, shape (rules, scores), that balances `gradient`."""
    step = np.zeros(gradient.shape)
    for k in range(len(inverses)):
        for i in range(len(gradient)):
            total = 0.0
            for j in range(i + 1):
                total += inverses[k, i, j] * gradient[j, k]
            for j in range(i + 1):
                step[j, k] += inverses[k, i, j] * total
    return step


def find_variances(fit: Fit, penalties: np.ndarray) -> np.ndarray:
    """The variance of each weight, shape (rules, scores), if the penalty is taken as a prior."""
    return np.add.reduce(np.square(factorize(fit.curvature, penalties)), axis=1).T


def penalised_gradient(fit: Fit, penalties: np.ndarray) -> np.ndarray:
    """Minus the gradient of the objective, shape (rules, scores)."""
    return fit.gradients - penalties[:, None] * fit.model.coefficients


def penalise(fit: Fit, penalties: np.ndarray) -> float:
    """The objective: the loss and the ridge penalty."""
    return fit.loss + float(np.add.reduce(penalties @ np.square(fit.model.coefficients))) / 2
