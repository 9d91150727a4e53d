"""What the search takes on trust from every family."""

import numpy as np
import pytest
from scipy import special, stats

from steelyard.engine.families import UNIT, Classes, Gaussian, Hazards, Poisson, ProportionalOdds
from steelyard.knowledge.links import CumulativeLogit, Logit
from steelyard.tables.outcomes import Observed

CLASSES = [Classes.of("ab"), Classes(Logit(("a", "b"), 0)), Classes.of("abcd")]
ORDERED = ProportionalOdds(CumulativeLogit(tuple("abcd"), (1.0, 0.2, -1.5)))
GAUSSIAN, POISSON = Gaussian(3.0, 2.0, 0.7), Poisson(1.5, 3.0, "years", 2.5)
HAZARDS = Hazards("days", 1.0, (0.5, 1.2, 3.0), (-0.3, 0.2, -1.0))
FAMILIES = [*CLASSES, ORDERED, GAUSSIAN, POISSON, HAZARDS, Poisson(1.5, 3.0, None, 2.5, 0.4)]
every_family = pytest.mark.parametrize("family", FAMILIES)
every_family_of_levels = pytest.mark.parametrize("family", [*CLASSES, ORDERED])


def measure(family, scores, rows, weights, *expected):
    statistics = np.zeros((len(weights), 2 * family.n_scores + 2))
    statistics[:, 1:-1:2] = scores
    loss = family.fill_statistics(statistics, rows, weights, *expected)
    assert not (statistics[:, 1:] % 1).any()
    return loss, statistics[:, 1:-1:2] / UNIT, statistics[:, 2::2] / UNIT


def made_up_rows(family):
    rng = np.random.default_rng(0)
    y = rng.integers(len(family.link.classes) if hasattr(family, "link") else 2, size=200)
    rows = Observed(y.astype(np.int32), rng.poisson(3, 200) + 0.0, rng.uniform(0.1, 3, 200))
    return rng.normal(size=(200, family.n_scores)), rows, rng.uniform(0.5, 2, 200)


def log_likelihoods(family, scores, rows):
    """Each row's, from the textbook's formula."""
    score = scores[:, 0]
    if isinstance(family, Gaussian):
        return stats.norm.logpdf(rows.amounts, 3 + 2 * score, 2 * 0.7**0.5)
    if isinstance(family, Poisson) and family.excess:
        means = 1.5 * rows.exposure * np.exp(score)
        return stats.nbinom.logpmf(rows.amounts, 1 / 0.4, 1 / (1 + 0.4 * means)) / 2.5
    if isinstance(family, Poisson):
        return stats.poisson.logpmf(rows.amounts, 1.5 * rows.exposure * np.exp(score)) / 2.5
    if isinstance(family, Hazards):
        hazards, t = np.exp(family.log_hazards), rows.exposure
        spans = np.array([t.clip(0, 0.5), (t - 0.5).clip(0, 0.7), (t - 1.2).clip(0)])
        own = hazards[(t > 0.5).astype(int) + (t > 1.2)]
        return rows.y * (np.log(own) + score) - hazards @ spans * np.exp(score)
    return np.log(family.link.predict(scores)[np.arange(len(score)), rows.y])


@every_family
def test_gradients_and_curvatures_are_the_derivatives_of_the_loss(family):
    scores, rows, weights = made_up_rows(family)
    loss, gradients, curvatures = measure(family, scores, rows, weights)
    for k, step in enumerate(0.02 * np.eye(family.n_scores)):
        below, above = (measure(family, scores + s, rows, weights)[0] for s in (-step, step))
        assert gradients[:, k].sum() == pytest.approx((below - above) / 0.04, rel=1e-3, abs=0.02)
        is_exact = not getattr(family, "excess", 0)  # else it is the expected curvature
        assert not is_exact or curvatures[:, k].sum() == pytest.approx(
            (below + above - 2 * loss) / 0.02**2, 0.01
        )


