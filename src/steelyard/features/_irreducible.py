"""Irreducible tests: minimal sets of columns that tell apart every between-class pair of rows."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from steelyard import progress
from steelyard.checks import check_whole
from steelyard.errors import notify
from steelyard.features._coding import make_coder
from steelyard.features._hitting_sets import (
    HittingSets,
    drop_supersets,
    minimal_hitting_sets,
    sweep,
)
from steelyard.features._pairs import DistinctRows, separates
from steelyard.features.base import Ranker
from steelyard.features.sampling import make_rng
from steelyard.kernels import kernel
from steelyard.tables import Dataset, make_dataset
from steelyard.tables.limits import MAX_COLUMNS

_MOST_COMPARISONS = 2e10
_MOST_WORDS = 1_000_000  # of difference rows that no other absorbs
_MOST_ABSORPTION_STEPS = 300_000_000
_N_ABSORBERS = 256
_PAIRS_PER_BATCH = 1 << 18


class TestList(list[set[str]]):
    """Sets of column names, smallest first, with what is known of the search."""

    __test__ = False  # not a class of unit tests, whatever the name suggests

    complete_to: int | None  # every test up to this size is listed; None if every test is
    n_inseparable: int  # between-class pairs of rows that no column tells apart
    sampled: bool  # whether these are the tests of a sample of the rows


def irreducible_tests(
    X: Any,
    y: Any,
    *,
    max_size: int | None = None,
    max_tests: int = 200_000,
    n_bins: int | str = "auto",
    discretizer: Any = None,
    random_state: Any = 0,
) -> TestList:
    """The minimal sets of columns that tell apart every two rows of different classes.

    Numbers are cut into bins first, and a gap separates nothing. Pairs that nothing separates are
    set aside. If there are over `max_tests`, or the search grows too long, the list is complete up
    to the size `complete_to`. Each of these comes with a notice.
    """
    dataset = make_dataset(X, y)
    rows = DistinctRows.merge(make_coder(dataset, n_bins, discretizer, 1)(dataset.y), dataset.y)
    search = _TestSearch.run(rows, max_size, max_tests, make_rng(random_state))
    search.explain(len(rows.y))
    return search.as_list(dataset.table.names)


@dataclass(eq=False, repr=False)
class IrreducibleTests(Ranker):
    """A column's weight is the share of irreducible tests that hold it.

    The options are those of `irreducible_tests`. If the search gives up before it finds a test, it
    starts again on fewer rows, whose tests are shorter. Row weights do not change which rows
    differ, so they have no effect.

    Attributes
    ----------
    tests_ : the tests.
    """

    max_size: int | None = None
    _: KW_ONLY
    max_tests: int = 200000
    n_bins: int | str = "auto"
    discretizer: Any = None
    random_state: Any = 0

    def _score(self, dataset: Dataset) -> np.ndarray:
        codes = make_coder(dataset, self.n_bins, self.discretizer, 1)(dataset.y)
        rows, rng = DistinctRows.merge(codes, dataset.y), make_rng(self.random_state)
        search = _TestSearch.run(rows, self.max_size, self.max_tests, rng)
        while search.gave_up_empty(self.max_size) and len(search.rows.y) > 4 * dataset.n_classes:
            fewer = _thin(search.rows, len(search.rows.y) // 4, rng)
            search = _TestSearch.run(fewer, self.max_size, self.max_tests, rng)
        search.explain(len(rows.y))
        self._search = search
        found = search.found
        return np.bincount(found.members, minlength=len(codes.sizes)) / max(1, len(found.sizes))

    @property
    def tests_(self) -> TestList:
        return self._search.as_list([field.name for field in self.fields_])


@dataclass(frozen=True, eq=False)
class _TestSearch:
    rows: DistinctRows
    found: HittingSets
    n_inseparable: int

    @classmethod
    def run(
        cls, rows: DistinctRows, max_size: int | None, max_tests: int, rng: np.random.Generator
    ) -> "_TestSearch":
        check_whole(max_tests, "max_tests", most=10_000_000)
        check_whole(max_size, "max_size", most=MAX_COLUMNS, also=[None])
        rows = _thin(rows, int((_MOST_COMPARISONS / (len(rows.values) + 16)) ** 0.5), rng)
        while (differences := _difference_rows(rows)) is None:
            rows = _thin(rows, len(rows.y) // 2, rng)
        family, n_inseparable = differences
        found = minimal_hitting_sets(family, len(rows.values), max_size, max_tests)
        return cls(rows, found, n_inseparable)

    def gave_up_empty(self, max_size: int | None) -> bool:
        return not len(self.found.sizes) and self.found.complete_to not in (None, max_size)

    def explain(self, n_distinct: int) -> None:
        if self.rows.sampled:
            notify("tests_of_sample", most=len(self.rows.y), total=n_distinct)
        if self.n_inseparable:
            notify("inseparable", pairs=self.n_inseparable)
        if (size := self.found.complete_to) is not None:
            notify("tests_cut_short", size=size, total=len(self.found.sizes))

    def as_list(self, names: list[str]) -> TestList:
        members, ends = self.found.members.tolist(), np.cumsum(self.found.sizes).tolist()
        tests = [sorted(members[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
        tests.sort(key=lambda test: (len(test), test))
        listed = TestList({names[column] for column in test} for test in tests)
        listed.complete_to, listed.n_inseparable = self.found.complete_to, self.n_inseparable
        listed.sampled = self.rows.sampled
        return listed


def _thin(rows: DistinctRows, most: int, rng: np.random.Generator) -> DistinctRows:
    """At most `most` of the rows, taken from each class in turn."""
    if len(rows.y) <= most:
        return rows
    turns = rng.random(len(rows.y))
    turns[np.lexsort((turns, rows.y))] = np.arange(len(rows.y)) - np.searchsorted(rows.y, rows.y)
    kept = np.sort(np.argsort(turns, kind="stable")[:most])
    return DistinctRows(rows.values.take(kept, axis=1), rows.y[kept], rows.repeats[kept], True)


def _difference_rows(rows: DistinctRows) -> tuple[np.ndarray, int] | None:
    """The sets of columns in which pairs differ, less most supersets, or None if too many."""
    n_words, first_partner = -(-len(rows.values) // 64), rows.first_partner
    smallest, others = np.empty((0, n_words), np.uint64), []
    n_inseparable, tasks = 0.0, rows.tasks(_PAIRS_PER_BATCH * len(rows.values) // n_words)
    for part in tasks:
        progress.advance("Visiting pairs of rows", part.start, tasks[-1].stop)
        n_pairs = int(np.sum(len(rows.y) - first_partner[part]))
        family = np.empty((len(smallest) + n_pairs, n_words), np.uint64)
        family[: len(smallest)] = smallest
        end, n_alike = _add_differences(
            rows.values, rows.repeats, first_partner, part.start, part.stop, family, len(smallest)
        )
        n_inseparable += n_alike
        family = drop_supersets(family[: sweep(family[:end], _N_ABSORBERS)], _N_ABSORBERS)
        smallest = family[:_N_ABSORBERS]
        others.append(family[_N_ABSORBERS:].copy())
        if sum(other.size for other in others) > _MOST_WORDS:
            return None
    family = np.vstack([smallest, *others])
    return drop_supersets(family, _MOST_ABSORPTION_STEPS // max(1, len(family))), int(n_inseparable)


@kernel
def _add_differences(
    values: np.ndarray,
    repeats: np.ndarray,
    first_partner: np.ndarray,
    start: int,
    stop: int,
    family: np.ndarray,
    end: int,
) -> tuple[int, float]:
    """Append the pairs of rows `start:stop`. Returns the new end and the number of pairs alike."""
    n_alike = 0.0
    for i in range(start, stop):
        first = first_partner[i]
        words = np.zeros((family.shape[1], values.shape[1] - first), np.uint64)
        for column in range(len(values)):
            own, others, word = values[column, i], values[column, first:], words[column // 64]
            for j in range(len(word)):
                word[j] |= np.uint64(separates(own, others[j])) << np.uint64(column % 64)
        for j in range(words.shape[1]):
            differs = False
            for place in range(len(words)):
                family[end, place] = words[place, j]
                differs |= words[place, j] != 0
            end += differs
            if not differs:
                n_alike += repeats[i] * repeats[first + j]
    return end, n_alike
