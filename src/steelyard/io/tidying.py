"""The one step that turns a batch of any file format into a frame.

`decide_formats` looks at a batch once; `apply_formats` then serves that batch or any other.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steelyard.errors import InputError, loosely, match_name, merge_notes, relay
from steelyard.io._cells import MISSING_MARKERS, Cells
from steelyard.io._formats import Conventions, Format, Survey
from steelyard.io._numerals import plain_codes
from steelyard.io._stacks import FEWEST_COLUMNS, MOST_ROWS, stack_columns
from steelyard.io._words import declare_levels
from steelyard.io.options import ReadOptions, match_names
from steelyard.tables.attributes import attach_codes, pack_notations, stored_notations
from steelyard.tables.columns import Field
from steelyard.tables.notation import Notation
from steelyard.threads import map_threads

_ROWS_WORTH_THREADS = 20_000
_MOST_SEPARATE_BLOCKS = 50


@dataclass(frozen=True)
class Request:
    """What is known of a file's columns before they are seen."""

    options: ReadOptions
    fields: Sequence[Field] = ()  # a model's, which overrule what the cells look like
    target: str | None = None
    only_fields: bool = False
    for_learning: bool = False  # columns besides the `fields` are then read as for training
    keep_cases: bool = False  # a row stays if it could be a case to score, even a blank one

    @property
    def file_options(self) -> ReadOptions:
        """With a model's levels and missing-value codes as the known words."""
        words = frozenset(word for field in self.fields for word in field.levels + field.missing)
        return replace(self.options, known_words=words, keep_cases=self.keep_cases)


@dataclass(frozen=True)
class Formats:
    """Every decision about a file's columns. It pickles, so batches may be tidied anywhere."""

    columns: Mapping[str, Format]
    missing: Mapping[str, tuple[str, ...]]
    unneeded: set[str]  # by the model: if a cell does not fit, the column stays text


def tidy(batch: pa.Table, request: Request, separator: str = "") -> pd.DataFrame:
    """Decide on a batch and apply the decisions to it, without reading any cell twice."""
    formats, surveys = _decide(batch, request, separator)
    frame = _apply(surveys, formats, len(batch))
    target = None if request.target is None else match_name(request.target, batch.column_names)
    if target in frame:
        frame[target] = whole_labels(frame[target])
    return frame


def decide_formats(batch: pa.Table, request: Request, separator: str = "") -> Formats:
    return _decide(batch, request, separator)[0]


def apply_formats(batch: pa.Table, formats: Formats, first_row: int = 0) -> pd.DataFrame:
    """A batch as a frame. A cell that does not fit its column's format is an error."""
    return _apply(_survey(batch, formats.missing, first_row), formats, len(batch))


def match_fields(fields: Iterable[Field], names: Sequence[str]) -> dict[str, Field]:
    """Each field under its column's name. An absent column is left for the model to report."""
    if not (by_name := {field.name: field for field in fields}):
        return {}
    absent = {loosely(name): by_name[name] for name in by_name.keys() - set(names)}
    matches = {name: by_name.get(name) or absent.get(loosely(name)) for name in names}
    return {name: field for name, field in matches.items() if field}


def _missing_codes(request: Request, batch: pa.Table) -> dict[str, tuple[str, ...]]:
    """Those that the user gives now, and those that the model remembers."""
    names = batch.column_names
    codes = request.options.missing_codes(names)
    for name, notation in stored_notations(batch).items():
        for pair in notation.labels:  # a code and its label are one value
            if set(pair) & set(codes[name]):
                codes[name] += pair
    for name, field in match_fields(request.fields, names).items():
        codes[name] += field.missing
    return codes


def whole_labels(labels: pd.Series) -> pd.Series:
    """A gap must not turn the label 1 into 1.0."""
    if labels.dtype.kind != "f" or not labels.hasnans:
        return labels
    known = labels.dropna()
    return labels.astype("Int64") if ((known % 1 == 0) & (known.abs() < 2**53)).all() else labels


def _survey(
    batch: pa.Table,
    missing: Mapping[str, tuple[str, ...]],
    first_row: int = 0,
    named: set[str | None] | None = None,
) -> dict[str, Survey]:
    """Given the columns that a request `named`, the others may share a survey."""
    stored, plain = stored_notations(batch), Notation()
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    shared: dict[str, Survey] = {}
    if named is not None and len(columns) >= FEWEST_COLUMNS and len(batch) <= MOST_ROWS:
        known = named | {n for n in stored if stored[n] != plain}
        unknown = {n: values for n, values in columns.items() if not (n in known or missing[n])}
        for cells in stack_columns(unknown):
            shared |= dict.fromkeys(cells.names, Survey(cells))
    return {
        name: shared.get(name)
        or Survey(Cells(name, values, missing.get(name, ()), first_row, stored.get(name, plain)))
        for name, values in columns.items()
    }


