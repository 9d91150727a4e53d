"""One column of a batch as it was typed, and what the reader has to say about it."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import InputError, counted, listing, notify
from steelyard.tables.arrays import Array, as_text, holds_any, is_among, matching, text_bytes
from steelyard.tables.limits import MAX_CELL_CHARACTERS
from steelyard.tables.notation import Notation
from steelyard.tables.reading.lazy import lazy

GAP_MARKERS = frozenset(
    {"?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "н/д", "Н/Д"}
    | {"NULL", "null", "Null", "NaN", "nan", "NAN", "NaT", "<NA>", r"\N"}
    | {"#N/A", "#NA", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
    | {"#NV", "#Н/Д", "#ДЕЛ/0!", "#ЗНАЧ!"}
)
# Among words these may be levels, as in "+" and "-". Among numbers or dates they are not.
MEASUREMENT_GAP_MARKERS = GAP_MARKERS.union(
    {"-", "--", "---", "–", "—", ".", "..", "missing", "Missing", "MISSING"}
)
_SAMPLE = 1_000


@dataclass(frozen=True)
class Remark:
    """A notice about one column. `wording` may use {columns}, {cells} and {examples}."""

    wording: str
    examples: tuple[str, ...] = ()
    n_cells: int = 0


@dataclass(eq=False)
class Cells:
    """A column's values. Most work is done on the distinct ones, and masks refer to those."""

    name: str
    values: Array
    missing: tuple[str, ...] = ()  # the user's codes for a gap
    first_row: int = 0  # the number of rows in earlier batches
    notation: Notation = field(default_factory=Notation)
    remarks: list[Remark] = field(default_factory=list)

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
        if b"'" in data:  # the apostrophe that keeps a spreadsheet from running text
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

    def gaps(self, markers: Collection[str]) -> np.ndarray:
        return self.among({"", *markers, *self.missing})

    def pick(self, mask: np.ndarray, most: int | None = None) -> tuple[str, ...]:
        return tuple(self.texts.filter(mask)[:most].to_pylist())

    def spread(self, distinct: np.ndarray | pa.Array, gaps: np.ndarray) -> Array:
        """A value for each row, from one for each distinct text."""
        if gaps.any():
            self.remark_gaps(gaps & ~self.among([""]))
        values = pa.array(distinct) if isinstance(distinct, np.ndarray) else distinct
        if not gaps.any() and values.equals(self.typed):
            return self.rows
        return pc.if_else(gaps, None, values).take(pc.index_in(self.rows, self.typed))

    def note(self, **shown: Any) -> None:
        """Add to the column's notation."""
        self.notation = replace(self.notation, **shown)

    def remark(self, wording: str, examples: Iterable[str] = (), n_cells: int = 0) -> None:
        self.remarks.append(Remark(wording, tuple(examples), n_cells))

    def remark_gaps(self, marked: np.ndarray) -> None:
        if marked.any():
            self.remark_missing(self.pick(marked, 6), int(self.counts[marked].sum()))

    def remark_missing(self, markers: Iterable[str], n_cells: int) -> None:
        self.remark("Read {cells} as missing: {examples} in {columns}.", markers, n_cells)

    def locate(self, mask: np.ndarray) -> str:
        """The first cell among `mask`, for a message."""
        first = int(np.argmax(mask))
        row = self.first_row + pc.index(self.rows, self.typed[first]).as_py() + 1
        return f"{listing([self.texts[first].as_py()])} in data row {row:,}"


def notify_remarks(columns: Iterable[Cells]) -> None:
    """One notice for each kind of remark, however many columns it concerns."""
    by_wording: dict[str, list[tuple[str, Remark]]] = defaultdict(list)
    for cells in columns:
        for remark in cells.remarks:
            by_wording[remark.wording].append((cells.name, remark))
    for wording, remarks in by_wording.items():
        names = dict.fromkeys(name for name, _ in remarks)
        examples = dict.fromkeys(text for _, remark in remarks for text in remark.examples)
        n_cells = counted(sum(remark.n_cells for _, remark in remarks), "cell")
        notify(wording.format(columns=listing(names, 8), examples=listing(examples), cells=n_cells))
