"""`steelyard export`: write a model as SQL, PMML, Python, a spreadsheet or a card of points."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from steelyard import export
from steelyard.cli._inputs import Reading, files_of, read_new
from steelyard.cli._options import (
    HorizonOption,
    ModelArgument,
    WeightKind,
    WeightKindOption,
    WeightsOption,
    option,
    setting,
    with_option_groups,
)
from steelyard.cli._terminal import say, show
from steelyard.errors import InputError, listing, match_name, notify
from steelyard.export.points import MAX_POINTS
from steelyard.export.spreadsheet import is_workbook
from steelyard.files import check_outputs, replacing
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.reasons import MOST_REASONS
from steelyard.tables import Field, Kind

# Each format with the suffixes of its files. The first format that has a suffix is its default.
_SUFFIXES = {
    "sql": (".sql",),
    "pmml": (".pmml", ".xml"),
    "python": (".py",),
    "spreadsheet": (".xlsx", ".csv", ".tsv", ".parquet"),
    "points": (".txt", ".xlsx"),
    "scorecard": (".txt", ".xlsx", ".sql"),
}


@dataclass(frozen=True)
class Query:
    table: str | None = setting("NAME", "SQL: the table. Default: data.")
    schema: str | None = setting("NAME", "SQL: the table's schema.")
    dialect: str | None = setting("NAME", "SQL: sqlite (default), postgresql or duckdb.")
    reasons: int | None = setting("N", "SQL: add each row's N reasons.", min=0, max=MOST_REASONS)


@dataclass(frozen=True)
class Scaling:
    pdo: float | None = setting("N", "Scorecard: points to double the odds. Default: 20.")
    base_score: float | None = setting("N", "Scorecard: the score at the base odds. Default: 600.")
    base_odds: float | None = setting("N", "Scorecard: N to 1 against the event. Default: 50.")
    step: float | None = setting("N", "Scorecard: points from bin to bin of a slope.")


@dataclass(frozen=True)
class Measuring:
    data: str | None = setting(
        "TABLE", "Points, scorecard: rows, with the target, to measure it on."
    )
    weights: WeightsOption = None
    weight_kind: WeightKindOption = WeightKind.SURVEY


@with_option_groups
def command(
    model: ModelArgument,
    kind: Annotated[
        str | None,
        typer.Option("--format", "-f", help=f"{', '.join(_SUFFIXES)}. Default: by --output."),
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", help="Default: standard output.")
    ] = None,
    horizon: HorizonOption = None,
    max_points: Annotated[
        int | None, option("N", "Points: the most for one line.", min=1, max=MAX_POINTS)
    ] = None,
    *,
    rows: Measuring,
    query: Query,
    scaling: Scaling,
    reading: Reading,
) -> None:
    """Write a model as SQL, PMML, Python, a spreadsheet, a points card or a scorecard."""
    kind, suffix = _choose_format(kind, output), Path(output or "").suffix.lower()
    sql = _given(asdict(query), kind, "sql", "scorecard")
    scale = _given(asdict(scaling), kind, "scorecard")
    _given({"max_points": max_points}, kind, "points")
    _given({"data": rows.data}, kind, "points", "scorecard")
    if rows.weights is not None and rows.data is None:
        raise InputError("--weights needs --data, the table that holds them.")
    is_sql = kind == "sql" or suffix == ".sql" or bool(sql)
    if is_sql and (rows.data is not None or is_workbook(output)):
        raise InputError("A scorecard in SQL takes no --data, and a workbook no options for SQL.")
    check_outputs([output], [model, *files_of(rows.data)])
    kb = KnowledgeBase.load(model)
    kb = kb if horizon is None else kb.at_horizon(horizon)
    if is_sql:
        source = kb if kind == "sql" else export.scorecard(kb, **scale)
        _write(source.to_sql(sql.pop("table", "data"), **sql), output)
    elif kind == "spreadsheet":
        export.write_rules(kb, output)
    elif kind == "points":
        _write_card(export.points_card(kb, max_points), rows, reading, output)
    elif kind == "scorecard":
        _write_card(export.scorecard(kb, **scale), rows, reading, output)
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


def _given(options: dict[str, Any], kind: str, *owners: str) -> dict[str, Any]:
    """The options that were set, which only the formats in `owners` take."""
    given = {name: value for name, value in options.items() if value is not None}
    if given and kind not in owners:
        name = next(iter(given)).replace("_", "-")
        raise InputError(f"--{name} applies only to --format {' or '.join(owners)}.")
    return given


def _write_card(
    card: export.PointsCard | export.Scorecard,
    rows: Measuring,
    reading: Reading,
    output: str | None,
) -> None:
    if rows.data is None:
        notify("rounding_not_measured")
    else:
        kb = card.original
        numbers = [] if rows.weights is None else [Field(rows.weights, Kind.NUMBER)]
        frame = read_new(rows.data, [*numbers, *kb.fields], reading, kb.target)
        names = kb.target, kb.header.outcome.exposure, rows.weights
        y, exposure, weights = (frame[match_name(n, list(frame))] if n else None for n in names)
        card = card.measured(frame, y, exposure, weights, rows.weight_kind.value)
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
