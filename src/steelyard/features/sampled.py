"""Rankers that work on a plain sample of rows, and can score it again under other labels."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from steelyard.checks import check_whole
from steelyard.features.base import Ranker
from steelyard.features.sampling import MOST_ROWS, make_rng, sample_rows, shuffled_order
from steelyard.tables import Dataset

Scorer = Callable[[np.ndarray], np.ndarray]


def affordable_rows(max_rows: Any, pairs: float, least: int = 300) -> int | None:
    """The user's `max_rows`, where "auto" is as many rows as make that many pairs."""
    if max_rows == "auto":
        return max(least, int(pairs**0.5))
    return check_whole(max_rows, "max_rows", 2, MOST_ROWS, also=["auto", None])


def has_drawn_copies(sample: Dataset) -> bool:
    """Whether one case was drawn twice. Labels must then be shuffled first, and rows drawn anew."""
    return sample.units is not None and not np.diff(sample.positions).all()


class SampledRanker(Ranker):
    """A subclass writes `_scorer`, and `_most_rows` if its work grows faster than the rows."""

    _title: ClassVar[str]
    _heeds_class_weights: ClassVar[bool] = True
    random_state: Any

    def _most_rows(self, n_columns: int) -> int | None:
        return None

    def _scorer(self, rows: Dataset) -> Scorer:
        """Do what does not depend on the labels; the result takes `rows.y` in any order."""
        raise NotImplementedError

    def _sample(self, dataset: Dataset) -> Dataset:
        most, keep_rare = self._most_rows(len(dataset.table.columns)), self._heeds_class_weights
        return sample_rows(dataset, most, self.random_state, self._title, keep_rare)

    def _score(self, dataset: Dataset) -> np.ndarray:
        rows = self._sample(dataset)
        if rows.n_classes < 2:
            return np.zeros(len(rows.table.columns))
        return self._scorer(rows)(rows.y)

    def _shuffle_forever(self, dataset: Dataset, random_state: Any) -> Iterator[np.ndarray]:
        rows, rng = self._sample(dataset), make_rng(random_state)
        if has_drawn_copies(rows):
            yield from super()._shuffle_forever(dataset, random_state)
        score = self._scorer(rows)
        while True:
            yield score(rows.y[shuffled_order(rows, rng)])
