"""The baselines against what a sceptic would fit, on made-up tables with known risks."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.study import as_rows
from steelyard.study import baselines
from steelyard.study.assessment import LOGISTIC
from steelyard.tables import make_table
from steelyard.tables.roles import Roles

N_NEW = 5_000


def relative_loss(name, X, risks, rival, features):
    """The baseline's expected log loss on new rows, over that of `rival` on `features`."""
    y = np.random.default_rng(1).random(len(X) - N_NEW) < risks[N_NEW:]
    cases = as_rows(Roles(X[N_NEW:], y), True)
    with baselines.side_by_side():
        own = baselines.fit_baselines(cases, 0)[0][name](make_table(X[:N_NEW]))
    other = rival.fit(features[N_NEW:], y).predict_proba(features[:N_NEW])
    truth = np.c_[1 - risks, risks][:N_NEW]
    return np.sum(truth * np.log(own)) / np.sum(truth * np.log(other))


@pytest.mark.parametrize("base", [-5.5, -4])
def test_boosting_of_a_rare_outcome_equals_four_leaves_with_early_stopping(base):
    X = np.random.default_rng(0).normal(size=(N_NEW + 6_000, 8))
    rival = HistGradientBoostingClassifier(max_leaf_nodes=4, early_stopping=True, random_state=0)
    risks = expit(base + 0.8 * X[:, 0] + (X[:, 1] > 0.5))
    assert relative_loss(baselines.BOOSTING, X, risks, rival, X) < 1.02


def test_weighted_boosting_is_as_good_without_the_slow_weighted_percentiles(monkeypatch):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(N_NEW + 3_000, 3)), rng.lognormal(0, 0.5, 3_000)
    risks = expit(2 * X[:, 0] + 2 * (X[:, 1] > 0.5))
    y, truth = rng.random(3_000) < risks[N_NEW:], np.c_[1 - risks, risks][:N_NEW]
    model = HistGradientBoostingClassifier(max_leaf_nodes=4, max_iter=60)
    plain = model.fit(X[N_NEW:], y, weights).predict_proba(X[:N_NEW])
    seen, fit = [], model.fit
    monkeypatch.setattr(model, "fit", lambda rows, *others: seen.append(rows) or fit(rows, *others))
    own = baselines._boost(model, X[N_NEW:], y, weights).predict_proba(X[:N_NEW])
    assert [len(np.unique(column)) for column in seen[0].T] == [model.max_bins] * 3
    assert np.sum(truth * np.log(own)) == pytest.approx(np.sum(truth * np.log(plain)), rel=0.005)


@pytest.mark.parametrize("side", [1, -1])
def test_logistic_regression_on_skewed_columns_equals_that_on_logarithms(side):
    logs = np.random.default_rng(0).normal(size=(N_NEW + 2_000, 4))
    X, risks = side * np.exp(2 * logs), expit(logs[:, 0] - logs[:, 1])
    assert relative_loss(LOGISTIC, X, risks, LogisticRegression(), logs) < 1.02


def test_a_sample_for_the_baselines_keeps_rare_events_and_their_frequency(monkeypatch):
    monkeypatch.setattr(baselines, "MOST_ROWS", 5_000)
    cases = as_rows(Roles(np.zeros((50_000, 1)), np.arange(50_000) < 22), True)
    sample = baselines._sample(cases)
    assert sample.y.sum() >= 21 and len(sample.y) == pytest.approx(5_000, rel=0.05)
    assert sample.class_totals[1] / sample.weights.sum() == pytest.approx(22 / 50_000, rel=0.1)
