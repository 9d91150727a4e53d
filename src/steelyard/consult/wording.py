"""What a consultation says."""

from collections.abc import Iterable, Sequence

import numpy as np

from steelyard.consult._consultation import Consultation
from steelyard.consult.replies import offered_levels
from steelyard.errors import counted
from steelyard.knowledge import KnowledgeBase, Rule
from steelyard.knowledge.cautions import doubt_notes, scale_note
from steelyard.knowledge.printing import BASE_RULE, align, name_classes
from steelyard.knowledge.spelling import format_percent, quote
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


def probabilities(case: Consultation) -> str:
    """The range of the risk or, with many classes, of each of the likeliest."""
    kb, outlook = case.kb, case.outlook
    ranges = list(map(_range, outlook.low, outlook.high))
    if kb.link.ratio:
        event = f"{quote(kb.target)} = {quote(kb.class_names[kb.event])}"
        return f"Probability of {event}: {ranges[kb.event]}"
    likeliest = np.lexsort((-outlook.low, -outlook.high))[:_MOST_LISTED]
    names = name_classes(kb, "{target} = {name}:")
    shown = "; ".join(f"{names[k]} {ranges[k]}" for k in sorted(likeliest))
    return f"Probabilities{' of the likeliest' if len(ranges) > _MOST_LISTED else ''}: {shown}"


def _range(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys(map(format_percent, (low, high))))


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
    lines.append(probabilities(scored))
    if scored is not case:
        lines.append(f"That is with {awaited} unknown. With any value:\n  {probabilities(case)}")
    decisions = case.outlook.decisions
    if scored is case and not case.outlook.is_settled:
        lines += [f"Undecided: {_joined(decisions, ' or ')}.", f"It depends on {awaited}."]
        return "\n".join(lines)
    lines.append(f"Decision: {_joined(scored.outlook.decisions[:1])}")
    if case.kb.losses:
        lines.append("It has the least expected loss, under the model's saved losses.")
    if awaited:
        some = "No" if case.outlook.is_settled else "A"
        lines.append(f"{some} value of {awaited} could change it.")
    return "\n".join(lines)


def _applying(case: Consultation) -> list[str]:
    added = [(_with_degree(r, d), np.multiply(r.weights, d).tolist()) for r, d in case.applying]
    return _listed(case.kb, added, first=[(BASE_RULE, case.kb.base)])


def _with_degree(rule: Rule, degree: float) -> str:
    return f"{rule} (applies {degree:.0%})" if rule.is_graded or degree < 1 else str(rule)


Line = tuple[str, Sequence[float]]


def _listed(kb: KnowledgeBase, lines: Sequence[Line], first: Sequence[Line] = ()) -> list[str]:
    """The heaviest rules with their weights. The rest share a line, so that totals still add up."""
    ranked = sorted(lines, key=lambda line: min(line[1]) - max(line[1]))
    shown, rest = [*first, *ranked[:_MOST_LISTED]], ranked[_MOST_LISTED:]
    if rest:
        label = f"{counted(len(rest), 'lighter rule')}, in all"
        shown.append((label, np.sum([weights for _, weights in rest], axis=0).tolist()))
    if kb.link.ratio:
        cells = [[text, f"{w[kb.event] - w[1 - kb.event]:+z.2f}"] for text, w in shown]
    else:
        cells = [["", *map(quote, kb.class_names)]]
        cells += [[text, *(f"{weight:+z.2f}" for weight in w)] for text, w in shown]
    return [f"  {line}" for line in align(cells)]
