from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from steelyard.discretize import (
    DISCRETIZERS,
    MDLP,
    TSE,
    ChiMerge,
    ChiSplit,
    KexBins,
    counts,
    make_discretizer,
)
from steelyard.errors import InputError

each_method = pytest.mark.parametrize("method", DISCRETIZERS.values())


@each_method
def test_scikit_learn_conventions(method):
    check_estimator(method(), on_skip=None)


@each_method
def test_mixed_columns_with_gaps(method):
    grades = pd.Categorical(["low", "mid", "top"], ["low", "mid", "top"], ordered=True)
    X = pd.DataFrame(
        {
            "dose": np.repeat([1.0, 3.0, np.nan], 20),
            "day": pd.to_datetime(["1970-01-01", "1970-01-11", None]).repeat(20),
            "grade": grades.take(np.repeat([0, 1, 2], 20)),
            "town": np.repeat(["a", "b", None], 20),
            "blank": np.nan,
            "constant": 7,
        }
    )
    fitted = method().set_output(transform="pandas").fit(X, np.repeat(["no", "yes", "yes"], 20))
    assert [cuts.tolist() for cuts in fitted.cuts_] == [[2], [5], [0.5], [], [], []]
    assert fitted.groups_[2:4] == [[("low",), ("mid", "top")], [("a",), ("b",)]]
    new = X.iloc[[0, 20, 40], ::-1].assign(dose=[1.9, 2, None], town=["b", "new", None])
    result = fitted.transform(new)
    assert list(result) == list(X)
    assert list(result.index) == [0, 20, 40]
    expected = [[0, 0, 0, 1, -1, 0], [1, 1, 1, -1, -1, 0], [-1, -1, 1, -1, -1, 0]]
    assert result.fillna(-1).to_numpy().tolist() == expected


@each_method
def test_counts_equal_repeated_rows(method):
    method = partial(method, weight_kind="frequency")
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 1)), rng.integers(0, 4, 200)
    y = X[:, 0] + rng.normal(size=200) > 0
    weighted = method().fit(X, y, weights).cuts_[0]
    assert len(weighted)
    assert np.array_equal(weighted, method().fit(X.repeat(weights, 0), y.repeat(weights)).cuts_[0])


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (9e149, 1e150)])
def test_a_cut_separates_extreme_neighbours(pair):
    X, y = np.repeat(pair, 10)[:, None], np.repeat([0, 1], 10)
    assert MDLP().fit_transform(X, y)[:, 0].tolist() == y.tolist()


def test_levels_are_grouped_on_request():
    X = pd.DataFrame({"town": np.repeat(list("abcde"), 10)})
    y = [0] * 10 + [1] * 10 + [0] * 9 + [1] + [0, 1] * 5 + [1] * 10
    assert KexBins(group_levels=True).fit(X, y).groups_ == [[("d",), ("a", "c"), ("b", "e")]]
    assert len(KexBins().fit(X, y).groups_[0]) == 5


def test_values_are_pooled_when_the_table_of_counts_would_be_too_large(monkeypatch):
    monkeypatch.setattr(counts, "_MOST_CELLS", 1)
    values = counts.count_values(np.arange(7.0), np.arange(7), np.ones(7), 12)
    assert values.counts.sum(axis=1).tolist() == [3, 3, 1]
    assert values.neighbours(np.array([1, 2])).tolist() == [[2, 5], [3, 6]]


@pytest.mark.parametrize("method", [ChiMerge, ChiSplit, MDLP, TSE])
def test_max_bins_is_a_ceiling(method):
    X = np.arange(300.0)[:, None]
    assert len(method(max_bins=3).fit(X, X[:, 0] // 50).cuts_[0]) == 2


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (ChiMerge(2), "alpha must lie strictly between 0 and 1"),
        (ChiSplit(correction="x"), "correction must be"),
        (TSE(0), "max_bins must be"),
        (KexBins("a"), "alpha must lie strictly between 0 and 1"),
    ],
)
def test_bad_parameters_are_refused(bad, message):
    with pytest.raises(InputError, match=message):
        bad.fit([[1], [2]], [0, 1])


def test_discretisers_by_name():
    assert make_discretizer("TSE", max_bins=3).max_bins == 3
    with pytest.raises(InputError, match="Did you mean 'chimerge'"):
        make_discretizer("chimerg")
    with pytest.raises(InputError, match="no setting 'alpha'"):
        make_discretizer("caim", alpha=0.1)
