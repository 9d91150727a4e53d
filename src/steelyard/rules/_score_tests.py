"""Score tests of what a column, or a rule, could add to a fit."""

from functools import cache

import numpy as np
from scipy.special import chdtrc

from steelyard.engine.families import UNIT
from steelyard.engine.rows import Rows
from steelyard.kernels import kernel
from steelyard.rules import _newton, _tuning
from steelyard.rules._basis import Basis
from steelyard.rules._layout import CellIndex
from steelyard.rules._newton import CURVATURE_UNIT, Fit
from steelyard.rules._problem import SearchProblem
from steelyard.rules._projection import project
from steelyard.rules._scan import accumulate
from steelyard.rules._sums import Model, measure_candidates, sum_by_cell, sum_statistics
from steelyard.rules._terms import count_conditions, is_cut, make_candidate

_SLIGHT_RIDGE = 0.05  # a direction with less information than this counts as part of a degree
_LIKELY_NULL = 0.4


def residual_ratio(totals: np.ndarray, n_scores: int) -> float:
    """Squared residuals over what the fit expects of them, from summed statistics."""
    expected, squares = totals[2 : 2 * n_scores + 1 : 2].sum(), totals[2 * n_scores + 1]
    return float((squares + 1) / (expected + 1))


def find_dispersion(rows: Rows, model: Model) -> float:
    """What a chi-square of this fit is divided by."""
    totals, n_found = rows.sum(sum_statistics, model), count_conditions(model.found)
    n_fitted = len(model.coefficients) - len(model.found) + _tuning.DEGREES_PER_CONDITION * n_found
    ratio = residual_ratio(totals, model.family.n_scores)
    return model.family.dispersion_for_tests(ratio, totals[0], n_fitted)


class ScoreTests:
    """Of combinations of some candidates, given the rules of a fit."""

    def __init__(self, rows: Rows, fit: Fit, penalties: np.ndarray, candidates: np.ndarray) -> None:
        fit = _newton.measure(rows, fit.model)  # a curvature that was only near would mislead
        self._family = fit.model.family
        sums = rows.sum(measure_candidates, fit.model, candidates, True)
        inverses = _newton.factorize(fit.curvature, penalties)
        gradient = _newton.penalised_gradient(fit, penalties)
        coordinates, self._gradients, _ = project(inverses, gradient, sums, 0)
        mutual = np.tril(sums.mutual) + np.tril(sums.mutual, -1).mT
        spanned = np.einsum("kar,kbr->kab", coordinates, coordinates)
        self._information = mutual / CURVATURE_UNIT - spanned
        self._dispersion = find_dispersion(rows, fit.model)

    def p_value(self, contrasts: np.ndarray, n_given: int = 0) -> float:
        """Each row of `contrasts` combines candidates. The first `n_given` are only allowed for."""
        one_side = np.einsum("ca,kab->kcb", contrasts, self._information)
        information = np.ascontiguousarray(np.einsum("kcb,db->kcd", one_side, contrasts))
        gradients = np.einsum("ca,ka->kc", contrasts, self._gradients)
        inverses = _newton.factorize(information, np.full(len(contrasts), _SLIGHT_RIDGE))
        tested = inverses[:, n_given:]
        statistic = np.square(np.einsum("kcd,kd->kc", tested, gradients)).sum()
        degrees = tested[..., 0].size - _SLIGHT_RIDGE * np.square(tested).sum()
        share = self._family.free_share
        return float(chdtrc(max(share * degrees, 0.5), share * statistic / self._dispersion))


def views_of(basis: Basis, n_candidates: int) -> list[np.ndarray]:
    """Ways in which a column could matter, as contrasts of candidates that begin with its basis."""
    return _views(len(basis.candidates), basis.n_pieces, basis.has_missing, n_candidates)


@cache
def _views(n_terms: int, n_pieces: int, has_missing: bool, n_candidates: int) -> list[np.ndarray]:
    """A trend in the rank, and a line of up to three pieces; or the levels. Then being missing."""
    terms = np.eye(n_terms, n_candidates)
    known = terms[: n_terms - has_missing]
    views = [known] if len(known) else []
    if n_pieces > 1:
        thirds = np.array_split(known, min(3, n_pieces))
        views = [known.mean(axis=0, keepdims=True), np.array([t.mean(axis=0) for t in thirds])]
    return [*views, terms[-1:]] if has_missing else views


def find_p_values_alone(rows: Rows, problem: SearchProblem, empty: Fit) -> np.ndarray:
    """Each column's p-value against the model without rules; NaN if it does not vary."""
    root = make_candidate([], problem.max_length)[None]
    histogram = rows.sum(sum_by_cell, empty.model, root)[0]
    ordered = np.array([is_cut(book) for book in problem.layout.codebooks])
    statistics, degrees = _test_columns(histogram, problem.layout.cells, ordered, problem.n_scores)
    share = problem.family.free_share
    statistics /= max(find_dispersion(rows, empty.model), 1.0)
    return np.where(degrees > 0, chdtrc(share * degrees.clip(1), share * statistics), np.nan)


def count_unrelated(p_values: np.ndarray) -> float:
    """Storey's estimate."""
    n_tested = max(int(np.sum(~np.isnan(p_values))), 1)
    return min(n_tested, (int(np.sum(p_values > _LIKELY_NULL)) + 0.5) / (1 - _LIKELY_NULL))


@kernel
def _test_columns(
    histogram: np.ndarray, cells: CellIndex, ordered: np.ndarray, n_scores: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's chi-square and its degrees: for a trend in the rank, or for the levels."""
    below = np.zeros(histogram.shape)
    accumulate(histogram, cells, below)
    statistics, degrees = np.zeros(len(ordered)), np.zeros(len(ordered))
    for column in range(len(ordered)):
        first, last = cells.first_cell[column] + 1, cells.first_cell[column + 1]
        for k in range(n_scores):
            g_all = below[last, 2 * k + 1] - below[first, 2 * k + 1]
            h_all = below[last, 2 * k + 2] - below[first, 2 * k + 2] + 1e-9
            trend, spread, squares, n_cells = 0.0, 0.0, 0.0, 0
            for cell in range(first, last):
                h = histogram[cell, 2 * k + 2]
                g = histogram[cell, 2 * k + 1] - g_all * h / h_all
                rank = (below[cell, 2 * k + 2] - below[first, 2 * k + 2] + h / 2) / h_all - 0.5
                trend, spread = trend + g * rank, spread + h * rank * rank
                squares, n_cells = squares + g * g / (h + 1.0), n_cells + (h > 0)
            if n_cells > 1:
                statistic = trend * trend / spread if ordered[column] else squares
                statistics[column] += statistic / UNIT
                degrees[column] += 1 if ordered[column] else n_cells - 1
    return statistics, degrees
