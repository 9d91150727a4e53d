"""New data, read by the fields that a model was trained on."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError, listing, loosely, match_name, notify, suggest_name
from steelyard.tables.attributes import attached_notations
from steelyard.tables.columns import MISSING, TRUTH_CODES, Column, Field, Kind, Table
from steelyard.tables.dates import parse_day, to_days
from steelyard.tables.frames import as_new_frame, column_names, has_names
from steelyard.tables.kinds import decide_kind, factorize, level_text, recode, to_floats
from steelyard.tables.notation import Notation, check_notation
from steelyard.tables.singles import rewiden

_WIDEST_ROW = 200
_PLAIN = Notation()


def conform_table(data: Any, fields: Sequence[Field], inputs: Sequence[str] = ()) -> Table:
    """The columns of `data` that `fields` name, as those fields describe them.

    Columns match by name, and others may be absent or extra. An array has no names, so its
    columns are taken to be `inputs`, all the columns of the training table, in order.
    """
    if isinstance(data, Table):
        return Table(tuple(_conform_column(data[f.name], f) for f in fields), data.n_rows)
    frame = as_new_frame(data)
    positions = _find_columns(frame, fields, inputs or [field.name for field in fields])
    labels = frame.columns.tolist()
    cells = frame.to_numpy()[0] if len(frame) == 1 and len(labels) <= _WIDEST_ROW else None
    columns, notations = [], attached_notations(frame)
    for field, position in zip(fields, positions, strict=True):
        if notation := notations.get(labels[position]):
            check_notation(field.name, notation, field.notation)
        values = None if cells is None else _plain_cell(cells[position], field)
        if values is None:
            values = conform_values(frame[labels[position]], field, notation or _PLAIN)
        columns.append(Column(field, values))
    return Table(tuple(columns), len(frame))


def _plain_cell(cell: Any, field: Field) -> np.ndarray | None:
    """A lone row's cell, if it needs no reading. A Series for it would take longer than scoring."""
    if field.kind is Kind.NUMBER and type(cell) in (float, int, np.float64, np.int64):
        # Taking the row out of the frame may have widened a single-precision value.
        if math.frexp(cell)[0] * 2**24 % 1 == 0 and (cell % 0.25 or abs(cell) > 2**16):
            return None
        return _blank_coded(np.array([cell], np.float64), field)
    if type(cell) is str and cell in field.level_codes:
        return np.array([field.level_codes[cell]], np.int32)
    return None


def _find_columns(frame: pd.DataFrame, fields: Sequence[Field], inputs: Sequence[str]) -> list[int]:
    if has_names(frame):
        names = column_names(frame)
    elif frame.shape[1] == len(inputs):
        names = list(inputs)
    else:
        raise InputError(
            f"X has {frame.shape[1]} features, but the model is expecting {len(inputs)} features "
            "as input. A table with column names needs only the columns that the model uses."
        )
    positions = {name: position for position, name in enumerate(names)}
    # A column that is another training column by its exact name is no misspelling of this one.
    spare = [name for name in names if name not in inputs] if set(inputs) - set(names) else []
    return [positions[f.name if f.name in positions else _respelt(f, spare)] for f in fields]


def _respelt(field: Field, names: list[str]) -> str:
    absent = f"The model needs the column {field.name!r}, which the data lacks."
    try:
        return match_name(field.name, names)
    except InputError:
        raise InputError(absent + suggest_name(field.name, names)) from None


def _conform_column(column: Column, field: Field) -> Column:
    if column.field.notation is not field.notation:
        check_notation(field.name, column.field.notation, field.notation)
    if column.field == field:
        return column
    if column.kind is field.kind and not field.kind.has_levels:
        return Column(field, _blank_coded(column.values, field))
    if not (field.kind.has_levels and column.kind.has_levels):
        raise InputError(f"Column {field.name!r} is a {column.kind}, but was a {field.kind}.")
    known = field.level_codes | dict.fromkeys(field.missing, MISSING)
    levels = _relabel(list(column.field.levels), column.field.notation, field)
    new_codes = [known.get(level, field.unseen) for level in levels]
    return Column(field, recode(column.values, [*new_codes, field.unseen]))


