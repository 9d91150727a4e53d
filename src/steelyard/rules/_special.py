"""Codes that stand among a column's values but are no points on its scale, such as -9."""

from collections.abc import Iterable

import numpy as np

from steelyard.engine.coding import Codebook
from steelyard.errors import listing, loosely, notify
from steelyard.knowledge import Interval, Levels, Rule
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.knowledge.spelling import format_number
from steelyard.rules._problem import GivenRule
from steelyard.tables import Kind

_NON_ANSWERS = (
    "refus",
    "don't know",
    "dont know",
    "do not know",
    "unknown",
    "no answer",
    "not applicable",
    "n/a",
    "prefer not",
    "not sure",
    "missing",
)
_MOST_CODES = 5


def special_values(given: Iterable[GivenRule]) -> dict[str, list[float]]:
    """By column, the codes' places on its scale."""
    values: dict[str, list[float]] = {}
    for condition, *_ in (rule.conditions for rule in given if rule.is_special):
        own = values.setdefault(condition.field.name, [])
        if isinstance(condition, Levels):
            own.append(condition.field.level_codes[condition.levels[0]])
        elif isinstance(condition, Interval):
            own.append(condition.bounds[0][1])
    return values


def notify_absent_codes(given: Iterable[GivenRule], fitted: Iterable[Rule]) -> None:
    """A code that no row holds is likely a slip, and the true one is still on the curve."""
    held = {rule.conditions for rule in fitted if sum(rule.counts)}
    if absent := [r.conditions[0] for r in given if r.is_special and r.conditions not in held]:
        notify("special_absent", rules=listing(absent))


def suggest_special(book: Codebook) -> None:
    if len(found := _likely_codes(book)):
        notify("like_special", columns=[book.field.name], examples=found)


def _likely_codes(book: Codebook) -> list[str]:
    """A non-answer on a scale; a few negative numbers below a gap; or 97 to 99 and their like."""
    values, is_common = book.values, book.weights >= FEWEST_CASES
    if book.field.kind is Kind.ORDERED:
        levels = (book.field.levels[int(code)] for code in values[is_common])
        return [level for level in levels if loosely(level).startswith(_NON_ANSWERS)]
    if book.field.kind is not Kind.NUMBER:
        return []
    nines = 10 ** np.ceil(np.log10(max(values[-1], 1) + 1)) - 1
    is_high = (values > max(nines - 3, 90)) & (
        values[values <= nines - 3].max(initial=0) < 0.8 * nines
    )
    is_low = (values < 0) & (np.sum(values < 0) <= _MOST_CODES) & (values[-1] > -values[0])
    is_low &= (
        -1 not in values or np.sum(values < 0) == 1 or bool(np.any(np.diff(values[values < 0]) > 1))
    )
    is_code = (is_high | is_low) & (values % 1 == 0) & is_common
    return list(map(format_number, values[is_code])) if len(values) > 2 * is_code.sum() else []
