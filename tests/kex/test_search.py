"""The search against reference values and a twin written straight from the definition."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import special, stats

from steelyard import InputError, KexClassifier
from steelyard.engine import learner as base
from steelyard.engine.training import rows_in_memory
from steelyard.kex import _counting, _sizes, search

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def has_won(board, player):
    return any(all(board[square] == player for square in line) for line in LINES)


@cache
def endgames(board="b" * 9, player="x"):
    if has_won(board, "x") or has_won(board, "o") or "b" not in board:
        return {board}
    moves = (board[:i] + player + board[i + 1 :] for i in range(9) if board[i] == "b")
    return set().union(*(endgames(move, "xo"[player == "x"]) for move in moves))


@pytest.mark.parametrize(
    ("alpha", "n_rules", "errors"),
    [(0.05, [14, 56, 222], [305, 293, 16]), (0.001, [6, 20, 48], [261, 245, 4])],
)
def test_tic_tac_toe(alpha, n_rules, errors):
    boards = sorted(endgames())
    X, y = pd.DataFrame(map(list, boards)), [has_won(board, "x") for board in boards]
    models = [KexClassifier(length, alpha).fit(X, y) for length in (1, 2, 3)]
    lengths = [len(rule.conditions) for rule in models[-1].knowledge_base_.rules]
    assert np.bincount(lengths)[1:].tolist() == n_rules
    assert [np.sum(model.predict(X) != y) for model in models] == errors


def test_loans(data_folder):
    X = pd.read_csv(data_folder / "loans.csv")
    kb = KexClassifier(4, 0.05, min_support=1).fit(X, X.pop("loan")).knowledge_base_
    assert special.softmax(kb.base)[1] == pytest.approx(2 / 3)
    assert {rule.text: special.softmax(rule.weights)[1] for rule in kb.rules} == pytest.approx(
        {
            "income is low AND account is low": 1 / 11,
            "account is medium AND unemployed is yes": 1 / 11,
        }
    )


def tables():
    return st.integers(0, 10**6).map(random_table)


def random_table(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns, n_classes = rng.integers(30, 200), rng.integers(2, 6), rng.integers(2, 5)
    codes = rng.integers(rng.integers(1, 5, n_columns), size=(n_rows, n_columns))
    y = np.where(rng.random(n_rows) < 0.6, codes[:, 0] + codes[:, 1], rng.integers(9, size=n_rows))
    X = pd.DataFrame(np.array(list("pqrs"))[codes], columns=list("abcde")[:n_columns])
    weights = rng.choice([[1, 1], [1, 3], [0.75, 2.5]])[rng.integers(2, size=n_rows)]
    return X.mask(rng.random(X.shape) < 0.1), y % n_classes, weights


def naive_kex(X, y, weights, max_length, alpha, min_support, allowed=lambda counts: True):
    classes = np.unique(y)
    quantile = stats.chi2.isf(alpha, len(classes) - 1)
    by_class = (y[:, None] == classes) * weights[:, None]
    base, rules = np.log(by_class.sum(axis=0) / weights.sum()), {}
    for length in range(1, max_length + 1):
        for columns in combinations(X, length):
            for levels, rows in X.groupby(list(columns)).indices.items():
                terms = tuple(zip(columns, levels if length > 1 else [levels], strict=True))
                a = by_class[rows].sum(axis=0)
                if a.sum() < min_support or any(pd.isna(level) for _, level in terms):
                    continue
                cw = special.softmax(base + sum(w for r, w in rules.items() if set(r) < set(terms)))
                statistic = np.sum((a - a.sum() * cw) ** 2 / (a.sum() * cw))
                if statistic > quantile and allowed(a):
                    rules[terms] = np.log((a + 0.5) / (a.sum() + len(classes) / 2) / cw)
    return {" AND ".join(f"{c} is {level}" for c, level in r): w for r, w in rules.items()}


def rules_of(model, keep=lambda rule: True):
    return {rule.text: rule.weights for rule in model.knowledge_base_.rules if keep(rule)}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for text, weights in found.items():
        assert weights == pytest.approx(expected[text], abs=1e-9)


@given(tables(), st.integers(1, 5), st.sampled_from([0.3, 0.05]), st.integers(1, 8))
@example(random_table(1112), 3, 0.2, 5)  # the candidates use only part of the last column
def test_fast_path_equals_its_twin(table, max_length, alpha, min_support):
    model = KexClassifier(max_length, alpha, min_support=min_support, weight_kind="frequency").fit(
        *table
    )
    assert_same(rules_of(model), naive_kex(*table, max_length, alpha, min_support))


@given(tables())
def test_ranges_filter_rules_but_do_not_prune_the_search(table):
    totals = pd.Series(table[2]).groupby(table[1]).sum().to_numpy()

    def allowed(a):
        return (
            a.sum() <= 25
            and 0.6 <= a.max() / a.sum() <= 0.95
            and a.max() / totals[a.argmax()] >= 0.1
        )

    model = KexClassifier(
        3, 0.2, max_support=25, validity=(0.6, 0.95), coverage=(0.1, 1), weight_kind="frequency"
    )
    assert_same(rules_of(model.fit(*table)), naive_kex(*table, 3, 0.2, 5, allowed))


@given(tables())
def test_a_shorter_base_is_the_longer_one_cut_down(table):
    short, long = (KexClassifier(length, 0.2).fit(*table) for length in (2, 4))
    assert_same(rules_of(short), rules_of(long, lambda rule: len(rule.conditions) <= 2))


@given(tables(), st.integers(1, 3))
def test_a_base_on_fewer_features_is_the_larger_one_cut_down(table, n_features):
    few, whole = (KexClassifier(3, 0.2, n_features=n).fit(*table) for n in (n_features, None))
    top = set(few.ranked_features_[:n_features])
    kept = rules_of(whole, lambda rule: {c.field.name for c in rule.conditions} <= top)
    assert_same(rules_of(few), kept)


def test_blocks_batches_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(900, 5)).round(1), rng.uniform(0.5, 2, 900)
    y = np.digitize(X[:, 0] + X[:, 1] * (X[:, 2] > 0) + rng.normal(size=900) / 2, [-1, 1])
    whole = KexClassifier([2, 3], n_jobs=1).fit(X, y, weights)
    monkeypatch.setattr(base, "rows_in_memory", lambda *a: rows_in_memory(*a, rows_per_block=200))
    monkeypatch.setattr(search, "_COUNTS_PER_ROUND", 200)
    monkeypatch.setattr(search, "CANDIDATES_PER_TASK", 30)
    monkeypatch.setattr(_counting, "CANDIDATES_PER_TASK", 30)
    monkeypatch.setattr(_counting, "_ROWS_IN_CACHE", 100)
    pieces = KexClassifier([2, 3], n_jobs=2).fit(X, y, weights)
    assert pieces.knowledge_base_ == whole.knowledge_base_
    assert pieces.risk_table_.equals(whole.risk_table_)


def test_candidates_are_counted_in_advance():
    assert _sizes.most_candidates(np.array([2, 3, 4]), 3).tolist() == [
        [2, 5, 9],
        [0, 6, 26],
        [0, 0, 24],
    ]


def test_too_many_candidates_are_refused_with_the_count_and_the_remedy():
    X = np.random.default_rng(0).integers(2, size=(100, 200))
    with pytest.raises(InputError, match=r"1,045,546,400 candidate.*Lower max_length to 3"):
        KexClassifier(4).fit(X, X[:, 0])


def test_a_search_that_few_rows_keep_small_is_not_refused():
    rng = np.random.default_rng(0)
    X = rng.permuted(np.tile(np.arange(100) % 20, (30, 1)), axis=1).T
    kb = KexClassifier(4, 0.05).fit(pd.DataFrame(X).astype("category"), X[:, 0] % 2).knowledge_base_
    assert kb.n_conditions == len(kb.rules) >= 20


def test_too_many_rules_are_refused(monkeypatch):
    monkeypatch.setattr(_sizes, "MOST_RULES", 1)
    with pytest.raises(InputError, match="limit of 1 rules"):
        KexClassifier(1, 0.05).fit([["a"], ["b"]] * 10, [0, 1] * 10)
