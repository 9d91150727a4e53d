"""A model's factors as tables of text, for the terminal, notebooks and the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from steelyard.knowledge import printing
from steelyard.knowledge.factors import Factor, reference_scores
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.spelling import quote

REFERENCE = "Reference case"
Cells = list[list[str]]


class FactorTables(NamedTuple):
    """Each table starts with its header, and is empty if it has no lines."""

    reference: str
    columns: Cells  # the first two of its columns are text
    joint: Cells
    legend: list[str]

    @property
    def paragraphs(self) -> list[list[str]]:
        parts = [[self.reference], printing.align(self.columns, 2), printing.align(self.joint)]
        return [lines for lines in parts if lines]


def factor_tables(
    kb: RuleModel, factors: Sequence[Factor], stability: Mapping[str, str] | None = None
) -> FactorTables:
    """`stability` has a cell for each factor's name."""
    decimals = decimals_for(kb, factors)
    names = ["weight", kb.link.ratio] if kb.link.ratio else [*map(quote, kb.class_names)]
    header = [*names, "cases", *["events"] * bool(kb.link.ratio), *["stability"] * bool(stability)]
    columns, joint = [], []
    for factor in factors:
        first, *rest = _describe_lines(kb, factor, decimals)
        found = [stability[factor.name]] if stability else []
        if factor.field:
            columns += [[title_of(kb, factor), *first, *found]]
            columns += [["", *line, *[""] * len(found)] for line in rest]
        else:
            shares = printing.format_shares(kb.rules[factor.positions[0]])
            joint += [[title_of(kb, factor), *rest[0][1:], *found, shares]]
    return FactorTables(
        _describe_reference(kb, factors, decimals),
        columns and [["factor", "value", *header], *columns],
        joint and [["joint rule", *header, "if unknown"], *joint],
        _legend(kb, factors),
    )


def decimals_for(kb: RuleModel, factors: Sequence[Factor]) -> int:
    """A case takes one line of each factor, so only its worst rounding counts."""
    effects = [reference_scores(kb, factors)[None], *(f.effects(kb) for f in factors)]
    for decimals in range(2, 12):
        errors = [np.round(own, decimals) - own for own in effects]
        highest, lowest = (
            np.sum([end(e, axis=0) for e in errors], axis=0) for end in (np.max, np.min)
        )
        if printing.is_safe_by_hand(max(highest.max(), 0) - min(lowest.min(), 0)):
            break
    return decimals


def title_of(kb: RuleModel, factor: Factor) -> str:
    title = factor.name
    if factor.field:
        unit = factor.field.notation.unit
        title = quote(title) + (f" ({quote(unit)})" if unit else "")
    return title + "  [expert]" * any(kb.rules[at].expert for at in factor.positions)


def _describe_lines(kb: RuleModel, factor: Factor, decimals: int) -> Iterator[list[str]]:
    ends = zip(factor.effects(kb, at_start=True), factor.effects(kb), strict=True)
    for line, (start, end) in zip(factor.lines, ends, strict=True):
        shown = np.array([start, end] if line.slopes else [end]).T
        cells = [" to ".join(_format_weight(w, decimals) for w in own) for own in shown]
        counts = [line.counts.sum()]
        if kb.link.ratio:
            cells.append(" to ".join(printing.format_multiplier(w) if w else "1" for w in shown[0]))
            counts.append(line.counts[kb.event])
        yield [line.value, *cells, *("" if np.isnan(n) else f"{n:z,.0f}" for n in counts)]


def _format_weight(weight: float, decimals: int) -> str:
    return f"{weight:+z.{decimals}f}" if weight else "0"


def _describe_reference(kb: RuleModel, factors: Sequence[Factor], decimals: int) -> str:
    scores, lead = reference_scores(kb, factors), f"{REFERENCE}, on the first line of each factor"
    if not all(factor.field for factor in factors):  # one may hold for that very case
        lead += ", before any joint rule"
    if kb.link.ratio:
        risk = printing.format_percent(kb.link.predict(scores)[kb.event])
        return f"{lead}: weight {scores[0]:+z.{decimals}f}, risk {risk}."
    names = printing.name_classes(kb, "{target} = {name}:")
    weights = (f"{n} {w:+z.{decimals}f}" for n, w in zip(names, scores, strict=True))
    return f"{lead}: {', '.join(weights)}."


def _legend(kb: RuleModel, factors: Sequence[Factor]) -> list[str]:
    lines = [f"To the reference, add a line of each factor. {kb.link.last_step}"]
    if any(line.slopes for factor in factors for line in factor.lines):
        lines.append("Where a line has two weights, the weight runs evenly across its range.")
    if not all(factor.field for factor in factors):
        lines.append("Add each joint rule that holds. An unknown value holds to the share shown.")
    return lines + printing.closing_lines(kb)
