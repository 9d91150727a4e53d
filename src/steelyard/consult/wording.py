"""What a consultation says."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from steelyard.consult._consultation import Consultation, sides
from steelyard.consult._outlook import total_range
from steelyard.consult.replies import offered_levels
from steelyard.errors import counted
from steelyard.knowledge import KnowledgeBase, Rule, printing
from steelyard.knowledge.cautions import doubt_notes, scale_note
from steelyard.knowledge.links import COVERAGE, Hazard, Identity, Log, Logit
from steelyard.knowledge.spelling import format_number, format_percent, quote
from steelyard.tables import Field, Kind, Table

HELP = """\
Type the value, or:
  ?        don't know: scored as a blank, with the range that its value could give
  missing  the value is absent from the record, which some rules may count
  other    a category that is not listed
  why      why this is asked, and which rules apply so far
  back     take back the last answer
  quit     stop here
If a category is spelt like one of these words, put a slash before the word: /why."""

_MOST_LISTED = 12


def question(field: Field) -> str:
    examples = {Kind.NUMBER: "a number", Kind.DATE: "a date, such as 2024-03-01"}
    hint = examples.get(field.kind) or _joined(offered_levels(field))
    return f"{quote(field.name)}? ({', '.join(filter(None, [hint, scale_note(field)]))})"


def _joined(names: Iterable[object], separator: str = ", ") -> str:
    texts = [quote(str(name)) for name in names]
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return separator.join(texts[:_MOST_LISTED]) + more


def prediction(case: Consultation) -> str:
    """The range of the risk, the mean, the rate, or each of the likeliest classes or levels."""
    kb, link, outlook, target = case.kb, case.kb.link, case.outlook, quote(case.kb.target)
    style = format_percent if link.outcome.has_levels else link.format
    ranges = [_range(ends, style) for ends in zip(outlook.low, outlook.high, strict=True)]
    match link:
        case Logit():
            return f"Probability of {target} = {quote(link.classes[kb.event])}: {ranges[kb.event]}"
        case Hazard():
            return f"Risk of {target} by {_time(link, format_number(link.horizon))}: {ranges[0]}"
        case Identity():
            return f"Mean of {target}: {ranges[0]}"
        case Log():
            per_unit = "" if link.exposure is None else f" per unit of {quote(link.exposure)}"
            return f"Mean count of {target}{per_unit}: {ranges[0]}"
    likeliest = np.lexsort((-outlook.low, -outlook.high))[:_MOST_LISTED]
    names = printing.name_classes(kb, "{target} = {name}:")
    shown = "; ".join(f"{names[k]} {ranges[k]}" for k in sorted(likeliest))
    return f"Probabilities{' of the likeliest' if len(ranges) > _MOST_LISTED else ''}: {shown}"


def _range(ends: Iterable[float], style: Callable[[float], str]) -> str:
    return " to ".join(dict.fromkeys(map(style, ends)))


def _time(link: Hazard, time: str) -> str:
    return f"{quote(link.time)} = {time}"


def _details(case: Consultation) -> list[str]:
    """The risks by the other round times, or the prediction interval."""
    link, totals = case.kb.link, total_range(case.outlook.leads)
    if isinstance(link, Identity):
        interval = _range(totals + np.array([-link.margin, link.margin]), link.format)
        return [f"  {COVERAGE:.0%} prediction interval: {interval}"]
    if not isinstance(link, Hazard):
        return []
    return [
        f"  by {_time(link, time)}: {_range(link.chance(totals + added), link.format)}"
        for time, added in link.steps.items()
        if added
    ]


def why(case: Consultation, field: Field) -> str:
    waiting = [rule for rule in case.undecided if field in case.awaited(rule)]
    lines = [
        f"{quote(field.name)} is needed by {counted(len(waiting), 'undecided rule')}:",
        *_listed(case.kb, [(str(rule), rule.weights) for rule in waiting]),
        "So far:",
        *_applying(case),
    ]
    return "\n".join(lines)


def cautions(case: Consultation, fields: Iterable[Field]) -> list[str]:
    """What is doubtful in the answers for these columns."""
    replies = case.replies
    columns = tuple(reply for field in fields if (reply := replies.get(field)))
    return doubt_notes(case.kb, Table(columns, 1))


def conclusion(case: Consultation) -> str:
    """After a "don't know" that matters, the result is the one that `predict` gives a blank."""
    fields = dict.fromkeys(f for rule in case.undecided for f in case.awaited(rule))
    awaited = _joined(field.name for field in fields)
    scored = case.as_scored() if fields.keys() & case.replies.keys() else case
    lines = ["Rules that apply:", *_applying(scored), "", *cautions(scored, case.replies)]
    lines += [prediction(scored), *_details(scored)]
    if scored is not case:
        lines.append(f"That is with {awaited} unknown. With any value:\n  {prediction(case)}")
    decisions = scored.outlook.decisions
    if scored is case and not case.outlook.is_settled:
        if decisions:
            lines.append(f"Undecided: {_either(case, decisions)}.")
        return "\n".join([*lines, f"It depends on {awaited}."])
    if decisions:
        lines.append(f"Decision: {_either(case, decisions[:1])}")
    if case.kb.losses:
        lines.append("It has the least expected loss, under the model's saved losses.")
    if awaited and (decisions or scored is case):
        some = "No" if case.outlook.is_settled else "A"
        what = "it" if decisions else f"the {case.kb.link.noun}, to the digits shown"
        lines.append(f"{some} value of {awaited} could change {what}.")
    return "\n".join(lines)


def _either(case: Consultation, decisions: Sequence[object]) -> str:
    if case.threshold is None:
        return _joined(decisions, " or ")
    return f"{', or '.join(map(str, decisions))} {format_number(case.threshold)}"


def _applying(case: Consultation) -> list[str]:
    added = [(_with_degree(r, d), np.multiply(r.weights, d).tolist()) for r, d in case.applying]
    return _listed(case.kb, added, first=[(printing.BASE_RULE, case.kb.base)])


def _with_degree(rule: Rule, degree: float) -> str:
    return f"{rule} (applies {degree:.0%})" if rule.is_graded or degree < 1 else str(rule)


Line = tuple[str, Sequence[float]]


def _listed(kb: KnowledgeBase, lines: Sequence[Line], first: Sequence[Line] = ()) -> list[str]:
    """The heaviest rules with their weights. The rest share a line, so that totals still add up."""
    ranked = sorted(lines, key=lambda line: -np.ptp(sides(line[1])))
    shown, rest = [*first, *ranked[:_MOST_LISTED]], ranked[_MOST_LISTED:]
    if rest:
        label = f"{counted(len(rest), 'lighter rule')}, in all"
        shown.append((label, np.sum([weights for _, weights in rest], axis=0).tolist()))
    decimals = printing.decimals_needed(kb.link, kb.scores)
    cells = [] if kb.link.has_one_score else [["", *printing.weight_names(kb)]]
    for text, weights in shown:
        scores = kb.link.scores(np.array(weights))
        cells.append([text, *(printing.format_weight(score, decimals) for score in scores)])
    return [f"  {line}" for line in printing.align(cells)]
