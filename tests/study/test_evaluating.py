"""A saved model on new made-up rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from optbinning.binning.metrics import jeffrey
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sksurv import metrics as survival_metrics
from sksurv.util import Surv

from steelyard import InputError, KexClassifier, KnowledgeBase, Notice, RuleClassifier, evaluate
from steelyard.study import evaluating
from tests.outcomes import KINDS, cases, fitted, roles
from tests.tools import reference

X, OUTCOMES = cases(2_000)
NEW, NEW_OUTCOMES = cases(1_500, 1)
Y = NEW_OUTCOMES.classes


@pytest.fixture(scope="module")
def kbs():
    bases = {kind: fitted(kind, X, OUTCOMES).knowledge_base_ for kind in ["classes", *KINDS]}
    return {kind: KnowledgeBase.from_json(kb.to_json()) for kind, kb in bases.items()}


@pytest.fixture(scope="module")
def kb(kbs):
    return kbs["classes"]


def estimates(kb, kind):
    return evaluate(kb, NEW, **roles(kind, NEW_OUTCOMES)).figures["estimate"]


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).lognormal(-20, 0.5, 1_500)])
def test_figures_of_two_classes_are_scikit_learns(kb, weights):
    figures, risks = (
        evaluate(kb, NEW, Y, sample_weight=weights).figures,
        kb.predict_proba(NEW)[:, 1],
    )
    alarms, hits, _ = metrics.roc_curve(Y, risks, sample_weight=weights)
    logits, scaled = (
        np.log(risks / (1 - risks))[:, None],
        None if weights is None else weights / weights.mean(),
    )
    theirs = {
        "auc": (auc := metrics.roc_auc_score(Y, risks, sample_weight=weights)),
        "gini": 2 * auc - 1,
        "ks": np.max(hits - alarms),
        "brier": metrics.brier_score_loss(Y, risks, sample_weight=weights),
        "log_loss": metrics.log_loss(Y, risks, sample_weight=weights),
        "sensitivity": metrics.recall_score(Y, risks > 0.5, sample_weight=weights),
        "calibration_ratio": np.average(Y, weights=weights) / np.average(risks, weights=weights),
    }
    assert figures["estimate"][list(theirs)].to_dict() == pytest.approx(theirs, abs=1e-4)
    slope = LogisticRegression(C=1e9).fit(logits, Y, scaled).coef_[0, 0]
    assert figures["estimate"]["calibration_slope"] == pytest.approx(slope, abs=2e-3)
    assert ((figures["low"] < figures["estimate"]) & (figures["estimate"] < figures["high"])).all()


def test_thresholds_are_counted_exactly():
    kb = RuleClassifier(loss=4).fit(X, OUTCOMES.classes).knowledge_base_
    flagged = kb.predict_proba(NEW)[:, 1] >= 0.35
    (cleared, alarms), (misses, hits) = metrics.confusion_matrix(Y, flagged)
    assert evaluate(kb, NEW, Y).thresholds.loc[0.35].to_dict() == pytest.approx(
        {
            "flagged": flagged.mean(),
            "sensitivity": hits / (hits + misses),
            "specificity": cleared / (cleared + alarms),
            "ppv": hits / (hits + alarms),
            "npv": cleared / (cleared + misses),
            "cost": (4 * misses + alarms) / len(Y),
        }
    )


@pytest.mark.parametrize(("kind", "tolerance"), [("classes", 1e-9), ("time", 0.006)])
def test_the_decision_curve_is_that_of_dcurves(kbs, kind, tolerance):
    """With censoring, dcurves estimates it among the flagged, and Steelyard among all."""
    kb, at = kbs[kind], [0.1, 0.25, 0.4, 0.6]
    table = NEW_OUTCOMES.assign(rules=kb.link.headline(kb.outputs(NEW)))
    timing = {"time": kb.link.horizon, "time_to_outcome_col": "time"} if kind == "time" else {}
    theirs = reference("dcurves").dca(table, "event" if timing else kind, ["rules"], at, **timing)
    theirs = theirs.pivot_table("net_benefit", "threshold", "model")[["rules", "all", "none"]]
    ours = evaluate(kb, NEW, **roles(kind, NEW_OUTCOMES)).decision_curve.loc[at]
    np.testing.assert_allclose(ours[["rules", "treat all", "treat none"]], theirs, atol=tolerance)


def test_figures_of_a_time_are_scikit_survivals(kbs):
    kb, y = kbs["time"], Surv.from_arrays(NEW_OUTCOMES.event == 1, NEW_OUTCOMES.time)
    risks, horizon = kb.predict(NEW), kb.link.horizon
    theirs = {
        "concordance": survival_metrics.concordance_index_censored(y["event"], y["time"], risks)[0],
        "auc": survival_metrics.cumulative_dynamic_auc(y, y, risks, horizon)[1],
        "brier": survival_metrics.brier_score(y, y, 1 - risks, horizon)[1][0],
    }
    assert estimates(kb, "time")[list(theirs)].to_dict() == pytest.approx(theirs, abs=1e-4)


def test_figures_of_a_number_are_scikit_learns(kbs):
    means, y = kbs["number"].predict(NEW), NEW_OUTCOMES.number
    theirs = {
        "r_squared": metrics.r2_score(y, means),
        "mae": metrics.mean_absolute_error(y, means),
        "rmse": metrics.root_mean_squared_error(y, means),
        "coverage": np.mean(np.abs(y - means) <= kbs["number"].link.margin),
        "calibration_slope": np.polyfit(means, y, 1)[0],
    }
    assert estimates(kbs["number"], "number")[list(theirs)].to_dict() == pytest.approx(theirs)


def test_figures_of_a_count_are_scikit_learns(kbs):
    rates, (counts, years) = (
        kbs["count"].predict(NEW),
        NEW_OUTCOMES[["count", "years"]].T.to_numpy(),
    )
    theirs = {
        "deviance": metrics.mean_poisson_deviance(counts, rates * years),
        "deviance_explained": metrics.d2_tweedie_score(
            counts / years, rates, sample_weight=years, power=1
        ),
    }
    assert estimates(kbs["count"], "count")[list(theirs)].to_dict() == pytest.approx(theirs)


def test_figures_of_ordered_levels_are_means_over_the_cuts(kbs):
    above = 1 - kbs["ordered"].predict_proba(NEW).cumsum(axis=1)[:, :3]
    truth = NEW_OUTCOMES.ordered.cat.codes.to_numpy()[:, None] > np.arange(3)
    rps = np.mean((above - truth) ** 2)
    theirs = {
        "rps": rps,
        "rps_skill": 1 - rps / truth.var(axis=0).mean(),
        "auc": metrics.roc_auc_score(truth, above),
    }
    assert estimates(kbs["ordered"], "ordered")[list(theirs)].to_dict() == pytest.approx(
        theirs, abs=1e-4
    )


def test_the_index_of_drift_is_optbinnings(kb):
    new = NEW.assign(smoker=NEW.smoker.mask(NEW.index % 2 == 0, "yes"))
    shares = (table.smoker.value_counts(normalize=True).sort_index() for table in (new, X))
    assert evaluate(kb, new).drift["psi"]["smoker"] == pytest.approx(
        jeffrey(*shares, return_sum=True)
    )


@pytest.mark.parametrize("kind", ["classes", *KINDS])
def test_planted_drift_is_found_without_outcomes(kbs, kind):
    with pytest.warns(Notice, match="only drift"):
        found = evaluate(kbs[kind], NEW.assign(age=NEW.age * 0.6 + 36))
    assert found.alarms == ["age"] and found.risk_drift.alarm and found.figures.empty
    assert "drifted from training in age and the prediction itself" in str(found)


def test_values_that_go_missing_are_drift(kb):
    found = evaluate(kb, NEW.assign(ward=NEW.ward.mask(NEW.index % 10 == 0)))
    assert found.alarms == ["ward"] and found.drift["unknown"]["ward"] == 0.1


@pytest.mark.parametrize("n_rows", [15, 60, 1_000])
def test_unchanged_rows_raise_no_alarm(kb, n_rows):
    found = [evaluate(kb, cases(n_rows, seed)[0]) for seed in range(2, 32)]
    assert not any(own.alarms or own.risk_drift.alarm for own in found)


def test_a_model_without_tallies_is_watched_through_its_rules():
    kb = KexClassifier(1, 0.01).fit(X, OUTCOMES.classes).knowledge_base_
    assert evaluate(kb, NEW).alarms == [] and evaluate(kb, NEW.assign(smoker="yes")).alarms == [
        "smoker"
    ]


def test_training_rows_stand_beside_the_new_ones(kb):
    line = evaluate(kb, NEW, Y).cohorts.set_index(["factor", "value"]).loc["smoker", "yes"]
    before, after = X.smoker == "yes", NEW.smoker == "yes"
    assert line.tolist() == pytest.approx(
        [before.mean(), after.mean(), OUTCOMES.classes[before].mean(), Y[after].mean()]
    )


def test_the_training_rows_themselves_are_noticed(kb):
    with pytest.warns(Notice, match="flatters"):
        evaluate(kb, X, OUTCOMES.classes)


def test_each_month_gets_its_own_figures(kb):
    seen = pd.Timestamp("2024-01-01") + pd.to_timedelta(NEW.index % 91, "D")
    found = evaluate(kb, NEW.assign(seen=seen, classes=Y), by="seen")
    assert list(found.groups) == ["2024-01", "2024-02", "2024-03"]
    alone = evaluate(kb, NEW[seen.month == 2], Y[seen.month == 2])
    pd.testing.assert_series_equal(
        found.groups["2024-02"].figures["estimate"], alone.figures["estimate"]
    )
    pd.testing.assert_frame_equal(found.figures, evaluate(kb, NEW, Y).figures)


@pytest.mark.parametrize("kind", ["classes", "time"])
def test_two_models_are_compared_on_the_same_rows(kbs, kind):
    settings = {"horizon": 1_200} if kind == "time" else {}
    weaker, given = fitted(kind, X[["ward"]], OUTCOMES, **settings), roles(kind, NEW_OUTCOMES)
    found = evaluate(kbs[kind], NEW, against=weaker, **given)
    assert found.comparison["verdict"] == "better"
    alone = evaluate(weaker, NEW, horizon=getattr(kbs[kind].link, "horizon", None), **given)
    pd.testing.assert_frame_equal(found.error.of("other model"), alone.figures)
    assert evaluate(kbs[kind], NEW, against=kbs[kind], **given).comparison["verdict"] == "unclear"


def test_repeated_visits_do_not_narrow_an_interval(kb):
    def width(rows, **options):
        _, low, high = evaluate(kb, NEW.iloc[rows], Y.iloc[rows], **options).figures.loc["auc"]
        return high - low

    once, visits = np.arange(500), np.arange(500).repeat(9)
    assert width(visits, groups=visits) == pytest.approx(width(once), rel=0.3)
    assert width(once, sample_weight=np.full(500, 9)) == pytest.approx(width(once))
    assert width(once, sample_weight=np.full(500, 9), weight_kind="frequency") < 0.5 * width(once)


@pytest.mark.parametrize("kind", ["classes", *KINDS])
def test_blocks_change_nothing(kbs, kind, monkeypatch):
    whole = evaluate(kbs[kind], NEW, **roles(kind, NEW_OUTCOMES))
    monkeypatch.setattr(evaluating, "_ROWS_AT_ONCE", 140)
    parted = evaluate(kbs[kind], NEW, **roles(kind, NEW_OUTCOMES))
    for name in ("figures", "drift", "cohorts"):
        pd.testing.assert_frame_equal(getattr(parted, name), getattr(whole, name))


def test_memory_does_not_grow_with_the_rows(kb, monkeypatch):
    def peak(n_copies):
        rows = np.tile(NEW.index, n_copies)
        table, y = NEW.iloc[rows], Y.iloc[rows]
        tracemalloc.start()
        evaluate(kb, table, y, n_jobs=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    monkeypatch.setattr(evaluating, "_ROWS_AT_ONCE", 3_000)
    assert peak(160) < 1.2 * peak(40)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"X": NEW.drop(columns="age"), "y": Y}, "needs the column 'age'"),
        ({"X": NEW, "y": Y.mask(Y.index == 3, 2)}, "classes that training lacks: '2'"),
        ({"X": NEW[:0], "y": Y[:0]}, "no rows"),
        ({"X": NEW, "y": Y, "by": "age"}, "over 200 values"),
        ({"X": NEW, "y": Y, "horizon": 5}, "has a horizon"),
    ],
)
def test_rows_that_do_not_suit_the_model_are_refused(kb, given, message):
    with pytest.raises(InputError, match=message):
        evaluate(kb, **given)


def test_models_of_different_outcomes_are_not_compared(kbs):
    with pytest.raises(InputError, match="different outcomes"):
        evaluate(kbs["classes"], NEW, Y, against=kbs["time"])
