"""Whole pages, of a study of each outcome and of evaluations, on made-up rows with long names."""

import html
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from steelyard import (
    InputError,
    KnowledgeBase,
    OrdinalRuleClassifier,
    RuleClassifier,
    RuleRegressor,
    RuleSurvival,
    edit,
    evaluate,
    run_study,
)
from steelyard.report import _review, error, evaluation_text, page, rules

pytestmark = pytest.mark.filterwarnings("ignore::steelyard.Notice")

BEFORE, AFTER = (
    f"уровень холестерина липопротеинов низкой плотности при {when}"
    for when in ("поступлении", "выписке")
)
WARDS = [f"отделение неотложной кардиологической помощи номер {n}" for n in ("один", "два")]
# What a reader would see amiss: overflow, and plot text that is small, cut off or overprinted.
FAULTS = """() => {
  document.querySelectorAll("details").forEach(details => details.open = true);
  const box = node => node.getBoundingClientRect(), faults = [];
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls");
  for (const table of document.querySelectorAll("table"))
    if (box(table).right > box(table.closest("main")).right + 1) faults.push(table.innerText);
  for (const cell of document.querySelectorAll("td, th"))
    if (cell.scrollWidth > cell.clientWidth + 1) faults.push(`cut: ${cell.innerText}`);
  for (const svg of document.querySelectorAll("svg")) {
    const texts = [...svg.querySelectorAll("text")], whole = box(svg), boxes = texts.map(box);
    texts.forEach((text, at) => {
      const size = parseFloat(getComputedStyle(text).fontSize) * svg.getScreenCTM().a;
      const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
      const own = boxes[at], say = what => faults.push(`${what}: ${text.textContent}`);
      if (size < 10) say("small");
      if (shared(own, whole, "left", "right") < own.width - 3) say("cut");
      if (shared(own, whole, "top", "bottom") < own.height - 3) say("cut");
      const meets = b => shared(own, b, "left", "right") > 3 && shared(own, b, "top", "bottom") > 6;
      if (boxes.slice(0, at).some(meets)) say("overlaps");
    });
  }
  return faults;
}"""


def make_rows(kind, seed=0, n=400):
    rng = np.random.default_rng(seed)
    before, after, ward = *rng.normal(5, 1, (2, n)).round(1), rng.choice(WARDS, n)
    score = before - after + 1.5 * (ward == WARDS[0]) - 0.75
    noisy, wait = score + rng.logistic(size=n), rng.exponential(1000 * np.exp(-0.7 * score))
    leaves = rng.uniform(200, 3000, n)
    outcomes = {
        "classes": {"y": np.where(noisy > 0, "ill", "well")},
        "many": {"y": pd.qcut(noisy, 7, [f"диагноз {k}" for k in "абвгдеж"]).astype(str)},
        "time": {"y": (wait < leaves).astype(int), "days": np.minimum(wait, leaves)},
        "number": {"y": 250_000 + 30_000 * noisy},
        "count": {"y": rng.poisson(np.exp(0.5 * score))},
        "ordered": {"y": np.digitize(noisy, [-1.5, 0, 1.5])},
    }
    frame = pd.DataFrame({BEFORE: before, AFTER: after, "ward": ward, **outcomes[kind]})
    frame.loc[10:29, BEFORE] = np.nan
    return frame


@cache
def study_of(kind):
    model = {
        "classes": RuleClassifier(4, event="ill", loss=4, monotone={BEFORE: 1}),
        "many": RuleClassifier(3),
        "time": RuleSurvival(max_conditions=4, horizon=1000),
        "number": RuleRegressor(max_conditions=4),
        "count": RuleRegressor(max_conditions=4, family="poisson"),
        "ordered": OrdinalRuleClassifier(max_conditions=4),
    }[kind]
    rows, time = make_rows(kind), "days" if kind == "time" else None
    if kind == "classes":
        rows.loc[:6, "y"] = None
    options = {"cross_validate": False, "baselines": kind in ("classes", "time")}
    return run_study(rows, "y", model, time=time, test=make_rows(kind, 1), **options)


