"""How often fits on other samples find each rule, and each factor, again."""

from collections.abc import Sequence

import numpy as np

from steelyard.engine.splitter import draw
from steelyard.knowledge import KnowledgeBase
from steelyard.study._jackknife import divide
from steelyard.tables import Dataset, Table
from steelyard.threads import spans

LEAST_CORRELATION = 0.85
_MOST_ROWS, _FEWEST_ROWS, _MOST_PRODUCTS = 100_000, 2_000, 2e10
_CELLS_PER_BLOCK, _MOST_CELLS_OF_A_CURVE = 2_000_000, 20_000


def degrees(kb: KnowledgeBase, table: Table) -> np.ndarray:
    """The degree to which each rule applies, the base rule first. Shape (rules + 1, rows)."""
    return np.array([np.ones(table.n_rows), *(rule.degree(table) for rule in kb.rules)], float)


def times_found(
    kb: KnowledgeBase, others: Sequence[KnowledgeBase | None], data: Dataset
) -> np.ndarray:
    """For each rule, how many `others` push the same way over nearly the same rows.

    A rule over just the other rows, with the opposite weight, says the same and counts too.
    """
    bases = [other for other in others if other is not None and other.rules]
    n_products = len(kb.rules) * sum(len(other.rules) for other in bases)
    n_rows = np.clip(_MOST_PRODUCTS / max(n_products, 1), _FEWEST_ROWS, _MOST_ROWS)
    sample = draw(data, n_rows / data.n_rows)
    found = np.zeros(len(kb.rules), int)
    for other in bases if kb.rules else ():
        alike = _correlations(kb, other, sample) * np.sign(_effects(kb, kb) @ _effects(other, kb).T)
        found += (alike >= LEAST_CORRELATION).any(axis=1)
    return found


def times_factors_found(
    kb: KnowledgeBase, others: Sequence[KnowledgeBase | None], data: Dataset, of_rules: np.ndarray
) -> np.ndarray:
    """For each factor, how many `others` give its column much the same curve."""
    n_rows = max(_FEWEST_ROWS, _MOST_CELLS_OF_A_CURVE / max(kb.link.n_weights, 2))
    sample = draw(data, n_rows / data.n_rows)
    models = [(m, _effects(m, kb)) for m in (kb, *others) if m is not None and m.rules]
    found = []
    for factor in kb.all_factors:
        if factor.field is None:
            found.append(of_rules[factor.positions[0]])
            continue
        own, *theirs = (_curve(m, effects, factor.name, sample) for m, effects in models)
        found.append(sum(np.vdot(own, curve) >= LEAST_CORRELATION for curve in theirs))
    return np.array(found, int)


def _curve(model: KnowledgeBase, effects: np.ndarray, column: str, data: Dataset) -> np.ndarray:
    """What a column's own rules add to each class in each row, centred and of length 1."""
    added = np.zeros((data.n_rows, effects.shape[1]))
    for rule, effect in zip(model.rules, effects, strict=True):
        if [c.field.name for c in rule.conditions] == [column]:
            added += np.outer(rule.degree(data.table), effect)
    added = (added - np.average(added, 0, data.weights)) * np.sqrt(data.weights)[:, None]
    return added / (np.linalg.norm(added) or 1.0)


def _effects(base: KnowledgeBase, kb: KnowledgeBase) -> np.ndarray:
    """Each rule's weights about their mean, for each class of `kb`."""
    weights = np.array([rule.weights for rule in base.rules])
    if kb.link.n_weights == 1:
        return weights
    effects = np.zeros((len(weights), len(kb.classes)))
    effects[:, list(map(kb.classes.index, base.classes))] = weights - weights.mean(axis=1)[:, None]
    return effects


def _correlations(one: KnowledgeBase, other: KnowledgeBase, data: Dataset) -> np.ndarray:
    """Between the rules of two bases, from sums that add over blocks."""
    products = np.zeros((len(one.rules) + 1, len(other.rules) + 1))
    squares = [np.zeros(size) for size in products.shape]
    for span in spans(data.n_rows, max(1_000, _CELLS_PER_BLOCK // sum(products.shape))):
        block = data.take(span)
        roots = np.sqrt(block.weights / data.weights.sum())
        left, right = (degrees(base, block.table) * roots for base in (one, other))
        products += left @ right.T
        for total, side in zip(squares, (left, right), strict=True):
            total += np.square(side).sum(axis=1)
    means = products[1:, 0], products[0, 1:]
    variances = (np.maximum(s[1:] - m**2, 0) for s, m in zip(squares, means, strict=True))
    return divide(products[1:, 1:] - np.outer(*means), np.sqrt(np.outer(*variances)))
