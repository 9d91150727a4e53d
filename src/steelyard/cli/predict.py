"""`steelyard predict`: score a table of any length with a saved model."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa
import typer

from steelyard.cli._dask import SchedulerOption, Scored, score_batches
from steelyard.cli._inputs import DataArgument, Reading, files_of
from steelyard.cli._options import HorizonOption, ModelArgument, option, with_option_groups
from steelyard.errors import InputError, notify, summing_notices
from steelyard.files import check_outputs
from steelyard.io.streaming import Batch
from steelyard.io.tidying import Request, match_fields
from steelyard.io.writing import check_format, keeps_types, write_table
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.cautions import columns_judged_missing, find_doubts, notify_doubts
from steelyard.knowledge.links import Log, class_names
from steelyard.knowledge.reasons import MOST_REASONS, Reasons, reason_names
from steelyard.progress import advance, announce
from steelyard.tables import Field, Kind, Table
from steelyard.tables.conforming import conform_values


@with_option_groups
def command(
    model: ModelArgument,
    data: DataArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv, .xlsx or .parquet file. Default: print CSV."),
    ] = None,
    horizon: HorizonOption = None,
    reasons: Annotated[
        int,
        option("N", "Name the N columns that most raise each row's risk.", min=0, max=MOST_REASONS),
    ] = 0,
    scheduler: SchedulerOption = None,
    *,
    reading: Reading,
) -> None:
    """Score a table: its own columns, then `prediction`, any probabilities, and `caution`."""
    check_format(output)
    check_outputs([output], [model, *files_of(data)])
    kb = KnowledgeBase.load(model)
    kb = kb if horizon is None else kb.at_horizon(horizon)
    fields = [*_exposure(kb), *kb.fields]
    request = Request(reading.options, fields, only_fields=True, keep_cases=True)
    score = partial(_score, kb, reasons)
    tables = score_batches(score, data, request, scheduler, typed=keeps_types(output))
    with summing_notices(), closing(tables):
        write_table(_reviewed(kb, tables), output)
    if output:
        announce(f"Wrote {output}.")


def _exposure(kb: KnowledgeBase) -> list[Field]:
    name = kb.link.exposure if isinstance(kb.link, Log) else None
    return [] if name is None else [Field(name, Kind.NUMBER)]


def _score(
    kb: KnowledgeBase, n_reasons: int, batches: Iterator[Batch]
) -> Generator[Scored, None, None]:
    names: list[str] = []
    for cells, frame in batches:
        if not names:
            # Only the whole header can suggest a name for a column that is absent.
            kb.conform(pd.DataFrame(columns=cells.column_names))
        table = kb.conform(frame)
        added = _predictions(kb, totals := kb.totals(table), frame)
        added |= _reasons(kb, table, totals, n_reasons) if n_reasons else {}
        added["caution"] = pa.array(kb.cautions(table), pa.string())
        names = names or [*_make_room(cells.column_names, list(added)), *added]
        doubts = find_doubts(table, columns_judged_missing(kb.rules))
        counts = {d.field.name: np.array([d.unusual.sum(), d.unknown.sum()]) for d in doubts}
        yield pa.table([*cells.columns, *added.values()], names=names), counts


def _predictions(kb: KnowledgeBase, totals: np.ndarray, frame: pd.DataFrame) -> dict[str, pa.Array]:
    link = kb.link
    outputs = link.predict(totals)
    labels = {"prediction": _labels(kb, outputs)} if link.outcome.has_levels else {}
    figures = dict(zip(link.output_names, outputs.T, strict=True)) | link.extras(totals)
    for name, field in match_fields(_exposure(kb), list(frame.columns)).items():
        exposure = conform_values(frame[name], field)
        if len(wrong := exposure[(exposure < 0) | np.isinf(exposure)]):
            raise InputError(f"The exposure {name!r} cannot be {wrong[0]:g}. Correct or blank it.")
        figures["expected"] = outputs[:, 0] * exposure
    return labels | {name: pa.array(v, from_pandas=True) for name, v in figures.items()}


def _reasons(kb: KnowledgeBase, table: Table, totals: np.ndarray, n: int) -> dict[str, pa.Array]:
    places, _ = Reasons(kb).rank(table, n, None if kb.link.has_one_score else totals.argmax(axis=1))
    names = pa.array(table.names, pa.string())
    found = (names.take(pa.array(place, mask=place < 0)) for place in places)
    return dict(zip(reason_names(n), found, strict=True))


def _reviewed(kb: KnowledgeBase, batches: Iterable[Scored]) -> Iterator[pa.Table]:
    """Doubts are judged over the whole file, before its last batch is let out."""
    totals = {field.name: np.zeros(2, int) for field in kb.fields}
    held: list[pa.Table] = []
    n_rows = 0
    for table, counts in batches:
        yield from held
        held = [table]
        for name, count in counts.items():
            totals[name] += count
        advance("Rows scored", n_rows := n_rows + len(table))
    for field in kb.fields:
        n_unusual, n_unknown = totals[field.name].tolist()
        notify_doubts(field, n_unusual, n_unknown, n_rows)
    yield from held


def _labels(kb: KnowledgeBase, probabilities: np.ndarray) -> pa.Array:
    """The decisions. Those that are not all text or all whole numbers are spelt as in p_<class>."""
    choices = kb.losses.actions if kb.losses else kb.classes
    decisions = kb.decide(probabilities)
    if {type(choice) for choice in choices} in ({str}, {int}):
        return pa.array(decisions)
    codes, distinct = pd.factorize(decisions)
    return pa.array(class_names(distinct.tolist())).take(codes)


def _make_room(names: list[str], added: list[str]) -> list[str]:
    """A file that was scored before keeps its old columns, under other names."""
    taken, clashing = {*names, *added}, set(added)
    free = []
    for name in names:
        new_name = name
        while name in clashing and new_name in taken:
            new_name += "_input"
        if new_name != name:
            notify("renamed", columns=[name], name=new_name)
        taken.add(new_name)
        free.append(new_name)
    return free
