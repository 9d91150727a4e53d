"""A knowledge base as text, as a table and in notebooks."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from steelyard.errors import counted
from steelyard.knowledge.conditions import Gap
from steelyard.knowledge.rules import Rule
from steelyard.knowledge.scoring import softmax
from steelyard.knowledge.spelling import quote

if TYPE_CHECKING:
    from steelyard.knowledge.knowledge_base import KnowledgeBase

BASE_RULE = "Base rule, always applies"
_TOLERANCE_BY_HAND = 0.005


def shown_weights(kb: KnowledgeBase) -> np.ndarray:
    """A row per rule, the base rule first: the log-odds of `kb.event`, or one per class."""
    weights = np.array([kb.base, *(rule.weights for rule in kb.rules)])
    return weights[:, [kb.event]] - weights[:, [1 - kb.event]] if len(kb.classes) == 2 else weights


def weight_columns(kb: KnowledgeBase) -> list[str]:
    return ["weight"] if len(kb.classes) == 2 else [f"weight_{name}" for name in kb.class_names]


def decimals_needed(weights: np.ndarray) -> int:
    """The fewest decimals, from two, at which no sum of rounded weights misleads."""
    for decimals in range(2, 12):
        errors = np.round(weights, decimals) - weights
        worst = np.maximum(errors, 0).sum(axis=0).max() - np.minimum(errors, 0).sum(axis=0).min()
        if worst / 4 < _TOLERANCE_BY_HAND:  # a probability's slope is at most a quarter
            break
    return decimals


def format_percent(probability: float) -> str:
    """Whole percents, with more digits near 0 and 100."""
    margin = max(min(probability, 1 - probability), 1e-5)
    return f"{probability:.{max(0, math.ceil(-math.log10(margin)) - 1)}%}"


def format_multiplier(log_odds: float) -> str:
    """'x 6.1' or '/ 2.5': what a weight does to the odds."""
    factor = math.exp(min(abs(log_odds), 700))
    digits = f"{factor:.2f}" if factor < 2 else f"{factor:.1f}" if factor < 10 else f"{factor:,.0f}"
    return f"{'x' if log_odds >= 0 else '/'} {digits if factor < 1e6 else f'{factor:.1e}'}"


def format_rules(kb: KnowledgeBase) -> str:
    return "\n".join([heading(kb), "", *align(printed_table(kb)), "", *legend(kb)])


def heading(kb: KnowledgeBase) -> str:
    size = f"{counted(len(kb.rules), 'rule')}, {counted(kb.n_conditions, 'condition')}"
    if len(kb.classes) > 2:
        return f"Rules for {quote(kb.target)} ({size})"
    favoured, against = (quote(kb.class_names[k]) for k in (kb.event, 1 - kb.event))
    return f"Rules for {quote(kb.target)} = {favoured}, against {against} ({size})"


def printed_table(kb: KnowledgeBase) -> list[list[str]]:
    """The cells of the printed rules: a header, the base rule, then each rule."""
    weights = shown_weights(kb)
    decimals = decimals_needed(weights)
    texts = [BASE_RULE, *(f"{rule}  [expert]" if rule.expert else str(rule) for rule in kb.rules)]
    lines = [
        [t, *(f"{w:+z.{decimals}f}" for w in row)] for t, row in zip(texts, weights, strict=True)
    ]
    if len(kb.classes) > 2:
        cells = [["", *map(quote, kb.class_names)], *lines]
    else:
        base_risk = format_percent(softmax(np.array(kb.base))[kb.event])
        effects = [f"risk {base_risk}", *map(format_effect, kb.rules, weights[1:, 0])]
        cells = [["", "weight", "odds"], *([*a, b] for a, b in zip(lines, effects, strict=True))]
    if not has_shares(kb):
        return cells
    shares = ["if unknown", "", *map(format_shares, kb.rules)]
    return [[*line, share] for line, share in zip(cells, shares, strict=True)]


def has_shares(kb: KnowledgeBase) -> bool:
    return any(any(rule.shares) for rule in kb.rules)


def format_shares(rule: Rule) -> str:
    pairs = zip(rule.conditions, rule.shares, strict=True)
    return ", ".join("-" if isinstance(c, Gap) else f"{share:.1%}" for c, share in pairs)


def format_effect(rule: Rule, log_odds: float) -> str:
    return ("up to " if rule.is_graded else "") + format_multiplier(log_odds)


def align(cells: list[list[str]]) -> list[str]:
    """Lines in which the first column is flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in cells
    ]


def legend(kb: KnowledgeBase) -> list[str]:
    """How to apply the rules by hand."""
    if len(kb.classes) == 2:
        lines = ["Add the weights of the rules that apply: risk = 1 / (1 + exp(-total))."]
    else:
        lines = ["Add each class's weights: the probabilities are in proportion to exp(total)."]
    if any(rule.is_graded for rule in kb.rules):
        lines.append("A graded rule adds none of its weight at its start and all of it at its end.")
    if has_shares(kb):
        lines.append("If a value is unknown, multiply the weight by its condition's share.")
    if kb.losses:
        lines.append("The decision is the action with the least expected loss.")
    return lines + gap_code_lines(kb)


def gap_code_lines(kb: KnowledgeBase) -> list[str]:
    """The codes that stand for a gap, with a line for the columns that share them."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for field in kb.fields:
        sharing.setdefault(field.missing, []).append(quote(field.name))
    return [
        f"Read {' or '.join(map(quote, codes))} as missing in {', '.join(names)}."
        for codes, names in sharing.items()
        if codes
    ]


def format_html(kb: KnowledgeBase) -> str:
    header, *lines = printed_table(kb)
    table = pd.DataFrame(lines, columns=[heading(kb), *header[1:]])
    return table.to_html(index=False, border=0, escape=True)


def rules_frame(kb: KnowledgeBase) -> pd.DataFrame:
    """Columns: rule, conditions, the weights, the rows covered, and whether an expert gave it."""
    weights = shown_weights(kb)
    columns = {
        "rule": [BASE_RULE, *(rule.text for rule in kb.rules)],
        "conditions": [0, *(rule.n_conditions for rule in kb.rules)],
        **dict(zip(weight_columns(kb), weights.T, strict=True)),
    }
    if len(kb.classes) == 2:
        columns["odds_multiplier"] = np.exp(np.minimum(weights[:, 0], 700))
    counts = [kb.counts, *(rule.counts for rule in kb.rules)]
    if all(counts):
        columns["rows"] = np.sum(counts, axis=1)
        columns |= {
            f"rows_{n}": c for n, c in zip(kb.class_names, np.transpose(counts), strict=True)
        }
    if has_shares(kb):
        columns["if_unknown"] = ["", *map(format_shares, kb.rules)]
    return pd.DataFrame(columns | {"expert": [False, *(rule.expert for rule in kb.rules)]})
