"""Consulting a model of ordered levels, a time to an event, a number or a count."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard import InputError, KnowledgeBase
from steelyard.consult import Consultation
from steelyard.knowledge import Graded, Interval, Levels, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.tables import Field, Kind
from tests.consult.models import with_link
from tests.export.models import LINKS
from tests.strategies import bases_with_rows, knowledge_bases, probes

AGE, CHOL = Field("age", Kind.NUMBER), Field("chol", Kind.NUMBER)
PAIN = Field("pain", Kind.CATEGORY, ("mild", "severe"))
CLINIC = KnowledgeBase(
    (0, 1),
    (-2, 0),
    [
        Rule([Graded(AGE, 40, 80)], (0.5, 0), shares=[0.5]),
        Rule([Levels(PAIN, ("severe",))], (2, 0)),
        Rule([Interval(CHOL, 6)], (1e-4, 0)),
    ],
    target="y",
)


@settings(max_examples=15)
@given(knowledge_bases(max_rules=6, max_columns=3))
def test_the_range_is_that_found_by_trying_every_answer(rules):
    def answers(field):
        values = probes(rules, field) + ([-5e-324, 5e-324] if field.kind is Kind.NUMBER else [])
        return list(dict.fromkeys(values))

    rows = list(itertools.product(*map(answers, rules.fields)))
    table = rules.conform(pd.DataFrame(rows, columns=[f.name for f in rules.fields]))
    for name in LINKS:
        kb = with_link(rules, name)
        outlook, outputs = Consultation(kb).outlook, kb.outputs(table)
        assert (outlook.low - 1e-9 <= outputs).all() and (outputs <= outlook.high + 1e-9).all()
        # No case need lie at the peak of a middle level's chance.
        exact = [0, -1] if name == "ordered" else [0]
        # The dates tried come no closer to a cut than a second.
        assert outlook.low == pytest.approx(outputs.min(axis=0), rel=1e-3, abs=1e-3)
        assert outlook.high[exact] == pytest.approx(outputs.max(axis=0)[exact], rel=1e-3, abs=1e-3)
        assert name != "ordered" or set(kb.decide(outputs)) <= set(outlook.decisions)


@pytest.mark.parametrize("seed", range(8))
def test_along_a_slope_the_levels_and_decisions_are_those_that_occur(seed):
    rng, link = np.random.default_rng(seed), LINKS["ordered"][1]
    losses = make_losses(rng.random((5, 3)), link.classes, list("abcde")) if seed % 2 else None
    rule, base = Rule([Graded(AGE, 0, 1)], [rng.uniform(1, 6)]), [rng.uniform(-4, 0)]
    kb = KnowledgeBase(link.classes, base, [rule], losses=losses, fitted_link=link)
    chances, outlook = kb.outputs({"age": np.linspace(0, 1, 2001)}), Consultation(kb).outlook
    assert outlook.high == pytest.approx(chances.max(axis=0), abs=1e-6)
    assert set(outlook.decisions) == set(kb.decide(chances))


@settings(max_examples=10)
@given(bases_with_rows(n_rows=1), st.booleans())
def test_a_consultation_ends_with_the_librarys_result(pair, exhaustive):
    rules, frame = pair
    for name, (_, link) in LINKS.items():
        kb = with_link(rules, name)
        case, (expected,) = Consultation(kb), kb.outputs(frame)
        while field := case.next_question(exhaustive):
            case.answer(field.name, frame[field.name][0])
        if link.outcome.has_levels:
            assert case.outlook.decisions == tuple(kb.predict(frame))
        else:
            assert link.format(case.outlook.low[0]) == link.format(expected[0])
        if exhaustive:
            np.testing.assert_allclose([case.outlook.low, case.outlook.high], [expected] * 2)


@pytest.mark.parametrize("name", LINKS)
def test_the_weightiest_question_comes_first(name):
    gains = Consultation(with_link(CLINIC, name)).information()
    assert gains[PAIN] > gains[AGE] > gains[CHOL] >= 0


def test_information_matches_a_hand_calculation():
    halves = [Rule([Interval(f, 0)], [w], shares=[0.5]) for f, w in ((AGE, 1e-9), (CHOL, 2e-9))]
    gains = Consultation(
        KnowledgeBase((), [0], halves, fitted_link=LINKS["number"][1])
    ).information()
    assert gains == pytest.approx({AGE: 0.2, CHOL: 0.8}, abs=1e-3)
    low, high = np.log(-np.log([0.9, 0.1]))  # risks of 10% and 90%
    rule = Rule([Interval(AGE, 60)], [high - low], counts=(5, 45))
    kb = KnowledgeBase((0, 1), [low], [rule], counts=(50, 50), fitted_link=LINKS["time"][1])
    entropy = -(0.1 * np.log2(0.1) + 0.9 * np.log2(0.9))
    assert Consultation(kb).information() == {AGE: pytest.approx(1 - entropy)}


@pytest.fixture
def consult(cli, tmp_path):
    def run(name, *options, typed=""):
        (with_link(CLINIC, name) if name in LINKS else CLINIC).save(tmp_path / "model.json")
        return cli("consult", tmp_path / "model.json", *options, stdin=typed)

    return run


UNMOVED = "No value of chol could change the {}, to the digits shown.\n"


@pytest.mark.parametrize(
    ("name", "opening", "ending"),
    [
        (
            "time",
            "Risk of y by years = 5: 13% to 81%",
            "by years = 5: 72%\n  by years = 2: 32%\n  by years = 8: 91.3%\n"
            + UNMOVED.format("risk"),
        ),
        (
            "number",
            "Mean of y: -2.00 to 0.50",
            "y: 0.25\n  90% prediction interval: -2.22 to 2.72\n" + UNMOVED.format("mean"),
        ),
        (
            "count",
            "Mean count of y per unit of years: 0.135 to 1.65",
            "years: 1.28\n" + UNMOVED.format("rate"),
        ),
        (
            "ordered",
            "Probabilities: low 27% to 82%;",
            "Decision: mid\nNo value of chol could change it.\n",
        ),
    ],
)
def test_a_whole_consultation(consult, name, opening, ending):
    out = consult(name, typed="severe\n60\n").out
    assert opening in out.partition("pain?")[0]
    assert out.endswith(ending) and "chol?" not in out


def test_another_horizon_gives_the_librarys_risk(consult):
    row = {"pain": "severe", "age": 60, "chol": 5}
    ((risk,),) = with_link(CLINIC, "time").predict_risk(row, [3])
    assert f"years = 3: {risk:.0%}\n" in consult("time", "--horizon", 3, typed="s\n60\n").out


def test_a_threshold_stops_it_early(consult):
    out = consult("time", "--threshold", 0.3, typed="mild\n").out
    assert out.endswith("Decision: below 0.3\nNo value of age, chol could change it.\n")
    assert "Undecided: below, or at or above 0.3." in consult("time", "--threshold", 0.3).out
    exact = replace(with_link(CLINIC, "number"), rules=())
    assert Consultation(exact, threshold=-2).outlook.decisions == ("at or above",)


def test_what_is_not_known_is_scored_as_a_blank_or_left_as_a_range(consult):
    out = consult("number", typed="severe\n?\nquit\n").out
    assert "Mean of y: 0.25\n" in out and out.endswith("value:\n  Mean of y: 0.00 to 0.50\n")
    assert consult("number", typed="s\n").out.endswith("-2.47 to 2.97\nIt depends on age, chol.\n")


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [
        ("time", ["--horizon", 12], "beyond the follow-up"),
        ("time", ["--horizon", 0], "horizon"),
        ("number", ["--horizon", 3], "Only a model of the time"),
        ("time", ["--threshold", 10], "between 0 and 1"),
        ("count", ["--threshold", -1], "must be a rate"),
        ("classes", ["--threshold", 0.5], "losses"),
    ],
)
def test_bad_options_are_refused(consult, name, options, error):
    outcome = consult(name, *options)
    assert (outcome.status, outcome.out) == (2, "") and error in outcome.err


def test_a_threshold_is_a_number():
    with pytest.raises(InputError, match="threshold"):
        Consultation(with_link(CLINIC, "number"), "3")
