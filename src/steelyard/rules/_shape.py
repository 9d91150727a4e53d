"""A family's shape, such as its dispersion or baseline, fitted in turns with the weights."""

from dataclasses import replace

import numpy as np

from steelyard.engine.rows import Rows
from steelyard.rules import _newton, _tuning
from steelyard.rules._newton import Fit, Penalties
from steelyard.rules._path import Path
from steelyard.rules._problem import SearchProblem
from steelyard.rules._score_tests import find_dispersion
from steelyard.rules._sums import Model, sum_for_shape

_MOST_TURNS = 500


def fit_with_shape(
    rows: Rows, start: Model, penalty: Penalties, tolerance: float, n_fitted: float
) -> Fit:
    """`n_fitted` is the degrees of freedom that the rules have used up."""
    fit = _newton.fit_from(rows, start, penalty, tolerance)
    for _ in range(_MOST_TURNS * start.family.has_shape):
        family, gain = fit.model.family.reshaped(rows.sum(sum_for_shape, fit.model), n_fitted)
        model = fit.model._replace(family=family)
        if gain < tolerance:
            return fit._replace(model=model)
        fit = _newton.fit_from(rows, model, penalty, tolerance)
    return fit


def with_pilot_shape(
    coded: Rows, problem: SearchProblem, class_totals: np.ndarray
) -> SearchProblem:
    """The search holds the shape fixed, at that of a pilot model of the plainest effects."""
    if not problem.family.has_shape:
        return problem
    path = Path(coded, problem, None, class_totals)
    stage = path.last
    while path.step(_tuning.PILOT_CONDITIONS, np.inf):
        dispersion = find_dispersion(path.rows, path.last.fit.model)
        if path.last.worth < _tuning.PILOT_EVIDENCE * dispersion:
            break
        stage = path.last
    penalty = problem.penalty(stage.fit.model.found, stage.ridge * _tuning.RELAXATIONS[0])
    n_fitted = problem.n_fixed + _tuning.DEGREES_PER_CONDITION * stage.size
    fit = fit_with_shape(path.rows, stage.fit.model, penalty, _tuning.PILOT_TOLERANCE, n_fitted)
    return replace(problem, family=fit.model.family)
