import os
import time

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.svm import SVC

from steelyard.classifiers import BinaryBayes, GaussianBayes
from steelyard.comparison import METHODS, compare_classifiers, running
from steelyard.errors import InputError, collect_notices

CANCER = load_breast_cancer(return_X_y=True)
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def compare(X, y, methods, **options):
    return compare_classifiers(X, y, methods, time_limit=None, **options)


def doing(action):
    """A classifier whose `fit` does this. Being local, it travels to the worker whole."""

    class Doing(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            action()

    return Doing()


def test_figures_equal_those_of_scikit_learn_and_scipy():
    X, y = CANCER
    result = compare(X, y, ["baseline", "bayes-binary", "bayes-pooled"], cv=FOLDS)
    assert list(result.table.index) == ["bayes-pooled", "bayes-binary", "baseline"]
    best, other = (
        cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
        for model in (GaussianBayes(), BinaryBayes())
    )
    np.testing.assert_allclose(result.probabilities[result.best], best[result.rows])
    line = result.table.loc["bayes-pooled"]
    assert line["error"] == line["cost"] == pytest.approx(np.mean(best.argmax(1) != y))
    assert line["log_loss"] == pytest.approx(log_loss(y, best))
    aucs = cross_val_score(GaussianBayes(), X, y, cv=FOLDS, scoring="roc_auc")
    assert line["auc"] == pytest.approx(aucs.mean(), abs=1e-4)
    assert (line["size"], line["unit"]) == (31, "weights")
    second, last = result.table.iloc[1], result.table.iloc[2]
    assert second["log_loss"] == pytest.approx(log_loss(y, other), rel=0.1)
    wins, losses = int(second["wins"]), int(second["losses"])
    assert wins < losses and wins + losses == 20 and last["wins"] < wins
    assert second["p_value"] == pytest.approx(binomtest(wins, wins + losses).pvalue)
    assert (second["p_holm"], last["p_holm"]) == (second["p_value"], 2 * last["p_value"])


def test_every_method_runs_on_a_raw_table_at_any_thread_count(data_folder):
    X = pd.read_csv(data_folder / "clinic.csv")
    y = X.pop("outcome")
    one, two = (compare(X, y, None, cv=2, n_jobs=n).table.drop(columns="seconds") for n in (1, 2))
    pd.testing.assert_frame_equal(one, two)
    assert set(one.index) == set(METHODS) and (one["status"] == "ok").all()
    assert one["size"].drop("baseline").notna().all()
    assert one["error"]["rules"] < one["error"]["baseline"]


def test_losses_set_the_cost_and_the_tests_count_blocks():
    result = compare(*CANCER, ["baseline", "bayes-pooled"], loss={0: 10})
    line = result.table.loc["baseline"]
    # It calls everyone malignant, and pays 1 for each of the 357 benign rows.
    assert (line["error"], line["cost"]) == pytest.approx((212 / 569, 357 / 569))
    assert line["wins"] + line["losses"] == 20 and "blocks" in str(result)


def test_groups_stay_in_one_fold_and_count_once():
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(8)
    X, y = rng.normal(size=(60, 5))[groups], rng.integers(0, 2, 60)[groups]
    X = X + rng.normal(scale=0.01, size=X.shape)
    leaky, honest = (compare(X, y, ["parzen", "baseline"], groups=g) for g in (None, groups))
    assert leaky.table["error"]["parzen"] == 0 and honest.table["error"]["parzen"] > 0.3
    assert honest.table["wins"].iloc[1] + honest.table["losses"].iloc[1] <= 60


def test_repeated_folds_do_not_inflate_the_sign_test():
    splits = list(FOLDS.split(*CANCER))
    once, twice = (compare(*CANCER, ["baseline", "bayes-pooled"], cv=splits * n) for n in (1, 2))
    assert once.table["losses"]["baseline"] == twice.table["losses"]["baseline"]


def test_blank_targets_rare_classes_and_plain_predictions():
    X, y = load_iris(return_X_y=True)
    labels = pd.Series(y * 1.0).mask(np.arange(150) == 3)
    labels[7] = -1
    result = compare(X, labels, {"svm": SVC(), "bayes": "bayes-pooled"})
    assert sorted(result.rows) == [row for row in range(150) if row != 3]
    assert result.probabilities["bayes"][result.rows == 7, 0] == 0
    assert (result.table["error"] < 0.07).all()


def test_leaving_one_out_still_gives_an_auc():
    X, y = np.arange(12.0)[:, None], np.arange(12) > 5
    assert compare(X, y, "bayes-pooled", cv=LeaveOneOut()).table["auc"].item() == 1


def test_a_failure_a_crash_and_an_overrun_lose_nothing_else(tmp_path):
    pulse = tmp_path / "pulse"

    def spin():
        while True:
            with pulse.open("a") as file:
                file.write(".")

    methods = {"before": "baseline", "fails": doing(lambda: 1 / 0), "spins": doing(spin)}
    methods |= {"dies": doing(lambda: os._exit(3)), "after": "bayes-pooled"}
    result = compare_classifiers(*CANCER, methods, cv=2, time_limit=3)
    assert result.table["status"].to_dict() == {
        "after": "ok",
        "before": "ok",
        "fails": "failed: division by zero",
        "spins": "stopped: over the limit of 3 s",
        "dies": "failed: Its process ended, perhaps for lack of memory.",
    }
    beats = pulse.stat().st_size
    time.sleep(0.1)
    assert pulse.stat().st_size == beats > 0
    assert "fails failed: division by zero" in str(result)


def test_an_interrupt_keeps_the_methods_that_finished():
    def interrupt():
        raise KeyboardInterrupt

    with collect_notices() as notices:
        result = compare(*CANCER, {"a": "baseline", "b": doing(interrupt), "c": "parzen"})
    assert list(result.table["status"]) == ["ok", *["not run: interrupted"] * 2]
    assert "Interrupted" in notices[0]


def test_an_interrupted_command_replaces_no_file(cli, data_folder, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    run_folds, output = running._run_folds, tmp_path / "table.csv"
    monkeypatch.setattr(
        running,
        "_run_folds",
        lambda label, *rest: (run_folds if label == "baseline" else interrupt)(label, *rest),
    )
    output.write_text("earlier")
    outcome = cli("compare", data_folder / "clinic.csv", "-t", "outcome", "-o", output)
    assert outcome.status == 130 and output.read_text() == "earlier"
    assert "baseline" in (tmp_path / "table-interrupted.csv").read_text()


def test_no_result_and_text_that_looks_like_a_page():
    result = compare(*CANCER, {"<b>": doing(lambda: 1 / 0)})
    assert result.best is None and "<b> failed" in str(result)
    assert "<b>" not in result._repr_html_()


def test_a_notice_from_every_fold_is_passed_on():
    X = pd.DataFrame({"name": [f"n{i}" for i in range(400)]})
    with collect_notices() as notices:
        compare(X, np.arange(400) % 2, {"binary": BinaryBayes(min_support=1)}, cv=2)
    assert len(notices) == 1 and notices[0].startswith("binary: Column 'name' has 200 levels")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["parsen"]}, "Did you mean 'parzen'"),
        ({"methods": []}, "at least one"),
        ({"methods": [SVC()]}, "with labels"),
        ({"loss": np.ones((2, 3))}, "must have shape"),
        ({"time_limit": 0}, "above 0"),
        ({"cv": 600}, "cannot be divided"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        compare_classifiers(*CANCER, **options)


def test_the_command_prints_and_writes_the_table(cli, data_folder, tmp_path):
    arguments = ["--method", "baseline,bayes-pooled", "--loss", "ill=4", "-o", tmp_path / "out.csv"]
    outcome = cli("compare", data_folder / "clinic.csv", "--target", "outcome", *arguments)
    assert outcome.status == 0 and "160 predictions in 5 folds" in outcome.out
    written = pd.read_csv(tmp_path / "out.csv")
    assert list(written["method"]) == ["bayes-pooled", "baseline"]
    assert f"{written['cost'][0]:.3f}" in outcome.out


@pytest.mark.parametrize(
    "option", [["--loss", "5"], ["--loss", "sick=5"], ["--method", "svm"], ["-o", "out.doc"]]
)
def test_the_command_refuses_bad_options(cli, data_folder, option):
    outcome = cli("compare", data_folder / "clinic.csv", "--target", "outcome", *option)
    assert outcome.status == 2 and outcome.err.startswith("Error") and not outcome.out
