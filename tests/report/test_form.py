"""The form that scores a case, as browsers show it."""

import io
import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings

from steelyard import KnowledgeBase, read_table
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS
from steelyard.knowledge import Graded, Interval, Levels, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.knowledge.factors import own_conditions
from steelyard.knowledge.links import Log
from steelyard.knowledge.spelling import format_value
from steelyard.knowledge.tallies import Tally
from steelyard.report._form import form_model
from steelyard.report.page import render
from steelyard.tables import Field, Kind, conform_table
from steelyard.tables.notation import Notation
from tests.consult.models import with_link
from tests.export.models import LEVELS, LINKS
from tests.report import test_page
from tests.report.browsers import Chromium
from tests.report.test_page import AWKWARD
from tests.strategies import bases_with_rows

frame, study, report = test_page.frame, test_page.study, test_page.report  # fixtures

# Types each row's cells, choosing a level by its text as a person would, and reads the answer.
FILL_IN = """([rows, confirm]) => rows.map(cells => {
    const all = selector => [...document.querySelectorAll(selector)];
    const texts = selector => all(selector).map(found => found.textContent);
    cells.forEach((text, position) => {
        const input = document.getElementById(`field-${position}`);
        const level = [...(input.options ?? [])].find(option => option.textContent === text);
        input.value = text === null ? "missing" : input.options ? level?.value ?? "other" : text;
        input.dispatchEvent(new Event("input", {bubbles: true}));
    });
    const asked = all("label:not([hidden]) > [type=checkbox]");
    if (confirm) asked.forEach(box => box.click());
    return {
        outputs: JSON.parse(document.getElementById("result").dataset.outputs ?? "null"),
        lines: texts("#result p"),
        action: texts(".action").join(),
        caution: texts(".caution").join(),
        notes: texts("[id^=note-]"),
        asked: asked.length,
        rules: texts("#applied tbody .number").map(Number),
        values: texts("#applied tbody .value"),
        weights: texts("#applied tbody td:first-of-type"),
    };
})"""

UNSHRUNK = settings(phases=[Phase.generate])  # to shrink a failure in a browser takes minutes

AGE = Field("age", Kind.NUMBER, usual=(20, 90))
PAIN = Field("<b>pain", Kind.CATEGORY, ("mild", "</script><s>severe"))
CLINIC = KnowledgeBase(
    ("ill", "well"),
    (-2, 0),
    [
        Rule([Graded(AGE, 40, 80)], (0.5, 0), shares=[0.5]),
        Rule([Levels(PAIN, PAIN.levels[1:])], (2, 0)),
    ],
    target="<u>y",
    event=0,
)
CASE = ["60", PAIN.levels[1]]


@pytest.fixture
def chromium(page):
    return Chromium(page)


@pytest.fixture
def show(tmp_path):
    """Open a model's form, in the report's style."""
    style = render("page.css")

    def open_form(window, kb, width=1000):
        levels = {field.name: field.levels for field in kb.fields}
        form = render("form.html", model=form_model(kb, levels))
        head = '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>Form</title>'
        text = f"{head}<style>{style}</style><main><h1>Form</h1>{form}</main>"
        (path := tmp_path / "form.html").write_text(text, "utf-8")
        window.open(path, width)

    return open_form


def fill_in(window, *rows, confirm=False):
    return window.run(FILL_IN, [rows, confirm])


def typed(kb, frame):
    """The rows as a person would enter them. Codes for a gap are typed as they stand."""

    def spell(column):
        field, texts = column.field, [*column.field.levels, "unseen level"]
        return [
            None if gap else texts[value] if field.kind.has_levels else format_value(field, value)
            for value, gap in zip(column.values, column.is_missing, strict=True)
        ]

    as_given = [f if f.kind.has_levels else replace(f, missing=()) for f in kb.fields]
    columns = list(map(spell, conform_table(frame, as_given)))
    return [[cells[row] for cells in columns] for row in range(len(frame))]


