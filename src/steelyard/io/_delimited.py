"""CSV and its kin, as batches of text. Arrow reads regular files, and Python the ragged ones."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from steelyard.errors import InputError, listing, notify
from steelyard.io._arrays import holds_any
from steelyard.io._cells import lazy
from steelyard.io._decoding import wrong_encoding
from steelyard.io._layout import could_be_names, find_layout, top_rows
from steelyard.io._separators import choose_separator
from steelyard.io.options import ReadOptions, option
from steelyard.tables.limits import MAX_CELL_CHARACTERS, MAX_LINE_BYTES

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n|\r|\n)', re.IGNORECASE)
_NOT_A_TABLE = re.compile(r'\s*(\[?\s*\{\s*"|<\?xml|<!doctype|<html|<table|%PDF)', re.IGNORECASE)
_TOP_BYTES = 1 << 18
_BLOCK_BYTES = 1 << 21
_BATCH_CELLS = 2_000_000


class DelimitedText:
    """A UTF-8 text file whose separator and header have been found."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        self._path = path
        text, start = _read_top(path, top_rows(options))
        if hint := _SEPARATOR_LINE.match(text):
            text, start = text[hint.end() :], start + len(hint[0].encode())
        self.separator = choose_separator(text, options.separator or (hint and hint[1]))
        padded = r'{0} +"[^"]|[^"]" +({0}|\r|\n)'.format(re.escape(self.separator))
        self._padded_quotes = (' "' in text or '" ' in text) and bool(re.search(padded, text))
        self._is_spaced = spaced = self._padded_quotes or self.separator == " "
        self._reader = partial(csv.reader, delimiter=self.separator, skipinitialspace=spaced)
        rows, starts = self._split_top(text, top_rows(options))
        if options.header_row != 0 and self._has_row_names(rows, text):
            rows[0].insert(0, "")
        self.layout = layout = find_layout(rows, options)
        self._start = start + len(text[: starts[min(layout.first_row, len(rows))]].encode())
        self._names, self._n_named = layout.names, len(layout.names)
        lengths = Counter(len(row) for row in rows[layout.first_row :] if row)
        self._width = max([self._n_named, *(length for length, _ in lengths.most_common(1))])

    def _has_row_names(self, rows: list[list[str]], text: str) -> bool:
        """R writes a name before each row, and nothing above those in the header."""
        below = list(filter(None, rows[1:]))
        if not below or any(len(row) != len(rows[0]) + 1 for row in below):
            return False
        # Unless R's quotes are there, the extra comma may be a decimal one, or the row a title.
        is_likely = self.separator != "," or bool(re.match(r'".*[\r\n]+"', text))
        is_likely = is_likely and (len(rows[0]) > 1 or below[0][0].isdecimal())
        are_names = len({row[0] for row in below}) == len(below) and any(r[-1] for r in below)
        return bool(is_likely and are_names and not could_be_names(below[0], below[1:], []))

    @lazy
    def _has_quotes(self) -> bool:
        """Without quotes, every line end is a row's end, and threads can split the file there."""
        with self._path.open("rb") as file:
            file.seek(self._start)
            return any(b'"' in block for block in iter(lambda: file.read(_TOP_BYTES), b""))

    def _split_top(self, text: str, n_rows: int) -> tuple[list[list[str]], list[int]]:
        lines, rows, starts = io.StringIO(text, newline=""), [], [0]
        reader: Iterator[list[str]] = self._reader(lines, strict=False)
        if '"' not in text and self.separator != " ":  # quicker, which a wide file notices
            bare = (line.rstrip("\r\n") for line in lines)
            reader = (line.split(self.separator) if line else [] for line in bare)
        try:
            for row in islice(reader, n_rows):
                rows.append(row)
                starts.append(lines.tell())
        except csv.Error:
            raise _unclosed(f"Row {len(rows) + 1:,}") from None
        return rows, starts

    def batches(self, whole: bool) -> Iterator[pa.Table]:
        n_read = 0
        if not self._is_spaced and self._width > 1:
            try:
                for batch in self._regular_batches(whole):
                    n_read += len(batch := self._checked(batch))
                    yield batch
                return
            except pa.ArrowInvalid:
                pass  # Python takes over at the first irregular batch, and can say what is wrong.
        rows = self._fitted(islice(self._numbered_rows(), n_read, None))
        blocks = iter(lambda: list(islice(rows, max(1, _BATCH_CELLS // 20 // self._n_named))), [])
        yield from _regroup(map(self._as_table, blocks), whole)

    def _regular_batches(self, whole: bool) -> Iterator[pa.Table]:
        labels = self._names + [""] * (self._width - self._n_named)
        least = 2 * _BLOCK_BYTES if whole else _BLOCK_BYTES
        block_size = min(max(least, self._width * 20_000), 4 * MAX_LINE_BYTES)
        settings = (
            pa.csv.ReadOptions(column_names=labels, block_size=block_size),
            pa.csv.ParseOptions(delimiter=self.separator, newlines_in_values=self._has_quotes),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(labels, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        with (pa.memory_map if whole else pa.OSFile)(str(self._path)) as file:
            file.seek(self._start)
            if whole:
                yield pa.csv.read_csv(file, *settings)
            else:
                with pa.csv.open_csv(file, *settings) as blocks:
                    yield from _regroup((pa.table(block) for block in blocks), whole)

    def _checked(self, batch: pa.Table) -> pa.Table:
        if any(batch[n].null_count < len(batch) for n in range(self._n_named, self._width)):
            raise pa.ArrowInvalid("values beyond the header")
        # Arrow lets an unclosed quote swallow the rows that follow.
        quoted = batch.columns if self._has_quotes else []
        for values in (v for v in quoted if holds_any(v, "\n\r")):
            broken = values.filter(pc.match_substring_regex(values, r"[\n\r]"))
            if pc.max(pc.count_substring(broken, self.separator)).as_py() >= self._width - 1:
                raise pa.ArrowInvalid("a cell that may hold rows")
        return batch.select(range(self._n_named))

    def _numbered_rows(self) -> Iterator[tuple[int, list[str]]]:
        number = 0
        with self._path.open("rb") as file:
            file.seek(self._start)
            lines = io.TextIOWrapper(file, encoding="utf-8", newline="")
            try:
                rows = self._reader(lines, strict=not self._padded_quotes)
                for row in filter(None, rows) if self._width > 1 else _lone_cells(rows):
                    yield (number := number + 1), row
            except csv.Error:
                raise _unclosed(f"Data row {number + 1:,}") from None
            except UnicodeError:
                raise wrong_encoding("UTF-8") from None

    def _fitted(self, rows: Iterable[tuple[int, list[str]]]) -> Iterator[list[str]]:
        """Each row with as many cells as the header. Comments and blank lines are no rows."""
        width, short, n_comments = self._n_named, [], 0
        for number, row in rows:
            if len(row) == width:
                yield row
            elif row[0].startswith("#"):
                n_comments += 1
            elif any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"Data row {number:,} has {len(row):,} cells, but the header has {width:,}: "
                    f"{listing([self.separator.join(row)])}. Put quotes around a cell that holds "
                    f"{self.separator!r}, or set {option('separator')}."
                )
            elif len(row) > 1 or row[0].strip():
                if len(row) < width:
                    short.append(self.separator.join(row)[:61])
                yield (row + [""] * width)[:width]
        if n_comments:
            notify("comments", rows=n_comments)
        if short:
            notify("short_rows", rows=len(short), examples=short[:2])

    def _as_table(self, rows: list[list[str]]) -> pa.Table:
        columns = ([cell or None for cell in cells] for cells in zip(*rows, strict=True))
        return pa.table([pa.array(cells, pa.string()) for cells in columns], names=self._names)


def _lone_cells(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """In a single column, an empty line is a gap, unless nothing follows it."""
    n_empty = 0
    for row in rows:
        if row:
            yield from [[""]] * n_empty
            yield row
        n_empty = 0 if row else n_empty + 1


def _regroup(blocks: Iterable[pa.Table], whole: bool) -> Iterator[pa.Table]:
    """Blocks joined into batches that are worth their overhead, or into one."""
    held: list[pa.Table] = []
    size = 0
    for block in blocks:
        held.append(block)
        size += block.nbytes
        if not whole and size >= 8 * _BATCH_CELLS:
            yield pa.concat_tables(held)
            held, size = [], 0
    if held:
        yield pa.concat_tables(held)


def _unclosed(row: str) -> InputError:
    return InputError(
        f"{row} has an unclosed quote, or a cell past the limit of {MAX_CELL_CHARACTERS:,} "
        'characters. Inside a quoted cell, write " as "".'
    )


def _read_top(path: Path, n_lines: int) -> tuple[str, int]:
    """Whole lines from the top of the file, and the byte at which they start."""
    with path.open("rb") as file:
        top = block = file.read(_TOP_BYTES)
        while block and len(top) <= MAX_LINE_BYTES and max(map(top.count, b"\n\r")) < n_lines:
            top += (block := file.read(len(top)))
        if file.read(1):
            top = top[: max(top.rfind(b"\n"), top.rfind(b"\r")) + 1]
            if not top:
                raise InputError(
                    f"A line is over {MAX_LINE_BYTES // 10**6} MB, which is the limit."
                )
    try:
        text = top.decode("utf-8-sig")
    except UnicodeError:
        raise wrong_encoding("UTF-8") from None
    if _NOT_A_TABLE.match(text) or len(re.findall("[\x00-\x08]", text[:1000])) > 10:
        raise InputError("The file is not a table. Save it as CSV, xlsx or Parquet.")
    return text, len(codecs.BOM_UTF8) if top.startswith(codecs.BOM_UTF8) else 0
