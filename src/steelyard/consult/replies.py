"""What a person types, as a value or as a request."""

import math
import re
from enum import Enum

import pandas as pd

from steelyard.errors import InputError, collect_notices, loosely
from steelyard.knowledge.spelling import parse_level, parse_value
from steelyard.tables import Field, Kind
from steelyard.tables.conforming import conform_values
from steelyard.tables.notation import unit_key


class Control(Enum):
    """Each with the words that ask for it."""

    UNKNOWN = ("?", "don't know", "don’t know", "dont know", "do not know", "unknown", "dk")
    MISSING = ("missing", "is missing")
    OTHER = ("other",)
    WHY = ("why", "why?")
    BACK = ("back", "undo")
    HELP = ("help", "")
    QUIT = ("quit", "stop", "exit")


_REQUESTS = {word: request for request in Control for word in request.value}


def read_reply(field: Field, text: str) -> str | Control:
    """A level wins over a request spelt the same way; a leading slash always makes a request."""
    if field.kind.has_levels and (level := _find_level(field, text)) is not None:
        return level
    request = _REQUESTS.get(loosely(text).removeprefix("/"))
    if request and (request is not Control.OTHER or field.kind in (Kind.CATEGORY, Kind.ORDERED)):
        return request
    if text.strip() in field.missing:
        return Control.MISSING
    if field.kind.has_levels:
        return _by_initial(field, loosely(text)) or parse_level(field, text)
    plain = (_plain_date if field.kind is Kind.DATE else _plain_number)(field, text.strip())
    if not math.isfinite(parse_value(field, plain)):
        raise InputError(f"Column {field.name!r} needs a finite number.")
    return plain


def _plain_number(field: Field, text: str) -> str:
    """A number in the model's notation, without its unit or grouping, and with a decimal point."""
    unit, mark = field.notation.unit, field.notation.decimal
    if unit and (found := re.fullmatch(r"([^\d.,+-]*)([-+]?[\d.,]+)([^\d.,].*)?", text)):
        typed = (found[1] + (found[3] or "")).strip()
        if typed and not re.match(r"[eE][-+]?\d|\d", typed):
            if unit_key(typed) != unit_key(unit):
                raise InputError(f"Column {field.name!r} is in {unit!r}: convert {text!r}.")
            text = found[2]
    grouping = "." if mark == "," else ","
    if mark and re.fullmatch(rf"[-+]?[1-9]\d?\d?([{grouping}]\d{{3}})+([{mark}]\d*)?", text):
        text = text.replace(grouping, "")
    return text.replace(",", ".") if mark == "," else text


def _plain_date(field: Field, text: str) -> str:
    found = re.fullmatch(r"(\d\d?)([./-])(\d\d?)\2(\d{4})", text)
    order = field.notation.dotted_order if "." in text else field.notation.day_order
    if not found or order not in ("dmy", "mdy"):
        return text
    day, month = found.group(1, 3) if order == "dmy" else found.group(3, 1)
    return f"{found[4]}-{month:0>2}-{day:0>2}"


def _find_level(field: Field, text: str) -> str | None:
    with collect_notices():
        code = conform_values(pd.Series([text], dtype=object), field)[0]
    return field.levels[code] if 0 <= code < field.unseen else None


def _by_initial(field: Field, letter: str) -> str | None:
    """The one level that starts with a letter. Longer beginnings could be other levels."""
    words = offered_levels(field) if letter.isalpha() else ()
    fitting = [word for word in words if loosely(word)[:1] == letter]
    return fitting[0] if len(fitting) == 1 else None


def offered_levels(field: Field) -> tuple[str, ...]:
    return ("yes", "no") if field.kind is Kind.BOOLEAN else field.levels


def unseen_level(field: Field) -> str:
    """A text that is none of a column's levels."""
    return "?" * (1 + max(map(len, field.levels + field.missing), default=0))
