"""Whether the user still wants to wait: the time limit, and Ctrl-C."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any


@dataclass
class Watch:
    started: float
    seconds: float | None = None
    interrupted: bool = False

    @property
    def spent(self) -> str | None:
        """Why no further work should begin, if none should."""
        if self.interrupted:
            return "Interrupted"
        is_late = self.seconds and time.monotonic() > self.started + self.seconds
        return "The time limit was reached" if is_late else None


@contextmanager
def watching(seconds: float | None) -> Iterator[Watch]:
    """A learner catches Ctrl-C to keep its best rules. The study must still hear of it."""
    watch, previous = Watch(time.monotonic(), seconds), signal.getsignal(signal.SIGINT)
    if not callable(previous) or threading.current_thread() is not threading.main_thread():
        yield watch
        return

    def remember(*signalled: Any) -> None:
        watch.interrupted = True
        previous(*signalled)

    signal.signal(signal.SIGINT, remember)
    try:
        yield watch
    finally:
        signal.signal(signal.SIGINT, previous)