@cache
def new_rows():
    rows = make_rows("classes", 2)
    rows[AFTER] -= 1
    rows.loc[:2, "ward"] = "Private ward"
    return rows.assign(seen=pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.index // 5, "D"))


@cache
def evaluation():
    study = study_of("classes")
    edited = edit(study, make_rows("classes", 3), recalibrate=True)
    from_file = KnowledgeBase.from_json(edited.to_json())
    return evaluate(from_file, new_rows(), by="seen", against=study)


@cache
def markup_of(kind):
    if kind == "evaluation":
        return page.render_report(evaluation())
    return page.render_report(study_of(kind))


def words(markup):
    shown = re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", markup)
    return " ".join(html.unescape(shown).split())


def axes():
    return Figure().add_subplot()


@pytest.mark.parametrize("kind", ["classes", "many", "time", "number", "evaluation"])
def test_a_page_is_legible_and_accessible_on_a_phone(window, kind, tmp_path):
    (path := tmp_path / "page.html").write_text(markup_of(kind), "utf-8")
    window.open(path, width=390)
    assert window.run(FAULTS) == []
    assert window.violations() == []
    assert BEFORE in (shown := window.text("#the-rules")) and AFTER in shown


@pytest.mark.parametrize("kind", ["many", "time", "evaluation"])
def test_a_page_fits_a4(browser, kind):
    sheet = browser.new_page(viewport={"width": 673, "height": 1000}, offline=True)  # 178 mm
    sheet.emulate_media(media="print")
    sheet.set_content(markup_of(kind))
    assert [fault for fault in sheet.evaluate(FAULTS) if not fault.startswith("small")] == []
    sheet.close()


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("classes", ["odds ratio", "KS", "Gini", "Brier score", "Decision curve", "PPV"], "hazard"),
        ("many", ["probability of each of 7 classes", "likeliest class"], "risk|odds|events"),
        ("time", ["by days = 1000", "hazard ratio", "At risk", "baseline over time"], "odds|class"),
        ("number", ["R squared", "90% interval", "mean of y"], "risk|odds|class|event|probab"),
        ("count", ["rate ratio", "deviance explained"], "risk|odds|class|probab"),
        ("ordered", ["odds ratios for a higher level", "3 or higher"], "risk|class |event"),
    ],
)
def test_each_outcome_is_told_in_its_own_words(kind, said, unsaid):
    study = study_of(kind)
    text = words(markup_of(kind))
    assert [phrase for phrase in said if phrase not in text] == []
    evaluated = page.render_report(evaluate(study, make_rows(kind, 1), by="ward"))
    for own in text, words(evaluated), words(study._repr_html_()):
        assert not re.findall(rf".{{20}}\b(?:{unsaid}|nan\b)", own)


@pytest.mark.parametrize("kind", ["time", "number", "ordered"])
def test_a_model_with_no_rules_has_both_pages(kind):
    model = type(study_of(kind).model)(n_rules=0)
    rows, time = make_rows(kind)[:100], "days" if kind == "time" else None
    study = run_study(rows, "y", model, time=time, cross_validate=False)
    assert "was not measured" in page.render_report(study)
    evaluated = page.render_report(evaluate(study, rows, by="ward"))
    assert "There are no rules" in evaluated and "Drift cannot be measured" in evaluated


def test_survival_shows_the_numbers_at_risk_and_the_check_of_each_factor():
    study, rows = study_of("time"), make_rows("time", 1)
    ax = error.plot_risk_groups(study, axes())
    counts = [(text.xy[0], int(text.get_text())) for text in ax.texts if text.get_text().isdigit()]
    for time in ax.get_xticks():
        assert sum(n for at, n in counts if at == time) == (rows["days"] >= time).sum()
    for name, own in study.proportionality.iterrows():
        assert f"{name} {own['chi_square']:.1f}" in words(markup_of("time"))
    with pytest.raises(InputError, match="Only a time to an event"):
        error.plot_risk_groups(study_of("number"))


def test_a_number_is_plotted_in_its_own_units():
    study = study_of("number")
    for ax in error.plot_calibration(study, axes()), rules.plot_factor(study, AFTER, axes()):
        low, high = ax.get_ylim()
        assert 100_000 < low < 230_000 and 270_000 < high < 400_000
    for plot in error.plot_roc, error.plot_decision_curve:
        with pytest.raises(InputError):
            plot(study)


