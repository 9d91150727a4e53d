from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, stats

from steelyard.errors import InputError, Notice
from steelyard.joint import best_from_sample, best_two_sided
from steelyard.joint._counting import count_held_out_misses, needed_levels
from steelyard.joint._dependence import _frontier
from steelyard.joint._pairs import best_pairs


def simulate(rng, n_cases, shifts, correlation=0.0):
    shared, own = rng.normal(size=(n_cases, 1)), rng.normal(size=(n_cases, np.shape(shifts)[-1]))
    return stats.norm.sf(correlation**0.5 * shared + (1 - correlation) ** 0.5 * own + shifts)


def missed(p_values, levels):
    return (p_values > levels).all(axis=1).mean()


def brute_force(p_values, level):
    choices = [np.unique([0, *column[column <= level]]) for column in p_values.T]
    splits = np.array(list(product(*choices)))
    splits = splits[splits.sum(axis=1) <= level + 1e-15]
    return (p_values > splits[:, None]).all(axis=2).mean(axis=1).min()


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 16), st.sampled_from([2, 3, 17]))
def test_equals_brute_force(seed, n_tests, n_cases, decimals):
    p_values = np.random.default_rng(seed).uniform(0, 0.03 * n_tests, (n_cases, n_tests))
    p_values = p_values.round(decimals)
    best = best_from_sample(p_values, cv=None)
    assert best.risk == missed(p_values, best.levels) == brute_force(p_values, 0.05)
    assert best.gap == 0
    assert best.levels.sum() <= 0.05 + (1e-15 if decimals < 17 else 0)


def integer_programme(p_values, level):
    """A 0/1 variable for each p-value within the level, which needs the one before it."""
    tests, cases = np.nonzero(level >= p_values.T)
    order = np.lexsort((p_values[cases, tests], tests))
    tests, cases, n_cases = tests[order], cases[order], len(p_values)
    values, follows = p_values[cases, tests], np.append(False, np.diff(tests) == 0)
    steps = values - follows * np.roll(values, 1)
    chain = (sparse.eye(len(values)) - sparse.eye(len(values), k=-1)).tocsr()[follows]
    covers = sparse.coo_matrix(
        (np.ones(len(cases)), (cases, range(len(cases)))), (n_cases, len(cases))
    )
    rows = sparse.bmat([[[1e6 * steps], None], [chain, None], [-covers, sparse.eye(n_cases)]])
    limits = np.append(1e6 * level, np.zeros(rows.shape[0] - 1))
    objective = np.append(np.zeros(len(values)), -np.ones(n_cases))
    constraints = optimize.LinearConstraint(rows, ub=limits)
    solved = optimize.milp(objective, constraints=constraints, integrality=1, bounds=(0, 1))
    return 1 + solved.fun / n_cases


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_an_integer_programme_and_the_gap_is_true(seed):
    p_values = simulate(np.random.default_rng(seed), 120, np.linspace(1, 1.5, 7), 0.3)
    least = integer_programme(p_values, 0.05)
    best, hasty = (best_from_sample(p_values, cv=None, effort=effort) for effort in (1, 1e-9))
    assert (best.risk, best.gap) == (pytest.approx(least), 0)
    assert hasty.risk - hasty.gap - 1e-9 <= least <= hasty.risk + 1e-9


def test_worked_by_hand():
    p_values = pd.DataFrame({"a": [0.03, 0.035, 0.9, 0.9], "b": [0.9, 0.9, 0.005, 0.024]})
    best = best_from_sample(p_values)
    assert best.levels == pytest.approx([0.04, 0.01])
    assert (best.names, best.risk, best.even_risk, best.gain) == (("a", "b"), 0.25, 0.5, 0.25)


@pytest.mark.parametrize("value", [0, 0.025, 1])
def test_an_even_split_stays_when_nothing_beats_it(value):
    best = best_from_sample(np.full((9, 2), value))
    assert (best.levels.tolist(), best.gain) == ([0.025, 0.025], 0)


