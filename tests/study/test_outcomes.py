"""Studies of outcomes other than classes, on made-up cases."""

import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, RuleClassifier, RuleSurvival, run_study
from steelyard.study import _follow_up
from steelyard.study.kaplan_meier import kaplan_meier
from steelyard.tables.outcomes import Observed
from tests.outcomes import (
    KINDS,
    LEARNERS,
    WEIGHTS,
    cases,
    design,
    outside_fit,
    roles,
    true_risk,
    with_true_rules,
)
from tests.tools import reference

every_kind = pytest.mark.parametrize("kind", KINDS)
X, OUTCOMES = cases(1_500)
QUICK = {"cross_validate": False, "baselines": False}
DECIDING = {
    "time": "concordance",
    "number": "r_squared",
    "count": "deviance_explained",
    "ordered": "rps_skill",
}


def with_test_rows(kind, new, outcomes, **options):
    given = roles(kind, outcomes)
    test = new, given["y"], None, None, given.get("exposure")
    return run_study(
        X[:300],
        model=with_true_rules(kind),
        test=test,
        **roles(kind, OUTCOMES[:300]),
        **QUICK | options,
    )


@pytest.fixture(scope="module")
def studies():
    return {
        kind: run_study(X, model=LEARNERS[kind](), cv=3, **roles(kind, OUTCOMES)) for kind in KINDS
    }


@every_kind
def test_the_baselines_are_strong_and_guessing_is_beaten(studies, kind):
    error = studies[kind].error
    rules, same, single, linear, boosting = error.figures.xs(DECIDING[kind], level="measure")[
        "estimate"
    ]
    assert same == pytest.approx(0.5 * (kind == "time"), abs=0.01)
    assert same < single < min(linear, boosting)
    assert linear - same > 0.9 * (rules - same) and boosting - same > 0.75 * (rules - same)
    assert error.comparisons["verdict"].iloc[:2].tolist() == ["better", "better"]
    assert error.best_column == "age"


@every_kind
def test_calibration_bands_hold_their_predictions(studies, kind):
    bands = studies[kind].error.calibration
    assert bands["rows"].sum() == pytest.approx(len(X) * (3 if kind == "ordered" else 1))
    assert bands["predicted"].between(bands["low"], bands["high"]).mean() >= 0.7


@every_kind
def test_each_row_is_predicted_by_a_model_that_never_saw_it(studies, kind):
    study, names = studies[kind], studies[kind].knowledge_base.link.output_names
    assert study.predictions.index.equals(X.index) and set(study.predictions["fold"]) == {0, 1, 2}
    tested, horizon = (
        study.predictions["fold"] == 1,
        getattr(study.knowledge_base.link, "horizon", None),
    )
    model = with_true_rules(kind, **{"horizon": horizon} if horizon else {})
    places = np.arange(len(X))
    own = run_study(
        X,
        model=model,
        cv=[(places[~tested], places[tested])],
        baselines=False,
        **roles(kind, OUTCOMES),
    )
    model.fit(X[~tested], **roles(kind, OUTCOMES[~tested]))
    np.testing.assert_allclose(
        own.predictions[names], model.knowledge_base_.outputs(X[tested]), 1e-3
    )


@every_kind
def test_intervals_of_the_weights_are_those_of_other_libraries(kind):
    new, outcomes = cases(2_500, 1)
    table = with_test_rows(kind, new, outcomes).intervals[1:]
    weights, errors = outside_fit(kind, new, outcomes)
    assert np.abs((table["estimate"] - weights) / errors).max() < (0.2 if kind == "time" else 0.02)
    np.testing.assert_allclose((table["high"] - table["low"]) / 3.92, errors, rtol=0.02)


def test_intervals_cover_the_true_hazard_ratios_and_figures():
    whole = with_test_rows("time", *cases(60_000, 1)).error.of()["estimate"]
    held = []
    for seed in range(60):
        study = with_test_rows("time", *cases(400, seed + 2))
        figures = study.error.of().loc[["concordance", "auc", "brier"]]
        limits = pd.concat([study.intervals[1:], figures])
        truths = np.r_[WEIGHTS, whole[figures.index]]
        held.append((limits["low"] <= truths) & (truths <= limits["high"]))
    assert np.mean(held) >= 0.92 and np.mean(held, axis=0).min() >= 0.88


