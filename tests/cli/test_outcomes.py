"""Fitting, evaluating and editing each outcome from made-up files."""

import shlex

import numpy as np
import pandas as pd
import pytest

from steelyard import KnowledgeBase, evaluate
from tests.outcomes import cases, fitted, roles, true_risk

X, OUTCOMES = cases(800)
NEW, NEW_OUTCOMES = cases(500, 1)
COLUMNS = {"time": ["time", "event"], "count": ["count", "years"]}
OPTIONS = {
    "classes": "-t classes",
    "time": "-t event --time time",
    "number": "-t number",
    "count": "-t count --exposure years",
    "ordered": "-t ordered --ordered ordered=none,mild,bad,dire",
}


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """With old.csv and new.csv, the second as a German spreadsheet saves it."""
    monkeypatch.chdir(tmp_path)

    def run(kind, line):
        columns = COLUMNS.get(kind, [kind])
        X.join(OUTCOMES[columns]).to_csv("old.csv", index=False)
        NEW.join(NEW_OUTCOMES[columns]).to_csv("new.csv", index=False, sep=";", decimal=",")
        return cli(*shlex.split(line))

    return run


def fit(run, kind, options="--no-estimate"):
    return run(kind, f"fit old.csv {OPTIONS[kind]} -o m.json --no-baselines {options}")


@pytest.mark.parametrize("kind", OPTIONS)
def test_the_commands_give_what_the_library_gives(run, kind):
    outcome, wanted = (
        fit(run, kind, "--no-estimate --test new.csv"),
        fitted(kind, X, OUTCOMES).knowledge_base_,
    )
    assert outcome.status == 0, outcome.err
    np.testing.assert_allclose(KnowledgeBase.load("m.json").outputs(NEW), wanted.outputs(NEW), 1e-6)
    assert ("--outcome" in outcome.err) == (kind == "number")
    judged = run(kind, "evaluate m.json new.csv --by ward")
    assert judged.out == f"{evaluate(wanted, NEW, by='ward', **roles(kind, NEW_OUTCOMES))}\n"
    assert "Total" in run(kind, "explain m.json new.csv --row 1").out
    edited = run(kind, "edit m.json new.csv --remove age --add 'noise >= 0' -o e.json")
    assert "added noise >= 0" in edited.out and "age" not in [
        f.name for f in KnowledgeBase.load("e.json").fields
    ]
    assert "the other model" in run(kind, "evaluate m.json new.csv --against e.json").out


def test_many_whole_numbers_taken_for_classes_are_pointed_out(run):
    outcome = run("count", "fit old.csv -t count --n-rules 1 --no-estimate")
    assert "unordered classes" in outcome.err and "--outcome count" in outcome.err
    declared = run("count", "fit old.csv -t count --n-rules 1 --no-estimate --outcome classes")
    assert "unordered classes" not in declared.err


def test_outcome_overrides_what_the_target_looks_like(run):
    for outcome, link in (
        ("classes", "softmax"),
        ("ordered", "cumulative logit"),
        ("number", "identity"),
        ("count", "log"),
    ):
        assert (
            run(
                "count",
                f"fit old.csv -t count --outcome {outcome} --n-rules 1 --no-estimate -o m.json",
            ).status
            == 0
        )
        assert KnowledgeBase.load("m.json").link.name == link


def test_out_of_fold_predictions_are_written_beside_the_outcomes(run):
    assert fit(run, "time", "--n-rules 2 --folds 2 --horizon 365 --predictions p.csv").status == 0
    table = pd.read_csv("p.csv")
    assert list(table) == ["row", "time", "event", "prediction", "fold"]
    np.testing.assert_allclose(table[["row", "time"]].T, [X.index + 1, OUTCOMES.time])
    assert table["prediction"].mean() == pytest.approx(true_risk(X, 365).mean(), abs=0.03)


def test_recalibrating_keeps_the_rules_weights(run):
    fit(run, "classes")
    assert run("classes", "edit m.json new.csv --recalibrate -o e.json").status == 0
    before, after = (KnowledgeBase.load(name) for name in ("m.json", "e.json"))
    np.testing.assert_allclose(before.scores[1:], after.scores[1:])
    assert after.predict_proba(NEW)[:, 1].mean() == pytest.approx(
        NEW_OUTCOMES.classes.mean(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("time", "--horizon 9000", "beyond the follow-up"),
        ("time", "--outcome number", "do not apply"),
        ("time", "--method kex", "only classes"),
        ("number", "--horizon 3", "needs --time"),
        ("number", "--miss-cost 3", "need classes"),
        ("count", "--outcome number", "needs --outcome count"),
        ("classes", "--split-at 2020-01-01", "column to split by"),
        ("classes", "--split-by ward", "a date or a number"),
    ],
)
def test_options_that_do_not_suit_the_outcome_are_refused(run, kind, options, message):
    outcome = fit(run, kind, options)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err
