"""The final weights of chosen rules, fitted on all rows with the conditions exactly as printed."""

from collections.abc import Iterable, Sequence

import numpy as np

from steelyard.engine.families import Family
from steelyard.engine.training import TrainingRows
from steelyard.knowledge import Condition, Graded, Interval, Rule
from steelyard.rules import _newton
from steelyard.rules._problem import GivenRule, make_penalties
from steelyard.rules._sums import FinalBlock, Model, Shares, count_coverage
from steelyard.rules._terms import FULL_DEGREE, TERM

_TOLERANCE, _TOLERANCE_PER_ROW = 1e-6, 1e-10
_NO_WEIGHT = 1e-6


def fit_weights(
    training: TrainingRows,
    family: Family,
    rules: Sequence[GivenRule],
    shares: Shares,
    ridge: float,
    coefficients: np.ndarray | None,
) -> tuple[tuple[float, ...], tuple[Rule, ...]]:
    """The base rule's weights, and the rules. `coefficients` is a start, base rule first."""
    fields = list(dict.fromkeys(c.field for rule in rules for c in rule.conditions))
    rows = training.rows.only(fields).map(FinalBlock, [rule.conditions for rule in rules], shares)
    penalties = np.array([rule.penalty_share for rule in rules])
    penalty = make_penalties(penalties, ridge, [rule.limits for rule in rules])
    if coefficients is None:
        coefficients = np.pad(
            family.null_scores(training.class_totals)[None], [(0, len(rules)), (0, 0)]
        )
    start = Model(family, np.empty((0, 1, 4), TERM), penalty.clip(coefficients))
    # Each row's terms are rounded, and over millions of rows that alone seems to promise a gain.
    tolerance = max(_TOLERANCE, _TOLERANCE_PER_ROW * training.n_rows)
    fit = _newton.refit(rows, _newton.measure(rows, start), penalty, tolerance)
    weights = family.link.weights(penalty.clip(fit.model.coefficients)).tolist()
    counts = (rows.sum(count_coverage, len(training.classes)) / FULL_DEGREE).tolist()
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
