"""Commands on a Dask cluster: when one is used, and how the files reach it."""

from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import typer

from steelyard.cli._inputs import (
    Reading,
    Training,
    Wanted,
    assign_roles,
    files_of,
    pieces_of,
    read_wanted,
    set_aside_identifiers,
)
from steelyard.engine.dask import require_dask
from steelyard.engine.dask.sizes import fit_in_memory
from steelyard.errors import InputError, Note, collect_notices, notify, relay
from steelyard.io.folders import Folder, Piece, open_source
from steelyard.io.streaming import Batch, NewData
from steelyard.io.tidying import Request, decide_formats, tidy
from steelyard.progress import announce
from steelyard.tables.identifiers import keep_columns, kept_columns
from steelyard.tables.outcomes import Outcome
from steelyard.tables.roles import Roles

SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="A Dask cluster to work on, whose workers see the files."),
]
Scored = tuple[pa.Table, dict[str, np.ndarray]]  # with each column's unusual and unknown rows
Score = Callable[[Iterator[Batch]], Generator[Any, None, None]]

_ROWS_TO_JUDGE_A_COLUMN = 1_000


@dataclass(frozen=True, eq=False)
class LargeTraining(Training):
    """A sample of a large table, with the table's `source` and the weight of each class in it."""

    source: Any
    totals: tuple[pd.Series, pd.Series]

    @property
    def outcomes(self) -> tuple[pd.Series, pd.Series | None]:
        return self.totals

    @property
    def given(self) -> tuple[Any, ...]:
        return self.source, None, None, None


def _shared_pieces(data: str) -> list[Piece]:
    if pieces := pieces_of(data):
        return pieces
    raise InputError(f"--scheduler needs files that the workers can open, and {data!r} is none.")


@contextmanager
def training_reader(
    data: str, scheduler: str | None, n_jobs: int | None, event: str | None
) -> Iterator[Callable[..., Training]]:
    """`read_wanted` or, if a cluster is named or needed, its like on that cluster."""
    if scheduler is None and fit_in_memory(files_of(data)):
        yield read_wanted
        return
    pieces = _shared_pieces(data)
    require_dask(
        "--scheduler joins a cluster" if scheduler else "The table is too large for memory"
    )
    from steelyard.engine.dask.connecting import connected

    with ExitStack() as stack:
        scratch = None
        if scheduler is None:
            announce(
                "The table is too large for memory, so it is read in parts by a local cluster."
            )
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix="steelyard-")))
        stack.enter_context(connected(scheduler, n_jobs))
        yield lambda data, reading, wanted: _read_large(pieces, scratch, reading, wanted, event)


def _read_large(
    pieces: list[Piece],
    scratch: Path | None,
    reading: Reading,
    wanted: Wanted,
    event: str | None,
) -> LargeTraining:
    from steelyard.engine.dask import files
    from steelyard.engine.dask.counts import count_partitions
    from steelyard.engine.dask.source import with_roles

    folder = Folder.of(pieces, reading.options)
    if scratch and not folder.is_parquet:
        folder = files.copy_as_parquet(folder, scratch)
    folder, request = files.divide(folder), wanted.request(reading)
    tops = files.read_tops(folder)
    cells = pa.concat_tables(tops)
    notify("formats_from_sample", rows=len(cells))
    frame = tidy(cells, request, folder.separator)
    sample = assign_roles(frame, reading, wanted)
    if len(tops[0]) >= _ROWS_TO_JUDGE_A_COLUMN:  # only unbroken rows can show a row number
        sparing = replace(reading, keep=list(kept_columns(frame)))
        top = set_aside_identifiers(sample.X[: len(tops[0])], sparing, list(frame.columns))
        sample = replace(sample, X=sample.X[top.columns])
    columns = sample.y, sample.weights, sample.groups, sample.exposure
    roles = [None if column is None else column.name for column in columns]
    header = frame[[*sample.X.columns, *filter(None, roles)]][:0]
    formats = decide_formats(cells, request, folder.separator)
    source = with_roles(
        Roles(files.as_dask_table(folder, formats, header, str(sample.y.name)), *roles),
        Outcome(sample.kind, event).written_as(sample.y, sample.exposure),
    )
    keep_columns(source.header, kept_columns(frame))  # Dask drops a frame's marks
    partitions = count_partitions(source)
    classes = pd.Series(partitions.header.classes, name=sample.y.name)
    totals = classes, pd.Series(partitions.totals.sum(axis=0))
    return LargeTraining(**vars(sample), source=source, totals=totals)


def score_batches(
    score: Score, data: str, request: Request, scheduler: str | None, typed: bool = False
) -> Generator[Any, None, None]:
    """On a cluster, workers read and score the pieces, and the results come back in order."""
    if scheduler is None:
        with open_source(data, request.file_options) as opened:
            yield from score(NewData(opened, request, typed).read(opened.batches()))
        return
    pieces = _shared_pieces(data)
    require_dask("--scheduler joins a cluster")
    from steelyard.engine.dask.connecting import connected, in_order
    from steelyard.engine.dask.files import divide

    folder = divide(Folder.of(pieces, request.file_options))
    opened = folder.as_source()
    new = NewData(opened, request, typed)
    with collect_notices():
        next(new.read(opened.batches()))  # the first batch decides the formats for all
    work = partial(_score_piece, score, new, replace(folder, pieces=()))
    with connected(scheduler) as client:
        for tables, notices in in_order(client, work, folder.pieces):
            relay(notices)
            yield from tables


def _score_piece(
    score: Score, new: NewData, folder: Folder, piece: Piece
) -> tuple[list[Any], list[Note]]:
    with collect_notices() as notices:
        return list(score(new.read(folder.read(piece)))), notices
