"""The share of a column's known training values that satisfy a condition."""

from collections.abc import Iterable, Sequence

import numpy as np

from steelyard.engine.training import TrainingRows
from steelyard.knowledge import Condition, Gap
from steelyard.tables import Dataset

_STEP = 2.0**-16  # degrees are in fixed point, so that their sums are exact in any order


def known_shares(
    sample: TrainingRows, class_totals: np.ndarray, rules: Iterable[Sequence[Condition]]
) -> dict[Condition, float]:
    """`sample` may have thinned some classes, whose whole weights are `class_totals`."""
    conditions = list(dict.fromkeys(condition for rule in rules for condition in rule))
    if not conditions:
        return {}
    held, known = sample.rows.sum(_sum_degrees, conditions) @ (
        class_totals / sample.class_totals.clip(1e-300)
    )
    shares = np.round(held / np.maximum(known, 1e-300), 6).tolist()
    return {c: 0.0 if isinstance(c, Gap) else s for c, s in zip(conditions, shares, strict=True)}


def _sum_degrees(block: Dataset, conditions: list[Condition]) -> np.ndarray:
    """By class: the weight that satisfies each condition, and that for which it is known."""
    n_classes = block.n_classes
    sums = np.empty((2, len(conditions), n_classes))
    sums[1] = np.bincount(block.y, block.weights, n_classes)
    for at, condition in enumerate(conditions):
        degree = condition.degree(column := block.table[condition.field.name])
        degree = degree if degree.dtype == bool else np.rint(degree / _STEP) * _STEP
        sums[0, at] = np.bincount(block.y, block.weights * degree, n_classes)
        if (unknown := condition.is_unknown(column)).any():
            sums[1, at] -= np.bincount(block.y[unknown], block.weights[unknown], n_classes)
    return sums
