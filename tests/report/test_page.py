"""The report as a browser shows it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from steelyard import InputError, KexClassifier, RuleClassifier, evaluate, run_study
from steelyard.report import error, rules
from steelyard.report._costs import cost_cells, operating_points
from steelyard.report.figures import figure_cells
from steelyard.report.page import render_report
from steelyard.report.style import shorten_apart

AWKWARD = ["</script><b>x</b>", "O'Brien $1$", "_日本 {{ 1 }}"]


@pytest.fixture(scope="module")
def frame():
    """Made-up rows with awkward text, and with a name and an income that no other row has."""
    rng = np.random.default_rng(0)
    age, ward = rng.integers(20, 90, 300), rng.choice(AWKWARD, 300)
    risk = 0.1 + 0.5 * (age >= 60) + 0.3 * (ward == AWKWARD[0])
    return pd.DataFrame(
        {
            "age": pd.Series(age).mask(rng.random(300) < 0.05),
            "<i>ward</i>": ward,
            "doctor": ["Dr Common"] * 100 + [f"Private{n}" for n in range(200)],
            "income": 50_000.125 + rng.permutation(300) ** 2,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=300), "D"),
            "<u>fate": np.where(rng.random(300) < risk, "<s>ill", "well"),
        }
    )


@pytest.fixture(scope="module")
def study(frame):
    forced = ["age >= 60", "doctor is Dr Common", "income >= 70000", "seen >= 2021-01-01"]
    forced.append(f'"<i>ward</i>" is {json.dumps(AWKWARD[0])}')
    model = RuleClassifier(max_conditions=5, expert_rules=forced, event="<s>ill", loss=3)
    test = frame[200:].assign(doctor=[f"Stranger{n}" for n in range(100)])
    return run_study(frame[:200], "<u>fate", model, test=test)


@pytest.fixture(scope="module")
def report(study, tmp_path_factory):
    study.write_report(path := tmp_path_factory.mktemp("report") / "study.html")
    return path


def test_the_page_keeps_text_as_text_and_fits_a_phone(page, report):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(report.as_uri())
    assert page.inner_text("h1") == "Rules for <u>fate"
    assert page.locator("u, s, label i, svg b").count() == 0 and page.locator("script").count() == 2
    assert {"O'Brien $1$", AWKWARD[2]} <= set(page.locator("svg text").all_text_contents())
    assert page.locator("svg").count() == 9
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(found => found.id)")
    assert len(ids) == len(set(ids))


def test_the_page_holds_no_rows_and_no_addresses(report, study):
    text = report.read_text(encoding="utf-8")
    assert any("Stranger" in notice for notice in study.notices)
    assert "unseen in training" in text and "Dr Common" in text
    assert not re.search(r"Private|Stranger|\d{5}\.125|https?:", text)
    assert min(profile.bins["rows"].min() for profile in study.profiles.values()) >= 5


def test_the_same_study_gives_the_same_page(report, study):
    assert render_report(study) == report.read_text(encoding="utf-8")


def test_many_classes_with_kex_in_one_call(frame, tmp_path):
    bands = pd.cut(frame["income"], 3, labels=AWKWARD).astype(str)
    path = tmp_path / "study.html"
    run_study(frame[["income", "age"]], bands, KexClassifier(), hold_back=0.3, report=path)
    assert all(
        f'id="{n}"' in path.read_text("utf-8") for n in ("weights", "roc", "size", "ranking")
    )


def test_a_study_with_no_rules_and_no_error_says_so(frame):
    bare = run_study(frame, "<u>fate", RuleClassifier(n_rules=0), cross_validate=False)
    assert "There are no rules" in (text := render_report(bare)) and "was not measured" in text
    with pytest.raises(InputError, match="did not measure"):
        error.plot_roc(bare)


def test_plots_draw_the_studys_figures_on_the_given_axes(study):
    axes = Figure().subplots(4)
    assert rules.plot_weights(study.knowledge_base, axes[0]) is axes[0]
    bars = sorted(bar.get_width() for bar in axes[0].patches)
    assert bars == pytest.approx(sorted(study.rules["weight"][1:]))
    curve = error.plot_roc(study, axes[1]).lines[1]
    area = np.trapezoid(curve.get_ydata(), curve.get_xdata())
    assert area == pytest.approx(study.error.of().loc["auc", "estimate"], abs=0.01)
    dots = error.plot_calibration(study, axes[2]).lines[1]
    assert dots.get_ydata().tolist() == study.error.calibration["observed"].tolist()
    mark = axes[1].lines[-1].get_xydata()[0]
    assert [1 - mark[0], mark[1]] == pytest.approx(
        study.error.of().loc[["specificity", "sensitivity"], "estimate"].tolist()
    )
    observed = rules.plot_factor(study, "age", axes[3]).lines[0].get_ydata()
    assert observed[-1] > observed[0] + 0.2


def test_costs_threshold_and_errors_stand_in_the_summary_on_the_curve_and_in_the_form(
    page, report, study
):
    (found, alarms), (missed, cleared) = study.error.decisions.loc[["<s>ill", "well"]].to_numpy()
    told = (
        'A missed event costs 3, and a false alarm 1. The model decides "<s>ill" when the risk is '
        f"above 25.0%. In testing, that missed {missed:.0f} of {found + missed:.0f} events, and "
        f"raised {alarms:.0f} false alarms among {alarms + cleared:.0f} other cases."
    )
    page.goto(report.as_uri())
    assert told in page.inner_text("#the-summary")
    assert f"at a risk of 25.0%: {found / (found + missed):.0%} found" in page.inner_text(
        "figure:has(#roc)"
    )
    page.get_by_label("age", exact=True).fill("70")
    assert told in page.inner_text("#result")


def test_rows_are_named_for_what_they_do(study):
    lines = {name: cells for name, *cells in figure_cells(study.error, study.knowledge_base)}
    assert "majority class" not in lines and lines["same risk for all"][2:] == ["", ""]
    events = study.error.decisions["<s>ill"].sum() / 100
    assert lines['one decision for all ("<s>ill")'][2].startswith(f"{events:.1%}")


def test_there_is_one_verdict_which_names_its_grounds_and_the_best_column(report, study):
    assert len(study.assessments) == 2
    for text in report.read_text("utf-8"), str(study), study._repr_html_():
        assert len(re.findall("The rules (beat|do not clearly beat|do worse)", text)) == 1
        assert "rests on log loss, checked against AUC, on the test table." in text
        assert "the best single column (age)" in text


@pytest.mark.filterwarnings("ignore::steelyard.Notice")
def test_three_actions_have_a_table_of_costs_and_two_marks(frame):
    loss = pd.DataFrame({"<s>ill": [0, 1, 5], "well": [2, 1, 0]}, ["treat", "test", "wait"])
    X, is_ill = frame[["age", "<i>ward</i>"]], frame["<u>fate"] == "<s>ill"
    model = RuleClassifier(3, event="<s>ill", loss=loss).fit(X, frame["<u>fate"])
    kb, risks = model.knowledge_base_, model.predict_proba(X)[:, 0]
    assert cost_cells(kb)[1:] == [["treat", "0", "2"], ["test", "1", "1"], ["wait", "5", "0"]]
    expected = [(t, np.mean(risks[~is_ill] > t), np.mean(risks[is_ill] > t)) for t in (0.2, 0.5)]
    assert 1 > expected[0][1] > expected[1][1] > 0
    np.testing.assert_allclose(operating_points(kb, evaluate(kb, frame).error), expected)


@pytest.mark.filterwarnings("ignore::steelyard.Notice")
def test_a_notebook_gets_escaped_tables_with_no_script_or_style(study, frame):
    for shown in study, evaluate(study, frame[:200]):
        text = shown._repr_html_()
        assert set(re.findall(r"</?(\w+)", text)) == {
            "div", "p", "br", "table", "thead", "tbody", "tr", "th", "td",
        }  # fmt: skip
        assert "&lt;u&gt;fate" in text and f"{shown.error.of().loc['auc', 'estimate']:.3f}" in text


def test_names_that_would_be_cut_alike_stay_apart():
    stem = "уровень холестерина липопротеинов низкой плотности при"
    names = [f"{stem} поступлении", f"{stem} выписке", "x" * 60 + "1", "x" * 60 + "2", "возраст"]
    short = shorten_apart(names, 40)
    assert len(set(short)) == 5 and max(map(len, short)) <= 42
    assert short[1] == "уровень холестерина… выписке"