def by_factor(kb):
    """With a made-up case in each cell. Ordered columns are as if their rules were added later."""
    own = {f: () if f.kind is Kind.ORDERED else own_conditions(kb, f) for f in kb.fields}
    tallies = (Tally.of(field, conditions) for field, conditions in own.items())
    counted = (t.counting(np.ones((t.n_cells, len(kb.classes) or 3))) for t in tallies)
    return replace(kb, tallies=tuple(counted))


@settings(UNSHRUNK)
@given(bases_with_rows())
def test_the_form_agrees_with_python_on_every_row(chromium, show, pair):
    kb, frame = pair
    table, expected = kb.conform(frame), kb.predict_proba(frame)
    show(chromium, kb)
    answers = fill_in(chromium, *typed(kb, frame), confirm=True)
    np.testing.assert_allclose([a["outputs"] for a in answers], expected, atol=1e-12)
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


@pytest.mark.parametrize("name", LINKS)
@settings(UNSHRUNK, max_examples=4)
@given(bases_with_rows().filter(lambda pair: len(pair[0].rules) > 3))
def test_every_outcome_adds_up_by_factor_as_in_python(chromium, show, name, pair):
    kb, frame = by_factor(with_link(pair[0], name)), pair[1]
    show(chromium, kb)
    answers = fill_in(chromium, *typed(kb, frame), confirm=True)
    np.testing.assert_allclose([a["outputs"] for a in answers], kb.outputs(frame), atol=1e-12)
    for answer, (_, steps) in zip(answers, kb.explain(frame, "factor").groupby("row"), strict=True):
        joint = {"": "yes"}
        values = [re.sub(r"applies \d+%", "in part", joint.get(v, v)) for v in answer["values"][1:]]
        assert values == steps["value"].tolist()[1:]
        assert list(map(float, answer["weights"])) == pytest.approx(
            list(steps["weight"]), abs=0.051
        )


def test_each_outcome_is_worded_with_the_librarys_figures(window, show):
    def lines(outcome, *exposure, **changes):
        show(window, replace(with_link(CLINIC, outcome), **changes))
        return fill_in(window, [*CASE, *exposure])[0]["lines"]

    row = {AGE.name: 60, PAIN.name: CASE[1]}
    risks = with_link(CLINIC, "time").predict_risk(row, [5, 2, 8])[0]
    assert lines("time") == [
        f"{risks[0]:.0%} risk of <u>y by years = 5",
        f"{risks[1]:.0%} by years = 2",
        f"{risks[2]:.1%} by years = 8",
    ]
    assert lines("number") == ["0.25 mean of <u>y", "-2.22 to 2.72 90% prediction interval"]
    rate = "1.28 mean count of <u>y per unit of years"
    assert lines("count", "2,5") == [rate, "3.21 expected with years = 2.5"]
    assert [a["lines"] for a in fill_in(window, [*CASE, ""], [*CASE, "0"])] == [
        [rate],
        ["Correct or confirm: years."],
    ]
    assert lines("count", fitted_link=Log(ceiling=1.2)) == ["1.20 mean count of <u>y"]
    chances = with_link(CLINIC, "ordered").predict_proba(row)[0]
    each = [f"{chance:.0%} {level}" for chance, level in zip(chances, LEVELS, strict=True)]
    assert lines("ordered") == [*each, "Likeliest: mid"]


def test_the_threshold_stands_beside_the_decision(chromium, show):
    show(chromium, replace(CLINIC, losses=make_losses({"ill": 4}, CLINIC.classes)))
    assert "20.0%" in fill_in(chromium, CASE)[0]["lines"][1].partition("Decision: ill")[2]


def number(decimal="", unit="", usual=None):
    separator = {".": ",", ",": ";", "": ""}[decimal]
    return Field("x", Kind.NUMBER, usual=usual, notation=Notation(unit, decimal, separator))


