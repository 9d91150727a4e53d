"""Each kernel of the default search against plain NumPy."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import chi2, chi2_contingency, kruskal

from steelyard.engine.coding import make_codebooks
from steelyard.engine.families import Classes
from steelyard.engine.training import rows_in_memory
from steelyard.knowledge.rules import conjunction_degree
from steelyard.rules import _newton, _pairs, _scan, _sums
from steelyard.rules._layout import make_layout
from steelyard.rules._null_test import null_p_value
from steelyard.rules._projection import project
from steelyard.rules._ramps import scan_ramps, width_bonus
from steelyard.rules._row_kernels import count_by_class
from steelyard.rules._score_tests import ScoreTests, find_p_values_alone
from steelyard.rules._terms import FULL_DEGREE, GRADED, NO_HOLE, TOP, make_candidate, opposite
from steelyard.tables import make_dataset

N_ROWS, RIDGE = 1500, 2.0


class Case:
    """A random table and model, with the residuals worked out from the printed conditions."""

    def __init__(self, n_classes):
        rng = np.random.default_rng(n_classes)
        X = pd.DataFrame(
            {
                "score": rng.integers(0, 12, N_ROWS),
                "size": rng.normal(size=N_ROWS),
                "colour": rng.choice(list("abcd"), N_ROWS),
                "flag": rng.choice(["no", "yes"], N_ROWS),
            }
        ).mask(rng.random((N_ROWS, 4)) < [0.1, 0, 0.1, 0])
        self.data = make_dataset(
            X,
            rng.integers(0, n_classes, N_ROWS),
            rng.integers(1, 4, N_ROWS),
            weight_kind="frequency",
        )
        self.training = training = rows_in_memory(self.data, rows_per_block=1100)
        self.layout = make_layout(make_codebooks(training), {"score": [], "size": []})
        self.cells, self.n_scores = self.layout.cells, 1 if n_classes == 2 else n_classes
        self.rows = training.rows.map(_sums.code_block, self.layout, (), {}).map(
            _sums.FoldBlock, None
        )
        self.singles = np.array([make_candidate([term[:4]], 3) for term in self.cells.terms])
        found = [self.singles[5], make_candidate([(0, 1, 4, GRADED)], 3), self.singles[-1]]
        self.model = _sums.Model(
            Classes.of(range(n_classes)), np.array(found), rng.normal(size=(4, self.n_scores))
        )
        self.design = np.vstack([np.ones(N_ROWS), *map(self.degree, found)])
        scores = self.design.T @ self.model.coefficients
        p = softmax(np.c_[np.zeros(N_ROWS), scores] if n_classes == 2 else scores, axis=1)
        truth, w = np.eye(n_classes)[self.data.y], self.data.weights[:, None]
        self.loss = -np.sum(w * truth * np.log(p))
        self.g, self.h = (
            (w * (truth - p))[:, -self.n_scores :],
            (w * p * (1 - p))[:, -self.n_scores :],
        )
        self.limits = _scan.ScanSettings(RIDGE, 5.0, self.n_scores, np.zeros(4, np.int64))

    def share(self, condition, within=1.0):
        column = self.data.table[condition.field.name]
        known = self.data.weights * within * ~condition.is_unknown(column)
        return condition.degree(column) @ known / known.sum()

    def exact_degree(self, candidate, within=1.0):
        conditions = self.layout.conditions_of(candidate)
        shares = [self.share(condition, within) for condition in conditions]
        return conjunction_degree(conditions, self.data.table, shares)

    def degree(self, candidate):
        return np.floor(self.exact_degree(candidate) * FULL_DEGREE + 0.5 + 1e-9) / FULL_DEGREE

    def chi_square(self, q):
        share = q @ self.h / self.h.sum(axis=0)
        variance = q**2 @ self.h - share * (q @ self.h)
        return np.sum((q @ self.g - share * self.g.sum(axis=0)) ** 2 / (variance + RIDGE))

    def scan(self, parent):
        root = make_candidate([], 3)[None]
        totals = self.rows.sum(_sums.sum_by_cell, self.model, root)[:, -1]
        histograms = self.rows.sum(_sums.sum_by_cell, self.model, parent[None])
        return histograms, *_scan.scan_terms(
            histograms, parent[None], totals, self.cells, self.limits
        )


@pytest.fixture(scope="module", params=[2, 3])
def case(request):
    return Case(request.param)


def test_loss_slopes_and_curvature(case):
    fit = _newton.measure(case.rows, case.model)
    assert fit.loss == pytest.approx(case.loss)
    np.testing.assert_allclose(fit.gradients, case.design @ case.g, atol=1e-2)
    expected = np.einsum("an,nk,bn->kab", case.design, case.h, case.design)
    np.testing.assert_allclose(np.tril(fit.curvature), np.tril(expected), atol=1e-2)
    inverses = _newton.factorize(fit.curvature, np.full(4, RIDGE))
    solved = np.linalg.solve(expected + RIDGE * np.eye(4), fit.gradients.T[:, :, None])[:, :, 0].T
    np.testing.assert_allclose(_newton.solve(inverses, fit.gradients), solved, rtol=1e-3, atol=1e-4)


def test_the_scan_finds_each_columns_best_term_within_a_parent(case):
    parent = case.singles[-1]
    inside, (_, scores, best) = case.degree(parent), case.scan(parent)
    for column in range(3):
        own = case.singles[case.cells.terms[:, 0] == column]
        covers = [inside * case.exact_degree(single, inside) for single in own]
        expected = max(case.chi_square(q) for q in covers if q @ case.data.weights >= 5)
        assert scores[0, column].max() == pytest.approx(expected, rel=1e-4)
    top = scores.max()
    winner, *others = _scan.pick_best(scores, best, parent[None], case.cells.terms, 3)
    assert case.chi_square(case.exact_degree(winner, inside) * inside) == pytest.approx(
        top, rel=1e-4
    )
    assert len({candidate.tobytes() for candidate in (winner, *others)}) == 3


def test_the_scan_finds_the_best_ramp(case):
    histograms, _, _ = case.scan(make_candidate([], 3))
    scores, terms = scan_ramps(histograms[0], case.cells, case.limits)
    knots = range(np.isfinite(case.layout.knots[0]).sum())
    merits = {}
    for ends in ((low, high) for low in knots for high in knots if low != high):
        degree = case.degree(make_candidate([(0, *ends, GRADED)], 3))
        score = case.chi_square(degree) * np.any(degree % 1)
        merits[ends] = score + width_bonus(score, abs(ends[1] - ends[0]))
    assert scores[0] == pytest.approx(max(merits.values()), rel=0.01)
    assert merits[tuple(terms[0, 1:3])] == pytest.approx(max(merits.values()), rel=0.01)


def test_candidates_are_projected_on_the_rules(case):
    fit, candidates = _newton.measure(case.rows, case.model), case.singles[::7].copy()
    measured = case.rows.sum(_sums.measure_candidates, case.model, candidates, True)
    _, gradients, curvatures = project(
        _newton.factorize(fit.curvature, np.full(4, 1e-9)), fit.gradients, measured, 1
    )
    for k in range(case.n_scores):
        root = np.sqrt(case.h[:, k])
        degrees = np.array([case.degree(candidate) for candidate in candidates]).T
        fitted = np.linalg.lstsq((case.design * root).T, degrees * root[:, None], rcond=None)[0]
        left = degrees - case.design.T @ fitted
        np.testing.assert_allclose(gradients[k], case.g[:, k] @ left, atol=1e-2)
        np.testing.assert_allclose(curvatures[k], case.h[:, k] @ left**2, atol=1e-2)


def test_pairs_are_counted_by_popcount(case):
    n_classes = case.data.n_classes
    splits = _pairs.list_splits(case.layout, N_ROWS, n_classes)
    counts, totals = case.rows.sum(_pairs.count_pairs, splits, Classes.of(range(n_classes)))
    sets = np.array([case.degree(make_candidate([split[0]], 3)) // 1 for split in splits])
    by_class = np.eye(n_classes)[case.data.y] * case.data.weights[:, None]
    np.testing.assert_array_equal(counts, np.tril(np.einsum("an,nk,bn->kab", sets, by_class, sets)))
    np.testing.assert_array_equal(totals, case.data.class_totals)


def test_cells_are_counted_by_class(case):
    cells, data = np.arange(N_ROWS).astype(np.uint8) % 7, case.data
    counted = count_by_class(cells, 7, data.y, data.weights, data.n_classes)
    by_class = np.eye(data.n_classes)[data.y] * data.weights[:, None]
    np.testing.assert_allclose(counted, np.eye(7)[cells].T @ by_class)


def test_a_column_alone_gets_pearsons_test_or_a_test_of_trend(case):
    data, (score, _, colour, _) = case.data, (column.as_numbers() for column in case.data.table)
    empty = case.model.family.null_scores(data.class_totals)[None]
    model = case.model._replace(found=case.model.found[:0], coefficients=empty)
    problem = SimpleNamespace(
        layout=case.layout, max_length=3, n_scores=case.n_scores, family=model.family
    )
    found = find_p_values_alone(case.rows, problem, _newton.measure(case.rows, model))
    rows = np.arange(N_ROWS).repeat(data.weights.astype(int))
    cases = pd.DataFrame({"score": score, "colour": colour, "y": data.y}).iloc[rows]
    table = pd.crosstab(cases["colour"].to_numpy(), cases["y"].to_numpy())
    assert found[2] == pytest.approx(chi2_contingency(table).pvalue, rel=0.1)
    groups = (group["score"].dropna() for _, group in cases.groupby("y"))
    assert found[0] == pytest.approx(kruskal(*groups).pvalue, rel=0.1)


def test_a_score_test_allows_for_the_rules(case):
    candidates, penalties = case.singles[[8, 30, 40]], np.full(4, RIDGE)
    tests = ScoreTests(case.rows, _newton.measure(case.rows, case.model), penalties, candidates)
    design, statistic = np.vstack([case.design, *map(case.degree, candidates)]), 0.0
    for g, h, weights in zip(case.g.T, case.h.T, case.model.coefficients.T, strict=True):
        gradient = design @ g - RIDGE * np.r_[weights, 0, 0, 0]
        curvature = (design * h) @ design.T + np.diag([*penalties, 0.05, 0.05, 0.05])
        for size, sign in (7, 1), (5, -1):
            statistic += (
                sign * gradient[:size] @ np.linalg.solve(curvature[:size, :size], gradient[:size])
            )
    share = case.model.family.free_share
    found = chi2.isf(tests.p_value(np.eye(3), n_given=1), 2 * case.n_scores * share)
    assert found == pytest.approx(share * statistic, rel=0.02)


def test_a_term_and_its_opposite_divide_the_rows(case):
    for term, single in zip(case.cells.terms[:, :4].tolist(), case.singles, strict=True):
        book = case.layout.codebooks[term[0]]
        together = case.degree(single) + case.degree(make_candidate([opposite(term, book)], 3))
        np.testing.assert_allclose(together, 1, atol=1.01 / FULL_DEGREE)


def test_the_search_gives_unknown_values_the_degrees_of_the_printed_rule(case):
    band = make_candidate([(0, 3, TOP, NO_HOLE), (0, 1, 8, NO_HOLE), (2, 1, TOP, 2)], 3)
    candidates = np.array([*case.singles, band, make_candidate([(0, 4, 1, GRADED)], 3)])
    found = np.hstack([block.train.find_degrees(candidates) for block in case.rows.blocks])
    expected = [case.exact_degree(candidate) * FULL_DEGREE for candidate in candidates]
    np.testing.assert_allclose(found, expected, atol=1.0)


@pytest.mark.parametrize("copies", [1, 10])
def test_the_test_for_any_signal_keeps_its_level_among_correlated_columns(copies):
    def p_value(rng, effect):
        sets = (rng.random((400, 20 // copies)) < 0.4).repeat(copies, axis=1) * 1.0
        y = rng.random(400) < 0.3 + effect * (sets[:, ::copies].sum(axis=1) - 8 / copies)
        by_class = np.eye(2)[y * 1]
        counts = np.tril([sets.T * column @ sets for column in by_class.T])
        return null_p_value(_pairs.PairCounts(counts, by_class.sum(axis=0)))

    rng = np.random.default_rng(0)
    assert np.mean([p_value(rng, 0) < 0.05 for _ in range(400)]) <= 0.1  # two tests
    assert np.mean([p_value(rng, 0.06 * copies**0.5) < 0.05 for _ in range(40)]) > 0.8
