"""A knowledge base as text, as a table and in notebooks."""

import math
from collections.abc import Sequence
from itertools import starmap

import numpy as np
import pandas as pd
from rich.cells import cell_len

from steelyard.errors import counted
from steelyard.knowledge.conditions import Gap
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.rules import Rule
from steelyard.knowledge.spelling import quote

BASE_RULE = "Base rule, always applies"
_TOLERANCE_BY_HAND = 0.005


def decimals_needed(weights: np.ndarray) -> int:
    """The fewest decimals, from two, at which no sum of rounded weights misleads."""
    for decimals in range(2, 12):
        errors = np.round(weights, decimals) - weights
        worst = np.maximum(errors, 0).sum(axis=0).max() - np.minimum(errors, 0).sum(axis=0).min()
        if is_safe_by_hand(worst):
            break
    return decimals


def is_safe_by_hand(error: float) -> bool:
    """Of a sum of weights. A probability's slope is at most a quarter."""
    return error / 4 < _TOLERANCE_BY_HAND


def format_percent(probability: float) -> str:
    """Whole percents, with more digits near 0 and 100."""
    margin = max(min(probability, 1 - probability), 1e-5)
    return f"{probability:.{max(0, math.ceil(-math.log10(margin)) - 1)}%}"


def format_multiplier(log_odds: float) -> str:
    """'x 6.1' or '/ 2.5': what a weight does to the odds."""
    factor = math.exp(min(abs(log_odds), 700))
    digits = f"{factor:.2f}" if factor < 2 else f"{factor:.1f}" if factor < 10 else f"{factor:,.0f}"
    return f"{'x' if log_odds >= 0 else '/'} {digits if factor < 1e6 else f'{factor:.1e}'}"


def format_rules(kb: RuleModel) -> str:
    return "\n".join([heading(kb), "", *align(printed_table(kb)), "", *legend(kb)])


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
    decimals = decimals_needed(weights)
    texts = [BASE_RULE, *(f"{rule}  [expert]" if rule.expert else str(rule) for rule in kb.rules)]
    lines = [
        [t, *(f"{w:+z.{decimals}f}" for w in row)] for t, row in zip(texts, weights, strict=True)
    ]
    if not kb.link.ratio:
        cells = [["", *map(quote, kb.class_names)], *lines]
    else:
        base_risk = format_percent(kb.link.predict(weights[0])[kb.event])
        effects = [f"risk {base_risk}", *map(format_effect, kb.rules, weights[1:, 0])]
        cells = [
            ["", "weight", kb.link.ratio],
            *([*a, b] for a, b in zip(lines, effects, strict=True)),
        ]
    if not has_shares(kb):
        return cells
    shares = ["if unknown", "", *map(format_shares, kb.rules)]
    return [[*line, share] for line, share in zip(cells, shares, strict=True)]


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
    labels = [
        f"{quote(field.name)}: {quote(field.label, frozenset())}"
        for field in kb.fields
        if field.label
    ]
    return decision + missing_code_lines(kb) + labels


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
        columns["rows"] = np.sum(counts, axis=1)
        columns |= {
            f"rows_{n}": c for n, c in zip(kb.class_names, np.transpose(counts), strict=True)
        }
    if has_shares(kb):
        columns["if_unknown"] = ["", *map(format_shares, kb.rules)]
    return pd.DataFrame(columns | {"expert": [False, *(rule.expert for rule in kb.rules)]})
