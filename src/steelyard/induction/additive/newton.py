"""Weights by Newton's method under a ridge penalty.

With many classes, each class has its own block of the curvature, and the blocks between classes
are left out. Steps then converge linearly, but each costs one pass whatever the number of classes.
"""

import math
from typing import NamedTuple

import numpy as np

from steelyard.induction.additive.row_kernels import UNIT
from steelyard.induction.additive.sums import Base, measure_fit
from steelyard.induction.additive.terms import FULL_DEGREE
from steelyard.induction.rows import Rows
from steelyard.kernels import summing_kernel

SLOPE_UNIT = UNIT * FULL_DEGREE
CURVATURE_UNIT = SLOPE_UNIT * FULL_DEGREE
_LONGEST_STEP = 4.0
_MANY_CLASS_STEP = 0.7  # without the blocks between classes, a step is up to twice too long
_NEARLY_THERE = 0.2
_MOST_STEPS = 200


class Restraints(NamedTuple):
    """For each rule: its ridge penalty, and the least and greatest logit allowed, if any."""

    penalties: np.ndarray
    limits: np.ndarray | None = None  # (2, rules, logits)

    def clip(self, logits: np.ndarray) -> np.ndarray:
        return logits if self.limits is None else logits.clip(*self.limits)


class Fit(NamedTuple):
    base: Base
    loss: float
    slopes: np.ndarray  # (rules, logits): minus the gradient of the loss
    curvature: np.ndarray  # (logits, rules, rules), lower triangles


def measure(rows: Rows, base: Base, curvature: np.ndarray | None = None) -> Fit:
    """The fit of `base`. A `curvature` that is near enough saves measuring it."""
    loss, moments, products = rows.sum(measure_fit, base, curvature is None)
    curvature = products / CURVATURE_UNIT if curvature is None else curvature
    return Fit(base, loss, moments[:, 1::2] / SLOPE_UNIT, curvature)


def refit(
    rows: Rows, fit: Fit, restraints: Restraints, tolerance: float, must_step: bool = False
) -> Fit:
    """Step until a full step would lower the objective by less than `tolerance`."""
    objective = penalise(fit, restraints.penalties)
    for count in range(_MOST_STEPS):
        step, promised = newton_step(fit, restraints)
        if promised < tolerance and (count or not must_step):
            break
        # Only the last digits are left to find, and the curvature no longer changes.
        reuse = fit.curvature if promised < _NEARLY_THERE and not must_step else None
        ceiling = objective * (1 + 1e-7) + 1e-3  # the loss is rounded
        for _ in range(10):
            moved = measure(rows, Base(fit.base.found, fit.base.logits + step), reuse)
            if (objective := penalise(moved, restraints.penalties)) <= ceiling:
                break
            step /= 3
        else:  # what is left to gain is less than the rounding of the loss
            break
        fit = moved
    return fit


def newton_step(fit: Fit, restraints: Restraints) -> tuple[np.ndarray, float]:
    """A step of safe length, and the fall in the objective that a full step promises."""
    logits, (penalties, limits) = fit.base.logits, restraints
    pull = find_pull(fit, penalties)
    if limits is None:
        step = solve(factorize(fit.curvature, penalties), pull)
    else:
        step = _step_within_limits(fit, penalties, pull, limits)
    if many_classes := logits.shape[1] > 1:
        # Only the penalty sees a shift common to all classes, so the best one is known.
        step -= np.add.reduce(logits + step, axis=1, keepdims=True) / logits.shape[1] * (step != 0)
    promised = float(np.vdot(step, pull)) / 2
    step *= min(
        _MANY_CLASS_STEP if many_classes else 1.0, _LONGEST_STEP / (np.abs(step).max() + 1e-300)
    )
    return step, promised


def _step_within_limits(
    fit: Fit, penalties: np.ndarray, pull: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Hold the rules that press on a limit, then stop the step where it reaches another."""
    least, most = limits - fit.base.logits
    at_least, at_most = least > -1e-9, most < 1e-9
    held = ((at_least & (pull <= 0)) | (at_most & (pull >= 0))).any(axis=1)
    while True:
        step = solve(factorize(fit.curvature, np.where(held, 1e30, penalties)), pull)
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
def solve(inverses: np.ndarray, pull: np.ndarray) -> np.ndarray:
    """The step, shape (rules, logits), that balances `pull`."""
    step = np.zeros(pull.shape)
    for k in range(len(inverses)):
        for i in range(len(pull)):
            total = 0.0
            for j in range(i + 1):
                total += inverses[k, i, j] * pull[j, k]
            for j in range(i + 1):
                step[j, k] += inverses[k, i, j] * total
    return step


def find_variances(fit: Fit, penalties: np.ndarray) -> np.ndarray:
    """The variance of each logit, shape (rules, logits), if the penalty is taken as a prior."""
    return np.add.reduce(np.square(factorize(fit.curvature, penalties)), axis=1).T


def find_pull(fit: Fit, penalties: np.ndarray) -> np.ndarray:
    """Minus the gradient of the objective, shape (rules, logits)."""
    return fit.slopes - penalties[:, None] * fit.base.logits


def penalise(fit: Fit, penalties: np.ndarray) -> float:
    """The objective: the log loss and the ridge penalty."""
    return fit.loss + float(np.add.reduce(penalties @ np.square(fit.base.logits))) / 2
