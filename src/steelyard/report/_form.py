"""The knowledge base as the page's form needs it. `templates/form.js` does the scoring."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from steelyard.knowledge import Condition, Gap, Graded, Interval, KnowledgeBase, Levels, printing
from steelyard.knowledge.cautions import columns_judged_missing, scale_note
from steelyard.tables import Field, Kind


def form_model(kb: KnowledgeBase, common: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """Plain data. Of each column's levels it holds the `common` ones and those in the rules."""
    losses, weights = kb.stakes, kb.scores
    return {
        "target": kb.target,
        "classes": kb.class_names,
        "captions": [
            f"for {kb.target} = {name}" if printing.has_bare_classes(kb) else name
            for name in kb.class_names
        ],
        "event": kb.event,
        "actions": list(map(str, losses.actions)),
        "losses": losses.matrix,
        "hasLosses": kb.losses is not None,
        "decimals": printing.decimals_needed(kb.link, weights),
        "fields": [_describe_field(kb, field, common.get(field.name, ())) for field in kb.fields],
        "rules": [
            {"text": printing.BASE_RULE, "conditions": [], "shares": [], "weights": kb.base},
            *(
                {
                    "text": str(rule),
                    "conditions": [_describe_condition(kb, c) for c in rule.conditions],
                    "shares": rule.shares,
                    "weights": rule.weights,
                }
                for rule in kb.rules
            ),
        ],
    }


def named_levels(kb: KnowledgeBase, field: Field) -> set[str]:
    """The levels of a column that the printed rules name."""
    named: set[str] = set()
    for c in (c for rule in kb.rules for c in rule.conditions if c.field == field):
        if isinstance(c, Levels):
            named.update(c.levels)
        elif field.kind.has_levels and not isinstance(c, Gap):
            points = (c.start, c.end) if isinstance(c, Graded) else (v for _, v in c.bounds)
            named.update(field.levels[int(point)] for point in points)
    return named


def _describe_field(kb: KnowledgeBase, field: Field, common: Collection[str]) -> dict[str, Any]:
    shown = field.levels if field.kind is Kind.BOOLEAN else {*common, *named_levels(kb, field)}
    levels = [(code, level) for code, level in enumerate(field.levels) if level in shown]
    return {
        "name": field.name,
        "kind": field.kind.value,
        "levels": levels,
        "hidesLevels": len(levels) < len(field.levels),
        "unit": field.notation.unit,
        "decimal": field.notation.decimal,
        "dayOrder": field.notation.day_order,
        "dottedOrder": field.notation.dotted_order,
        "usual": field.usual,
        "scale": scale_note(field),
        "mayBeMissing": field.name in columns_judged_missing(kb.rules),
        "gapWords": field.missing_words,
        "gapValues": [value for value in field.missing_values.values() if math.isfinite(value)],
    }


def _describe_condition(kb: KnowledgeBase, condition: Condition) -> dict[str, Any]:
    described: dict[str, Any] = {"field": kb.fields.index(condition.field)}
    if isinstance(condition, Interval):
        return described | {"kind": "interval", "bounds": condition.bounds}
    if isinstance(condition, Levels):
        codes = [condition.field.level_codes[level] for level in condition.levels]
        return described | {"kind": "levels", "codes": codes, "negated": condition.negated}
    if isinstance(condition, Gap):
        return described | {"kind": "gap", "missing": condition.missing}
    return described | {"kind": "graded", "start": condition.start, "end": condition.end}
