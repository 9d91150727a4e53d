"""Notices about training data that would mislead: identifiers, leaks, rare classes, gaps."""

import re

import numpy as np
import pandas as pd

from steelyard.engine.training import TrainingRows
from steelyard.errors import notify
from steelyard.knowledge import Condition, Gap, Interval, KnowledgeBase
from steelyard.tables import Column, Dataset, Kind
from steelyard.tables.dataset import cross_count
from steelyard.tables.outcomes import OutcomeKind

_RARE_CLASS_ROWS, _FEWEST_EVENTS = 5, 20
_NEAR_PERFECT = 0.95
_ROWS_TO_JUDGE_A_LEAK, _LEFT_BY_A_LEAK = 30, 0.02
_TELLING_CASES = {
    OutcomeKind.NUMBER: "",
    OutcomeKind.COUNT: " with a count above 0",
    OutcomeKind.TIME: " with the event",
}
_LEANED_ON = 0.1  # of all that moves the score
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_FOLLOW_UP = re.compile(
    r"^(time|t|stop)$|follow ?up|lenfol"
    r"|\b(fu|os|pfs|dfs|rfs|surv|survival|event|obs) ?(time|days|months|years)\b"
    r"|\b(time|days|weeks|months|years) (to|until|at risk)\b|^survival$"
)
_SPAN = re.compile(r"time|\b(days?|weeks?|months?|years|duration|tenure)\b")
_STATUS = re.compile(r"status|event|death|dead|died|cens|churn|relapse|recur|arrest|fustat")


def notify_sparse_classes(training: TrainingRows) -> None:
    kind = training.outcome.kind
    if (n_events := round(training.n_events)) < _FEWEST_EVENTS:
        which = _TELLING_CASES.get(kind, " outside the largest class")
        notify("too_few_events", events=n_events, which=which, least=_FEWEST_EVENTS)
    if kind.has_levels and len(rare := training.classes[training.class_totals < _RARE_CLASS_ROWS]):
        notify("rare_classes", classes=len(rare), most=_RARE_CLASS_ROWS, examples=rare)


def notify_about_rules(kb: KnowledgeBase, sample: Dataset, importances: np.ndarray) -> None:
    conditions = [condition for rule in kb.rules for condition in rule.conditions]
    if incomplete := list(dict.fromkeys(c.field.name for c in conditions if isinstance(c, Gap))):
        notify("missingness_predicts", columns=incomplete)
    if not kb.rules:
        return
    if kb.link.outcome.has_levels:
        _notify_about_classes(kb, conditions, sample)
    elif kb.link.outcome is OutcomeKind.NUMBER:
        _notify_about_number(kb, sample, importances)
    leaned_on = [f for f in kb.fields if importances[kb.inputs.index(f.name)] > _LEANED_ON]
    if kb.link.outcome is OutcomeKind.TIME:
        _notify_about_times([sample.table[f.name] for f in leaned_on], conditions, sample)
    elif kb.link.has_event:
        columns = (sample.table[field.name] for field in leaned_on)
        if times := [c.name for c in columns if _looks_like_follow_up(kb, c, sample)]:
            notify("like_follow_up", columns=times)


def _looks_like_follow_up(kb: KnowledgeBase, column: Column, sample: Dataset) -> bool:
    """By its name, or by a vaguer name beside a target that is named like an event flag."""
    name, target = (" ".join(_WORDS.findall(text)).lower() for text in (column.name, kb.target))
    is_named = _FOLLOW_UP.search(name) or (_SPAN.search(name) and _STATUS.search(target))
    return bool(is_named and column.kind is Kind.NUMBER and not np.any(column.values < 0))


def _notify_about_times(
    leaned_on: list[Column], conditions: list[Condition], sample: Dataset
) -> None:
    """A column may give away the flag or the time."""
    if dates := [column.name for column in leaned_on if column.kind is Kind.DATE]:
        notify("leans_on_date", columns=dates)
    few_errors = (1 - _NEAR_PERFECT) * sample.class_totals.min()

    def is_leak(column: Column) -> bool:
        if column.kind is Kind.NUMBER:
            pairs = pd.DataFrame({"value": column.values, "time": sample.exposure})
            if abs(pairs.corr(min_periods=_ROWS_TO_JUDGE_A_LEAK).iloc[0, 1]) > 1 - _LEFT_BY_A_LEAK:
                return True
        return _errors_alone(column, conditions, sample) < few_errors

    leaks = [c.name for c in leaned_on if c.name not in dates and is_leak(c)]
    if leaks and sample.n_rows >= _ROWS_TO_JUDGE_A_LEAK:
        notify("leak", columns=leaks)


def _notify_about_number(kb: KnowledgeBase, sample: Dataset, importances: np.ndarray) -> None:
    amounts = sample.observed.amounts
    is_exact = np.var(amounts - kb.predict(sample.table)) < _LEFT_BY_A_LEAK * np.var(amounts)
    if is_exact and sample.n_rows >= _ROWS_TO_JUDGE_A_LEAK and importances.max() > _NEAR_PERFECT:
        notify("leak", columns=[kb.inputs[importances.argmax()]])


def _notify_about_classes(kb: KnowledgeBase, conditions: list[Condition], sample: Dataset) -> None:
    predicted, totals = kb.predict_proba(sample.table).argmax(axis=1), sample.class_totals
    is_decided = kb.link.outcome is OutcomeKind.CLASSES and not kb.losses
    if is_decided and (never := [n for k, n in enumerate(kb.class_names) if k not in predicted]):
        notify("never_predicted", examples=never)
    few_errors = (1 - _NEAR_PERFECT) * (totals.sum() - totals.max())
    is_near_perfect = sample.weights @ (predicted != sample.y) <= few_errors
    if is_near_perfect and totals.sum() >= _ROWS_TO_JUDGE_A_LEAK:
        leaks = [c.name for c in sample.table if _errors_alone(c, conditions, sample) <= few_errors]
        if leaks:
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
