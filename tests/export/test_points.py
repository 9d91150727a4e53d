from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss, roc_auc_score

from steelyard import InputError, KnowledgeBase
from steelyard.errors import collect_notices
from steelyard.export import points_card
from steelyard.knowledge import Graded, Interval, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.knowledge.links import Identity
from steelyard.knowledge.rules import conjunction_degree
from steelyard.knowledge.spelling import quote
from steelyard.tables import Field, Kind
from tests.export.models import LINKS, ROWS, model
from tests.strategies import bases_with_rows

AGE, CHOL = Field("age", Kind.NUMBER), Field("chol", Kind.NUMBER)
CLASSES = ("no", "yes")


def two_rules(first, second, base=-1, **options):
    rules = [Rule([Interval(AGE, 60)], (0, first)), Rule([Interval(CHOL, 6)], (0, second))]
    return KnowledgeBase(CLASSES, (0, base), rules, **options)


def totals_by_hand(card, frame):
    """Points added up from the card's text alone."""
    table, totals = card.original.conform(frame), np.zeros((len(frame), 1), int)
    for text, *points in card.points().itertuples(index=False):
        applies = np.ones(len(frame), bool)
        for field in table.fields:
            if (words := f"{quote(field.name)} is missing or off the scale") in text.split(" AND "):
                applies &= np.isnan(table[field.name].as_numbers())
                text = " AND ".join(part for part in text.split(" AND ") if part != words)
        if text not in ("Start with", ""):
            applies &= conjunction_degree(card.original.parse(text), table)
        totals = totals + np.outer(applies, points)
    return totals


@given(bases_with_rows(max_rules=5), st.sampled_from([None, 1, 5, 100]))
def test_the_card_by_hand_is_within_its_stated_bound(pair, max_points):
    kb, frame = pair
    card = points_card(kb, max_points)
    totals, risks, by_card = (
        totals_by_hand(card, frame),
        card.risks(),
        card.rounded.predict_proba(frame),
    )
    if len(kb.classes) == 2:
        low, high = card.total_range
        assert low <= totals.min() <= totals.max() <= high
        found = np.interp(totals[:, 0], risks["total"], risks["risk"])
        np.testing.assert_allclose(found, by_card[:, kb.event], atol=0.0011)
    else:
        behind = totals.max(axis=1, keepdims=True) - totals
        shares = np.interp(behind, risks["behind"], risks["share"])
        np.testing.assert_allclose(shares / shares.sum(axis=1, keepdims=True), by_card, atol=0.004)
    assert np.abs(by_card - kb.predict_proba(frame)).max() <= card.largest_change + 1e-9
    assert "Rounding cannot move" in str(card)


def test_weights_in_simple_proportion_get_small_points():
    card = points_card(two_rules(2, -1))
    assert card.points()["points"].tolist() == [2, -1]
    assert card.risks()["total"].tolist() == [-1, 0, 1, 2]


def test_a_hand_worked_card():
    card = points_card(two_rules(2, 1, base=-1.5), max_points=2)
    assert (card.unit, card.largest_change) == (1, 0)
    assert card.risks()["risk"].tolist() == pytest.approx(
        [0.1824, 0.3775, 0.6225, 0.8176], abs=1e-4
    )
    assert card.risks()["decision"].tolist() == ["no", "no", "yes", "yes"]


def test_the_card_follows_the_event_and_the_losses():
    kb = two_rules(2, 1, base=-1.5, event=0, losses=make_losses(2, CLASSES))
    card = points_card(kb, max_points=2)
    assert card.points()["points"].tolist() == [-2, -1]
    assert card.risks()["decision"].tolist() == ["yes", "yes", "yes", "no"]


def test_a_graded_rule_becomes_bands():
    kb = KnowledgeBase(CLASSES, (0, 0), [Rule([Graded(AGE, 40, 70)], (0, 3))])
    assert points_card(kb, 3).points().to_numpy().tolist() == [
        ["45 <= age < 55", 1],
        ["55 <= age < 65", 2],
        ["age >= 65", 3],
    ]


def test_a_steep_slope_gets_more_bands():
    card = points_card(KnowledgeBase(CLASSES, (0, -5), [Rule([Graded(AGE, 0, 100)], (0, 10))]))
    assert len(card.points()) <= 20
    assert card.largest_error < 0.6


def test_graded_rules_on_one_column_share_its_bands():
    rules = [Rule([Graded(AGE, 60, 80)], (0, 2)), Rule([Graded(AGE, 30, 10)], (0, 2))]
    assert points_card(KnowledgeBase(CLASSES, (0, 0), rules), 2).points().to_numpy().tolist() == [
        ["age < 15", 2],
        ["15 <= age < 25", 1],
        ["65 <= age < 75", 1],
        ["age >= 75", 2],
    ]