@every_family_of_levels
def test_the_loss_is_that_of_the_links_prediction(family):
    scores, rows, weights = made_up_rows(family)
    loss = measure(family, scores, rows, weights)[0]
    assert loss == pytest.approx(-weights @ log_likelihoods(family, scores, rows))


@every_family
def test_the_loss_falls_as_the_log_likelihood_rises(family):
    scores, rows, weights = made_up_rows(family)
    losses = [measure(family, s, rows, weights)[0] for s in (scores, scores[::-1])]
    gain = log_likelihoods(family, scores[::-1], rows) - log_likelihoods(family, scores, rows)
    assert min(losses) > 0
    assert losses[0] - losses[1] == pytest.approx(weights @ gain, abs=1e-3)


@pytest.mark.parametrize("family", CLASSES)
def test_the_null_scores_leave_no_gradient(family):
    _, rows, weights = made_up_rows(family)
    gradients = measure(family, family.null_scores(np.bincount(rows.y, weights)), rows, weights)[1]
    np.testing.assert_allclose(gradients.sum(axis=0), 0, atol=1e-3)


@every_family_of_levels
def test_expected_outcomes_give_the_mean_over_the_outcomes(family):
    scores, rows, weights = made_up_rows(family)
    found = measure(family, scores, rows, weights, family.expected(scores[::-1], rows))
    chances = family.link.predict(scores[::-1]).T
    each = [
        measure(family, scores, Observed(0 * rows.y + k), weights * p)
        for k, p in enumerate(chances)
    ]
    for own, parts in zip(found, zip(*each, strict=True), strict=True):
        np.testing.assert_allclose(own, sum(parts), rtol=1e-6, atol=1e-5)


@every_family
def test_a_model_has_no_gradient_on_what_it_expects(family):
    scores, rows, weights = made_up_rows(family)
    gradients = measure(family, scores, rows, weights, family.expected(scores, rows))[1]
    np.testing.assert_allclose(gradients, 0, atol=1e-5)


@pytest.mark.parametrize("family", [ORDERED, HAZARDS])
def test_the_shapes_terms_are_the_derivatives_of_the_log_likelihood(family):
    scores, rows, weights = made_up_rows(family)
    terms = family.shape_terms(scores[:, 0], rows, weights)
    for k, step in enumerate(1e-3 * np.eye(3)):
        moved = [family.moved(way * step) for way in (-1, 1)]
        below, above = (log_likelihoods(own, scores, rows) for own in moved)
        np.testing.assert_allclose(terms.gradients[:, k], (above - below) / 2e-3, atol=1e-4)
        below, above = (measure(own, scores, rows, np.ones(200))[1][:, 0] for own in moved)
        np.testing.assert_allclose(terms.cross[:, k], (below - above) / 2e-3, atol=2e-3)
        below, above = (own.shape_terms(scores[:, 0], rows, weights).gradients for own in moved)
        np.testing.assert_allclose(terms.curvature[k], weights @ (below - above) / 2e-3, atol=0.01)


@pytest.mark.parametrize("family", [ORDERED, HAZARDS])
def test_reshaping_ends_where_the_shape_has_no_gradient(family):
    scores, rows, weights = made_up_rows(family)
    for _ in range(12):
        family, gain = family.reshaped(family.shape_sums(scores[:, 0], rows, weights), 1)
    gradients = family.shape_terms(scores[:, 0], rows, weights).gradients
    assert gain < 1e-6
    np.testing.assert_allclose(weights @ gradients, 0, atol=2e-3)


@pytest.mark.parametrize("family", CLASSES[:2])
def test_two_classes_have_the_exact_statistics_at_any_odds(family):
    scores = np.linspace(-60, 60, 2_401)[:, None]
    rows, event = Observed(np.arange(len(scores), dtype=np.int32) % 2), family.link.event
    loss, gradients, _ = measure(family, scores, rows, np.ones(len(scores)))
    happened, odds = rows.y == event, scores[:, 0]
    np.testing.assert_allclose(gradients[:, 0], happened - special.expit(odds), atol=0.501 / UNIT)
    assert loss == pytest.approx(np.sum(np.logaddexp(0, odds) - happened * odds), abs=1e-4)
