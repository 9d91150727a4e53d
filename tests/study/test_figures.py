import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import binomtest
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from steelyard import KnowledgeBase
from steelyard.engine.rows import add
from steelyard.knowledge.decisions import make_losses
from steelyard.report.figures import name_decision
from steelyard.study import metrics
from steelyard.study._assessing import assess
from steelyard.study._replicates import Scores
from steelyard.study._tally import N_BATCHES, THRESHOLDS, count_thresholds_reached, tally_rows
from steelyard.study.assessment import RULES
from steelyard.tables.outcomes import Observed


def predictions(n_rows, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(n_classes), n_rows)
    y = (rng.random((n_rows, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    return y, probabilities, rng.integers(1, 4, n_rows).astype(float)


def scores_of(y, probabilities, kb, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    return Scores.of(
        tally_rows(Observed(y), probabilities, weights, np.arange(len(y)) % N_BATCHES, kb)
    )


def assessed(y, probabilities, weights=None, rival=None, **settings):
    n_classes = probabilities.shape[1]
    kb = KnowledgeBase(tuple(range(n_classes)), (0,) * n_classes, **settings)
    models = {RULES: probabilities} | ({} if rival is None else {"rival": rival})
    scores = {name: scores_of(y, p, kb, weights) for name, p in models.items()}
    return assess([scores], kb, "test", 1, len(y))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_metrics_equal_scikit_learns(n_classes):
    y, p, w = predictions(300, n_classes)
    aucs = [reference.roc_auc_score(y == k, p[:, k], sample_weight=w) for k in range(n_classes)]
    assert metrics.auc(y, p, w) == pytest.approx(np.mean(aucs))
    assert metrics.log_loss(y, p, w) == pytest.approx(reference.log_loss(y, p, sample_weight=w))
    right = reference.accuracy_score(y, p.argmax(axis=1), sample_weight=w)
    assert metrics.accuracy(y, p, w) == pytest.approx(right)


def test_cost_and_rates_by_hand():
    y, risks = np.array([1, 1, 0, 0, 0]), np.array([0.3, 0.1, 0.2, 0.1, 0.05])
    p, losses = np.column_stack([1 - risks, risks]), make_losses(5, (0, 1))
    # Above 1/6 is an alarm: one miss at 5, and one false alarm at 1.
    assert metrics.cost(y, p, losses) == pytest.approx(6 / 5)
    found = assessed(y, p, losses=losses)
    own = found.of()["estimate"]
    assert own[["cost", "sensitivity", "specificity"]].tolist() == pytest.approx([1.2, 0.5, 2 / 3])
    assert own["auc"] == pytest.approx(4.5 / 6)
    assert found.decisions.to_numpy().tolist() == [[2, 1], [1, 1]]
    swapped = assessed(y, p, losses=losses, event=0).of()["estimate"]
    assert swapped["sensitivity"] == own["specificity"]


def test_every_figure_of_named_actions_belongs_to_the_decision():
    y, p, _ = predictions(100)
    losses = make_losses([[0, 4], [1, 1]], (0, 1), ["wait", "treat"])
    own, treated = assessed(y, p, losses=losses).of()["estimate"], p[:, 1] > 0.25
    assert own["accuracy"] == pytest.approx(np.mean(treated == y))
    assert own["sensitivity"] == pytest.approx(treated[y == 1].mean())
    assert own["specificity"] == pytest.approx(1 - treated[y == 0].mean())


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        ([[0, 4], [1, 1], [5, 5]], "treat when the risk is above 25.0%"),
        (
            [[0, 10], [4, 0], [1, 1]],
            "refer when the risk is above 10.0% and treat when the risk is above 75.0%",
        ),
        ([[0, 999], [1, 0], [999, 999]], "treat when the risk is above 0.1%"),
        ([[0, 0], [1, 1], [2, 2]], "wait at any risk"),
    ],
)
def test_the_decision_is_named_with_its_thresholds(matrix, expected):
    losses = make_losses(matrix, (0, 1), ["wait", "treat", "refer"])
    assert name_decision(KnowledgeBase((0, 1), (0, 0), losses=losses)) == expected


def test_variation_between_fits_widens_figures_and_gains():
    y, p, _ = predictions(300)
    kb, rng = KnowledgeBase((0, 1), (0, 0)), np.random.default_rng(0)
    flat = scores_of(y, np.full_like(p, 0.5), kb)

    def widths(noise):
        risks = expit(logit(p[:, 1]) + rng.normal(0, noise, (6, 300)))
        repeats = [{RULES: scores_of(y, np.c_[1 - r, r], kb), "rival": flat} for r in risks]
        found = assess(repeats, kb, "folds", 5, 300)
        assert (found.n_rows, found.n_repeats) == (300, 6)
        gain, auc = found.comparisons.loc["rival"], found.of().loc["auc"]
        return np.array([auc["high"] - auc["low"], gain["auc_gain_high"] - gain["auc_gain_low"]])

    assert np.all(widths(1.5) > 1.4 * widths(0))


@given(st.integers(2, 5), st.integers(0, 99))
def test_sums_over_blocks_give_the_exact_figures(n_classes, seed):
    y, p, w = predictions(400, n_classes, seed)
    kb, batches = KnowledgeBase(tuple(range(n_classes)), (0,) * n_classes), np.arange(400) % 64
    parts = [
        tally_rows(Observed(y[s]), p[s], w[s], batches[s], kb)
        for s in (slice(150), slice(150, 400))
    ]
    own = assess([{RULES: Scores.of(add(*parts))}], kb, "test", 1, 400).of()["estimate"]
    assert own["auc"] == pytest.approx(metrics.auc(y, p, w), abs=3e-4)
    assert own["log_loss"] == pytest.approx(metrics.log_loss(y, p, w))
    assert own["accuracy"] == pytest.approx(metrics.accuracy(y, p, w))


def test_calibration_slope_is_that_of_a_logistic_regression():
    y, p, _ = predictions(3_000)
    too_sure = expit(2 * logit(p))
    found = assessed(y, too_sure)
    exact = LogisticRegression(C=1e9).fit(logit(too_sure[:, [1]]), y).coef_.item()
    assert found.of().loc["calibration_slope", "estimate"] == pytest.approx(exact, abs=0.002)
    assert found.calibration["rows"].sum() == 3_000
    assert found.calibration["observed"].iloc[0] > found.calibration["predicted"].iloc[0]


def test_a_perfect_score_still_has_an_interval():
    y = np.arange(40) % 2
    own = assessed(y, np.eye(2)[y] * 0.8 + 0.1).of()
    wilson = binomtest(40, 40).proportion_ci(method="wilson").low
    assert own.loc["accuracy"].tolist() == pytest.approx([1, wilson, 1])
    assert own.loc["auc", "low"] < 1 and "calibration_slope" not in own.index


def test_folds_with_different_constants_have_an_auc_of_a_half():
    kb = KnowledgeBase((0, 1), (0, 0))
    folds = [
        scores_of(np.array(y), np.tile([1 - risk, risk], (4, 1)), kb)
        for y, risk in (([0, 0, 0, 1], 0.75), ([0, 1, 1, 1], 0.25))
    ]
    assert assess([{RULES: add(*folds)}], kb, "folds", 2, 8).of().loc["auc", "estimate"] == 0.5


def test_verdicts():
    y, p, _ = predictions(1_000)
    flat = np.full_like(p, 0.5)
    pairs = {"better": (p, flat), "worse": (flat, p), "unclear": (p, p)}
    for verdict, (own, rival) in pairs.items():
        assert assessed(y, own, rival=rival).comparisons.loc["rival", "verdict"] == verdict


def test_a_risk_reaches_the_thresholds_that_a_search_would_find():
    beside = [np.nextafter(THRESHOLDS, end) for end in (0, 1)]
    risks = np.concatenate([THRESHOLDS, *beside, np.linspace(0, 1, 30_001)])
    assert np.array_equal(count_thresholds_reached(risks), THRESHOLDS.searchsorted(risks, "right"))
