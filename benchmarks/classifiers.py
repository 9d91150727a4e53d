"""The classical classifiers beside scikit-learn's equivalents.

    python -m benchmarks.classifiers bayes | neighbours | kernels | portrait | tall | memory
    python -m benchmarks.classifiers quality FOLDER

A time is one fit and one prediction, on made-up normal classes in a DataFrame. Where our
classifier standardises the columns, the peer has a `StandardScaler` before it. `tall` times the
portrait and the potentials on 100,000 and 1,000,000 rows, and scores 10,000 new ones.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from benchmarks.protocol import best_seconds, folds, print_table, quality, read_tables
from benchmarks.tables import planted_table
from steelyard.classifiers import (
    BinaryBayes,
    GaussianBayes,
    GeneralizedPortrait,
    NearestNeighbors,
    ParzenClassifier,
    PotentialFunctions,
)
from steelyard.errors import Notice

Rows = tuple[pd.DataFrame, np.ndarray, pd.DataFrame]
Race = tuple[Any, Any, Rows]


class DensityPeer:
    """A `KernelDensity` for each class."""

    def __init__(self, bandwidth: float) -> None:
        self.bandwidth = bandwidth

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.scaler = StandardScaler().fit(X)
        rows = self.scaler.transform(X)
        self.classes = [KernelDensity(bandwidth=self.bandwidth).fit(rows[y == k]) for k in (0, 1)]
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        rows = self.scaler.transform(X)
        return np.argmax([density.score_samples(rows) for density in self.classes], axis=0)

    def __repr__(self) -> str:
        return "KernelDensity"


def normal_table(n_rows: int, width: int = 20, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, n_rows)
    values = rng.normal(size=(n_rows, width)) + np.outer(y, 1.5 / np.arange(1, width + 1))
    return pd.DataFrame(values).add_prefix("x"), y


def made_up(n_rows: int, width: int, n_new: int | None = None, binary: bool = False) -> Rows:
    X, y = normal_table(n_rows + (n_new or n_rows), width)
    X = (X > 0.5) * 1.0 if binary else X
    return X[:n_rows].copy(), y[:n_rows], X[n_rows:].copy()


def scaled(peer: Any) -> Any:
    return make_pipeline(StandardScaler(), peer)


def bayes() -> Iterator[Race]:
    for shape in [(1_000, 10), (100_000, 20), (20_000, 200)]:
        rows = made_up(*shape)
        yield GaussianBayes("spherical"), NearestCentroid(), rows
        yield GaussianBayes(), LinearDiscriminantAnalysis(), rows
        yield GaussianBayes(), LinearDiscriminantAnalysis("lsqr"), rows
        yield GaussianBayes("per_class"), QuadraticDiscriminantAnalysis(), rows
        yield BinaryBayes(), BernoulliNB(), made_up(*shape, binary=True)


def neighbours() -> Iterator[Race]:
    for shape in [(1_000, 10), (100_000, 3, 20_000), (100_000, 20, 5_000), (20_000, 200, 2_000)]:
        for ours in (NearestNeighbors(5), NearestNeighbors()):
            yield ours, scaled(KNeighborsClassifier(5, n_jobs=-1)), made_up(*shape)


def kernels() -> Iterator[Race]:
    for shape in [(1_000, 10), (20_000, 3, 1_000), (100_000, 20, 300)]:
        for ours in (ParzenClassifier(0.7), ParzenClassifier()):
            yield ours, DensityPeer(0.7), made_up(*shape)


def portrait() -> Iterator[Race]:
    for shape, peer in [((1_000, 10), SVC(kernel="linear")), ((100_000, 20), LinearSVC())]:
        for ours in (GeneralizedPortrait(select=False), GeneralizedPortrait()):
            yield ours, scaled(peer), made_up(*shape)


def use(model: Any, rows: Rows) -> None:
    model.fit(*rows[:2]).predict(rows[2])


def race(ours: Any, peer: Any, rows: Rows) -> dict[str, object]:
    repeats = 9 if len(rows[0]) <= 1_000 else 2
    mine, theirs = (best_seconds(partial(use, model, rows), repeats) for model in (ours, peer))
    return {
        "ours": repr(ours),
        "peer": repr(peer[-1] if hasattr(peer, "steps") else peer),
        "table": "{:,} x {}".format(*rows[0].shape),
        "scored": len(rows[2]),
        "ours_ms": 1000 * mine,
        "peer_ms": 1000 * theirs,
        "ratio": theirs / mine,
    }


def tall() -> Iterator[dict[str, object]]:
    for model in (GeneralizedPortrait(), PotentialFunctions()):
        use(model, made_up(20_000, 20, 100))  # warm up
        for name, make in (("20 numbers", normal_table), ("20 numbers, 10 names", planted_table)):
            for n_rows in (100_000, 1_000_000):
                (X, y), new = make(n_rows), make(10_000, seed=1)
                start = time.perf_counter()
                accuracy = model.fit(X, y).score(*new)
                line = {"ours": repr(model), "columns": name, "rows": n_rows}
                yield line | {"seconds": time.perf_counter() - start, "accuracy": accuracy}


def memory() -> Iterator[dict[str, object]]:
    rows = made_up(100_000, 20, 5_000)
    recursive, basis = ParzenClassifier(recursive=True), PotentialFunctions("basis")
    for model in (NearestNeighbors(), ParzenClassifier(), recursive, PotentialFunctions(), basis):
        tracemalloc.start()
        start = time.perf_counter()
        use(model, rows)
        seconds, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"ours": repr(model), "seconds": seconds, "peak_mb": peak / 1e6}


def mean_quality(folder: Path) -> Iterator[dict[str, object]]:
    from steelyard.comparison import METHODS

    tables = list(read_tables(folder))
    for name, make in METHODS.items():
        if type(model := make()).__module__.startswith("steelyard.classifiers"):
            scores = [
                quality(
                    y[test],
                    model.fit(X.iloc[train], y[train]).predict_proba(X.iloc[test]),
                    model.classes_,
                )
                for _, X, y in tables
                for train, test in folds(y)
            ]
            yield {"method": name, **pd.DataFrame(scores).mean()}


def main(what: str, folder: str = "") -> None:
    warnings.simplefilter("ignore", Notice)
    races = {run.__name__: run for run in (bayes, neighbours, kernels, portrait)}
    if what in races:
        print_table([race(*entry) for entry in races[what]()])
    else:
        others = {"tall": tall, "memory": memory, "quality": partial(mean_quality, Path(folder))}
        print_table(list(others[what]()))


if __name__ == "__main__":
    main(*sys.argv[1:])
