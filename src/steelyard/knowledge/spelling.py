"""How names and values are written in a rule, so that they read back unchanged."""

import json
import math
import re
from decimal import ROUND_CEILING, Context

from steelyard.errors import InputError, match_name
from steelyard.tables import Field, Kind
from steelyard.tables.dates import format_day, parse_day

_KEYWORDS = frozenset({"if", "and", "is", "not", "in", "missing", "known", "graded"})
_PLAIN_WORD = re.compile(r"[\w.\-+/%?()$#&:]+")


def quote(text: str, keywords: frozenset[str] = _KEYWORDS) -> str:
    """A name or level as it stands, or in double quotes where it could be misread."""
    words = text.split(" ")
    if all(_PLAIN_WORD.fullmatch(word) and word.casefold() not in keywords for word in words):
        return text
    escaped = (json.dumps(c, ensure_ascii=not c.isprintable())[1:-1] for c in text)
    return f'"{"".join(escaped)}"'


def format_number(number: float) -> str:
    """The shortest text that reads back as exactly this number."""
    return repr(float(number) + 0.0).removesuffix(".0")


def format_percent(probability: float) -> str:
    """Whole percents, with more digits near 0 and 100."""
    margin = max(min(probability, 1 - probability), 1e-5)
    return f"{probability:.{max(0, math.ceil(-math.log10(margin)) - 1)}%}"


def format_amount(amount: float, scale: float = 0.0) -> str:
    """To three digits, of the amount or of a smaller `scale` on which it varies."""
    size = scale or abs(amount)
    return f"{amount:z,.{max(0, 2 - math.floor(math.log10(size))) if size else 0}f}"


def round_up(number: float, digits: int) -> float:
    """A positive number, to so many significant digits."""
    return float(Context(digits, ROUND_CEILING).create_decimal(repr(float(number))))


def format_value(field: Field, value: float) -> str:
    """A point on a column's scale: a number, a date or a level."""
    if field.kind.has_levels:
        return quote(field.levels[int(value)], _KEYWORDS | {"to", "down"})
    return format_day(value) if field.kind is Kind.DATE else format_number(value)


def parse_level(field: Field, text: str) -> str:
    return match_name(text, field.levels, f"{field.name!r} level")


def parse_value(field: Field, text: str) -> float:
    """The point on a column's scale that `text` names."""
    if field.kind.has_levels:
        return float(field.level_codes[parse_level(field, text)])
    try:
        return parse_day(text) if field.kind is Kind.DATE else float(text.replace("_", " "))
    except ValueError:
        example = "a date such as 2024-03-01" if field.kind is Kind.DATE else "a number such as 2.5"
        raise InputError(f"Column {field.name!r} needs {example}, not {text!r}.") from None
