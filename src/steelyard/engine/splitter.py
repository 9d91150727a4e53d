"""The one place that divides rows: into folds, samples and batches.

Classes are spread evenly, groups stay whole, and a count is parted case by case. Copies were
merged before they got here. Usually no row need be listed: the rows of a class are numbered down
the whole table and taken a shuffled round at a time, which each block can do alone.
"""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Protocol

import numpy as np
import pandas as pd

from steelyard.checks import check_whole
from steelyard.errors import InputError
from steelyard.kernels import kernel
from steelyard.tables import Dataset

DEFAULT_FOLDS, MOST_FOLDS = 5, 1_000
MOST_ROWS_SHUFFLED = 20_000
_OFF_THE_EDGES = np.sqrt(2) - 1  # irrational, so that no step ends where two folds meet


class Splittable(Protocol):
    """A `Dataset`, or rows whose outline, a dataset with no columns, has to be fetched."""

    @property
    def n_rows(self) -> int: ...
    @property
    def is_grouped(self) -> bool: ...
    @property
    def is_divisible(self) -> bool: ...
    @property
    def outline(self) -> Dataset: ...


@dataclass(frozen=True, eq=False)
class Fold:
    """It tests one case in `count`. Folds that differ only in `index` test different cases."""

    index: int
    count: float
    seed: int = 0
    scatters: bool = False  # whether each case of a count falls by chance, and not in turn
    listed: np.ndarray | None = None  # (train or test, input rows): how often each row is there


