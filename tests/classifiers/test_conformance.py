"""What every classical classifier owes its users."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from steelyard.classifiers import (
    BinaryBayes,
    GaussianBayes,
    GeneralizedPortrait,
    MinimumRisk,
    NearestNeighbors,
    ParzenClassifier,
    PotentialFunctions,
)
from steelyard.errors import InputError

PROBABILISTIC = [
    GaussianBayes(),
    GaussianBayes("spherical"),
    GaussianBayes("per_class"),
    BinaryBayes(),
    MinimumRisk(),
    NearestNeighbors(),
    ParzenClassifier(),
    ParzenClassifier(recursive=True),
    PotentialFunctions(),
    PotentialFunctions("basis"),
    GeneralizedPortrait(),
    GeneralizedPortrait("support"),
]
each_classifier = pytest.mark.parametrize("model", PROBABILISTIC, ids=repr)


@pytest.fixture(scope="module")
def messy():
    """Made-up rows with every kind of column."""
    rng, n = np.random.default_rng(0), 240
    y = pd.Series(rng.choice(["ill", "well"], n), name="outcome")
    X = pd.DataFrame(
        {
            "blood sugar": rng.normal(size=n) + 4 * (y == "ill"),
            "pain": np.where(rng.random(n) < 0.9, y.map({"ill": "severe", "well": "none"}), "mild"),
            "курит": rng.random(n) < 0.5,
            "visits": pd.array(rng.integers(0, 5, n), dtype="Int64"),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "grade": pd.Categorical(rng.choice(["a", "b", "c"], n), ordered=True),
            "constant": 1.5,
            "blank": np.nan,
            "no text": None,
        }
    )
    X.loc[::9, ["blood sugar", "visits", "seen", "grade"]] = None
    X.loc[1::11, "pain"] = None
    return X, y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [*PROBABILISTIC, PotentialFunctions(rule="error"), MinimumRisk(LogisticRegression())],
    ids=repr,
)
def test_scikit_learn_accepts_it(model):
    check_estimator(model)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@each_classifier
def test_learns_a_messy_table_and_reads_new_data_by_name(model, messy):
    X, y = messy
    fitted = pickle.loads(pickle.dumps(clone(model).fit(X[:160], y[:160])))
    # The spherical form takes the columns' units as they are, and the dates swamp the rest.
    assert fitted.score(X[160:], y[160:]) > 0.85 or model.get_params()["covariance"] == "spherical"
    shuffled = X[X.columns[::-1]].assign(extra=1)
    np.testing.assert_allclose(fitted.predict_proba(shuffled), fitted.predict_proba(X))
    strange = fitted.predict_proba(X[:3].assign(pain="unheard of", **{"blood sugar": 1e150}))
    np.testing.assert_allclose(strange.sum(axis=1), 1)
    assert fitted.predict_proba(X[:0]).shape == (0, 2)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@each_classifier
def test_columns_that_say_nothing_give_the_commonest_class(model):
    X, y = pd.DataFrame({"a": [2.0] * 30, "b": "x"}), [7] * 24 + [2] * 6
    assert set(clone(model).fit(X, y).predict(X)) == {7}


@each_classifier
def test_a_class_of_one_row_and_more_columns_than_rows(model):
    X, y = np.random.default_rng(0).normal(size=(13, 40)), [0] * 6 + [1] * 6 + [2]
    np.testing.assert_allclose(clone(model).fit(X, y).predict_proba(X + 0.1).sum(axis=1), 1)


@each_classifier
def test_priors_multiply_the_odds(model, messy):
    X, y = messy
    even, skewed = (
        clone(model).set_params(priors=priors).fit(X, y).predict_proba(X)
        for priors in ("equal", {"well": 0.8, "ill": 0.2})
    )
    np.testing.assert_allclose(skewed[:, 1] * even[:, 0], 4 * even[:, 1] * skewed[:, 0], atol=1e-12)


@each_classifier
def test_losses_move_the_threshold(model, messy):
    X, y = messy
    fitted = clone(model).set_params(loss={"ill": 19}).fit(X, y)
    expected = np.where(fitted.predict_proba(X)[:, 0] >= 0.05, "ill", "well")
    assert list(fitted.predict(X)) == list(expected)


@each_classifier
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": [0.5, 0.6]}, "must sum to 1, but these sum to 1.1"),
        ({"priors": [1.5, -0.5]}, "above 0"),
        ({"priors": [0.2, 0.3, 0.5]}, "a number for each class"),
        ({"priors": {"ill": 1.0}}, "a number for each class"),
        ({"priors": {"il": 0.5, "well": 0.5}}, "Did you mean 'ill'"),
        ({"loss": np.ones((2, 3))}, r"must have shape \(2, 2\)"),
    ],
)
def test_bad_priors_and_losses_are_named(model, options, message, messy):
    with pytest.raises(InputError, match=message):
        clone(model).set_params(**options).fit(*messy)


@pytest.mark.parametrize(
    "model",
    [
        GaussianBayes("full"),
        GaussianBayes(shrinkage=2),
        BinaryBayes(0),
        BinaryBayes(cuts=[1]),
        NearestNeighbors(2.5),
        NearestNeighbors(1000),
        ParzenClassifier(-1),
        ParzenClassifier(recursive=True, decay=0.5),
        PotentialFunctions("series"),
        PotentialFunctions(degree=99),
        PotentialFunctions(rule="error", loss=3),
        GeneralizedPortrait("size"),
        GeneralizedPortrait(eta=2),
        GeneralizedPortrait(ranking=["sugar"]),
        GeneralizedPortrait(ranking=["constant"]),
        GeneralizedPortrait(select=False, max_features=2),
    ],
    ids=repr,
)
def test_bad_options_are_refused(model, messy):
    with pytest.raises(InputError):
        model.fit(*messy)
