"""A points card in words."""

import math

from steelyard.errors import counted
from steelyard.export._portable import scale_notes
from steelyard.export._rounding_cost import decision_rule, labelled_measures
from steelyard.export.points import PointsCard
from steelyard.knowledge.printing import align, missing_code_lines
from steelyard.knowledge.spelling import format_percent, quote


def format_card(card: PointsCard) -> str:
    blocks = [
        [title(card), *instructions(card)],
        _points(card),
        _risks(card),
        cost_lines(card),
        _measures(card),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def title(card: PointsCard) -> str:
    kb = card.rounded
    event = f" = {quote(kb.class_names[kb.event])}" if kb.link.ratio else ""
    return f"Points for {quote(kb.target)}{event}"


def instructions(card: PointsCard) -> list[str]:
    kb = card.rounded
    is_missing = ["If a value is not known, only the lines that say 'is missing' of it apply."]
    is_missing += [*missing_code_lines(kb), *scale_notes(kb)]
    if kb.link.ratio:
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


def _points(card: PointsCard) -> list[str]:
    names = card.rounded.class_names
    header, sign = (["points"], "+") if len(names) == 2 else (list(map(quote, names)), "")
    rows = card.points().itertuples(index=False)
    return align([["", *header], *([r, *(f"{p:{sign}d}" for p in ps)] for r, *ps in rows)])


def _risks(card: PointsCard) -> list[str]:
    risks = card.risks()
    rows = list(risks.itertuples(index=False))
    if "behind" in risks:
        cells = [[str(behind), f"{share:.3f}"] for behind, share in rows]
        return align([["points behind", "share"], *cells])
    cells = [[str(total), format_percent(risk), quote(str(act))] for total, risk, act in rows]
    for at, end, words in zip((0, -1), card.total_range, (" or less", " or more"), strict=True):
        if rows[at].total != end:
            cells[at][0] += words
    return align([["total", "risk", "decision"], *cells])


def cost_lines(card: PointsCard) -> list[str]:
    bound = math.ceil(card.largest_change * 1000 - 1e-9) / 10
    lines = [
        f"A point multiplies the odds by {math.exp(min(card.unit, 700)):.4g}.",
        f"Rounding cannot move a probability by more than {bound:.1f} percentage points.",
    ]
    if card.rounded.losses or card.cost:
        lines.append(f"The decision is {decision_rule(card.rounded)}.")
    if (cost := card.cost) is None:
        return lines
    return [
        *lines,
        f"On {counted(cost.n_rows, 'row')} it moved them by {100 * cost.mean_change:.1f} on "
        f"average and {100 * cost.largest_change:.1f} at most, "
        f"and changed {counted(cost.n_decisions_changed, 'decision')}.",
    ]


def _measures(card: PointsCard) -> list[str]:
    if card.cost is None or card.cost.measures is None:
        return []
    rows = labelled_measures(card.rounded, card.cost.measures).itertuples()
    cells = [[name, f"{a:.4f}", f"{b:.4f}", f"{b - a:+z.4f}"] for name, a, b in rows]
    return align([["", "rules", "card", "change"], *cells])
