"""A knowledge base as text, as a table and in notebooks."""

import math
from collections.abc import Callable, Sequence
from itertools import starmap

import numpy as np
import pandas as pd
from rich.cells import cell_len

from steelyard.errors import counted
from steelyard.knowledge.conditions import Gap
from steelyard.knowledge.links import Hazard, Link
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.rules import Rule
from steelyard.knowledge.spelling import format_percent, quote

BASE_RULE = "Base rule, always applies"


def decimals_needed(link: Link, weights: np.ndarray) -> int:
    """The fewest decimals at which no sum of rounded weights misleads."""

    def worst(decimals: int) -> float:
        errors = np.round(weights, decimals) - weights
        return np.maximum(errors, 0).sum(axis=0).max() - np.minimum(errors, 0).sum(axis=0).min()

    return fewest_decimals(link, worst)


def fewest_decimals(link: Link, worst_error: Callable[[int], float]) -> int:
    """`worst_error` is that of a total. One of the link's steps may be added to it."""
    first = max(0, math.ceil(-math.log10(link.tolerance / 2) - 1e-9))
    for decimals in range(first, first + 10):
        if worst_error(decimals) + bool(link.steps) * 10.0**-decimals < link.tolerance:
            break
    return decimals


def format_weight(weight: float, decimals: int) -> str:
    return f"{weight:+z,.{decimals}f}"


def format_multiplier(log_odds: float) -> str:
    """'x 6.1' or '/ 2.5': what a weight does to the odds, the hazard or the rate."""
    factor = math.exp(min(abs(log_odds), 700))
    digits = f"{factor:.2f}" if factor < 2 else f"{factor:.1f}" if factor < 10 else f"{factor:,.0f}"
    return f"{'x' if log_odds >= 0 else '/'} {digits if factor < 1e6 else f'{factor:.1e}'}"


def format_rules(kb: RuleModel) -> str:
    parts = [heading(kb)], align(printed_table(kb)), align(step_table(kb)), legend(kb)
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def has_bare_classes(kb: RuleModel) -> bool:
    """Beside a figure, a class such as 1 or True means nothing without its column's name."""
    return any(name[:1].isdigit() or name in ("True", "False") for name in kb.class_names)


def name_classes(kb: RuleModel, bare: str) -> list[str]:
    """`bare` is the form for such classes, as in "with {target} = {name}"."""
    form = bare if has_bare_classes(kb) else "{name}"
    return [form.format(target=quote(kb.target), name=quote(name)) for name in kb.class_names]


def heading(kb: RuleModel) -> str:
    size = f"{counted(len(kb.rules), 'rule')}, {counted(kb.n_conditions, 'condition')}"
    return f"Rules for {kb.link.subject(kb.target)} ({size})"


def printed_table(kb: RuleModel) -> list[list[str]]:
    """The cells of the printed rules: a header, the base rule, then each rule."""
    weights = kb.scores
    link, decimals = kb.link, decimals_needed(kb.link, weights)
    texts = [BASE_RULE, *(f"{rule}  [expert]" if rule.expert else str(rule) for rule in kb.rules)]
    cells = [["", *weight_names(kb)]]
    for text, row in zip(texts, weights, strict=True):
        cells.append([text, *(format_weight(weight, decimals) for weight in row)])
    if link.ratio:
        base = "" if link.steps else link.describe(weights[0])
        effects = [link.ratio, base, *map(format_effect, kb.rules, weights[1:, 0])]
        cells = [[*line, effect] for line, effect in zip(cells, effects, strict=True)]
    if not has_shares(kb):
        return cells
    shares = ["if unknown", "", *map(format_shares, kb.rules)]
    return [[*line, share] for line, share in zip(cells, shares, strict=True)]


def weight_names(kb: RuleModel) -> list[str]:
    return ["weight"] if kb.link.has_one_score else [*map(quote, kb.class_names)]


