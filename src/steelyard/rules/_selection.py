"""Which of the shortlisted candidates join the model.

A candidate's statistic is its chi-square for the residuals, less what the rules in the model could
do instead. Its merit is that statistic after charges. Several may be taken from one shortlist,
each scored given the ones before it.
"""

from typing import NamedTuple

import numpy as np

from steelyard.kernels import kernel
from steelyard.rules import _tuning
from steelyard.rules._newton import CURVATURE_UNIT, Fit, factorize, penalised_gradient
from steelyard.rules._problem import SearchProblem
from steelyard.rules._projection import Projection, chi_square, condition_on, project
from steelyard.rules._ramps import width_bonus
from steelyard.rules._sums import CandidateSums
from steelyard.rules._terms import COLUMN, FULL_DEGREE, GRADED, HIGH, HOLE, LOW, UNUSED, sizes_of

_NO_PENALTY = 1e-7
_SLIGHT_RIDGE = 0.01
_NOTHING_NEW = 1e-3
_LEAST_MERIT = 0.02


class SelectionSettings(NamedTuple):
    ridge: float
    dispersion: float  # squared residuals over what the fit expects of them; 1 at most
    min_support: float
    total_weight: float
    length_charge: float
    favour: np.ndarray  # by column
    curvatures: np.ndarray  # of all rows, by score


class Entries(NamedTuple):
    candidates: np.ndarray
    sizes: np.ndarray
    columns: np.ndarray  # a sum of scrambled column numbers, so that parts add up to their whole
    signs: np.ndarray  # that each one's weight must have, or 0
    bonuses: np.ndarray
    repeats: np.ndarray  # whether the model already has a rule on just these columns


def make_entries(
    candidates: np.ndarray, found: np.ndarray, problem: SearchProblem, bonuses: np.ndarray
) -> Entries:
    columns = _scramble_columns(candidates)
    repeats = np.logical_or.reduce(columns[:, None] == _scramble_columns(found), axis=1)
    signs = problem.signs(candidates)
    return Entries(candidates, sizes_of(candidates), columns, signs, bonuses, repeats)


@kernel
def _scramble_columns(candidates: np.ndarray) -> np.ndarray:
    totals = np.zeros(len(candidates), np.int64)
    for position in range(len(candidates)):
        for at in range(candidates.shape[1]):
            column = candidates[position, at, COLUMN]
            mixed = (column + 1) * 2_654_435_761 % 2_147_483_648
            totals[position] += mixed * mixed % 140_737_488_355_213 * (column != UNUSED)
    return totals


