"""Weights, copies and identifiers add no evidence. All tables are made up."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, KexClassifier, Notice, RuleClassifier, read_table
from steelyard.errors import collect_notices
from steelyard.tables import make_dataset

both_learners = pytest.mark.parametrize("learner", [RuleClassifier, KexClassifier])


@pytest.fixture
def fault(data_folder):
    return lambda name: read_table(data_folder / "faults" / name)


def coin_tosses(n_rows, share=0.5, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, 6)).round(2)), rng.random(n_rows) < share


@both_learners
def test_whole_weights_on_coin_tosses_give_no_rules(learner, fault):
    X = fault("intweights.csv")
    y, weights = X.pop("y"), X.pop("w")
    assert learner().fit(X, y, weights).knowledge_base_.rules == ()


@both_learners
@pytest.mark.parametrize("scale", [1e-300, 1 / 160, 1e200])
def test_the_scale_of_sampling_weights_changes_nothing(learner, scale, data_folder):
    X = read_table(data_folder / "clinic.csv")
    y, weights = X.pop("outcome"), 1 + np.arange(len(X)) % 2
    expected = learner().fit(X, y, weights).knowledge_base_
    assert expected.rules and learner().fit(X, y, weights * scale).knowledge_base_ == expected


@both_learners
def test_copies_give_the_model_of_the_rows_that_were_copied(learner, fault):
    X = fault("dups.csv")
    distinct = X.drop_duplicates()
    y, own_y = X.pop("y"), distinct.pop("y")
    with pytest.warns(Notice, match="400 rows repeat another"):
        kb = learner().fit(X, y).knowledge_base_
    assert kb == learner().fit(distinct, own_y).knowledge_base_ and sum(kb.counts) == 200


def test_an_oversampled_rare_class_gives_no_rules():
    X, y = coin_tosses(400, 0.06)
    rows = np.r_[np.arange(400), np.flatnonzero(y).repeat(15)]
    assert RuleClassifier().fit(X.iloc[rows], y[rows]).knowledge_base_.rules == ()


@pytest.mark.parametrize("order", [np.repeat, np.tile])
def test_copies_are_found_in_a_table_that_is_only_sampled(order):
    X, y = coin_tosses(60_000)
    rows = order(np.arange(60_000), 2)
    assert make_dataset(X.iloc[rows], y[rows]).weights.sum() == 60_000


@pytest.mark.parametrize("is_certain", [False, True])
def test_a_table_of_a_few_categories_is_untouched(is_certain):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: rng.choice(list("pqrs"), 900) for name in "abc"})
    y = (X.a == "p") ^ (rng.random(900) < (0 if is_certain else 0.2))
    for table in X, pd.get_dummies(X):
        with collect_notices() as notices:
            assert make_dataset(table, y).weights.tolist() == [1] * 900
        assert not notices


def test_rows_declared_counts_are_never_merged(fault):
    X = fault("dups.csv")
    assert make_dataset(X, X.pop("y"), weight_kind="frequency").weights.sum() == 600


@both_learners
def test_a_repeated_identifier_becomes_the_groups(learner, fault):
    X = fault("visits.csv")
    y = X.pop("y")
    with pytest.warns(Notice, match="Set aside 'patient_id'.*one fold"):
        kb = learner().fit(X, y).knowledge_base_
    assert kb.rules == () and sum(kb.counts) == 100


@pytest.mark.parametrize(("name", "n_values"), [("hospital_id", 12), ("zip code", 300)])
def test_other_columns_that_repeat_are_learned_from(name, n_values):
    X, y = coin_tosses(1200)
    dataset = make_dataset(X.assign(**{name: np.arange(1200) % n_values}), y)
    assert dataset.units is None and not dataset.set_aside


def test_a_person_is_one_case_but_a_hospital_is_many():
    X, y = coin_tosses(1200)
    assert make_dataset(X, y, groups=np.arange(1200) // 4).weights.sum() == 300
    assert make_dataset(X, y, groups=np.arange(1200) // 100).weights.sum() == 1200
    assert make_dataset(X, np.sort(y), groups=np.arange(1200) // 100).weights.sum() < 12.1


@both_learners
@pytest.mark.parametrize("repeats", ["copies", "visits"])
def test_dask_weighs_evidence_as_memory_does(learner, repeats, data_folder):
    table = read_table(data_folder / "clinic.csv").loc[np.tile(np.arange(160), 2)]
    if repeats == "visits":
        table = table.assign(patient_id=table.index * 3, age=table.age + np.arange(320) // 160)
    table = table.reset_index(drop=True)
    expected = learner().fit(table.drop(columns="outcome"), table.outcome).knowledge_base_
    found = learner().fit(dd.from_pandas(table, npartitions=3), "outcome").knowledge_base_
    assert expected.rules and found == expected and sum(found.counts) == 160


@pytest.mark.parametrize(
    "setting", [{"monotone": {"age": 1}}, {"loss": 5}, {"expert_rules": [("age >= 50", 1.0)]}]
)
def test_the_event_is_required_where_it_matters(setting, fault):
    X = fault("gap_train.csv")
    y = X.pop("ill")
    with pytest.raises(InputError, match="which of 'bad', 'good' is the event"):
        RuleClassifier(**setting).fit(X, y.map({"yes": "bad", "no": "good"}))
    kb = RuleClassifier(**setting).fit(X, y.map({"yes": "Yes", "no": "no"})).knowledge_base_
    assert kb.classes[kb.event] == "Yes" and kb.rules


def test_numbers_too_large_to_square_are_refused(fault):
    X = fault("huge.csv")
    with pytest.raises(InputError, match=r"'age' holds 1.7e\+308 in row 1"):
        RuleClassifier().fit(X, X.pop("outcome"))