def step_table(
    kb: RuleModel, total: float | None = None, decimals: int | None = None
) -> list[list[str]]:
    """The link's times or levels, if any, for the reference case's total or the base rule."""
    if not (link := kb.link).steps:
        return []
    decimals = decimals_needed(link, kb.scores) if decimals is None else decimals
    whose, total = ("base", kb.base[0]) if total is None else ("reference", total)
    lines = [[f"{quote(kb.target)} at least", "weight", f"{whose} chance"]]
    if isinstance(link, Hazard):
        lines = [[f"by {quote(link.time)}", "weight", f"{whose} risk"]]
    for name, add in link.steps.items():
        weight = format_weight(add, decimals) if add else "0"
        lines.append([name, weight, format_percent(float(link.chance(total + add)))])
    return lines


def has_shares(kb: RuleModel) -> bool:
    return any(any(rule.shares) for rule in kb.rules)


def format_shares(rule: Rule) -> str:
    pairs = zip(rule.conditions, rule.shares, strict=True)
    return ", ".join("-" if isinstance(c, Gap) else f"{share:.1%}" for c, share in pairs)


def format_effect(rule: Rule, log_odds: float) -> str:
    return ("up to " if rule.is_graded else "") + format_multiplier(log_odds)


def align(cells: Sequence[Sequence[str]], left: int = 1) -> list[str]:
    """Lines of columns that are never wrapped or cut. The first `left` are flush left."""
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(position: int, cell: str) -> str:
        room = " " * (widths[position] - cell_len(cell))
        return cell + room if position < left else room + cell

    return ["  ".join(starmap(pad, enumerate(line))).rstrip() for line in cells]


def legend(kb: RuleModel) -> list[str]:
    """How to apply the rules by hand."""
    lines = [kb.link.formula]
    if any(rule.is_graded for rule in kb.rules):
        lines.append("A graded rule adds none of its weight at its start and all of it at its end.")
    if has_shares(kb):
        lines.append("If a value is unknown, multiply the weight by its condition's share.")
    return lines + closing_lines(kb)


def closing_lines(kb: RuleModel) -> list[str]:
    decision = ["The decision is the action with the least expected loss."] if kb.losses else []
    labels = [f"{quote(f.name)}: {quote(f.label, frozenset())}" for f in kb.fields if f.label]
    return decision + missing_code_lines(kb) + labels + edit_lines(kb)


def edit_lines(kb: RuleModel) -> list[str]:
    return [f"Edited: {'; '.join(kb.recipe.edits)}."] if kb.recipe and kb.recipe.edits else []


def missing_code_lines(kb: RuleModel) -> list[str]:
    """The codes that stand for a gap, with a line for the columns that share them."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for field in kb.fields:
        sharing.setdefault(field.missing, []).append(quote(field.name))
    return [
        f"Read {' or '.join(map(quote, codes))} as missing in {', '.join(names)}."
        for codes, names in sharing.items()
        if codes
    ]


def format_html(cells: Sequence[Sequence[str]]) -> str:
    return pd.DataFrame(cells[1:], columns=cells[0]).to_html(index=False, border=0, escape=True)


def rules_frame(kb: RuleModel) -> pd.DataFrame:
    """Columns: rule, conditions, the weights, the rows covered, and whether an expert gave it."""
    weights = kb.scores
    columns = {
        "rule": [BASE_RULE, *(rule.text for rule in kb.rules)],
        "conditions": [0, *(rule.n_conditions for rule in kb.rules)],
        **dict(zip(kb.link.score_names, weights.T, strict=True)),
    }
    if kb.link.ratio:
        columns[f"{kb.link.ratio}_multiplier"] = np.exp(np.minimum(weights[:, 0], 700))
    counts = [kb.counts, *(rule.counts for rule in kb.rules)]
    if all(counts):
        columns["rows"] = kb.link.cases(counts)
        columns |= {f"rows_{name}": np.array(counts)[:, k] for k, name in enumerate(kb.class_names)}
        if not kb.classes:
            columns[str(kb.link.observed_name)] = kb.link.observed(counts)
    if has_shares(kb):
        columns["if_unknown"] = ["", *map(format_shares, kb.rules)]
    return pd.DataFrame(columns | {"expert": [False, *(rule.expert for rule in kb.rules)]})
