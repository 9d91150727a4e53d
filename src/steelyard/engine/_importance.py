"""How far each column moves the score."""

import numpy as np

from steelyard.engine.splitter import draw
from steelyard.knowledge import KnowledgeBase
from steelyard.tables import Dataset

_MOST_CELLS = 20_000


def find_importances(kb: KnowledgeBase, sample: Dataset, class_totals: np.ndarray) -> np.ndarray:
    """For each input, its share of the factors' mean distances from their own means.

    A joint rule is shared among its columns. `sample` may have thinned some classes.
    """
    scores, importances = kb.scores[1:], dict.fromkeys(kb.inputs, 0.0)
    most = max(_MOST_CELLS / scores.shape[1], 2_000)
    rows = draw(sample, most / sample.n_rows)
    weights = rows.weights * (class_totals / sample.class_totals.clip(1e-300))[rows.y]
    factors: dict[frozenset[str], np.ndarray] = {}
    for rule, own in zip(kb.rules, scores, strict=True):
        names = frozenset(condition.field.name for condition in rule.conditions)
        factors[names] = factors.get(names, 0.0) + np.outer(own, rule.degree(rows.table))
    for names, added in factors.items():
        centred = added - (added * weights).sum(axis=1, keepdims=True) / weights.sum()
        for name in names:
            importances[name] += (np.abs(centred) * weights).sum() / len(names)
    return np.array(list(importances.values())) / (sum(importances.values()) or 1.0)
