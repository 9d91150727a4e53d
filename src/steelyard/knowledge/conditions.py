"""The four kinds of condition. Each says to what degree it holds, from a column's values."""

import math
import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from steelyard.errors import InputError, listing
from steelyard.knowledge.spelling import format_value, quote
from steelyard.tables import MISSING, Column, Field, Kind

COMPARISONS = {">=": operator.ge, ">": operator.gt, "<": operator.lt, "<=": operator.le}
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999


@dataclass(frozen=True)
class Interval:
    """The value is known and in range. For ordered levels, bounds are positions of levels."""

    field: Field
    low: float | None = None
    high: float | None = None
    includes_low: bool = True
    includes_high: bool = False

    def __post_init__(self) -> None:
        _check_scale(self.field, [value for _, value in self.bounds])
        if self.low is not None and self.high is not None:
            is_point = self.low == self.high and self.includes_low and self.includes_high
            if self.low >= self.high and not is_point:
                raise InputError(f"No value can satisfy {self}.")

    @cached_property
    def bounds(self) -> tuple[tuple[str, float], ...]:
        """Each comparison that the value must pass, such as (">=", 40.0); the lower first."""
        lower = (">=" if self.includes_low else ">", self.low)
        upper = ("<=" if self.includes_high else "<", self.high)
        return tuple((sign, value) for sign, value in (lower, upper) if value is not None)

    @property
    def point(self) -> float | None:
        """The number or date, if it is the only one in range."""
        return self.low if self.low == self.high and not self.field.kind.has_levels else None

    @property
    def size(self) -> int:
        return len(self.bounds) if self.point is None else 1

    def degree(self, column: Column) -> np.ndarray:
        numbers = column.as_numbers()
        first, *second = (COMPARISONS[sign](numbers, value) for sign, value in self.bounds)
        return first & second[0] if second else first

    def is_unknown(self, column: Column) -> np.ndarray:
        """An unseen level has no place in the order, and so is as good as missing."""
        return np.isnan(column.as_numbers())

    def __str__(self) -> str:
        if self.point is not None:
            return f"{quote(self.field.name)} is {format_value(self.field, self.point)}"
        *lower, (sign, value) = self.bounds
        text = f"{quote(self.field.name)} {sign} {format_value(self.field, value)}"
        for low_sign, low in lower:
            text = f"{format_value(self.field, low)} {low_sign.replace('>', '<')} {text}"
        return text


@dataclass(frozen=True)
class Levels:
    """The value is known and is one of `levels` or, if `negated`, is anything else."""

    field: Field
    levels: tuple[str, ...]
    negated: bool = False

    def __post_init__(self) -> None:
        named = set(self.levels)
        if not named or not named <= self.field.level_codes.keys():
            raise InputError(f"{listing(self.levels)} are not levels of {self.field.name!r}.")
        in_order = sorted(named, key=self.field.level_codes.__getitem__)
        object.__setattr__(self, "levels", tuple(in_order))

    @property
    def size(self) -> int:
        return len(self.levels)

    def degree(self, column: Column) -> np.ndarray:
        codes = [self.field.level_codes[level] for level in self.levels]
        named = column.values == codes[0]
        for code in codes[1:]:
            named |= column.values == code
        return ~named & (column.values != MISSING) if self.negated else named

    def is_unknown(self, column: Column) -> np.ndarray:
        return column.is_missing

    def __str__(self) -> str:
        name, levels = quote(self.field.name), ", ".join(map(quote, self.levels))
        if len(self.levels) == 1:
            return f"{name} is not {levels}" if self.negated else f"{name} is {levels}"
        return f"{name} not in {{{levels}}}" if self.negated else f"{name} in {{{levels}}}"


@dataclass(frozen=True)
class Gap:
    """The value is missing or, if not `missing`, known."""

    field: Field
    missing: bool = True

    @property
    def size(self) -> int:
        return 1

    def degree(self, column: Column) -> np.ndarray:
        return column.is_missing if self.missing else ~column.is_missing

    def is_unknown(self, column: Column) -> np.ndarray:
        return np.zeros(len(column.values), bool)

    def __str__(self) -> str:
        return f"{quote(self.field.name)} is {'missing' if self.missing else 'known'}"


@dataclass(frozen=True)
class Graded:
    """Holds to a degree that runs evenly from 0 at `start` to 1 at `end`; 0 for a gap."""

    field: Field
    start: float
    end: float

    def __post_init__(self) -> None:
        _check_scale(self.field, [self.start, self.end])
        if not 0 < abs(self.end - self.start) < math.inf:
            raise InputError(f"A graded condition on {self.field.name!r} needs two distinct ends.")

    @property
    def size(self) -> int:
        return 1

    def degree(self, column: Column) -> np.ndarray:
        with np.errstate(over="ignore"):
            share = (column.as_numbers() - self.start) / (self.end - self.start)
        return np.minimum(np.fmax(share, 0.0, out=share), 1.0, out=share)  # fmax drops NaN

    def is_unknown(self, column: Column) -> np.ndarray:
        return np.isnan(column.as_numbers())

    def __str__(self) -> str:
        start, end = (format_value(self.field, value) for value in (self.start, self.end))
        towards = "to" if self.end > self.start else "down to"
        return f"{quote(self.field.name)}, graded from {start} {towards} {end}"


Condition = Interval | Levels | Gap | Graded


def _check_scale(field: Field, values: list[float]) -> None:
    if not field.kind.has_order:
        raise InputError(f"Column {field.name!r} has no order: use 'is', 'is not' or 'in'.")
    if not values or not all(_on_scale(field, value) for value in values):
        raise InputError(f"Column {field.name!r} cannot be compared with {listing(values)}.")


def _on_scale(field: Field, value: float) -> bool:
    if field.kind is Kind.ORDERED:
        return 0 <= value < len(field.levels) and value == int(value)
    return _FIRST_DAY <= value <= _LAST_DAY if field.kind is Kind.DATE else math.isfinite(value)
