"""`steelyard inspect`: how a file is read."""

from typing import Annotated

import numpy as np
import typer

from steelyard.cli._inputs import DataArgument, Reading, find_identifiers
from steelyard.cli._options import with_option_groups
from steelyard.cli._terminal import format_table, show
from steelyard.errors import counted, match_name, notify
from steelyard.io import read_requested
from steelyard.io.options import match_names
from steelyard.io.tidying import Request
from steelyard.tables import Column, Kind, make_table
from steelyard.tables.dates import format_day

_LEVELS_SHOWN = 6
_LEVEL_WIDTH = 24


@with_option_groups
def command(
    data: DataArgument,
    target: Annotated[
        str | None, typer.Option("--target", "-t", help="Read this column as fit would.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Show how a file is read: each column's kind, gaps and levels, and what was decided."""
    frame = read_requested(data, Request(reading.options, target=target))
    names = list(frame.columns)
    kept = match_names(reading.keep, names) + ([match_name(target, names)] if target else [])
    identifiers = find_identifiers(frame, kept)
    for name, reason in identifiers.items():
        notify("will_set_aside", columns=[name], reason=reason)
    table = make_table(frame, None)
    rows = [_describe(column, column.name in identifiers) for column in table]
    show(f"{counted(len(frame), 'row')}, {counted(len(names), 'column')}\n")
    show(format_table(["column", "kind", "gaps", "distinct", "values"], rows, left=5))
    if labels := [[field.name, field.label] for field in table.fields if field.label]:
        show("\n" + format_table(["column", "label"], labels, left=2))


def _describe(column: Column, is_set_aside: bool) -> list[str]:
    known = column.values[~column.is_missing]
    distinct, counts = np.unique(known, return_counts=True)
    kind = f"{column.kind} (set aside)" if is_set_aside else str(column.kind)
    if not len(known):
        kind, values = "blank", ""
    elif column.kind.has_levels:
        values = _list_levels(column, distinct, counts)
    else:
        spell = format_day if column.kind is Kind.DATE else "{:.10g}".format
        values = f"{spell(distinct[0])} to {spell(distinct[-1])}, median {spell(_middle(known))}"
        values += f", in {unit}" if (unit := column.field.notation.unit) else ""
    return [column.name, kind, f"{len(column.values) - len(known):,}", f"{len(distinct):,}", values]


def _middle(values: np.ndarray) -> float:
    """The median, as one of the values."""
    return float(np.quantile(values, 0.5, method="lower"))


def _list_levels(column: Column, codes: np.ndarray, counts: np.ndarray) -> str:
    """Ordered levels from low to high, and others from the most common."""
    is_ordered = column.kind is Kind.ORDERED
    order = np.arange(len(codes)) if is_ordered else np.argsort(-counts, kind="stable")
    shown = [
        f"{_shorten(column.field.levels[codes[n]])} ({counts[n]:,})" for n in order[:_LEVELS_SHOWN]
    ]
    more = f" and {len(codes) - len(shown):,} more" if len(codes) > len(shown) else ""
    return (" < " if is_ordered else ", ").join(shown) + more


def _shorten(level: str) -> str:
    return level if len(level) <= _LEVEL_WIDTH else level[: _LEVEL_WIDTH - 3] + "..."
