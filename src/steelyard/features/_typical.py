"""Values that are typical of a class, and rows that are."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import check_share
from steelyard.discretize.quantiles import equal_frequency_cuts
from steelyard.distances import Space
from steelyard.features._coding import CountCells, code_table, count_cells
from steelyard.features._trials import vote
from steelyard.features.base import SampledRanker, Scorer, blank_identifiers
from steelyard.features.sampling import sample_rows
from steelyard.knowledge.spelling import format_value
from steelyard.tables import MISSING, Column, Dataset, make_dataset

_MOST_TERMS = 2e11
_ROUNDING = 1e-12


@dataclass(eq=False, repr=False)
class TypicalValues(SampledRanker):
    """A value's typicality for a class is its share there less its share in the other rows.

    Shares are of the rows in which the column is known. A column scores its largest typicality.

    Parameters
    ----------
    threshold : values with a typicality above this form the informative zone.
    n_bins : numbers are cut into so many bins of equal frequency.

    Attributes
    ----------
    values_ : a frame with a row for each value seen in each class, most typical first.
    zone_ : its rows that lie above the threshold. By default, their columns are the ones kept.
    """

    _title = "Typicality"
    _heeds_class_weights = False

    threshold: float = 0.2
    _: KW_ONLY
    n_bins: int | str = 3

    def _scorer(self, rows: Dataset) -> Scorer:
        check_share(self.threshold, "threshold")
        codes = code_table(rows.table, self.n_bins)
        self._value_names = [_name_values(column, self.n_bins) for column in rows.table]
        self._class_names = rows.classes

        def score(y: np.ndarray) -> np.ndarray:
            self._cells = count_cells(codes, y, rows.n_classes)
            here, elsewhere = _shares(self._cells, rows.n_classes)
            best = np.zeros(len(codes.sizes))
            np.maximum.at(best, self._cells.columns, here - elsewhere)
            return best

        return score

    def _count_worth_keeping(self) -> int:
        return max(1, int(np.sum(_above(self.feature_importances_, self.threshold))))

    @property
    def values_(self) -> pd.DataFrame:
        cells, names = self._cells, self._value_names
        here, elsewhere = _shares(cells, len(self._class_names))
        known = cells.levels != MISSING
        columns, levels = cells.columns[known], cells.levels[known]
        table = {
            "column": [self.fields_[column].name for column in columns],
            "value": [names[column][level] for column, level in zip(columns, levels, strict=True)],
            "class": self._class_names[cells.classes[known]],
            "share": here[known],
            "elsewhere": elsewhere[known],
            "typicality": (here - elsewhere)[known],
        }
        frame = pd.DataFrame(table)
        return frame.sort_values("typicality", ascending=False, kind="stable", ignore_index=True)

    @property
    def zone_(self) -> pd.DataFrame:
        values = self.values_
        return values[_above(values["typicality"], self.threshold)]


def _above(typicality: Any, threshold: float) -> Any:
    return typicality > threshold + _ROUNDING


def _shares(cells: CountCells, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's share in its class and elsewhere; the same, if there is nothing to compare."""
    known = cells.counts * (cells.levels != MISSING)
    in_class, other_classes, same_level = cells.margins(known, n_classes)
    here = known / np.maximum(in_class, 1)
    return here, np.where(other_classes > 0, same_level / np.maximum(other_classes, 1), here)


def _name_values(column: Column, n_bins: int | str) -> tuple[str, ...]:
    if column.kind.has_levels:
        return column.field.levels
    ordered = np.sort(column.values[~column.is_missing])
    if not len(ordered):
        return ()
    ends = np.searchsorted(ordered, equal_frequency_cuts(ordered, n_bins), side="right")
    spelt = (
        dict.fromkeys(format_value(column.field, value) for value in (part[0], part[-1]))
        for part in np.split(ordered, ends)
    )
    return tuple(" to ".join(bounds) for bounds in spelt)


def typical_rows(
    X: Any,
    y: Any,
    *,
    threshold: float = 0.2,
    min_share: float = 0.5,
    n_bins: int | str = 3,
    keep_identifiers: bool = False,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """For each row that has a class, whether it is typical of that class.

    `typical_share` is the share of a row's values that are typical of its class, among its known
    values in the columns where the class has typical values. `by_values` says that this reaches
    `min_share`, `by_neighbours` that the five nearest other rows vote for the row's class, and
    `typical` that either holds.
    """
    dataset, _ = blank_identifiers(make_dataset(X, y), keep_identifiers)
    shares = _typical_shares(dataset, check_share(threshold, "threshold"), n_bins)
    by_values = shares >= check_share(min_share, "min_share")
    by_neighbours = _leave_one_out(dataset, n_jobs, random_state) == dataset.y
    table = {
        "class": dataset.classes[dataset.y],
        "typical_share": shares,
        "by_values": by_values,
        "by_neighbours": by_neighbours,
        "typical": by_values | by_neighbours,
    }
    labels = X.index[dataset.positions] if isinstance(X, pd.DataFrame) else dataset.positions
    return pd.DataFrame(table, labels)


def _typical_shares(dataset: Dataset, threshold: float, n_bins: int | str) -> np.ndarray:
    codes, y, n_classes = code_table(dataset.table, n_bins), dataset.y, dataset.n_classes
    n_typical, n_judged = np.zeros((2, len(y)))
    for line, values in enumerate(codes.values):
        cells = count_cells(codes.take(slice(line, line + 1)), y, n_classes)
        zone = _above(np.subtract(*_shares(cells, n_classes)), threshold)
        zone_keys = cells.levels[zone] * n_classes + cells.classes[zone]
        n_typical += np.isin(values.astype(np.int64) * n_classes + y, zone_keys)
        n_judged += (values != MISSING) & np.isin(y, cells.classes[zone])
    return n_typical / np.maximum(n_judged, 1)


def _leave_one_out(dataset: Dataset, n_jobs: int | None, random_state: Any) -> np.ndarray:
    most = max(1_000, int(_MOST_TERMS / (len(dataset.y) * (len(dataset.table.columns) + 20))))
    voters = sample_rows(dataset, most, random_state, "The vote of neighbours")
    own = pd.Index(voters.positions).get_indexer(dataset.positions)
    space = Space.fit(dataset.table)
    queries, points = space.embed(dataset.table), space.embed(voters.table)
    return vote(queries, points, voters, own, n_jobs).argmax(axis=1)
