import html
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from steelyard import KnowledgeBase, read_table
from steelyard.cli._fit_options import choose_event


@pytest.fixture
def fit(cli, data_folder, tmp_path, monkeypatch):
    """Fit the made-up clinic table in a scratch folder, saving model.json."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clinic.csv").write_bytes((data_folder / "clinic.csv").read_bytes())
    start = ("fit", "clinic.csv", "--target", "outcome", "--output", "model.json")
    return lambda options="": cli(*start, *shlex.split(options))


def saved():
    return KnowledgeBase.load("model.json")


@pytest.mark.parametrize("method", ["rules", "kex"])
def test_fit_prints_the_saved_rules_and_their_error(fit, method):
    outcome = fit(f"--method {method} --list-rules")
    assert outcome.status == 0 and saved().rules
    assert all(str(rule) in outcome.out for rule in saved().rules)
    for words in ("stability", "5-fold cross-validation", "gradient boosting", "Calibration"):
        assert words in outcome.out
    assert "The event is" in outcome.err and "Note" not in outcome.out


def test_expert_knowledge_reaches_the_model(fit):
    outcome = fit(
        "--no-estimate --event ill --rule 'smoker is yes => 0.7' --rule 'chol >= 6' --no-graded "
        "--cuts age=47,63 --rising age --prefer age,chol --max-conditions 5 --miss-cost 4"
    )
    kb = saved()
    assert "[expert]" in outcome.out and "cross-validation" not in outcome.out
    assert "decide ill when the risk is above 20.0%" in outcome.out
    assert kb.to_frame().set_index("rule").loc["smoker is yes", "weight"] == 0.7
    assert kb.n_conditions <= 5 and sum(rule.expert for rule in kb.rules) == 2
    assert set(re.findall(r"age [<>=]+ (\d+)", str(kb))) <= {"47", "63"}
    ages = read_table("clinic.csv").iloc[[0] * 60].assign(age=range(30, 90))
    assert np.all(np.diff(kb.predict_proba(ages)[:, 0]) >= 0)


@pytest.mark.parametrize(
    ("options", "actions", "matrix"),
    [
        ("--loss ill=5", ("ill", "well"), ((0, 1), (5, 0))),
        ("--event well --miss-cost 3", ("ill", "well"), ((0, 3), (1, 0))),
        ("--loss treat:well=1,ill=0 --loss wait:ill=9,well=0", ("treat", "wait"), ((0, 1), (9, 0))),
    ],
)
def test_losses_are_saved_and_costed(fit, options, actions, matrix):
    assert "cost per case" in fit(f"--n-rules 2 --no-baselines {options}").out
    assert (saved().losses.actions, saved().losses.matrix) == (actions, matrix)


@pytest.mark.parametrize(
    ("labels", "weights", "event"),
    [
        (["Yes", "Yes", "No"], None, "Yes"),
        ([1, 1, 0], None, 1),
        ([True, True, False], None, True),
        (["present", "present", "absent"], None, "present"),
        (["bad", "good", "good"], None, "bad"),
        (["bad", "good", "good"], [9, 1, 1], "good"),
        (["a", "b", "c"], None, None),
    ],
)
def test_the_default_event(labels, weights, event):
    assert choose_event(pd.Series(labels), weights and pd.Series(weights), None) == event


def test_weights_groups_and_a_test_file(fit, cli):
    table = read_table("clinic.csv").assign(w=[10, 30] * 80, home=np.arange(160) // 4)
    table[:100].to_csv("clinic.csv", index=False)
    new = table[96:].drop(columns="town").assign(w=lambda rows: rows["w"] / 4)
    new.iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")
    outcome = fit("--n-rules 2 --test new.csv --weights w --groups home --ignore town")
    assert re.search("100 rows in 25 groups, .*worth 80 cases", outcome.out)
    assert "of the test table" in outcome.out and "odds ratio" in outcome.out
    assert "Left out 4 test rows: their group" in outcome.err
    assert not {"w", "home"} & set(saved().inputs)


def test_the_reports_command_repeats_the_study(fit, cli, tmp_path):
    first = fit("--report study.html --seed 3 --rule 'age >= 50' --no-baselines --ignore town")
    page = (tmp_path / "study.html").read_text("utf-8")
    command = html.unescape(re.search(r"<code>steelyard (.*?)</code>", page)[1])
    assert cli(*shlex.split(command)).out == first.out


def test_the_time_limit_still_saves_the_model(fit):
    outcome = fit("--time-limit 1e-9")
    assert outcome.status == 0 and "time limit" in outcome.err and saved().target == "outcome"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target outcom", "Did you mean 'outcome'"),
        ("--target chol --outcome classes", "continuous"),
        ("--event sick", "no class 'sick'"),
        ("--rule 'agee >= 50'", "Did you mean 'age'"),
        ("--rule 'age >= 50 => much'", "needs a weight"),
        ("--cuts age", "--cuts needs"),
        ("--rising age --falling age", "both rise and fall"),
        ("--loss 5", "CLASS=NUMBER"),
        ("--loss a:ill=1 --loss b:ill=0,well=1", "finite"),
        ("--miss-cost -1", "cost"),
        ("--n-rules many", "takes numbers"),
        ("--alpha 0.05", "--alpha needs --method kex"),
        ("--method kex --n-rules 3", "--n-rules needs --method rules"),
        ("--weights town", "must be numbers"),
        ("--test clinic.csv", "are the training rows"),
        ("--test absent.csv", "absent.csv"),
        ("--report clinic.csv", "also an input"),
        ("--report model.json", "both named"),
    ],
)
def test_bad_input_exits_2_and_harms_no_file(fit, tmp_path, options, message):
    (tmp_path / "model.json").write_text("an earlier model")
    outcome = fit(options)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err
    assert (tmp_path / "model.json").read_text() == "an earlier model"


@pytest.mark.parametrize("view", [[], ["--list-rules"]])
def test_explain_adds_up_to_the_prediction(fit, cli, view):
    fit("--no-estimate --event ill")
    assert cli("explain", "model.json").out.strip() == str(saved())
    risks = saved().predict_proba(read_table("clinic.csv"))[:, 0]
    accounts = cli("explain", "model.json", "clinic.csv", "--all", *view).out.split("Row ")[1:]
    for account, risk in zip(accounts, risks, strict=True):
        weights = re.findall(r"^(?!Total).*?  ([-+]\d+\.\d+)", account, re.MULTILINE)
        assert 1 / (1 + np.exp(-sum(map(float, weights)))) == pytest.approx(risk, abs=0.005)
    assert cli("explain", "model.json", "clinic.csv", "--row", 7).out.startswith("Row 7:")
    assert "first 10 of 160" in cli("explain", "model.json", "clinic.csv").err
    assert cli("explain", "model.json", "clinic.csv", "--row", 161).status == 2
    assert cli("explain", "model.json", "--row", 1).status == 2


def test_explain_with_many_classes_or_no_rules(fit, cli):
    for options in ("--rule 'age >= 50'", "--n-rules 0"):
        fit(f"--no-estimate --target pain {options}")
        outcome = cli("explain", "model.json", "clinic.csv", "--row", 1)
        assert all(name in outcome.out.splitlines()[0] for name in saved().class_names)


def test_the_demo_ends_with_a_report_and_overwrites_nothing(cli, tmp_path):
    (tmp_path / "steelyard-demo.html").write_text("mine")
    outcome = cli("demo", "--folder", tmp_path)
    assert "Wolberg" in outcome.out and "Reference case" in outcome.out
    assert "steelyard-demo-2.html" in outcome.out.splitlines()[-1]
    assert "Rules for progression (3 rules" in outcome.out and "first patient" in outcome.out
    assert "Wolberg" in (tmp_path / "steelyard-demo-2.html").read_text("utf-8")
    assert (tmp_path / "steelyard-demo.html").read_text() == "mine"
