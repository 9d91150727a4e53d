"""Any supported file as batches of named columns, told by its content and not by its name."""

import gzip
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa

from steelyard.errors import InputError
from steelyard.files import PathLike
from steelyard.io._arff import is_arff, read_arff
from steelyard.io._decoding import as_utf8
from steelyard.io._delimited import DelimitedText
from steelyard.io._labelled import as_label, read_package, read_stata
from steelyard.io._layout import Layout, tidy_names
from steelyard.io._numerals import as_unit
from steelyard.io._rows import trim_batches
from steelyard.io.options import ReadOptions
from steelyard.tables.attributes import pack_notations, stored_notations
from steelyard.tables.dataset import check_width
from steelyard.tables.notation import Notation

Readable = PathLike | IO[Any]

_BATCH_CELLS = 2_000_000
_SIGNATURES = {
    rb"\$FL[23]": ("SPSS", "sav"),
    rb"(?s).{0,200}ASCII SPSS PORT FILE": ("SPSS", "por"),
    rb"HEADER RECORD\*{7}LIB": ("SAS", "xport"),
    rb"\0{12}\xc2\xea\x81\x60": ("SAS", "sas7bdat"),
}


@dataclass(frozen=True)
class Source:
    """An open file. Its cells are text as it was typed, unless the file stores their type."""

    read: Callable[[bool], Iterable[pa.Table]]  # as one batch, or in bounded memory
    separator: str = ""

    def whole(self) -> pa.Table:
        return pa.concat_tables(self.batches(whole=True))

    def batches(self, whole: bool = False) -> Iterator[pa.Table]:
        """One or more batches, none empty. Each call starts from the top."""
        batch = None
        for batch in filter(len, self.read(whole)):
            yield batch
        if batch is None:
            raise InputError("The file has a header, but no rows of data.")


@contextmanager
def open_file(
    source: Readable, options: ReadOptions, keep_blank_rows: bool = False
) -> Iterator[Source]:
    """Open a path, a file object, or "-" for standard input."""
    with TemporaryDirectory(prefix="steelyard-") as folder:
        path = _as_plain_file(source, Path(folder))
        is_dta = str(getattr(source, "name", source)).lower().endswith((".dta", ".dta.gz"))
        yield _open_stored(path, options, is_dta) or _open_typed(
            path, options, Path(folder), keep_blank_rows
        )


def _open_stored(path: Path, options: ReadOptions, is_dta: bool) -> Source | None:
    """A file that a program wrote, with nothing in it but the table."""
    start = _first_bytes(path)
    if is_parquet(path):
        return Source(partial(parquet_batches, path))
    if found := next((kind for sign, kind in _SIGNATURES.items() if re.match(sign, start)), None):
        with _damage_named(found[0]):
            table = read_package(path, *found, options.encoding)
    elif start.startswith(b"<stata_dta>") or is_dta:
        with _damage_named("Stata"):
            table = read_stata(path)
    else:
        return None
    return Source(lambda whole: [table])


def _open_typed(path: Path, options: ReadOptions, folder: Path, keep_blank_rows: bool) -> Source:
    """A file that a person may have laid out."""

    def trim(batches: Iterable[pa.Table], layout: Layout) -> Iterator[pa.Table]:
        for batch in trim_batches(batches, options.skip_footer, keep_blank_rows, layout.has_title):
            yield _with_subheader(batch, layout) if layout.subheader else batch

    if _first_bytes(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from steelyard.io._workbooks import read_sheet

        with _damage_named("a workbook"):
            sheet, layout = read_sheet(path, options)
        return Source(lambda whole: trim([sheet], layout))
    if options.sheet is not None:
        raise InputError("The file is no workbook, so it has no sheets to choose from.")
    if is_arff(path := as_utf8(path, options.encoding, folder / "decoded")):
        with _damage_named("ARFF"):
            table = read_arff(path)
        return Source(lambda whole: [table])
    text = DelimitedText(path, options)
    return Source(lambda whole: trim(text.batches(whole), text.layout), text.separator)


def _with_subheader(batch: pa.Table, layout: Layout) -> pa.Table:
    """The row under the header gives units or, if it has a phrase for each column, labels."""
    known, cells = dict(stored_notations(batch)), layout.subheader
    are_labels = all(cells) and len(set(cells)) == len(cells) and not any(map(as_unit, cells))
    for name, cell in zip(layout.names, cells, strict=False):
        label = as_label(cell, name) if are_labels and " " in cell else ""
        known[name] = replace(known.get(name, Notation()), unit=as_unit(cell), label=label)
    return batch.replace_schema_metadata(pack_notations(known))


def is_parquet(path: Path) -> bool:
    return _first_bytes(path).startswith(b"PAR1")


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, Spark's dates after 2262 would wrap round.
    with _damage_named("Parquet"), ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        yield file


def parquet_columns(file: Any) -> dict[str, int]:
    """The position of each column in the file, under its tidied name. An index is no column."""
    stored = file.schema_arrow.names
    check_width(len(stored))
    kept = [n for n, name in enumerate(stored) if not name.startswith("__index_level_")]
    return dict(zip(tidy_names([stored[position] for position in kept]), kept, strict=True))


def parquet_batches(
    path: Path,
    whole: bool,
    names: Sequence[str] | None = None,
    row_groups: Sequence[int] | None = None,
) -> Iterator[pa.Table]:
    """Given `names`, other columns may be left unread."""
    with open_parquet(path) as file:
        stored, columns, wanted = file.schema_arrow.names, parquet_columns(file), None
        n_rows = max(1, _BATCH_CELLS // len(stored))
        chosen = [name for name in names or () if name in columns]
        if chosen and len(set(stored)) == len(stored):
            wanted = [stored[columns[name]] for name in chosen]
            columns = {name: position for position, name in enumerate(chosen)}
        groups = range(file.num_row_groups) if row_groups is None else row_groups
        for batch in (
            [file.read_row_groups(groups, wanted)]
            if whole
            else file.iter_batches(n_rows, groups, wanted)
        ):
            batch.validate(full=True)
            yield pa.table([batch.column(n) for n in columns.values()], names=list(columns))


@contextmanager
def _damage_named(what: str) -> Iterator[None]:
    """Each library has errors of its own for a damaged file, and documents few of them."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        raise InputError(f"The file cannot be read as {what}: {error}".strip()) from error


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def _as_plain_file(source: Readable, folder: Path) -> Path:
    """A file that can be read twice: streams and compressed files are copied into `folder`."""
    if hasattr(source, "read") or source == "-":
        path = _spool(sys.stdin.buffer if source == "-" else source, folder / "stream")
    elif not (path := Path(source).expanduser()).exists():
        raise InputError(f"There is no file {path}.")
    elif not path.is_file():
        with path.open("rb") as pipe:
            path = _spool(pipe, folder / "stream")
    if _first_bytes(path).startswith(b"\x1f\x8b"):
        with _damage_named("gzip"), gzip.open(path) as packed:
            return _spool(packed, folder / "unpacked")
    return path


def _spool(stream: Any, path: Path) -> Path:
    with path.open("wb") as copy:
        while block := stream.read(1 << 20):
            copy.write(block.encode() if isinstance(block, str) else block)
    return path
