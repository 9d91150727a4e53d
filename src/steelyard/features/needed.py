"""How many of a table's ranked columns are needed: by a model of recognition, or by trial."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard import progress
from steelyard.checks import check_share, check_whole
from steelyard.engine.splitter import mixed_order
from steelyard.errors import InputError, collect_notices, notify, recorded_notices
from steelyard.features._coding import code_table
from steelyard.features._trials import credits, make_trial, overall
from steelyard.features.base import Ranker, blank_identifiers, keeping
from steelyard.features.catalogue import make_ranker
from steelyard.features.sampling import apart_from, make_rng, sample_rows
from steelyard.features.stopping import FeaturesNeeded, needed_distribution
from steelyard.tables import MISSING, Dataset, make_dataset
from steelyard.tables.limits import MAX_COLUMNS
from steelyard.threads import map_threads

_HELD_OUT_SHARE = 0.25


def features_needed(
    X: Any,
    y: Any,
    q0: float = 0.9,
    *,
    rule: str = "majority",
    ranker: Any = "information",
    max_features: int = 100,
    max_rows: int = 5_000,
    sample_weight: Any = None,
    weight_kind: str = "survey",
    groups: Any = None,
    keep_identifiers: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> FeaturesNeeded:
    """`needed_distribution` for the best `max_features` columns, which it names in `column`.

    A column recognises a row with the chance that the other rows with the same value give to its
    class. Columns are taken to vote alone and independently, unlike in `features_needed_by_trial`.
    """
    X = keeping(X, keep_identifiers)
    dataset = make_dataset(X, y, sample_weight, n_jobs, weight_kind=weight_kind, groups=groups)
    dataset, _ = blank_identifiers(dataset, keep_identifiers)
    order = _ranker(ranker, n_jobs, random_state).fit_dataset(dataset).order_
    names = [dataset.table.columns[position].name for position in order]
    names = names[: check_whole(max_features, "max_features", most=MAX_COLUMNS)]
    with recorded_notices() as notes:
        rows = replace(dataset, table=dataset.table.select(names))
        rows = sample_rows(rows, check_whole(max_rows, "max_rows", 2), random_state, "The count")
        if len(names) < len(order):
            notify("count_cut_short", most=len(names), total=len(order))
    result = needed_distribution(_recognition(rows), q0, rule=rule, random_state=random_state)
    result.table.insert(0, "column", names)
    return replace(result, notes=tuple(notes))


def _ranker(method: Any, n_jobs: int | None, random_state: Any) -> Ranker:
    ranker = make_ranker(method, n_jobs, random_state)
    ranker.keep_identifiers = True  # they were dealt with on the whole table
    return ranker


def _recognition(rows: Dataset) -> np.ndarray:
    """Class shares by level outside a row's group, with one more row shared out by the priors."""
    priors, chances = (np.bincount(rows.y) / len(rows.y))[rows.y], []
    cases = rows.unit_codes

    def others(keys: np.ndarray) -> np.ndarray:
        own = np.unique(keys * len(cases) + cases, return_inverse=True)[1]
        return np.bincount(keys)[keys] - np.bincount(own)[own]

    for values in code_table(rows.table).values:
        levels = values.astype(np.int64) - MISSING
        chances.append((others(levels * rows.n_classes + rows.y) + priors) / (others(levels) + 1))
    return np.transpose(chances)


@dataclass(frozen=True, eq=False)
class FeaturesNeededByTrial:
    """Frames with a row for each number of features and a column for each number of rows."""

    quality: pd.DataFrame  # the mean over resamples, on rows held out
    spread: pd.DataFrame  # its standard deviation among resamples
    survival: pd.DataFrame  # the share of resamples that have not yet reached q0
    q0: float
    notes: tuple[str, ...]

    @property
    def enough(self) -> pd.Series:
        """For each number of rows, the fewest features whose mean quality reaches q0, if any do."""
        reached = self.quality >= self.q0 - 1e-12
        return reached.idxmax().where(reached.any()).astype("Int64").rename("features")


