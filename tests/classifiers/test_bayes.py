import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal
from sklearn.covariance import oas
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, CategoricalNB
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

from steelyard import KnowledgeBase
from steelyard.classifiers import BinaryBayes, GaussianBayes, MinimumRisk
from steelyard.classifiers._covariance import Covariance
from steelyard.errors import InputError, collect_notices

WINE, IRIS = load_wine(return_X_y=True), load_iris(return_X_y=True)


def printed_weights(discriminant):
    lines = str(discriminant).split("\n\n")[0].splitlines()[1:]
    return np.array([float(re.split(r"\s{2,}", line)[1]) for line in lines])


def test_reference_quadratic_forms_and_likelihood_ratio():
    inverses = [[[0.253, -0.396], [-0.396, 1.034]], [[0.81, -1.85], [-1.85, 5.07]]]
    model = GaussianBayes.from_moments([[4.9, 4.6], [13.8, 7.7]], np.linalg.inv(inverses))
    assert model.quadratic_forms([[0, 0]])[0] == pytest.approx([10.10, 61.69], abs=0.005)
    assert model.log_likelihood_ratio([[0, 0]])[0] == pytest.approx(24.86, abs=0.005)
    assert model.discriminant_.weights[0, 0] == pytest.approx(-24.86, abs=0.005)


def test_known_classes_by_hand():
    model = GaussianBayes.from_moments(
        [[0.0], [2.0]], 4.0, classes=["a", "b"], columns=["x"], priors=[0.75, 0.25]
    )
    assert model.coef_[0, 0] == pytest.approx(0.5)
    assert model.intercept_[0] == pytest.approx(-0.5 - np.log(3))
    assert list(model.predict(pd.DataFrame({"x": [3.1, 3.3]}))) == ["a", "b"]


@pytest.mark.parametrize(
    ("covariances", "options"),
    [
        ([[1, 2], [2, 1]], {}),
        ([[1, 0.5], [0, 1]], {}),
        (np.eye(3), {}),
        (-1, {}),
        (1, {"classes": ["b", "a"]}),
        (1, {"columns": ["x"]}),
    ],
)
def test_impossible_moments_are_refused(covariances, options):
    with pytest.raises(InputError):
        GaussianBayes.from_moments([[0, 0], [1, 1]], covariances, **options)


def test_pooled_form_is_linear_discriminant_analysis():
    X, y = WINE
    ours, theirs = GaussianBayes().fit(X, y), LinearDiscriminantAnalysis("lsqr").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)
    np.testing.assert_allclose(ours.means_, theirs.means_)
    ours, theirs = (model.fit(X[y < 2], y[y < 2]) for model in (ours, theirs))
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-6)


def test_per_class_form_has_normal_densities():
    X, y = IRIS
    normals = [
        multivariate_normal(X[y == k].mean(0), np.cov(X[y == k].T, ddof=0)) for k in range(3)
    ]
    joint = np.array([normal.pdf(X) for normal in normals]).T * [0.2, 0.3, 0.5]
    model = GaussianBayes("per_class", priors=[0.2, 0.3, 0.5]).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), joint / joint.sum(1)[:, None], atol=1e-10)


def test_spherical_form_takes_the_nearest_mean():
    ours = GaussianBayes("spherical", priors="equal").fit(*WINE)
    assert list(ours.predict(WINE[0])) == list(NearestCentroid().fit(*WINE).predict(WINE[0]))


@pytest.mark.parametrize("form", ["spherical", "pooled", "per_class"])
def test_printed_weights_give_the_probabilities(form):
    X, y = IRIS[0][50:] + np.array([2000, 0, 0, 0]), IRIS[1][50:]
    model = GaussianBayes(form).fit(X, y)
    first, second = np.triu_indices(4)
    weights = printed_weights(model.discriminant_)
    terms = np.column_stack([np.ones(100), X, X[:, first] * X[:, second]])[:, : len(weights)]
    by_hand = 1 / (1 + np.exp(-terms @ weights))
    np.testing.assert_allclose(by_hand, model.predict_proba(X)[:, 1], atol=0.005)


def test_a_gap_counts_as_the_printed_value():
    model = GaussianBayes().fit(*IRIS)
    filled = [[5.0, model.discriminant_.if_blank[2], 4.9, 1.6]]
    blank = [[5.0, np.nan, 4.9, 1.6]]
    np.testing.assert_allclose(model.predict_proba(blank), model.predict_proba(filled))


@pytest.mark.parametrize("form", ["pooled", "per_class"])
def test_singular_covariances_are_shrunk(form):
    X, y = np.column_stack([IRIS[0], IRIS[0][:, 0], IRIS[1] == 0]), IRIS[1]
    with collect_notices() as notices:
        model = GaussianBayes(form).fit(X, y)
    assert 0 < model.shrinkage_ < 1 and "singular" in notices[0]
    assert model.score(X, y) > 0.95
    with pytest.raises(InputError, match="singular"):
        GaussianBayes(form, shrinkage=0).fit(X, y)


@given(st.integers(2, 12), st.integers(1, 12), st.floats(0.05, 1))
def test_principal_axes_equal_the_square_matrix(n_rows, width, amount):
    rng = np.random.default_rng(n_rows * width)
    rows, units = rng.normal(size=(n_rows, width)), rng.uniform(0.5, 2, width)
    matrix = (1 - amount) * rows.T @ rows / n_rows + amount * np.diag(units**2)
    covariance = Covariance.of_rows(rows, n_rows, units).shrink(amount)
    solved = np.linalg.solve(matrix, rows.T).T
    np.testing.assert_allclose(covariance.solve(rows), solved, atol=1e-9)
    np.testing.assert_allclose(covariance.quadratic_forms(rows), (solved * rows).sum(1))
    assert covariance.log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-9)


