"""A scorecard in words."""

import math

import pandas as pd

from steelyard.errors import counted
from steelyard.export import card_text
from steelyard.export._rounding_cost import decision_rule
from steelyard.export.card_text import format_columns
from steelyard.export.scorecards import Scorecard
from steelyard.knowledge.printing import align
from steelyard.knowledge.spelling import quote

_WIDEST_BIN = 36
_EVIDENCE = (
    "WoE is ln(share of non-events / share of events). IV is the factor's information value."
)


def format_scorecard(card: Scorecard) -> str:
    blocks = [[title(card), *instructions(card)], _bins(card), _adjustments(card), _risks(card)]
    blocks += [card_text.measure_lines(card), notes(card)]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def title(card: Scorecard) -> str:
    return f"Scorecard for {card.original.link.subject(card.original.target)} (higher is safer)"


def instructions(card: Scorecard) -> list[str]:
    then = ", then each adjustment that holds" if card.joint else ""
    lines = [card.scaling, f"Start with {card.start:,} points. Add one bin of each factor{then}."]
    if any(one.is_special for bins in card.bins.values() for one in bins):
        lines.append("A value that has a bin of its own, marked 'exactly', is in no other.")
    if any(len(one.points) > 1 for one in card.joint):
        lines.append(
            "'Without 1' is for a case whose first condition is not known, and whose others hold."
        )
    if _has_counts(card):
        whose = "training cases" if card.observed is None else "cases measured"
        n_cases, n_events = card.counts.sum(), card.counts[card.original.event]
        lines.append(f"Counts are of the {n_cases:,.0f} {whose}, with {n_events:,.0f} events.")
        if card.points()["points"].hasnans:
            lines.append("A slope's cases are known only as a whole, which understates its IV.")
    return lines


def notes(card: Scorecard) -> list[str]:
    kb, size = card.original, abs(card.unit)
    lines = [
        f"Risk = 1 / (1 + {card.base_odds:.10g} * 2 ^ ((score - {card.base_score:.10g}) / "
        f"{card.pdo:.10g})).",
        *([_EVIDENCE] if _has_counts(card) else []),
        f"Bins and rounding cannot move a score by more than "
        f"{math.ceil(card.largest_error / size * 10 - 1e-6) / 10:,.1f} points, or a risk by more "
        f"than {card_text.format_bound(card)}.",
    ]
    if cost := card.cost:
        lines.append(
            f"On {counted(cost.n_rows, 'row')} they moved scores by {cost.mean_error / size:,.1f} "
            f"on average and {cost.largest_error / size:,.1f} at most, and risks by "
            f"{100 * cost.mean_change:.1f} and {100 * cost.largest_change:.1f}."
        )
    if kb.losses:
        lines.append(f"The decision is {decision_rule(kb)}.")
    return [*lines, *card_text.column_notes(card)]


def _has_counts(card: Scorecard) -> bool:
    return any(lines["cases"].notna().any() for lines in (card.points(), card.adjustments()))


def _bins(card: Scorecard) -> list[str]:
    if not card.bins:
        return []
    bins = card.points()[1:]
    is_first = ~bins["factor"].duplicated()
    values = bins.groupby("factor")["iv"].transform("sum", min_count=1)
    shown = bins.assign(factor=bins["factor"].map(quote).where(is_first), iv=values.where(is_first))
    shown = shown.rename(columns={"woe": "WoE", "iv": "IV"})
    cells = []
    for factor, text, *figures in _cells(card, shown):
        first, *rest = _wrapped(text)
        cells += [[factor, first, *figures], *(["", f"  {s}", *[""] * len(figures)] for s in rest)]
    return align(cells, 2)


def _cells(card: Scorecard, frame: pd.DataFrame) -> list[list[str]]:
    return format_columns(card, frame.drop(columns="share").dropna(axis=1, how="all"))


def _wrapped(text: str) -> list[str]:
    """A list of levels, broken only after commas."""
    first, *rest = text.split(", ")
    lines = [first]
    for level in rest:
        is_full = len(lines[-1] + level) > _WIDEST_BIN
        lines[-1:] = [f"{lines[-1]},", level] if is_full else [f"{lines[-1]}, {level}"]
    return lines


def _adjustments(card: Scorecard) -> list[str]:
    shown = card.adjustments().rename(columns={"rule": "adjustment"})
    return align(_cells(card, shown)) if card.joint else []


def _risks(card: Scorecard) -> list[str]:
    header, *rows = format_columns(card, card.risks())
    bands = ([f"{a} to {b}", f"{c} to {d}", *rest] for a, b, c, d, *rest in rows)
    return align([["score", "risk", *header[4:]], *bands])
