"""Outcomes other than classes: `python -m benchmarks.outcomes PART [FOLDER]`.

FOLDER has the folders survival, number, count and ordered, of CSV files whose last columns are
`time` and `event`, or `y`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import mean_poisson_deviance, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import steelyard
from benchmarks.peers import encoder, with_categories
from benchmarks.protocol import best_seconds, print_table, silence_warnings
from benchmarks.tables import planted_outcome, planted_table

LEARNERS = {
    "survival": steelyard.RuleSurvival,
    "number": steelyard.RuleRegressor,
    "count": partial(steelyard.RuleRegressor, family="poisson"),
    "ordered": steelyard.OrdinalRuleClassifier,
}
OPTIONS = {
    "survival": ["-t", "event", "--time", "time"],
    **{kind: ["-t", "y", "--outcome", kind] for kind in ("number", "count", "ordered")},
}


def read_tables(
    folder: Path, kind: str
) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame | pd.Series]]:
    for path in sorted((folder / kind).glob("*.csv")):
        table = pd.read_csv(path, keep_default_na=False, na_values=[""])
        outcome = ["time", "event"] if kind == "survival" else "y"
        yield path.stem, table.drop(columns=outcome), table[outcome]


def folds(kind: str, y, seed: int = 0) -> list[tuple[np.ndarray, np.ndarray]]:
    if kind in ("number", "count"):
        return list(KFold(5, shuffle=True, random_state=seed).split(y))
    strata = y["event"] if kind == "survival" else y
    return list(StratifiedKFold(5, shuffle=True, random_state=seed).split(y, strata))


def skill(kind: str, model, trained, X: pd.DataFrame, y) -> float:
    """Harrell's C, or one less the loss over that of the training mean or frequencies."""
    if kind == "survival":
        from sksurv.metrics import concordance_index_censored

        return concordance_index_censored(y["event"] == 1, y["time"], model.predict(X))[0]
    if kind == "ordered":
        reached = np.greater_equal.outer(model.classes_, y.to_numpy()).T
        guesses = (
            model.predict_proba(X),
            trained.value_counts(normalize=True).sort_index().to_numpy(),
        )
        own, plain = (np.square(guess.cumsum(axis=-1) - reached).mean() for guess in guesses)
    else:
        loss = mean_poisson_deviance if kind == "count" else lambda a, b: np.square(a - b).mean()
        own, plain = (
            loss(y, guess) for guess in (model.predict(X), np.full(len(y), trained.mean()))
        )
    return 1 - own / plain


def noise(kind: str, X: pd.DataFrame, y) -> float:
    """The share of the columns used that are shuffled copies, over four shuffles."""
    shares = []
    for seed in range(4):
        copies = X.sample(frac=1, random_state=seed).set_axis(X.index).add_prefix("copy of ")
        used = LEARNERS[kind](n_jobs=1).fit(X.join(copies), y).knowledge_base_.fields
        shares.append(np.mean([field.name in copies for field in used] or 0))
    return float(np.mean(shares))


def quality(folder: Path, seed: int) -> None:
    rows = []
    for kind, learner in LEARNERS.items():
        for name, X, y in read_tables(folder, kind):
            found = []
            for train, test in folds(kind, y, seed):
                model = learner(n_jobs=1).fit(X.iloc[train], y.iloc[train])
                figure = skill(kind, model, y.iloc[train], X.iloc[test], y.iloc[test])
                found.append((figure, model.knowledge_base_.n_conditions))
            means = dict(zip(("figure", "conditions"), np.mean(found, axis=0), strict=True))
            rows.append({"kind": kind, "table": name, **means, "noise": noise(kind, X, y)})
    print_table(rows)
    print_table(
        pd.DataFrame(rows)
        .groupby("kind", sort=False)
        .mean(numeric_only=True)
        .reset_index()
        .to_dict("records")
    )


def _cpu_seconds(model, X, y, unseen) -> float:
    start = time.process_time()
    model.fit(X, y).predict(unseen)
    return time.process_time() - start


