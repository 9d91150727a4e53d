"""One enumeration, which serves every shorter length, fewer features and several levels at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from steelyard import progress
from steelyard.discretize import Discretizer
from steelyard.engine.coding import Codebook
from steelyard.engine.splitter import Fold
from steelyard.engine.training import ROWS_PER_BLOCK
from steelyard.errors import notify
from steelyard.kex import _sizes
from steelyard.kex._counting import CANDIDATES_PER_TASK, count_conjunctions
from steelyard.kex._lattice import NO_RULE, Lattice, candidates, padded
from steelyard.kex.acceptance import Admissible, judge
from steelyard.kex.terms import NO_TERM, CodedRows, Ranking, Terms, make_terms
from steelyard.knowledge import Rule
from steelyard.stats import chi_square_quantile
from steelyard.threads import map_threads, spans

_COUNTS_PER_ROUND = 2**21

Arrays = TypeVar("Arrays", "Lattice", "Accepted")


@dataclass(frozen=True)
class Settings:
    discretizer: Discretizer
    admissible: Admissible
    grouper: Discretizer | None = None  # for columns without an order, if not `discretizer`
    ranking: Ranking | None = None
    frugal: bool = False  # combine only as many top-ranked columns as is quick
    smooth_by_prior: bool = False
    n_jobs: int | None = 1

    def make_terms(self, coded: CodedRows, fold: Fold | None) -> Terms:
        methods = (self.discretizer, self.grouper or self.discretizer)
        return make_terms(coded, fold, *methods, self.admissible.min_support, self.ranking)


class Accepted(NamedTuple):
    """The conjunctions that are rules at one level or more, in order of length."""

    terms: np.ndarray  # (rules, greatest length), padded with NO_TERM
    counts: np.ndarray  # (rules, classes)
    verdicts: np.ndarray  # (rules, levels)
    weights: np.ndarray  # (rules, levels, classes); 0 where not accepted


@dataclass(frozen=True, eq=False)
class Bases:
    """Nested knowledge bases: one for each length, number of features and level."""

    terms: Terms
    base: np.ndarray
    rules: Accepted
    tested: np.ndarray  # frequent conjunctions, by length from 1 and by their worst-ranked column
    narrowed: dict[int, int]  # lengths at which only this many top-ranked columns were combined

    @property
    def lengths(self) -> np.ndarray:
        return np.count_nonzero(self.rules.terms != NO_TERM, axis=1)

    @property
    def features_needed(self) -> np.ndarray:
        """For each rule, how many top-ranked columns it takes to include all of its own."""
        return self.terms.ranks[self.rules.terms.max(axis=1, initial=0)] + 1

    def notify_narrowed(self) -> None:
        for length, n_columns in self.narrowed.items():
            notify("narrowed", length=length, most=n_columns)

    def spell(self, level: int, codebooks: Sequence[Codebook]) -> tuple[Rule, ...]:
        """One level's rules: the shorter first, and then the more frequent."""
        chosen = np.flatnonzero(self.rules.verdicts[:, level])
        terms, counts = self.rules.terms[chosen], self.rules.counts[chosen]
        lengths = self.lengths[chosen]
        # Terms are numbered by rank, but are shown in the order of the table's columns.
        columns = self.terms.columns
        by_column = np.argsort(columns, kind="stable")
        places = np.sort(np.append(np.argsort(by_column), len(columns))[terms], axis=1)
        order = np.lexsort((*places.T[::-1], -counts.sum(axis=1), lengths))
        used = np.unique(places[places < len(columns)]).tolist()
        conditions = {place: self.terms.condition(by_column[place], codebooks) for place in used}
        parts = (places, lengths, self.rules.weights[chosen, level], counts)
        lines = zip(*(part[order].tolist() for part in parts), strict=True)
        return tuple(
            Rule(tuple(conditions[place] for place in row[:length]), weights, covered)
            for row, length, weights, covered in lines
        )


def enumerate_bases(
    coded: CodedRows,
    fold: Fold | None,
    terms: Terms,
    settings: Settings,
    max_length: int,
    alphas: Sequence[float],
    n_features: int | None = None,
) -> Bases:
    """Run KEX on a fold's training rows, with about one round of sums for each length past 1."""
    n_columns = min(n_features or len(terms.index.columns), len(terms.index.columns))
    if settings.frugal:
        by_length = [min(n, n_columns) for n in _sizes.affordable_columns(terms, max_length)]
    else:
        _sizes.check_candidates(terms, max_length, n_columns)
        by_length = [n_columns] * max_length
    search = _Enumeration(coded, fold, terms, settings, alphas, max_length)
    tested = [search.add_length(length, n) for length, n in enumerate(by_length, start=1)]
    by_rank = np.reshape(tested, (max_length, len(terms.index.columns)))
    narrowed = {
        length: n
        for length, n in enumerate(by_length, start=1)
        if terms.index.starts[n] < terms.index.starts[n_columns]
    }
    return Bases(terms, search.base, search.rules, by_rank, narrowed)


