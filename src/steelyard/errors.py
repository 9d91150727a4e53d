"""How Steelyard tells users about their input: errors stop the work, notices do not."""

import difflib
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from string import Formatter
from typing import Any

from steelyard.notices import WORDING

_LISTS, _COUNTS = ("columns", "examples", "levels"), ("rows", "cells")


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause."""


class Notice(UserWarning):
    """Something that Steelyard decided or saw in the data, and that the user should know."""


class _Wording(Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, tuple):
            return listing(value, int(spec or 5))
        return counted(value, *spec[1:].split("/")) if spec[:1] == "#" else format(value, spec)


class Note(str):
    """A notice's code and facts, which read as its text. Code looks at the facts alone.

    `columns` holds names, `examples` and `levels` hold cells, and `rows` and `cells` are counts.
    """

    code: str
    facts: dict[str, Any]

    def __new__(cls, code: str, **facts: Any) -> "Note":
        facts |= {key: tuple(map(str, facts[key])) for key in _LISTS if key in facts}
        note = super().__new__(cls, _Wording().format(WORDING[code], **facts))
        note.code, note.facts = code, facts
        return note

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.code,), self.facts

    def withholding(self, is_harmless: Callable[[str], bool]) -> "Note":
        cells = {key: self.facts[key] for key in _LISTS[1:] if key in self.facts}
        shown = {key: [t if is_harmless(t) else "[…]" for t in own] for key, own in cells.items()}
        return Note(self.code, **self.facts | shown)


def merge_notes(notes: Iterable[Note], across_columns: bool = False) -> list[Note]:
    """Those that say the same of other rows become one, with the counts added."""
    merged: dict[Any, dict[str, Any]] = {}
    lists = _LISTS[not across_columns : 2]
    for note in notes:
        same = tuple(item for item in note.facts.items() if item[0] not in (*lists, *_COUNTS))
        facts = merged.setdefault((note.code, same), dict(same))
        for key in note.facts.keys() & {*lists, *_COUNTS}:
            facts.setdefault(key, []).append(note.facts[key])
    for facts in merged.values():
        facts |= {key: sum(facts[key]) for key in _COUNTS if key in facts}
        facts |= {key: dict.fromkeys(chain(*facts[key])) for key in lists if key in facts}
    return [Note(code, **facts) for (code, _), facts in merged.items()]


_notice_handler: ContextVar[Callable[[Note], None] | None] = ContextVar("notices", default=None)


def notify(code: str, **facts: Any) -> None:
    """Raise a `Notice` warning, or hand the note to the innermost `handle_notices`."""
    relay([Note(code, **facts)])


def relay(notes: Iterable[Note]) -> None:
    for note in notes:
        if handler := _notice_handler.get():
            handler(note)
        else:
            warnings.warn(Notice(note), stacklevel=3)


@contextmanager
def handle_notices(handler: Callable[[Note], None]) -> Iterator[None]:
    """Send notices to `handler` instead of warning. Unlike warning filters, this is thread-safe."""
    token = _notice_handler.set(handler)
    try:
        yield
    finally:
        _notice_handler.reset(token)


@contextmanager
def collect_notices() -> Iterator[list[Note]]:
    """Gather notices in a list instead of showing them."""
    messages: list[Note] = []
    with handle_notices(messages.append):
        yield messages


@contextmanager
def recorded_notices() -> Iterator[list[Note]]:
    """Notices are given as usual, at the end, and also kept so that a result can carry them."""
    with collect_notices() as notes:
        yield notes
    relay(notes)


@contextmanager
def summing_notices() -> Iterator[None]:
    """Hold notices back, and give each once, with its total of rows or cells."""
    try:
        with collect_notices() as notes:
            yield
    finally:
        relay(merge_notes(notes))


def loosely(text: str) -> str:
    """The form in which names and levels match regardless of case and stray spaces."""
    return " ".join(text.split()).casefold()


def match_name(wanted: str, names: Sequence[str], what: str = "column") -> str:
    """The one of `names` that the user means by `wanted`, or an error with a suggestion."""
    if wanted in names:
        return wanted
    alike = [name for name in names if loosely(name) == loosely(wanted)]
    if len(alike) == 1:
        return alike[0]
    hint = suggest_name(wanted, names) or f" There are: {listing(names, 12)}."
    raise InputError(f"There is no {what} {wanted!r}.{hint}")


def suggest_name(wanted: str, names: Sequence[str]) -> str:
    """A sentence to add to an error, if some of `names` are near the one that is wanted."""
    forms = difflib.get_close_matches(loosely(wanted), set(map(loosely, names)), n=1)
    close = [name for name in names if loosely(name) in forms]
    return f" Did you mean {listing(close)}?" if close else ""


def listing(items: Iterable[object], most: int = 5) -> str:
    """Quoted items for a message, cut short after `most`."""
    texts = [str(item) for item in items]
    shown = ", ".join(repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """'1 row', '1,200 rows'."""
    return f"{number:,.0f} {noun if number == 1 else plural or noun + 's'}"
