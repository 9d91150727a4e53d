"""The one place that decides a column's kind."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steelyard.errors import InputError
from steelyard.tables.attributes import attached_codes, attached_notations, with_attributes
from steelyard.tables.columns import BOOLEAN_LEVELS, MISSING, Column, Field, Kind, Table
from steelyard.tables.dates import ISO_DATE, to_days
from steelyard.tables.frames import as_frame, column_names
from steelyard.tables.notation import Notation
from steelyard.tables.singles import widen
from steelyard.threads import map_threads

_KIND_OF_DTYPE = dict.fromkeys("iufm", Kind.NUMBER) | {"b": Kind.BOOLEAN, "M": Kind.DATE}
_KIND_OF_OBJECTS = {
    **dict.fromkeys(("integer", "floating", "mixed-integer-float", "decimal"), Kind.NUMBER),
    **dict.fromkeys(("date", "datetime", "datetime64"), Kind.DATE),
    "boolean": Kind.BOOLEAN,
}
_ROWS_WORTH_THREADS = 50_000
_COLUMNS_WORTH_PARTING = 20


def decide_kind(series: pd.Series) -> Kind:
    """A column's kind, from its dtype or, for Python objects, from what they are."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Kind.ORDERED if dtype.ordered else Kind.CATEGORY
    if _is_arrow(dtype, pa.DictionaryType):
        return Kind.ORDERED if dtype.pyarrow_dtype.ordered else Kind.CATEGORY
    if _is_decimal(dtype):
        return Kind.NUMBER
    if isinstance(dtype, pd.PeriodDtype):
        return Kind.DATE
    if dtype.kind == "c":
        raise InputError(f"Complex data not supported: column {series.name!r}.")
    if dtype.kind in _KIND_OF_DTYPE:
        return _KIND_OF_DTYPE[dtype.kind]
    if pd.api.types.is_object_dtype(dtype):
        return _KIND_OF_OBJECTS.get(pd.api.types.infer_dtype(series, skipna=True), Kind.CATEGORY)
    return Kind.CATEGORY


def _is_arrow(dtype: Any, kind: type) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and isinstance(dtype.pyarrow_dtype, kind)


def _is_decimal(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_decimal(dtype.pyarrow_dtype)


def _is_single(dtype: Any) -> bool:
    return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)) == np.float32


def make_table(data: Any, n_jobs: int | None = 1) -> Table:
    """Typed columns from a pandas, polars, Arrow or NumPy table."""
    if isinstance(data, Table):
        return data
    frame = as_frame(data)
    codes, notations = attached_codes(frame), attached_notations(frame)
    columns = (
        with_attributes(column, codes.get(column.name, ()), notations.get(column.name))
        for column in _make_columns(frame, n_jobs)
    )
    return Table(tuple(columns), len(frame))


def _make_columns(frame: pd.DataFrame, n_jobs: int | None) -> list[Column]:
    names, is_short = column_names(frame), len(frame) < _ROWS_WORTH_THREADS
    plain = set(filter(_is_plain_number, set(frame.dtypes) if is_short else ()))
    is_plain = np.array([dtype in plain for dtype in frame.dtypes.tolist()], bool)
    columns: dict[str, Column] = {}
    if plain and (is_plain.all() or is_plain.sum() > _COLUMNS_WORTH_PARTING):
        # At one stroke: on a short table, a Series for each column is most of the cost.
        numbers = frame if is_plain.all() else frame.iloc[:, is_plain]
        lines = zip(compress(names, is_plain), numbers.to_numpy(np.float64).T, strict=True)
        columns = {name: Column(Field(name, Kind.NUMBER), line) for name, line in lines}
    rest = [(name, frame.iloc[:, n]) for n, name in enumerate(names) if name not in columns]
    made = map_threads(lambda pair: make_column(*pair), rest, 1 if is_short else n_jobs)
    columns |= {column.name: column for column in made}
    return [columns[name] for name in names]


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf" and not _is_single(dtype)


def make_column(name: str, series: pd.Series) -> Column:
    kind = decide_kind(series)
    if kind is Kind.NUMBER:
        unit = "days" if series.dtype.kind == "m" else ""
        notation = Notation(unit, precision="single" if _is_single(series.dtype) else "double")
        return Column(Field(name, kind, notation=notation), to_floats(series))
    if kind is Kind.DATE:
        return Column(Field(name, kind), to_days(series))
    codes, texts = factorize(series)
    if kind is Kind.CATEGORY and (days := _days_of_texts(texts)) is not None:
        return Column(Field(name, Kind.DATE), np.append(days, np.nan)[codes])
    if kind is Kind.BOOLEAN:
        levels: tuple[str, ...] = BOOLEAN_LEVELS
    else:
        present = dict.fromkeys(text for text in texts if text.strip())
        levels = tuple(present if kind is Kind.ORDERED else sorted(present))
    field = Field(name, kind, levels)
    return Column(field, recode(codes, [field.level_codes.get(text, MISSING) for text in texts]))


def to_floats(series: pd.Series, binary: bool = False) -> np.ndarray:
    """Float64 values with NaN for gaps. Durations count in days. For `binary`, see `Notation`."""
    if not binary and _is_single(series.dtype):
        return widen(series.to_numpy(np.float32, na_value=np.nan))
    if not binary and series.dtype == object and np.float32 in map(type, series.to_numpy()):
        series = series.map(lambda cell: float(str(cell)) if type(cell) is np.float32 else cell)
    if _is_decimal(series.dtype):  # Arrow's direct cast is not always the nearest double
        return np.asarray(pa.array(series).cast(pa.string()).cast(pa.float64()))
    if series.dtype.kind == "m":
        series = series / pd.Timedelta(days=1)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return np.asarray(series.values, dtype=np.float64)
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def factorize(series: pd.Series, binary: bool = False) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the distinct values, -1 for a gap, and those values as text."""
    if _is_arrow(series.dtype, pa.DictionaryType):
        series = pa.array(series).to_pandas()
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, distinct = series.array.codes, series.array.categories
        if not series.dtype.ordered:
            codes, distinct = _drop_unused(codes, distinct)
    else:
        try:
            codes, distinct = series.array.factorize()
        except (TypeError, NotImplementedError):
            raise InputError(
                f"Column {series.name!r} holds lists or other nested values. "
                "A cell must be a number, a date or text."
            ) from None
    if _is_single(distinct.dtype):
        distinct = to_floats(pd.Series(distinct), binary)
    return codes, [level_text(value) for value in distinct.tolist()]


def _drop_unused(codes: np.ndarray, distinct: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """pandas does this by sorting, which takes longer than all the rest of typing a column."""
    used = np.bincount(codes.astype(np.intp) + 1, minlength=len(distinct) + 1)[1:] > 0
    return (codes, distinct) if used.all() else (recode(codes, used.cumsum() - 1), distinct[used])


def recode(codes: np.ndarray, new_codes: Iterable[int]) -> np.ndarray:
    """Replace each code by its entry in `new_codes`; gaps stay gaps."""
    return np.array([*new_codes, MISSING], dtype=np.int32).take(codes)


def level_text(value: Any) -> str:
    """A value as a level's name: the same for 7 and 7.0, so that gaps do not rename codes."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return BOOLEAN_LEVELS[int(value)]
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _days_of_texts(texts: list[str]) -> np.ndarray | None:
    """The days that the texts stand for, if every one is an ISO date."""
    if not texts or not all(ISO_DATE.fullmatch(text) for text in texts):
        return None
    try:
        return to_days(pd.Index(texts))
    except ValueError:
        return None
