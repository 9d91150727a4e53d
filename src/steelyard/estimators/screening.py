"""Notices about training data that would mislead: identifiers, leaks, rare classes, gaps."""

import numpy as np

from steelyard.discretize.counts import cross_count
from steelyard.errors import counted, listing, notify
from steelyard.induction.blocks import Block
from steelyard.induction.training import TrainingRows
from steelyard.knowledge import Gap, Interval, KnowledgeBase
from steelyard.tables import Table
from steelyard.tables.identifiers import identifier_reason, names_cases

_RARE_CLASS_ROWS = 5
_NEAR_PERFECT = 0.95
_ROWS_TO_JUDGE_A_LEAK = 30


def notify_identifiers(table: Table) -> None:
    for column in table:
        if (reason := identifier_reason(column)) and not names_cases(column):
            notify(f"Column {column.name!r} may not be worth learning from: {reason}.")


def notify_sparse_classes(training: TrainingRows) -> None:
    if len(rare := training.classes[training.class_totals < _RARE_CLASS_ROWS]):
        notify(
            f"{counted(len(rare), 'class is', 'classes are')} too rare to learn well, with fewer "
            f"than {_RARE_CLASS_ROWS} rows: {listing(rare)}."
        )


def notify_about_rules(kb: KnowledgeBase, sample: TrainingRows) -> None:
    conditions = [condition for rule in kb.rules for condition in rule.conditions]
    if gappy := list(dict.fromkeys(c.field.name for c in conditions if isinstance(c, Gap))):
        notify(
            f"Whether {listing(gappy)} is missing predicts the outcome. "
            "Check that values go missing in the same way where the rules will be used."
        )
    if not kb.rules:
        return
    predicted, errors = sample.rows.sum(_count_predictions, kb)
    if not kb.losses and not predicted.all():
        never = [name for name, n in zip(kb.class_names, predicted, strict=True) if not n]
        notify(f"Never predicted, as the rules never make it the likeliest: {listing(never)}.")
    few_errors = (1 - _NEAR_PERFECT) * (sample.class_totals.sum() - sample.class_totals.max())
    if errors <= few_errors and sample.class_totals.sum() >= _ROWS_TO_JUDGE_A_LEAK:
        _notify_leaks(kb, sample, few_errors)


def _notify_leaks(kb: KnowledgeBase, training: TrainingRows, few_errors: float) -> None:
    """Flag a column that alone removes nearly all of the majority class's errors."""
    cuts = {used.name: np.empty(0) for used in kb.fields}
    for condition in (condition for rule in kb.rules for condition in rule.conditions):
        if isinstance(condition, Interval):
            cuts[condition.field.name] = np.union1d(
                cuts[condition.field.name], [v for _, v in condition.bounds]
            )
    counts = training.rows.sum(_count_classes_by_value, cuts)
    leaks = [
        name
        for name, c in zip(cuts, counts, strict=True)
        if c.sum() - c.max(axis=1).sum() <= few_errors
    ]
    if leaks:
        notify(
            f"Alone, {listing(leaks)} predicts the target almost perfectly. If it is a copy of the "
            "outcome or is known only afterwards (a leak), leave it out."
        )


def _count_predictions(block: Block, kb: KnowledgeBase) -> tuple[np.ndarray, float]:
    """The rows predicted to be in each class, and the weight of the errors."""
    predicted = kb.predict_proba(block.table).argmax(axis=1)
    return np.bincount(predicted, minlength=len(kb.classes)), block.weights @ (predicted != block.y)


def _count_classes_by_value(block: Block, cuts: dict[str, np.ndarray]) -> list[np.ndarray]:
    """For each column, the weight of each class at each level, or between the rules' cuts."""
    n_classes, tables = len(block.rows_before), []
    for name, points in cuts.items():
        column = block.table[name]
        if column.kind.has_levels:
            groups, n_groups = column.values + 1, len(column.field.levels) + 2
        else:
            edges = np.append(points, np.inf)  # gaps sort last
            groups, n_groups = edges.searchsorted(column.values, side="right"), len(edges) + 1
        tables.append(cross_count(groups, n_groups, block.y, block.weights, n_classes))
    return tables