def conform_values(series: pd.Series, field: Field, notation: Notation = _PLAIN) -> np.ndarray:
    """One column's values, written in `notation`, in the form that `Column` describes."""
    if not field.kind.has_levels:
        return _blank_coded(_conform_measures(series, field, notation), field)
    codes, texts = factorize(series, field.notation.precision == "binary")
    texts = _relabel(texts, notation, field)
    if not field.missing:
        return _conform_levels(codes, texts, field)
    codes = _conform_levels(codes, texts, field.with_missing_levels)
    return recode(codes, [*range(field.unseen), *[MISSING] * len(field.missing), field.unseen])


def _relabel(texts: list[str], notation: Notation, field: Field) -> list[str]:
    """Codes or value labels, whichever the file gave, as whichever the model knows."""
    if not (notation.labels or field.notation.labels):
        return texts
    labels, trained = dict(notation.labels), dict(field.notation.labels)
    n_codes = Counter(labels.values())
    codes = {label: code for code, label in labels.items() if n_codes[label] == 1}
    if not field.kind.has_levels:
        return [codes.get(text, text) for text in texts]
    known = {*field.levels, *field.missing}

    def relabel(text: str) -> str:
        if text not in labels and text not in n_codes:
            return text if text in known else trained.get(text, text)
        label = text if text in n_codes else labels[text]
        return codes[label] if label not in known and codes.get(label) in known else label

    return list(map(relabel, texts))


def _blank_coded(values: np.ndarray, field: Field) -> np.ndarray:
    if not field.missing_values:
        return values
    return np.where(np.isin(values, list(field.missing_values.values())), np.nan, values)


def _conform_measures(series: pd.Series, field: Field, notation: Notation) -> np.ndarray:
    kind, precision = decide_kind(series), field.notation.precision
    if kind is field.kind is Kind.DATE:
        return to_days(series)
    if kind is field.kind:
        values = to_floats(series, precision == "binary")
        return rewiden(values) if precision == "single" and series.dtype != np.float32 else values
    codes, texts = factorize(series, precision == "binary")
    texts = _relabel(texts, notation, field)
    return np.array([*(_parse_cell(text, field) for text in texts), np.nan])[codes]


def _parse_cell(text: str, field: Field) -> float:
    text = text.strip()
    try:
        if not text or text in field.missing_words:
            return np.nan
        if field.kind is Kind.DATE:
            return parse_day(text)
        return float({"false": 0, "true": 1}.get(text, text))
    except ValueError:
        raise InputError(
            f"Column {field.name!r} held {field.kind}s in training, but here has {listing([text])}."
        ) from None


def _conform_levels(codes: np.ndarray, texts: list[str], field: Field) -> np.ndarray:
    new_codes = [field.level_codes.get(text, field.unseen) for text in texts]
    strangers = [position for position, code in enumerate(new_codes) if code == field.unseen]
    if strangers:
        match = _level_matcher(field)
        for position in strangers:
            new_codes[position] = match(texts[position])
        rows = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
        _notify_strangers(field, {texts[p]: (new_codes[p], rows[p]) for p in strangers if rows[p]})
    return recode(codes, new_codes)


def _level_matcher(field: Field) -> Callable[[str], int]:
    """Finds the one level that differs from a text only in case, spaces or leading zeros."""
    forms = [_plain_form(level) for level in field.levels]
    n_levels = Counter(forms)
    codes = {form: code for code, form in enumerate(forms) if n_levels[form] == 1}
    if field.kind is Kind.BOOLEAN:
        codes |= {_plain_form(text): code for text, code in TRUTH_CODES.items()}
    return lambda text: codes.get(_plain_form(text), field.unseen) if text.strip() else MISSING


def _plain_form(text: str) -> Hashable:
    form = loosely(text)
    is_code = len(form) < 16 and form.removeprefix("-").replace(".", "", 1).isdecimal()
    return float(form) if is_code else form


def _notify_strangers(field: Field, strangers: dict[str, tuple[int, int]]) -> None:
    unseen = {text: rows for text, (code, rows) in strangers.items() if code == field.unseen}
    respelt = {text: code for text, (code, _) in strangers.items() if 0 <= code < field.unseen}
    if unseen:
        notify("unseen_levels", columns=[field.name], rows=sum(unseen.values()), examples=unseen)
    if respelt and field.kind is not Kind.BOOLEAN:
        levels = (field.levels[code] for code in respelt.values())
        notify("respelt", columns=[field.name], examples=respelt, levels=levels)


def class_field(target: str, classes: Sequence[Any]) -> Field:
    """A target as a field, by which new labels are read as positions among `classes`."""
    kind = Kind.BOOLEAN if isinstance(classes[0], bool) else Kind.CATEGORY
    return Field(target, kind, tuple(map(level_text, classes)))