def date(order):
    return Field("x", Kind.DATE, notation=Notation(day_order=order))


def straight(field):
    """A model whose mean is the value itself."""
    rule = Rule([Graded(field, -(2**19), 2**21 - 2**19)], [2**21])
    return KnowledgeBase((), [-(2**19)], [rule], fitted_link=LINKS["number"][1])


# For each column, texts that are read, and texts that are refused.
NOTATIONS = [
    (
        number(),
        [
            "1.600",
            "1 600",
            "1\u202f600,5",
            "1'600",
            "61,5",
            "0,600",
            "−3",
            "+.5",
            "5.",
            "1e3",
            "６１",
        ],
        ["25,000", "0x10", "1,2,3", "16 00", "1..2", "--5", "1e999", "inf", "154 lb", "85%", "<5"],
    ),
    (number("."), ["1,600", "1.600", "1,600.25", "1,23,456", "61,5", "1.234,5"], ["1,60.5"]),
    (number(",", "kg"), ["1.600", "1,600", "70,5 kg", "70.5кг", "1.234.567"], ["154 lb", "5 g"]),
    (number(",", "$"), ["$1,600", "-$5", "$-5", "5 USD"], ["€5", "-$-5"]),
    (number(".", "µmol/L"), ["88 umol/l", "88μmol/L"], ["1 mg/dL"]),
    (number(".", "%"), ["85%", "85", "0.85 %"], ["85‰"]),
    (date("dmy"), ["01/02/2024", "1.2.2024", "03/25/2024", "2024/2/1"], ["30/02/2024", "1/2/24"]),
    (date("mdy"), ["01/02/2024", "1.2.2024", "1-2-2024 9:30"], ["2024-02-01 24:00", "03.25.2024"]),
    (date("ymd"), ["2024/02/01"], ["25/03/2024", "25.03.0024"]),
    (date(""), ["25/03/2024", "02/02/2024", "2024-02-01T09:30:15"], ["01/02/2024", "2021-02-30"]),
]


def test_boxes_read_as_the_file_reader_does(window, show):
    for field, read, refused in NOTATIONS:
        show(window, kb := straight(field))
        answers = fill_in(window, *([text] for text in read + refused))
        for text, answer in zip(read, answers, strict=False):
            separator = field.notation.separator or "\t"
            file = io.BytesIO(f'x{separator}y\n"{text}"{separator}a\n'.encode())
            expected = kb.predict(
                read_table(file, separator=separator, header_row=1, fields=[field])
            )
            assert answer["outputs"] == pytest.approx(expected, abs=1e-8), text
        for text, answer in zip(refused, answers[len(read) :], strict=True):
            assert (answer["outputs"], answer["asked"]) == (None, 0), text
            assert "Type " in answer["notes"][0]


def test_the_readers_words_for_a_gap_are_gaps(chromium, show):
    show(chromium, straight(replace(number(), missing=("refused", "-999"))))
    # The rest are what spreadsheets and databases write, and nobody types.
    words = [word for word in MEASUREMENT_MISSING_MARKERS if word[0] not in "#\\"]
    for answer in fill_in(chromium, *([word] for word in [*words, "#N/A", "refused", "-999,0"])):
        assert answer["notes"] == ["Read as not known."] and "x is unknown" in answer["caution"]


@pytest.mark.parametrize(
    ("field", "text", "note", "value"),
    [
        (number(usual=(20, 90)), "450", "Outside the usual range.", 450),
        (number(".", usual=(0, 9000)), "1.600", "Read as 1.6. It could also mean 1600.", 1.6),
        (number(",", "kg", (40, 130)), "70.500", "Read as 70500 kg. Outside the usual", 70500),
        (number(".", "%", (0, 100)), "0.85", "Read as 0.85 %. It counts as a percentage", 0.85),
    ],
)
def test_a_doubtful_value_waits_to_be_confirmed(chromium, show, field, text, note, value):
    show(chromium, straight(field))
    (waiting,), (confirmed,) = fill_in(chromium, [text]), fill_in(chromium, [text], confirm=True)
    assert waiting["outputs"] is None and waiting["notes"][0].startswith(note)
    assert confirmed["outputs"] == pytest.approx([value])


