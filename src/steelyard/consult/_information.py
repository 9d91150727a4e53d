"""How much each unanswered question can be expected to say about the outcome."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from steelyard.consult._bounds import OpenRule
from steelyard.knowledge.links import Link

_SIMULATED_SCORES, _FEWEST_CASES = 4096, 128


def expected_information(
    link: Link, scores: np.ndarray, rules: Sequence[OpenRule], chances: Sequence[np.ndarray]
) -> dict[int, float]:
    """For each column that `rules` wait for, what `Consultation.information` describes.

    Cases are simulated with independent answers. Each answer to a question is tried on the same
    cases, so chance does little to the order of the questions.
    """
    n_cases = max(_SIMULATED_SCORES // len(scores), _FEWEST_CASES)
    rng = np.random.default_rng(0)
    users: dict[int, list[OpenRule]] = defaultdict(list)
    for rule in rules:
        for column in rule.scope:
            users[column].append(rule)
    cases = {column: _draw(chances[column], n_cases, rng) for column in sorted(users)}
    totals = np.tile(scores[:, None], n_cases)
    for rule in rules:
        totals += rule.weights[:, None] * _degrees(rule, cases)
    gain = _share_of_variance if link.outcome.has_amounts else partial(_bits, link)
    return {c: gain(_by_answer(c, users[c], cases, totals), chances[c]) for c in cases}


def _draw(chances: np.ndarray, n_cases: int, rng: np.random.Generator) -> np.ndarray:
    """Answers in random order, each as near to its expected number as can be."""
    quantiles = (rng.permutation(n_cases) + 0.5) / n_cases
    return np.searchsorted(np.cumsum(chances), quantiles)


def _degrees(rule: OpenRule, cases: dict[int, np.ndarray], without: int = -1) -> np.ndarray:
    parts = zip(rule.scope, rule.degrees, strict=True)
    return reduce(np.multiply, (d[cases[c]] for c, d in parts if c != without), np.ones(1))


def _by_answer(
    column: int, rules: list[OpenRule], cases: dict[int, np.ndarray], totals: np.ndarray
) -> np.ndarray:
    """The cases' totals with each answer for `column`. Shape (answers, cases, scores)."""
    n_answers = len(rules[0].degrees[rules[0].scope.index(column)])
    added = np.zeros((n_answers, *totals.shape))
    for rule in rules:
        effect = rule.weights[:, None] * _degrees(rule, cases, without=column)
        own = rule.degrees[rule.scope.index(column)]
        for answer in np.flatnonzero(own):
            added[answer] += own[answer] * effect
    others = totals - np.take_along_axis(added, cases[column][None, None], axis=0)
    return np.swapaxes(others + added, 1, 2)


def _share_of_variance(totals: np.ndarray, chances: np.ndarray) -> float:
    means, within = totals[..., -1].mean(axis=1), chances @ totals[..., -1].var(axis=1)
    between = chances @ (means - chances @ means) ** 2
    return float(between and between / (between + within))


def _bits(link: Link, totals: np.ndarray, chances: np.ndarray) -> float:
    """The mutual information with the class, the level, or the event by the horizon."""
    by_answer = link.predict(link.scores(totals[..., -link.n_weights :])).mean(axis=1)
    if not link.outcome.has_levels:
        by_answer = np.hstack([1 - by_answer, by_answer])
    return float(_entropy(chances @ by_answer) - chances @ _entropy(by_answer))


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    return -(probabilities * np.log2(np.maximum(probabilities, 1e-300))).sum(axis=-1)
