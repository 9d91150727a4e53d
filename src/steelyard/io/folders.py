"""Many files with the same columns, as one table: a folder, or a pattern such as `2024-*.csv`."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from steelyard.errors import InputError, collect_notices, listing
from steelyard.io._words import natural_order
from steelyard.io.options import ReadOptions
from steelyard.io.sources import Readable, Source, is_parquet, open_file, parquet_batches
from steelyard.tables.singles import widen

_SUFFIXES = (".parquet", ".parq", ".pq", ".csv", ".tsv", ".csv.gz", ".tsv.gz")
_BLANK_KEY = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Piece:
    """A file, or some of a Parquet file's row groups.

    `keys` are the columns that folders such as `year=2024` stand for.
    """

    path: Path
    keys: dict[str, str | None] = field(default_factory=dict)
    row_groups: tuple[int, ...] | None = None


def find_pieces(source: Any) -> list[Piece]:
    """The files of a folder or a pattern, in natural order. Empty if `source` is neither."""
    if not isinstance(source, str | Path):
        return []
    path = Path(source).expanduser()
    if path.is_dir():
        from pyarrow.dataset import dataset

        listed = dataset(path, pa.schema([])).files  # without hidden and marker files
        root, found = path, [Path(name) for name in listed if name.lower().endswith(_SUFFIXES)]
    elif not path.exists() and _is_pattern(str(source)):
        root = next(parent for parent in path.parents if not _is_pattern(str(parent)))
        matches = (p.relative_to(root) for p in root.glob(str(path.relative_to(root))))
        found = [root / p for p in matches if not any(part[0] in "._" for part in p.parts)]
    else:
        return []
    files = [p for p in found if p.is_file() and p.stat().st_size]
    if not files:
        raise InputError(f"There is no Parquet or CSV file in {source}.")
    files.sort(key=lambda file: (natural_order(file.relative_to(root).as_posix()), file))
    return [Piece(file.absolute(), _keys(file.relative_to(root))) for file in files]


def _is_pattern(text: str) -> bool:
    return glob.escape(text) != text


def _keys(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part[1:])
    return {unquote(name): None if text == _BLANK_KEY else unquote(text) for name, text in pairs}


@dataclass(frozen=True)
class Folder:
    """Pieces, and the columns that they share. It pickles, so a piece may be read anywhere."""

    pieces: Sequence[Piece]
    options: ReadOptions
    is_parquet: bool
    schema: pa.Schema = None
    separator: str = ""

    @classmethod
    def of(cls, pieces: Sequence[Piece], options: ReadOptions) -> "Folder":
        kinds = {is_parquet(piece.path) for piece in pieces}
        if len(kinds) > 1:
            raise InputError("Only some of the files are Parquet. Give a pattern, as in '*.csv'.")
        folder = cls(pieces, options, kinds.pop())
        with collect_notices():  # they are given when the files are read
            return folder._with_stored_schema() if folder.is_parquet else folder._with_header()

    def _with_stored_schema(self) -> "Folder":
        """Types are widened to suit every file: one may have gaps where another has none."""
        schema = None
        for piece in self.pieces:
            with naming(piece):
                (empty,) = parquet_batches(piece.path, whole=True, row_groups=())
                own = _with_keys(empty, piece).schema
                schema = own if schema is None else _widen(schema, own)
        return replace(self, schema=schema)

    def _with_header(self) -> "Folder":
        for piece in self.pieces:
            with naming(piece), open_file(piece.path, self.options) as one:
                for batch in filter(len, one.read(False)):
                    schema = _with_keys(batch, piece).schema
                    return replace(self, schema=schema, separator=one.separator)
        raise InputError("The files have headers, but no rows of data.")

    def as_source(self) -> Source:
        return Source(
            lambda whole: (batch for piece in self.pieces for batch in self.read(piece, whole)),
            self.separator,
        )

    def read(
        self, piece: Piece, whole: bool = False, names: Sequence[str] | None = None
    ) -> Iterator[pa.Table]:
        """A piece's batches, none empty. Of Parquet, only the columns in `names` are read."""
        wanted = self.schema if names is None else pa.schema(map(self.schema.field, names))
        path, groups = piece.path, piece.row_groups
        part = Source(partial(parquet_batches, path, names=names, row_groups=groups))
        opened = nullcontext(part) if self.is_parquet else open_file(path, self.options)
        with naming(piece), opened as one:
            for batch in filter(len, one.read(whole)):
                batch = _with_keys(batch, piece)
                if not self.is_parquet:
                    _check_names(self.schema.names, batch.column_names)
                yield _cast(batch.select(wanted.names), wanted)


def open_source(source: Readable, options: ReadOptions) -> AbstractContextManager[Source]:
    """Open a folder, a pattern, or one file."""
    if pieces := find_pieces(source):
        return nullcontext(Folder.of(pieces, options).as_source())
    return open_file(source, options)


@contextmanager
def naming(piece: Piece) -> Iterator[None]:
    """Errors say which file they are about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{piece.path}: {error}") from None


def _with_keys(batch: pa.Table, piece: Piece) -> pa.Table:
    for name, text in piece.keys.items():
        if name not in batch.column_names:
            batch = batch.append_column(name, pa.repeat(pa.scalar(text, pa.string()), len(batch)))
    return batch


def _check_names(expected: list[str], names: list[str]) -> None:
    if lacking := [name for name in expected if name not in names]:
        raise InputError(f"It lacks {listing(lacking)}, which the first file has.")
    if extra := [name for name in names if name not in expected]:
        raise InputError(f"It has {listing(extra)}, which the first file lacks.")


def _widen(schema: pa.Schema, other: pa.Schema) -> pa.Schema:
    if schema == other:
        return schema
    _check_names(schema.names, other.names)
    try:
        return pa.unify_schemas([schema, other], promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"Its types differ from the other files'. {error}") from None


def _cast(batch: pa.Table, schema: pa.Schema) -> pa.Table:
    if batch.schema == schema:
        return batch
    for position, (values, wanted) in enumerate(zip(batch.columns, schema, strict=True)):
        if (values.type, wanted.type) == (pa.float32(), pa.float64()):
            doubles = pa.array(widen(values.to_numpy()), from_pandas=True)
            batch = batch.set_column(position, wanted, doubles)
    try:
        return batch.cast(schema).replace_schema_metadata(batch.schema.metadata)
    except pa.ArrowException as error:
        raise InputError(f"Its types differ from the other files'. {error}") from None