def test_the_risk_converges_to_the_best_two_sided_test():
    rng, ideal = np.random.default_rng(0), best_two_sided([-0.3, 0.3], [0.7, 0.3], 30)
    shifts = 30**0.5 * np.array([-0.3, 0.3])

    def excess(n_cases):
        z = rng.normal(rng.choice(shifts, n_cases, p=[0.7, 0.3]))
        left, right = best_from_sample(stats.norm.cdf(np.column_stack([z, -z]))).levels
        inside = stats.norm.cdf(stats.norm.isf(right), shifts)
        return (inside - stats.norm.cdf(stats.norm.ppf(left), shifts)) @ [0.7, 0.3] - ideal.risk

    small, medium, large = (np.mean([excess(n) for _ in range(8)]) for n in (50, 2000, 100_000))
    assert small > medium > large > 0
    assert large < 2e-4


def test_the_risk_converges_with_four_tests():
    rng, shifts = np.random.default_rng(1), np.array([0.5, 1, 1.5, 2])

    def risk(levels):
        return stats.norm.cdf(stats.norm.isf(levels) - shifts).prod()

    least = optimize.minimize(lambda x: risk(0.05 * np.exp(x) / np.exp(x).sum()), np.zeros(4)).fun
    small, large = (
        np.mean([risk(best_from_sample(simulate(rng, n, shifts), cv=0).levels) for _ in range(3)])
        for n in (100, 30_000)
    )
    assert least < large < min(least + 0.001, small)


@pytest.mark.parametrize("n_tests", [2, 3])
def test_leave_one_out_risk_equals_refitting(n_tests):
    p_values = simulate(np.random.default_rng(2), 40, np.linspace(1, 2, n_tests))
    refits = [best_from_sample(np.delete(p_values, k, axis=0), cv=None).levels for k in range(40)]
    assert best_from_sample(p_values, cv=40).cv_risk == missed(p_values, np.array(refits))


def test_cross_validation_removes_the_flattery():
    rng = np.random.default_rng(3)
    fits = [best_from_sample(simulate(rng, 50, [1.5] * 4)) for _ in range(15)]
    assert np.mean([fit.gain for fit in fits]) > 0.05
    assert np.mean([fit.cv_gain for fit in fits]) < 0.01