def test_the_keyboard_alone_fills_in_confirms_and_clears(window, show):
    show(window, CLINIC)
    assert not window.run("() => navigator.onLine")
    assert "%" not in window.text(".answer")
    window.press("Tab", *"450")
    assert window.text(".answer").strip() == "Correct or confirm: age."
    window.press("Tab", " ")
    assert window.text(".headline b") == "18%" and "age is outside" in window.text(".caution")
    window.press("Tab", "ArrowDown", "ArrowDown")
    assert window.text(".headline b") == "62%"
    window.run("() => document.getElementById('field-0').focus()")
    window.press("0", "Enter")  # another value needs another confirmation
    assert "%" not in window.text(".answer")
    window.press("Tab", "Tab", "Tab", "Enter")
    window.run("() => new Promise(done => setTimeout(done, 50))")
    assert window.text(".answer").startswith("Fill in") and window.text("#note-0") == ""


SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll(".scoring :not(option)")]
    .map(found => parseFloat(getComputedStyle(found).fontSize)))"""


def test_a_crowded_form_is_accessible_and_fits_a_phone(window, show):
    mass = replace(number(",", "kg", (40, 130)), name="Масса_тела_при_поступлении_в_стационар" * 2)
    seen, classes = replace(date("dmy"), name="seen"), [f"<i>class {n}" for n in range(12)]
    conditions = [Interval(AGE, 60), Interval(mass, 70), Interval(seen, 0), Levels(PAIN, ("mild",))]
    weights = np.random.default_rng(0).normal(size=(4, 12))
    rules = [Rule([condition], own) for condition, own in zip(conditions, weights, strict=True)]
    show(window, by_factor(KnowledgeBase(classes, [0] * 12, rules)), width=390)
    assert window.text("#hint-1") == "in kg, usually 40 to 130"
    assert window.text("#hint-2") == "DD/MM/YYYY"
    (bad,) = fill_in(window, ["450", "154 lb", "soon", "mild"])
    assert bad["lines"] == [f"Correct or confirm: age, {mass.name}, seen."]
    assert bad["notes"][1:3] == ["Type a number in kg.", "Type a date such as 2024-03-01."]
    assert window.violations() == []
    (good,) = fill_in(window, ["450", "70,5", "1/2/2024", CASE[1]], confirm=True)
    assert sorted(line.partition("% ")[2] for line in good["lines"][:12]) == sorted(classes)
    assert window.violations() == []
    assert window.run("() => [innerWidth, document.documentElement.scrollWidth <= 390]") == [
        390,
        True,
    ]
    assert window.run(SMALLEST_TEXT) >= 12
    assert window.run("() => document.querySelectorAll('i, s, label b').length") == 0
    window.run("() => document.querySelector('label').remove()")  # the check itself can fail
    assert any(found.startswith("label") for found in window.violations())


def test_the_form_in_a_report_scores_a_typed_case(page, report, study):
    page.goto(report.as_uri())
    case = {"age": 61.5, "<i>ward</i>": AWKWARD[0], "doctor": "new", "income": None, "seen": None}
    page.get_by_role("textbox", name="age").press_sequentially("61,5")
    page.get_by_role("combobox", name="ward").select_option(label=AWKWARD[0])
    page.get_by_role("combobox", name="doctor").select_option("other")
    shown = json.loads(page.get_attribute("#result", "data-outputs"))
    assert shown == pytest.approx(study.knowledge_base.predict_proba(pd.DataFrame([case]))[0])
    assert "Reference case" in page.inner_text("#applied")
    page.get_by_role("button", name="Clear").click()
    page.wait_for_selector(".untouched")
