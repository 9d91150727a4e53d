from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from steelyard.errors import InputError
from steelyard.features import (
    _distances,
    cluster_features,
    feature_distances,
    meshalkin_estimates,
    one_normal_p_value,
    statistical_clusters,
)


def naive_distance(first, second):
    both, names = first.notna() & second.notna(), {first.name, second.name}
    a, b = (np.array(s.cat.codes if s.dtype == "category" else s)[both] for s in (first, second))
    if names & {"name", "flag"}:
        a, b = sorted((pd.factorize(a)[0], pd.factorize(b)[0]), key=max)
        matchings = permutations(range(b.max() + 1), int(a.max()) + 1)
        return min(np.mean(np.array(matching)[a] != b) for matching in matchings)
    if names & {"grade", "stage"}:
        signs = [np.sign(v[:, None] - v) for v in (a, b)]
        return np.abs(signs[0] - signs[1]).sum() / (2 * len(a) * (len(a) - 1))
    return 1 - abs(np.corrcoef(a, b)[0, 1])


@given(st.integers(0, 9999))
def test_distances_equal_their_definitions(random_table, seed):
    X, _ = random_table(seed, 20)
    found = feature_distances(X)
    for a, b in combinations(X, 2):
        assert found.loc[a, b] == found.loc[b, a] == pytest.approx(naive_distance(X[a], X[b]))


def test_the_matching_for_many_levels_equals_the_one_for_few(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).integers([9, 30, 14], size=(90, 3))).astype(str)
    dense = feature_distances(X)
    monkeypatch.setattr(_distances, "_MOST_DENSE_CELLS", 0)
    pd.testing.assert_frame_equal(feature_distances(X), dense)


def test_copies_in_other_units_orders_and_spellings_are_grouped():
    rng = np.random.default_rng(0)
    x, codes, grade = rng.normal(size=400), rng.integers(4, size=400), rng.integers(5, size=400)
    X = pd.DataFrame(
        {
            "x": x,
            "minus x": np.where(rng.random(400) < 0.2, np.nan, 1e9 - 3 * x),
            "name": np.array(list("abcd"))[codes],
            "code": np.array([7, 2, 9, 4])[codes],
            "up": pd.Categorical(grade, ordered=True),
            "down": pd.Categorical(-grade, ordered=True),
            "rare": rng.random(400) < 0.02,
            "also rare": rng.random(400) < 0.02,
            "constant": "k",
            "also constant": "k",
            "blank": np.nan,
        }
    )
    assert cluster_features(X).redundant == [["x", "minus x"], ["name", "code"], ["up", "down"]]
    assert cluster_features(X, np.arange(11)).representatives[:3] == ["minus x", "code", "down"]
    with pytest.raises(InputError, match="each of the 11"):
        cluster_features(X, [1, 2])


def test_a_few_shared_rows_do_not_make_a_copy():
    X = pd.DataFrame({"a": [*range(22), *[np.nan] * 18], "b": [*[np.nan] * 20, *range(20)]})
    assert cluster_features(X).redundant == []


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="The limit is"):
        feature_distances(pd.DataFrame(np.ones((2, 2100), bool)))


def test_meshalkin_estimates_are_a_fixed_point_and_ignore_outliers():
    rng = np.random.default_rng(0)
    truth = np.array([[4, 1], [1, 1]])
    X = np.vstack([rng.multivariate_normal([5, 0], truth, 1800), rng.normal(30, 9, (200, 2))])
    law = meshalkin_estimates(X, 0.5)
    squares = np.sum((X - law.mean) @ np.linalg.inv(law.covariance) * (X - law.mean), axis=1)
    weights = np.exp(-0.5 * squares / 2)
    np.testing.assert_allclose(law.mean, np.average(X, 0, weights), atol=1e-6)
    np.testing.assert_allclose(law.covariance, 1.5 * np.cov(X.T, aweights=weights, ddof=0), 1e-5)
    np.testing.assert_allclose(law.covariance, truth, atol=0.3)
    np.testing.assert_allclose(meshalkin_estimates(X, 0).covariance, np.cov(X.T, ddof=0))


def test_the_test_keeps_its_level():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(600, 40, 2)) @ [[3, 1], [0, 0.1]] + 50
    p_values = np.array([one_normal_p_value(x, 39, seed) for seed, x in enumerate(samples)])
    # Three standard errors either way.
    assert np.mean(p_values <= 0.05) == pytest.approx(0.05, abs=0.027)
    assert np.mean(p_values <= 0.5) == pytest.approx(0.5, abs=0.062)


@pytest.mark.parametrize("centres", [[0], [0, 4], [0, 0, 0, 4], [0, 5, 10]])
def test_overlapping_clusters_are_separated(centres):
    truth = np.resize(centres, 480)
    X = np.random.default_rng(1).normal(size=(480, 2)) + np.outer(truth, [0.6, 0.8])
    found = statistical_clusters(X)
    assert found.n_clusters == len(set(centres))
    assert adjusted_rand_score(truth, found.labels) > 0.85


def test_far_points_join_no_cluster():
    X = np.random.default_rng(0).normal(size=(300, 2))
    X[:3] = [[15, 0], [0, -20], [-12, 14]]
    assert np.flatnonzero(statistical_clusters(X).labels != 0).tolist() == [0, 1, 2]


def test_features_cluster_by_their_common_factor():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(300, 3)), 10, axis=1) + rng.normal(size=(300, 30)) / 2
    found = statistical_clusters(X, "features")
    assert adjusted_rand_score(np.arange(30) // 10, found.labels) == 1


@pytest.mark.parametrize("of", ["rows", "features"])
def test_awkward_tables_are_clustered(of, planted):
    for X in (planted[0], planted[0][["constant", "blank"]], planted[0][["smokes"]], [[1.0]]):
        labels = statistical_clusters(X, of).labels
        assert len(labels) == np.shape(X)[of == "features"]
        assert labels.max() >= 0
