"""Factors must say exactly what the rules say, and count real cases. All data are made up."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard import InputError, KexClassifier, KnowledgeBase, RuleClassifier, run_study
from steelyard.knowledge import Rule, parse_conditions
from steelyard.report.rules import plot_factor
from steelyard.report.study_text import factor_interval_cells
from steelyard.tables import make_table

GRADES = ["low", "fair", "good", "high", "top"]


def make_people(seed, n=1500, n_classes=2):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(30, 80, n).astype(float),
            "pain": rng.choice(["none", "mild", "severe"], n, p=[0.5, 0.3, 0.2]),
            "grade": pd.Categorical.from_codes(rng.integers(5, size=n), GRADES, ordered=True),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
            "smoker": rng.integers(2, size=n),
        }
    )
    score = (X.age - 55) / 10 + (X.pain == "severe") + X.grade.cat.codes / 2 + (X.day > "2021")
    score += 3 * (X.smoker * (X.pain == "mild")) + rng.logistic(size=n)
    y = pd.qcut(score, n_classes, labels=False).rename("death")
    return X.mask(rng.random(X.shape) < 0.05), y


def by_hand(texts):
    fields = make_table(make_people(0)[0]).fields
    rules = [Rule(parse_conditions(t, fields), (0, w), shares=s) for t, w, s in texts]
    return KnowledgeBase((0, 1), (0, -2), rules)


def test_overlapping_rules_add_up_to_disjoint_lines():
    kb = by_hand(
        [
            ("age, graded from 40 to 60", 2, (0.5,)),
            ("age >= 50", -0.5, (0.6,)),
            ("age <= 35", 1, (0.1,)),
            ("pain is not none", 0.7, ()),
            ("pain is severe", 0.3, ()),
            ("age >= 70 and smoker is 1", 0.4, ()),
        ]
    )
    assert kb.factors().iloc[:, :4].round(9).to_numpy().tolist() == [
        ["age", "up to 35", 0, 0],
        ["age", "over 35 to 40", -1, -1],
        ["age", "over 40 to under 50", 0, -1],
        ["age", "50 to 60", 0.5, -0.5],
        ["age", "over 60", 0.5, 0.5],
        ["age", "not known", -0.2, -0.2],
        ["pain", "any other", 0, 0],
        ["pain", "none", -0.7, -0.7],
        ["pain", "severe", 0.3, 0.3],
        ["pain", "not known", -0.7, -0.7],
        ["age >= 70 AND smoker is 1", "no", 0, 0],
        ["age >= 70 AND smoker is 1", "yes", 0.4, 0.4],
    ]
    assert kb.factors()["rows"].isna().all() and "IF age >= 50" in str(kb)


@given(st.integers(0, 1000), st.sampled_from([2, 3]))
def test_lines_hold_the_true_cases_and_add_up_to_the_prediction(seed, n_classes):
    X, y = make_people(seed, 400, n_classes)
    expert = [["age <= 45"], ["grade is good"], ["age is 50", "pain is known"]][seed % 3]
    model = RuleClassifier(10, expert_rules=expert, false_discovery_rate=1, n_jobs=1).fit(X, y)
    kb = KnowledgeBase.from_json(model.knowledge_base_.to_json())
    steps, lines = kb.explain(X, by="factor"), kb.factors()
    last = steps.groupby("row").last()[[f"p_{k}" for k in range(n_classes)]]
    np.testing.assert_allclose(last, kb.predict_proba(X), atol=1e-12)
    lines = lines if n_classes == 2 else lines[lines["class"] == 1]
    assert (lines.groupby("factor")[["rows", "events"]].sum() == [400, (y == 1).sum()]).all().all()
    for line in lines[lines["factor"].isin(X.columns)].itertuples():
        own = steps[(steps["factor"] == line.factor) & (steps["value"] == line.value)]
        assert (len(own), (y[own["row"]] == 1).sum()) == (line.rows, line.events)
        weights = own["weight" if n_classes == 2 else "weight_1"]
        low, high = sorted([line.start_weight, line.weight])
        assert weights.between(low - 1e-9, high + 1e-9).all()
    for rule in kb.rules:
        touched = replace(rule, shares=()).degree(kb.conform(X)) > 0
        assert rule.counts == tuple(np.bincount(y[touched], minlength=n_classes))


@pytest.fixture(scope="module")
def study():
    X, y = make_people(0, 3000)
    return run_study(X, y, hold_back=0.4, baselines=False)


def test_the_default_model_is_shown_by_factor_and_kex_by_rule(study):
    kb = study.knowledge_base
    for text in str(kb), kb._repr_html_(), str(study):
        assert "Reference case" in text and "not known" in text and "IF " not in text
    assert "IF age, graded" in kb.list_rules()
    assert f"{kb.counts[1]:,.0f} with death = 1" in str(study)
    assert "IF " in str(KexClassifier().fit(*make_people(0, 300)).knowledge_base_)


def test_the_commands_show_factors_or_rules(study, cli, tmp_path):
    study.knowledge_base.save(model := tmp_path / "model.json")
    make_people(1, 5)[0].to_csv(rows := tmp_path / "rows.csv", index=False)
    for arguments in [model], [model, rows, "--row", 1]:
        assert "Reference case" in cli("explain", *arguments).out
        assert "Base rule" in cli("explain", *arguments, "--list-rules").out


def test_stability_and_intervals_are_given_by_factor(study):
    lines = study.factors.set_index(["factor", "value"])
    assert (lines["stability"]["age"] == 1).all()
    severe = lines.loc["pain", "severe"]
    assert severe["low"] < 1 < severe["high"] and severe["p_value"] < 0.01
    oldest = lines.loc["age"].iloc[-2]
    assert oldest["low"] < oldest["weight"] < oldest["high"] and oldest["low"] > 3


def test_a_lines_interval_is_that_of_a_regression_on_the_lines():
    """Two overlapping rules part three groups, whose odds ratios can be worked by hand."""
    cells = np.array([[60, 20], [30, 30], [10, 50]])
    x, y = np.indices(cells.shape).reshape(2, -1).repeat(cells.ravel(), axis=1)
    model = RuleClassifier(2, expert_rules=["x >= 1", "x >= 2"], weight_kind="frequency")
    X = pd.DataFrame({"x": x})
    test = X.iloc[::-1], y[::-1]
    top = run_study(X, y, model, test=test, cross_validate=False, baselines=False).factors.iloc[2]
    assert top["unseen_weight"] == pytest.approx(np.log(50.5 / 10.5 * 60.5 / 20.5), abs=1e-3)
    error = np.sqrt(np.sum(1 / (cells[[0, 2]] + 0.5)))
    assert top["high"] - top["low"] == pytest.approx(2 * 1.96 * error, rel=0.02)


def test_importances_and_scores(study):
    X, _ = make_people(1, 50)
    importances = pd.Series(study.model.feature_importances_, X.columns)
    assert importances.idxmax() == "age" and importances.sum() == pytest.approx(1)
    risks = study.model.predict_proba(X)
    np.testing.assert_allclose(study.model.decision_function(X), np.log(risks[:, 1] / risks[:, 0]))


def test_counts_survive_removing_rules_and_are_not_guessed_for_added_ones(study):
    kb = study.knowledge_base
    fewer = KnowledgeBase.from_json(replace(kb, rules=kb.rules[:2]).to_json())
    assert (fewer.factors().groupby("factor")["rows"].sum() == sum(kb.counts)).all()
    more = replace(kb, rules=(*kb.rules, Rule(kb.parse("age >= 51.5"), (0, 1)))).factors()
    assert more[more["factor"] == "age"]["rows"].isna().all()


def test_the_reference_names_bare_classes_and_leaves_out_joint_rules():
    model = RuleClassifier(1, expert_rules=["age < 50 and smoker is 0"])
    kb = model.fit(*make_people(0, 300, 3)).knowledge_base_
    assert "before any joint rule: death = 0: " in str(kb)


def test_a_level_is_not_mistaken_for_all_the_others():
    X = pd.DataFrame({"race": ["any other", "a", "b"] * 40})
    kb = RuleClassifier().fit(X, X.race == "any other").knowledge_base_
    assert kb.factors()["value"].tolist() == ["a, b", '"any other"', "not known"]


def test_intervals_are_printed_for_what_was_estimated():
    """At a jump, a slope ends short of the cut. An average effect says nothing of the unknown."""
    X, y = make_people(0, 900)
    rules = ["age, graded from 40 to 70", "age >= 60", "smoker is 1", "smoker is missing"]
    model = RuleClassifier(4, expert_rules=rules)
    study = run_study(X, y, model, hold_back=0.4, cross_validate=False, baselines=False)
    values = [line[1] for line in factor_interval_cells(study)[1:]]
    assert values == ["just under 60", "over 70", "1", "not known"]


def test_plots_keep_special_codes_off_the_curve_and_draw_few_values_apart():
    X, y = make_people(0, 900)
    X.loc[:40, "age"] = 999
    model = RuleClassifier(6, special={"age": [999]}, expert_rules=["smoker is 1"])
    study = run_study(X, y, model, cross_validate=False, baselines=False)
    age = plot_factor(study, "age")
    named = [text.get_text().partition(":")[0] for text in age.get_legend().get_texts()]
    assert age.get_xlim()[1] < 90 and named == ["999", "missing"]
    ticks = plot_factor(study, "smoker").get_yticklabels()
    assert [tick.get_text() for tick in ticks] == ["0", "1", "(missing)"]


def test_a_rare_value_gets_no_line():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"children": rng.integers(3, size=600), "town": rng.choice(["a", "b"], 600)})
    X.loc[0] = 17, "Little Snoring"
    y = rng.logistic(size=600) < 2 * (X.children > 0) - 2 * (X.town == "a")
    kb = RuleClassifier().fit(X, y).knowledge_base_
    assert "17" not in kb.factors()["value"].tolist() and "Snoring" not in kb.to_json()
    assert (kb.factors().groupby("factor")["rows"].sum() == 600).all()


@pytest.mark.parametrize(
    "damage",
    [
        {"column": "nothing"},
        {"counts": [[1, 1]]},
        {"points": ["text"]},
        {"edges": [[2.0, ">"], [1.0, ">"]]},
        {"edges": [[1.0, "=="]]},
    ],
)
def test_a_damaged_tally_is_refused(study, damage):
    document = json.loads(study.knowledge_base.to_json())
    next(t for t in document["tallies"] if t["column"] == "age").update(damage)
    with pytest.raises(InputError, match="damaged"):
        KnowledgeBase.from_json(json.dumps(document))
