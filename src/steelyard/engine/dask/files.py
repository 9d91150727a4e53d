"""Files as a Dask table, read by the formats that a sample of them decided."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from steelyard.engine.dask.sizes import row_group_sizes
from steelyard.engine.dask.source import task
from steelyard.errors import InputError, Note, collect_notices, relay, summing_notices
from steelyard.io.folders import Folder, Piece, naming
from steelyard.io.tidying import Formats, apply_formats, whole_labels

PARTITION_BYTES = 128_000_000
_PIECES_SAMPLED, _ROWS_SAMPLED, _CELLS_SAMPLED = 16, 100_000, 10_000_000


def divide(folder: Folder) -> Folder:
    """Large Parquet files as runs of row groups. A text file can only be read from its top."""
    if not folder.is_parquet:
        return folder
    return replace(folder, pieces=[run for piece in folder.pieces for run in _runs(piece)])


def _runs(piece: Piece) -> Iterator[Piece]:
    sizes = np.array(row_group_sizes(piece.path))
    runs = (sizes.cumsum() - sizes) // PARTITION_BYTES
    for run in np.unique(runs):
        yield replace(piece, row_groups=tuple(np.flatnonzero(runs == run).tolist()))


def copy_as_parquet(folder: Folder, scratch: Path) -> Folder:
    """Text files, cell for cell, in a form that can be read by columns and by parts."""
    paths = [scratch / f"{number}.parquet" for number in range(len(folder.pieces))]
    bare = replace(folder, pieces=())
    copies = (task(_copy, bare, *pair)() for pair in zip(folder.pieces, paths, strict=True))
    with summing_notices():
        for notices in dask.compute(*copies):
            relay(notices)
    return replace(folder, pieces=list(map(Piece, paths)), is_parquet=True)


def _copy(folder: Folder, piece: Piece, path: Path) -> list[Note]:
    with collect_notices() as notices, ParquetWriter(path, folder.schema) as writer:
        for batch in folder.read(piece):
            writer.write_table(batch)
    return notices


def read_tops(folder: Folder) -> list[pa.Table]:
    """The first rows of pieces from all along the table, which may be sorted."""
    pieces = folder.pieces[:: math.ceil(len(folder.pieces) / _PIECES_SAMPLED) or 1]
    n_rows = min(_ROWS_SAMPLED, _CELLS_SAMPLED // len(folder.schema)) // max(len(pieces), 1)
    with collect_notices():
        firsts = (next(folder.read(piece), None) for piece in pieces)
        tops = [top.take(np.arange(min(len(top), n_rows + 1))) for top in firsts if top is not None]
    if not tops:
        raise InputError("The files have no rows of data.")
    return tops


def as_dask_table(folder: Folder, formats: Formats, header: pd.DataFrame, target: str) -> Any:
    """The columns of `header`, with a partition for each piece."""
    read = partial(_read_piece, replace(folder, pieces=()), formats, header, target)
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(read, folder.pieces, meta=header, enforce_metadata=False)


def _read_piece(
    folder: Folder,
    formats: Formats,
    header: pd.DataFrame,
    target: str,
    piece: Piece,
    columns: Sequence[str] | None = None,
) -> pd.DataFrame:
    names = list(header.columns if columns is None else columns)
    with collect_notices():  # every pass would repeat them
        batches = list(folder.read(piece, whole=True, names=names))
        if not batches:
            return header[names]
        wanted = replace(formats, columns={name: formats.columns[name] for name in names})
        with naming(piece):
            frame = apply_formats(pa.concat_tables(batches), wanted)
    if target in frame:
        frame[target] = whole_labels(frame[target])
    return frame