def features_needed_by_trial(
    X: Any,
    y: Any,
    q0: float = 0.9,
    *,
    classifier: Any = None,
    ranker: Any = "information",
    quality: str = "accuracy",
    sizes: Sequence[int] | None = None,
    max_features: int = 30,
    n_resamples: int = 20,
    max_rows: int = 5_000,
    sample_weight: Any = None,
    weight_kind: str = "survey",
    groups: Any = None,
    keep_identifiers: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> FeaturesNeededByTrial:
    """Rank on some rows, fit on the first n columns, and test on a quarter held out, many times.

    `sizes` are numbers of training rows: by default a quarter, a half and all of the rest.
    `classifier` and `quality` are as in `DropOneRatio`.
    """
    check_share(q0, "q0")
    X = keeping(X, keep_identifiers)
    dataset = make_dataset(X, y, sample_weight, n_jobs, weight_kind=weight_kind, groups=groups)
    dataset, _ = blank_identifiers(dataset, keep_identifiers)
    with recorded_notices() as notes:
        rows = sample_rows(dataset, check_whole(max_rows, "max_rows", 4), random_state, "The trial")
    rows = replace(rows, weights=np.ones(len(rows.y)))
    n_held = max(1, round(_HELD_OUT_SHARE * len(rows.y)))
    sizes = _check_sizes(sizes, len(rows.y) - n_held, rows.n_classes)
    max_features = check_whole(max_features, "max_features", most=MAX_COLUMNS)
    n_features = min(max_features, len(rows.table.columns))
    rng = make_rng(random_state)
    orders = [mixed_order(rows, rng) for _ in range(check_whole(n_resamples, "n_resamples"))]

    def resample(number: int) -> list[np.ndarray]:
        progress.advance("Trying numbers of features", number, n_resamples)
        order, fresh = orders[number], _ranker(ranker, 1, random_state)
        # Groups lie together in the order, and the one that the cut would part goes to training.
        held = apart_from(rows, order[-n_held:], order[:-n_held])
        if not len(held):
            raise InputError("There are too few groups to hold a quarter of the rows out.")
        test, trains = rows.take(held), (rows.take(order[:size]) for size in sizes)
        return [_curve(fresh, classifier, quality, train, test, n_features) for train in trains]

    found = np.array(map_threads(resample, range(n_resamples), n_jobs if classifier is None else 1))
    short = np.logical_and.accumulate(found < q0 - 1e-12, axis=2)
    axes = pd.RangeIndex(1, n_features + 1, name="n"), pd.Index(sizes, name="rows")
    mean, spread, survival = (
        pd.DataFrame(part.T, *axes) for part in (found.mean(0), found.std(0), short.mean(0))
    )
    return FeaturesNeededByTrial(mean, spread, survival, q0, tuple(notes))


def _check_sizes(sizes: Sequence[int] | None, most: int, n_classes: int) -> list[int]:
    if sizes is None:
        return sorted({min(most, max(most // part, 2 * n_classes)) for part in (4, 2, 1)})
    checked = sorted({check_whole(size, "A size", 2) for size in sizes})
    if not checked or checked[-1] > most:
        raise InputError(f"sizes must be at most {most:,}, the rows that are not held out.")
    return checked


def _curve(
    ranker: Any, classifier: Any, quality: str, train: Dataset, test: Dataset, n_features: int
) -> np.ndarray:
    with collect_notices(), progress.listening(None):
        best = ranker.fit_dataset(train).order_[:n_features]
    names = [train.table.columns[position].name for position in best]
    train = replace(train, table=train.table.select(names))
    trial = make_trial(classifier, train, test.table.select(names))
    found = [credits(quality, trial(np.arange(n)), test.y) for n in range(1, n_features + 1)]
    return overall(quality, np.array(found), test.y)
