"""Leaving out the rows and columns of a sheet or a text file that are no part of its table."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import InputError, notify
from steelyard.io._arrays import Array, as_mask, as_text, is_text, matching
from steelyard.io._labelled import as_label
from steelyard.io._layout import Layout, is_value
from steelyard.io._numerals import as_unit
from steelyard.io.options import ReadOptions
from steelyard.tables.attributes import pack_notations, stored_notations
from steelyard.tables.notation import Notation

_TOTAL = (
    r"(?i)\s*((grand |sub)?totals?|totale?s?|sum|summe?|suma|gesamt|insgesamt|итого?|всего|сумма)"
    r"\s*(:.*|\(.*)?"
)
_MARKED_NOTE = r"(?s)\s*([#*†(`\x1a].*|.*\pL: .*)"
_NOTE = rf"{_MARKED_NOTE}|\s*\S+ \S+ \S.*"
_FOOTER_ROWS = 30
_ROWS_COMPARED = 1_000


def trim(batches: Iterable[pa.Table], layout: Layout, options: ReadOptions) -> Iterator[pa.Table]:
    """The batches without footer, blank rows, repeated headers and empty unnamed columns."""
    # Under a title, blank rows are part of the design.
    keep_blank_rows = options.keep_cases and not layout.has_title
    names: list[str] = []
    for batch in _without_footer(batches, options, keep_blank_rows):
        names = names or _name_columns(batch)
        if batch.num_columns > 1:  # files that were joined end to end repeat their header
            batch = _drop(batch, _rows_where(batch, _is_name), "repeated_headers")
        batch = _keep_named(batch, names)
        # In a single column, a blank row cannot be told from a gap.
        if not keep_blank_rows and batch.num_columns > 1:
            batch = _drop(batch, _rows_where(batch, _is_blank), "blank_rows")
        yield _with_subheader(batch, layout) if layout.subheader else batch


def _with_subheader(batch: pa.Table, layout: Layout) -> pa.Table:
    """The row under the header gives units or, if it has a phrase for each column, labels."""
    known, cells = dict(stored_notations(batch)), layout.subheader
    are_labels = all(cells) and len(set(cells)) == len(cells) and not any(map(as_unit, cells))
    for name, cell in zip(layout.names, cells, strict=False):
        label = as_label(cell, name) if are_labels and " " in cell else ""
        known[name] = replace(known.get(name, Notation()), unit=as_unit(cell), label=label)
    return batch.replace_schema_metadata(pack_notations(known))


def _is_blank(values: Array, name: str = "") -> np.ndarray:
    is_typed = values.type == pa.string()
    return as_mask(pc.utf8_is_space(values).fill_null(True) if is_typed else values.is_null())


def _rows_where(batch: pa.Table, test: Callable[[Array, str], np.ndarray]) -> np.ndarray:
    """The rows whose every cell passes. Each column is only asked about the rows still in."""
    rows = None
    for n in range(batch.num_columns):
        passed = test(batch[n] if rows is None else batch[n].take(rows), batch.field(n).name)
        rows = np.flatnonzero(passed) if rows is None else rows[passed]
        if not len(rows):
            break
    return np.arange(0) if rows is None else rows


def _is_name(values: Array, name: str) -> np.ndarray:
    if not name:
        return _is_blank(values)
    return as_mask(pc.equal(values, name)) if is_text(values) else np.zeros(len(values), bool)


def _drop(batch: pa.Table, rows: np.ndarray, code: str) -> pa.Table:
    if not len(rows):
        return batch
    notify(code, rows=len(rows))
    return batch.filter(np.isin(np.arange(len(batch)), rows, invert=True))


def _name_columns(batch: pa.Table) -> list[str]:
    """A name for each column, or "" for one that has neither a name nor values."""
    names = batch.column_names
    unnamed = [n for n, name in enumerate(names) if not (name or _is_blank(batch[n]).all())]
    for position in unnamed:
        name = f"column {position + 1}"
        while name in names:
            name += "'"
        names[position] = name
    if unnamed:
        notify("unnamed_columns", columns=(names[n] for n in unnamed))
    return names


def _keep_named(batch: pa.Table, names: list[str]) -> pa.Table:
    if all(names) and names == batch.column_names:
        return batch
    for position, name in enumerate(names):
        if not name and not _is_blank(batch[position]).all():
            raise InputError(f"Column {position + 1} has values far down, but no name. Add one.")
    named = {name: batch[position] for position, name in enumerate(names) if name}
    return pa.table(named, metadata=batch.schema.metadata)


def _without_footer(
    batches: Iterable[pa.Table], options: ReadOptions, keep_blank_rows: bool
) -> Iterator[pa.Table]:
    """Holds back each batch's last rows until it is known that more data follows."""
    held = None
    for batch in batches:
        if held is not None:
            cut = max(0, _n_rows_to_last_filled(held) - (options.skip_footer or _FOOTER_ROWS))
            if cut:
                yield held[:cut]
            batch = pa.concat_tables([held[cut:], batch])
        held = batch
    if held is not None:
        yield _cut_footer(_cut_padding(held, keep_blank_rows), options)