def _each(work: Callable[[Survey], Any], surveys: Mapping[str, Survey]) -> dict[str, Any]:
    """The result for each column. A survey that several share is worked on once."""
    distinct = list(dict.fromkeys(surveys.values()))
    is_long = distinct and all(len(s.cells.values) >= _ROWS_WORTH_THREADS for s in distinct)
    results = map_threads(work, distinct, pa.cpu_count() if is_long else 1)
    by_survey = dict(zip(distinct, results, strict=True))
    return {name: by_survey[survey] for name, survey in surveys.items()}


def _decide(batch: pa.Table, request: Request, separator: str) -> tuple[Formats, dict[str, Survey]]:
    """The formats, with the surveys that they rest on."""
    names, options, missing = batch.column_names, request.options, _missing_codes(request, batch)
    ignored, fields = set(match_names(options.ignore, names)), match_fields(request.fields, names)
    numbers, fractions = match_names(options.numbers, names), match_names(options.fractions, names)
    orders = options.level_orders(names)
    categories = [*match_names(options.categories, names), *orders]
    target = None if request.target is None else match_name(request.target, names)
    named = {*ignored, *fields, *numbers, *fractions, *categories, target}
    surveys = _survey(batch, missing, named=named)
    kept = {name: survey for name, survey in surveys.items() if name not in ignored}
    _each(lambda survey: survey.kind, kept)
    conventions = Conventions(set(kept.values()), options, separator)

    declared: dict[str, Format] = {}
    for name in numbers + fractions:
        if name in categories:
            raise InputError(f"Column {name!r} cannot be read both as numbers and as levels.")
        surveys[name].cells.remarks.clear()
        format = replace(conventions.numbers(surveys[name]), percent="%")
        declared[name] = replace(format, blank_strays=name in numbers, fractions=name in fractions)
    for name in categories:
        declared[name] = declare_levels(surveys[name].cells, orders.get(name))

    def decide(survey: Survey) -> Format:
        if (name := survey.cells.name) in fields:
            return conventions.decide_known(survey, fields[name], declared.get(name))
        if name in declared:
            return declared[name]
        if name == target:
            return conventions.decide_labels(survey)
        return conventions.decide(survey)

    wanted = {n: survey for n, survey in kept.items() if n in fields or not request.only_fields}
    unneeded = wanted.keys() - named if fields and not request.for_learning else set()
    return Formats(_each(decide, wanted), missing, unneeded), surveys


def _apply(surveys: dict[str, Survey], formats: Formats, n_rows: int) -> pd.DataFrame:
    def apply(survey: Survey) -> dict[str, Any]:
        cells = survey.cells
        values = survey.apply(formats.columns[cells.name], or_text=cells.name in formats.unneeded)
        if cells.notation.fractions and values.dtype.kind not in "iuf":
            cells.note(fractions=False)
        return {name: values[n * n_rows : (n + 1) * n_rows] for n, name in enumerate(cells.names)}

    wanted = {name: surveys[name] for name in formats.columns}
    columns = {name: arrays[name] for name, arrays in _each(apply, wanted).items()}
    remarks = (note for s in dict.fromkeys(wanted.values()) for note in s.cells.remarks)
    relay(merge_notes(remarks, across_columns=True))
    # A copy joins the columns into blocks, without which pandas is slow on a wide frame.
    copy = sum(type(values) is np.ndarray for values in columns.values()) > _MOST_SEPARATE_BLOCKS
    labels = None if columns else pd.Index([], dtype=object)
    frame = pd.DataFrame(columns, index=pd.RangeIndex(n_rows), columns=labels, copy=copy)
    codes = {
        name: plain_codes(missing) if values.dtype.kind in "iuf" else missing
        for name, values in columns.items()
        if (missing := surveys[name].cells.missing + _blanked_labels(surveys[name], values))
    }
    attach_codes(frame, codes)
    frame.attrs |= pack_notations({name: surveys[name].cells.notation for name in columns})
    return frame


def _blanked_labels(survey: Survey, values: Any) -> tuple[str, ...]:
    """A label such as N/A is read as missing, so its bare code must be too."""
    if not (labels := survey.cells.notation.labels) or values.dtype.kind in "iuf":
        return ()
    return tuple(label for _, label in labels if label in MISSING_MARKERS)
