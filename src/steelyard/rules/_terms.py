"""Candidate rules as small arrays of codes, and the conditions that they stand for.

A candidate has shape (max_length, 4). Each row is a term `(column, low, high, hole)`, which holds
where `low <= code <= high` and `code != hole`. Terms are sorted; unused rows come last. A graded
term has `hole == GRADED`, and then `low` and `high` are its first and last knot.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from steelyard.engine.coding import MISSING_CODE, Codebook
from steelyard.kernels import kernel
from steelyard.knowledge import Condition, Gap, Graded, Interval, Levels
from steelyard.tables import Kind

TERM = np.int32
COLUMN, LOW, HIGH, HOLE = range(4)
UNUSED = 2**30  # as a column, it sorts last
TOP = 2**16 - 1
NO_HOLE, GRADED = -1, -2
FULL_DEGREE = 255  # degrees are bytes

# How a term leans on its column. Only UPPER with LOWER, or IS_NOT twice, may share a column.
UPPER, LOWER, IS, IS_NOT, KNOWN = range(5)


def make_candidate(terms: Sequence[Sequence[int]] | np.ndarray, max_length: int) -> np.ndarray:
    padding = [(UNUSED, 0, 0, 0)] * (max_length - len(terms))
    return np.array([*sorted(map(tuple, terms)), *padding], TERM)


def terms_of(candidate: np.ndarray) -> list[list[int]]:
    return [term for term in candidate.tolist() if term[COLUMN] != UNUSED]


def to_conditions(
    candidate: np.ndarray, codebooks: Sequence[Codebook], knots: np.ndarray
) -> tuple[Condition, ...]:
    by_column = groupby(terms_of(candidate), key=lambda term: term[COLUMN])
    return tuple(_condition(list(terms), codebooks[j], knots[j]) for j, terms in by_column)


def _condition(terms: list[list[int]], book: Codebook, knots: np.ndarray) -> Condition:
    field, (_, low, high, hole) = book.field, terms[0]
    if hole == GRADED:
        return Graded(field, float(knots[low]), float(knots[high]))
    if high == MISSING_CODE or (low, high, hole) == (1, TOP, NO_HOLE):
        return Gap(field, missing=high == MISSING_CODE)
    if not field.kind.has_order:
        codes = [low] if hole == NO_HOLE else [term[HOLE] for term in terms]
        levels = tuple(field.levels[int(book.values[code - 1])] for code in codes)
        return Levels(field, levels, negated=hole != NO_HOLE)
    if book.values.tolist() == [0, 1] and field.kind is Kind.NUMBER and book.cuts[0] == 1:
        return Interval(field, low - 1.0, low - 1.0, includes_high=True)
    low, high = max(term[LOW] for term in terms), min(term[HIGH] for term in terms)
    lower = float(book.cuts[low - 2]) if low > 1 else None
    return Interval(field, lower, float(book.cuts[high - 1]) if high < TOP else None)


@kernel
def sizes_of(candidates: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(candidates), np.int64)
    for position in range(len(candidates)):
        for at in range(candidates.shape[1]):
            sizes[position] += candidates[position, at, COLUMN] != UNUSED
    return sizes


def are_graded(candidates: np.ndarray) -> np.ndarray:
    return candidates[:, 0, HOLE] == GRADED


@kernel
def required_signs(candidates: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """For each term of each candidate, the sign that a monotone column requires, or 0."""
    signs = np.zeros(candidates.shape[:2], np.int64)
    for position in range(len(candidates)):
        for at in range(candidates.shape[1]):
            term = candidates[position, at]
            if term[HOLE] == GRADED:
                leaning = 1 if term[HIGH] > term[LOW] else -1
            else:
                is_upper = term[LOW] > 1 and term[HIGH] == TOP
                leaning = is_upper - (term[LOW] == 1 and term[HIGH] < TOP)
            if term[COLUMN] != UNUSED:
                signs[position, at] = directions[term[COLUMN]] * leaning
    return signs


def is_cut(book: Codebook) -> bool:
    """Whether a column's terms are bounds. Two levels lean up and down just as a cut does."""
    return book.field.kind.has_order or len(book.values) == 2


def holds_whole_numbers(book: Codebook) -> bool:
    return book.field.kind is Kind.NUMBER and not (book.values % 1).any()


def opposite(term: Sequence[int], book: Codebook) -> list[int]:
    """The term that holds for the other known values. Gaps are the opposite of known values."""
    column, low, high, hole = term
    if hole != NO_HOLE:
        return [column, hole, hole, NO_HOLE]
    if high == TOP:
        return [column, min(low - 1, 1), low - 1, NO_HOLE]
    if is_cut(book) or high == MISSING_CODE:
        return [column, high + 1, TOP, NO_HOLE]
    return [column, 1, TOP, low]


def is_bound(term: Sequence[int], book: Codebook) -> bool:
    """Whether a term compares its column with a cut point."""
    return len(book.cuts) > 0 and term[HOLE] != GRADED and (term[LOW] > 1 or 0 < term[HIGH] < TOP)


def last_code_below(bound: Sequence[int]) -> int:
    return bound[LOW] - 1 if bound[HIGH] == TOP else bound[HIGH]


def with_cut(bound: Sequence[int], last_below: int) -> list[int]:
    low, high = (last_below + 1, TOP) if bound[HIGH] == TOP else (1, last_below)
    return [bound[COLUMN], low, high, NO_HOLE]


def columns_of(candidates: np.ndarray) -> list[int]:
    return sorted(set(candidates[:, :, COLUMN].ravel().tolist()) - {UNUSED})


def count_conditions(candidates: np.ndarray) -> int:
    return int(np.count_nonzero(candidates[:, :, COLUMN] != UNUSED))
