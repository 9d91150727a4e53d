"""The one step that turns a batch of any file format into a frame.

`decide_formats` looks at a batch once; `apply_formats` then serves that batch or any other.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steelyard.errors import InputError, loosely, match_name
from steelyard.io._cells import MISSING_MARKERS, Cells, notify_remarks
from steelyard.io._formats import Conventions, Format, OrText, Survey
from steelyard.io._numerals import plain_codes
from steelyard.io._stacks import FEWEST_COLUMNS, MOST_ROWS, stack_columns
from steelyard.io._words import LevelFormat, decide_text, listed_text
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


@dataclass(frozen=True)
class Formats:
    """Every decision about a file's columns. It pickles, so batches may be tidied anywhere."""

    columns: Mapping[str, Format]
    missing: Mapping[str, tuple[str, ...]]


def tidy(batch: pa.Table, request: Request, separator: str = "") -> pd.DataFrame:
    """Decide on a batch and apply the decisions to it, without reading any cell twice."""
    surveys = _survey(batch, _missing_codes(request, batch), request=request)
    frame = _apply(surveys, _decide(surveys, request, separator), len(batch))
    for name in {_find_target(request, batch.column_names)} & set(frame.columns):
        frame[name] = whole_labels(frame[name])
    return frame


def decide_formats(batch: pa.Table, request: Request, separator: str = "") -> Formats:
    missing = _missing_codes(request, batch)
    return Formats(_decide(_survey(batch, missing, request=request), request, separator), missing)


def apply_formats(batch: pa.Table, formats: Formats, first_row: int = 0) -> pd.DataFrame:
    """A batch as a frame. A cell that does not fit its column's format is an error."""
    return _apply(_survey(batch, formats.missing, first_row), formats.columns, len(batch))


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


def _find_target(request: Request, names: Sequence[str]) -> str | None:
    return None if request.target is None else match_name(request.target, names)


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
    request: Request | None = None,
) -> dict[str, Survey]:
    """Given the `request`, columns about which nothing is known may share a survey."""
    stored, plain = stored_notations(batch), Notation()
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    shared: dict[str, Survey] = {}
    if request and len(columns) >= FEWEST_COLUMNS and len(batch) <= MOST_ROWS:
        known = _named_columns(request, list(columns)) | {n for n in stored if stored[n] != plain}
        unknown = {n: values for n, values in columns.items() if not (n in known or missing[n])}
        for cells in stack_columns(unknown):
            shared |= dict.fromkeys(cells.names, Survey(cells))
    return {
        name: shared.get(name)
        or Survey(Cells(name, values, missing.get(name, ()), first_row, stored.get(name, plain)))
        for name, values in columns.items()
    }


def _named_columns(request: Request, names: list[str]) -> set[str | None]:
    options = request.options
    lists = (options.ignore, options.numbers, options.categories, options.fractions)
    listed = {name for wanted in lists for name in match_names(wanted, names)}
    fields = match_fields(request.fields, names)
    return {*listed, *options.level_orders(names), *fields, _find_target(request, names)}


def _each(work: Callable[[Survey], Any], surveys: Mapping[str, Survey]) -> dict[str, Any]:
    """The result for each column. A survey that several share is worked on once."""
    distinct = list(dict.fromkeys(surveys.values()))
    is_long = distinct and all(len(s.cells.values) >= _ROWS_WORTH_THREADS for s in distinct)
    results = map_threads(work, distinct, pa.cpu_count() if is_long else 1)
    by_survey = dict(zip(distinct, results, strict=True))
    return {name: by_survey[survey] for name, survey in surveys.items()}


def _decide(surveys: dict[str, Survey], request: Request, separator: str) -> dict[str, Format]:
    names, options = list(surveys), request.options
    ignored = set(match_names(options.ignore, names))
    kept = {name: survey for name, survey in surveys.items() if name not in ignored}
    _each(lambda survey: survey.kind, kept)
    conventions = Conventions(set(kept.values()), options, separator)
    declared = _declared_formats(surveys, options, conventions)
    fields = match_fields(request.fields, names)
    target = _find_target(request, names)

    def decide(survey: Survey) -> Format:
        if (name := survey.cells.name) in fields:
            return conventions.decide_known(survey, fields[name], declared.get(name))
        if name in declared:
            return declared[name]
        if name == target:
            return conventions.decide_labels(survey)
        format = conventions.decide(survey)
        return OrText(format) if fields and not request.for_learning else format

    return _each(decide, {n: s for n, s in kept.items() if n in fields or not request.only_fields})


def _declared_formats(
    surveys: dict[str, Survey], options: ReadOptions, conventions: Conventions
) -> dict[str, Format]:
    names = list(surveys)
    numbers, categories = (match_names(w, names) for w in (options.numbers, options.categories))
    orders, fractions = options.level_orders(names), match_names(options.fractions, names)
    formats: dict[str, Format] = {}
    for name in dict.fromkeys([*numbers, *fractions, *categories, *orders]):
        cells, levels = surveys[name].cells, orders.get(name, ())
        cells.remarks.clear()
        if name not in numbers + fractions:
            text = listed_text(cells, levels) if levels else decide_text(cells)
            formats[name] = LevelFormat(text, name in orders, levels)
        elif name in categories or name in orders:
            raise InputError(f"Column {name!r} cannot be read both as numbers and as levels.")
        else:
            format = conventions.numbers(surveys[name], blank_strays=name in numbers)
            formats[name] = replace(format, percent="%", fractions=name in fractions)
    return formats


def _apply(surveys: dict[str, Survey], formats: Mapping[str, Format], n_rows: int) -> pd.DataFrame:
    def apply(survey: Survey) -> dict[str, Any]:
        cells, values = survey.cells, survey.apply(formats[survey.cells.name])
        if cells.notation.fractions and values.dtype.kind not in "iuf":
            cells.note(fractions=False)
        return {name: values[n * n_rows : (n + 1) * n_rows] for n, name in enumerate(cells.names)}

    wanted = {name: surveys[name] for name in formats}
    columns = {name: arrays[name] for name, arrays in _each(apply, wanted).items()}
    notify_remarks(note for s in dict.fromkeys(wanted.values()) for note in s.cells.remarks)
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
