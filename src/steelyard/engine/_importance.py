"""How far each column moves the score."""

import numpy as np

from steelyard.engine.splitter import draw
from steelyard.knowledge import KnowledgeBase
from steelyard.tables import Dataset
from steelyard.threads import spans

_MOST_CELLS, _RULES_AT_ONCE = 20_000, 16


def find_importances(kb: KnowledgeBase, sample: Dataset, class_totals: np.ndarray) -> np.ndarray:
    """For each input, its share of the factors' mean distances from their own means.

    A joint rule is shared among its columns. `sample` may have thinned some classes.
    """
    scores, importances = kb.scores[1:], dict.fromkeys(kb.inputs, 0.0)
    most = max(_MOST_CELLS / scores.shape[1], 2_000)
    rows = draw(sample, most / sample.n_rows)
    weights = rows.weights * (class_totals / sample.class_totals.clip(1e-300))[rows.y]
    weights /= weights.sum()
    factors: dict[frozenset[str], list[int]] = {}
    for number, rule in enumerate(kb.rules):
        factors.setdefault(frozenset(c.field.name for c in rule.conditions), []).append(number)
    for names, numbers in factors.items():
        added = np.zeros((scores.shape[1], rows.n_rows))
        for part in spans(len(numbers), _RULES_AT_ONCE):
            degrees = np.array([kb.rules[n].degree(rows.table) for n in numbers[part]], float)
            added += scores[numbers[part]].T @ degrees
        distance = (np.abs(added - (added @ weights)[:, None]) @ weights).sum()
        for name in names:
            importances[name] += distance / len(names)
    return np.array(list(importances.values())) / (sum(importances.values()) or 1.0)
