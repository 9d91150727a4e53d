"""Trials in a process of their own: the only way to stop a solver that is out of time."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from steelyard.comparison._trials import FoldedTable, Trial

_SECONDS_PER_LOOK = 0.2
_problem: FoldedTable  # set in the worker only


class OutOfTime(Exception):
    pass


class Worker:
    """One process serves every method. Once it has been stopped, the next method gets a new one."""

    def __init__(self, problem: FoldedTable) -> None:
        self._problem = problem
        self._pool: ProcessPoolExecutor | None = None

    def start(self) -> None:
        """Return when the process is ready, so that its imports count against no method."""
        if self._pool is None:
            self._pool = ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),))
            self._pool.submit(_receive, self._problem).result()

    def run(self, method: Any, fold: int, deadline: float, tick: Callable[[], None]) -> Trial:
        """`deadline` is by `time.monotonic`. `tick` is called while waiting."""
        assert self._pool is not None
        future = self._pool.submit(_run, method, fold)
        while not wait([future], min(_SECONDS_PER_LOOK, deadline - time.monotonic())).done:
            if time.monotonic() >= deadline:
                self.stop()
                raise OutOfTime
            tick()
        try:
            return future.result()
        except BrokenProcessPool:
            self.stop()
            raise RuntimeError("Its process ended, perhaps for lack of memory.") from None

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == started_by:
            time.sleep(_SECONDS_PER_LOOK)
        os._exit(1)

    started_by = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _receive(problem: FoldedTable) -> None:
    global _problem
    _problem = problem


def _run(method: Any, fold: int) -> Trial:
    return _problem.run(method, fold)
