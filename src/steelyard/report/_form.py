"""The knowledge base as the page's form needs it. `templates/form.js` does the scoring."""

import math
from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from steelyard.knowledge import Condition, Gap, Graded, Interval, KnowledgeBase, Levels, printing
from steelyard.knowledge.cautions import columns_judged_missing, scale_note
from steelyard.knowledge.factor_text import REFERENCE, decimals_for, title_of
from steelyard.knowledge.factors import Factor, reference_scores
from steelyard.knowledge.links import COVERAGE
from steelyard.knowledge.tallies import place
from steelyard.report._costs import describe_costs
from steelyard.study.assessment import Assessment
from steelyard.tables import Field, Kind
from steelyard.tables.notation import SAME_UNITS
from steelyard.tables.outcomes import OutcomeKind

_DATE_PATTERNS = {"dmy": "DD/MM/YYYY", "mdy": "MM/DD/YYYY"}


def form_model(
    kb: KnowledgeBase, common: Mapping[str, Collection[str]], error: Assessment | None = None
) -> dict[str, Any]:
    """Plain data. Of each column's levels it holds the `common` ones and those in the rules."""
    factors = kb.all_factors if kb.is_shown_by_factor else []
    base, *weights = kb.scores.tolist()
    decimals = printing.decimals_needed(kb.link, kb.scores)
    fields = [_describe_field(kb, field, common.get(field.name, ())) for field in kb.fields]
    if (exposure := getattr(kb.link, "exposure", None)) is not None:
        hint = {"hint": "the exposure, for an expected count", "isExposure": True}
        fields.append(_describe_field(kb, Field(exposure, Kind.NUMBER), ()) | hint)
    return {
        "target": kb.target,
        "link": _describe_link(kb),
        "captions": [
            f"for {kb.target} = {name}" if printing.has_bare_classes(kb) else name
            for name in kb.class_names
        ],
        "decision": _describe_decision(kb, error) if kb.link.outcome.has_levels else None,
        "decimals": decimals_for(kb, factors) if factors else decimals,
        "sameUnits": SAME_UNITS,
        "fields": fields,
        "start": {
            "text": REFERENCE if factors else printing.BASE_RULE,
            "weights": reference_scores(kb, factors).tolist() if factors else base,
        },
        "factors": [_describe_factor(kb, factor) for factor in factors],
        "rules": [
            {
                "text": str(rule),
                "conditions": [_describe_condition(kb, c) for c in rule.conditions],
                "shares": rule.shares,
                "weights": own,
            }
            for rule, own in zip(kb.rules, weights, strict=True)
        ],
    }


def _describe_link(kb: KnowledgeBase) -> dict[str, Any]:
    link: Any = kb.link
    described = asdict(link) | {
        "name": link.name,
        "ratio": link.ratio,
        "steps": list(link.steps.items()),
        "weightNames": ["weight"] if link.has_one_score else kb.class_names,
        "lastStep": link.last_step,
    }
    if link.outcome is OutcomeKind.NUMBER:
        described |= {"margin": link.margin, "coverage": COVERAGE}
    return described


def _describe_decision(kb: KnowledgeBase, error: Assessment | None) -> dict[str, Any]:
    return {
        "title": "Decision" if kb.losses else "Likeliest",
        "basis": " ".join(describe_costs(kb, error)) if kb.losses or error else "",
        "actions": list(map(str, kb.stakes.actions)),
        "losses": kb.stakes.matrix,
    }


def _describe_factor(kb: KnowledgeBase, factor: Factor) -> dict[str, Any]:
    """Its rules, each with its degree on the first line, and the line of each cell of its tally."""
    rules = list(zip(factor.positions, factor.lines[0].start.tolist(), strict=True))
    described = {"text": title_of(kb, factor), "rules": rules}
    if not (factor.field and factor.tally):
        return described
    texts = {cell: line.value for line in factor.lines for cell in line.cells}
    return described | {
        "field": kb.fields.index(factor.field),
        "edges": factor.tally.edges,
        "points": [place(factor.field, point) for point in factor.tally.points],
        "lines": [texts.get(cell, "unlike training") for cell in range(factor.tally.n_cells)],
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
    is_date = field.kind is Kind.DATE
    pattern = _DATE_PATTERNS.get(field.notation.day_order, "YYYY-MM-DD") if is_date else ""
    return {
        "name": field.name,
        "label": field.label,
        "hint": ", ".join(filter(None, [pattern, scale_note(field)])),
        "kind": field.kind.value,
        "levels": levels,
        "hidesLevels": len(levels) < len(field.levels),
        "unit": field.notation.unit,
        "decimal": field.notation.decimal,
        "dayOrder": field.notation.day_order,
        "dottedOrder": field.notation.dotted_order,
        "usual": field.usual,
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
