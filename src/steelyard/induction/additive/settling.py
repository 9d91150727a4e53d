"""The final weights of chosen rules, fitted on all rows with the conditions exactly as printed."""

from collections.abc import Iterable, Sequence

import numpy as np

from steelyard.induction.additive import newton
from steelyard.induction.additive.problem import GivenRule, make_restraints
from steelyard.induction.additive.sums import Base, FinalBlock, Shares, count_coverage
from steelyard.induction.additive.terms import FULL_DEGREE, TERM
from steelyard.induction.training import TrainingRows
from steelyard.knowledge import Condition, Graded, Interval, Rule

_TOLERANCE, _TOLERANCE_PER_ROW = 1e-6, 1e-10
_NO_WEIGHT = 1e-6


def settle(
    training: TrainingRows,
    rules: Sequence[GivenRule],
    shares: Shares,
    ridge: float,
    logits: np.ndarray | None,
) -> tuple[tuple[float, ...], tuple[Rule, ...]]:
    """The base rule's weights, and the rules. `logits` is a start, with the base rule's first."""
    fields = list(dict.fromkeys(c.field for rule in rules for c in rule.conditions))
    rows = training.rows_with(fields).map(FinalBlock, [rule.conditions for rule in rules], shares)
    penalties = np.array([rule.penalty_share for rule in rules])
    restraints = make_restraints(penalties, ridge, [rule.limits for rule in rules])
    if logits is None:
        logits = np.pad(prior_logits(training.class_totals)[None], [(0, len(rules)), (0, 0)])
    start = Base(np.empty((0, 1, 4), TERM), restraints.clip(logits))
    # Each row's terms are rounded, and over millions of rows that alone seems to promise a gain.
    tolerance = max(_TOLERANCE, _TOLERANCE_PER_ROW * training.n_rows)
    fit = newton.refit(rows, newton.measure(rows, start), restraints, tolerance)
    weights = np.pad(
        restraints.clip(fit.base.logits), [(0, 0), (int(training.n_classes == 2), 0)]
    ).tolist()
    counts = (rows.sum(count_coverage, training.n_classes) / FULL_DEGREE).tolist()
    return tuple(weights[0]), _in_reading_order(
        Rule(rule.conditions, weight, count, rule.expert, tuple(shares[c] for c in rule.conditions))
        for rule, weight, count in zip(rules, weights[1:], counts[1:], strict=True)
        if rule.expert or max(map(abs, weight)) > _NO_WEIGHT
    )


def _in_reading_order(rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """The expert's first. Then a column's rules together, from low values to high.

    Columns stand in the order in which the search turned to them.
    """
    ranks: dict[str, int] = {}

    def place(rule: Rule) -> tuple[float, ...]:
        if rule.expert:
            return (-1,)
        columns = sorted(ranks.setdefault(c.field.name, len(ranks)) for c in rule.conditions)
        return columns[0], len(columns), *columns, *map(_lowest_value, rule.conditions)

    return tuple(sorted(rules, key=place))


def _lowest_value(condition: Condition) -> float:
    if isinstance(condition, Graded):
        return min(condition.start, condition.end)
    return condition.bounds[0][1] if isinstance(condition, Interval) else np.inf


def prior_logits(class_totals: np.ndarray) -> np.ndarray:
    """The base rule that predicts the class frequencies."""
    logs = np.log(class_totals)
    return np.diff(logs) if len(logs) == 2 else logs - logs.mean()
