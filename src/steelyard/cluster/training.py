"""A Dask table as `TrainingRows`. A raw partition lives only as long as the task that reads it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import dask
import numpy as np

from steelyard import progress
from steelyard.cluster.census import Census
from steelyard.cluster.fields import have_one_kind, join_fields
from steelyard.cluster.rows import FEW_BLOCKS, add_up, count_workers, hold
from steelyard.cluster.source import task
from steelyard.errors import collect_notices, notify
from steelyard.induction.blocks import Block, Fold, sample_block
from steelyard.induction.rows import Rows, add
from steelyard.induction.training import ROWS_PER_BLOCK, TrainingRows, sample_strides
from steelyard.knowledge.remembering import Extremes
from steelyard.tables import Column, Dataset, Field, Kind, Table, conform_table, make_table
from steelyard.tables.copies import screened_rows
from steelyard.tables.dataset import check_finite
from steelyard.tables.kinds import factorize


@dataclass(frozen=True, eq=False)
class StreamedRows:
    """`Rows` that are read again for each request. Only the columns of `fields` are."""

    census: Census
    fields: tuple[Field, ...]
    listed: np.ndarray | None = None
    n_jobs: int | None = None

    def map(self, change: Callable[..., Any], *arguments: Any) -> Rows:
        return hold(self._each(change, arguments), self.n_jobs)

    def sum(self, term: Callable[..., Any], *arguments: Any) -> Any:
        return add_up(self._each(term, arguments))

    def _each(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        typed = partial(_work_on_typed, work, arguments, self.fields)
        return self.census.each_block(typed, [field.name for field in self.fields], self.listed)


@dataclass(frozen=True, eq=False)
class SpreadTraining(TrainingRows):
    """`drawn` holds samples, by size, that were taken while the columns were being typed."""

    rows: StreamedRows
    drawn: dict[int, TrainingRows]
    surveyed: dict[str, Extremes]

    def sample(self, most_rows: int, seed: int = 0) -> TrainingRows:
        if seed == 0 and most_rows in self.drawn:
            return self.drawn[most_rows]
        return self._over(self.rows).sample(most_rows, seed)

    def rows_with(self, fields: Sequence[Field]) -> Rows:
        return replace(self.rows, fields=tuple(fields))

    def extremes(self, fields: Sequence[Field]) -> list[Extremes]:
        return [self.surveyed[field.name] for field in fields]

    def _over(self, rows: Rows) -> TrainingRows:
        counts = (self.class_rows, self.class_totals)
        return TrainingRows(rows, self.fields, self.classes, self.target, *counts, self.folds)


class _Survey(NamedTuple):
    """What a partition says of the columns, and how many rows it gave to each sample."""

    fields: tuple[Field, ...]
    is_filled: list[bool]
    notices: list[str]
    n_sampled: list[int]
    extremes: list[Extremes]
    screened: tuple[Any, np.ndarray]  # raw rows and their classes, of `copies.screened_rows`


def spread_training(
    census: Census,
    folds: tuple[Fold, ...],
    listed: np.ndarray | None,
    sample_sizes: Sequence[int],
    inspect: Callable[[Table], None],
    n_jobs: int | None,
) -> tuple[TrainingRows, Dataset]:
    """Type the columns and draw the samples that a learner will ask for, in one pass.

    `inspect` sees each partition. Its notices about the largest one are passed on. Also returns
    the sample in which to look for identifiers and copies.
    """
    class_rows = census.rows.sum(axis=0)
    is_small = class_rows.sum() <= max(sample_sizes)
    sizes = [] if is_small else list(dict.fromkeys(sample_sizes))
    # The arguments of `sample_block`, seeded as in `TrainingRows.sample`. None keeps every row.
    plans: list[Any] = [(sample_strides(class_rows, size), size) for size in sizes] or [None]
    progress.announce("Reading the table.")
    work = partial(_survey_block, plans, inspect, int(class_rows.sum()))
    found = dask.persist(*census.each_block(work, census.source.names, listed))
    surveys: tuple[_Survey, ...] = dask.compute(*map(task(_pick, 0), found))
    for notice in surveys[np.argmax(list(filter(None, census.rows.sum(axis=1))))].notices:
        notify(notice)
    fields = _settle_fields(surveys, census)
    streamed = StreamedRows(census, fields, listed, n_jobs)
    described = (fields, census.classes, census.target, class_rows, census.totals.sum(axis=0))
    extremes = reduce(add, (survey.extremes for survey in surveys))
    whole = SpreadTraining(
        streamed, *described, folds, {}, dict(zip(census.source.names, extremes, strict=True))
    )
    frames, ys = zip(*(survey.screened for survey in surveys), strict=True)
    with collect_notices():
        table, y = (
            join_tables([conform_table(frame, fields) for frame in frames]),
            np.concatenate(ys),
        )
    screened = Dataset(table, y, census.classes, np.ones(len(y)), census.target, np.arange(len(y)))
    held = [
        _gather(found, 1 + n, [survey.n_sampled[n] for survey in surveys], fields, n_jobs)
        for n in range(len(plans))
    ]
    if is_small:
        return whole._over(held[0]), screened
    drawn = {size: whole._over(rows).recounted() for size, rows in zip(sizes, held, strict=True)}
    return replace(whole, drawn=drawn), screened


def _pick(position: int, found: tuple[Any, ...]) -> Any:
    return found[position]


def _survey_block(
    plans: list[Any], inspect: Callable[[Table], None], n_rows: int, block: Block
) -> tuple:
    table = make_table(block.table)
    check_finite(table)
    with collect_notices() as notices:
        inspect(table)
    samples = [block if plan is None else sample_block(block, *plan) for plan in plans]
    is_filled = [column.kind is Kind.ORDERED or not column.gaps.all() for column in table]
    rows = screened_rows(int(block.rows_before.sum()), len(block.y), n_rows)
    found = list(map(Extremes.of, table)), (block.table.take(rows), block.y[rows])
    return _Survey(table.fields, is_filled, notices, [len(s.y) for s in samples], *found), *samples


def _settle_fields(surveys: Sequence[_Survey], census: Census) -> tuple[Field, ...]:
    """A partition in which a column is blank has no say in its kind."""
    seen = {
        first.name: [survey.fields[n] for survey in surveys if survey.is_filled[n]] or [first]
        for n, first in enumerate(surveys[0].fields)
    }
    if mixed := [name for name, fields in seen.items() if not have_one_kind(fields)]:
        as_text = dask.compute(*census.each_block(_text_fields, mixed))
        seen |= dict(zip(mixed, map(list, zip(*as_text, strict=True)), strict=True))
    return tuple(map(join_fields, seen.values()))


def _text_fields(block: Block) -> list[Field]:
    frame: Any = block.table
    texts = {name: set(filter(str.strip, factorize(series)[1])) for name, series in frame.items()}
    return [Field(name, Kind.CATEGORY, tuple(sorted(levels))) for name, levels in texts.items()]


def _gather(
    found: Sequence[Any],
    which: int,
    sizes: list[int],
    fields: tuple[Field, ...],
    n_jobs: int | None,
) -> Rows:
    """Join neighbouring pieces of a sample into a few blocks, so that a round is a few tasks."""
    n_blocks = min(math.ceil(sum(sizes) / ROWS_PER_BLOCK), count_workers(n_jobs), FEW_BLOCKS)
    middles = np.cumsum(sizes) - np.divide(sizes, 2)
    blocks: dict[int, list[Any]] = {}
    for piece, size, middle in zip(found, sizes, middles, strict=True):
        if size:
            typed = task(_type_piece, which, fields)(piece)
            blocks.setdefault(int(middle * n_blocks / sum(sizes)), []).append(typed)
    return hold([task(_join_blocks)(*pieces) for pieces in blocks.values()], n_jobs)


def _type_piece(which: int, fields: tuple[Field, ...], found: tuple[Any, ...]) -> Block:
    return _typed(found[which], fields)


def _typed(block: Block, fields: tuple[Field, ...]) -> Block:
    return replace(block, table=conform_table(block.table, fields))


def _work_on_typed(
    work: Callable[..., Any], arguments: tuple[Any, ...], fields: tuple[Field, ...], block: Block
) -> Any:
    return work(_typed(block, fields), *arguments)


def join_tables(tables: Sequence[Table]) -> Table:
    """Tables with the same fields, one under another."""
    columns = (
        Column(pieces[0].field, np.concatenate([piece.values for piece in pieces]))
        for pieces in zip(*tables, strict=True)
    )
    return Table(tuple(columns), sum(table.n_rows for table in tables))


def _join_blocks(*blocks: Block) -> Block:
    """Blocks that follow one another, as one that shares no memory with them."""
    first = blocks[0]
    return Block(
        join_tables([block.table for block in blocks]),
        np.concatenate([block.y for block in blocks]),
        np.concatenate([block.weights for block in blocks]),
        first.rows_before.copy(),
        None if first.weight_before is None else first.weight_before.copy(),
        None if first.listed is None else np.concatenate([b.listed for b in blocks], axis=2),
        None if first.cases is None else np.concatenate([np.asarray(b.cases) for b in blocks]),
    )
