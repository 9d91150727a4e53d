"""The honest error of a Dask table."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from steelyard import KexClassifier, RuleClassifier
from steelyard.study import results, run_study

MODEL = RuleClassifier(n_rules=4)


def lazily(table, n_partitions=3):
    return dd.from_pandas(table, npartitions=n_partitions)


def test_every_row_is_tested_though_only_a_sample_is_collected(patients, monkeypatch, tmp_path):
    monkeypatch.setattr(results, "_MOST_ROWS_KEPT", 1_000)
    found = run_study(lazily(patients), "outcome", MODEL, cv=2, resamples=1)
    expected = run_study(patients, "outcome", MODEL, cv=2)
    assert 900 < found.sample.n_rows < 1_100
    assert found.error.n_rows == found.extent.n_rows == patients.outcome.count()
    assert (found.knowledge_base, found.n_refits) == (expected.knowledge_base, 3)
    assert found.error.models == expected.error.models
    np.testing.assert_allclose(
        found.error.of().loc["auc"], expected.error.of().loc["auc"], atol=0.02
    )
    found.write_report(tmp_path / "report.html")
    assert f"Learned from {patients.outcome.count():,} rows" in (
        tmp_path / "report.html"
    ).read_text("utf-8")


def test_the_figures_do_not_depend_on_the_partitions(patients):
    one, other = (
        run_study(lazily(patients, n), "outcome", MODEL, cv=2, baselines=False) for n in (1, 7)
    )
    pd.testing.assert_frame_equal(one.error.figures, other.error.figures, atol=1e-9)


def test_groups_stay_whole_across_partitions():
    """Each person's outcome is chance, and their name gives it away only to a leaky split."""
    people = np.tile(np.arange(150), 12)
    outcomes = np.random.default_rng(0).integers(0, 2, 150)[people]
    table = lazily(pd.DataFrame({"name": people.astype(str), "person": people, "y": outcomes}))
    model = KexClassifier(max_length=1, alpha=0.05)
    leaky = run_study(table[["name", "y"]], "y", model, cv=2, baselines=False)
    honest = run_study(table, "y", model, groups="person", cv=2, baselines=False)
    assert leaky.error.of().estimate["auc"] > 0.6
    assert honest.error.of().estimate["auc"] == pytest.approx(0.5)
    assert honest.extent.n_groups == 150


@pytest.mark.parametrize("kind", ["frequency", "survey"])
def test_held_back_rows_are_not_learned_from(patients, kind):
    table, model = (
        patients.dropna(subset="outcome").assign(n=3),
        RuleClassifier(4, weight_kind=kind),
    )
    options = {"hold_back": 0.3, "cross_validate": False, "baselines": False}
    study = run_study(lazily(table), "outcome", model, sample_weight="n", **options)
    total = len(table) * (3 if kind == "frequency" else 1)
    assert sum(study.knowledge_base.counts) + study.error.n_rows == pytest.approx(total)
    assert study.error.n_rows == pytest.approx(0.3 * total, rel=0.1)
    assert len(study.intervals) == len(study.knowledge_base.rules) + 1


@pytest.mark.parametrize("cv", [None, KFold(3)])
def test_the_figures_are_those_in_memory(patients, cv):
    found, expected = (
        run_study(table, "outcome", MODEL, cv=cv, baselines=False).error
        for table in (lazily(patients), patients)
    )
    pd.testing.assert_frame_equal(found.figures, expected.figures)


def test_folds_go_by_the_events_however_many_the_rows():
    table = pd.DataFrame({"x": np.arange(200_000) % 7, "y": np.arange(200_000) % 9_091 == 0})
    model = KexClassifier(max_length=1, alpha=0.05)
    error = run_study(lazily(table, 1), "y", model, baselines=False).error
    assert (error.n_folds, error.n_repeats, error.decisions["True"].sum()) == (5, 2, 22)


def test_test_rows_that_share_an_identifier_are_left_out():
    visits = pd.read_csv(Path(__file__).parents[1] / "data/faults/visits.csv")
    options = {"test": visits[202:], "cross_validate": False, "baselines": False}
    study = run_study(lazily(visits[:202]), "y", MODEL, **options)
    assert any(notice.startswith("Left out 2 test rows") for notice in study.notices)
    assert study.error.n_rows == pytest.approx(49)