def test_the_amount_of_shrinkage_is_the_oracle_approximation():
    rows = np.random.default_rng(0).normal(size=(10, 30)) * np.arange(30) ** 3 / 1e4
    amount = Covariance.of_rows(rows, 10, np.ones(30)).needed_shrinkage(10)
    assert amount == pytest.approx(oas(rows, assume_centered=True)[1])


def test_binary_weights_by_hand():
    X = pd.DataFrame({"fever": [True] * 7 + [False] * 1 + [True] * 1 + [False] * 7})
    model = BinaryBayes().fit(X, [1] * 8 + [0] * 8)
    p, q = 0.8, 0.2
    assert model.coef_[0, 0] == pytest.approx(np.log(p * (1 - q) / (q * (1 - p))))
    assert model.intercept_[0] == pytest.approx(np.log((1 - p) / (1 - q)))
    assert model.discriminant_.terms == ["constant", "fever is true"]
    assert model.predict_proba(pd.DataFrame({"fever": [None]}))[0] == pytest.approx([0.5, 0.5])


def test_binary_features_equal_bernoulli_naive_bayes():
    X, y = load_digits(return_X_y=True)
    expected = BernoulliNB(binarize=7.5).fit(X, y).predict_proba(X)
    for model, table in [(BinaryBayes(cuts=8), X), (BinaryBayes(), X // 8 > 0)]:
        np.testing.assert_allclose(model.fit(table, y).predict_proba(table), expected, atol=1e-10)
    ones = (X >= 8) * 1.0
    np.testing.assert_allclose(BinaryBayes().fit(ones, y).predict_proba(ones), expected, atol=1e-10)


def test_names_equal_categorical_naive_bayes():
    codes, y = (IRIS[0] - IRIS[0].min(0)).astype(int), IRIS[1]
    names = np.array(list("abcdef"))[codes]
    ours = BinaryBayes(min_support=1).fit(names, y).predict_proba(names)
    np.testing.assert_allclose(ours, CategoricalNB().fit(codes, y).predict_proba(codes))


def test_binary_bayes_saves_as_a_knowledge_base(data_folder):
    X = pd.read_csv(data_folder / "clinic.csv")
    model = BinaryBayes(cuts={"Age": 60}, loss={"ill": 4}).fit(X.iloc[:, :-1], X["outcome"])
    kb = KnowledgeBase.from_json(model.knowledge_base_.to_json())
    assert [rule.text for rule in kb.rules[:2]] == ["age < 60", "age >= 60"]
    assert list(kb.predict(X)) == list(model.predict(X))


def test_numbers_are_cut_at_a_round_value_where_the_classes_part():
    X = pd.DataFrame({"pressure": [121.0, 133, 142, 157, 163, 171], "constant": 5})
    terms = BinaryBayes().fit(X, [0, 0, 0, 0, 1, 1]).discriminant_.terms
    assert terms == ["constant", "pressure >= 160"]


@pytest.mark.parametrize("model", [BinaryBayes(min_support=1), GaussianBayes()], ids=repr)
def test_a_column_of_very_many_levels_is_bounded(model):
    X = pd.DataFrame({"name": [f"n{i}" for i in range(3000)]})
    with collect_notices() as notices:
        model.fit(X, np.arange(3000) % 2)
    assert model.coef_.shape == (1, 99) and "3,000 levels" in notices[0]


def test_actions_need_not_be_classes():
    known = GaussianBayes.from_moments([[-1], [1]], 1.0, classes=["ill", "well"])
    loss = pd.DataFrame({"well": [10, 0, 1], "ill": [0, 10, 1]}, ["treat", "discharge", "refer"])
    model = MinimumRisk(FrozenEstimator(known), loss).fit([[0], [0]], ["ill", "well"])
    # Referral wins while the odds lie within 9 to 1, which is |x| < ln(9) / 2 = 1.0986.
    rows = [[-1.1], [-1.09], [1.09], [1.1]]
    assert list(model.predict(rows)) == ["treat", "refer", "refer", "discharge"]
    assert model.risks([[0]]).iloc[0].to_dict() == {"treat": 5, "discharge": 5, "refer": 1}


def test_minimum_risk_shifts_the_priors_of_any_classifier():
    X, y = WINE
    priors = [0.7, 0.1, 0.2]
    expected = GaussianBayes(priors=priors).fit(X[:, :2], y).predict_proba(X[:, :2])
    for inner in (LinearDiscriminantAnalysis("lsqr"), GaussianBayes(priors="equal")):
        model = MinimumRisk(inner, priors=priors).fit(X[:, :2], y)
        np.testing.assert_allclose(model.predict_proba(X[:, :2]), expected)
    blank = MinimumRisk(LogisticRegression(tol=1e-8), priors=priors).fit(X * 0, y)
    assert blank.predict_proba(X[:1] * 0)[0] == pytest.approx(priors, abs=1e-4)


def test_minimum_risk_needs_probabilities_and_named_actions():
    with pytest.raises(InputError, match="needs probabilities"):
        MinimumRisk(SVC()).fit(*IRIS)
    with pytest.raises(InputError, match="a row for each action"):
        MinimumRisk(loss=np.ones((4, 3))).fit(*IRIS)
    model = MinimumRisk(loss=[[1, 1, 1], [0, 0, 0]], actions=["act", "wait"]).fit(*IRIS)
    assert set(model.predict(IRIS[0])) == {"wait"}