def select(
    fit: Fit,
    penalties: np.ndarray,
    entries: Entries,
    sums: CandidateSums,
    settings: SelectionSettings,
    count: int,
    room: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Positions of up to `count` candidates with `room` terms in all, and their statistics."""
    gradient = penalised_gradient(fit, penalties)
    penalised = project(factorize(fit.curvature, penalties), gradient, sums, count)
    # Under a penalty even a copy of a rule would seem to help, by sharing its weight.
    unpenalised = factorize(fit.curvature, np.full_like(penalties, _NO_PENALTY))
    free = project(unpenalised, fit.gradients, sums, count)
    return _take_best(entries, sums, settings, penalised, free, count, room)


@kernel
def _take_best(
    entries: Entries,
    sums: CandidateSums,
    settings: SelectionSettings,
    penalised: Projection,
    free: Projection,
    count: int,
    room: int,
) -> tuple[np.ndarray, np.ndarray]:
    taken, statistics = np.empty(count, np.int64), np.empty(count)
    least_merit, n_taken = _LEAST_MERIT, 0
    while n_taken < count:
        best, best_merit = -1, least_merit
        for c in range(len(entries.candidates)):
            support = sums.moments[c, 0] / FULL_DEGREE
            merit, statistic = _merit(entries, c, support, settings, penalised)
            # Merits that differ only by rounding are a tie, which goes to the earlier candidate.
            if (
                merit > best_merit * (1 + 1e-9)
                and entries.sizes[c] <= room
                and min(support, settings.total_weight - support) >= settings.min_support
                and entries.signs[c] * penalised[1][0, c] >= 0
                and _adds_news(sums, c, entries.repeats[c], settings, free)
                and not _is_outdone(entries, c, settings, free)
            ):
                best, best_merit, statistics[n_taken] = c, merit, statistic
        if best < 0:
            break
        taken[n_taken], axis = best, sums.products.shape[2] + n_taken
        room -= entries.sizes[best]
        least_merit = max(least_merit, best_merit * _tuning.SHARE_OF_FIRST_MERIT)
        n_taken += 1
        if n_taken < count:
            condition_on(penalised, sums.mutual, best, axis, settings.ridge / 2)
            condition_on(free, sums.mutual, best, axis, _NO_PENALTY)
    return taken[:n_taken], statistics[:n_taken]


@kernel
def _merit(
    entries: Entries, c: int, support: float, settings: SelectionSettings, penalised: Projection
) -> tuple[float, float]:
    """A candidate's merit and its statistic."""
    terms, extra = entries.candidates[c], entries.sizes[c] - 1
    ridge = settings.ridge * (_tuning.GRADED_PENALTY if terms[0, HOLE] == GRADED else 1.0)
    statistic = chi_square(penalised, c, ridge)
    merit = statistic / settings.dispersion
    for at in range(extra + 1):
        merit *= settings.favour[terms[at, COLUMN]]
    if terms[0, HOLE] == GRADED:
        merit += width_bonus(merit, abs(terms[0, HIGH] - terms[0, LOW]))
        merit += min(_tuning.GRADED_BONUS, merit)
    elif not extra and 2 * support > settings.total_weight:
        merit -= min(_tuning.CHARGE_FOR_MOST_ROWS, merit / 3)
    merit = merit / (1 + settings.length_charge * extra) - _tuning.CHARGE_PER_TERM * extra
    return merit + min(entries.bonuses[c], merit), statistic


@kernel
def _adds_news(
    sums: CandidateSums, c: int, repeats: bool, settings: SelectionSettings, free: Projection
) -> bool:
    """Another rule on the same columns, or a near copy of what the model says, needs evidence."""
    own, left = 0.0, 0.0
    for k in range(len(sums.products)):
        shared = sums.products[k, c, 0]  # with the base rule
        of_base = (shared / CURVATURE_UNIT) ** 2 / settings.curvatures[k]
        own += sums.moments[c, 2 * k + 2] / CURVATURE_UNIT - of_base
        left += free[2][k, c]
    repeats |= left < _tuning.LEAST_NEW_VARIANCE * own
    least = max(_tuning.EVIDENCE_FOR_A_REPEAT * settings.dispersion * repeats, _NOTHING_NEW)
    return chi_square(free, c, settings.ridge / 10) >= least


@kernel
def _is_outdone(entries: Entries, c: int, settings: SelectionSettings, free: Projection) -> bool:
    """Whether plainer candidates on the same columns fit better, leaving the penalty aside.

    A ramp yields to a cut that is clearly better, or is clean. A conjunction yields to two parts
    that together do more, as they will when the columns' effects merely add.
    """
    candidates, sizes, columns = entries.candidates, entries.sizes, entries.columns
    own = chi_square(free, c, _SLIGHT_RIDGE) / settings.dispersion
    for part in range(len(candidates)):
        if sizes[part] > 1 or candidates[part, 0, HOLE] == GRADED:
            continue
        single = chi_square(free, part, _SLIGHT_RIDGE) / settings.dispersion
        margin = _tuning.MARGIN_FOR_A_STEP * max(0.0, 1 - single / settings.total_weight) ** 3
        is_ramp_there = candidates[c, 0, HOLE] == GRADED and columns[part] == columns[c]
        if is_ramp_there and single > own + margin:
            return True
        for rest in range(len(candidates)):
            if columns[rest] + columns[part] == columns[c] and columns[rest] != columns[part]:
                both = single + chi_square(free, rest, _SLIGHT_RIDGE) / settings.dispersion
                if both > own:
                    return True
    return False
