"""Made-up follow-up studies, as messy as real ones, through `fit`, `evaluate` and `edit`."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase, Notice, RuleRegressor, RuleSurvival, edit, evaluate

FOLLOWED = "--target", "died", "--time", "months"


def cohort(seed=0, n=300):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(30, 85, n), "sex": rng.choice(["f", "m"], n)})
    score = (table.age - 55) / 18 + 0.7 * (table.sex == "m")
    event, end = rng.exponential(40 * np.exp(-score)), rng.uniform(10, 60, n)
    months = (np.minimum(event, end) + 0.1).round(1)
    return table.assign(months=months, died=(event < end).astype(int))


@pytest.fixture
def save(tmp_path):
    def write(table, name="table.csv", **options):
        table.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return write


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def fit(cli, save, model):
    def run(table, *options):
        return cli("fit", save(table, "training.csv"), *options, "--no-estimate", "-o", model)

    return run


@pytest.mark.parametrize("n_events", [1, 3, 39])
def test_a_few_events_are_all_expected(fit, model, n_events):
    table = cohort().assign(died=(np.arange(300) < n_events) * 1, age=50, sex="f")
    assert fit(table, *FOLLOWED).status == 0
    risks = KnowledgeBase.load(model).predict_risk(table[:1], table.months)
    assert -np.log1p(-risks).sum() == pytest.approx(n_events, rel=0.01)


def costs(seed=0):
    table = cohort(seed)[["age", "sex"]]
    return table.assign(cost=(table.age + np.random.default_rng(seed).normal(50, 9, 300)).round(2))


@pytest.mark.parametrize("command", ["evaluate", "edit", "test"])
@pytest.mark.parametrize(
    ("make", "column", "options"),
    [(cohort, "months", FOLLOWED), (costs, "cost", ("--target", "cost"))],
)
def test_an_outcome_keeps_its_unit(cli, fit, save, model, command, make, column, options):
    old, new = (
        make(seed).assign(**{column: make(seed)[column].astype(str) + unit})
        for seed, unit in enumerate([" months", " days"])
    )
    outcome = fit(old, *options, *(["--test", save(new)] if command == "test" else []))
    if command != "test":
        output = ["-o", model.with_name("edited.json")] * (command == "edit")
        outcome = cli(command, model, save(new), *output)
    assert outcome.status == 2 and "'months' in training, but here is in 'days'" in outcome.err


def test_an_outcome_keeps_its_decimal_mark(cli, save, model):
    german = save(costs(), "german.csv", sep=";", decimal=",")
    cli("fit", german, "--target", "cost", "--no-estimate", "-o", model)
    written, plain = (
        cli("evaluate", model, save(costs(1).assign(cost=cost), sep=";"))
        for cost in ("1.200", "1200")
    )
    assert (written.status, written.out) == (0, plain.out)


@pytest.mark.parametrize(
    ("make", "column", "code", "options"),
    [
        (cohort, "months", 999, FOLLOWED),
        (cohort, "died", 9, FOLLOWED),
        (cohort, "died", 9, ("--target", "died", "--ignore", "months")),
        (costs, "cost", -999, ("--target", "cost")),
    ],
)
def test_an_outcome_keeps_its_missing_codes(cli, fit, save, model, make, column, code, options):
    old, new = make(), make(1)
    old.loc[:9, column] = new.loc[:19, column] = code
    fit(old, *options, "--missing", f"{column}={code}")
    assert "of which 280 have an outcome" in cli("evaluate", model, save(new)).out
    with pytest.warns(Notice, match="20 rows with a blank target"):
        assert evaluate(model, new).n_tested == 280


def test_bare_days_for_months_are_pointed_out(cli, fit, save, model):
    fit(cohort(), *FOLLOWED)
    new = cohort(1)
    assert "longest follow-up" not in cli("evaluate", model, save(new)).err
    assert (
        "longest follow-up" in cli("evaluate", model, save(new.assign(months=new.months * 30))).err
    )


@pytest.mark.parametrize("column", ["died", "months"])
def test_the_censored_are_not_dropped_as_blank(cli, fit, save, model, column):
    table = cohort()
    sheet = table.assign(**{column: table[column].where(table.died == 1)})
    fit(table, *FOLLOWED)
    for outcome in (
        cli("evaluate", model, save(sheet)),
        cli("edit", model, save(sheet), "-o", model.with_name("edited.json")),
        fit(sheet, *FOLLOWED),
        fit(cohort(1), *FOLLOWED, "--test", save(sheet)),
    ):
        assert outcome.status == 2 and "every other row has the event" in outcome.err


def test_a_blank_time_is_named(fit):
    table = cohort()
    table.loc[:2, "months"] = np.nan
    assert "3 rows with a blank target or 'months'" in fit(table, *FOLLOWED).err


@pytest.mark.parametrize("name", ["censored", "CNSR", "is_alive"])
def test_a_flag_of_censoring_is_not_taken_for_the_event(fit, name):
    table = cohort()
    table[name] = 1 - table.pop("died")
    options = "--target", name, "--time", "months"
    assert "Name it with --event" in fit(table, *options).err
    assert f"{(table[name] == 0).sum()} with {name} = 0" in fit(table, *options, "--event", 0).out


@pytest.mark.parametrize("leak", ["death_date", "years", "cause"])
def test_a_column_from_afterwards_is_pointed_out(fit, leak):
    table = cohort()
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.months * 30, "D")
    table[leak] = {
        "death_date": days.dt.date.where(table.died == 1),
        "years": (table.months / 12).round(2),
        "cause": np.where(table.died, "heart", "not dead"),
    }[leak]
    outcome = fit(table, *FOLLOWED)
    assert outcome.status == 0 and "only afterwards" in outcome.err and leak in outcome.err


@pytest.mark.parametrize("has_identifier", [True, False])
def test_repeated_cases_do_not_narrow_an_evaluation(cli, fit, save, model, has_identifier):
    fit(cohort(), *FOLLOWED)
    new = cohort(1).assign(**{"patient_id": np.arange(300)} if has_identifier else {})
    new["age"] += np.linspace(0, 1, 300).round(3)
    repeated = pd.concat([new] * 4)
    assert "1,200 rows, worth " in cli("evaluate", model, save(repeated)).out
    with pytest.warns(Notice, match="as one case"):
        fourfold = evaluate(model, repeated)
    once, fourfold = (own.figures.loc["brier"] for own in (evaluate(model, new), fourfold))
    assert fourfold.high - fourfold.low == pytest.approx(once.high - once.low, rel=0.25)


@pytest.mark.filterwarnings("ignore::steelyard.Notice")
def test_an_evaluation_holds_no_mean_of_a_few_cases(fit, model):
    fit(costs().assign(cost=lambda t: t.cost + 20 * (t.sex == "m")), "--target", "cost")
    new = costs(1)
    men = new.index[new.sex == "m"]
    new.loc[men[2:], "cost"] = np.nan
    evaluation = evaluate(model, new, by="sex")
    means = evaluation.cohorts.set_index("value")["new_observed"]
    assert np.isnan(means["m"]) and means["f"] == pytest.approx(new.cost[new.sex == "f"].mean())
    assert evaluation.groups["m"].error is None and evaluation.groups["f"].error is not None


def test_a_shorter_follow_up_can_be_recalibrated_to(cli, fit, save, model):
    fit(cohort(), *FOLLOWED, "--horizon", 20)
    new = cohort(1)
    new = new.assign(died=new.died * (new.months < 1), months=new.months.clip(upper=1))
    command = "edit", model, save(new), "--recalibrate", "-o", model.with_name("edited.json")
    assert "choose an earlier horizon" in cli(*command).err
    outcome = cli(*command, "--horizon", 1)
    assert "by months = 1." in outcome.out and "too few events" in outcome.err


def test_serial_dates_to_repeat_by_are_refused(cli, fit, save, model):
    fit(cohort(), *FOLLOWED)
    new = cohort(1)[:100].assign(day=np.arange(100) + 44_000)
    assert "write them as dates" in cli("evaluate", model, save(new), "--by", "day").err


def test_an_added_column_is_read_as_for_training(cli, fit, save, model):
    fit(cohort(), *FOLLOWED)
    new = cohort(1).assign(bmi=["about 28", *(20 + n % 15 for n in range(299))])
    command = "edit", model, save(new), "-o", model.with_name("edited.json")
    assert cli(*command).status == 0
    assert "holds numbers, but has 'about 28'" in cli(*command, "--add", "bmi").err


def test_an_edit_keeps_the_names_of_the_outcome(fit, model):
    fit(cohort(), *FOLLOWED)
    new = cohort(1).rename(columns={"months": "followed", "died": "dead"})
    edited = edit(model, new, "dead", time="followed", recalibrate=True)
    assert (edited.target, edited.link.time) == ("died", "months")


def test_a_mean_count_is_not_taken_for_a_rate():
    table = cohort()
    counts = RuleRegressor(family="poisson").fit(table[["age"]], table.died)
    with pytest.raises(InputError, match="without a time or an exposure"):
        evaluate(counts, table, exposure="months")


def test_pairs_of_flag_and_time_are_an_outcome():
    table = cohort()
    pairs = list(zip(table.died == 1, table.months, strict=True))
    named = pd.DataFrame({"event": table.died, "time": table.months})
    one, other = (RuleSurvival().fit(table[["age"]], y).predict(table) for y in (pairs, named))
    assert one == pytest.approx(other)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_model_without_counts_raises_no_alarm(fit, model):
    fit(cohort(), *FOLLOWED)
    drift = evaluate(replace(KnowledgeBase.load(model), counts=()), cohort(1)).drift
    assert (drift["p_value"] > 0.5).all()


def test_the_scorecard_is_reached_from_the_package():
    code = "import steelyard; print(steelyard.export.scorecard.__name__)"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert ran.stdout == "scorecard\n"


@pytest.mark.parametrize(
    ("added", "cause"),
    [
        ("Died", "'died' is the target"),
        ("months", "'months' is the time or exposure"),
        ("share", "'share' is the weight"),
    ],
)
def test_a_column_with_another_role_cannot_be_added(cli, fit, save, model, added, cause):
    fit(cohort(), *FOLLOWED)
    new, output = save(cohort(1).assign(share=2)), model.with_name("edited.json")
    outcome = cli("edit", model, new, "--weights", "share", "--add", added, "-o", output)
    assert (outcome.status, cause in outcome.err, output.exists()) == (2, True, False)
