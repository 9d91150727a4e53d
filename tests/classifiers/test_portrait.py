import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial.distance import pdist
from scipy.stats import norm
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.preprocessing import scale
from sklearn.svm import SVC, LinearSVC

from steelyard.classifiers import GeneralizedPortrait
from steelyard.classifiers._margins import diameter, hard_margin
from steelyard.errors import InputError, collect_notices
from steelyard.report.portrait import plot_bounds
from steelyard.report.style import new_figure
from steelyard.stats import guaranteed_risk


def planted(n_rows, seed=0, noise=0.3, width=12):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, width))
    return X, (X[:, 2] - X[:, 5] + X[:, 9] + noise * rng.normal(size=n_rows) > 0) * 1


def test_the_soft_margin_equals_scikit_learn():
    X, y = load_breast_cancer(return_X_y=True)
    for solver, theirs in [("auto", SVC(kernel="linear", C=2)), ("liblinear", LinearSVC(C=2))]:
        ours = GeneralizedPortrait(select=False, C=2, solver=solver).fit(X[:, :10], y)
        expected = theirs.fit(scale(X[:, :10]), y).decision_function(scale(X[:, :10]))
        np.testing.assert_allclose(ours.decision_function(X[:, :10]), expected, atol=0.02)
        by_hand = X[:, :10] @ ours.coef_[0] + ours.intercept_[0]
        np.testing.assert_allclose(by_hand, ours.decision_function(X[:, :10]), atol=1e-9)


@pytest.mark.parametrize("ordering", ["dimension", "support"])
@pytest.mark.parametrize(("n_classes", "noise"), [(2, 1), (2, 0.02), (2, 0), (3, 1)])
def test_warm_starts_find_the_path_that_liblinear_does(ordering, n_classes, noise):
    X, y = planted(4000, noise=noise, width=10)
    y = np.where(X[:, 0] + X[:, 1] * noise > 1, n_classes - 1, y) if n_classes > 2 else y
    given = np.column_stack([X, X[:, 2] > 0, X[:, 2] <= 0]), y, np.linspace(1, 3, 4000)
    warm, cold = (
        GeneralizedPortrait(ordering, solver=s).fit(*given) for s in ("auto", "liblinear")
    )
    assert warm.features_ == cold.features_
    np.testing.assert_allclose(warm.coef_, cold.coef_, rtol=0.01, atol=0.002)
    np.testing.assert_allclose(warm.path_["bound"], cold.path_["bound"], atol=0.003)


def test_steps_that_do_not_settle_leave_the_work_to_liblinear(monkeypatch):
    monkeypatch.setattr("steelyard.classifiers._newton._MOST_STEPS", 1)
    models = (GeneralizedPortrait(select=False, solver=s) for s in ("auto", "liblinear"))
    np.testing.assert_array_equal(*(model.fit(*planted(2000)).coef_ for model in models))


def test_the_hard_margin_equals_scikit_learn_for_three_classes():
    X, y = load_wine(return_X_y=True)
    ours = GeneralizedPortrait(select=False).fit(X, y)
    theirs = SVC(kernel="linear", C=1e6, tol=1e-8).fit(scale(X), y)
    np.testing.assert_allclose(ours.coef_ * X.std(axis=0), -theirs.coef_, atol=1e-4)
    assert ours.training_error_ == 0 and not ours.is_guarantee_
    assert list(ours.discriminant_.to_frame()) == ["1 against 0", "2 against 0", "2 against 1"]


@given(st.integers(0, 999), st.sampled_from([6, 15, 900]), st.integers(1, 8), st.booleans())
def test_separability_agrees_with_a_linear_programme(seed, n_rows, width, noisy):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, width))
    heights = x.sum(axis=1) + noisy * rng.normal(size=n_rows)
    signs = np.where(heights > np.median(heights), 1, -1)
    constraints = -signs[:, None] * np.column_stack([x, np.ones(n_rows)])
    feasible = linprog(np.zeros(width + 1), constraints, -np.ones(n_rows), bounds=(None, None))
    plane = hard_margin(x, signs > 0)
    assert (plane is not None) == feasible.success
    assert plane is None or min(signs * (x @ plane.weights + plane.constant)) == pytest.approx(1)
    assert diameter(x) == pytest.approx(pdist(x).max())


def test_the_three_capacities_by_hand():
    # Two tight groups at the ends of a diagonal, in six columns of which three are copies.
    y = np.arange(400) % 2
    X = np.tile(y[:, None] + np.random.default_rng(0).uniform(-0.1, 0.1, (400, 3)), 2)
    models = [GeneralizedPortrait(o, select=False).fit(X, y) for o in ("dimension", "margin")]
    gap = 2 / np.linalg.norm(SVC(kernel="linear", C=1e6, tol=1e-8).fit(scale(X), y).coef_)
    assert models[0].capacity_ == 7
    assert models[1].capacity_ == pytest.approx(1 + (pdist(scale(X)).max() / gap) ** 2, rel=1e-4)
    assert [model.is_guarantee_ for model in models] == [True, False]
    y[0] = 1 - y[0]
    assert GeneralizedPortrait("margin", select=False).fit(X, y).capacity_ == 7
    assert GeneralizedPortrait("support", select=False).fit(X, y).capacity_ == 4


