"""The short columns of a wide table, in groups whose members are sure to be read alike.

A column's fixed cost dwarfs that of its cells, so each group is read end to end as one column.
A column that could be read otherwise on its own joins no group.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.io._arrays import as_mask, is_among, matching
from steelyard.io._calendars import Calendar
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS, MISSING_MARKERS, Cells
from steelyard.io._numerals import Numerals
from steelyard.io._plain import SURELY_DECIMAL
from steelyard.io._words import NO_PLACES, TRUTHS, spelling_groups
from steelyard.tables.limits import MAX_CELL_CHARACTERS

FEWEST_COLUMNS, MOST_ROWS = 100, 1_000
_WHOLE = r"-?(0|[1-9]\d{0,14})"
_POWER = r"([eE][+-]?\d\d?)?"


def stack_columns(columns: Mapping[str, pa.ChunkedArray]) -> list[Cells]:
    """The groups, each as one column."""
    by_type = defaultdict(list)
    for name, values in columns.items():
        by_type[values.type].append(name)
    stacks = []
    for kind in by_type.keys() & {pa.string(), pa.float64(), pa.float32(), pa.int64()}:
        names = np.array(by_type[kind], object)
        cells = pa.concat_arrays([chunk for name in names for chunk in columns[name].chunks])
        has_gap = _by_column(as_mask(cells.is_null()), len(names))
        keys = _text_keys(cells, len(names)) if kind == pa.string() else 1 + has_gap
        for chosen in (keys == key for key in np.unique(keys[keys > 0])):
            values = pa.chunked_array([cells.filter(chosen.repeat(len(cells) // len(names)))])
            stacks.append(Cells(names[chosen][0], values, stacked=tuple(names[chosen])))
    return stacks


def _by_column(mask: np.ndarray, n_columns: int) -> np.ndarray:
    """Whether each column has any of these cells."""
    return np.asarray(mask.reshape(n_columns, -1).any(axis=1))


def _text_keys(cells: pa.Array, n_columns: int) -> np.ndarray:
    """For each column, a number that it shares with those like it, or 0."""
    is_marker = is_among(cells, MEASUREMENT_MISSING_MARKERS)
    is_gap = is_marker | as_mask(cells.is_null())
    has_marker, has_gap = _by_column(is_marker, n_columns), _by_column(is_gap, n_columns)
    # With a line for each cell, one match judges a whole column.
    ends = np.append(0, np.sum(~is_gap.reshape(n_columns, -1), axis=1).cumsum()).astype(np.int32)
    pages = pc.binary_join(pa.ListArray.from_arrays(ends, cells.filter(~is_gap)), "\n")
    sizes = np.asarray(pc.binary_length(pages))
    is_tame = (sizes > 0) & (sizes < MAX_CELL_CHARACTERS)  # and no cell has a line break
    is_tame &= np.asarray(pc.count_substring(pages, "\n")) < np.diff(ends)
    kinds = _number_kinds(pages) * is_tame
    if (rest := is_tame & (kinds == 0)).any():
        words = cells.filter(np.repeat(rest, len(cells) // n_columns))
        kinds[rest] = _word_kinds(words, has_marker[rest])
    return (3 * kinds + has_gap + has_marker) * (kinds > 0)


def _number_kinds(pages: pa.Array) -> np.ndarray:
    """1 for whole numbers, 2 for such as 1.234, 3 and 4 for sure decimal points and commas."""

    def only(cell: str) -> np.ndarray:
        return matching(pages, rf"({cell})(\n({cell}))*")

    is_sure = as_mask(pc.match_substring_regex(pages, f"(?m)^({SURELY_DECIMAL})$"))
    may_be_choices = only(r"[1-9]\d?(,[1-9]\d?)?")
    kinds = [
        only(_WHOLE),
        only(rf"{_WHOLE}|-?[1-9]\d?\d?\.\d\d\d"),
        only(rf"{_WHOLE}(\.\d+)?{_POWER}") & is_sure,
        only(rf"{_WHOLE}(,\d+)?{_POWER}") & is_sure & ~may_be_choices,
    ]
    return np.select(kinds, [1, 2, 3, 4])


def _word_kinds(words: pa.Array, has_marker: np.ndarray) -> np.ndarray:
    """5 for true and false, 6 for levels that need no tidying."""
    cells = Cells("", words)
    rows = np.asarray(pc.index_in(words, cells.typed).fill_null(-1))

    def has(distinct: np.ndarray) -> np.ndarray:
        return _by_column(np.append(distinct, False)[rows], len(has_marker))

    filled = ~cells.among(MISSING_MARKERS)
    spellings = pd.Series(spelling_groups(cells.texts))[np.argsort(-cells.counts)]
    is_slip = spellings.duplicated().sort_index().to_numpy()  # all but the commonest spelling
    is_odd = filled & (is_slip | cells.among(MEASUREMENT_MISSING_MARKERS))
    is_odd |= as_mask(pc.not_equal(cells.texts, cells.typed))
    is_odd |= matching(cells.typed, r"(?s)'.*|\d{4}-.*|[\d,]*")  # quotes, ISO dates, choices
    if cells.has_digits:
        is_odd |= Numerals(cells).fits | Calendar(cells).fits
    places = matching(cells.texts, "[A-Z]{2}") & ~cells.among(NO_PLACES) & filled  # NA may be one
    is_clean = ~has(is_odd) & ~(has(places) & has_marker)
    return np.where(has(filled & ~cells.among(TRUTHS)), 6, 5) * is_clean
