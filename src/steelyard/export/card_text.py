"""A points card in words, and what a scorecard says in the same way."""

import math
from typing import Any

import pandas as pd

from steelyard.errors import counted
from steelyard.export._card import Card
from steelyard.export._portable import scale_notes
from steelyard.export._rounding_cost import decision_rule, labelled_measures
from steelyard.export.points import PointsCard
from steelyard.knowledge.links import Hazard, Identity, Log, Logit
from steelyard.knowledge.printing import align, missing_code_lines, weight_names
from steelyard.knowledge.spelling import format_number, format_percent, quote, round_up

_STYLES = {"event_rate": ".1%", "WoE": "+z.2f", "IV": ".3f"}
_PREDICTIONS = ("risk", "mean", "rate", "predicted", "observed", "risk_at_low", "risk_at_high")


def format_card(card: PointsCard) -> str:
    blocks = [[title(card), *instructions(card)], _points(card), _risks(card)]
    blocks += [notes(card), measure_lines(card)]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def title(card: PointsCard) -> str:
    kb, link = card.rounded, card.rounded.link
    subject = link.subject(kb.target)
    if isinstance(link, Logit):
        subject = f"{quote(kb.target)} = {quote(kb.class_names[kb.event])}"
    elif isinstance(link, Hazard):
        subject = f"{quote(kb.target)} by {quote(link.time)} = {format_number(link.horizon)}"
    return f"Points for {subject}"


def column_notes(card: Card) -> list[str]:
    return [*missing_code_lines(card.rounded), *scale_notes(card.rounded)]


def instructions(card: PointsCard) -> list[str]:
    kb = card.rounded
    is_missing = ["If a value is not known, only the lines that say 'is missing' of it apply."]
    is_missing += column_notes(card)
    if kb.link.has_one_score:
        return ["Add the points of every line that applies, and look up the total.", *is_missing]
    choice = (
        "Decide by the least expected loss, under the model's saved losses."
        if kb.losses
        else "The class with the most points is the likeliest."
    )
    return [
        f"For each class, add the points of every line that applies. {choice}",
        *is_missing,
        "Look up each class's share by how far it is behind the leader.",
        "Its probability is that share divided by the sum of all the shares.",
    ]


def format_columns(card: Card, frame: pd.DataFrame) -> list[list[str]]:
    """A header, then the cells, each in the style that its column's name calls for."""
    link = card.rounded.link

    def format_cell(name: str, cell: Any) -> str:
        if pd.isna(cell):
            return ""
        if name == "decision":
            return quote(str(cell))
        if name == "observed" and link.has_event:
            return f"{cell:.1%}"
        if name.startswith("p_"):
            return format_percent(cell)
        if name in _PREDICTIONS:
            return link.format(cell)
        return cell if isinstance(cell, str) else format(cell, _STYLES.get(name, "z,.0f"))

    def heading(name: str) -> str:
        return quote(name) if name.startswith(("p_", "n_")) else name.replace("_", " ")

    rows = frame.itertuples(index=False)
    return [[*map(heading, frame)], *([*map(format_cell, frame, row)] for row in rows)]


def _points(card: PointsCard) -> list[str]:
    kb, rows = card.rounded, card.points().itertuples(index=False)
    header, sign = (["points"], "+") if kb.link.has_one_score else (weight_names(kb), "")
    return align([["", *header], *([r, *(f"{p:{sign}d}" for p in ps)] for r, *ps in rows)])


def _risks(card: PointsCard) -> list[str]:
    risks = card.risks()
    if "behind" in risks:
        cells = [[str(behind), f"{share:.3f}"] for behind, share in risks.itertuples(index=False)]
        return align([["points behind", "share"], *cells])
    header, *cells = format_columns(card, risks)
    for at, end, words in zip((0, -1), card.total_range, (" or less", " or more"), strict=True):
        if risks["total"].iloc[at] != end:
            cells[at][0] += words
    return align([header, *cells])


def format_bound(card: Card) -> str:
    change, link = card.largest_change, card.rounded.link
    if isinstance(link, Identity):
        return format_number(change and round_up(change, 3))
    unit = "%" if isinstance(link, Log) else " percentage points"
    return f"{math.ceil(min(change, 1e9) * 1000 - 1e-9) / 10:.1f}{unit}"


def notes(card: PointsCard) -> list[str]:
    link, cost = card.rounded.link, card.cost
    moved = link.noun if link.outcome.has_amounts else "probability"
    point = f"multiplies the {link.ratio or 'odds'} by {math.exp(min(card.unit, 700)):.4g}"
    lines = [
        f"A point {f'adds {card.unit:.4g} to the mean' if isinstance(link, Identity) else point}.",
        f"Rounding cannot move a {moved} by more than {format_bound(card)}.",
    ]
    if link.outcome.has_levels and (card.rounded.losses or cost):
        lines.append(f"The decision is {decision_rule(card.rounded)}.")
    if cost is None:
        return lines
    changes, sign = (cost.mean_change, cost.largest_change), "%" if isinstance(link, Log) else ""
    is_amount = isinstance(link, Identity)
    mean, most = (link.format(c) if is_amount else f"{100 * c:.1f}{sign}" for c in changes)
    changed = f", and changed {counted(cost.n_decisions_changed, 'decision')}"
    lines.append(
        f"On {counted(cost.n_rows, 'row')} it moved them by {mean} on average and {most} at most"
        f"{changed if link.outcome.has_levels else ''}."
    )
    if isinstance(link, Hazard) and card.observed is not None:
        lines.append("Events are those by that time. The observed risk is Kaplan-Meier's.")
    return lines


def measure_lines(card: Card) -> list[str]:
    if card.cost is None or card.cost.measures is None:
        return []
    rows = labelled_measures(card.rounded, card.cost.measures).itertuples()
    cells = [[name, f"{a:.4f}", f"{b:.4f}", f"{b - a:+z.4f}"] for name, a, b in rows]
    return align([["", "rules", "card", "change"], *cells])
