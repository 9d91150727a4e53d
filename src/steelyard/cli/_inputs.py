"""The file argument and reading options that every command with a table shares."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

from steelyard.checks import MAX_COUNT
from steelyard.cli._options import setting
from steelyard.cli._outcome import OutcomeOptions
from steelyard.errors import InputError, loosely, notify
from steelyard.io import read_requested
from steelyard.io.folders import Piece, find_pieces
from steelyard.io.options import ReadOptions, match_names
from steelyard.io.tidying import Request
from steelyard.tables import Column, Field
from steelyard.tables.identifiers import (
    identifier_reason,
    keep_columns,
    may_name_cases,
    names_cases,
    notify_set_aside,
    possible_identifiers,
    repeated_identifier,
)
from steelyard.tables.kinds import make_column
from steelyard.tables.outcomes import OutcomeKind
from steelyard.tables.roles import Roles

DataArgument = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A file, a folder or quoted pattern of files, or - for standard input."
    ),
]


@dataclass(frozen=True)
class Reading:
    """How to read a file. Each field is an option of every command that takes a `Reading`."""

    ignore: list[str] | None = setting("COL", "A column to leave out.")
    keep: list[str] | None = setting("COL", "A column to use though it looks like an identifier.")
    numbers: list[str] | None = setting("COL", "A column of numbers; its other cells become gaps.")
    categories: list[str] | None = setting(
        "COL", "A column of levels, even if they look like numbers."
    )
    ordered: list[str] | None = setting("COL[=A,B,C]", "A column of levels, from low to high.")
    missing: list[str] | None = setting("[COL=]CODE", "A code for a gap, such as -999 or age=99.")
    fractions: list[str] | None = setting(
        "COL", "A column of percentages in which a bare 0.85 is 85%."
    )
    decimal: str | None = setting("MARK", "The decimal mark: . or ,")
    day_order: str | None = setting("ORDER", "Of dates: dmy, mdy or ymd.")
    first_year: int | None = setting("YEAR", "The earliest that a two-digit year may mean.")
    sheet: str | None = setting("NAME", "A workbook's sheet, or its number.")
    encoding: str | None = setting("NAME", "Of a text file, such as cp1250.")
    separator: str | None = setting("CHAR", "Between cells, such as ; or tab.")
    header_row: int | None = setting("N", "The row of names; 0 for none.", max=MAX_COUNT)
    skip_rows: int | None = setting("N", "Rows to skip under the header.", max=MAX_COUNT)
    skip_footer: int | None = setting("N", "Rows to skip at the end.", max=MAX_COUNT)

    @property
    def options(self) -> ReadOptions:
        """The same choices, as the library takes them."""
        plain = {name: value for name, value in asdict(self).items() if name != "keep"}
        plain["missing"] = [_parse_missing(text) for text in self.missing or ()]
        plain["ordered"] = dict(map(_parse_order, self.ordered or ()))
        return ReadOptions(**plain)

    def read(self, data: str) -> pd.DataFrame:
        """A file, read with these options."""
        return read_requested(data, Request(self.options))


def _parse_missing(text: str) -> str | dict[str, str]:
    name, _, code = text.rpartition("=")
    return {name: code} if name.strip("<> ") else text


def _parse_order(text: str) -> tuple[str, list[str]]:
    name, _, levels = text.partition("=")
    return name, levels.split(";" if ";" in levels else ",") if levels else []


def files_of(data: str | None) -> list[Path]:
    """The regular files that an argument names."""
    return [piece.path for piece in pieces_of(data)] if data else []


def pieces_of(data: str) -> list[Piece]:
    path = Path(data).expanduser().absolute()
    return find_pieces(data) or ([Piece(path)] if data != "-" and path.is_file() else [])


def read_new(
    data: str, fields: Sequence[Field], reading: Reading, target: str | None = None
) -> pd.DataFrame:
    """A whole file, read by a model's `fields`. A `target` is read as it is for training."""
    return read_requested(data, Request(reading.options, fields, target, keep_cases=bool(fields)))


