"""Fitting on a Dask cluster, beside fitting in memory, on made-up Parquet files.

python -m benchmarks.cluster make FOLDER --millions 50
python -m benchmarks.cluster versus FOLDER --millions 5 [--method kex]
python -m benchmarks.cluster scale FOLDER --millions 5 10 20 50 --memory 3GB
"""

import argparse
import pickle
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import pandas as pd
import psutil
from distributed import Client, wait

from benchmarks.protocol import best_seconds, print_table
from benchmarks.tables import planted_table
from steelyard import KexClassifier, RuleClassifier
from steelyard.engine.dask._rows import FEW_BLOCKS, ClusterRows
from steelyard.engine.dask.connecting import local_cluster
from steelyard.errors import Notice

ROWS_PER_FILE = 500_000
TARGET = "outcome"
METHODS = {"rules": RuleClassifier, "kex": KexClassifier}


def files(folder: Path, millions: float) -> list[Path]:
    count = round(millions * 1e6 / ROWS_PER_FILE)
    return [folder / f"part-{number:03}.parquet" for number in range(count)]


def make(paths: list[Path]) -> None:
    for seed, path in enumerate(paths):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            X, y = planted_table(ROWS_PER_FILE, seed=seed)
            texts = list(X.select_dtypes(exclude="number"))
            X.assign(**{TARGET: y}).to_parquet(path, use_dictionary=[*texts, TARGET])


def fit(method: str, table):
    return METHODS[method]().fit(table.drop(columns=TARGET), table[TARGET]).knowledge_base_


@contextmanager
def warm_cluster(method: str, path: Path, memory: str) -> Iterator[Client]:
    """Two worker processes of one thread, which have loaded their kernels."""
    with local_cluster(2, memory_limit=memory) as cluster, Client(cluster) as client:
        client.run(_warm_up, method, path)
        yield client


def _warm_up(method: str, path: Path) -> None:
    warnings.simplefilter("ignore", Notice)
    fit(method, pd.read_parquet(path).head(20_000))


@contextmanager
def counting_rounds() -> Iterator[list[tuple[bool, int, int, float]]]:
    """For each round: whether it covers every row, the bytes to and from a block, the seconds."""
    rounds, plain_sum = [], ClusterRows.sum

    def counted_sum(rows, term, *arguments):
        wait(rows.blocks)
        start = time.perf_counter()
        total = plain_sum(rows, term, *arguments)
        seconds = time.perf_counter() - start
        sizes = (len(pickle.dumps(value)) for value in ((term, arguments), total))
        rounds.append((len(rows.blocks) > FEW_BLOCKS, *sizes, seconds))
        return total

    with mock.patch.object(ClusterRows, "sum", counted_sum):
        yield rounds


@contextmanager
def watching_memory(client: Client) -> Iterator[list[int]]:
    """The workers' resident memory together, ten times a second."""
    workers = [psutil.Process(w.pid) for w in client.cluster.workers.values()]
    readings, done = [], threading.Event()

    def watch():
        while not done.wait(0.1):
            readings.append(sum(worker.memory_info().rss for worker in workers))

    threading.Thread(target=watch, daemon=True).start()
    yield readings
    done.set()


def timed(work, repeats: int = 2):
    """The result, and the least time of `repeats` runs."""
    results = []
    seconds = best_seconds(lambda: results.append(work()), repeats, warm_up=False)
    return results[-1], seconds


def versus(method: str, paths: list[Path], memory: str) -> None:
    """From the files, and then from a table that each side has already loaded."""
    _warm_up(method, paths[0])
    frame, reading = timed(lambda: pd.read_parquet(paths))
    expected, fitting = timed(lambda: fit(method, frame))
    frame = None
    with warm_cluster(method, paths[0], memory):
        from_files = timed(lambda: fit(method, dd.read_parquet(paths)))
        wait(loaded := dd.read_parquet(paths).persist())
        from_workers = timed(lambda: fit(method, loaded))
    lines = [("files", reading + fitting, *from_files), ("loaded", fitting, *from_workers)]
    print_table(
        [
            {
                "from": start,
                "memory s": alone,
                "cluster s": s,
                "ratio": s / alone,
                "same": kb == expected,
            }
            for start, alone, kb, s in lines
        ]
    )


def scale(method: str, sizes: list[list[Path]], memory: str) -> None:
    uncoded = pd.read_parquet(sizes[0][0]).memory_usage(deep=True).sum()
    with warm_cluster(method, sizes[0][0], memory) as client:
        for paths in sizes:
            with counting_rounds() as rounds, watching_memory(client) as readings:
                kb, seconds = timed(lambda paths=paths: fit(method, dd.read_parquet(paths)), 1)
            millions = len(paths) * ROWS_PER_FILE / 1e6
            size = {"million rows": millions, "uncoded GB": uncoded * len(paths) / 1e9}
            costs = {
                "s": seconds,
                "s a million": seconds / millions,
                "peak GB": max(readings) / 1e9,
            }
            print_table([{**size, **costs, "rules": len(kb.rules)}])
            table = pd.DataFrame(rounds, columns=["all rows", "bytes out", "bytes back", "s"])
            print(table.assign(rounds=1).groupby("all rows").sum().round(2), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["make", "versus", "scale"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--millions", type=float, nargs="+", default=[5])
    parser.add_argument("--method", choices=METHODS, default="rules")
    parser.add_argument("--memory", default="3GB", help="each worker's limit")
    given = parser.parse_args()
    sizes = [files(given.folder, millions) for millions in given.millions]
    make(max(sizes, key=len))
    warnings.simplefilter("ignore", Notice)
    if given.task == "versus":
        versus(given.method, sizes[0], given.memory)
    elif given.task == "scale":
        scale(given.method, sizes, given.memory)


if __name__ == "__main__":
    main()
