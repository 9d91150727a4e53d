"""Weights, groups, the event and private values, on made-up rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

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
from steelyard.knowledge import KnowledgeBase

WEIGHTED = [
    BinaryBayes(),
    GaussianBayes(),
    GeneralizedPortrait(),
    NearestNeighbors(),
    MinimumRisk(),
]
SMOOTHERS = [
    NearestNeighbors(),
    ParzenClassifier(),
    ParzenClassifier(recursive=True),
    PotentialFunctions(),
]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 3))
Y = X[:, 0] + RNG.normal(size=120) > 0
WEIGHTS = RNG.integers(1, 30, 120)


@pytest.mark.parametrize("model", WEIGHTED, ids=repr)
def test_the_scale_of_weights_changes_nothing(model):
    whole, tiny = (clone(model).fit(X, Y, WEIGHTS * s).predict_proba(X) for s in (1, 1e-300))
    np.testing.assert_allclose(whole, tiny, atol=1e-6)


@pytest.mark.parametrize("model", WEIGHTED[:4], ids=repr)
def test_declared_counts_equal_repeated_rows(model):
    model = clone(model).set_params(weight_kind="frequency")
    expected = clone(model).fit(X.repeat(WEIGHTS, 0), Y.repeat(WEIGHTS)).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, Y, WEIGHTS).predict_proba(X), expected, atol=1e-6)
    assert model.class_counts_.sum() == WEIGHTS.sum()


@pytest.mark.parametrize("name", ["dups", "visits"])
@pytest.mark.parametrize("model", SMOOTHERS, ids=repr)
def test_repeated_cases_do_not_make_noise_look_certain(model, name, data_folder):
    rows = pd.read_csv(data_folder / "faults" / f"{name}.csv")
    y = rows.pop("y")
    new = rows.assign(**{c: np.random.default_rng(ord(c)).permutation(rows[c]) for c in "abcdefgh"})
    fitted = clone(model).fit(rows, y)
    assert fitted.predict_proba(new)[:, 1].std() < 0.2
    if name == "dups":
        first = ~rows.duplicated()
        once = clone(model).fit(rows[first], y[first])
        np.testing.assert_allclose(fitted.predict_proba(new), once.predict_proba(new), atol=1e-6)


@pytest.mark.parametrize("model", [*WEIGHTED, *SMOOTHERS[1:]], ids=repr)
def test_one_number_for_the_loss_needs_the_event(model):
    labels, model = np.where(Y, "bad", "good"), clone(model).set_params(loss=4)
    with pytest.raises(InputError, match="event='bad'"):
        model.fit(X, labels)
    model.set_params(event="bad").fit(X, labels)
    assert model.losses_.matrix == ((0, 1), (4, 0))
    assert model.set_params(event=None).fit(X, Y).losses_.matrix == ((0, 4), (1, 0))


def test_a_knowledge_base_holds_no_rare_names(data_folder):
    rows = pd.read_csv(data_folder / "faults" / "rare_names.csv")
    text = BinaryBayes().fit(rows, rows.pop("y")).knowledge_base_.to_json()
    counts = rows["doctor"].value_counts()
    assert {name for name in counts.index if f'"{name}"' in text} == set(counts.index[counts >= 5])
    assert "Secret" not in text


def test_an_unknown_value_is_no_evidence_in_the_saved_knowledge_base():
    rows = pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down"), "c": X[:, 2]})
    kb = KnowledgeBase.from_json(BinaryBayes().fit(rows, Y).knowledge_base_.to_json())
    new = rows[:5].assign(a=np.nan, b="sideways")
    expected = BinaryBayes().fit(rows[["c"]], Y).predict_proba(new)
    np.testing.assert_allclose(kb.predict_proba(new), expected)
    assert set(kb.cautions(new)) == {"a, b"}


@pytest.mark.parametrize(
    "model",
    [
        NearestNeighbors(10**20),
        PotentialFunctions(n_passes=10**20),
        GeneralizedPortrait(max_features=10**20),
    ],
    ids=repr,
)
def test_a_count_has_a_stated_limit(model):
    with pytest.raises(InputError, match="from 1 to"):
        model.fit(X, Y)