@dataclass(frozen=True, eq=False)
class Training:
    """A file divided into the roles of its columns."""

    X: pd.DataFrame
    y: pd.Series
    weights: pd.Series | None
    groups: pd.Series | None
    exposure: pd.Series | None
    kind: OutcomeKind

    @property
    def given(self) -> tuple[Any, ...]:
        """The arguments of an estimator's `fit`."""
        return self.X, self.y, self.weights, self.groups

    @property
    def outcomes(self) -> tuple[pd.Series, pd.Series | None]:
        """Labels and weights that add up to the weight of each class."""
        return self.y, self.weights


@dataclass(frozen=True)
class Wanted:
    """The columns that have roles. Without `outcome`, the target holds classes."""

    target: str
    weights: str | None = None
    groups: str | None = None
    outcome: OutcomeOptions | None = None
    spared: str | None = None  # a column that is needed, whatever it looks like

    def request(self, reading: Reading) -> Request:
        """Labels stay as they were written, but amounts are read like any other numbers."""
        kind = self.outcome and self.outcome.declared
        return Request(reading.options, target=None if kind and kind.has_amounts else self.target)


def read_training(
    data: str, target: str, reading: Reading, weights: str | None = None, groups: str | None = None
) -> Training:
    """Read a file to learn classes from. Names match regardless of case and stray spaces."""
    return read_wanted(data, reading, Wanted(target, weights, groups))


def read_wanted(data: str, reading: Reading, wanted: Wanted) -> Training:
    frame = read_requested(data, wanted.request(reading))
    return assign_roles(frame, reading, wanted, is_whole=True)


def assign_roles(
    frame: pd.DataFrame, reading: Reading, wanted: Wanted, is_whole: bool = False
) -> Training:
    """A sample cannot show which identifiers repeat, so only a whole table gets groups by one."""
    names, outcome, groups = list(frame.columns), wanted.outcome, wanted.groups
    reading = replace(reading, keep=[*(reading.keep or ()), *filter(None, [wanted.spared])])
    keep_columns(frame, kept := match_names(reading.keep, names))
    roles = Roles(frame, wanted.target, wanted.weights, groups, outcome and outcome.column)
    for name in filter(None, roles[1:]):
        if name not in names and loosely(name) in map(loosely, reading.ignore or ()):
            raise InputError(f"Column {name!r} is needed, so --ignore cannot leave it out.")
    inputs, y, row_weights, row_groups, exposure = roles.separated()
    kind = outcome.decide(y, reading.options.ordered) if outcome else OutcomeKind.CLASSES
    naming = _naming_cases(inputs, kept) if is_whole else []
    if (repeated := repeated_identifier(naming)) is not None:
        for column in naming:
            notify_set_aside(column.name, groups is None and column is repeated)
        inputs = inputs.drop(columns=[column.name for column in naming])
        row_groups = frame[repeated.name] if groups is None else row_groups
    inputs = set_aside_identifiers(inputs, reading, names)
    return Training(inputs, y, row_weights, row_groups, exposure, kind)


def _naming_cases(frame: pd.DataFrame, kept: Collection[str]) -> list[Column]:
    suspects = (name for name in frame.columns if name not in kept and may_name_cases(name))
    return list(filter(names_cases, (make_column(name, frame[name]) for name in suspects)))


def set_aside_identifiers(inputs: pd.DataFrame, reading: Reading, names: list[str]) -> pd.DataFrame:
    """`names` are all the file's columns, which --keep may name."""
    identifiers = _unique_to_rows(inputs, match_names(reading.keep, names))
    for name, reason in identifiers.items():
        notify("set_aside", columns=[name], reason=reason)
    return inputs.drop(columns=list(identifiers))


def find_identifiers(frame: pd.DataFrame, kept: Collection[str]) -> dict[str, str]:
    """The columns to set aside as identifiers or free text, each with the reason."""
    repeated = {column.name: "it is an identifier" for column in _naming_cases(frame, kept)}
    return repeated | _unique_to_rows(frame, kept)


def _unique_to_rows(frame: pd.DataFrame, kept: Collection[str]) -> dict[str, str]:
    suspects = (name for name in possible_identifiers(frame) if name not in kept)
    reasons = {name: identifier_reason(make_column(name, frame[name])) for name in suspects}
    return {name: reason for name, reason in reasons.items() if reason}
