"""Made-up tables that tempt a study to flatter, from Python and from the command line."""

import re
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.study import small_study, true_figures
from steelyard import InputError, RuleClassifier, run_study

FAULTS = Path(__file__).parents[1] / "data" / "faults"
NOISE = {
    "intweights": r"200 rows, worth 1\d\d cases of equal weight:",
    "dups": "200 rows:",
    "visits": "400 rows in 100 groups, worth 100 cases:",
}


@pytest.fixture
def fit(cli):
    return lambda name, *options: astuple(cli("fit", FAULTS / f"{name}.csv", *options))


@pytest.mark.parametrize("name", NOISE)
def test_repeated_coin_tosses_are_not_learned(name):
    frame = pd.read_csv(FAULTS / f"{name}.csv")
    study = run_study(frame, "y", sample_weight="w" if "w" in frame else None, cv=2)
    aucs = study.error.figures.xs("auc", level="measure")
    assert not study.knowledge_base.rules and aucs["low"].max() <= 0.5
    assert aucs["estimate"]["rules"] == pytest.approx(0.5, abs=0.05)
    assert "better" not in study.error.comparisons["verdict"][:1].tolist()
    assert re.search(f"Learned from {NOISE[name]}", str(study))


@pytest.mark.parametrize("name", NOISE)
def test_nor_are_they_by_the_command(fit, name):
    weights = ["--weights", "w"] * (name == "intweights")
    code, out, _ = fit(name, "--target", "y", "--no-baselines", "--folds", 2, *weights)
    assert not code and "There are no rules" in out
    assert re.search(f"Learned from {NOISE[name]}", out)
    assert float(re.search(r"^rules +(\S+)", out, re.MULTILINE)[1]) == pytest.approx(0.5, abs=0.05)


def test_an_oversampled_rare_class_is_not_learned_by_heart():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 6))).add_prefix("x")
    frame["y"] = frame.index < 40
    study = run_study(pd.concat([frame, *[frame[:40]] * 20]), "y")
    assert study.error.figures.xs("auc", level="measure")["low"].max() <= 0.5
    assert not study.knowledge_base.rules


@pytest.mark.parametrize("groups", [None, "patient_id"])
def test_test_rows_of_the_same_patients_are_left_out(groups):
    visits = pd.read_csv(FAULTS / "visits.csv")
    options = {"groups": groups, "cross_validate": False, "baselines": False}
    study = run_study(visits[:202], "y", test=visits[202:], **options)
    assert any(notice.startswith("Left out 2 test rows") for notice in study.notices)
    assert study.error.n_rows == pytest.approx(49)
    with pytest.raises(InputError, match="none is new"):
        run_study(visits[::2], "y", test=visits[1::2], **options)


def test_intervals_from_folds_hold_the_true_figures_of_a_weak_model():
    hits = []
    for table in range(16):
        study = small_study(300, 0.5, table, baselines=False)
        truth = true_figures(study.knowledge_base, 0.5)
        own = study.error.of().loc[truth.index]
        hits.append((own["low"] <= truth) & (truth <= own["high"]))
    assert np.mean(hits, axis=0).min() >= 14 / 16


def test_repeats_steady_the_error_of_a_small_table():
    studies = [small_study(200, 0.8, 0, seed, baselines=False) for seed in range(4)]
    assert np.ptp([study.error.of().loc["auc", "estimate"] for study in studies]) < 0.015


def test_huge_numbers_get_one_message(fit):
    code, out, err = fit("huge", "--target", "outcome")
    assert code and not out and "'age' holds 1.7e+308" in err


def test_tiny_weights_give_a_result_and_a_report(fit, tmp_path):
    options = "--target", "outcome", "--weights", "w", "--folds", 2
    code, out, _ = fit("wtiny", *options, "--report", tmp_path / "page.html")
    assert not code and "Learned from" in out and "nan" not in out
    assert "Learned from" in (tmp_path / "page.html").read_text("utf-8")


def test_the_report_holds_no_rare_names(tmp_path):
    frame, path = pd.read_csv(FAULTS / "rare_names.csv"), tmp_path / "page.html"
    model = RuleClassifier(3, expert_rules=["doctor is Common"])
    run_study(frame[:200], "y", model, test=frame[200:], cross_validate=False, report=path)
    assert "Common" in (text := path.read_text("utf-8"))
    assert not re.search("Secret|Dr_Rare", text)
