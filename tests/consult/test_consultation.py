import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard import InputError, KnowledgeBase
from steelyard.consult import Consultation, _bounds
from steelyard.knowledge import Gap, Graded, Interval, Levels, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.tables import Field, Kind
from tests.strategies import bases_with_rows, knowledge_bases, probes

AGE, CHOL = Field("age", Kind.NUMBER), Field("chol", Kind.NUMBER)
PAIN = Field("pain", Kind.CATEGORY, ("mild", "none", "severe"))
SEVERE = Levels(PAIN, ("severe",))


def two_classes(base, *rules, **options):
    made = [Rule(conditions, (0, weight)) for *conditions, weight in rules]
    return KnowledgeBase(("no", "yes"), (0, base), made, **options)


def risk_range(case):
    return pytest.approx([case.outlook.low[1], case.outlook.high[1]])


def risks(*log_odds):
    return [1 / (1 + np.exp(-value)) for value in log_odds]


@pytest.mark.parametrize("largest_table", [2**20, 8, 1])
@given(bases_with_rows(n_rows=60), st.lists(st.booleans(), min_size=5, max_size=5))
def test_the_outlook_holds_whatever_the_other_columns_are(monkeypatch, largest_table, pair, knows):
    monkeypatch.setattr(_bounds, "_LARGEST_TABLE", largest_table)
    kb, frame = pair
    case = Consultation(kb)
    for field in itertools.compress(kb.fields, knows):
        case.answer(field.name, frame[field.name][0])
        frame[field.name] = frame[field.name].iloc[[0] * len(frame)].array
    probabilities = kb.predict_proba(kb.conform(frame))
    assert (probabilities >= case.outlook.low - 1e-9).all()
    assert (probabilities <= case.outlook.high + 1e-9).all()
    assert set(kb.decide(probabilities)[is_clear(kb, probabilities)]) <= set(case.outlook.decisions)


def is_clear(kb, probabilities):
    ranked = np.sort(kb.losses.risks(probabilities) if kb.losses else -probabilities)
    return ranked[:, 1] - ranked[:, 0] > 1e-9


@given(knowledge_bases(max_rules=6, max_columns=3))
def test_leads_are_those_found_by_trying_every_answer(kb):
    def answers(field):
        values = probes(kb, field) + ([-5e-324, 5e-324] if field.kind is Kind.NUMBER else [])
        return list(dict.fromkeys(values))

    rows = list(itertools.product(*map(answers, kb.fields)))
    scores = np.log(kb.predict_proba(pd.DataFrame(rows, columns=[f.name for f in kb.fields])))
    expected = (scores[:, :, None] - scores[:, None, :]).max(axis=0)
    # The dates tried come no closer to a cut than a second.
    np.testing.assert_allclose(Consultation(kb).outlook.leads, expected, atol=1e-3)


@settings(max_examples=20)
@given(bases_with_rows(n_rows=60), st.booleans())
def test_a_consultation_ends_with_the_librarys_result(pair, exhaustive):
    kb, frame = pair
    case, expected = Consultation(kb), kb.predict_proba(frame[:1])
    while field := case.next_question(exhaustive):
        case.answer(field.name, frame[field.name][0])
    assert case.outlook.is_settled
    assert case.outlook.decisions[0] == kb.decide(expected)[0] or not is_clear(kb, expected)[0]
    if exhaustive:
        np.testing.assert_allclose([case.outlook.low, case.outlook.high], [expected[0]] * 2)


def test_rules_that_exclude_each_other_do_not_both_count():
    kb = two_classes(-1, (Interval(AGE, 60), SEVERE, 2), (Interval(AGE, high=20), 3))
    assert risks(-1, 2) == risk_range(Consultation(kb))


def test_dont_know_is_not_missing():
    case = Consultation(two_classes(-1, (Gap(AGE), 2), (Graded(AGE, 40, 70), -1)))
    case.skip("age")
    assert risks(-2, 1) == risk_range(case)
    assert case.outlook.decisions == ("no", "yes")
    assert case.next_question() is None
    case.answer("age", None)
    assert risks(1, 1) == risk_range(case)


def test_it_stops_when_no_answer_could_change_the_decision():
    case = Consultation(two_classes(-1, (Interval(CHOL, 6), -0.5), (SEVERE, 3)))
    assert case.next_question() == PAIN
    case.answer("Pain", "SEVERE")
    assert risks(1.5, 2) == risk_range(case)
    assert case.next_question() is None
    assert case.next_question(exhaustive=True) == CHOL
    assert case.undo() == PAIN
    assert risks(-1.5, 2) == risk_range(case)


def test_losses_move_the_point_at_which_it_stops():
    rule = (SEVERE, 2)
    assert Consultation(two_classes(-3, rule)).next_question() is None
    costly = two_classes(-3, rule, losses=make_losses(5, ("no", "yes")))
    assert Consultation(costly).next_question() == PAIN


def test_a_tie_is_settled_for_the_first_class():
    assert Consultation(two_classes(0, (SEVERE, -1))).outlook.decisions == ("no",)
    assert Consultation(two_classes(0, (SEVERE, 1))).outlook.decisions == ("no", "yes")


def test_a_column_is_not_asked_once_its_rules_are_ruled_out():
    case = Consultation(two_classes(-1, (SEVERE, Interval(AGE, 60), 3)))
    case.answer("pain", "mild")
    assert case.next_question(exhaustive=True) is None


def test_information_matches_a_hand_calculation():
    rule = Rule([Interval(AGE, 60)], (0, np.log(81)), counts=(5, 45))
    kb = KnowledgeBase((0, 1), (0, -np.log(9)), [rule], counts=(50, 50))
    entropy = -(0.1 * np.log2(0.1) + 0.9 * np.log2(0.9))
    assert Consultation(kb).information() == {AGE: pytest.approx(1 - entropy)}


def test_a_common_finding_is_asked_before_a_heavier_rare_one():
    rules = [Rule([Interval(AGE, 99)], (0, 4), (0, 2)), Rule([SEVERE], (0, 2), (150, 350))]
    kb = KnowledgeBase((0, 1), (0, -1), rules, counts=(500, 500))
    assert Consultation(kb).next_question() == PAIN


def test_a_bad_answer_changes_nothing():
    case = Consultation(two_classes(-1, (Interval(AGE, 60), 3)))
    with pytest.raises(InputError, match="old"):
        case.answer("age", "old")
    with pytest.raises(InputError, match="Did you mean 'age'"):
        case.answer("agee", 3)
    assert case.undo() is None


def test_thousands_of_tangled_rules():
    rng = np.random.default_rng(0)
    fields = [Field(f"x{at}", Kind.CATEGORY, ("a", "b", "c")) for at in range(25)]
    rules = [
        Rule([Levels(f, ("abc"[rng.integers(3)],)) for f in used], rng.normal(size=3))
        for used in itertools.combinations(fields, 3)
    ]
    kb, row = KnowledgeBase((0, 1, 2), (0, 0, 0), rules), {field.name: "a" for field in fields}
    case, expected = Consultation(kb), kb.predict_proba(row)[0]
    assert case.next_question() in fields
    for at, name in enumerate(row, 1):
        case.answer(name, "a")
        if at % 5 == 0:
            assert (case.outlook.low - 1e-9 <= expected).all()
            assert (case.outlook.high + 1e-9 >= expected).all()
    assert case.outlook.decisions == (expected.argmax(),)