def test_curves_and_numbers_at_risk_are_those_of_lifelines():
    days, at = OUTCOMES.time.round(-1), [100, 555, 1000, 1500]
    theirs = reference("lifelines").KaplanMeierFitter().fit(days, OUTCOMES.event)
    ours = kaplan_meier(
        Observed(OUTCOMES.event.to_numpy(), exposure=days.to_numpy()), np.ones(len(X)), at
    )
    np.testing.assert_allclose(ours.risk, 1 - theirs.predict(at))
    np.testing.assert_allclose([ours.high, ours.low], 1 - theirs.confidence_interval_.asof(at).T)
    assert ours.at_risk.tolist() == [(days >= time).sum() for time in at]


def test_risk_groups_follow_the_truth(studies):
    study = studies["time"]
    groups = study.error.risk_groups.query("time == 1000")
    assert groups["group"].tolist() == ["low risk", "middle risk", "high risk"]
    assert groups["at_risk"].sum() == pytest.approx((OUTCOMES.time >= 1000).sum())
    truths = true_risk(X, 1000).groupby(pd.qcut(study.predictions["prediction"], 3)).mean()
    np.testing.assert_allclose(groups[["risk", "predicted"]].T, [truths, truths], atol=0.05)


def test_the_check_of_proportional_hazards_is_that_of_lifelines():
    lifelines, table = reference("lifelines"), design(X).join(OUTCOMES[["time", "event"]])
    cox = lifelines.CoxPHFitter().fit(table, "time", "event")
    theirs = lifelines.statistics.proportional_hazard_test(cox, table, "rank").test_statistic
    ours = run_study(
        X, OUTCOMES[["time", "event"]], with_true_rules("time"), **QUICK
    ).proportionality
    np.testing.assert_allclose(np.sqrt(ours["chi_square"].iloc[:3]), np.sqrt(theirs), atol=0.03)
    assert not ours["trend"].any()


def test_a_hazard_ratio_that_fades_is_named():
    extra = np.random.default_rng(0).exponential(500, len(X))
    is_early = (X.smoker == "yes") & (extra < np.minimum(OUTCOMES.time, 200))
    y = pd.DataFrame(
        {"time": OUTCOMES.time.mask(is_early, extra), "event": OUTCOMES.event | is_early}
    )
    study = run_study(X, y, RuleSurvival(), **QUICK)
    assert study.proportionality["trend"]["smoker"] == "fades" and "that of smoker fades" in str(
        study
    )


def test_many_tested_rows_are_stood_for_by_a_sample(monkeypatch):
    new = cases(30_000, 1)
    whole = with_test_rows("time", *new).error
    monkeypatch.setattr(_follow_up, "MOST_KEPT", 3_000)
    sampled = with_test_rows("time", *new).error
    assert sampled.n_rows == pytest.approx(30_000)
    own, wanted = sampled.of().loc["concordance"], whole.of().loc["concordance"]
    assert own["estimate"] == pytest.approx(wanted["estimate"], abs=own["high"] - own["low"])
    assert own["high"] - own["low"] > 1.5 * (wanted["high"] - wanted["low"])


@pytest.mark.parametrize(
    ("options", "n_later"),
    [({}, 450), ({"hold_back": 0.2}, 300), ({"split_at": "2021-01-01"}, 1134)],
)
def test_a_split_by_date_tests_the_latest_rows(options, n_later):
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(
        np.random.default_rng(0).permutation(1_500), "D"
    )
    is_later = dates >= dates.sort_values()[-n_later]
    table = X.assign(seen=dates, ill=OUTCOMES.classes.mask(is_later, 1 - OUTCOMES.classes))
    study = run_study(table, "ill", RuleClassifier(3), split_by="seen", **options, **QUICK)
    assert (study.error.kind, study.error.n_rows, study.extent.n_rows) == (
        "later",
        n_later,
        1_500 - n_later,
    )
    assert "seen" not in study.knowledge_base.inputs and study.error.of().loc["auc", "high"] < 0.45
    assert f"with seen >= {dates[is_later].min():%Y-%m-%d}" in str(study)


def test_a_time_needs_the_learner_that_takes_one():
    with pytest.raises(InputError, match="goes with RuleSurvival"):
        run_study(X, OUTCOMES.event, time=OUTCOMES.time)
