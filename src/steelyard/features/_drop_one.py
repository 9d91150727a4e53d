"""The drop-one ratio: how much worse a classifier does without a column."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from steelyard import progress
from steelyard.checks import check_whole, make_seed
from steelyard.engine.splitter import make_folds, split
from steelyard.errors import InputError, notify
from steelyard.features._coding import code_table
from steelyard.features._information import MEASURES, measure_columns
from steelyard.features._trials import credits, make_trial, overall
from steelyard.features.base import SampledRanker, Scorer, affordable_rows, varies
from steelyard.features.sampling import apart_from
from steelyard.tables import Dataset
from steelyard.tables.limits import MAX_COLUMNS
from steelyard.threads import map_threads

_MOST_TERMS = 3e10


@dataclass(eq=False, repr=False)
class DropOneRatio(SampledRanker):
    """Scores are the ratio less one, so that a column that adds nothing gets zero.

    Two columns that repeat each other both score about zero, since either can be dropped.

    Parameters
    ----------
    classifier : any scikit-learn classifier, which is given a frame of numbers and categories.
        The default is a vote of the five nearest rows in the mixed space.
    quality : "accuracy", "balanced_accuracy", or "likelihood", the geometric mean probability
        given to the right class.
    cv : a number of folds, a scikit-learn splitter, or a list of (train, test) positions.
    max_columns : if more columns vary, only so many with the most information alone take part.

    Attributes
    ----------
    quality_ : the cross-validated quality with all the columns.
    ratios_ : that quality over the quality without each column.
    """

    _title = "The drop-one ratio"
    _heeds_class_weights = False

    classifier: Any = None
    _: KW_ONLY
    quality: str = "accuracy"
    cv: Any = 5
    max_columns: int = 200
    max_rows: int | str | None = "auto"
    n_jobs: int | None = None

    def _most_rows(self, n_columns: int) -> int | None:
        n_columns = min(n_columns, check_whole(self.max_columns, "max_columns", most=MAX_COLUMNS))
        return affordable_rows(self.max_rows, _MOST_TERMS / (n_columns * (n_columns + 20)))

    def _scorer(self, rows: Dataset) -> Scorer:
        varying = np.flatnonzero([varies(column) for column in rows.table])

        def score(y: np.ndarray) -> np.ndarray:
            labelled = replace(rows, y=y, weights=np.ones(len(y)))
            columns = self._shortlist(labelled, varying)
            self.quality_, *without = self._qualities(labelled, columns)
            self.ratios_ = np.ones(len(rows.table.columns))
            # A quality of zero would make the ratio infinite; half a row's worth stands in for it.
            least = 0.5 / len(y)
            self.ratios_[columns] = max(self.quality_, least) / np.maximum(without, least)
            return self.ratios_ - 1

        return score

    def _shortlist(self, rows: Dataset, columns: np.ndarray) -> np.ndarray:
        if len(columns) <= self.max_columns:
            return columns
        notify("columns_shortlisted", method=self._title, most=self.max_columns, total=len(columns))
        measures = measure_columns(code_table(rows.table).take(columns), rows.y, self.n_jobs)
        best = np.argsort(-measures[MEASURES.index("adjusted")], kind="stable")
        return np.sort(columns[best[: self.max_columns]])

    def _qualities(self, rows: Dataset, columns: np.ndarray) -> np.ndarray:
        """With all the `columns`, and then without each."""
        table = rows.table.select([rows.table.columns[position].name for position in columns])
        rows, everything = replace(rows, table=table), np.arange(len(columns))
        subsets = [everything, *(np.delete(everything, position) for position in everything)]
        found, tested = [], []
        if not isinstance(self.cv, list | tuple):  # the cases of a count may part
            rows = replace(rows, positions=np.arange(rows.n_rows), n_input_rows=rows.n_rows)
        for done, fold in enumerate(make_folds(rows, self.cv, make_seed(self.random_state), True)):
            progress.advance(f"{self._title}, folds", done)
            train, test = map(np.flatnonzero, split(rows, fold))
            train = apart_from(rows, train, test)
            if len(train) and len(test):
                found.append(self._try(rows.take(train), rows.take(test), subsets))
                tested.append(rows.y[test])
        if not found:
            raise InputError("cv gives no split with both training and test rows.")
        return overall(self.quality, np.hstack(found), np.concatenate(tested))

    def _try(self, train: Dataset, test: Dataset, subsets: list[np.ndarray]) -> list[np.ndarray]:
        trial = make_trial(self.classifier, train, test.table)
        priors = np.tile(train.class_totals / train.weights.sum(), (len(test.y), 1))

        def credit(subset: np.ndarray) -> np.ndarray:
            return credits(self.quality, trial(subset) if len(subset) else priors, test.y)

        # The user's classifier may not be safe in threads, and may have threads of its own.
        return map_threads(credit, subsets, self.n_jobs if self.classifier is None else 1)
