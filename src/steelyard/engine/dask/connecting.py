"""Joining a cluster, or starting one on this machine."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from distributed import Client, KilledWorker, LocalCluster

from steelyard.errors import InputError
from steelyard.threads import count_threads

LOOPBACK = "127.0.0.1"
_SECONDS_TO_CONNECT = 10
_SECONDS_FOR_A_WORKER = 120


def local_cluster(n_jobs: int | None = None, **options: Any) -> LocalCluster:
    """A worker process for each core, which no other machine can reach."""
    return LocalCluster(
        n_workers=count_threads(n_jobs),
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=None,
        # With no dashboard there are still pages of status, by default on every interface.
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
        **options,
    )


@contextmanager
def connected(address: str | None, n_jobs: int | None = None) -> Iterator[Client]:
    """Compute on the cluster at `address` or, with none, on a local one that is then closed."""
    with ExitStack() as stack:
        if address is None:
            client = stack.enter_context(Client(stack.enter_context(local_cluster(n_jobs))))
        else:
            client = stack.enter_context(_join(address))
            _check_workers(client)
        try:
            yield client
        except KilledWorker:
            raise InputError(
                "Workers kept dying on one part of the table, most likely for want of memory. "
                "Give each more (with a lower --jobs, on one machine), or use smaller files."
            ) from None


def _join(address: str) -> Client:
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot join a Dask scheduler at {address!r}: {error}") from None


def _check_workers(client: Client) -> None:
    """Another version could give other sums without failing."""
    try:
        client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
    except TimeoutError:
        raise InputError("The scheduler has no workers.") from None
    ours = version("steelyard")
    versions = client.run(lambda: __import__("steelyard").__version__, on_error="return")
    for worker, theirs in versions.items():
        if theirs != ours:
            raise InputError(f"Worker {worker} needs steelyard {ours}, but says: {theirs}")


def in_order(client: Client, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`work` on each item. Workers keep only a little ahead, so results do not pile up."""
    ahead, pending = sum(client.nthreads().values()), deque[Any]()
    for item in items:
        pending.append(client.submit(partial(work, item), pure=False))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
