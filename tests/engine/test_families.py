"""What the search takes on trust from every family."""

import numpy as np
import pytest

from steelyard.engine.families import UNIT, Classes
from steelyard.knowledge.links import Logit

FAMILIES = [Classes.of("ab"), Classes(Logit(("a", "b"), 0)), Classes.of("abcd")]
every_family = pytest.mark.parametrize("family", FAMILIES)


def measure(family, scores, y, weights):
    statistics = np.zeros((len(y), 2 * family.n_scores + 2))
    statistics[:, 1:-1:2] = scores
    loss = family.fill_statistics(statistics, y, weights)
    return loss, statistics[:, 1:-1:2] / UNIT, statistics[:, 2::2] / UNIT


def made_up_rows(family):
    rng = np.random.default_rng(0)
    y = rng.integers(len(family.link.classes), size=200)
    return rng.normal(size=(200, family.n_scores)), y, rng.uniform(0.5, 2, 200)


@every_family
def test_gradients_and_curvatures_are_the_derivatives_of_the_loss(family):
    scores, y, weights = made_up_rows(family)
    loss, gradients, curvatures = measure(family, scores, y, weights)
    for k, step in enumerate(0.05 * np.eye(family.n_scores)):
        below, above = (measure(family, scores + s, y, weights)[0] for s in (-step, step))
        assert gradients[:, k].sum() == pytest.approx((below - above) / 0.1, abs=0.02)
        assert curvatures[:, k].sum() == pytest.approx((below + above - 2 * loss) / 0.05**2, 0.01)


@every_family
def test_the_loss_is_that_of_the_links_prediction(family):
    scores, y, weights = made_up_rows(family)
    chances = family.link.predict(scores)[np.arange(len(y)), y]
    assert measure(family, scores, y, weights)[0] == pytest.approx(-weights @ np.log(chances))


@every_family
def test_the_null_scores_leave_no_gradient(family):
    _, y, weights = made_up_rows(family)
    gradients = measure(family, family.null_scores(np.bincount(y, weights)), y, weights)[1]
    np.testing.assert_allclose(gradients.sum(axis=0), 0, atol=1e-3)


@every_family
def test_expected_outcomes_give_the_mean_over_the_outcomes(family):
    scores, y, weights = made_up_rows(family)
    chances, statistics = (
        family.link.predict(scores[::-1]),
        np.zeros((200, 2 * family.n_scores + 2)),
    )
    statistics[:, 1:-1:2] = scores
    loss = family.fill_statistics(statistics, y, weights, family.expected(scores[::-1]))
    each = [measure(family, scores, 0 * y + k, weights * p) for k, p in enumerate(chances.T)]
    assert loss == pytest.approx(sum(own[0] for own in each))
    np.testing.assert_allclose(statistics[:, 1:-1:2] / UNIT, sum(own[1] for own in each), atol=1e-5)
