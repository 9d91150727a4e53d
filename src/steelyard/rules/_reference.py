"""A model too large to print, whose predictions hold less noise than the outcomes do.

It mixes the folds' own models with a smooth additive one, as far as the folds speak for each.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steelyard.rules import _newton, _tuning
from steelyard.rules._basis import single_terms
from steelyard.rules._newton import CURVATURE_UNIT, GRADIENT_UNIT, Fit, Penalties
from steelyard.rules._path import Path
from steelyard.rules._problem import SearchProblem, make_penalties
from steelyard.rules._sums import Model, measure_test_fit
from steelyard.rules._terms import GRADED, HOLE, columns_of

TREND, BEND, LEVEL = range(3)
_MOST_PRODUCTS = 1e9  # for a Newton step of the additive model
_SHARES = np.linspace(0, 1, 21)


def make_reference(
    whole: Path, draft: Model, folds: Sequence[Path], models: Sequence[Model], n_rows: int
) -> Model:
    """`models` were fitted on the `folds`, and `draft` on the `whole`."""
    bag = _mix(models, np.full(len(models), 1 / len(models)))
    columns = columns_of(np.concatenate([draft.found, bag.found]))
    terms = _list_terms(whole.problem, columns)
    size = len(terms.candidates)
    if whole.problem.n_scores * size**2 * (n_rows + size) > _MOST_PRODUCTS:
        return bag
    smooth, penalty = _fit_additive(whole, terms)
    losses = np.zeros(3)
    for fold, model in zip(folds, models, strict=True):
        pair = model, _without_test_rows(fold, smooth, penalty)
        losses += [fold.test_loss(_mix(pair, (share, 1 - share))) for share in (0, 0.5, 1)]
    parabola = np.polyval(np.array([[2, -4, 2], [-3, 4, -1], [1, 0, 0]]) @ losses, _SHARES)
    likelihoods = np.exp((parabola.min() - parabola) / _tuning.MIXING_NOISE)
    share = round(float(np.average(_SHARES, weights=likelihoods)), 3)
    return _mix((bag, smooth.model), (share, 1 - share))


def _mix(models: Sequence[Model], shares: Sequence[float] | np.ndarray) -> Model:
    n_fixed = len(models[0].coefficients) - len(models[0].found)
    scaled = [model.coefficients * share for model, share in zip(models, shares, strict=True)]
    fixed = np.sum([own[:n_fixed] for own in scaled], axis=0)
    found = np.concatenate([model.found for model in models])
    coefficients = np.concatenate([fixed, *(own[n_fixed:] for own in scaled)])
    return Model(models[0].family, found, coefficients)


class _Terms(NamedTuple):
    """A group is a column's terms of one kind, which share a prior variance."""

    candidates: np.ndarray
    groups: np.ndarray
    kinds: np.ndarray  # by group


def _list_terms(problem: SearchProblem, columns: Sequence[int]) -> _Terms:
    parts = []
    for column in columns:
        candidates, n_pieces, _ = problem.basis(column)
        if n_pieces > 1 and candidates[0, 0, HOLE] == GRADED:
            spans = [(0, n_pieces, GRADED), (1, n_pieces - 1, GRADED)][: 1 + (n_pieces > 3)]
            parts += [(single_terms(column, spans, problem.max_length), TREND)]
            parts += [(candidates[:n_pieces], BEND)]
            candidates = candidates[n_pieces:]
        if len(candidates):
            parts.append((candidates, LEVEL))
    groups, kinds = zip(*parts, strict=True)
    numbers = np.arange(len(groups)).repeat([len(group) for group in groups])
    return _Terms(np.concatenate(groups), numbers, np.array(kinds))


def _fit_additive(whole: Path, terms: _Terms) -> tuple[Fit, Penalties]:
    """Newton steps, between which MacKay's update moves each group's variance.

    Groups of one kind borrow from each other, since a single group says little.
    """
    problem, (candidates, groups, kinds) = whole.problem, terms
    empty, n_fixed, family = whole.stages[0].fit.model, problem.n_fixed, problem.family
    start = empty.with_rules(candidates, np.zeros((len(groups), family.n_scores)))
    fit = _newton.measure(whole.rows, start)
    products = fit.curvature.sum(axis=0) / fit.curvature[:, 0, 0].sum()
    spreads = (np.diagonal(products) - np.square(products[:, 0]))[n_fixed:]
    scales = np.where(kinds[groups] == TREND, np.maximum(spreads, 1e-4), 1.0)
    variances = np.array(_tuning.FIRST_VARIANCES)[kinds]
    given = [rule.penalty_share * _tuning.FIRST_RIDGE for rule in problem.given]
    limits = problem.limits(np.zeros(len(groups), int))
    n_steps = _tuning.REFERENCE_STEPS + 2 * (family.n_scores > 1)
    for count in range(n_steps):
        penalty = make_penalties(np.r_[given, scales / variances[groups]], 1.0, limits)
        moved = fit.model.coefficients + _newton.newton_step(fit, penalty)[0]
        if 0 < count < n_steps - 1:
            left = _newton.find_variances(fit, penalty.penalties) * penalty.penalties[:, None]
            determined = np.bincount(groups, (1 - left[n_fixed:]).sum(axis=1) * family.free_share)
            squares = np.bincount(groups, np.square(moved[n_fixed:]).sum(axis=1) * scales)
            pooled = (np.bincount(kinds, squares) + 0.1) / (np.bincount(kinds, determined) + 1)
            variances = (squares + pooled[kinds]) / (determined + 1)
        fit = _newton.measure(whole.rows, fit.model._replace(coefficients=moved))
    return fit, penalty


def _without_test_rows(fold: Path, fit: Fit, penalty: Penalties) -> Model:
    """One Newton step from the fit to all rows is nearly the fit to a fold's training rows."""
    _, moments, products = fold.rows.sum(measure_test_fit, fit.model)
    gradients = fit.gradients - moments[:, 1::2] / GRADIENT_UNIT
    rest = fit._replace(gradients=gradients, curvature=fit.curvature - products / CURVATURE_UNIT)
    step = _newton.newton_step(rest, penalty)[0]
    return fit.model._replace(coefficients=fit.model.coefficients + step)
