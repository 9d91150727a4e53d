"""The information measures, pair weights and typical values."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_mutual_info_score, mutual_info_score

from steelyard.discretize import CAIM
from steelyard.features import (
    Information,
    SeparatedPairs,
    TypicalValues,
    information_between,
    typical_rows,
)
from steelyard.features._coding import equal_frequency_cuts

seeds = st.integers(0, 9999)


def bits(table):
    return mutual_info_score(None, None, contingency=table) / np.log(2)


@given(seeds)
def test_measures_equal_their_definitions(random_table, seed):
    X, y = random_table(seed, 30)
    found = Information().fit(X, y).measures_
    for name, series in X.items():
        counts = stats.contingency.crosstab(pd.factorize(series)[0], y).count
        p, priors = counts / len(y), np.bincount(y) / len(y)
        equal = counts / counts.sum(axis=0) / 3
        blind = priors @ priors
        expected = {
            "mutual": bits(counts),
            "balanced": stats.entropy(equal.sum(axis=1), base=2)
            - stats.entropy(equal, base=2).mean(),
            "theil": bits(counts) / stats.entropy(priors, base=2),
            "wallis": ((p**2 / p.sum(axis=1, keepdims=True)).sum() - blind) / (1 - blind),
            "p_value": stats.chi2_contingency(counts, False, "log-likelihood").pvalue,
        }
        assert found.loc[name, list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)


def test_adjustment_is_the_mean_over_every_shuffle():
    x, y = list("aaabbc"), [0, 0, 1, 1, 2, 0]
    tables = (stats.contingency.crosstab(x, order).count for order in set(permutations(y)))
    measures = Information().fit(pd.DataFrame({"x": x}), y).measures_.loc["x"]
    assert measures["mutual"] - measures["adjusted"] == pytest.approx(np.mean([*map(bits, tables)]))


def test_adjustment_agrees_with_scikit_learn_on_many_rows():
    rng = np.random.default_rng(0)
    x, y = rng.geometric(0.1, 5000), rng.choice(3, 5000, p=[0.9, 0.09, 0.01])
    measures = Information().fit(pd.DataFrame({"x": x.astype(str)}), y).measures_.loc["x"]
    room = stats.entropy(np.bincount(y), base=2) - measures["mutual"] + measures["adjusted"]
    expected = adjusted_mutual_info_score(x, y, average_method="min")
    assert measures["adjusted"] / room == pytest.approx(expected, abs=1e-9)


def test_many_levels_earn_nothing_by_default():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    X = pd.DataFrame({"many": rng.integers(200, size=600), "weak": y ^ (rng.random(600) < 0.3)})
    assert Information("mutual").fit(X.astype(str), y).order_[0] == 0
    assert Information().fit(X.astype(str), y).order_[0] == 1


def test_g_test_still_ranks_when_p_values_underflow():
    y = np.arange(6000) % 2
    X = np.column_stack([np.where(np.arange(6000) < wrong, 0, y) for wrong in (900, 300)])
    scores = Information("g_test").fit(X, y).feature_importances_
    statistic = 2 * 6000 * mutual_info_score(X[:, 1], y)
    exact = -(np.log(2) + stats.norm.logsf(np.sqrt(statistic))) / np.log(10)
    assert 300 < scores[0] < scores[1] == pytest.approx(exact, abs=1e-3)


def test_information_between_columns_is_directed():
    X = pd.DataFrame({"fine": list("aabbccdd"), "coarse": list("xxxxyyyy"), "same": 1})
    expected = [[1, 1, 0], [0.5, 1, 0], [0, 0, 0]]
    np.testing.assert_allclose(information_between(X, "theil"), expected)


def test_a_discretiser_can_cut_the_numbers():
    X, y = load_iris(return_X_y=True)
    found = Information("mutual", discretizer=CAIM()).fit(X, y).feature_importances_
    assert found[3] == pytest.approx(
        mutual_info_score(np.digitize(X[:, 3], [0.8, 1.75]), y) / np.log(2)
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_common_value_does_not_swallow_the_rare_ones(sign):
    values = sign * np.append(np.zeros(980), np.arange(1.0, 21))
    bins = np.searchsorted(equal_frequency_cuts(values, "auto"), values)
    assert bins[0] not in bins[980:]


@given(seeds)
def test_pair_weights_equal_a_visit_to_every_pair(random_table, seed):
    X, y = random_table(seed)
    codes = np.transpose([pd.factorize(series)[0] for _, series in X.items()])
    pairs = [(codes[i], codes[j]) for i, j in combinations(range(len(y)), 2) if y[i] != y[j]]
    told = np.array([(a != b) & (a >= 0) & (b >= 0) for a, b in pairs])
    shared = told / told.sum(axis=1, keepdims=True).clip(1)
    for ranker, expected in ((SeparatedPairs(), told), (SeparatedPairs(shared=True), shared)):
        np.testing.assert_allclose(ranker.fit(X, y).feature_importances_, expected.mean(axis=0))


def test_sampled_shared_weights_estimate_the_whole():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 3000, p=[0.8, 0.15, 0.05])
    X = np.column_stack([y == 2, y == 1, rng.integers(5, size=(3000, 4))])
    whole, part = (SeparatedPairs(True, max_rows=most).fit(X, y) for most in (None, 600))
    np.testing.assert_allclose(part.feature_importances_, whole.feature_importances_, atol=0.01)
    assert part.notes_ and not whole.notes_


@given(seeds)
def test_typicality_equals_its_definition(random_table, seed):
    X, y = random_table(seed, 30)
    X = X[["name", "flag", "grade"]]
    model = TypicalValues().fit(X, y)
    for name, value, label, *_, typicality in model.values_.itertuples(index=False):
        here, there = X[name][y == label].dropna(), X[name][y != label].dropna()
        assert typicality == pytest.approx((here == value).mean() - (there == value).mean())
    best = model.values_.groupby("column")["typicality"].max()[X.columns]
    np.testing.assert_allclose(model.feature_importances_, best)
    assert len(model.zone_) == (model.values_["typicality"].round(9) > 0.2).sum()


def test_the_zone_names_intervals_and_picks_the_columns():
    X = pd.DataFrame({"dose": [1.5, 2, 3, 7, 8, 9.5], "same": 1})
    model = TypicalValues(n_bins=2).fit(X, list("aaabbb"))
    assert model.zone_[["value", "class"]].values.tolist() == [["1.5 to 3", "a"], ["7 to 9.5", "b"]]
    assert model.get_support().tolist() == [True, False]


def test_a_mislabelled_row_is_not_typical():
    X = pd.DataFrame({"a": list("x" * 8 + "y" * 8), "b": list("u" * 8 + "v" * 8)}, range(10, 26))
    X.loc[11, "b"], X.loc[12, "b"] = "v", None
    y = ["ill"] * 7 + ["well"] * 8 + [None]
    rows = typical_rows(X, y)
    assert rows.index[~rows["typical"]].tolist() == [17]
    assert rows.loc[[10, 11, 12, 17], "typical_share"].tolist() == [1, 0.5, 1, 0]
    assert rows.index[~rows["by_neighbours"]].tolist() == [11, 17]
