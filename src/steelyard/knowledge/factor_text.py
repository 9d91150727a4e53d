"""A model's factors as tables of text, for the terminal, notebooks and the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from steelyard.knowledge import printing
from steelyard.knowledge.factors import Factor, reference_scores
from steelyard.knowledge.links import Link
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.spelling import quote

REFERENCE = "Reference case"
Cells = list[list[str]]


class FactorTables(NamedTuple):
    """Each table starts with its header, and is empty if it has no lines."""

    reference: str
    columns: Cells  # the first two of its columns are text
    joint: Cells
    steps: Cells  # the link's times or levels
    legend: list[str]

    @property
    def paragraphs(self) -> list[list[str]]:
        later = map(printing.align, (self.joint, self.steps))
        parts = [[self.reference], printing.align(self.columns, 2), *later]
        return [lines for lines in parts if lines]


def factor_tables(
    kb: RuleModel, factors: Sequence[Factor], stability: Mapping[str, str] | None = None
) -> FactorTables:
    """`stability` has a cell for each factor's name."""
    decimals = decimals_for(kb, factors)
    names = [*printing.weight_names(kb), kb.link.ratio, "cases", kb.link.observed_name]
    header = [*filter(None, names), *(["stability"] if stability else [])]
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
        printing.step_table(kb, reference_scores(kb, factors)[0], decimals),
        _legend(kb, factors),
    )


def decimals_for(kb: RuleModel, factors: Sequence[Factor]) -> int:
    """A case takes one line of each factor, so only its worst rounding counts."""
    effects = [reference_scores(kb, factors)[None], *(f.effects(kb) for f in factors)]

    def worst(decimals: int) -> float:
        errors = [np.round(own, decimals) - own for own in effects]
        highest = np.sum([own.max(axis=0) for own in errors], axis=0)
        lowest = np.sum([own.min(axis=0) for own in errors], axis=0)
        return max(highest.max(), 0) - min(lowest.min(), 0)

    return printing.fewest_decimals(kb.link, worst)


def title_of(kb: RuleModel, factor: Factor) -> str:
    title = factor.name
    if factor.field:
        unit = factor.field.notation.unit
        title = quote(title) + (f" ({quote(unit)})" if unit else "")
    return f"{title}  [expert]" if any(kb.rules[at].expert for at in factor.positions) else title


def _describe_lines(kb: RuleModel, factor: Factor, decimals: int) -> Iterator[list[str]]:
    ends = zip(factor.effects(kb, at_start=True), factor.effects(kb), strict=True)
    for line, (start, end) in zip(factor.lines, ends, strict=True):
        shown = np.array([start, end] if line.slopes else [end]).T
        cells = [" to ".join(_format_weight(w, decimals) for w in own) for own in shown]
        if kb.link.ratio:
            cells.append(" to ".join(printing.format_multiplier(w) if w else "1" for w in shown[0]))
        yield [line.value, *cells, *format_counts(kb.link, line.counts)]


def format_counts(link: Link, counts: Any) -> list[str]:
    """The cases and, if the link has a name for it, what was observed among them."""
    whole = "{:z,.0f}".format
    cells: list[tuple[Any, Any]] = [(link.cases(counts), whole)]
    if link.observed_name:
        is_mean = link.observed_name == "mean"
        cells.append((link.observed(counts), link.format if is_mean else whole))
    return ["" if np.isnan(number) else style(float(number)) for number, style in cells]


def _format_weight(weight: float, decimals: int) -> str:
    return printing.format_weight(weight, decimals) if weight else "0"


def _describe_reference(kb: RuleModel, factors: Sequence[Factor], decimals: int) -> str:
    scores, lead = reference_scores(kb, factors), f"{REFERENCE}, on the first line of each factor"
    if not all(factor.field for factor in factors):  # one may hold for that very case
        lead += ", before any joint rule"
    if kb.link.has_one_score:
        weight = printing.format_weight(scores[0], decimals)
        return f"{lead}: weight {weight}, {kb.link.describe(scores)}."
    names = printing.name_classes(kb, "{target} = {name}:")
    weights = (f"{n} {w:+z.{decimals}f}" for n, w in zip(names, scores, strict=True))
    return f"{lead}: {', '.join(weights)}."


def _legend(kb: RuleModel, factors: Sequence[Factor]) -> list[str]:
    lines = [f"To the reference, add a line of each factor. {kb.link.last_step}"]
    if kb.link.observed_name == "highest":
        lines.append(f"Highest: the cases with {quote(kb.target)} = {quote(kb.class_names[-1])}.")
    if any(line.slopes for factor in factors for line in factor.lines):
        lines.append("Where a line has two weights, the weight runs evenly across its range.")
    if not all(factor.field for factor in factors):
        lines.append("Add each joint rule that holds. An unknown value holds to the share shown.")
    return lines + printing.closing_lines(kb)