def test_extreme_totals_share_a_line():
    text = str(points_card(two_rules(30, -30), max_points=30))
    assert " or less" in text
    assert " or more" in text
    assert len(text.splitlines()) < 45


def test_the_measured_cost_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(30, 90, 400), "chol": rng.uniform(3, 9, 400)})
    kb = two_rules(2, 0.6, base=-0.4)
    y = np.where(rng.random(400) < kb.predict_proba(X)[:, 1], "yes", "no")
    card = points_card(kb, max_points=1).measured(X, y)
    for name, scorer in (("rules", kb), ("card", card.rounded)):
        risk = scorer.predict_proba(X)[:, 1]
        expected = [roc_auc_score(y, risk), (scorer.predict(X) == y).mean(), log_loss(y, risk)]
        assert card.cost.measures[name].tolist() == pytest.approx(expected)
    assert card.cost.n_decisions_changed == ((X.age < 60) & (X.chol >= 6)).sum()


def test_rows_without_a_class_are_counted_and_left_out():
    card, X = points_card(two_rules(2, 1)), {"age": [70, 30, 30], "chol": [1, 1, 1]}
    with collect_notices() as notices:
        measures = card.measured(X, ["Yes", "no", None]).cost.measures
    assert measures.loc["accuracy", "card"] == 1
    assert "leaves out 1 row" in notices[-1]
    assert "On 3 rows" in str(card.measured(X))
    with pytest.raises(InputError, match="No row has"):
        card.measured(X, [1, 0, 0])
    with pytest.raises(InputError, match="3 rows but 1 label"):
        card.measured(X, ["no"])


@pytest.mark.parametrize("max_points", [0, 2.5, 10**6])
def test_bad_sizes_are_refused(max_points):
    with pytest.raises(InputError, match="from 1 to"):
        points_card(two_rules(2, 1), max_points)


@pytest.mark.parametrize("outcome", LINKS)
def test_other_outcomes_by_hand_are_within_the_stated_bound(outcome):
    kb = model(outcome)
    card, exact = points_card(kb), kb.outputs(ROWS)
    names = kb.link.output_names if outcome == "ordered" else [kb.link.noun]
    found = card.risks().set_index("total").loc[totals_by_hand(card, ROWS)[:, 0], names].to_numpy()
    np.testing.assert_allclose(found, card.rounded.outputs(ROWS))
    changes = np.abs(found - exact) / (exact if outcome == "count" else 1)
    assert 0 < changes.max() <= card.largest_change < 0.7
    assert card.measured(ROWS).cost.largest_change == pytest.approx(changes.max())


def test_a_card_for_a_number_is_the_same_in_any_unit():
    large = replace(model("number", 1e9), fitted_link=Identity(1.5e9))
    pd.testing.assert_frame_equal(
        points_card(large).points(), points_card(model("number")).points()
    )


@pytest.mark.parametrize(
    ("outcome", "y", "observed"),
    [
        ("time", "1,0,1,1", {"events": 2, "observed": 1 - 3 / 4 * 1 / 2}),
        ("count", "1,0,4,2", {"events": 7, "observed": 7 / 14}),
        ("number", "1,0,4,2", {"observed": 1.75}),
        ("ordered", "low,high,high,mid", {"n_low": 1, "n_high": 2}),
    ],
)
def test_each_total_shows_what_was_observed(cli, tmp_path, outcome, y, observed):
    model(outcome).save(path := tmp_path / "model.json")
    rows = {"age": 25, "town": "Ayr", "pain": "none", "years": [1, 2, 4, 7], "y": y.split(",")}
    command = ("export", path, "-f", "points", "--data", "-")
    typed = pd.DataFrame(rows).to_csv(index=False)
    assert "On 4 rows it moved" in cli(*command, stdin=typed).out
    cli(*command, "-o", tmp_path / "card.xlsx", stdin=typed)
    risks = pd.read_excel(tmp_path / "card.xlsx", "Risks", engine="openpyxl")
    (line,) = risks.query("cases > 0").to_dict("records")
    assert (line["total"], line["cases"]) == (0, 4)
    assert {name: line[name] for name in observed} == pytest.approx(observed)


def test_two_classes_are_counted_for_each_total():
    X = {"age": [70, 70, 30, 30, 30], "chol": [1, 1, 7, 1, 1]}
    card = points_card(two_rules(2, 1)).measured(X, ["yes", "no", "yes", "no", "no"])
    assert card.risks()[["cases", "events"]].to_numpy().tolist() == [[2, 0], [1, 1], [2, 1], [0, 0]]
