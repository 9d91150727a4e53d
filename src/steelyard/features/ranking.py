"""Several rankings side by side, with a consensus, the level of chance, and redundant groups."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.checks import check_share, check_whole
from steelyard.errors import InputError, match_name, notify, recorded_notices
from steelyard.features._distances import counted_pairs
from steelyard.features._information import Information
from steelyard.features._relief import ReliefF, rows_within
from steelyard.features.base import Ranker, blank_identifiers, keeping, varies
from steelyard.features.catalogue import DEFAULT_METHODS, METHODS, make_ranker
from steelyard.features.clusters import cluster_features
from steelyard.tables import Column, Dataset, Table, make_dataset
from steelyard.tables.frames import as_frame, column_names, has_names

_OWN_COLUMNS = ("column", "rank", "consensus", "beats_shuffled", "group", "repeats", "note")
_RELIEF_TERMS = 2.5e9
_MOST_CELLS_COUNTED, _FEWEST_ROWS_COUNTED = 15_000_000, 5_000
_STRONG_SHARE = 0.25
_MOST_CLUSTERED, _MOST_COUNTED_PAIRS = 1_000, 45_000

Methods = str | Ranker | Sequence[str | Ranker] | Mapping[str, str | Ranker]


class Rankings(NamedTuple):
    """For several targets: one ranking for them all, and each one's own, by its name."""

    joint: pd.DataFrame
    by_target: dict[str, pd.DataFrame]


