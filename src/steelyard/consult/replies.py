"""What a person types, as a value or as a request."""

import math
import re
from enum import Enum

import pyarrow as pa

from steelyard.consult._consultation import read_value
from steelyard.errors import InputError, collect_notices, loosely
from steelyard.io.options import ReadOptions
from steelyard.io.tidying import Request, tidy
from steelyard.knowledge.spelling import format_value, parse_level
from steelyard.tables import Field, Kind
from steelyard.tables.attributes import attached_notations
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
_THOUSANDS_OR_NOT = re.compile(r"\D*[1-9]\d?\d?[.,]\d\d0\D*")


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
    value = _read_as_cell(field, text.strip())
    return Control.MISSING if math.isnan(value) else format_value(field, value)


def _read_as_cell(field: Field, text: str) -> float:
    """A number or a date, as the reader would take it from a file like the training data."""
    name, trained = field.name, field.notation
    example = "a date such as 2024-03-01" if field.kind is Kind.DATE else "a number such as 1200.5"
    unclear = InputError(f"Column {name!r} needs {example}, not {text!r}.")
    try:
        with collect_notices():
            cell = tidy(
                pa.table({name: [text]}), Request(ReadOptions(), [field]), trained.separator
            )
    except InputError:
        raise unclear from None  # its advice is about files
    unit = attached_notations(cell).get(name, trained).unit
    if unit and trained.unit and unit_key(unit) != unit_key(trained.unit):
        raise InputError(f"Column {name!r} is in {trained.unit!r}: convert {text!r}.")
    (value,) = conform_values(cell[name], field).tolist()
    if math.isinf(value) or (unit and not trained.unit):
        raise unclear
    low, high = field.usual or (0, 0)
    if _THOUSANDS_OR_NOT.fullmatch(text) and abs(value) < 1000 and low <= 1000 * value <= high:
        raise InputError(f"{text!r} may mean {value:g} or {1000 * value:g}. Give one of those.")
    return value


def _find_level(field: Field, text: str) -> str | None:
    with collect_notices():
        code = read_value(field, text).values[0]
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
