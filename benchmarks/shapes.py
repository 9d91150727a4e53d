"""Every estimator or command on five shapes of made-up table: `python -m benchmarks.shapes PART`.

Each cell is seconds and megabytes of peak memory, at the usual size and at ten times it. The work
runs in a fork of a warm process, so imports, compiling and the table itself are not counted.
"""

import argparse
import contextlib
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.protocol import silence_warnings
from benchmarks.tables import planted_table
from steelyard import KexClassifier, RuleClassifier, classifiers, discretize, features
from steelyard.cli.app import main as steelyard

_PATIENCE = 20
# The arguments of `planted_table` at the usual size, and those that grow tenfold.
SHAPES = {
    "small": ({"n_rows": 300}, ["n_rows"]),
    "tall": ({"n_rows": 100_000}, ["n_rows"]),
    "wide": ({"n_rows": 100, "n_numbers": 900, "n_categories": 100}, ["n_numbers", "n_categories"]),
    "classes": ({"n_rows": 3_000, "n_classes": 30}, ["n_rows"]),
    "levels": ({"n_rows": 10_000, "n_levels": 1_000}, ["n_rows", "n_levels"]),
}
_PUBLIC = [
    getattr(package, name)
    for package in (discretize, features, classifiers)
    for name in package.__all__
    if name not in ("Discretizer", "Ranker")
]
ESTIMATORS = {
    kind.__name__: kind
    for kind in (RuleClassifier, KexClassifier, *_PUBLIC)
    if hasattr(kind, "fit")
}
COMMANDS = {
    "inspect": "inspect table.csv",
    "fit": "fit table.csv -t outcome",
    "fit --report": "fit table.csv -t outcome --report study.html",
    "fit --method kex": "fit table.csv -t outcome --method kex",
    "predict": "predict model.json table.csv",
    "predict --reasons": "predict model.json table.csv --reasons 4",
    "evaluate": "evaluate model.json table.csv",
    "evaluate --report": "evaluate model.json table.csv --report evaluation.html",
    "edit": "edit model.json table.csv -o edited.json",
    "explain": "explain model.json table.csv",
    "consult": "consult model.json",
    "export": "export model.json -f points --data table.csv",
    "export scorecard": "export model.json -f scorecard --data table.csv",
    "rank": "rank table.csv -t outcome",
    "bin": "bin table.csv -t outcome",
    "compare": "compare table.csv -t outcome",
}


def use_estimator(name: str, X: pd.DataFrame, y: pd.Series) -> None:
    model = ESTIMATORS[name]().fit(X, y)
    (model.predict if hasattr(model, "predict") else model.transform)(X.iloc[:1_000])


def use_command(name: str, X: pd.DataFrame, y: pd.Series) -> None:
    with Path(os.devnull).open("r+") as nowhere, contextlib.redirect_stdout(nowhere):
        sys.stdin = nowhere
        try:
            with contextlib.redirect_stderr(nowhere):
                steelyard(COMMANDS[name].split())
        except SystemExit as stop:
            if stop.code:
                raise ValueError(name) from None


def write_inputs(X: pd.DataFrame, y: pd.Series) -> None:
    X.round(4).join(y).to_csv("table.csv", index=False)
    RuleClassifier(10).fit(X, y).knowledge_base_.save("model.json")


def measure(work: Callable[[], None]) -> str:
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def report() -> None:
        os.setsid()  # so that its own workers end with it, and slow no later cell
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
        try:
            work()
        except ValueError:
            return sender.send("refused")
        megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
        return sender.send(f"{time.perf_counter() - start:.2f} s {megabytes:.0f} MB")

    process = multiprocessing.get_context("fork").Process(target=report)
    process.start()
    result = receiver.recv() if receiver.poll(_PATIENCE) else f"over {_PATIENCE} s"
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["estimators", "commands"])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--only", nargs="+", help="names of estimators or commands")
    arguments = parser.parse_args()
    is_commands = arguments.part == "commands"
    use, names = (use_command, COMMANDS) if is_commands else (use_estimator, ESTIMATORS)
    silence_warnings()
    results: dict[str, dict[str, str]] = {name: {} for name in arguments.only or names}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for shape in arguments.shapes:
            usual, growing = SHAPES[shape]
            for scale in (1, 10):
                table = planted_table(
                    **usual | {key: usual[key] * scale for key in growing}, seed=7
                )
                if is_commands:
                    write_inputs(*table)
                for name, cells in results.items():
                    if not cells:
                        use(name, *table)  # warm up
                    cells[f"{shape} x{scale}"] = measure(partial(use, name, *table))
    print(pd.DataFrame(results).T.to_string())


if __name__ == "__main__":
    main()
