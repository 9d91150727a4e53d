"""Chance factors and zigzags, beside the peers: `python -m benchmarks.defensibility FOLDER`.

Noise: a copy of every column is added, with the copies' rows shuffled together. It is the share of
the columns used that are copies, over four shuffles. Turns: for 20 real rows, each numeric column
of the model is moved through its percentiles, and the risk's changes of direction are counted.
Both are means over the two-class tables. Monotone: of 20 made-up tables of 3,000 rows with a
smooth rising effect, the share in which the risk never falls along that column.
"""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.peers import PEERS, encoder
from benchmarks.protocol import print_table, read_tables, silence_warnings

_SHUFFLES, _ROWS, _MADE_UP_TABLES = 4, 20, 20


class Fitted(NamedTuple):
    columns: set[str]
    risk: Callable[[pd.DataFrame], np.ndarray]


def _rule_fit_positions(model) -> set[int]:
    in_rules = re.findall(r"X_(\d+)", " ".join(map(str, model.rules_without_feature_names_)))
    return {*map(int, in_rules), *np.flatnonzero(model.coef[: model.n_features_in_])}


def _sirus_positions(model) -> set[int]:
    return {condition.feature for rule in model.rules_ for condition in rule.conditions}


# For each peer, the positions of the encoded columns that it uses.
_POSITIONS = {"RuleFit": _rule_fit_positions, "SIRUS": _sirus_positions}


def fit(name: str, X: pd.DataFrame, y: np.ndarray) -> Fitted:
    peer = PEERS[name]
    if not peer.numbers:
        model = peer.make().fit(X, y)
        used = {field.name for field in model.knowledge_base_.fields}
        return Fitted(used, lambda rows: model.predict_proba(rows)[:, 1])
    coding = encoder().fit(X)
    model = peer.make().fit(coding.transform(X), y)
    sources = []
    for _, step, _ in (part for part in coding.transformers_ if len(part[2])):
        if hasattr(step, "categories_"):
            sources += list(step.feature_names_in_.repeat(list(map(len, step.categories_))))
        else:
            sources += list(step.get_feature_names_out())
    used = {sources[at] for at in _POSITIONS[name](model)}
    return Fitted(used, lambda rows: peer.predict(model, coding.transform(rows))[:, 1])


def noise(name: str, X: pd.DataFrame, y: np.ndarray, seed: int) -> float:
    order = np.random.default_rng(seed).permutation(len(X))
    copies = X.iloc[order].set_axis(X.index).add_prefix("copy of ")
    used = fit(name, pd.concat([X, copies], axis=1), y).columns
    return len(used & set(copies)) / max(len(used), 1)


def directions(model: Fitted, X: pd.DataFrame, column: str) -> list[np.ndarray]:
    """For some rows, the sign of each change in the risk as the column rises."""
    grid = np.unique(X[column].quantile(np.linspace(0, 1, 101)))
    rows = X.sample(_ROWS, random_state=0)
    moved = rows.iloc[np.arange(_ROWS).repeat(len(grid))].assign(**{column: np.tile(grid, _ROWS)})
    changes = np.diff(model.risk(moved).reshape(_ROWS, -1))
    return [np.sign(own[np.abs(own) > 1e-12]) for own in changes]


def turns(name: str, X: pd.DataFrame, y: np.ndarray) -> float:
    model = fit(name, X, y)
    numeric = [column for column in X.select_dtypes("number") if column in model.columns]
    counts = [np.count_nonzero(np.diff(s)) for c in numeric for s in directions(model, X, c)]
    return np.mean(counts) if counts else np.nan


def is_monotone(name: str, seed: int) -> bool:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(3_000, 5)), columns=list("abcde"))
    y = rng.logistic(size=3_000) < 1.5 * np.tanh(X["a"]) + 0.5 * X["b"] - 0.5
    return all(len(s) and s.min() > 0 for s in directions(fit(name, X, y.to_numpy()), X, "a"))


def measure(name: str, folder: Path, most_rows: float) -> dict[str, object]:
    by_table = []
    for table, X, labels in read_tables(folder):
        classes, y = np.unique(labels, return_inverse=True)
        if len(classes) == 2 and len(X) <= most_rows:
            shares = [noise(name, X, y, seed) for seed in range(_SHUFFLES)]
            by_table.append([np.mean(shares), turns(name, X, y)])
            print(name, table, *np.round(by_table[-1], 3), flush=True)
    means = dict(zip(["noise", "turns"], np.nanmean(by_table, axis=0), strict=True))
    monotone = np.mean([is_monotone(name, seed) for seed in range(_MADE_UP_TABLES)])
    return {"model": name, **means, "monotone": monotone}


def main() -> None:
    names = ["Steelyard", "Steelyard, false_discovery_rate=1", *_POSITIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    parser.add_argument("--most-rows", type=float, default=np.inf, help="skip larger tables")
    arguments = parser.parse_args()
    silence_warnings()
    with threadpool_limits(1):
        print_table(
            [measure(name, arguments.folder, arguments.most_rows) for name in arguments.models]
        )


if __name__ == "__main__":
    main()
