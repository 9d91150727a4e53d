"""`steelyard fit` on made-up tables that are slow: its longest silence, and its cost in fits.

python -m benchmarks.waiting
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import protocol
from steelyard import RuleClassifier


def many_classes(rng: np.random.Generator) -> pd.DataFrame:
    y = rng.integers(200, size=10_000)
    X = rng.normal(size=(len(y), 20))
    X[:, :3] += rng.normal(size=(200, 3))[y]
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(y=[f"c{label}" for label in y])


def wide(rng: np.random.Generator) -> pd.DataFrame:
    X = rng.normal(size=(100, 20_000))
    y = X[:, 0] + X[:, 1] + rng.normal(size=len(X)) / 2 > 0
    return pd.DataFrame(X.round(3)).add_prefix("x").assign(y=np.where(y, "a", "b"))


def moments_heard(path: Path) -> list[float]:
    """The command's start, each line that it writes to a pipe, and its end."""
    words = [sys.executable, "-m", "steelyard", "fit", str(path), "--target", "y"]
    moments = [time.perf_counter()]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        moments += (time.perf_counter() for _ in process.stdout)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return [*moments, time.perf_counter()]


def measure(name: str, frame: pd.DataFrame, path: Path) -> dict[str, object]:
    frame.to_csv(path, index=False)
    X, y = frame.iloc[:, :-1], frame["y"]
    RuleClassifier(2).fit(X.iloc[:, :3], y)  # loads the kernels
    fit = protocol.best_seconds(lambda: RuleClassifier().fit(X, y), repeats=1, warm_up=False)
    gaps = np.diff(moments_heard(path))
    costs = {"one fit": fit, "command": gaps.sum(), "ratio": gaps.sum() / fit}
    return {"table": name, **costs, "longest silence": gaps.max()}


if __name__ == "__main__":
    protocol.silence_warnings()
    with tempfile.TemporaryDirectory() as scratch:
        for name, make in {"100 x 20,000": wide, "10,000 x 20, 200 classes": many_classes}.items():
            frame = make(np.random.default_rng(0))
            protocol.print_table([measure(name, frame, Path(scratch, "table.csv"))])
