"""The report as a browser shows it."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from steelyard import InputError, KexClassifier, RuleClassifier, run_study
from steelyard.report import error, rules
from steelyard.report.page import render_report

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
    assert page.locator("svg").count() == 10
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
    observed = rules.plot_factor(study, "age", axes[3]).lines[0].get_ydata()
    assert observed[-1] > observed[0] + 0.2
