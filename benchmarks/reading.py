"""Speed and memory of `read_table` and `steelyard predict`, on made-up tables.

python -m benchmarks.reading make FOLDER      write the files, once
python -m benchmarks.reading speed FOLDER     against pandas.read_csv
python -m benchmarks.reading floor FOLDER     what Arrow alone needs, with no checks
python -m benchmarks.reading wide FOLDER      50 rows of 5,000 columns, against pandas.read_csv
python -m benchmarks.reading dataset FOLDER   100 rows of 20,000 columns, up to typed columns
python -m benchmarks.reading scale FOLDER     whole processes, at one and ten times the size
"""

import csv
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.protocol import best_seconds, print_table
from steelyard import KnowledgeBase, read_table
from steelyard.errors import collect_notices
from steelyard.knowledge import Rule, parse_conditions
from steelyard.tables import Field, Kind, make_dataset

BYTES = 100_000_000
TOWNS = ["Oslo", "Lisbon", "Nairobi", "Quito", "Perth", "Osaka"]


def draw(shape: str, n_rows: int = 20_000) -> pd.DataFrame:
    random = np.random.default_rng(0)
    numbers = {f"x{n}": random.normal(size=n_rows) for n in range(20)}
    levels = {f"c{n}": random.choice(TOWNS, n_rows) for n in range(10)}
    if shape == "long-floats":
        return pd.DataFrame(numbers | levels)
    if shape == "integers":
        return pd.DataFrame({f"n{n}": random.integers(0, 500, n_rows) for n in range(30)})
    frame = pd.DataFrame(numbers | levels).round(4)
    return frame.mask(random.random(frame.shape) < 0.05) if shape == "gaps" else frame


STYLES: dict[str, dict[str, str]] = {
    "mixed": {},
    "long-floats": {},
    "integers": {},
    "gaps": {"na_rep": "NA"},
    "decimal-commas": {"sep": ";", "decimal": ","},
}


def write(path: Path, shape: str, size: int) -> None:
    header, _, body = draw(shape).to_csv(index=False, **STYLES[shape]).partition("\n")
    with path.open("w") as file:
        file.writelines([header + "\n", *[body] * round(size / len(body))])


def make(folder: Path) -> None:
    for shape in STYLES:
        write(folder / f"{shape}.csv", shape, BYTES)
    write(folder / "tenfold.csv", "mixed", 10 * BYTES)
    fields = [Field(f"x{n}", Kind.NUMBER) for n in range(8)]
    fields += [Field(f"c{n}", Kind.CATEGORY, tuple(sorted(TOWNS))) for n in range(2)]
    texts = [f"{f.name} is Oslo" if f.levels else f"{f.name} >= 0.5" for f in fields]
    rules = [Rule(parse_conditions(text, fields), (0, 0.3)) for text in texts]
    KnowledgeBase(("no", "yes"), (0, -1), rules).save(folder / "model.json")


def against_pandas(path: Path, style: dict[str, Any]) -> dict[str, object]:
    """pandas is told the separator and the decimal mark, which `read_table` must find."""
    told = {key: style[key] for key in ("sep", "decimal") if key in style}
    with collect_notices():
        ours = best_seconds(partial(read_table, path))
    theirs = best_seconds(partial(pd.read_csv, path, **told))
    return {"read_table": ours, "pandas": theirs, "ratio": theirs / ours}


def speed(folder: Path) -> None:
    print_table([{"file": s} | against_pandas(folder / f"{s}.csv", STYLES[s]) for s in STYLES])


def parse(path: Path, numbers: pa.DataType, words: pa.DataType) -> pa.Table:
    with path.open() as file:
        names = file.readline().strip().split(",")
    types = {name: words if name.startswith("c") else numbers for name in names}
    converting = pa.csv.ConvertOptions(column_types=types, check_utf8=False)
    with pa.memory_map(str(path)) as file:
        return pa.csv.read_csv(file, pa.csv.ReadOptions(block_size=1 << 22), None, converting)


def floor(folder: Path) -> None:
    rows, text = [], pa.string()
    for shape in ("mixed", "long-floats", "integers"):
        path, kind = folder / f"{shape}.csv", pa.int64() if shape == "integers" else pa.float64()
        jobs = {
            "pandas": partial(pd.read_csv, path),
            "as text": partial(parse, path, text, text),
            "typed": partial(parse, path, kind, text),
            "typed, dictionaries": partial(parse, path, kind, pa.dictionary(pa.int32(), text)),
        }
        rows.append({"file": shape} | {name: best_seconds(job) for name, job in jobs.items()})
    print_table(rows)


def wide(folder: Path) -> None:
    random, size = np.random.default_rng(0), (50, 5_000)
    numbers = pd.DataFrame(random.normal(size=size))
    words = pd.DataFrame(random.choice(TOWNS, size))
    mixed = pd.concat([numbers.iloc[:, :3_000].round(2), words.iloc[:, 3_000:]], axis=1)
    mixed = mixed.mask(random.random(size) < 0.05).sample(frac=1, axis=1, random_state=0)
    files = {
        "numbers": (numbers.round(4), {}),
        "long-floats": (numbers, {}),
        "integers": (pd.DataFrame(random.integers(0, 3, size)), {}),
        "gaps": (numbers.round(4).mask(random.random(size) < 0.05), STYLES["gaps"]),
        "words": (words, {}),
        "quoted": (words, {"quoting": csv.QUOTE_ALL}),
        "mixed": (mixed, {}),
        "decimal-commas": (mixed, STYLES["decimal-commas"]),
    }
    rows = []
    for shape, (frame, style) in files.items():
        frame.add_prefix("g").to_csv(path := folder / f"wide-{shape}.csv", index=False, **style)
        rows.append({"file": shape} | against_pandas(path, style))
    print_table(rows)


def dataset(folder: Path) -> None:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(100, 20_000)).round(4)).add_prefix("g")
    frame.assign(y=random.choice(TOWNS[:2], 100)).to_csv(path := folder / "widest.csv", index=False)
    X = read_table(path)
    typing = best_seconds(partial(make_dataset, X, X.pop("y")))
    print_table([against_pandas(path, {}) | {"make_dataset": typing}])


def measure(*arguments: object) -> dict[str, object]:
    """Seconds and peak memory of a Python process."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return {"seconds": time.perf_counter() - start, "peak MB": usage.ru_maxrss // 1024}


def scale(folder: Path) -> None:
    jobs = {
        "read_table": ["-c", "import sys, steelyard; steelyard.read_table(sys.argv[1])"],
        "predict": ["-m", "steelyard", "predict", folder / "model.json"],
    }
    print_table(
        [
            {"work": work, "file MB": path.stat().st_size // 10**6, **measure(*arguments, path)}
            for work, arguments in jobs.items()
            for path in (folder / "mixed.csv", folder / "tenfold.csv")
        ]
    )


if __name__ == "__main__":
    commands = {command.__name__: command for command in (make, speed, floor, wide, dataset, scale)}
    (folder := Path(sys.argv[2])).mkdir(parents=True, exist_ok=True)
    commands[sys.argv[1]](folder)
