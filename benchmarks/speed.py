"""The rule learner's speed beside its peers: `python -m benchmarks.speed PART`."""

import argparse
import os
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.peers import light_gbm, risk_score, with_categories
from benchmarks.protocol import best_seconds, print_table, silence_warnings
from benchmarks.tables import planted_table
from steelyard import RuleClassifier
from steelyard.engine.coding import make_codebooks
from steelyard.engine.families import Classes
from steelyard.engine.training import rows_in_memory
from steelyard.rules import _pairs, _sums
from steelyard.rules._layout import make_layout
from steelyard.rules._terms import make_candidate
from steelyard.tables import make_dataset


def peak_bytes(work) -> int:
    """The most memory that Python, NumPy and Numba hold at once for `work`."""
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def large() -> None:
    """Both get the same frame, whose text is already in pandas categories, as LightGBM needs."""
    (X, y), (unseen, truth) = planted_table(1_000_000), planted_table(200_000, seed=1)
    X, unseen, rows = with_categories(X), with_categories(unseen), []
    for n_jobs in (1, 2):
        ours, peer = RuleClassifier(n_jobs=n_jobs), light_gbm(n_jobs)
        peer.fit(X[:1_000], y[:1_000])
        seconds = best_seconds(partial(ours.fit, X, y), 2)
        peer_seconds = best_seconds(partial(peer.fit, X, y), 2, warm_up=False)
        rows.append(
            {
                "threads": n_jobs,
                "seconds": seconds,
                "LightGBM": peer_seconds,
                "ratio": peer_seconds / seconds,
                "test loss": log_loss(truth, ours.predict_proba(unseen)),
                "LightGBM's": log_loss(truth, peer.predict_proba(unseen)),
                "conditions": ours.knowledge_base_.n_conditions,
                "memory / table": peak_bytes(partial(ours.fit, X, y))
                / X.memory_usage(deep=True).sum(),
            }
        )
    print_table(rows)


def scoring() -> None:
    X, y = planted_table(200_000)
    numbers, rows = X.select_dtypes("number"), []
    cases = [
        ("200,000 rows, FastRiskScore", X, len(X), RuleClassifier(10), risk_score(10), 10),
        ("one row, logistic regression", numbers, 1, RuleClassifier(10), LogisticRegression(), 500),
    ]
    for name, table, n_rows, ours, peer, repeats in cases:
        new = table.iloc[:n_rows]
        seconds, peer_seconds = (
            best_seconds(partial(model.fit(table[:20_000], y[:20_000]).predict_proba, new), repeats)
            for model in (ours, peer)
        )
        rows.append(
            {
                "case": name,
                "ms": seconds * 1e3,
                "peer ms": peer_seconds * 1e3,
                "ratio": peer_seconds / seconds,
            }
        )
    print_table(rows)


def first_run() -> None:
    """A whole process that imports, compiles into an empty cache, and fits a small real table."""
    imports = {"steelyard": "RuleClassifier", "imodels": "FastRiskScoreClassifier"}
    rows = []
    for package, name in imports.items():
        script = (
            f"from {package} import {name}; from sklearn.datasets import load_breast_cancer\n"
            f"{name}().fit(*load_breast_cancer(return_X_y=True, as_frame=True))"
        )
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            run = partial(
                subprocess.run, [sys.executable, "-c", script], env=environment, check=True
            )
            rows.append({"model": name, "seconds": best_seconds(run, 1, warm_up=False)})
    print_table(rows)


def kernels() -> None:
    """The histogram and popcount kernels alone, on one thread and one block."""
    training = rows_in_memory(make_dataset(*planted_table(32_768)), n_jobs=1)
    layout = make_layout(make_codebooks(training), {})
    (block,) = training.rows.map(_sums.code_block, layout, (), {}).map(_sums.FoldBlock, None).blocks
    root, splits = make_candidate([], 3)[None], _pairs.list_splits(layout, training.n_rows, 2)
    model = _sums.Model(Classes.of(range(2)), root[:0], np.zeros((1, 1)))
    cells = training.n_rows * len(training.fields)
    pair_rows = len(splits) * (len(splits) + 1) / 2 * 2 * training.n_rows
    histogram = best_seconds(partial(_sums.sum_by_cell, block, model, root), 50)
    popcount = best_seconds(partial(_pairs.count_pairs, block, splits, model.family), 50)
    print(f"histogram: {histogram / cells * 3e7:.4f} s, scaled to 1,000,000 x 30 codes")
    print(
        f"pairs by popcount: {pair_rows / popcount:.2g} rows a second, building the sets included"
    )


def main() -> None:
    parts = {"large": large, "scoring": scoring, "first-run": first_run, "kernels": kernels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    silence_warnings()
    with threadpool_limits(1, "blas"):
        parts[parser.parse_args().part]()


if __name__ == "__main__":
    main()
