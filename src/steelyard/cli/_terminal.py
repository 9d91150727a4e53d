"""Results on standard output; notices and progress on standard error. Users' text stays text."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from steelyard import progress
from steelyard.errors import handle_notices

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C

# Control characters could move the cursor or recolour the terminal; the rest reorder text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES = 5.0
_CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def show(text: str = "") -> None:
    """Print a result."""
    _clear_progress()
    write(sys.stdout, printable(text) + "\n")


def say(text: str) -> None:
    """Print a notice or an error."""
    _clear_progress()
    write(sys.stderr, printable(text) + "\n")


def write(stream: TextIO, text: str) -> None:
    """The work goes on when a reader such as `head` has left, as files may yet be due."""
    try:
        print(text, end="", file=stream, flush=True)
    except OSError as error:
        discard(stream)
        if stream is sys.stdout and not isinstance(error, BrokenPipeError):
            raise


def discard(stream: TextIO) -> None:
    """Send the rest of a stream nowhere, so that not even the flush at exit can fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> str:
    from steelyard.knowledge.printing import align

    lines = [[printable(cell).replace("\n", "\\n") for cell in row] for row in (header, *rows)]
    return "\n".join(align(lines, left))


def _clear_progress() -> None:
    if sys.stderr.isatty():
        write(sys.stderr, _CLEAR_LINE)


class _Messenger:
    """Says each thing once. Progress is one changing line, or occasional lines in a log."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._next_update: float | None = None
        self._lock = threading.Lock()

    def announce(self, message: str) -> None:
        with self._lock:
            if message not in self._said:
                self._said.add(message)
                say(message)

    def advance(self, stage: str, done: float, total: float | None) -> None:
        now = time.monotonic()
        self._next_update = self._next_update or now + _QUIET_SECONDS  # quick work stays quiet
        if now < self._next_update:
            return
        line = printable(f"{stage}: {done:,.0f}" + (f" of {total:,.0f}" if total else ""))
        live = sys.stderr.isatty()
        self._next_update = now + (0.1 if live else _SECONDS_BETWEEN_LOG_LINES)
        write(sys.stderr, _CLEAR_LINE + line if live else line + "\n")


@contextmanager
def showing_progress() -> Iterator[None]:
    messenger = _Messenger()
    try:
        with (
            progress.listening(messenger),
            handle_notices(lambda m: messenger.announce(f"Note: {m}")),
        ):
            yield
    finally:
        _clear_progress()
