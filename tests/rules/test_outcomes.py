"""Times to an event, numbers, counts and ordered levels, on made-up cases."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

from steelyard import (
    InputError,
    KnowledgeBase,
    Notice,
    OrdinalRuleClassifier,
    RuleClassifier,
    RuleRegressor,
    RuleSurvival,
)
from steelyard.engine import training
from steelyard.engine.concordance import count_pairs_by_row
from steelyard.errors import collect_notices
from steelyard.tables.outcomes import Observed
from tests.outcomes import (
    KINDS,
    LEARNERS,
    LEVELS,
    WEIGHTS,
    cases,
    design,
    fitted,
    outside_fit,
    roles,
    true_risk,
    with_true_rules,
)

every_kind = pytest.mark.parametrize("kind", KINDS)
X, OUTCOMES = cases(3_000)
FOLLOWED = OUTCOMES[["time", "event"]]


@pytest.fixture(scope="module")
def models():
    return {kind: fitted(kind, X, OUTCOMES) for kind in KINDS}


@parametrize_with_checks([LEARNERS[kind]() for kind in KINDS])
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@every_kind
def test_the_search_finds_the_true_score_in_few_rules(models, kind):
    kb = models[kind].knowledge_base_
    assert {field.name for field in kb.fields} == {"age", "smoker", "ward"}
    assert kb.n_conditions <= 6
    errors = kb.totals(X)[:, 0] / (10 if kind == "number" else 1) - design(X) @ WEIGHTS
    assert errors.std() < 0.12


@every_kind
def test_noise_gives_no_rules(kind):
    def n_rules(seed):
        noise = np.random.default_rng(seed).normal(size=(300, 15))
        return len(fitted(kind, noise, OUTCOMES[:300]).knowledge_base_.rules)

    assert sum(n_rules(seed) > 0 for seed in range(12)) <= 1


def test_a_column_of_noise_is_judged_at_the_dispersion_that_is_left_without_rules():
    def columns(seed):
        rng = np.random.default_rng(seed)
        table = rng.normal(size=(400, 20))
        y = 10 * np.tanh(table[:, 0]) + 3 * table[:, 1] + rng.normal(size=400)
        return len(RuleRegressor().fit(table, y).knowledge_base_.fields)

    assert sum(columns(seed) - 2 for seed in range(6)) <= 2


@every_kind
def test_fixed_rules_get_the_weights_that_other_libraries_give(kind):
    kb = with_true_rules(kind).fit(X, **roles(kind, OUTCOMES)).knowledge_base_
    weights, errors = outside_fit(kind, X, OUTCOMES)
    # A baseline in pieces is not quite Cox's.
    assert np.abs((kb.scores[1:, 0] - weights) / errors).max() < (0.2 if kind == "time" else 0.06)


def test_survival_curves_are_those_of_cox_and_breslow():
    model, times = with_true_rules("time").fit(X, FOLLOWED), [150, 400, 777, 1500]
    y = Surv.from_arrays(OUTCOMES.event == 1, OUTCOMES.time)
    curves = CoxPHSurvivalAnalysis().fit(design(X), y).predict_survival_function(design(X)[:200])
    assert (
        np.abs(model.predict_risk(X[:200], times) - [1 - curve(times) for curve in curves]).max()
        < 0.012
    )


@pytest.mark.parametrize("seed", range(3))
def test_predicted_risks_are_near_the_truth(seed):
    inputs, outcomes = cases(4_000, seed)
    risks = fitted("time", inputs, outcomes).predict_risk(inputs, [365, 1095])
    assert (
        np.abs(risks - np.transpose([true_risk(inputs, t) for t in (365, 1095)])).mean(axis=0).max()
        < 0.02
    )


@pytest.mark.parametrize("days_between", [90, 365])
def test_events_that_are_found_only_at_visits_give_the_true_risks(days_between):
    X, rng = cases(8_000)[0], np.random.default_rng(1)
    failure = 900 * (rng.exponential(size=len(X)) / np.exp(design(X) @ WEIGHTS - 0.8)) ** (1 / 1.4)
    found, left = np.ceil(failure / days_between), rng.integers(1, 2_800 // days_between, len(X))
    y = pd.DataFrame({"time": np.minimum(found, left) * days_between, "event": found <= left})
    model = with_true_rules("time").fit(X, y)
    for time in (365, 730):
        assert np.abs(model.predict_risk(X, time)[:, 0] - true_risk(X, time)).mean() < 0.02


def test_events_at_time_zero_have_a_finite_hazard_ratio():
    at_once = X.index < 40
    y = FOLLOWED.assign(time=OUTCOMES.time.round().mask(at_once, 0), event=OUTCOMES.event | at_once)
    kb = RuleSurvival(1).fit(pd.DataFrame({"shock": at_once}), y).knowledge_base_
    assert 5 < abs(kb.scores[1, 0]) < 12


def test_the_horizon_is_round_and_sets_only_what_is_predicted(models):
    model, later = models["time"], fitted("time", X, OUTCOMES, horizon=1234)
    horizon = model.knowledge_base_.link.horizon
    assert horizon % 100 == 0 < horizon < OUTCOMES.time.quantile(0.75)
    np.testing.assert_allclose(model.predict(X), model.predict_risk(X, [horizon])[:, 0])
    np.testing.assert_allclose(later.predict(X), model.predict_risk(X, 1234)[:, 0])
    np.testing.assert_allclose(later.predict(X), model.knowledge_base_.at_horizon(1234).predict(X))
    assert model.predict_risk(X, [0, OUTCOMES.time.max()]).mean(axis=0).round(1).tolist() == [
        0,
        0.9,
    ]
    with pytest.raises(InputError, match="beyond the follow-up"):
        model.predict_risk(X, [2_100])


@pytest.mark.parametrize(
    "y",
    [
        Surv.from_arrays(OUTCOMES.event == 1, OUTCOMES.time, "Status", "Days"),
        FOLLOWED[["event", "time"]].astype({"event": bool}),
        FOLLOWED.assign(event=OUTCOMES.event.map({0: "alive", 1: "dead"})),
        FOLLOWED.assign(time=pd.to_timedelta(OUTCOMES.time, "D")),
    ],
)
def test_any_form_of_the_outcome_gives_the_same_model(models, y):
    np.testing.assert_allclose(RuleSurvival().fit(X, y).predict(X), models["time"].predict(X), 1e-5)


def test_score_is_harrells_c(models):
    y = FOLLOWED.assign(time=OUTCOMES.time.round(-1))
    theirs = concordance_index_censored(y.event == 1, y.time, models["time"].predict(X))[0]
    assert models["time"].score(X, y) == pytest.approx(theirs)


@given(st.lists(st.tuples(st.integers(0, 1), *[st.integers(1, 3)] * 3), min_size=1, max_size=12))
def test_pairs_are_counted_as_one_by_one(rows):
    events, times, scores, weights = np.array(rows, float).T
    first = (events[:, None] == 1) & (
        (times[:, None] < times) | ((times[:, None] == times) & (events == 0))
    )
    pairs = first * np.outer(weights, weights)
    ordered = pairs * (np.sign(scores[:, None] - scores) + 1) / 2
    found = count_pairs_by_row(Observed(events.astype(np.int32), exposure=times), scores, weights)
    np.testing.assert_allclose(found.T, [own.sum(0) + own.sum(1) for own in (ordered, pairs)])


@pytest.mark.parametrize("scale", [1e-9, 1e12])
def test_a_numbers_unit_changes_nothing_else(models, scale):
    model = RuleRegressor().fit(X, scale * (OUTCOMES.number - 1e4))
    np.testing.assert_allclose(model.predict(X) / scale + 1e4, models["number"].predict(X), 1e-6)


def test_nine_new_cases_in_ten_lie_within_the_interval(models):
    inputs, outcomes = cases(10_000, 1)
    low, high = models["number"].predict_interval(inputs).T
    assert outcomes.number.between(low, high).mean() == pytest.approx(0.9, abs=0.015)


def test_a_count_is_predicted_per_unit_of_exposure(models):
    rates, means = (models["count"].predict(X, exposure) for exposure in (None, OUTCOMES.years))
    np.testing.assert_allclose(means, rates * OUTCOMES.years)
    assert means.sum() == pytest.approx(OUTCOMES["count"].sum(), rel=1e-3)


def test_ratios_that_never_met_do_not_multiply_without_end():
    table = pd.DataFrame({"a": [0, 1, 0] * 200, "b": [0, 0, 1] * 200})
    counts = np.random.default_rng(0).poisson(1 + 19 * (table.a + table.b))
    model = RuleRegressor(2, family="poisson", expert_rules=["a is 1", "b is 1"]).fit(table, counts)
    assert 20 < model.predict(pd.DataFrame({"a": [1], "b": [1]}))[0] < 23
    assert "but at most 2" in str(model.knowledge_base_)


def test_a_few_huge_counts_are_no_evidence():
    def n_rules(seed):
        rng = np.random.default_rng(seed)
        counts = rng.negative_binomial(0.3, 0.02, 500)
        return len(
            RuleRegressor(family="poisson")
            .fit(rng.normal(size=(500, 10)), counts)
            .knowledge_base_.rules
        )

    assert sum(n_rules(seed) > 0 for seed in range(10)) <= 1


def test_levels_keep_their_order_and_share_one_weight_a_rule(models):
    model = models["ordered"]
    assert model.classes_.tolist() == LEVELS
    assert {len(rule.weights) for rule in model.knowledge_base_.rules} == {1}
    shares = OUTCOMES.ordered.value_counts(normalize=True, sort=False)
    np.testing.assert_allclose(model.predict_proba(X).mean(axis=0), shares, atol=0.003)
    numbered = OrdinalRuleClassifier().fit(X, OUTCOMES.ordered.cat.codes * 10)
    np.testing.assert_allclose(numbered.predict_proba(X), model.predict_proba(X))


@every_kind
def test_a_saved_model_is_the_model(models, kind):
    kb = models[kind].knowledge_base_
    loaded = KnowledgeBase.from_json(kb.to_json())
    assert loaded == kb and str(loaded) == str(kb) and loaded.recipe == kb.recipe
    np.testing.assert_array_equal(loaded.outputs(X), kb.outputs(X))
    damaged = json.loads(kb.to_json())
    damaged["link_data"]["more"] = 1
    with pytest.raises(InputError, match="damaged"):
        KnowledgeBase.from_json(json.dumps(damaged))


@every_kind
def test_factors_count_every_case_and_explain_each_prediction(models, kind):
    kb = models[kind].knowledge_base_
    totals = kb.factors().groupby("factor")[["rows", "events"]].sum()
    events = {
        "time": OUTCOMES.event,
        "count": OUTCOMES["count"],
        "ordered": OUTCOMES.ordered == "dire",
    }
    assert (totals.rows == len(X)).all() and (totals.events == np.sum(events.get(kind, 0))).all()
    last = kb.explain(X[:20], "factor").groupby("row").last()
    np.testing.assert_allclose(last[kb.link.output_names], kb.outputs(X[:20]))


def test_printed_weights_give_the_risk_by_hand(models):
    kb = models["time"].knowledge_base_
    lines = kb.list_rules().split("\n\n")
    weights = [float(re.search(r" [+-]\d+\.\d+", line)[0]) for line in lines[1].splitlines()[1:]]
    time, added, _ = lines[2].splitlines()[2].split()
    totals = weights[0] + weights[1:] @ np.array([rule.degree(kb.conform(X)) for rule in kb.rules])
    np.testing.assert_allclose(
        1 - np.exp(-np.exp(totals + float(added))),
        kb.predict_risk(X, float(time))[:, 0],
        atol=0.005,
    )


def test_no_mean_of_a_few_cases_is_saved():
    table = X.assign(ward=X.ward.mask(X.index == 7))
    kb = RuleRegressor().fit(table, OUTCOMES.number.mask(X.index == 7, 187.654)).knowledge_base_
    lines = kb.factors().set_index(["factor", "value"])
    assert lines.rows["ward", "not known"] == 1 and np.isnan(lines["mean"]["ward", "not known"])
    assert lines["mean"]["smoker", "yes"] == pytest.approx(
        OUTCOMES.number[X.smoker == "yes"].mean(), abs=0.1
    )
    assert "187.6" not in kb.to_json() and "187.7" not in kb.to_json()


@every_kind
def test_an_experts_knowledge_holds(kind):
    settings = {"monotone": {"age": -1}, "expert_rules": {"smoker is yes": 0.37}}
    kb = fitted(kind, X, OUTCOMES, **settings).knowledge_base_
    assert kb.rules[0].weights == (0.37,)
    ages = X.iloc[[0] * 61].assign(age=np.arange(30.0, 91))
    assert np.diff(kb.totals(ages)[:, 0]).max() <= 1e-12


@every_kind
def test_an_unknown_value_has_the_average_effect(models, kind):
    kb = models[kind].knowledge_base_
    blank = kb.totals(X[:1].assign(age=np.nan))
    assert blank == pytest.approx(
        kb.totals(X.iloc[[0] * len(X)].assign(age=X.age.to_numpy())).mean(), abs=1e-3
    )


@every_kind
def test_counts_of_cases_act_like_rows(kind):
    counts = np.random.default_rng(0).integers(1, 4, 600)
    rows = np.arange(600).repeat(counts)
    weighted = with_true_rules(kind, weight_kind="frequency").fit(
        X[:600], **roles(kind, OUTCOMES[:600]), sample_weight=counts
    )
    repeated = with_true_rules(kind, weight_kind="frequency").fit(
        X.iloc[rows], **roles(kind, OUTCOMES.iloc[rows])
    )
    np.testing.assert_allclose(*(m.knowledge_base_.outputs(X) for m in (weighted, repeated)), 1e-4)


@every_kind
def test_copies_and_groups_are_no_evidence(kind):
    rows, found = np.arange(150).repeat(5), []
    for rng in map(np.random.default_rng, range(4)):
        noise = rng.normal(size=(150, 8))[rows]
        found.append(fitted(kind, noise, OUTCOMES.iloc[rows]))
        jittered = noise + rng.normal(0, 0.01, noise.shape)
        found.append(fitted(kind, jittered, OUTCOMES.iloc[rows], fit={"groups": rows}))
    assert sum(model.knowledge_base_.n_conditions for model in found) <= 3


def test_like_rows_with_other_numbers_are_not_copies():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(100, 4)).repeat(3, axis=0)
    assert (
        RuleRegressor().fit(table, table[:, 0] + rng.normal(0, 0.01, 300)).knowledge_base_.counts[0]
        == 300
    )


@every_kind
def test_blocks_and_threads_change_nothing(models, kind, monkeypatch):
    monkeypatch.setattr(training.rows_in_memory, "__defaults__", (1, 700))
    one, other = models[kind].knowledge_base_, fitted(kind, X, OUTCOMES, n_jobs=2).knowledge_base_
    assert [rule.text for rule in one.rules] == [rule.text for rule in other.rules]
    np.testing.assert_allclose(one.scores, other.scores, rtol=0, atol=1e-9)


def test_a_sample_of_a_large_table_keeps_rare_events(monkeypatch):
    monkeypatch.setattr(RuleSurvival, "_rows_sampled", lambda *_: 4_000)
    inputs, outcomes = cases(60_000)
    early = outcomes.assign(
        event=outcomes.event * (outcomes.time < 25), time=outcomes.time.clip(upper=25)
    )
    model = fitted("time", inputs, early, horizon=25)
    assert {field.name for field in model.knowledge_base_.fields} >= {"age", "smoker"}
    assert model.predict(inputs).mean() == pytest.approx(early.event.mean(), rel=0.02)


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        (
            RuleSurvival(),
            {"y": FOLLOWED.assign(time=OUTCOMES.time - 50)},
            "'time' cannot be negative",
        ),
        (RuleSurvival(), {"y": FOLLOWED.assign(event=0)}, "no events"),
        (RuleSurvival(horizon=5_000), {"y": FOLLOWED}, "beyond the follow-up"),
        (RuleSurvival(), {"y": FOLLOWED.assign(event=X.index % 3)}, "competing risks"),
        (RuleSurvival(), {"y": FOLLOWED.assign(event=OUTCOMES.event + 1)}, "Which value"),
        (RuleSurvival(), {"y": OUTCOMES.event}, "needs each row's time"),
        (RuleSurvival(), {"y": OUTCOMES[["number", "years"]]}, "needs a column 'time'"),
        (LEARNERS["count"](), {"y": OUTCOMES["count"] - 1}, "'count' cannot be negative"),
        (LEARNERS["count"](), {"y": OUTCOMES["count"] * 0}, "no events"),
        (
            LEARNERS["count"](),
            {"y": OUTCOMES["count"], "exposure": X.index % 9},
            "is zero in row 1",
        ),
        (RuleRegressor(), {"y": OUTCOMES.number, "exposure": OUTCOMES.years}, "Only a count"),
        (RuleRegressor(), {"y": X.ward}, "must hold numbers"),
        (RuleRegressor(family="gamma"), {"y": OUTCOMES.number}, "family must be one of"),
        (OrdinalRuleClassifier(), {"y": OUTCOMES.ordered.astype(str)}, "order of the levels"),
        (OrdinalRuleClassifier(), {"y": X.index}, "may have 100"),
    ],
)
def test_bad_outcomes_are_refused(model, given, message):
    with pytest.raises(InputError, match=message):
        model.fit(X, **given)


def test_bare_arrays_are_taken_with_a_notice():
    with pytest.warns(Notice, match="every case had its event"):
        RuleSurvival(1).fit(X, OUTCOMES.time.to_numpy())
    with pytest.warns(Notice, match="sorted order: 'bad', 'dire'"):
        OrdinalRuleClassifier(1).fit(X, np.array(OUTCOMES.ordered.tolist()))


@pytest.mark.parametrize(
    ("name", "is_noticed"),
    [("futime", True), ("Follow-up", True), ("months", True), ("dose", False)],
)
def test_classes_that_lean_on_the_follow_up_say_so(name, is_noticed):
    with collect_notices() as notices:
        RuleClassifier().fit(X.assign(**{name: OUTCOMES.time}), OUTCOMES.event)
    assert any("--time" in notice and name in notice for notice in notices) == is_noticed
