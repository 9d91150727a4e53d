"""Times to an event, numbers, counts and ordered levels, in `predict` and in every export."""

import io
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from steelyard.export import write_rules
from steelyard.knowledge.decisions import make_losses
from steelyard.knowledge.links import Log
from tests.export.models import LEVELS, LINKS, ROWS, model
from tests.export.test_agreement import assert_agrees

ADDED = {
    "ordered": ["prediction", "p_low", "p_mid", "p_high", "caution"],
    "time": ["prediction", "risk_by_2", "risk_by_5", "risk_by_8", "caution"],
    "number": ["prediction", "prediction_low", "prediction_high", "caution"],
    "count": ["prediction", "caution"],
}


@pytest.fixture
def predict(cli, tmp_path):
    def run(kb, rows, *options):
        kb.save(tmp_path / "model.json")
        return cli("predict", tmp_path / "model.json", "-", *options, stdin=rows)

    return run


def read(outcome):
    return pd.read_csv(io.StringIO(outcome.out), dtype={"caution": str}).fillna({"caution": ""})


@pytest.mark.parametrize("outcome", LINKS)
@pytest.mark.parametrize("scale", [1, 2000])
def test_every_link_agrees_even_at_extreme_totals(engine, outcome, scale):
    assert_agrees(engine, model(outcome, scale), ROWS[::3])


def test_ordered_levels_with_losses_and_counts_without_a_ceiling(engine):
    assert_agrees(
        engine, replace(model("ordered"), losses=make_losses({"mid": 3}, LEVELS)), ROWS[::3]
    )
    assert_agrees(engine, replace(model("count", 500), fitted_link=Log()), ROWS[::3])


@pytest.mark.parametrize("outcome", LINKS)
def test_predict_and_sql_add_the_same_columns(predict, sqlite, outcome):
    def command(kb, rows):
        return read(predict(kb, rows.to_csv(index=False)))

    for engine in (command, sqlite):
        assert list(engine(model(outcome), ROWS)) == [*ROWS, *ADDED[outcome]]
    assert_agrees(command, model(outcome), ROWS)


def test_a_count_is_expected_over_its_exposure(predict):
    rows = "age;town;pain;Years\n25;Ayr;none;2,5\n25;Ayr;none;\n25;Ayr;none;0\n"
    scored = read(predict(model("count"), rows))
    assert list(scored)[-3:] == ["prediction", "expected", "caution"]
    np.testing.assert_allclose(scored["expected"], np.array([2.5, np.nan, 0]) * math.exp(-0.7))
    assert "'Years' cannot be -1" in predict(model("count"), rows + "25;Ayr;none;-1\n").err


def test_another_horizon(cli, predict, tmp_path):
    kb, rows = model("time"), "age,town,pain\n25,Ayr,none\n"
    risk = read(predict(kb, rows, "--horizon", 3.5))["prediction"][0]
    assert risk == pytest.approx(1 - math.exp(-0.65 * math.exp(-0.7)))
    query = cli("export", tmp_path / "model.json", "-f", "sql", "--horizon", 3.5).out
    assert query == kb.at_horizon(3.5).to_sql("data")
    assert "The prediction is the risk by years = 3.5." in query
    assert "beyond the follow-up" in predict(kb, rows, "--horizon", 10).err
    assert "has a horizon" in predict(model("number"), rows, "--horizon", 1).err


def test_a_flat_spreadsheet_holds_the_baseline(tmp_path):
    write_rules(model("time"), tmp_path / "rules.csv")
    weights = pd.read_csv(tmp_path / "rules.csv", index_col="rule")["weight"]
    assert weights["Only for the risk by years = 8"] == pytest.approx(math.log(1.9))