def test_a_reviewer_is_told_of_rows_missing_values_and_events():
    study = study_of("classes")
    assert _review.row_cells(study)[1:] == [
        ["in the table", "400"], ["left out: no outcome", "7"], ["learned from", "393"],
    ]  # fmt: skip
    assert _review.missing_cells(study)[1:] == [[BEFORE, "20 (5.1%)", "gets the average effect"]]
    fewest, n_rules = make_rows("classes")["y"][7:].value_counts().min(), len(study.rules) - 1
    assert [line[1:] for line in _review.parameter_cells(study.knowledge_base)[1:]] == [
        [str(n_rules), f"{fewest / n_rules:.1f}"], ["3", f"{fewest / 3:.1f}"],
    ]  # fmt: skip


def test_an_evaluation_tells_its_verdict_drift_groups_and_making():
    text, found = words(markup_of("evaluation")), evaluation()
    for phrase in (
        f"better than guessing: its AUC is {found.figures.loc['auc', 'estimate']:.3f}",
        "predictions are too high",
        "the other model. This verdict rests on log loss",
        f"drifted from training in {AFTER}",
        "All figures for 2024-03",
        f"the score only rises with {BEFORE}",
        "Edits recalibrated to 400 rows",
        "unseen in training: '[…]'",
    ):
        assert phrase in text
    assert "Private" in " ".join(found.notices) and "Private" not in markup_of("evaluation")
    dots = error.plot_groups(found, axes()).lines[0].get_xdata()
    assert list(dots) == [own.figures.loc["auc", "estimate"] for own in found.groups.values()]


def test_without_outcomes_an_evaluation_tells_of_drift_alone(tmp_path):
    rows, path = new_rows().drop(columns="y"), tmp_path / "drift.html"
    found = evaluate(study_of("classes"), rows, by="seen", report=path)
    text = words(path.read_text("utf-8"))
    assert "No row has an outcome" in text and "AUC" not in text
    assert (
        f"(the prediction) {found.risk_drift.psi:.3f}" in text and "PSI of the prediction" in text
    )


def test_an_evaluation_gives_away_no_one_person():
    rows = make_rows("number", 1)[:60].assign(patient=["Private"] * 6 + list(range(54)))
    rows.loc[0, [AFTER, "y"]] = np.nan, 987_654.0
    with pytest.raises(InputError, match="No value of 'patient' is shared by 5 cases"):
        evaluate(study_of("number"), rows, groups="patient", by="patient")
    rooms = ["Private"] * 6 + ["shared"] * 54
    found = evaluate(study_of("number"), rows.assign(room=rooms), groups="patient", by="room")
    assert list(found.groups) == ["shared"]
    assert 987_654 not in found.cohorts["new_observed"].to_numpy()
    assert not re.search(
        "Private|987,", page.render_report(found) + evaluation_text.describe(found)
    )


def test_groups_that_give_no_figure_are_left_blank():
    rows = make_rows("time", 1).assign(ward=lambda own: own["ward"].mask(own.index < 9, "new"))
    rows.loc[:8, ["y", "days"]] = 0, 30.0
    found = evaluate(study_of("time"), rows, by="ward", against=study_of("time"))
    assert evaluation_text.group_cells(found)[1][:5] == ["new", "9", "", "", ""]
    assert "All figures for new" in page.render_report(found)
    one = evaluate(study_of("number"), make_rows("number")[:1], against=study_of("number"))
    assert "their gain is 0 in mean absolute error" in str(one)


@pytest.mark.parametrize(
    ("shift", "stretch", "told"),
    [
        (0, 1, ["not clearly off"]),
        (-40_000, 1, ["too high"]),
        (40_000, 0.4, ["too low", "too extreme"]),
        (0, 2, ["not clearly off", "too close together"]),
    ],
)
def test_the_verdict_says_how_predictions_are_off(shift, stretch, told):
    kb, rows = study_of("number").knowledge_base, make_rows("number", 1)
    means, noise = kb.predict(rows), np.resize([-20_000, 20_000], len(rows))
    y = means.mean() + stretch * (means - means.mean()) + shift + noise
    text = " ".join(evaluation_text.verdict(evaluate(kb, rows, y)))
    assert re.findall("predictions are ([a-z ]+)", text) == told
