"""KEX: `references FOLDER`, `quality FOLDER`, `grid FOLDER`, `counting FOLDER` or `shapes`."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import protocol
from benchmarks.protocol import best_seconds, print_table, read_tables
from steelyard import KexClassifier
from steelyard.discretize import make_discretizer
from steelyard.engine.bitsets import popcount
from steelyard.engine.training import rows_in_memory
from steelyard.errors import collect_notices
from steelyard.kernels import kernel
from steelyard.kex._counting import count_conjunctions
from steelyard.kex.acceptance import Admissible
from steelyard.kex.search import Settings, enumerate_bases
from steelyard.kex.terms import CodedRows, code_rows
from steelyard.tables import make_dataset

# Rules of length 1, 2 and 3, and training errors with max_length 1, 2 and 3.
REFERENCES = {
    ("vote", 0.05): ([27, 122, 373], [41, 345, 244]),
    ("tic-tac-toe", 0.05): ([14, 56, 222], [305, 293, 16]),
    ("tic-tac-toe", 0.001): ([6, 20, 48], [261, 245, 4]),
    ("car", 0.05): ([16, 17, 10], [220, 96, 66]),
}


def references(folder: Path) -> None:
    tables = {name: (X, y) for name, X, y in read_tables(folder)}
    for (name, alpha), expected in REFERENCES.items():
        X, y = tables[name]
        models = [KexClassifier(length, alpha).fit(X, y) for length in (1, 2, 3)]
        lengths = [len(rule.conditions) for rule in models[-1].knowledge_base_.rules]
        found = np.bincount(lengths)[1:].tolist(), [int((m.predict(X) != y).sum()) for m in models]
        print(name, alpha, *found, "as expected" if found == expected else f"NOT {expected}")


def quality(folder: Path) -> None:
    records = []
    for name, X, y in read_tables(folder):
        for train, test in protocol.folds(y):
            start = time.process_time()
            model = KexClassifier(n_jobs=1).fit(X.iloc[train], y.iloc[train])
            probabilities, kb = model.predict_proba(X.iloc[test]), model.knowledge_base_
            cost = {"conditions": kb.n_conditions, "seconds": time.process_time() - start}
            scores = protocol.quality(y.iloc[test], probabilities, model.classes_)
            records.append({"table": name} | scores | {"rules": len(kb.rules)} | cost)
    means = pd.DataFrame(records).groupby("table").mean()
    means.loc["mean"] = means.mean()
    print_table(means.reset_index().to_dict("records"))


def grid(folder: Path) -> None:
    """3 lengths x 5 levels x 5 folds and the final fit, against one fit at length 3."""
    rows = []
    for name, X, y in read_tables(folder):
        one, many, default = (
            best_seconds(lambda m=model, X=X, y=y: m.fit(X, y), 1 if X.size > 1e5 else 3, not rows)
            for model in (KexClassifier(3, 0.05), KexClassifier(3), KexClassifier())
        )
        times = {"one fit": one, "grid": many, "ratio": many / one}
        rows.append({"table": name} | times | {"default": default, "its ratio": default / one})
    print_table(rows)


@kernel
def _popcount_limit(first: np.ndarray, second: np.ndarray, repeats: int) -> int:
    found = 0
    for repeat in range(repeats):
        first[0] = repeat
        for word in range(len(first)):
            found += popcount(first[word] & second[word])
    return found


class _Timed:
    """Rows that add up the time spent in counting conjunctions."""

    def __init__(self, rows) -> None:
        self.rows, self.seconds, self.conjunctions = rows, 0.0, 0

    def sum(self, term, *arguments):
        start = time.perf_counter()
        result = self.rows.sum(term, *arguments)
        if term is count_conjunctions:
            self.seconds += time.perf_counter() - start
            self.conjunctions += len(result)
        return result


def counting(folder: Path) -> None:
    words = np.random.default_rng(0).integers(2**63, size=(2, 1024), dtype=np.uint64)
    limit = 1024 * 64 * 100_000 / best_seconds(lambda: _popcount_limit(*words, 100_000))
    print(f"AND with popcount, in cache, on one core: {limit:.2g} rows a second")
    tables = [table for table in read_tables(folder) if table[0] in ("adult", "splice")]
    print_table([_count(*table, n_jobs, limit) for table in tables for n_jobs in (1, 2)])


def _count(name: str, X: pd.DataFrame, y: pd.Series, n_jobs: int, limit: float) -> dict:
    coded = code_rows(rows_in_memory(make_dataset(X, y), n_jobs=n_jobs))
    settings = Settings(make_discretizer("chisplit"), Admissible(), n_jobs=n_jobs)
    terms, runs = settings.make_terms(coded, None), []

    def search() -> None:
        runs.append(_Timed(coded.rows))
        timed = CodedRows(coded.training, runs[-1], coded.codebooks)
        enumerate_bases(timed, None, terms, settings, 3, [0.05])

    whole = best_seconds(search)
    rate = max(run.conjunctions / run.seconds for run in runs)
    return {
        "table": name,
        "threads": n_jobs,
        "conjunctions": runs[0].conjunctions,
        "counted/s": rate,
        "rows/s": rate * len(y),
        "share of limit": rate * len(y) / limit / n_jobs,
        "with testing/s": runs[0].conjunctions / whole,
    }


def _made_up_tables() -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    rng = np.random.default_rng(0)
    for name, n_rows, n_columns in (("tall", 1_000_000, 30), ("wide", 100, 5_000)):
        X = pd.DataFrame(rng.normal(size=(n_rows, n_columns)))
        yield name, X, 2 * (X[0] > 0) + 2 * (X[1] * X[2] > 1) + X[3] + rng.normal(size=n_rows) > 1
    X = pd.DataFrame(rng.integers(3, size=(1_000, 5_000)))
    yield "wide, of codes", X, X[0] + X[1] + rng.normal(size=1_000) > 2
    X = pd.DataFrame(rng.integers([50_000, 3_000, 500, 3], size=(200_000, 4)))
    yield "many levels", X.astype("category"), X[2] % 2 + X[3] + rng.normal(size=len(X)) > 1.5
    X = pd.DataFrame(rng.integers(20, size=(30_000, 10)))
    yield "400 classes", X.astype("category"), (20 * X[0] + X[1]).astype(str)


def shapes() -> None:
    """Default fits on made-up tables of awkward shapes, with a fifth of the rows held out."""
    rows = []
    for name, X, y in _made_up_tables():
        cut, start = len(X) * 4 // 5, time.perf_counter()
        model = KexClassifier().fit(X[:cut], y[:cut])
        fit = {"seconds": time.perf_counter() - start, "rules": len(model.knowledge_base_.rules)}
        accuracy = model.score(X[cut:], y[cut:])
        rows.append({"table": name, "shape": X[:cut].shape} | fit | {"accuracy": accuracy})
    print_table(rows)


if __name__ == "__main__":
    runs = {run.__name__: run for run in (references, quality, grid, counting, shapes)}
    with collect_notices():
        runs[sys.argv[1]](*map(Path, sys.argv[2:]))
