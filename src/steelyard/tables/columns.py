"""Typed columns: the one form in which every method sees a table."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from steelyard.errors import loosely
from steelyard.tables.dates import parse_day
from steelyard.tables.notation import Notation

MISSING = -1
BOOLEAN_LEVELS = ("false", "true")
TRUTH_CODES = {"0": 0, "no": 0, "f": 0, "1": 1, "yes": 1, "t": 1}


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    ORDERED = "ordered"
    CATEGORY = "category"
    BOOLEAN = "boolean"

    @cached_property
    def has_levels(self) -> bool:
        return self not in (Kind.NUMBER, Kind.DATE)

    @cached_property
    def has_order(self) -> bool:
        return self not in (Kind.CATEGORY, Kind.BOOLEAN)


@dataclass(frozen=True)
class Field:
    """What a model remembers of a column. Ordered levels run from low to high.

    `missing` holds the user's codes for a gap, such as "-999" or "refused".
    `usual` is the range of the training values, rounded outwards. `complete` says that none
    was missing. `notation` is how the column was written, and no part of what it is.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    usual: tuple[float, float] | None = None
    complete: bool = False
    notation: Notation = field(default=Notation(), compare=False)

    def __post_init__(self) -> None:
        if labels := self.notation.labels:  # a level that is dropped as private takes its label
            known = set(map(loosely, self.levels + self.missing))
            kept = tuple((code, label) for code, label in labels if loosely(label) in known)
            object.__setattr__(self, "notation", replace(self.notation, labels=kept))

    def __hash__(self) -> int:
        return hash(self.name)  # hashing every level would make conditions slow as keys

    @property
    def label(self) -> str:
        """The column's variable label, or "" if its file gave none."""
        return self.notation.label

    @cached_property
    def level_codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @property
    def unseen(self) -> int:
        """The code of a value that is known but is none of the levels."""
        return len(self.levels)

    @cached_property
    def missing_values(self) -> dict[str, float]:
        """The codes for a gap that are numbers or days, and so match by value."""
        parse, values = parse_day if self.kind is Kind.DATE else float, {}
        for code in () if self.kind.has_levels else self.missing:
            with suppress(ValueError):
                values[code] = parse(code)
        return {code: value for code, value in values.items() if not np.isnan(value)}

    @cached_property
    def missing_words(self) -> tuple[str, ...]:
        """The other codes of a column of numbers or dates, which match as text."""
        codes = () if self.kind.has_levels else self.missing
        return tuple(code for code in codes if code not in self.missing_values)

    @cached_property
    def with_missing_levels(self) -> "Field":
        """A column of levels with its codes as the last levels, since the two match alike."""
        return Field(self.name, self.kind, self.levels + self.missing)


@dataclass(frozen=True, eq=False)
class Column:
    """A field with its values, which may be the caller's own memory: never write to them.

    Numbers are float64 with NaN for a gap; so are dates, as days since 1970-01-01.
    Levels are int32 positions in `field.levels`, `MISSING` for a gap, or `field.unseen`.
    """

    field: Field
    values: np.ndarray

    @property
    def name(self) -> str:
        return self.field.name

    @property
    def kind(self) -> Kind:
        return self.field.kind

    @property
    def is_missing(self) -> np.ndarray:
        return self.values == MISSING if self.kind.has_levels else np.isnan(self.values)

    def as_numbers(self) -> np.ndarray:
        """Values as float64, levels as their positions; gaps and unseen levels are NaN."""
        if not self.kind.has_levels:
            return self.values
        is_level = (self.values != MISSING) & (self.values != self.field.unseen)
        return np.where(is_level, self.values, np.nan)

    def blanked(self, n_rows: int | None = None) -> "Column":
        """With every value missing, so that nothing can be learned from it."""
        blank = MISSING if self.kind.has_levels else np.nan
        return Column(Field(self.name, self.kind), np.full_like(self.values, blank, shape=n_rows))

    def take(self, rows: np.ndarray | slice) -> "Column":
        return Column(self.field, self.values[rows])


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    n_rows: int

    @property
    def fields(self) -> tuple[Field, ...]:
        return tuple(column.field for column in self.columns)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    def take(self, rows: np.ndarray | slice) -> "Table":
        """The rows picked by positions, a mask or a slice."""
        picked = (
            range(self.n_rows)[rows] if isinstance(rows, slice) else np.arange(self.n_rows)[rows]
        )
        return Table(tuple(column.take(rows) for column in self.columns), len(picked))

    def select(self, names: list[str]) -> "Table":
        return Table(tuple(self[name] for name in names), self.n_rows)
