"""Made-up tables and settings that could mislead `fit`, or end it in a traceback."""

import re

import pandas as pd
import pytest

from steelyard import KnowledgeBase
from steelyard.cli._inputs import Reading, read_training

HUGE = 10**20


@pytest.fixture
def visits(data_folder):
    return data_folder / "faults/visits.csv"


@pytest.mark.parametrize(
    ("keep", "given", "groups"),
    [(None, None, "patient_id"), (None, "a", "a"), (["patient_id"], None, None)],
)
def test_a_repeated_identifier_becomes_the_groups(visits, keep, given, groups):
    training = read_training(str(visits), "y", Reading(keep=keep), groups=given)
    assert getattr(training.groups, "name", None) == groups
    assert ("patient_id" in training.X) == bool(keep)


def test_inspect_shows_a_repeated_identifier(cli, visits):
    assert "will set aside 'patient_id'" in cli("inspect", visits).err


def test_a_kept_identifier_can_be_learned_from(cli, visits, tmp_path):
    options = "--keep", "patient_id", "--n-rules", 2, "--no-estimate", "-o", tmp_path / "m.json"
    others = [word for name in "abcdefgh" for word in ("--ignore", name)]
    outcome = cli("fit", visits, "-t", "y", *options, *others)
    assert "Set aside" not in outcome.err
    assert list(KnowledgeBase.load(tmp_path / "m.json").inputs) == ["patient_id"]


@pytest.mark.parametrize("dropped", [[], ["patient_id"]])
def test_a_test_file_may_lack_the_identifier(cli, visits, tmp_path, dropped):
    table, train, test = pd.read_csv(visits), tmp_path / "train.csv", tmp_path / "test.csv"
    table[:200].to_csv(train, index=False)
    table[196:].drop(columns=dropped).to_csv(test, index=False)
    outcome = cli("fit", train, "-t", "y", "--test", test, "--no-estimate", "--no-baselines")
    assert outcome.status == 0 and "200 rows in 50 groups" in outcome.out
    assert "Set aside 'patient_id'" in outcome.err
    assert ("Left out 4 test rows: their group" in outcome.err) == (not dropped)


def test_a_number_near_overflow_is_named(cli, data_folder):
    outcome = cli("fit", data_folder / "faults/huge.csv", "-t", "outcome")
    assert outcome.status == 2 and "'age' holds 1.7e+308 in row 1" in outcome.err


def test_tiny_weights_give_the_rules_of_equal_ones(cli, data_folder):
    start = "fit", data_folder / "faults/wtiny.csv", "-t", "outcome", "--no-estimate"
    tiny, plain = (cli(*start, option, "w").out for option in ("--weights", "--ignore"))
    assert "Reference case" in tiny and tiny.splitlines()[2:] == plain.splitlines()[2:]
    counted = cli(*start, "--weights", "w", "--weight-kind", "frequency")
    assert counted.status == 2 and "only 1.6e-298 cases" in counted.err


@pytest.mark.parametrize(
    ("option", "value", "limit"),
    [
        ("--n-rules", HUGE, "1,000,000,000"),
        ("--max-conditions", HUGE, "1,000,000,000"),
        ("--folds", 10**9, "1,000"),
        ("--header-row", HUGE, "1000000000"),
        ("--resamples", 10**9, "1,000"),
    ],
)
def test_a_count_past_its_limit_is_refused(cli, data_folder, option, value, limit):
    outcome = cli("fit", data_folder / "clinic.csv", "-t", "outcome", option, value)
    assert outcome.status == 2 and re.search(f"(to |<=){limit}(?!,?[0-9])", outcome.err)


def test_any_number_of_threads_and_any_seed_work(cli, data_folder):
    start = "fit", data_folder / "clinic.csv", "-t", "outcome", "--no-estimate"
    outcome = cli(*start, "--jobs", HUGE, "--seed", HUGE)
    assert outcome.status == 0 and outcome.out == cli(*start, "--seed", HUGE % 2**32).out