class _Enumeration:
    """The frequent conjunctions and the rules so far, which grow by a length at a time."""

    def __init__(
        self,
        coded: CodedRows,
        fold: Fold | None,
        terms: Terms,
        settings: Settings,
        alphas: Sequence[float],
        max_length: int,
    ) -> None:
        self._coded, self._fold, self._terms, self._settings = coded, fold, terms, settings
        self._max_length, self._ranks = max_length, terms.ranks
        # A class may be absent from a fold, and its log-weight must still be finite.
        totals = np.where(terms.class_totals > 0, terms.class_totals, 0.5)
        n_classes, prior = len(totals), totals / totals.sum()
        self.base = np.log(prior)
        self._smoothing = np.full(n_classes, 0.5)
        if settings.smooth_by_prior:
            self._smoothing = prior * n_classes / 2
        self._quantiles = np.array([chi_square_quantile(a, n_classes - 1) for a in alphas])
        self._lattice = Lattice.root(max_length)
        self.rules = Accepted(
            self._lattice.terms[:0],
            np.empty((0, n_classes)),
            np.empty((0, len(alphas)), dtype=bool),
            np.empty((0, len(alphas), n_classes)),
        )

    def add_length(self, length: int, n_columns: int) -> np.ndarray:
        """Test the conjunctions of `length`. Returns their number by worst-ranked column."""
        lattice, rules, n_rules = [self._lattice], [self.rules], len(self.rules.terms)
        tested = np.zeros(len(self._terms.index.columns), np.int64)
        for terms, subsets, counts in self._frequent(length, self._terms.index.starts[n_columns]):
            positions, verdicts, weights = self._judge(counts, subsets)
            accepted = padded(terms[positions], self._max_length)
            rules.append(Accepted(accepted, counts[positions], verdicts, weights))
            if length < self._max_length:
                numbers = np.full(len(terms), NO_RULE, np.int32)
                numbers[positions] = n_rules + np.arange(len(positions))
                links = padded(terms, self._max_length), padded(subsets, self._max_length)
                lattice.append(Lattice(*links, numbers))
            n_rules += len(positions)
            _sizes.check_rules(n_rules, len(self._quantiles) * len(self.base), length)
            tested += np.bincount(self._ranks[terms[:, -1]], minlength=len(tested))
            progress.advance(f"Conjunctions of length {length} tested", tested.sum())
        self._lattice, self.rules = _joined(lattice), _joined(rules)
        return tested

    def _frequent(self, length: int, n_terms: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Batches of terms, subsets and class counts."""
        if length == 1:
            singles = np.arange(n_terms, dtype=np.int32)[:, None]
            if n_terms:
                yield singles, np.zeros_like(singles), self._terms.counts[:n_terms]
            return
        # Several blocks are already shared among the threads.
        n_jobs = self._settings.n_jobs if self._coded.training.n_rows <= ROWS_PER_BLOCK else 1
        batch_size = _COUNTS_PER_ROUND // len(self.base)
        for terms, subsets in candidates(self._lattice, length, self._ranks[:n_terms], batch_size):
            index = self._terms.index
            counts = self._coded.rows.sum(count_conjunctions, self._fold, index, terms, n_jobs)
            frequent = np.flatnonzero(np.einsum("ij->i", counts) >= self._terms.least_support)
            if len(frequent):
                yield tuple(part.take(frequent, axis=0) for part in (terms, subsets, counts))

    def _judge(self, counts: np.ndarray, subsets: np.ndarray) -> list[np.ndarray]:
        allowed = self._settings.admissible.allows(counts, self._terms.class_totals)
        known = (self._lattice.subsets, self._lattice.rules, self.rules.weights)
        constants = (self.base, self._smoothing, self._quantiles)

        def judge_span(span: slice) -> tuple[np.ndarray, ...]:
            positions, *rest = judge(counts[span], allowed[span], subsets[span], *known, *constants)
            return positions + span.start, *rest

        tasks = spans(len(counts), CANDIDATES_PER_TASK)
        results = map_threads(judge_span, tasks, self._settings.n_jobs)
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def _joined(parts: list[Arrays]) -> Arrays:
    return type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))
