"""The table of a comparison: each method's quality, and its sign test against the best."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from steelyard.comparison._trials import FoldedTable, Trial
from steelyard.engine.splitter import scatter, spread_evenly
from steelyard.errors import counted
from steelyard.knowledge.decisions import Losses, make_losses
from steelyard.knowledge.printing import align
from steelyard.stats import sign_test
from steelyard.study import metrics

MethodTrials = list[Trial] | str  # or why there are none

COLUMNS = [
    *("error", "auc", "log_loss", "cost", "size", "unit", "seconds"),
    *("wins", "losses", "p_value", "p_holm", "status"),
]
FINISHED, NOT_RUN = "ok", "not run: interrupted"
_FEWEST_BLOCKS, _MOST_BLOCKS = 10, 20


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`table` has a row for each method, best first. `best` is None if no method finished.

    `probabilities[method]` holds the held-out probabilities of the input's `rows`, fold after
    fold. `criterion`, "log_loss" or "cost", orders and tests the methods. `pairing` says what the
    sign tests count.
    """

    table: pd.DataFrame
    best: str | None
    probabilities: dict[str, np.ndarray]
    rows: np.ndarray
    classes: np.ndarray
    n_folds: int
    pairing: str
    criterion: str
    interrupted: bool

    def __repr__(self) -> str:
        finished = self.table["status"] == FINISHED
        lines = [f"{counted(len(self.rows), 'prediction')} in {counted(self.n_folds, 'fold')}", ""]
        if self.best is not None:
            rows = [_cells(line) for line in self.table[finished].itertuples()]
            # Without losses, the cost would only repeat the error.
            header = [name for name in rows[0] if name != "cost" or self.criterion == "cost"]
            lines += [*align([header, *([row[name] for name in header] for row in rows)]), ""]
            lines += [
                f"Ordered by {self.criterion.replace('_', ' ')}. Wins and losses are against "
                f"{self.best}, and count {self.pairing}.",
                "p is the sign test's; Holm allows for the number of tests. Seconds are per fold.",
            ]
        lines += [f"{label} {why}" for label, why in self.table["status"][~finished].items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return self.table.to_html(border=0, escape=True, na_rep="", float_format="{:.3g}".format)


def _cells(line: pd.Series) -> dict[str, str]:
    def shown(value: float, form: str) -> str:
        return "" if np.isnan(value) else format(value, form)

    p, holm = ("<0.001" if p < 0.001 else shown(p, ".3f") for p in (line.p_value, line.p_holm))
    return {
        "method": line.Index,
        "error": shown(line.error, ".1%"),
        "AUC": shown(line.auc, ".3f"),
        "log loss": shown(line.log_loss, ".3f"),
        "cost": shown(line.cost, ".3f"),
        "size": f"{shown(line.size, ',.0f')} {line.unit}".strip(),
        "seconds": shown(line.seconds, ".3f"),
        "wins": shown(line.wins, ",.0f"),
        "losses": shown(line.losses, ",.0f"),
        "p": p,
        "Holm": holm,
    }


def summarise(
    problem: FoldedTable, outcomes: dict[str, MethodTrials], losses: Losses | None
) -> Comparison:
    tested = np.concatenate([np.flatnonzero(test) for _, test in problem.splits])
    weights = np.concatenate([test[test > 0] for _, test in problem.splits])
    y, stakes = problem.data.y[tested], losses or make_losses(None, problem.data.classes)
    finished = {label: each for label, each in outcomes.items() if not isinstance(each, str)}
    held_out = {m: np.vstack([t.probabilities for t in trials]) for m, trials in finished.items()}
    costs = {label: metrics.row_costs(y, each, stakes) for label, each in held_out.items()}
    lines = {
        label: _measure(problem, finished[label], y, held_out[label], weights)
        | {"cost": np.average(costs[label], weights=weights)}
        for label in finished
    }
    criterion = "log_loss" if losses is None else "cost"
    ranked = sorted(lines, key=lambda m: (round(lines[m][criterion], 12), lines[m]["log_loss"]))
    if losses is None:
        costs = {label: metrics.row_log_losses(y, each) for label, each in held_out.items()}
    blocks, pairing = _blocks(problem, tested, weights)
    totals = {label: (blocks @ costs[label]).round(9) for label in ranked}
    for label, test in _test_against_first(totals).items():
        lines[label] |= test
    others = {label: {"status": why} for label, why in outcomes.items() if label not in finished}
    every = {label: lines[label] for label in ranked} | others
    table = pd.DataFrame(list(every.values()), pd.Index(list(every), name="method"), COLUMNS)
    best, n_folds = next(iter(ranked), None), len(problem.splits)
    return Comparison(
        table,
        best,
        held_out,
        problem.data.positions[tested],
        problem.data.classes,
        n_folds,
        pairing,
        criterion,
        NOT_RUN in outcomes.values(),
    )


def _measure(
    problem: FoldedTable,
    trials: list[Trial],
    y: np.ndarray,
    held_out: np.ndarray,
    weights: np.ndarray,
) -> dict:
    by_fold = pd.Series(
        metrics.auc(problem.data.y[test > 0], trial.probabilities, test[test > 0])
        for (_, test), trial in zip(problem.splits, trials, strict=True)
    )
    return {
        "error": 1 - metrics.accuracy(y, held_out, weights),
        # Folds of one class, as when one row is left out, have no AUC of their own.
        "auc": by_fold.mean() if by_fold.notna().any() else metrics.auc(y, held_out, weights),
        "log_loss": metrics.log_loss(y, held_out, weights),
        "size": np.mean([trial.size for trial in trials]),
        "unit": trials[0].unit,
        # The first fold may also load or compile kernels.
        "seconds": np.median([trial.seconds for trial in trials]),
        "status": FINISHED,
    }


def _blocks(problem: FoldedTable, tested: np.ndarray, weights: np.ndarray) -> tuple[Any, str]:
    """Each prediction's weight in each of the independent blocks that a sign test counts.

    Row by row, many small losses would outvote a few great ones. So each block is a small copy of
    the table, with its share of the rarest class.
    """
    data = problem.data
    count = int(np.clip(np.bincount(data.y, data.cases).min(), _FEWEST_BLOCKS, _MOST_BLOCKS))
    if data.is_divisible:  # a row's cases are parted once, however many folds test them
        parted = scatter(data, [1 / count] * count, 0)[:, tested]
        return parted * (weights / data.weights[tested]), f"{count} random blocks of cases"
    places = spread_evenly(data, np.random.default_rng(0))
    blocks = sparse.csr_array((weights, (places[tested] % count, np.arange(len(tested)))))
    name = "groups" if data.is_grouped else "rows"
    return blocks, f"{min(count, places.max() + 1)} random blocks of {name}"


def _test_against_first(totals: dict[str, np.ndarray]) -> dict[str, dict]:
    labels = list(totals)
    tests = {label: sign_test(totals[label], totals[labels[0]]) for label in labels[1:]}
    results, holm = {}, 0.0
    for rank, (label, test) in enumerate(sorted(tests.items(), key=lambda t: t[1].p_value)):
        holm = min(1.0, max(holm, (len(tests) - rank) * test.p_value))
        results[label] = asdict(test) | {"p_value": test.p_value, "p_holm": holm}
    return results