def test_threads_do_not_change_the_result():
    p_values = simulate(np.random.default_rng(4), 500, np.linspace(1, 2, 6))
    one, many = (best_from_sample(p_values, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert (one.plan, one.cv_risk) == (many.plan, many.cv_risk)


def test_even_n_is_near_the_truth_for_z_tests():
    best = best_from_sample(simulate(np.random.default_rng(5), 20_000, [2.5, 0, 0, 0]), n=100)
    shift = optimize.brentq(
        lambda x: stats.norm.cdf(stats.norm.isf(0.0125) - x) * 0.9875**3 - best.cv_risk, 0, 9
    )
    assert best.even_n == pytest.approx(100 * (shift / 2.5) ** 2, rel=0.05)


@given(st.integers(0, 10**6))
def test_kernels_match_their_naive_twins(seed):
    rng = np.random.default_rng(seed)
    p_values = rng.uniform(0, 0.08, (2, 30)).round(3)
    folds = rng.integers(3, size=30).astype(np.uint8)
    levels = best_pairs(p_values, 0.05 + 1e-15, folds, 3)
    for fold, pair in enumerate(levels):
        training = p_values.T[folds != fold]
        assert missed(training, pair) == brute_force(training, 0.05)
    assert count_held_out_misses(p_values, levels, folds) / 30 == missed(p_values.T, levels[folds])
    needed = needed_levels(p_values, levels[-1])
    assert missed(p_values.T, needed) == missed(p_values.T, levels[-1])
    for lowered in needed - 1e-6 * np.eye(2)[needed > 0]:
        assert missed(p_values.T, lowered) > missed(p_values.T, needed)


@given(st.integers(0, 10**6), st.integers(0, 12))
def test_the_frontier_is_as_wide_as_the_null_cases_allow(seed, spare):
    null = simulate(np.random.default_rng(seed), 40, [0, 0], 0.8)
    for first, second in _frontier(null.T, spare).T:
        assert (null <= [first, second]).any(axis=1).sum() == spare
        assert (null <= [first, second * (1 + 1e-9)]).any(axis=1).sum() == spare + 1


@pytest.mark.parametrize("n_null", [200, 2000, 20_000])
def test_the_true_level_holds_with_dependent_tests(n_null):
    rng, shifts = np.random.default_rng(n_null), np.array([1.8, 2, 2.2])
    shared, weights = np.polynomial.hermite_e.hermegauss(120)
    for _ in range(12):
        p_values, null = simulate(rng, 400, shifts, 0.8), simulate(rng, n_null, 0 * shifts, 0.8)
        levels = best_from_sample(p_values, null_p_values=null, cv=None).levels
        quiet = stats.norm.cdf(stats.norm.isf(levels), 0.8**0.5 * shared[:, None], 0.2**0.5)
        assert 1 - quiet.prod(axis=1) @ weights / weights.sum() <= 0.05


def test_dependence_changes_the_shape_and_buys_power():
    rng = np.random.default_rng(6)
    signs = rng.choice([-1, 1], (20_000, 1)) * np.array([0.15, -0.15])
    p_values, null = simulate(rng, 20_000, 2 + signs, 0.95), simulate(rng, 200_000, [0, 0], 0.95)
    plain, best = best_from_sample(p_values), best_from_sample(p_values, null_p_values=null)
    assert plain.levels.min() < 0.005 < 0.03 < best.levels.min()
    assert best.cv_risk < plain.cv_risk - 0.01
    assert 0.045 < 1 - missed(null, best.levels) < 0.05
    assert best.gap is None


def test_null_p_values_that_are_too_small_lower_the_levels():
    rng = np.random.default_rng(7)
    with pytest.warns(Notice, match="reject too often"):
        best = best_from_sample(
            simulate(rng, 300, [2, 2]), null_p_values=rng.random((9000, 2)) ** 2
        )
    assert 1 - np.prod(1 - best.levels**0.5) <= 0.05


def test_tied_null_p_values_stay_within_the_level():
    rng = np.random.default_rng(8)
    null = np.ceil(rng.random((20_000, 1)) * 30).repeat(3, axis=1) / 30
    best = best_from_sample(null[:500] / 2, null_p_values=null)
    assert best.levels.max() < 2 / 30


@pytest.mark.parametrize(
    ("p_values", "options", "message"),
    [
        ([[0.1, 1.2]], {}, "'x1' in row 1 is 1.2"),
        ([[0.1, 0.2], [-0.1, 0.2]], {}, "'x0' in row 2 is -0.1"),
        ([[0.1, np.nan]], {}, "is missing"),
        ([[0.1, "<0.001"]], {}, "Column 'x1' must be a list of numbers"),
        (np.empty((0, 2)), {}, "no p-values"),
        (np.ones((1, 10_001)), {}, "the most is 10,000"),
        ([[0.1, 0.2]], {"level": -0.1}, "level must lie"),
        ([[0.1, 0.2]], {"cv": 1}, "cv must be"),
        ([[0.1, 0.2]], {"null_p_values": [[0.5, 0.5]]}, "at least 135 cases"),
        ([[0.1, 0.2]], {"null_p_values": [[0.5]]}, "of 2 tests, got 1"),
        ([[0.1, 0.2]], {"null_p_values": np.zeros((5000, 2))}, "no levels can be valid"),
    ],
)
def test_bad_input(p_values, options, message):
    with pytest.raises(InputError, match=message):
        best_from_sample(p_values, **options)
