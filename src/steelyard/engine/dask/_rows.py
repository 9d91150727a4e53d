"""Blocks that stay on a cluster's workers.

Requests and sums travel as pickled bytes. Dask then neither searches them for tasks nor hands
them over read-only, which would make Numba compile every kernel a second time.
"""

import asyncio
import pickle
import threading
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import cloudpickle
import dask
from dask.base import get_scheduler

from steelyard.engine.rows import MemoryRows, Rows, add
from steelyard.threads import count_threads, spans

FEW_BLOCKS = 8
_SUMS_A_TASK = 16


class _Held:
    """A block on a worker. Blocks keep caches, so one thread at a time may use or copy it."""

    def __init__(self, block: Any) -> None:
        self._block, self._lock = block, threading.Lock()

    def answer(self, request: bytes) -> Any:
        work, arguments = pickle.loads(request)
        with self._lock:
            return work(self._block, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _thaw, (_pack(self._block),)

    def __sizeof__(self) -> int:
        """By this Dask decides what to spill to disk, and that moving a block is not worth it."""
        sizes: list[int] = []
        with self._lock:
            rest = pickle.dumps(
                self._block, 5, buffer_callback=lambda b: sizes.append(b.raw().nbytes)
            )
        return len(rest) + sum(sizes)


class ClusterRows(Rows):
    """`Rows` as futures. Dask rebuilds a lost block from its partition."""

    def __init__(self, client: Any, blocks: Sequence[Any]) -> None:
        self._client, self.blocks = client, blocks

    def map(self, change: Callable[..., Any], *arguments: Any) -> "ClusterRows":
        changed = self._each(_change, _pack((change, arguments)))
        return ClusterRows(self._client, self._client.compute(changed))

    def sum(self, term: Callable[..., Any], *arguments: Any) -> Any:
        request = _pack((term, arguments))
        if terms := self._ask_directly(request):
            return reduce(add, map(pickle.loads, terms))
        return add_up(self._each(_Held.answer, request))

    def _each(self, work: Callable[..., Any], request: bytes) -> list[Any]:
        shared = dask.delayed(request) if len(self.blocks) > FEW_BLOCKS else request
        return [dask.delayed(work)(block, shared) for block in self.blocks]

    def _ask_directly(self, request: bytes) -> list[bytes] | None:
        """The terms of a few blocks, without the scheduling that is most of a short round.

        If any is missing, for whatever cause, tasks will rebuild the block or raise the error.
        """
        if len(self.blocks) > FEW_BLOCKS or any(b.status != "finished" for b in self.blocks):
            return None
        keys = [block.key for block in self.blocks]
        replies = self._client.run(_answer_here, keys, request, on_error="ignore")
        terms = {key: term for reply in replies.values() for key, term in reply}
        return [terms[key] for key in keys] if len(terms) == len(keys) else None


def current_client() -> Any:
    """The `distributed` client that Dask would compute with, or None."""
    return getattr(get_scheduler(), "__self__", None)


def count_workers(n_jobs: int | None) -> int:
    """How many blocks can be summed at once."""
    client = current_client()
    return count_threads(n_jobs) if client is None else max(1, sum(client.nthreads().values()))


def hold(blocks: Sequence[Any], n_jobs: int | None) -> Rows:
    """Compute delayed blocks, and keep them on the workers or, with no cluster, in this process."""
    if (client := current_client()) is None:
        return MemoryRows(dask.compute(*blocks), n_jobs)
    return ClusterRows(client, client.compute([dask.delayed(_Held)(block) for block in blocks]))


def add_up(terms: Sequence[Any]) -> Any:
    """The sum of delayed terms, added in their order by a tree of tasks."""
    while len(terms) > _SUMS_A_TASK:
        terms = [dask.delayed(_add_all)(*terms[s]) for s in spans(len(terms), _SUMS_A_TASK)]
    return pickle.loads(dask.delayed(_pack_sum)(*terms).compute())


def _pack(value: Any) -> bytes:
    return cloudpickle.dumps(value, 4)  # from protocol 5, an array that is read-only stays so


def _thaw(block: bytes) -> _Held:
    return _Held(pickle.loads(block))


def _change(held: _Held, request: bytes) -> _Held:
    return _Held(held.answer(request))


def _add_all(*terms: Any) -> Any:
    return reduce(add, terms)


def _pack_sum(*terms: Any) -> bytes:
    return _pack(reduce(add, terms))


async def _answer_here(
    keys: list[str], request: bytes, dask_worker: Any
) -> list[tuple[str, bytes]]:
    here = [key for key in keys if key in dask_worker.data]
    asked = (asyncio.to_thread(dask_worker.data[key].answer, request) for key in here)
    return list(zip(here, map(_pack, await asyncio.gather(*asked)), strict=True))
