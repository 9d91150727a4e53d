"""Speed and worth of the rankings: python -m benchmarks.features PART [FOLDER]

relief     ReliefF beside fast-select
distances  the distance kernel beside scikit-learn's neighbours and densities
ranking    the default `rank_features`, and `steelyard rank`, on made-up tables
tests      irreducible tests a second, on FOLDER's mushroom.csv and kr-vs-kp.csv
curves     error against the number of columns kept, for each ranking, on FOLDER's tables
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.protocol import best_seconds, folds, print_table, read_tables
from steelyard import features
from steelyard.distances import Space, log_kernel_sums, nearest
from steelyard.errors import collect_notices
from steelyard.features._trials import make_trial
from steelyard.tables import make_dataset, make_table

KEPT = (1, 2, 3, 5, 8, 13)
CURVE_ROWS = 1_000


def made_up(n_rows: int, n_numbers: int, n_names: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Normal numbers and five-level names. The class is a noisy XOR of two columns plus a third."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_numbers))).add_prefix("x")
    y = np.sign(X["x0"] * X["x1"]) + X["x2"] + rng.normal(size=n_rows) > 0
    names = {f"name{i}": rng.choice(list("abcde"), n_rows) for i in range(n_names)}
    return pd.concat([X, pd.DataFrame(names, X.index, dtype="category")], axis=1), y.to_numpy(int)


def relief() -> None:
    import fast_select

    rows = []
    for shape in ((10_000, 100), (1_000, 5_000), (500, 20), (20_000, 10), (3_000, 700)):
        X, y = made_up(*shape)
        X = np.ascontiguousarray(X)
        ours, peer = features.ReliefF(10), fast_select.ReliefF(n_neighbors=10, backend="cpu")
        seconds, peers = (best_seconds(partial(model.fit, X, y)) for model in (ours, peer))
        apart = np.abs(ours.feature_importances_ - peer.feature_importances_).max()
        times = {"steelyard": seconds, "fast-select": peers, "ratio": peers / seconds}
        rows.append({"shape": shape, **times, "largest difference": apart})
    print_table(rows)


def distances() -> None:
    from sklearn.neighbors import KernelDensity, NearestNeighbors

    rows = []
    for shape in ((10_000, 4), (10_000, 24), (6_000, 100)):
        X = np.ascontiguousarray(made_up(*shape)[0])
        table = make_table(X)
        points = Space.fit(table, scale="none").embed(table)
        brute, density = NearestNeighbors(algorithm="brute").fit(X), KernelDensity().fit(X)
        sums = partial(log_kernel_sums, points.take(slice(500)), points, np.zeros(len(X), int), 1)
        for job, ours, peer in (
            ("5 nearest", partial(nearest, points, points, 5), partial(brute.kneighbors, X)),
            ("500 densities", partial(sums, [1.0]), partial(density.score_samples, X[:500])),
        ):
            seconds, peers = best_seconds(ours), best_seconds(peer)
            times = {"steelyard": seconds, "scikit-learn": peers, "ratio": peers / seconds}
            rows.append({"shape": shape, "job": job, **times})
    print_table(rows)


def ranking() -> None:
    features.rank_features(*made_up(3_000, 90, 10))
    rows = []
    for shape in ((300, 10, 5), (5_000, 150, 50), (1_000, 5_000, 0), (1_000_000, 20, 10)):
        X, y = made_up(*shape)
        seconds = best_seconds(partial(features.rank_features, X, y), 1, warm_up=False)
        with tempfile.TemporaryDirectory() as folder:
            X.assign(y=y).to_parquet(path := Path(folder, "table.parquet"))
            words = [sys.executable, "-m", "steelyard", "rank", path, "--target", "y"]
            run = partial(subprocess.run, words, check=True, capture_output=True)
            whole = best_seconds(run, 1, warm_up=False)
        rows.append({"rows, numbers, names": shape, "library": seconds, "command": whole})
    print_table(rows)


def tests(folder: str) -> None:
    rows = []
    for name, X, y in read_tables(Path(folder)):
        if name in ("mushroom", "kr-vs-kp"):
            found = features.irreducible_tests(X, y)
            seconds = best_seconds(partial(features.irreducible_tests, X, y))
            counts = {"tests": len(found), "all": found.complete_to is None and not found.sampled}
            rows.append({"table": name, **counts, "seconds": seconds, "rate": len(found) / seconds})
    print_table(rows)


def fold_errors(train, test) -> dict[str, list[float]]:
    """Each ranking's error with the best 1, 2, 3... columns, ranked on the training rows only."""
    trial, n_columns = make_trial(None, train, test.table), len(train.table.columns)
    rankers = {name: features.make_ranker(name, n_jobs=1) for name in features.METHODS}
    orders = {name: [ranker.fit_dataset(train).order_] for name, ranker in rankers.items()}
    ranked = features.rank_features(train.table, train.y, n_jobs=1).index
    orders["consensus"] = [pd.Index(train.table.names).get_indexer(ranked)]
    orders["random"] = [np.random.default_rng(seed).permutation(n_columns) for seed in range(5)]

    def error(columns: np.ndarray) -> float:
        return np.mean(trial(columns).argmax(axis=1) != test.y)

    return {
        name: [np.mean([error(order[:n]) for order in tried]) for n in (*KEPT, n_columns)]
        for name, tried in orders.items()
    }


def curves(folder: str) -> None:
    """Five nearest neighbours, five folds, and at most 1,000 rows of each table."""
    errors = {}
    for name, X, y in read_tables(Path(folder)):
        rows = np.random.default_rng(0).permutation(len(y))[:CURVE_ROWS]
        data = make_dataset(X.iloc[rows], y.iloc[rows])
        found = [fold_errors(data.take(train), data.take(test)) for train, test in folds(data.y)]
        errors[name] = sum(pd.DataFrame(fold, [*KEPT, "all"]).T for fold in found) / len(found)
        print(f"\n{name}\n{errors[name].round(3).to_string()}", flush=True)
    mean = sum(errors.values()) / len(errors)
    print(f"\nMean of {len(errors)} tables\n{mean.round(3).sort_values(5).to_string()}")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (relief, distances, ranking, tests, curves)}
    if len(sys.argv) < 2 or sys.argv[1] not in PARTS:
        sys.exit(__doc__)
    with collect_notices():
        PARTS[sys.argv[1]](*sys.argv[2:])
