"""The form that scores a case, as a browser shows it."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from steelyard import KnowledgeBase
from steelyard.knowledge import Interval, Rule
from steelyard.knowledge.spelling import format_value
from steelyard.report.page import render_form
from steelyard.tables import Field, Kind, conform_table
from steelyard.tables.notation import Notation
from tests.report import test_page
from tests.report.test_page import AWKWARD
from tests.strategies import bases_with_rows

frame, study, report = test_page.frame, test_page.study, test_page.report  # fixtures

# Types each row's cells, choosing a level by its text as a person would, and reads the answer.
FILL_IN = """rows => rows.map(cells => {
    cells.forEach((text, position) => {
        const input = document.getElementById(`field-${position}`);
        const options = [...(input.options ?? [])].slice(1);
        const level = options.find(option => option.textContent === text)?.value ?? "other";
        input.value = text === null ? "" : input.options ? level : text;
    });
    document.getElementById("case").dispatchEvent(new Event("input"));
    return {
        probabilities: JSON.parse(document.getElementById("result").dataset.probabilities),
        action: document.querySelector(".action").textContent,
        caution: document.querySelector(".caution")?.textContent ?? "",
        rules: [...document.querySelectorAll("#applied tbody .number")].map(c => +c.textContent),
    };
})"""


def typed(column):
    """A column's cells as a person would enter them."""
    field = column.field
    texts = [*field.levels, "unseen level"]
    spell = (lambda v: texts[v]) if field.kind.has_levels else (lambda v: format_value(field, v))
    return [
        None if gap else spell(v) for v, gap in zip(column.values, column.is_missing, strict=True)
    ]


@given(bases_with_rows())
def test_the_form_agrees_with_python_on_every_row(page, pair):
    kb, frame = pair
    table = kb.conform(frame)
    page.set_content(render_form(kb, {field.name: field.levels for field in kb.fields}))
    # Numbers and dates are typed as they stand, be they codes for a gap.
    as_given = [f if f.kind.has_levels else replace(f, missing=()) for f in kb.fields]
    columns = [typed(column) for column in conform_table(frame, as_given)]
    answers = page.evaluate(FILL_IN, [[c[row] for c in columns] for row in range(len(frame))])
    expected = kb.predict_proba(frame)
    np.testing.assert_allclose([a["probabilities"] for a in answers], expected, atol=1e-12)
    risks = np.sort(kb.losses.risks(expected) if kb.losses else -expected)
    for row, (answer, action) in enumerate(zip(answers, kb.predict(frame), strict=True)):
        applying = [n for n, rule in enumerate(kb.rules, 1) if rule.degree(table)[row] > 0]
        said = re.sub(
            r" is (unknown|rare or unseen in training|outside the usual range)[;.]",
            ",",
            answer["caution"],
        )
        assert said.removeprefix("Caution: ").removesuffix(",") == kb.cautions(table)[row]
        assert answer["rules"] == [0, *applying]
        assert answer["action"] == str(action) or risks[row, 1] - risks[row, 0] < 1e-12


def test_typed_values_follow_the_models_notation(page):
    mass = Field("mass", Kind.NUMBER, usual=(40, 130), notation=Notation("kg", ","))
    page.set_content(
        render_form(KnowledgeBase((0, 1), (0, 0), [Rule([Interval(mass, 70)], (0, 1))]), {})
    )
    assert "in kg, usually 40 to 130" in page.inner_text("label")
    for text, note in [
        ("70,5 kg", ""),
        ("70.500", "outside the usual range"),
        ("154 lb", "needs a number such as 1200.5, in kg"),
    ]:
        page.fill("#field-0", text)
        assert page.inner_text("#note-0") == note


def test_typing_scores_the_case_and_doubtful_text_does_not(page, report, study):
    page.goto(report.as_uri())
    case = {"age": 61.5, "<i>ward</i>": AWKWARD[0], "doctor": "new", "income": None, "seen": None}
    page.get_by_role("textbox", name="age").press_sequentially("61,5")
    page.get_by_role("combobox", name="ward").select_option(label=AWKWARD[0])
    page.get_by_role("combobox", name="doctor").select_option("other")
    shown = json.loads(page.get_attribute("#result", "data-probabilities"))
    assert shown == pytest.approx(study.knowledge_base.predict_proba(pd.DataFrame([case]))[0])
    assert "IF age >= 60" in page.inner_text("#applied")
    for name, text in [("income", "25,000"), ("income", "0x10"), ("seen", "2021-02-30")]:
        page.get_by_role("textbox", name=name).fill(text)
        assert f"{name} needs a" in page.inner_text("#result")
        assert page.get_attribute("#result", "data-probabilities") is None
        page.get_by_role("button", name="Clear").click()
        page.wait_for_selector(".untouched")
