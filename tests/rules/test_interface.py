import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_wine
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from steelyard import InputError, Notice, RuleClassifier, progress
from steelyard.engine import training


def assert_same_base(one, other):
    one, other = one.knowledge_base_, other.knowledge_base_
    assert [rule.text for rule in one.rules] == [rule.text for rule in other.rules] != []
    weights = [[kb.base, *(rule.weights for rule in kb.rules)] for kb in (one, other)]
    np.testing.assert_allclose(*weights, rtol=0, atol=1e-9)


@parametrize_with_checks([RuleClassifier()])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("labels", [("ill", "well"), (2, 7), (False, True)])
def test_the_users_labels_come_back(patients, labels):
    X, y = patients
    model = RuleClassifier(n_rules=3).fit(X, y.map({"no": labels[0], "yes": labels[1]}))
    predicted = np.unique(model.predict(X)).tolist()
    assert [(label, type(label)) for label in predicted] == [(x, type(x)) for x in labels]


def test_every_kind_of_table_gives_the_same_base(patients):
    X, y = patients
    model = RuleClassifier(n_rules=5).fit(X, y)
    assert_same_base(model, RuleClassifier(n_rules=5).fit(pl.from_pandas(X), pl.Series(y.tolist())))
    assert_same_base(model, RuleClassifier(n_rules=5).fit(pa.table(X), pa.array(y)))
    from_array = RuleClassifier(n_rules=5).fit(X.to_numpy(), y.to_numpy())
    np.testing.assert_allclose(from_array.predict_proba(X.to_numpy()), model.predict_proba(X))


def test_it_works_in_pipelines_and_grid_searches(patients):
    X, y = patients
    pipeline = make_pipeline(SimpleImputer(), RuleClassifier())
    search = GridSearchCV(pipeline, {"ruleclassifier__n_rules": [0, 4]}, scoring="roc_auc", cv=2)
    assert search.fit(X[["age", "chol"]], y).best_params_ == {"ruleclassifier__n_rules": 4}


@pytest.mark.parametrize("many_classes", [False, True])
def test_blocks_and_threads_change_nothing(patients, many_classes, monkeypatch):
    X, y = load_wine(return_X_y=True, as_frame=True) if many_classes else patients
    whole = RuleClassifier(n_jobs=1).fit(X, y)
    assert_same_base(whole, RuleClassifier(n_jobs=2).fit(X, y))
    monkeypatch.setattr(training, "ROWS_PER_BLOCK", len(X) // 3)
    assert_same_base(whole, RuleClassifier(n_jobs=3).fit(X, y))


@pytest.mark.parametrize("listed", [False, True])
def test_weights_equal_repeated_rows(patients, listed):
    X, y = (part.iloc[:500] for part in patients)
    weights = np.random.default_rng(0).integers(0, 4, 500)
    origin = np.arange(500).repeat(weights)
    splits = list(KFold(4).split(X))
    copied = [[np.flatnonzero(np.isin(origin, part)) for part in split] for split in splits]
    weighted = RuleClassifier(cv=splits if listed else None, n_jobs=1).fit(X, y, weights)
    repeated = RuleClassifier(cv=copied if listed else None, n_jobs=2)
    assert_same_base(weighted, repeated.fit(X.iloc[origin], y.iloc[origin]))


def test_a_table_of_counts_works_and_survey_weights_add_no_evidence():
    X, y = pd.DataFrame({"exposed": ["no", "no", "yes", "yes"]}), [0, 1, 0, 1]
    counts = [900, 100, 500, 500]
    model = RuleClassifier(weight_kind="frequency").fit(X, y, counts)
    np.testing.assert_allclose(model.predict_proba(X)[::2, 1], [0.1, 0.5], atol=0.01)
    with pytest.warns(Notice, match="counts of 2,000 cases"):
        assert RuleClassifier().fit(X, y, counts).knowledge_base_.rules == ()


@pytest.mark.parametrize("cv", [None, GroupKFold(4)])
def test_groups_keep_repeated_visits_from_making_rules(cv):
    rng = np.random.default_rng(0)
    patient = np.arange(60).repeat(10)
    X, y = rng.normal(size=(60, 10))[patient], (rng.random(60) < 0.5)[patient]
    assert RuleClassifier(cv=cv).fit(X, y, groups=patient).knowledge_base_.rules == ()


@pytest.mark.parametrize(
    ("n_rules", "most", "length"), list(itertools.product(["auto", 3], [0, 2, 5], [1, 3]))
)
def test_size_limits_are_ceilings(patients, n_rules, most, length):
    model = RuleClassifier(n_rules, max_conditions=most, max_length=length, min_support=0.1)
    kb = model.fit(*patients).knowledge_base_
    assert min(most, 1) <= kb.n_conditions <= most
    assert n_rules == "auto" or len(kb.rules) <= n_rules
    assert all(rule.n_conditions <= length and sum(rule.counts) >= 199 for rule in kb.rules)
    assert (model.size_curve_ is None) == (n_rules != "auto")


def test_a_time_limit_keeps_the_best_so_far(patients):
    with pytest.warns(Notice, match="time limit"):
        model = RuleClassifier(time_limit=1e-9).fit(*patients)
    assert model.predict_proba(patients[0])[:, 1].mean() == pytest.approx(
        np.mean(patients[1] == "yes"), abs=1e-3
    )


@pytest.mark.parametrize("n_rules", ["auto", 20])
def test_ctrl_c_keeps_the_best_so_far(patients, n_rules):
    class Impatient:
        def advance(self, stage, done, total):
            if done >= 3:
                raise KeyboardInterrupt

        def announce(self, message):
            pass

    with progress.listening(Impatient()), pytest.warns(Notice, match="nterrupted"):
        model = RuleClassifier(n_rules).fit(*patients)
    assert model.score(*patients) > 0.65


@pytest.mark.parametrize(
    "settings",
    [
        {"n_rules": "all"},
        {"n_rules": -1},
        {"max_conditions": 2.5},
        {"max_length": 0},
        {"min_support": 0},
        {"time_limit": -1},
        {"cv": 1},
        {"cv": "five"},
        {"n_jobs": 0},
        {"weight_kind": "other"},
    ],
)
def test_a_bad_setting_is_named(patients, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        RuleClassifier(**settings).fit(*patients)
