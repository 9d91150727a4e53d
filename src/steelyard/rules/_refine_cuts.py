"""Variants of chosen candidates: cuts moved to the roundest that do the job, or a term left out."""

import numpy as np

from steelyard.engine.coding import MISSING_CODE
from steelyard.engine.families import UNIT
from steelyard.engine.rows import Rows
from steelyard.kernels import kernel
from steelyard.rules import _tuning
from steelyard.rules._problem import SearchProblem
from steelyard.rules._sums import Model, sum_by_code
from steelyard.rules._terms import (
    COLUMN,
    HIGH,
    TOP,
    is_bound,
    last_code_below,
    make_candidate,
    opposite,
    terms_of,
    with_cut,
)

_CELLS_EACH_WAY = 3
_FEWEST_CUTS_TO_MOVE = 12


def find_variants(
    rows: Rows,
    problem: SearchProblem,
    model: Model,
    chosen: np.ndarray,
    totals: np.ndarray,
    ridge: float,
) -> list[np.ndarray]:
    variants, moves = [], []
    term_lists = [terms_of(candidate) for candidate in chosen]
    for terms in term_lists:
        for at, term in enumerate(terms):
            rest = make_candidate(terms[:at] + terms[at + 1 :], problem.max_length)
            if len(terms) > 1:
                variants.append(rest)
                turned = opposite(term, problem.layout.codebooks[term[COLUMN]])
                variants.append(make_candidate([turned], problem.max_length))
            if len(terms) > 2:  # of two terms, each is already the other's rest
                variants.append(make_candidate([term], problem.max_length))
            if _is_movable(term, problem):
                moves.append((term, rest))
    if moves:
        parents = np.array([rest for _, rest in moves])
        histograms = rows.sum(sum_by_code, model, parents, [term[COLUMN] for term, _ in moves])
        for (term, _), histogram in zip(moves, histograms, strict=True):
            _move_cut(term, histogram, problem, model, totals, ridge)
        moved = (make_candidate(terms, problem.max_length) for terms in term_lists)
        variants += [
            new for new, old in zip(moved, chosen, strict=True) if new.tobytes() != old.tobytes()
        ]
    return variants


def _is_movable(term: list[int], problem: SearchProblem) -> bool:
    book = problem.layout.codebooks[term[COLUMN]]
    return len(book.cuts) > _FEWEST_CUTS_TO_MOVE and is_bound(term, book)


def _move_cut(
    term: list[int],
    histogram: np.ndarray,
    problem: SearchProblem,
    model: Model,
    totals: np.ndarray,
    ridge: float,
) -> None:
    cells, column, is_upper = problem.layout.cells, term[COLUMN], term[HIGH] == TOP
    cell_of_code = cells.cell_of_code[cells.first_code[column] : cells.first_code[column + 1]]
    steps = problem.layout.codebooks[column].steps.copy()
    for used in model.found[model.found[:, :, COLUMN] == column].tolist():
        if _is_movable(used, problem):
            steps[last_code_below(used) - 1] = np.inf  # one cut reads better than two close ones
    limits = problem.n_scores, ridge, problem.min_support
    below = _roundest_good_cut(
        histogram, totals, cell_of_code, steps, last_code_below(term), is_upper, *limits
    )
    term[:] = with_cut(term, below)


@kernel
def noise_of_cuts(statistic: float, total_weight: float) -> float:
    """How much of a statistic a rounder cut may give up: none, if the split is perfect."""
    return _tuning.CUT_NOISE * max(0.0, 1 - statistic / total_weight)


@kernel
def _roundest_good_cut(
    histogram: np.ndarray,
    totals: np.ndarray,
    cell_of_code: np.ndarray,
    steps: np.ndarray,
    current: int,
    is_upper: bool,
    n_scores: int,
    ridge: float,
    min_support: float,
) -> int:
    """Cuts are named by the last code below them. The good ones score within noise of the best."""
    scores, inside, top = np.zeros(len(histogram)), np.zeros(len(totals)), 0.0
    known = 1e-9
    for code in range(1, len(histogram)):
        known += histogram[code, 0]
    for count in range(1, len(histogram) - 1):
        code = len(histogram) - count if is_upper else count
        for at in range(len(totals)):  # each known value brings its share of the missing ones
            unknown = histogram[MISSING_CODE, at] * histogram[code, 0] / known
            inside[at] += histogram[code, at] + unknown
        cut = code - is_upper
        distance = abs(np.int64(cell_of_code[cut]) - np.int64(cell_of_code[current]))
        is_near = distance <= _CELLS_EACH_WAY
        for k in range(n_scores if is_near and inside[0] >= min_support else 0):
            share = inside[2 * k + 2] / (totals[2 * k + 2] + 1)
            slope = inside[2 * k + 1] - share * totals[2 * k + 1]
            scores[cut] += slope * slope / (inside[2 * k + 2] * (1 - share) + ridge * UNIT) / UNIT
        top = max(top, scores[cut])
    least = top - min(noise_of_cuts(top, totals[0]), top / 2)
    best, best_step = current, -1.0
    for cut in range(1, len(histogram) - 1):
        is_good = scores[cut] >= least and scores[cut] > 0
        if is_good and (steps[cut - 1], scores[cut]) > (best_step, scores[best]):
            best, best_step = cut, steps[cut - 1]
    return best
