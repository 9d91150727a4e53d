"""Threads for kernels that release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib

from steelyard.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 256
_count_cores = cache(joblib.cpu_count)


def count_threads(n_jobs: int | None) -> int:
    """`None` and -1 mean all cores, -2 all but one, and so on. More than 256 means 256."""
    if n_jobs is None:
        return _count_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}.")
    wanted = int(n_jobs) if n_jobs > 0 else _count_cores() + 1 + int(n_jobs)
    return max(1, min(wanted, _MOST_THREADS))


def map_threads(
    work: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """`work` on each item, results in order. Notices and progress follow into the threads."""
    pending = list(items)
    n_threads = min(count_threads(n_jobs), len(pending))
    if n_threads <= 1:
        return [work(item) for item in pending]
    results: list[Any] = [None] * len(pending)
    queue = deque(range(len(pending)))

    def drain() -> None:
        try:
            while (position := _next(queue)) is not None:
                results[position] = work(pending[position])
        finally:
            queue.clear()  # after an error, the other threads stop too

    # The caller works as well, so calls inside `work` cannot wait for each other's threads.
    helpers = [_pool().submit(copy_context().run, drain) for _ in range(n_threads - 1)]
    try:
        drain()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return results


def _next(queue: deque[int]) -> int | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


@cache
def _pool() -> ThreadPoolExecutor:
    """Kept for the life of the process: starting threads takes longer than many kernels do."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="steelyard")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most `step` that cover `range(length)`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
