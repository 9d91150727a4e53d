"""`steelyard export`: write a model as SQL, PMML, Python, a spreadsheet or a points card."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from steelyard import export
from steelyard.cli._inputs import Reading, files_of, read_new
from steelyard.cli._options import option, with_option_groups
from steelyard.cli._terminal import say, show
from steelyard.errors import InputError, listing, match_name, notify
from steelyard.export.points import MAX_POINTS
from steelyard.export.spreadsheet import is_workbook
from steelyard.files import check_outputs, replacing
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.reasons import MOST_REASONS

# Each format with the suffixes of its files. The first format that has a suffix is its default.
_SUFFIXES = {
    "sql": (".sql",),
    "pmml": (".pmml", ".xml"),
    "python": (".py",),
    "spreadsheet": (".xlsx", ".csv", ".tsv", ".parquet"),
    "points": (".txt", ".xlsx"),
}
_OPTIONS = {
    "sql": ("--table", "--schema", "--dialect", "--reasons"),
    "points": ("--max-points", "--data"),
}


@with_option_groups
def command(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A saved model.")],
    kind: Annotated[
        str | None,
        typer.Option("--format", "-f", help=f"{', '.join(_SUFFIXES)}. Default: by --output."),
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="Default: standard output.")
    ] = None,
    horizon: Annotated[
        float | None, option("N", "Of a time to an event: the time by which to give the risk.")
    ] = None,
    table: Annotated[str | None, typer.Option(help="SQL: the table. Default: data.")] = None,
    schema: Annotated[str | None, typer.Option(help="SQL: the table's schema.")] = None,
    dialect: Annotated[
        str | None, typer.Option(help="SQL: sqlite (default), postgresql or duckdb.")
    ] = None,
    reasons: Annotated[
        int | None, option("N", "SQL: add each row's N reasons.", min=0, max=MOST_REASONS)
    ] = None,
    max_points: Annotated[
        int | None, typer.Option(min=1, max=MAX_POINTS, help="Points: the most for one line.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(help="Points: a table, with the target, to measure the cost on.")
    ] = None,
    *,
    reading: Reading,
) -> None:
    """Write a model as SQL, PMML, Python, a spreadsheet or a points card."""
    kind = _choose_format(kind, output)
    _check_options(kind, {"sql": (table, schema, dialect, reasons), "points": (max_points, data)})
    check_outputs([output], [model, *files_of(data)])
    kb = KnowledgeBase.load(model)
    kb = kb if horizon is None else kb.at_horizon(horizon)
    if kind == "sql":
        _write(
            kb.to_sql(
                "data" if table is None else table, dialect or "sqlite", schema, reasons or 0
            ),
            output,
        )
    elif kind == "spreadsheet":
        export.write_rules(kb, output)
    elif kind == "points":
        _write_card(_measured(export.points_card(kb, max_points), data, reading), output)
    else:
        _write(export.to_pmml(kb) if kind == "pmml" else export.to_python(kb), output)
    if output:
        say(f"Wrote {output}.")


def _choose_format(kind: str | None, output: str | None) -> str:
    suffix = Path(output or "").suffix.lower()
    fitting = [name for name, suffixes in _SUFFIXES.items() if suffix in suffixes]
    if kind is None and not fitting:
        raise InputError(f"Choose a --format: {listing(_SUFFIXES)}.")
    kind = fitting[0] if kind is None else match_name(kind, list(_SUFFIXES), "format")
    if fitting and kind not in fitting and suffix != ".txt":
        raise InputError(f"{output} cannot hold {kind}: use {' or '.join(_SUFFIXES[kind])}.")
    return kind


def _check_options(kind: str, given: dict[str, tuple[object, ...]]) -> None:
    for owner, values in given.items():
        for name, value in zip(_OPTIONS[owner], values, strict=True):
            if value is not None and owner != kind:
                raise InputError(f"{name} applies only to --format {owner}.")


def _measured(card: export.PointsCard, data: str | None, reading: Reading) -> export.PointsCard:
    if data is None:
        notify("rounding_not_measured")
        return card
    kb = card.original
    frame = read_new(data, kb.fields, reading, kb.target)
    return card.measured(frame, frame[match_name(kb.target, list(frame.columns))])


def _write_card(card: export.PointsCard, output: str | None) -> None:
    if output and is_workbook(output):
        export.write_card(card, output)
    else:
        _write(f"{card}\n", output)


def _write(text: str, output: str | None) -> None:
    """Bytes as they are, since changing a line break inside a level would change the model."""
    if output is not None:
        with replacing(output) as scratch:
            scratch.write_bytes(text.encode())
    elif sys.stdout.isatty():
        show(text.rstrip("\n"))
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