def test_two_support_vectors_bound_the_capacity():
    X = np.random.default_rng(0).normal(size=(200, 8))
    y = np.arange(200) % 2
    X[:, 0] = (2 * y - 1) * np.linspace(5, 40, 200)
    X[:2] = 0
    X[:2, 0] = [-0.1, 0.1]
    assert GeneralizedPortrait("support", select=False).fit(X, y).capacity_ == 3


@pytest.mark.parametrize("ordering", ["dimension", "margin", "support"])
def test_the_search_recovers_planted_features(ordering):
    model = GeneralizedPortrait(ordering).fit(*planted(3000))
    assert model.features_ == ["x2", "x5", "x9"]
    price = math.log(math.comb(12, 3))
    assert model.bound_ == guaranteed_risk(model.training_error_, 3000, 4, log_choices=price)
    assert (model.contributions_ > 0.05).all()
    assert model.path_["bound"].min() == model.path_.query("chosen")["bound"].item()


def test_the_search_sees_a_pair_that_works_only_together():
    rng = np.random.default_rng(0)
    y, X = np.arange(2000) % 2, rng.normal(size=(2000, 10))
    X += 0.5 * y[:, None]
    X[:, 3] = 100 * rng.normal(size=2000)
    X[:, 7] = X[:, 3] + y + 0.1 * rng.normal(size=2000)
    assert GeneralizedPortrait().fit(X, y).features_ == ["x3", "x7"]


def test_ranked_features_are_taken_in_order_and_cost_no_search():
    X, y = planted(3000)
    model = GeneralizedPortrait(ranking=["x9", 2, "x0", "x5", "x1", "x3"]).fit(X, y)
    assert model.features_ == ["x0", "x2", "x5", "x9"]
    assert model.path_["features"][1] == ["x2", "x9"]
    assert model.bound_ == guaranteed_risk(model.training_error_, 3000, 5)
    without = GeneralizedPortrait(select=False).fit(X[:, [2, 5, 9]], y)
    assert model.contributions_["x0"] == pytest.approx(without.bound_ - model.bound_, abs=1e-3)
    assert model.contributions_["x0"] < 0
    assert len(GeneralizedPortrait(ranking="columns", max_features=2).fit(X, y).path_) == 2


def test_the_error_free_setting():
    X, y = planted(500, noise=0)
    model = GeneralizedPortrait(error_free=True).fit(X, y)
    assert model.features_ == ["x2", "x5", "x9"] and model.score(X, y) == 1
    assert np.isinf(model.path_["bound"][:2]).all() and np.isinf(model.contributions_).all()
    with pytest.raises(InputError, match="without error"):
        GeneralizedPortrait(error_free=True).fit(*planted(500, noise=1))


def test_the_proved_bound_holds_at_its_confidence():
    shift, failures, bounds = np.array([1.5, 1.0, 0.0]), 0, []
    for seed in range(30):
        y = np.arange(1200) % 2
        X = np.random.default_rng(seed).normal(size=(1200, 3)) + np.outer(2 * y - 1, shift)
        model = GeneralizedPortrait(eta=0.1).fit(X, y)
        w, b = model.coef_[0], model.intercept_[0]
        reach = w @ shift[[int(name[1]) for name in model.features_]]
        true_error = norm.cdf(-np.array([reach + b, reach - b]) / np.linalg.norm(w)).mean()
        failures += true_error > model.bound_
        bounds.append(model.bound_)
    assert failures <= 0.1 * 30 and max(bounds) < 0.25


def test_levels_are_features_and_their_columns_are_named():
    X = pd.DataFrame({"town": list("abcd") * 100, "age": np.arange(400) % 7})
    model = GeneralizedPortrait().fit(X, X["town"] == "c")
    assert (model.features_, model.columns_) == (["town is c"], ["town"])


def test_too_few_rows_for_a_bound():
    with collect_notices() as notices:
        model = GeneralizedPortrait().fit([[0, 1], [1, 1]], [0, 1])
    assert model.bound_ == math.inf and "too few rows" in notices[0]


@pytest.mark.parametrize(
    ("rows", "kind"), [(planted(3000), "Guaranteed"), (load_iris(return_X_y=True), "criterion")]
)
def test_the_plot_shows_the_path_and_says_what_the_bound_is(rows, kind):
    model = GeneralizedPortrait().fit(*rows)
    ax = plot_bounds(model, new_figure(6, 4).add_subplot())
    bound, error = ax.lines[:2]
    assert list(bound.get_ydata()) == list(model.path_["bound"])
    assert list(error.get_ydata()) == list(model.path_["training_error"])
    assert kind in bound.get_label()
