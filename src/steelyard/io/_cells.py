"""One column of a batch as it was typed, and what the reader has to say about it."""

import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import InputError, Note, listing
from steelyard.io._arrays import Array, as_mask, as_text, holds_any, is_among, matching, text_bytes
from steelyard.tables.limits import MAX_CELL_CHARACTERS
from steelyard.tables.notation import Notation

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """Like `cached_property`, whose lock in Python 3.11 lets only one column work at a time."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value


MISSING_MARKERS = frozenset(
    {"?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "н/д", "Н/Д"}
    | {"NULL", "null", "Null", "NaN", "nan", "NAN", "NaT", "<NA>", r"\N"}
    | {"#N/A", "#NA", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
    | {"#NV", "#Н/Д", "#ДЕЛ/0!", "#ЗНАЧ!"}
)
# Among words these may be levels, as in "+" and "-". Among numbers or dates they are not.
MEASUREMENT_MISSING_MARKERS = MISSING_MARKERS.union(
    {"-", "--", "---", "–", "—", ".", "..", "missing", "Missing", "MISSING"}
)
_SAMPLE = 1_000
_EDGE_ROWS = 5


@dataclass(eq=False)
class Cells:
    """A column's values. Most work is done on the distinct ones, and masks refer to those."""

    name: str
    values: Array
    missing: tuple[str, ...] = ()  # the user's codes for a gap
    first_row: int = 0  # the number of rows in earlier batches
    notation: Notation = field(default_factory=Notation)
    remarks: list[Note] = field(default_factory=list)
    stacked: tuple[str, ...] = ()  # the columns, if `values` are several of them end to end

    @property
    def names(self) -> tuple[str, ...]:
        return self.stacked or (self.name,)

    @lazy
    def rows(self) -> pa.ChunkedArray:
        texts = as_text(self.values)
        return pa.chunked_array([texts]) if isinstance(texts, pa.Array) else texts

    @lazy
    def _tally(self) -> pa.StructArray:
        tally = self.rows.value_counts()
        return tally.filter(tally.field("values").is_valid()) if self.rows.null_count else tally

    @lazy
    def typed(self) -> pa.Array:
        """The distinct texts, as they were typed."""
        return self._tally.field("values")

    @lazy
    def counts(self) -> np.ndarray:
        return self._tally.field("counts").to_numpy()

    @lazy
    def texts(self) -> pa.Array:
        """`typed` without padding, and with each accent joined to its letter."""
        if (pc.max(pc.utf8_length(self.typed)).as_py() or 0) > MAX_CELL_CHARACTERS:
            raise InputError(
                f"Column {self.name!r} has a cell of over {MAX_CELL_CHARACTERS:,} characters, "
                "which is the limit."
            )
        texts = pc.utf8_trim_whitespace(self.typed)
        data = text_bytes(texts).to_pybytes()
        if b"\0" in data:  # the padding of fixed-width exports
            texts = pc.utf8_trim(texts, "\0 ")
        if b"'" in data and (matching(texts, "'[^']*'|") | is_among(texts, MISSING_MARKERS)).all():
            texts = pc.utf8_trim(texts, "' ")
        elif b"'" in data:  # the apostrophe that keeps a spreadsheet from running text
            texts = pc.replace_substring_regex(texts, r"^'([=+\-@])", r"\1")
        if b"\xcc" in data:  # how loose accents start in UTF-8
            texts = pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()])
        return texts

    @lazy
    def has_digits(self) -> bool:
        return holds_any(self.texts, "0123456789")

    def may_match(self, pattern: str) -> bool:
        """Whether many texts may match, judging by a sample. It spares slow work on words."""
        step = max(1, len(self.texts) // _SAMPLE)
        return self.has_digits and matching(self.texts[::step], pattern).mean() > 0.02

    def among(self, texts: Collection[str]) -> np.ndarray:
        return is_among(self.texts, frozenset(texts))

    def marked_missing(self, markers: Collection[str]) -> np.ndarray:
        return self.among({"", *markers, *self.missing})

    def pick(self, mask: np.ndarray, most: int | None = None) -> tuple[str, ...]:
        return tuple(self.texts.filter(mask)[:most].to_pylist())

    def per_row(self, distinct: np.ndarray | pa.Array, is_missing: np.ndarray) -> Array:
        """A value for each row, from one for each distinct text."""
        if is_missing.any() and (marked := is_missing & ~self.among([""])).any():
            self.remark_missing(self.pick(marked, 6), int(self.counts[marked].sum()))
        values = pa.array(distinct) if isinstance(distinct, np.ndarray) else distinct
        if not is_missing.any() and values.equals(self.typed):
            return self.rows
        return pc.if_else(is_missing, None, values).take(pc.index_in(self.rows, self.typed))

    def note(self, **shown: Any) -> None:
        """Add to the column's notation."""
        self.notation = replace(self.notation, **shown)

    def remark(self, code: str, **facts: Any) -> None:
        self.remarks.append(Note(code, **{"columns": self.names} | facts))

    def remark_missing(self, markers: Iterable[str], n_cells: int) -> None:
        self.remark("read_as_missing", examples=markers, cells=n_cells)

    def locate(self, mask: np.ndarray) -> str:
        """The first cell among `mask`, for a message."""
        first = int(np.argmax(mask))
        row = self.first_row + pc.index(self.rows, self.typed[first]).as_py() + 1
        return f"{listing([self.texts[first].as_py()])} in data row {row:,}"

    def layout_hint(self, strays: np.ndarray) -> str:
        """Advice for cells that do not fit their column, if they are all at one end of it."""
        rows = np.flatnonzero(as_mask(pc.is_in(self.rows, self.typed.filter(strays))))
        if self.first_row + rows[-1] < _EDGE_ROWS:
            return " If the row is part of the header, set --skip-rows or --header-row."
        is_last = len(self.rows) - rows[0] <= _EDGE_ROWS
        return " If the row is a note under the table, set --skip-footer." if is_last else ""
