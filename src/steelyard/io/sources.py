"""Any supported file as batches of named columns, told by its content and not by its name."""

import gzip
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pyarrow as pa

from steelyard.errors import InputError
from steelyard.files import PathLike
from steelyard.io._arff import is_arff, read_arff
from steelyard.io._decoding import as_utf8, spool
from steelyard.io._delimited import DelimitedText
from steelyard.io._labelled import read_package, read_stata
from steelyard.io._layout import tidy_names
from steelyard.io._rows import trim
from steelyard.io.options import ReadOptions
from steelyard.tables.dataset import check_width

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

    def batches(self, whole: bool = False) -> Iterator[pa.Table]:
        """One or more batches, none empty. Each call starts from the top."""
        batch = None
        for batch in filter(len, self.read(whole)):
            yield batch
        if batch is None:
            raise InputError("The file has a header, but no rows of data.")


@contextmanager
def open_file(source: Readable, options: ReadOptions) -> Iterator[Source]:
    """Open a path, a file object, or "-" for standard input."""
    with TemporaryDirectory(prefix="steelyard-") as folder:
        path = _as_plain_file(source, Path(folder))
        is_dta = str(getattr(source, "name", source)).lower().endswith((".dta", ".dta.gz"))
        yield _open_by_content(path, options, Path(folder), is_dta)


def _open_by_content(path: Path, options: ReadOptions, folder: Path, is_dta: bool) -> Source:
    """Only sheets and delimited text may have been laid out by a person, and need trimming."""
    start = _first_bytes(path)
    if is_parquet(path):
        return Source(partial(parquet_batches, path))
    if found := next((kind for sign, kind in _SIGNATURES.items() if re.match(sign, start)), None):
        with _damage_named(found[0]):
            table = read_package(path, *found, options.encoding)
    elif start.startswith(b"<stata_dta>") or is_dta:
        with _damage_named("Stata"):
            table = read_stata(path)
    elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from steelyard.io._workbooks import read_sheet

        with _damage_named("a workbook"):
            sheet, layout = read_sheet(path, options)
        return Source(lambda whole: trim([sheet], layout, options))
    elif options.sheet is not None:
        raise InputError("The file is no workbook, so it has no sheets to choose from.")
    elif is_arff(path := as_utf8(path, options.encoding, folder / "decoded")):
        with _damage_named("ARFF"):
            table = read_arff(path)
    else:
        text = DelimitedText(path, options)
        return Source(lambda whole: trim(text.batches(whole), text.layout, options), text.separator)
    return Source(lambda whole: [table])


def is_parquet(path: Path) -> bool:
    return _first_bytes(path).startswith(b"PAR1")


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    # In nanoseconds, Spark's dates after 2262 would wrap round.
    with _damage_named("Parquet"), ParquetFile(path, coerce_int96_timestamp_unit="us") as file:
        yield file


def parquet_batches(
    path: Path,
    whole: bool,
    names: Sequence[str] | None = None,
    row_groups: Sequence[int] | None = None,
) -> Iterator[pa.Table]:
    """Under tidied names. An index is no column. Given `names`, others may be left unread."""
    with open_parquet(path) as file:
        stored = file.schema_arrow.names
        check_width(len(stored))
        kept = [n for n, name in enumerate(stored) if not name.startswith("__index_level_")]
        columns = dict(zip(tidy_names([stored[position] for position in kept]), kept, strict=True))
        n_rows, wanted = max(1, _BATCH_CELLS // len(stored)), None
        chosen = [name for name in names or () if name in columns]
        if chosen and len(set(stored)) == len(stored):
            wanted = [stored[columns[name]] for name in chosen]
            columns = {name: position for position, name in enumerate(chosen)}
        groups = range(file.num_row_groups) if row_groups is None else row_groups
        if not groups:  # older Arrow fails to read none
            batches = [file.schema_arrow.empty_table().select(wanted or range(len(stored)))]
        elif whole:
            batches = [file.read_row_groups(groups, wanted)]
        else:
            batches = file.iter_batches(n_rows, groups, wanted)
        for batch in batches:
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
        path = spool(sys.stdin.buffer if source == "-" else source, folder / "stream")
    elif not (path := Path(source).expanduser()).exists():
        raise InputError(f"There is no file {path}.")
    elif not path.is_file():
        with path.open("rb") as pipe:
            path = spool(pipe, folder / "stream")
    if _first_bytes(path).startswith(b"\x1f\x8b"):
        with _damage_named("gzip"), gzip.open(path) as packed:
            return spool(packed, folder / "unpacked")
    return path