def _n_rows_to_last_filled(batch: pa.Table) -> int:
    if not all(_is_blank(batch[n][-1:]).any() for n in range(batch.num_columns)):
        return len(batch)
    filled = np.delete(np.arange(len(batch)), _rows_where(batch, _is_blank))
    return int(filled.max(initial=-1)) + 1


def _cut_padding(batch: pa.Table, keep_blank_rows: bool) -> pa.Table:
    """Spreadsheets pad a table with runs of blank rows. A single one may be an unknown case."""
    n_rows = _n_rows_to_last_filled(batch)
    if batch.num_columns == 1 or (keep_blank_rows and (n_rows == 0 or n_rows == len(batch) - 1)):
        return batch
    return _drop(batch, np.arange(n_rows, len(batch)), "blank_rows")


def _cut_footer(batch: pa.Table, options: ReadOptions) -> pa.Table:
    if (skip_footer := options.skip_footer) is not None:
        batch = batch[: max(0, len(batch) - skip_footer)]
        return batch[: _n_rows_to_last_filled(batch)] if skip_footer else batch
    labels: list[str] = []
    while len(batch) > 2 and len(labels) < _FOOTER_ROWS and (label := _footer_label(batch, labels)):
        if options.keep_cases and _could_be_case(batch):
            break
        labels.insert(0, label)
        batch = batch[: _n_rows_to_last_filled(batch[:-1])]
    if labels:
        notify("footer", rows=len(labels), examples=labels)
    return batch


def _could_be_case(batch: pa.Table) -> bool:
    """Of a last row that reads as a total or a note: among words, "total" may be one more."""
    position, *others = (n for n, values in enumerate(batch.columns) if not _is_blank(values[-1:]))
    texts = as_text(batch[position][-_FOOTER_ROWS:])
    above = [text.strip() for text in texts[:-1].to_pylist() if text]
    are_numbered = len({text for text in above if re.search(r"\d", text)}) == len(above) >= 5
    if are_numbered or 2 * sum(map(is_value, above)) > len(above):
        return False
    is_apart = len(_rows_where(batch[-4:], _is_blank)) > 0
    return bool(others) or not (is_apart or matching(texts, _MARKED_NOTE)[-1])


def _footer_label(batch: pa.Table, notes_below: list[str]) -> str | None:
    """The first text of the last row, if that row holds totals or a note."""
    if batch.num_columns < 2:
        return None
    first, second = batch[0][-1].as_py(), batch[1][-1].as_py()
    if str(first or "").strip() and second is not None and not re.fullmatch(_TOTAL, str(first)):
        return None  # which spares a look at every column
    cells = {n: values[-1].as_py() for n, values in enumerate(batch.columns)}
    filled = {n: str(cell).strip() for n, cell in cells.items() if str(cell or "").strip()}
    if not filled:
        return None
    position, label = next(iter(filled.items()))
    others = [text for n, text in filled.items() if n != position]
    is_note = not any(cell is not None for n, cell in cells.items() if n != position)
    is_total = all(is_value(text) or not re.search(r"\w", text) for text in others)
    # What is usual in its column is data, whatever it says.
    texts = as_text(batch[position][-_ROWS_COMPARED:])
    if is_total and (totals := matching(texts, _TOTAL))[-1] and not totals[:-3].any():
        return label
    if is_note and position == 0 and not is_value(label):
        notes = matching(texts, rf"{_NOTE}|\pL+ \pL+" if notes_below else _NOTE)
        rest = _is_blank(batch[1][-_ROWS_COMPARED:])
        return label if notes[-1] and not (notes & ~rest).any() else None
    # An indented note: only words, which start under numbers, beside a column that is never blank.
    is_indented = position > 0 and _is_blank(batch[0][-_ROWS_COMPARED:]).sum() == 1
    if is_indented and " " in label and not re.search(r"\d", "".join(filled.values())):
        return label if matching(texts, r"[-\d.,]+").mean() > 0.8 else None
    return None
