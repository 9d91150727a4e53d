"""Conditions and rules as SQL expressions, over cells that have been read."""

from collections.abc import Iterable, Sequence

from steelyard.export._portable import (
    compares_levels,
    level_degrees,
    named_levels,
    split_by_share,
    unseen_mark,
)
from steelyard.export.sql._dialects import Dialect, grouped, identifier
from steelyard.knowledge.conditions import Condition, Gap, Graded, Interval, Levels
from steelyard.knowledge.rules import Rule

_LEAST_WEIGHT = 1e-100  # PostgreSQL raises an error where a product underflows


def weighted_sum(start: float, note: str, rules: Iterable[tuple[Rule, float]], sql: Dialect) -> str:
    """A line for each rule, with its printed form as a comment."""
    terms = [f"{sql.number(start)}  -- {note}\n    " if start else sql.number(start)]
    terms += [
        f"{_term(rule, weight, sql)}  -- {rule}\n    "
        for rule, weight in rules
        if abs(weight) > _LEAST_WEIGHT
    ]
    return grouped(terms, "+ ")


def among(cell: str, levels: Sequence[str], sql: Dialect, negated: bool = False) -> str:
    if not levels:
        return "FALSE"
    return f"{cell} {'NOT IN' if negated else 'IN'} ({', '.join(map(sql.text, levels))})"


def _term(rule: Rule, weight: float, sql: Dialect) -> str:
    """What a rule adds. A comparison with NULL is not true, which suits a share of 0."""
    whole, partial = split_by_share(rule)
    factors = [sql.number(weight)]
    if whole and rule.is_graded:
        factors.append(_degree(whole[0], sql))
    elif whole:
        tests = " AND ".join(holds(condition, sql) for condition in whole)
        factors = [f"CASE WHEN {tests} THEN {factors[0]} ELSE 0 END"]
    for condition, share in partial:
        cell = identifier(condition.field.name)
        unknown = f"{cell} IS NULL"
        if compares_levels(condition):
            unknown += f" OR {cell} = {sql.text(unseen_mark(condition.field))}"
        factors.append(_degree(condition, sql, f"WHEN {unknown} THEN {sql.number(share)} "))
    return " * ".join(factors)


def _degree(c: Condition, sql: Dialect, if_unknown: str = "") -> str:
    cell = identifier(c.field.name)
    if not isinstance(c, Graded):
        cases = f"WHEN {holds(c, sql)} THEN 1"
    elif c.field.kind.has_levels:
        degrees = level_degrees(c).items()
        cases = " ".join(f"WHEN {cell} = {sql.text(x)} THEN {sql.number(d)}" for x, d in degrees)
    else:
        beyond = ">" if c.end > c.start else "<"
        start, end, span = map(sql.number, (c.start, c.end, c.end - c.start))
        cases = (
            f"WHEN {cell} {beyond}= {end} THEN 1 WHEN {cell} {beyond} {start} "
            f"THEN ({cell} - {start}) / CAST({span} AS DOUBLE PRECISION)"
        )
    return f"CASE {if_unknown}{cases} ELSE 0 END"


def holds(condition: Condition, sql: Dialect) -> str:
    cell = identifier(condition.field.name)
    if isinstance(condition, Gap):
        return f"{cell} IS NULL" if condition.missing else f"{cell} IS NOT NULL"
    if isinstance(condition, Interval) and not condition.field.kind.has_levels:
        return " AND ".join(f"{cell} {sign} {sql.number(cut)}" for sign, cut in condition.bounds)
    negated = isinstance(condition, Levels) and condition.negated
    return among(cell, named_levels(condition), sql, negated)
