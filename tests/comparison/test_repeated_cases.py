"""Weights, copies and identifiers must not flatter `bin`, `rank` or `compare`. Data are made up."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from steelyard.comparison import METHODS, compare_classifiers
from steelyard.errors import InputError

NOISE = [("dups.csv",), ("visits.csv",), ("intweights.csv", "--weights", "w")]
QUICK = {"bin": [], "rank": [], "compare": ["--method", "baseline,neighbours,parzen"]}


@pytest.fixture
def run(cli, data_folder):
    def run(command, name, *options, target="y"):
        return cli(command, data_folder / "faults" / name, "--target", target, *options)

    return run


@pytest.mark.parametrize("table", NOISE[1:], ids=lambda table: table[0])
def test_bin_cuts_no_noise(run, table):
    assert run("bin", *table).out.count("any value") == 8


def test_bin_counts_copies_once(run, cli, data_folder):
    once = pd.read_csv(data_folder / "faults" / "dups.csv").drop_duplicates().to_csv(index=False)
    assert run("bin", "dups.csv").out == cli("bin", "-", "--target", "y", stdin=once).out
    assert run("bin", "dups.csv", "--column", "b").out.split()[4:7] == ["any", "value", "200"]


def test_a_table_of_a_few_categories_is_untouched(cli):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.choice(["p", "q"], (300, 4)), columns=list("abcy")).to_csv(index=False)
    for command in ("bin", "rank"):
        arguments = command, "-", "--target", "y"
        as_counts = cli(*arguments, "--weight-kind", "frequency", stdin=rows)
        assert cli(*arguments, stdin=rows).out == as_counts.out != ""


def test_bin_ignores_the_scale_of_weights_and_takes_declared_counts(run):
    plain = run("bin", "small_weights.csv", "--ignore", "w", target="ill")
    weighted = run("bin", "small_weights.csv", "--weights", "w", target="ill")
    assert weighted.out == plain.out and ">= 50" in plain.out
    assert "any value" not in run("bin", *NOISE[2], "--weight-kind", "frequency").out


@pytest.mark.parametrize("table", NOISE, ids=lambda table: table[0])
def test_rank_stars_no_noise(run, table):
    outcome = run("rank", *table, "--method", "information,relieff,g_test", "--csv")
    ranking = pd.read_csv(io.StringIO(outcome.out))
    assert sorted(ranking["column"]) == list("abcdefgh") and not ranking["beats_shuffled"].any()


def test_rank_takes_groups(cli, data_folder, tmp_path):
    visits = pd.read_csv(data_folder / "faults" / "visits.csv")
    visits.rename(columns={"patient_id": "who"}).to_csv(tmp_path / "v.csv", index=False)
    arguments = "rank", tmp_path / "v.csv", "--target", "y"
    assert cli(*arguments, "--ignore", "who").out.count("*") > 5
    assert cli(*arguments, "--groups", "who").out.count("*") == 1  # the legend


@pytest.mark.parametrize("name", ["dups", "visits", "intweights"])
def test_every_method_is_at_chance_on_noise(data_folder, name):
    rows = pd.read_csv(data_folder / "faults" / f"{name}.csv")
    weighting = {"sample_weight": "w"} if "w" in rows else {}
    table = compare_classifiers(rows, "y", time_limit=None, **weighting).table
    assert len(table) == len(METHODS) and table["auc"].between(0.35, 0.62).all()
    assert table["log_loss"].min() > 0.67


def test_a_table_of_counts_is_compared_as_its_cases():
    X, y = pd.DataFrame({"x": [0, 0, 1, 1]}), [0, 1, 0, 1]
    methods = {name: name for name in ("baseline", "rules", "neighbours", "parzen")}
    methods["own"] = LogisticRegression()
    counts = {"sample_weight": [400, 100, 100, 400], "weight_kind": "frequency"}
    table = compare_classifiers(X, y, methods, time_limit=None, **counts).table
    np.testing.assert_allclose(table["error"].drop("baseline"), 0.2)
    assert table.index[-1] == "baseline" and table["p_holm"]["baseline"] < 0.01


def test_with_few_events_the_baseline_comes_last():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    y = rng.random(2000) < 1 / (1 + np.exp(3.3 - X[:, 0]))
    methods = ["baseline", "bayes-pooled", "bayes-binary", "bayes-per-class"]
    result = compare_classifiers(X, y, methods, time_limit=None)
    assert result.table.index[-1] == "baseline" and result.table["p_value"]["baseline"] < 0.01
    assert result.table["log_loss"].is_monotonic_increasing and "by log loss" in str(result)
    costly = compare_classifiers(X, y, methods, loss=10, time_limit=None)
    assert costly.table["cost"].is_monotonic_increasing and "by cost" in str(costly)


def test_one_number_for_the_loss_needs_the_event():
    X, y = np.arange(40.0)[:, None], ["bad"] * 10 + ["good"] * 30
    with pytest.raises(InputError, match="event='bad'"):
        compare_classifiers(X, y, "baseline", loss=5)
    result = compare_classifiers(X, y, "baseline", loss=5, event="bad", time_limit=None)
    assert result.table["cost"].item() == 0.75


@pytest.mark.parametrize("command", QUICK)
def test_extreme_numbers_give_a_result_or_one_message(run, command):
    huge = run(command, "huge.csv", *QUICK[command], target="outcome")
    assert huge.status == 2 and huge.err.startswith("Error: Column 'age' holds 1.7e+308")
    tiny = run(command, "wtiny.csv", "--weights", "w", *QUICK[command], target="outcome")
    assert (
        tiny.status == 0
        and {"bin": ">= 57", "rank": "0.103*", "compare": "45.0%"}[command] in tiny.out
    )


@pytest.mark.parametrize("count", [10**9, 10**20])
@pytest.mark.parametrize(
    ("command", "option", "limit"),
    [
        ("bin", "--max-bins", "1000000"),
        ("rank", "--shuffles", "10000"),
        ("rank", "--top", "100000"),
        ("compare", "--folds", "1000"),
    ],
)
def test_a_count_has_a_stated_limit(run, command, option, limit, count):
    outcome = run(command, "small_weights.csv", option, count, target="ill")
    assert outcome.status == 2 and limit in outcome.err.replace(",", "").replace(str(count), "")
