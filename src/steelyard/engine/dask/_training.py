"""A Dask table as `TrainingRows`. A raw partition lives only as long as the task that reads it."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import numpy as np

from steelyard import progress
from steelyard.engine.dask._rows import FEW_BLOCKS, add_up, count_workers, hold
from steelyard.engine.dask._screening import screen
from steelyard.engine.dask.counts import PartitionCounts, count_partitions
from steelyard.engine.dask.source import task, with_roles
from steelyard.engine.rows import Rows, add
from steelyard.engine.training import TrainingRows, count_classes, sample_plan, thin_block
from steelyard.errors import InputError, Note, collect_notices, listing, relay
from steelyard.knowledge.remembering import Extremes
from steelyard.tables import Dataset, Field, Kind, Notation, conform_table, make_table
from steelyard.tables.copies import screened_rows
from steelyard.tables.dataset import check_finite, check_levels
from steelyard.tables.evidence import check_counts_of_cases
from steelyard.tables.frames import has_names
from steelyard.tables.identifiers import notify_identifiers
from steelyard.tables.kinds import factorize
from steelyard.tables.limits import MAX_NUMBER
from steelyard.tables.outcomes import Outcome
from steelyard.tables.roles import Roles
from steelyard.threads import spans


@dataclass(frozen=True, eq=False)
class StreamedRows(Rows):
    """`Rows` that are read again for each request. Only the columns of `fields` are."""

    counted: PartitionCounts
    fields: tuple[Field, ...]
    n_jobs: int | None
    changes: tuple[Any, ...] = ()  # each a function and its arguments

    def map(self, change: Callable[..., Any], *arguments: Any) -> Rows:
        return hold(self.view(change, *arguments)._each(), self.n_jobs)

    def sum(self, term: Callable[..., Any], *arguments: Any) -> Any:
        return add_up(self.view(term, *arguments)._each())

    def view(self, change: Callable[..., Any], *arguments: Any) -> "StreamedRows":
        return replace(self, changes=(*self.changes, (change, arguments)))

    def shrink(self, change: Callable[..., Any], *arguments: Any) -> Rows:
        return _hold_joined(self.view(change, *arguments)._each(), self.n_jobs)

    def only(self, fields: Sequence[Field]) -> Rows:
        return replace(self, fields=tuple(fields))

    def _each(self) -> list[Any]:
        work = partial(_typed, self.fields, self.changes)
        return self.counted.each_block(work, [field.name for field in self.fields])


class _Survey(NamedTuple):
    """What a partition says of the columns."""

    fields: tuple[Field, ...]
    is_filled: list[bool]
    notices: list[Note]
    extremes: list[Extremes]
    counts: tuple[np.ndarray, np.ndarray]
    screened: Dataset  # untyped rows in which to look for identifiers and copies


def dask_training(
    roles: Roles,
    outcome: Outcome,
    weight_kind: str,
    in_order: bool,
    sizes: Callable[[int, Dataset], set[int]],
    n_jobs: int | None,
) -> tuple[TrainingRows, bool]:
    """The rows, and whether columns have names. `sizes` gives the samples that will be wanted."""
    source = with_roles(roles, outcome)
    counted = count_partitions(source)
    if weight_kind == "frequency":
        check_counts_of_cases(counted.totals.sum())
    header = replace(counted.header, weight_kind=weight_kind)
    counted = replace(counted, header=header, in_order=in_order)
    wanted = sizes(len(source.names), counted.header)
    training, sample = _survey(counted, wanted, n_jobs)
    if screened := screen(counted, sample):
        training, _ = _survey(screened, wanted, n_jobs)
    return training, has_names(source.header)


def _survey(
    counted: PartitionCounts, sizes: set[int], n_jobs: int | None
) -> tuple[TrainingRows, Dataset]:
    """Type the columns and draw the samples, in one pass."""
    progress.announce("Reading the table.")
    names, n_rows = counted.source.names, int(counted.rows.sum())
    kind, class_rows = counted.header.outcome.kind, counted.rows.sum(axis=0)
    plans = [sample_plan(kind, class_rows, size) for size in sorted(sizes, reverse=True)]
    plans = plans[:1] if (is_small := n_rows <= max(sizes)) else plans
    found = dask.persist(*counted.each_block(partial(_survey_block, plans, n_rows), names))
    surveys: tuple[_Survey, ...] = dask.compute(*map(task(_pick, 0), found))
    relay(max(surveys, key=lambda survey: survey.counts[0].sum()).notices)
    fields = _settle_fields(surveys, counted)
    with collect_notices():
        sample = Dataset.join([_typed(fields, (), survey.screened) for survey in surveys])
    labels = counted.outline.group_labels if counted.source.is_grouped else None
    extremes, counts = reduce(add, ((survey.extremes, survey.counts) for survey in surveys))
    header = replace(sample.take(slice(0)), group_labels=labels)
    rows = StreamedRows(counted, fields, n_jobs)
    training = TrainingRows(rows, header, *counts, counted.is_divisible)
    training.surveyed.update(zip(names, extremes, strict=True))
    for position, (_, size) in enumerate(plans, 1):
        pieces = (task(_typed, fields, ())(task(_pick, position)(piece)) for piece in found)
        training.samples[size] = training.over(_hold_joined(list(pieces), n_jobs))
    return training.samples[max(sizes)] if is_small else training, sample


def _pick(position: int, found: tuple[Any, ...]) -> Any:
    return found[position]


def _survey_block(plans: list[Any], n_rows: int, block: Dataset) -> tuple[Any, ...]:
    table = make_table(block.table)
    extremes = list(map(Extremes.of, table))
    if any(max(-own.low, own.high) > MAX_NUMBER for own in extremes):
        check_finite(table)
    with collect_notices() as notices:
        notify_identifiers(table)
    is_filled = [
        own.complete or column.kind is Kind.ORDERED or not column.is_missing.all()
        for column, own in zip(table, extremes, strict=True)
    ]
    screened = block.take(screened_rows(block.positions, n_rows))
    survey = _Survey(table.fields, is_filled, notices, extremes, count_classes(block), screened)
    return survey, *(thin_block(block, *plan) for plan in plans)


def _settle_fields(surveys: Sequence[_Survey], counted: PartitionCounts) -> tuple[Field, ...]:
    """A partition in which a column is blank has no say in its kind."""
    seen = {
        first.name: [survey.fields[n] for survey in surveys if survey.is_filled[n]] or [first]
        for n, first in enumerate(surveys[0].fields)
    }
    if mixed := [name for name, fields in seen.items() if not have_one_kind(fields)]:
        as_text = dask.compute(*counted.each_block(_text_fields, mixed))
        seen |= dict(zip(mixed, map(list, zip(*as_text, strict=True)), strict=True))
    return tuple(map(join_fields, seen.values()))


def _text_fields(block: Dataset) -> list[Field]:
    frame: Any = block.table
    texts = {name: set(filter(str.strip, factorize(series)[1])) for name, series in frame.items()}
    return [Field(name, Kind.CATEGORY, tuple(sorted(levels))) for name, levels in texts.items()]


def _hold_joined(pieces: list[Any], n_jobs: int | None) -> Rows:
    """Neighbouring pieces of a sample as a few blocks, so that a round is a few tasks."""
    step = math.ceil(len(pieces) / min(count_workers(n_jobs), FEW_BLOCKS))
    return hold([task(_join)(*pieces[span]) for span in spans(len(pieces), step)], n_jobs)


def _join(*pieces: Dataset) -> Dataset:
    return Dataset.join(pieces)


def _typed(fields: tuple[Field, ...], changes: tuple[Any, ...], block: Dataset) -> Any:
    result = replace(block, table=conform_table(block.table, fields))
    for change, arguments in changes:
        result = change(result, *arguments)
    return result


def have_one_kind(fields: Sequence[Field]) -> bool:
    """If not, as when only some partitions hold nothing but dates, the column is text."""
    return len({field.kind for field in fields}) == 1


def join_fields(fields: Sequence[Field]) -> Field:
    """One column's field, from its fields in partitions that agree on its kind."""
    name, kind = fields[0].name, fields[0].kind
    listings = list(dict.fromkeys(field.levels for field in fields))
    levels = set().union(*listings)
    check_levels(name, len(levels))
    joined = listings[0]
    if len(listings) > 1:
        joined = _join_orders(name, listings) if kind is Kind.ORDERED else tuple(sorted(levels))
    missing = tuple(dict.fromkeys(c for f in fields for c in f.missing if c not in levels))
    return Field(name, kind, joined, missing, notation=_join_notations(fields))


def _join_notations(fields: Sequence[Field]) -> Notation:
    """All that any partition shows. One that contradicts it is refused when it is conformed."""
    notations, plain = dict.fromkeys(field.notation for field in fields), vars(Notation()).items()
    shown = dict(pair for n in reversed(notations) for pair in vars(n).items() if pair not in plain)
    labels = dict(pair for notation in notations for pair in notation.labels)
    return replace(Notation(**shown), labels=tuple(labels.items()))


def _join_orders(name: str, orders: list[tuple[str, ...]]) -> tuple[str, ...]:
    """The one order that agrees with every partition's."""
    steps = {pair for order in orders for pair in pairwise(order)}
    sorter: TopologicalSorter[str] = TopologicalSorter({level: () for o in orders for level in o})
    for lower, higher in steps:
        sorter.add(higher, lower)
    with suppress(CycleError):
        joined = tuple(sorter.static_order())
        if set(pairwise(joined)) <= steps:
            return joined
    raise InputError(
        f"The partitions do not settle the order of the levels of {name!r}: "
        f"{listing((' < '.join(order) for order in orders), 3)}. List them all, in its dtype or "
        "with --ordered."
    )
