from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.errors import collect_notices
from steelyard.features import IrreducibleTests, _hitting_sets, _irreducible, irreducible_tests


def naive_tests(X, y, largest):
    codes = np.transpose([pd.factorize(series)[0] for _, series in X.items()])
    pairs = [(codes[i], codes[j]) for i, j in combinations(range(len(y)), 2) if y[i] != y[j]]
    rows = [set(X.columns[(a != b) & (a >= 0) & (b >= 0)]) for a, b in pairs]
    found = []
    for size in range(1, largest + 1):
        for columns in map(set, combinations(X.columns, size)):
            if all(row & columns for row in rows if row) and not any(t < columns for t in found):
                found.append(columns)
    return found, rows.count(set())


def binary_table(n_rows, n_columns):
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(n_rows, n_columns)))
    return X.add_prefix("c"), np.arange(n_rows) % 2


def test_reference_example():
    rows = [[0, 0, 0, 0, 0], [1, 1, 0, 0, 1], [0, 1, 1, 1, 0], [1, 0, 1, 0, 0]]
    X, y = pd.DataFrame(rows, columns=list("12345")), [0, 1, 1, 1]
    assert irreducible_tests(X, y) == [set(test) for test in ("12", "13", "14", "23", "35")]
    weights = IrreducibleTests().fit(X, y).feature_importances_
    np.testing.assert_allclose(weights, np.array([3, 2, 3, 1, 1]) / 5)


@given(st.integers(0, 9999), st.integers(4, 16), st.integers(1, 6))
def test_equals_a_search_of_every_subset(random_table, seed, n_rows, max_size):
    X, y = random_table(seed, n_rows, gaps=0.3)
    X, y = pd.concat([X, X.iloc[:2]]), np.append(y, [1, 1])
    found = irreducible_tests(X, y, max_size=max_size, n_bins=10)
    assert (found, found.n_inseparable) == naive_tests(X, y, max_size)


def test_more_columns_and_difference_rows_than_fit_in_a_word():
    X, y = binary_table(8, 70)
    assert irreducible_tests(X, y, max_size=2) == naive_tests(X, y, 2)[0] != []
    X, y = binary_table(60, 13)
    assert irreducible_tests(X, y) == naive_tests(X, y, 13)[0] != []


@pytest.mark.parametrize("cap", ["tests", "steps"])
def test_a_capped_search_is_complete_up_to_the_size_it_states(cap, monkeypatch):
    X, y = binary_table(12, 20)
    whole = irreducible_tests(X, y)
    if cap == "steps":
        monkeypatch.setattr(_hitting_sets, "MOST_STEPS", 20_000)
    with collect_notices() as notes:
        found = irreducible_tests(X, y, max_tests=len(whole) // 2 if cap == "tests" else 10**5)
    assert whole.complete_to is None
    assert found == [test for test in whole if len(test) <= found.complete_to] != []
    assert f"up to {found.complete_to} columns" in notes[0]


def test_too_many_difference_rows_lead_to_a_stated_sample(monkeypatch):
    monkeypatch.setattr(_irreducible, "_MOST_WORDS", 50)
    with collect_notices() as notes:
        assert irreducible_tests(*binary_table(200, 30), max_size=2).sampled
    assert "of the 200 distinct rows" in notes[0]


def test_the_ranker_falls_back_to_fewer_rows_rather_than_score_nothing(monkeypatch):
    monkeypatch.setattr(_hitting_sets, "MOST_STEPS", 100_000)
    ranker = IrreducibleTests().fit(*binary_table(200, 30))
    assert ranker.tests_ and ranker.tests_.sampled
    assert ranker.feature_importances_.any()


def test_rows_that_nothing_separates_are_counted():
    with collect_notices() as notes:
        found = irreducible_tests(pd.DataFrame({"a": [1, 1, 1, np.nan]}), [0, 0, 1, 1])
    assert (found, found.n_inseparable) == ([], 4)
    assert "Set aside 4 pairs" in notes[0]