def split(block: Dataset, fold: Fold | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight in training and in testing. `None` trains on everything."""
    if fold is None:
        return block.weights, np.zeros_like(block.weights)
    if fold.listed is not None:
        train, test = fold.listed[:, block.positions] * block.weights
        return train, test
    if fold.scatters:
        shares = np.diff(np.minimum(np.arange(np.ceil(fold.count) + 1) / fold.count, 1))
        test = scatter(block, shares, fold.seed)[fold.index]
    else:
        test = _drawn(block, np.full(block.n_classes, float(fold.count)), fold.index, fold.seed)
    return block.weights - test, test


def part(block: Dataset, fold: Fold, side: int) -> Dataset:
    """The rows that a fold trains on (side 0) or tests (side 1)."""
    return block.weighted(split(block, fold)[side])


def count_folds(cv: Any) -> int:
    """How many random folds `cv` asks for; 0 if it lists its own."""
    if not isinstance(cv, Integral | None):
        return 0
    return DEFAULT_FOLDS if cv is None else check_whole(cv, "cv", 2, MOST_FOLDS)


def make_folds(rows: Splittable, cv: Any, seed: int, shuffled: bool = False) -> tuple[Fold, ...]:
    """From None, a number, a splitter or (train, test) positions. See `random_folds`."""
    if count := count_folds(cv):
        return random_folds(rows, count, seed, shuffled)
    outline = rows.outline
    places = np.arange(outline.n_input_rows)
    if hasattr(cv, "split") and not isinstance(cv, str):
        try:
            places = outline.positions
            cv = list(cv.split(places[:, None], outline.y, outline.units))
        except ValueError as error:
            raise InputError(f"cv cannot split these rows: {error}") from None
    try:
        listed = [_list_rows(outline, places[train], places[test]) for train, test in cv]
    except (TypeError, ValueError, IndexError):
        listed = []
    if not listed:
        raise InputError(
            "cv must be a number of folds, a splitter, or a list of (train, test) row positions."
        )
    return tuple(Fold(index, len(listed), listed=own) for index, own in enumerate(listed))


def random_folds(
    rows: Splittable, count: float, seed: int, shuffled: bool, most: int = MOST_FOLDS
) -> tuple[Fold, ...]:
    """To measure error they must be `shuffled`: even shares of counts would copy the whole."""
    indices = range(min(int(count), most))
    is_small = shuffled and rows.n_rows <= MOST_ROWS_SHUFFLED and not rows.is_divisible
    if not (rows.is_grouped or is_small):
        return tuple(Fold(i, count, seed, shuffled and rows.is_divisible) for i in indices)
    outline = rows.outline
    places = spread_evenly(outline, np.random.default_rng(seed))
    # Equal steps round a circle fall into each fold in turn, as often as its share says.
    folds, at = ((places + _OFF_THE_EDGES) % count).astype(int), outline.positions
    return tuple(
        Fold(index, count, listed=_list_rows(outline, at[folds != index], at[folds == index]))
        for index in indices[: places.max() + 1]
    )


def spread_evenly(rows: Dataset, rng: np.random.Generator) -> np.ndarray:
    """The place of each row's unit, in a random order within the strata of their rarest classes."""
    units = rows.unit_codes if rows.is_grouped else np.arange(rows.n_rows)
    rarity = np.argsort(np.argsort(np.bincount(rows.y), kind="stable"))
    strata = np.full(units.max() + 1, len(rarity))
    np.minimum.at(strata, units, rarity[rows.y])
    return np.argsort(np.lexsort((rng.random(len(strata)), strata)))[units]


def mixed_order(rows: Dataset, rng: np.random.Generator) -> np.ndarray:
    """The rows in a random order in which groups lie together and each class runs end to end."""
    return np.argsort(spread_evenly(rows, rng) * (np.sqrt(5) - 1) / 2 % 1, kind="stable")


def listed_fold(outline: Dataset, trains: np.ndarray, tests: np.ndarray) -> Fold:
    """From whether each row is learned from, and whether it is tested."""
    listed = _list_rows(outline, outline.positions[trains], outline.positions[tests])
    return Fold(0, 1, listed=listed)


def _list_rows(outline: Dataset, *sides: np.ndarray) -> np.ndarray:
    counts = np.array([np.bincount(side, minlength=outline.n_input_rows) for side in sides])
    return counts.astype(np.min_scalar_type(counts.max()))


def testable(rows: Splittable, folds: tuple[Fold, ...]) -> tuple[Fold, ...]:
    """The folds that can measure error: some rows to learn from, and others to test."""
    if folds[0].listed is None:
        return folds
    outline, usable = rows.outline, []
    units, what = outline.unit_codes, "row" if outline.units is None else "group"
    for fold in folds:
        train, test = (units[weights > 0] for weights in split(outline, fold))
        if outline.units is not None and not outline.is_grouped:
            continue
        if np.isin(test, train).any():
            raise InputError(f"cv puts a {what} into both training and testing, which hides error.")
        if len(train) and len(test):
            usable.append(fold)
    if not usable:
        raise InputError(
            f"There are too few {what}s: no fold has some to learn from and some to test."
        )
    return tuple(usable)


def scatter(block: Dataset, shares: Any, seed: int) -> np.ndarray:
    """Each case of a count falls into a part by chance. Shape (parts, rows)."""
    rng = np.random.default_rng([seed, *block.positions[:1].tolist()])
    return rng.multinomial(block.weights.astype(np.int64), shares).T.astype(np.float64)


def batch_numbers(block: Dataset, count: int) -> np.ndarray:
    """Even, random batches of units, which are the same for any seed."""
    rounds, turns = np.divmod(block.positions if block.units is None else block.units, count)
    return (turns + (chance(rounds) * count).astype(int)) % count


def chance(numbers: np.ndarray) -> np.ndarray:
    """Even from 0 to 1, and always the same for a number."""
    return pd.util.hash_array(numbers + 1, categorize=False) / 2.0**64


def draw(block: Dataset, rates: np.ndarray | float) -> Dataset:
    """A random share of each class's rows."""
    if np.min(rates) >= 1:
        return block
    own_rates = np.broadcast_to(rates, block.n_classes)[block.y]
    return block.take(np.flatnonzero(chance(block.positions) < own_rates))


def class_ceiling(class_rows: np.ndarray, most_rows: float) -> float:
    """The most rows of one class in a sample that thins large classes first."""
    ascending = np.sort(class_rows)
    smaller = np.cumsum(ascending) - ascending
    return np.max((most_rows - smaller) / np.arange(len(class_rows), 0, -1))


def thin(block: Dataset, strides: np.ndarray, seed: int) -> Dataset:
    """One row in every `strides[k]` of class `k`."""
    whole = replace(block, case_numbers=None)
    taken = whole.take(_rows_drawn(block.y, np.asarray(block.numbers), strides, seed))
    return replace(taken, numbers=np.asarray(taken.numbers) // strides[taken.y])


def numbered(block: Dataset, rows_before: Any = 0, cases_before: Any = None) -> Dataset:
    """A block that follows so many rows and, if its weights may be divided, cases of each class."""
    start, ones = np.zeros(block.n_classes, np.int64), np.ones(block.n_rows)
    cases = None
    if cases_before is not None:
        cases = _count_up(block.y, block.weights, start + cases_before)
    return replace(block, numbers=_count_up(block.y, ones, start + rows_before), case_numbers=cases)


def _drawn(block: Dataset, counts: np.ndarray, index: int, seed: int) -> np.ndarray:
    if block.numbers is None:
        block = numbered(block, 0, 0 if block.is_divisible else None)
    if block.case_numbers is not None:
        return _count_drawn(block.y, block.case_numbers, block.weights, counts, index, seed)
    numbers, ones = np.asarray(block.numbers), np.ones(block.n_rows)
    return block.weights * _count_drawn(block.y, numbers, ones, counts, index, seed)


@kernel
def _count_up(y: np.ndarray, lengths: np.ndarray, reached: np.ndarray) -> np.ndarray:
    numbers = np.empty(len(y), np.int64)
    for row in range(len(y)):
        numbers[row] = reached[y[row]]
        reached[y[row]] += np.int64(lengths[row])
    return numbers


@kernel
def _count_drawn(
    y: np.ndarray,
    firsts: np.ndarray,
    lengths: np.ndarray,
    counts: np.ndarray,
    index: int,
    seed: int,
) -> np.ndarray:
    """Of each row's run of numbers, how many are drawn. One in each round of `counts[k]` is."""
    drawn = np.zeros(len(y))
    for row in range(len(y)):
        k, count = y[row], counts[y[row]]
        for end in range(2):
            number = firsts[row] + end * np.int64(lengths[row])
            rounds = np.int64(number / count)
            is_past = _number_drawn(rounds, k, count, index, seed) < number
            drawn[row] += (2 * end - 1) * (rounds + is_past)
    return drawn


@kernel
def _rows_drawn(y: np.ndarray, numbers: np.ndarray, strides: np.ndarray, seed: int) -> np.ndarray:
    """The rows that `_count_drawn` gives for whole counts, but with one draw a round."""
    rows, n_drawn = np.empty(len(y), np.int64), 0
    starts, drawn = -strides, np.empty_like(strides)
    for row in range(len(y)):
        k, number = y[row], numbers[row]
        if not 0 <= number - starts[k] < strides[k]:
            rounds = number // strides[k]
            starts[k] = rounds * strides[k]
            drawn[k] = _number_drawn(rounds, k, np.float64(strides[k]), np.int64(0), seed)
        rows[n_drawn] = row
        n_drawn += number == drawn[k]
    return rows[:n_drawn]


@kernel
def _number_drawn(rounds: Any, k: int, count: float, index: Any, seed: int) -> np.int64:
    start, stop = np.int64(np.ceil(rounds * count)), np.int64(np.ceil((rounds + 1) * count))
    mixed = np.uint64((rounds * 1_009 + k) * 1_000_003 + seed + 1)
    for multiplier in (0x3F58476D1CE4E5B9, 0x14D049BB133111EB, 0x1E3779B97F4A7C15):
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(multiplier)
    turn = np.uint32((mixed >> np.uint64(33)) + np.uint64(index)) % np.uint32(stop - start)
    return start + np.int64(turn)
