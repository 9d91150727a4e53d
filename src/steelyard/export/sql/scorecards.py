"""A scorecard as a query, with a line for each bin."""

from steelyard.export._bins import Bin
from steelyard.export._card import Card, scored_rules
from steelyard.export.sql._dialects import Dialect, grouped
from steelyard.export.sql._terms import holds, weighted_sum
from steelyard.export.sql.query import QueryParts, find_dialect, write_query
from steelyard.tables import Field


def scorecard_sql(
    card: Card,
    bins: dict[Field, list[Bin]],
    scaling: str,
    source: tuple[str | None, str],
    dialect: str,
    n_reasons: int,
) -> str:
    kb, sql = card.original, find_dialect(dialect)
    parts = {f"points_{field.name}": _cases(own, sql) for field, own in bins.items()}
    if any(len(rule.conditions) > 1 for rule in kb.rules):
        joint = (rule for rule in scored_rules(card.rounded) if len(rule.conditions) > 1)
        rules = ((rule, round(rule.weights[0] / card.unit)) for rule in joint)
        parts["adjustments"] = f"CAST({weighted_sum(0, '', rules, sql)} AS BIGINT)"
    names = [f"part{number}" for number in range(1, len(parts) + 1)]
    results = {"score": grouped([str(card.start), *names], " + ")}
    results |= dict(zip(parts, names, strict=True))
    notes = [f"Scorecard for {kb.link.subject(kb.target)}", scaling]
    query = QueryParts(notes, dict(zip(names, parts.values(), strict=True)), [], results)
    return write_query(kb, query, sql, source, n_reasons)


def _cases(bins: list[Bin], sql: Dialect) -> str:
    tests = (" OR ".join(holds(c, sql) for c in one.conditions) for one in bins)
    lines = (f"WHEN {test} THEN {one.points}" for test, one in zip(tests, bins, strict=True))
    return "\n    ".join(["CASE", *lines, "END"])
