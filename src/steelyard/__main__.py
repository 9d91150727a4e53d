"""The program's entry. It imports nothing heavy until it is ready for Ctrl-C."""

import gc
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

_received: list[int] = []


def _stop(number: int, frame: object) -> None:
    """Signals become exceptions, so that scratch files are removed on the way out."""
    if number == signal.SIGINT:
        _received.append(number)
        raise KeyboardInterrupt
    if number not in _received:  # a repeat must not cut the removal short
        _received.append(number)
        raise SystemExit


def _stop_again(lost: Any) -> None:
    """Python drops an exception that is raised in a finaliser or in a callback from C."""
    if _received and lost.exc_type in (KeyboardInterrupt, SystemExit):
        # To the process, since a signal to the timer's thread would not end the main one's wait.
        threading.Timer(0.05, os.kill, [os.getpid(), _received.pop()]).start()
    else:
        sys.__unraisablehook__(lost)


def run() -> None:
    for number in signal.Signals:
        is_stop = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
        if is_stop and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    sys.unraisablehook = _stop_again
    try:
        from steelyard.cli.app import main

        main()
    except BaseException as error:
        # A library that is stopped halfway may raise any error. Status 0 means it was handled.
        if not _received or (isinstance(error, SystemExit) and error.code == 0):
            raise
        with suppress(OSError):
            os.write(2, b"Interrupted.\n")
        sys.exit(128 + _received[-1])
    finally:
        gc.freeze()  # or Python would search all the libraries' objects for garbage as it exits


if __name__ == "__main__":
    run()
