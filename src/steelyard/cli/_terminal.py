"""Results on standard output; notices and progress on standard error. Users' text stays text."""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from steelyard import progress
from steelyard.errors import handle_notices

INTERRUPTED = 130  # the exit status that shells give to Ctrl-C

# Control characters could move the cursor or recolour the terminal; the rest reorder text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_QUIET_SECONDS = 1.5
_SECONDS_BETWEEN_LOG_LINES, _SECONDS_A_TICK = 1.25, 0.1
_CLEAR_LINE = "\r\x1b[K"

_writing = threading.RLock()  # no progress may come between clearing a line and filling it
_has_results = threading.Event()


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def show(text: str = "") -> None:
    """Print a result."""
    with _writing:
        _has_results.set()
        _clear_progress()
    write(sys.stdout, printable(text) + "\n")


def say(text: str) -> None:
    """Print a notice or an error."""
    with _writing:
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


class Messenger:
    """Says each thing once. Progress is one changing line, or occasional lines in a log."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._said: set[str] = set()
        self._clock, self._start, self._stage = clock, clock(), "Starting"
        self._next_update: float | None = None

    def announce(self, message: str) -> None:
        with _writing:
            if message not in self._said:
                self._said.add(message)
                say(message)

    def advance(self, stage: str, done: float, total: float | None) -> None:
        count = f": {done:,.0f} of {total:,.0f}" if total else f": {done:,.0f}" if done else ""
        self._stage = stage + count
        self.tick()

    def tick(self) -> None:
        """Show the latest stage, if a line is due."""
        with _writing:
            now = self._clock()
            self._next_update = self._next_update or now + _QUIET_SECONDS  # quick work stays quiet
            if now < self._next_update:
                return
            line = printable(f"{self._stage} ({now - self._start:.0f} s)")
            live = sys.stderr.isatty()
            self._next_update = now + (_SECONDS_A_TICK if live else _SECONDS_BETWEEN_LOG_LINES)
            write(sys.stderr, _CLEAR_LINE + line if live else line + "\n")

    def tick_until_results(self) -> None:
        while not _has_results.is_set():
            with _writing:
                if not _has_results.is_set():
                    self.tick()
            _has_results.wait(_SECONDS_A_TICK)


@contextmanager
def showing_progress(ticking: bool = False) -> Iterator[None]:
    """With `ticking`, a thread repeats the stage during long steps, up to the first result."""
    messenger = Messenger()
    _has_results.clear()
    if ticking:
        threading.Thread(target=messenger.tick_until_results, daemon=True).start()
    try:
        with (
            progress.listening(messenger),
            handle_notices(lambda m: messenger.announce(f"Note: {m}")),
        ):
            yield
    finally:
        with _writing:
            _has_results.set()
            _clear_progress()