def rank_features(
    X: Any,
    y: Any,
    methods: Methods = DEFAULT_METHODS,
    *,
    sample_weight: Any = None,
    weight_kind: str = "survey",
    groups: Any = None,
    n_shuffles: int = 19,
    threshold: float = 0.2,
    keep_identifiers: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame | Rankings:
    """A row for each column of `X`, indexed by its name, best first.

    `methods` are names from `METHODS` or rankers, or a mapping from headings to these.
    Rows that share one of `groups`, such as a patient's visits, are shuffled together.
    The result's columns are:

    rank, consensus : the place, and the mean over methods of the score's excess over chance, as
        a share of the best column's.
    <method> : each method's score.
    <method>_shuffled : the best score of any column in `n_shuffles` shuffles of the labels.
    beats_shuffled : whether some method's score is above that level.
    group, repeats : columns within `threshold` of each other share a number, and name their best.
    note : "constant", "blank" or "identifier". Such a column scores zero and comes last.

    `attrs` holds the `methods`' headings, the `notes`, and the `tree` of the columns.

    If `y` is a table of several targets, the result is `Rankings`. In the joint one, each target's
    consensus, `consensus_<target>`, stands in place of a method's score.
    """
    check_whole(n_shuffles, "n_shuffles", 0)
    check_share(threshold, "threshold")
    X = keeping(X, keep_identifiers)

    def rank(labels: Any) -> tuple[pd.DataFrame, Table]:
        data = make_dataset(
            X, labels, sample_weight, n_jobs, weight_kind=weight_kind, groups=groups
        )
        options = methods, n_shuffles, threshold, keep_identifiers, n_jobs, random_state
        return rank_dataset(data, *options), data.table

    if len(getattr(y, "shape", ())) != 2 or y.shape[1] < 2:
        return rank(y)[0]
    targets = as_frame(y)
    names = column_names(targets) if has_names(targets) else [f"y{j}" for j in range(y.shape[1])]
    rankings, fullest = {}, Table((), 0)
    for position, name in enumerate(names):
        rankings[name], table = rank(targets.iloc[:, position].rename(name))
        fullest = max(fullest, table, key=lambda own: own.n_rows)
    return Rankings(_joint(rankings, fullest, threshold, random_state), rankings)


def _joint(
    rankings: dict[str, pd.DataFrame], table: Table, threshold: float, seed: Any
) -> pd.DataFrame:
    def side_by_side(figure: str) -> pd.DataFrame:
        return pd.DataFrame({name: own[figure][table.names] for name, own in rankings.items()})

    scores = side_by_side("consensus").add_prefix("consensus_")
    joint = scores.mean(axis=1).round(12).to_frame("consensus").join(scores)
    if "beats_shuffled" in next(iter(rankings.values())):
        joint["beats_shuffled"] = side_by_side("beats_shuffled").any(axis=1)
    # The least note is the empty one: a column that serves any target has none.
    remarks, places = side_by_side("note").min(axis=1), side_by_side("rank").mean(axis=1)
    with recorded_notices() as notes:
        joint, tree = _arrange(joint, remarks, -places, table, threshold, seed)
    joint.attrs = {"methods": list(scores), "notes": notes, "tree": tree}
    return joint


def rank_dataset(
    dataset: Dataset,
    methods: Methods = DEFAULT_METHODS,
    n_shuffles: int = 19,
    threshold: float = 0.2,
    keep_identifiers: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    rankers = _make_rankers(methods, len(dataset.table.columns), n_jobs, random_state)
    with recorded_notices() as notes:
        dataset, identifiers = blank_identifiers(dataset, keep_identifiers)
        table = _score(dataset, rankers, n_shuffles, random_state)
        unused = {*identifiers, *dataset.set_aside}
        remarks = ["identifier" if c.name in unused else _remark(c) for c in dataset.table]
        first = table[next(iter(rankers))].round(12)
        table, tree = _arrange(table, remarks, first, dataset.table, threshold, random_state)
    table.attrs = {"methods": list(rankers), "notes": notes, "tree": tree}
    return table


def _arrange(
    scores: pd.DataFrame, remarks: Any, tie_breaker: Any, table: Table, threshold: float, seed: Any
) -> tuple[pd.DataFrame, str]:
    """The scores in order, with their ranks, groups and notes; and the tree of the columns."""
    ranked = scores.assign(group=pd.NA, repeats="", note=remarks)
    ranked = ranked.iloc[np.lexsort((-tie_breaker, -ranked["consensus"], ranked["note"] != ""))]
    ranked.insert(0, "rank", np.arange(1, len(ranked) + 1))
    return ranked, _group(ranked, table, threshold, seed)


def _make_rankers(
    methods: Methods, n_columns: int, n_jobs: int | None, random_state: Any
) -> dict[str, Ranker]:
    if isinstance(methods, Mapping):
        headed = [(str(heading), method) for heading, method in methods.items()]
    else:
        listed = [methods] if isinstance(methods, str | Ranker) else dict.fromkeys(methods)
        headed = [(_heading(method), method) for method in listed]
    headings = [name for heading, _ in headed for name in (heading, f"{heading}_shuffled")]
    if not headed or len({*headings, *_OWN_COLUMNS}) < len(headings) + len(_OWN_COLUMNS):
        raise InputError("Give one or more methods, each under a heading of its own.")
    rankers = {heading: make_ranker(method, n_jobs, random_state) for heading, method in headed}
    for heading, method in headed:
        if isinstance(method, str):
            _keep_quick(rankers[heading], n_columns)
        rankers[heading].keep_identifiers = True  # they are dealt with once, for all the methods
    return rankers


def _keep_quick(ranker: Ranker, n_columns: int) -> None:
    """The default methods run once for each shuffle, so they take fewer rows than alone."""
    if isinstance(ranker, ReliefF):
        ranker.max_rows = rows_within(_RELIEF_TERMS, n_columns)
    elif isinstance(ranker, Information):
        ranker.max_rows = max(_FEWEST_ROWS_COUNTED, _MOST_CELLS_COUNTED // n_columns)


def _heading(method: Any) -> str:
    is_name = isinstance(method, str)
    return match_name(method, list(METHODS), "method") if is_name else type(method).__name__


def _remark(column: Column) -> str:
    return "" if varies(column) else "blank" if column.is_missing.all() else "constant"


def _score(
    dataset: Dataset, rankers: dict[str, Ranker], n_shuffles: int, random_state: Any
) -> pd.DataFrame:
    scores, levels, shares, beaten = {}, {}, [], []
    for heading, ranker in rankers.items():
        scores[heading] = found = ranker.fit_dataset(dataset).feature_importances_
        shuffled = ranker.shuffled_scores(dataset, n_shuffles, random_state)
        level = shuffled.max(initial=0.0)
        if isinstance(ranker, ReliefF):
            strong = found > max(level, _STRONG_SHARE * found.max())
            level = max(level, ranker.shuffled_beside(dataset, strong, n_shuffles, random_state))
        levels[f"{heading}_shuffled"] = level
        beaten.append(found > level + 1e-12)
        shares.append(_share_of_best(found, shuffled))
    columns = {"consensus": np.mean(shares, axis=0).round(12), **scores}
    if n_shuffles:
        columns |= {**levels, "beats_shuffled": np.any(beaten, axis=0)}
    return pd.DataFrame(columns, pd.Index(dataset.table.names, name="column"))


def _share_of_best(scores: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """Each score's excess over that column's own mean by chance, as a share of the best excess."""
    by_chance = shuffled.mean(axis=0) if len(shuffled) else 0.0
    excess, luck = np.maximum(scores - by_chance, 0), np.max(shuffled - by_chance, initial=0.0)
    # A method that has found only noise must not give its luckiest column full marks.
    return excess / max(excess.max(), 2 * luck, 1e-9)


def _group(ranked: pd.DataFrame, table: Table, threshold: float, seed: Any) -> str:
    """Fill in `group` and `repeats`, and return the tree as JSON, which pandas need not copy."""
    usable = table.select(ranked.index[ranked["note"] == ""].tolist())
    affordable = np.searchsorted(counted_pairs(usable), _MOST_COUNTED_PAIRS, side="right") - 1
    names = usable.names[: min(int(affordable), _MOST_CLUSTERED)]
    if len(names) < len(usable.columns):
        notify("redundancy_cut_short", most=len(names))
    groups, linkage = [], []
    if names:
        merits = -np.arange(len(names))
        found = cluster_features(
            table.select(names), merits, threshold=threshold, random_state=seed
        )
        groups, linkage = found.redundant, found.linkage.tolist()
    numbers = {name: number for number, group in enumerate(groups, 1) for name in group}
    leaders = {name: group[0] for group in groups for name in group[1:]}
    ranked["group"] = pd.array([numbers.get(name) for name in ranked.index], "Int64")
    ranked["repeats"] = [leaders.get(name, "") for name in ranked.index]
    return json.dumps({"names": names, "linkage": linkage, "threshold": float(threshold)})