def small(folder: Path, seed: int) -> None:
    """A fit and prediction on the first fold, on one thread. A peer's encoding is not counted."""
    from imodels import RuleFitRegressor
    from sksurv.ensemble import RandomSurvivalForest
    from sksurv.util import Surv

    peers = {
        "survival": partial(
            RandomSurvivalForest, min_samples_leaf=15, low_memory=True, random_state=0
        ),
        "number": partial(RuleFitRegressor, random_state=0),
    }
    rows = []
    for kind, peer in peers.items():
        LEARNERS[kind]().fit(*planted_outcome(kind, 1_000))
        times = []
        for _, X, y in read_tables(folder, kind):
            (train, test), *_ = folds(kind, y, seed)
            numbers = StandardScaler().fit_transform(encoder().fit(X.iloc[train]).transform(X))
            outcome = (
                Surv.from_arrays(y["event"] == 1, y["time"]) if kind == "survival" else y.to_numpy()
            )
            with threadpool_limits(1):
                own = _cpu_seconds(
                    LEARNERS[kind](n_jobs=1), X.iloc[train], y.iloc[train], X.iloc[test]
                )
                times.append(
                    (own, _cpu_seconds(peer(), numbers[train], outcome[train], numbers[test]))
                )
        own, theirs = gmean(times)
        rows.append({"kind": kind, "seconds": own, "peer": theirs, "ratio": theirs / own})
    print_table(rows)


def large() -> None:
    """1,000,000 x 30 on two threads. Cox's model gets the levels as 0/1 columns, uncounted."""
    from lifelines import CoxPHFitter
    from lightgbm import LGBMRegressor

    rows = []
    for kind, learner in LEARNERS.items():
        (X, y), (unseen, truth) = planted_outcome(kind, 1_000_000), planted_outcome(kind, 10_000, 1)
        X, unseen, ours = with_categories(X), with_categories(unseen), learner(n_jobs=2)
        row = {"kind": kind, "seconds": best_seconds(partial(ours.fit, X, y), 2)}
        row["figure"] = skill(kind, ours, y, unseen, truth)
        if kind == "survival":
            fit = partial(
                CoxPHFitter().fit,
                pd.get_dummies(X, drop_first=True, dtype=float).join(y),
                "time",
                "event",
            )
            row["peer"] = best_seconds(fit, 1, warm_up=False)
        elif kind == "number":
            peer = LGBMRegressor(n_jobs=2, verbose=-1)
            row["peer"] = best_seconds(partial(peer.fit, X, y), 2, warm_up=False)
            row["peer's figure"] = skill(kind, peer, y, unseen, truth)
        rows.append(row | {"ratio": row.get("peer", np.nan) / row["seconds"]})
    print_table(rows)


def _process_seconds(*arguments) -> float:
    run = partial(
        subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )
    return best_seconds(run, 1, warm_up=False)


def commands() -> None:
    """Whole processes on made-up Parquet files, after a warm-up."""
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        data, model = Path(scratch, "data.parquet"), Path(scratch, "model.json")
        for kind, options in OPTIONS.items():
            for n_rows in (1_000, 1_000_000):
                pd.concat(planted_outcome(kind, n_rows), axis=1).to_parquet(data)
                lines = {
                    "fit": ["fit", data, *options, "-o", model],
                    "evaluate": ["evaluate", model, data],
                    "edit": ["edit", model, data, "-o", Path(scratch, "edited.json")],
                }
                for _ in range(1 + (n_rows == 1_000)):
                    seconds = {
                        name: _process_seconds("-m", "steelyard", *line)
                        for name, line in lines.items()
                    }
                rows.append({"kind": kind, "rows": n_rows, **seconds})
    print_table(rows)
    print(f"imports: {_process_seconds('-c', 'import sklearn, pandas, numba'):.2f} s")


def evaluation() -> None:
    """Two classes, 1,000,000 rows: scoring, all figures with intervals, and drift."""
    X, y = planted_table(1_000_000, seed=1)
    X, kb = (
        with_categories(X),
        steelyard.RuleClassifier().fit(*planted_table(50_000)).knowledge_base_,
    )
    own = best_seconds(partial(steelyard.evaluate, kb, X, y))
    theirs = best_seconds(partial(roc_auc_score, y, kb.predict_proba(X)[:, 1]))
    print_table([{"evaluate": own, "roc_auc_score": theirs, "times as long": own / theirs}])


def main() -> None:
    of_tables, made_up = (
        {"quality": quality, "small": small},
        {"large": large, "commands": commands, "evaluation": evaluation},
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*of_tables, *made_up])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0, help="seed of the folds")
    arguments = parser.parse_args()
    silence_warnings()
    if arguments.part in made_up:
        made_up[arguments.part]()
    else:
        of_tables[arguments.part](arguments.folder, arguments.seed)


if __name__ == "__main__":
    main()
