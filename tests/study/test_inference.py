import numpy as np
import pandas as pd
import pytest

from benchmarks.study import BASE, DESIGNS, TRUTH, as_rows, draw, true_base
from steelyard import KnowledgeBase
from steelyard.errors import collect_notices
from steelyard.knowledge import Rule, parse_conditions
from steelyard.study._inference import confirm_weights
from steelyard.study.stability import times_found
from steelyard.tables.roles import Roles


def base_of(cases, rules, **settings):
    data = cases.header
    made = [Rule(parse_conditions(text, data.table.fields), w) for text, w in rules.items()]
    return KnowledgeBase(tuple(data.classes), (0,) * data.n_classes, made, **settings)


def counts_table(counts):
    """`counts[x][y]` cases with each exposure and class."""
    x, y = np.indices(np.shape(counts)).reshape(2, -1)
    return as_rows(Roles(pd.DataFrame({"x": x}), y, np.ravel(counts)), False)


@pytest.mark.parametrize("exposed", [[10, 20], [0, 12]])
def test_one_rule_gives_the_odds_ratio_with_half_a_case_added(exposed):
    cases = counts_table([[30, 10], exposed])
    found = confirm_weights(base_of(cases, {"x >= 1": (0, 1)}), cases).of_rules().iloc[1]
    (a, b), (c, d) = cells = np.array([[30, 10], exposed]) + 0.5
    error = np.sqrt(np.sum(cells.sum(axis=1) ** 2 / cells.prod(axis=1) / (cells.sum(axis=1) - 1)))
    assert found["estimate"] == pytest.approx(np.log(a * d / (b * c)), abs=1e-4)
    assert found["high"] - found["estimate"] == pytest.approx(1.96 * error, rel=1e-3)
    other = confirm_weights(base_of(cases, {"x >= 1": (0, 1)}, event=0), cases).of_rules().iloc[1]
    assert other["estimate"] == pytest.approx(-found["estimate"])


def test_many_classes_get_weights_about_their_mean():
    counts = np.array([[30, 10, 20], [5, 25, 10]])
    cases = counts_table(counts)
    found = confirm_weights(base_of(cases, {"x >= 1": (0, 0, 0)}), cases).of_rules()
    change = np.diff(np.log(counts + 0.5), axis=0)[0]
    assert found["estimate"][3:].tolist() == pytest.approx(change - change.mean(), abs=1e-4)


def test_rules_that_cannot_be_told_apart_get_no_interval():
    cases = counts_table([[30, 10], [10, 20], [5, 20]])
    rules = dict.fromkeys(["x >= 1", "x >= 2", "x >= 1.5", "x >= 9"], (0, 1))
    found = confirm_weights(base_of(cases, rules), cases).of_rules()
    assert found["p_value"].isna().tolist() == [False, False, True, True, True]


def test_too_few_rows_give_a_notice():
    cases = counts_table([[1, 0], [1, 1]])
    with collect_notices() as notices:
        assert confirm_weights(base_of(cases, {"x >= 1": (0, 1)}), cases) is None
    assert "too few rows" in notices[0]


@pytest.mark.parametrize("design", DESIGNS)
def test_intervals_cover_the_true_weights(design):
    kb, truth, hits = true_base(), np.array([BASE, *TRUTH.values()]), []
    for seed in range(150):
        given = draw(design, 200, np.random.default_rng(seed))
        found = confirm_weights(kb, as_rows(given, design == "survey")).of_rules()
        hits.append((found["low"] <= truth) & (truth <= found["high"]))
    assert 0.93 <= np.mean(hits) < 0.995


def test_neither_survey_weights_nor_repeated_visits_add_evidence():
    X, y, *_ = draw("independent", 400, np.random.default_rng(0))
    visits = np.repeat(np.arange(400), 9)

    def widths(given, is_survey=False):
        found = confirm_weights(true_base(), as_rows(given, is_survey)).of_rules()
        return (found["high"] - found["low"]).to_numpy()

    plain = widths(Roles(X, y))
    assert np.all(widths(Roles(X, y, np.full(400, 1e4)), is_survey=True) >= plain)
    assert np.all(widths(Roles(X.iloc[visits], y.iloc[visits], None, visits)) > 0.85 * plain)
    assert np.all(widths(Roles(X, y, np.full(400, 9))) < 0.4 * plain)


def test_stability_needs_the_same_rows_and_the_same_direction():
    x = np.arange(100)
    cases = as_rows(Roles(pd.DataFrame({"x": x}), x % 2), False)
    kb = base_of(cases, {"x >= 50": (0, 1), "x >= 5": (0, 1)})
    for text, weight, expected in [
        ("x >= 52", 0.2, [1, 0]),
        ("x < 50", -1, [1, 0]),
        ("x >= 50", -1, [0, 0]),
        ("x >= 70", 1, [0, 0]),
        ("x >= 15", 1, [0, 0]),  # nearly the same rows covered, but other rows left out
    ]:
        other = base_of(cases, {text: (0, weight)})
        assert times_found(kb, [other, None], cases.gather()).tolist() == expected, text
