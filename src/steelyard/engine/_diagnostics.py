"""Notices about training data that would mislead: identifiers, leaks, rare classes, gaps."""

import numpy as np

from steelyard.engine.training import TrainingRows
from steelyard.errors import notify
from steelyard.knowledge import Condition, Gap, Interval, KnowledgeBase
from steelyard.tables import Column, Dataset
from steelyard.tables.dataset import cross_count

_RARE_CLASS_ROWS, _FEWEST_EVENTS = 5, 20
_NEAR_PERFECT = 0.95
_ROWS_TO_JUDGE_A_LEAK = 30


def notify_sparse_classes(training: TrainingRows) -> None:
    totals = training.class_totals
    if (n_events := round(totals.sum() - totals.max())) < _FEWEST_EVENTS:
        notify("too_few_events", events=n_events, least=_FEWEST_EVENTS)
    if len(rare := training.classes[training.class_totals < _RARE_CLASS_ROWS]):
        notify("rare_classes", classes=len(rare), most=_RARE_CLASS_ROWS, examples=rare)


def notify_about_rules(kb: KnowledgeBase, sample: Dataset) -> None:
    conditions = [condition for rule in kb.rules for condition in rule.conditions]
    if incomplete := list(dict.fromkeys(c.field.name for c in conditions if isinstance(c, Gap))):
        notify("missingness_predicts", columns=incomplete)
    if not kb.rules:
        return
    predicted, totals = kb.predict_proba(sample.table).argmax(axis=1), sample.class_totals
    if not kb.losses and (never := [n for k, n in enumerate(kb.class_names) if k not in predicted]):
        notify("never_predicted", examples=never)
    few_errors = (1 - _NEAR_PERFECT) * (totals.sum() - totals.max())
    if (
        sample.weights @ (predicted != sample.y) > few_errors
        or totals.sum() < _ROWS_TO_JUDGE_A_LEAK
    ):
        return
    if leaks := [
        c.name for c in sample.table if _errors_alone(c, conditions, sample) <= few_errors
    ]:
        notify("leak", columns=leaks)


def _errors_alone(column: Column, conditions: list[Condition], sample: Dataset) -> float:
    """Those of the commonest class at each level, or between the rules' cuts."""
    own = [c for c in conditions if isinstance(c, Interval) and c.field.name == column.name]
    edges = np.unique([np.inf, *(cut for c in own for _, cut in c.bounds)])  # NaN sorts last
    codes = (
        column.values + 1 if column.kind.has_levels else edges.searchsorted(column.values, "right")
    )
    counts = cross_count(codes, codes.max() + 1, sample.y, sample.weights, sample.n_classes)
    return counts.sum() - counts.max(axis=1).sum()
