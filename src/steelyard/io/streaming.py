"""New data for a model, a batch at a time, however long the file."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import collect_notices
from steelyard.io._arrays import as_text, is_text, try_cast
from steelyard.io.options import match_names
from steelyard.io.sources import Source
from steelyard.io.tidying import Formats, Request, apply_formats, decide_formats, match_fields
from steelyard.tables.attributes import stored_notations
from steelyard.tables.columns import Field, Kind

Batch = tuple[pa.Table, pd.DataFrame]

_LONGEST_PLAIN = 10**15


class NewData:
    """Gives each batch as it was typed, and the columns of it that are requested, as they read.

    With `typed`, the first of the pair has numbers and dates in place of their text, in the
    model's columns and in any other of numbers that would print just as they were typed.
    The first batch decides for all, and the decisions pickle.
    """

    def __init__(self, opened: Source, request: Request, typed: bool) -> None:
        self._request, self._separator = request, opened.separator
        self._types = _types_to_keep(opened, request.fields) if typed else {}
        self._formats: Formats | None = None

    def read(self, batches: Iterable[pa.Table]) -> Iterator[Batch]:
        first_row, ignored = 0, self._request.options.ignore
        for batch in batches:
            self._formats = self._formats or decide_formats(batch, self._request, self._separator)
            frame = apply_formats(batch, self._formats, first_row)
            cells = _with_types(batch, frame, self._types)
            yield cells.drop_columns(match_names(ignored, batch.column_names)), frame
            first_row += len(batch)


def _types_to_keep(source: Source, fields: Sequence[Field]) -> dict[str, pa.DataType]:
    """A Parquet column has one type, so this takes a pass of its own over the file."""
    types: dict[str, pa.DataType | None] = {}
    with collect_notices():
        for batch in source.batches():
            labelled = {name for name, known in stored_notations(batch).items() if known.labels}
            for name, values in zip(batch.column_names, batch.columns, strict=True):
                kind = None if name in labelled else types.get(name, pa.int64())
                if kind and is_text(values) and values.null_count < len(values):
                    types[name] = _widen(kind, as_text(values))
    for name, field in match_fields(fields, list(types)).items():
        measured = pa.timestamp("us") if field.kind is Kind.DATE else types[name] or pa.float64()
        types[name] = None if field.kind.has_levels else measured
    return {name: kind for name, kind in types.items() if kind}


def _widen(kind: pa.DataType, texts: pa.ChunkedArray) -> pa.DataType | None:
    """The type that holds both the earlier batches and this one, or `None` for text."""
    for wider in dict.fromkeys([kind, pa.float64()]):
        if (numbers := try_cast(texts, wider)) is not None:
            is_same = pc.and_(pc.equal(numbers.cast(pa.string()), texts), pc.is_finite(numbers))
            # Longer whole numbers would be rounded in a sheet, or beside a later fraction.
            is_short = pc.less(pc.abs(numbers), _LONGEST_PLAIN)
            return wider if pc.all(pc.and_(is_same, is_short)).as_py() else None
    return None


def _with_types(batch: pa.Table, frame: pd.DataFrame, types: dict[str, pa.DataType]) -> pa.Table:
    columns = dict(zip(batch.column_names, batch.columns, strict=True))
    for name, kind in types.items():
        values = pa.array(frame[name], from_pandas=True) if name in frame else columns[name]
        columns[name] = values.cast(kind)
    return pa.table(columns) if types else batch
