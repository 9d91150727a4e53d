"""The kinds of outcome, and how a target is read for each.

Every row gets a label, which is its stratum in folds and samples: its class, its level, whether it
had the event, or a band of its number.
"""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.errors import InputError, listing, loosely
from steelyard.tables.attributes import attached_codes, attached_notations
from steelyard.tables.columns import Field, Kind
from steelyard.tables.kinds import level_text, to_floats
from steelyard.tables.labels import (
    EVIDENT_PAIRS,
    as_labels,
    evident_event,
    factorize_labels,
    find_class,
    sort_classes,
)
from steelyard.tables.limits import MAX_AMOUNT, MAX_ORDERED_LEVELS
from steelyard.tables.notation import Notation, check_notation

MOST_ROWS_BANDED = 20_000  # more rows are spread evenly over folds by chance alone
_QUARTILES = (0.25, 0.5, 0.75)
_WORDS_FOR_NO_EVENT = ("censored", "alive", "living", "survived", "no event")
_NAMED_FOR_NO_EVENT = re.compile(r"(?<![a-z])(cens(or|ored|oring)?|cnsr|alive|survived)(?![a-z])")
_FEW_BLANKS = 5


class OutcomeKind(StrEnum):
    CLASSES = "classes"
    ORDERED = "ordered"
    NUMBER = "number"
    COUNT = "count"
    TIME = "time"

    @property
    def has_amounts(self) -> bool:
        return self in (OutcomeKind.NUMBER, OutcomeKind.COUNT)

    @property
    def has_levels(self) -> bool:
        """Whether a probability is predicted for each label."""
        return self in (OutcomeKind.CLASSES, OutcomeKind.ORDERED)


class Observed(NamedTuple):
    """What happened to each row. An array that the kind of outcome does not have is empty."""

    y: np.ndarray  # int32 strata; for a time to an event, 1 is the event
    amounts: np.ndarray = np.empty(0)  # numbers or counts
    exposure: np.ndarray = np.empty(0)  # of a count, or the time of follow-up

    @property
    def exposure_or_ones(self) -> np.ndarray:
        return self.exposure if len(self.exposure) else np.ones(len(self.y))

    def take(self, rows: np.ndarray | slice) -> "Observed":
        return Observed(*(values[rows] if len(values) else values for values in self))


class Target(NamedTuple):
    """A label is blank where the row's outcome is not known."""

    labels: pd.Series
    amounts: np.ndarray | None = None
    exposure: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Target":
        return Target(*(None if values is None else values.take(rows) for values in self))


@dataclass(frozen=True)
class Outcome:
    kind: OutcomeKind = OutcomeKind.CLASSES
    event: Any = None  # for a time to an event, the label that the user named
    exposure: str | None = None  # the name of that column, or of the time
    edges: tuple[float, ...] = field(default=(), compare=False)  # of the bands
    longest: float = field(default=0.0, compare=False)  # the greatest exposure
    # The unit, notation and missing codes that the target, then any exposure, had in training.
    written: tuple[Field, ...] = field(default=(), compare=False)

    def name(self, labels: pd.Series) -> str:
        unnamed = {OutcomeKind.CLASSES: "class", OutcomeKind.TIME: "event"}.get(self.kind, "y")
        return unnamed if labels.name is None else str(labels.name)

    def naming(self, exposure: Any) -> "Outcome":
        if exposure is None:
            return self
        if self.kind not in (OutcomeKind.COUNT, OutcomeKind.TIME):
            raise InputError('Only a count has an exposure: family="poisson", or --outcome count.')
        name = getattr(exposure, "name", None)
        unnamed = "time" if self.kind is OutcomeKind.TIME else "exposure"
        return replace(self, exposure=unnamed if name is None else str(name))

    def written_as(self, y: Any, exposure: Any) -> "Outcome":
        written = tuple(_as_written(own) for own in (y, exposure))
        is_plain = all(not own.missing and own.notation == Notation() for own in written)
        return replace(self, written=() if is_plain else written)

    def _as_in_training(self, series: pd.Series, position: int) -> pd.Series:
        if position >= len(self.written):
            return series
        trained = self.written[position]
        check_notation(trained.name, _notation_of(series), trained.notation)
        return series.mask(_holds_codes(series, trained)) if trained.missing else series

    def read(self, y: Any, exposure: Any, n_rows: int) -> Target:
        labels = self._as_in_training(as_labels(y, n_rows), 0)
        if self.kind.has_levels:
            return Target(labels)
        times = None if self.kind is OutcomeKind.NUMBER else self.read_exposure(exposure, n_rows)
        if self.kind is OutcomeKind.TIME:
            blank = np.isnan(np.asarray(times))
            return Target(labels.mask(blank) if blank.any() else labels, None, times)
        amounts = _read_numbers(labels, f"The target {self.name(labels)!r}", self.kind)
        known = ~np.isnan(amounts if times is None else amounts + times)
        edges = self.edges or ((0.0,) if self.kind is OutcomeKind.COUNT else ())
        bands = np.where(known, np.searchsorted(edges, amounts), np.nan)
        return Target(pd.Series(bands, name=labels.name), amounts, times)

    def read_exposure(self, exposure: Any, n_rows: int) -> np.ndarray:
        if exposure is None and self.kind is OutcomeKind.TIME:
            raise InputError("A time to an event needs each row's time as well as its event.")
        if exposure is None:
            return np.ones(n_rows)
        what = f"The {'time' if self.kind is OutcomeKind.TIME else 'exposure'} {self.exposure!r}"
        if np.shape(exposure) != (n_rows,):
            raise InputError(f"{what} has shape {np.shape(exposure)}, expected ({n_rows},).")
        series = self._as_in_training(as_labels(exposure, n_rows), 1)
        values = _read_numbers(series, what, self.kind)
        if self.kind is OutcomeKind.COUNT and (values == 0).any():
            raise InputError(
                f"{what} is zero in row {np.argmax(values == 0) + 1:,}, where nothing could have "
                "been counted. Correct or blank it."
            )
        return values

    def banded(self, amounts: np.ndarray) -> "Outcome":
        """With bands for a small table's amounts."""
        edges = np.unique(np.quantile(amounts, _QUARTILES, method="lower"))
        zero = [0.0] if self.kind is OutcomeKind.COUNT else []
        return replace(self, edges=tuple(np.union1d(zero, edges).tolist()))

    def sort(self, labels: list[Any], target: str, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
        """The strata in order, and the position among them of each of the distinct `labels`."""
        if self.kind.has_amounts:
            bands = np.arange(int(max(labels)) + 1)
            return bands, np.array(labels, np.int32)
        if self.kind is OutcomeKind.TIME:
            return _sort_statuses(labels, target, self.event)
        if self.kind is OutcomeKind.ORDERED:
            return _sort_levels(labels, target, dtype)
        return sort_classes(labels, target, dtype)

    def check_blanks(self, n_blank: int, n_known: int, n_censored: int) -> None:
        """A sheet often has a flag or a time only for those who had the event."""
        is_many = n_blank >= max(_FEW_BLANKS, n_known / 20)
        if self.kind is OutcomeKind.TIME and is_many and n_known and not n_censored:
            raise InputError(
                f"The event flag or {self.exposure!r} is blank in {n_blank:,} rows, and every "
                "other row has the event. If those had none, give each its flag and the time for "
                "which it was followed, or every risk is overstated. If not, remove them."
            )

    def count_events(self, totals: np.ndarray) -> float:
        """From the cases in each stratum, those on which the evidence hangs."""
        if self.kind.has_levels:
            return float(totals.sum() - totals.max())
        if self.kind is OutcomeKind.TIME:
            return float(totals[1])
        return float(totals[1:].sum() if self.kind is OutcomeKind.COUNT else totals.sum())


def _notation_of(series: pd.Series) -> Notation:
    if series.dtype.kind == "m":
        return Notation("days")
    return replace(attached_notations(series).get(str(series.name), Notation()), label="")


def _holds_codes(series: pd.Series, written: Field) -> pd.Series:
    return series.isin([*written.missing, *written.missing_values.values()])


def _as_written(series: Any) -> Field:
    """A code that stands among the values is a code no longer."""
    if not isinstance(series, pd.Series):
        return Field("", Kind.NUMBER)
    plain = Field(str(series.name), Kind.NUMBER, notation=_notation_of(series))
    codes = dict.fromkeys(attached_codes(series).get(plain.name, ()))
    free = (c for c in codes if c and not _holds_codes(series, replace(plain, missing=(c,))).any())
    return replace(plain, missing=tuple(free))


def _read_numbers(series: pd.Series, what: str, kind: OutcomeKind) -> np.ndarray:
    if series.dtype.kind == "m":
        series = series / pd.Timedelta(days=1)
    elif series.dtype.kind == "c":
        raise InputError(f"Complex data not supported. {what} must hold real numbers.")
    elif series.dtype.kind == "M":
        advice = " Give the time since each case's start." if kind is OutcomeKind.TIME else ""
        raise InputError(f"{what} must hold numbers, not dates.{advice}")
    elif series.dtype.kind not in "biuf":
        codes, texts = factorize_labels(series)
        parsed = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").to_numpy(float)
        if strange := [text for text, value in zip(texts, parsed, strict=True) if np.isnan(value)]:
            raise InputError(f"{what} must hold numbers, but has {listing(strange)}.")
        series = pd.Series(np.append(parsed, np.nan)[codes])
    values = np.array(to_floats(series, False), np.float64)
    least = -MAX_AMOUNT if kind is OutcomeKind.NUMBER else 0.0
    if (wrong := (values < least) | (values > MAX_AMOUNT)).any():
        value = values[row := int(wrong.argmax())]
        limit = "cannot be negative" if value < 0 <= least else f"is limited to ±{MAX_AMOUNT:g}"
        shown = "infinity" if np.isinf(value) else f"{value:g}"
        raise InputError(f"{what} {limit}, but row {row + 1:,} has {shown}. Correct or blank it.")
    return values


def _sort_levels(labels: list[Any], target: str, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    if len(labels) > MAX_ORDERED_LEVELS:
        raise InputError(
            f"The target {target!r} has {len(labels):,} levels, and an ordered outcome may have "
            f"{MAX_ORDERED_LEVELS}. Learn a continuous one as a number."
        )
    is_whole = all(isinstance(label, Real) and float(label).is_integer() for label in labels)
    classes, ranks = sort_classes(labels, target, pd.CategoricalDtype() if is_whole else dtype)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        order = np.argsort(dtype.categories.get_indexer(classes))
        return classes[order], np.argsort(order).astype(np.int32)[ranks]
    if classes.dtype == object:
        raise InputError(
            f"The order of the levels of {target!r} is not known: {listing(classes)}. Give an "
            "ordered categorical, or list them from low to high with --ordered."
        )
    return classes, ranks


def _sort_statuses(labels: list[Any], target: str, event: Any) -> tuple[np.ndarray, np.ndarray]:
    """No event, then the event. If every case had it, the other label is made up."""
    if len(labels) > 2:
        raise InputError(
            f"The event flag {target!r} has {len(labels):,} values: "
            f"{listing(sorted(map(level_text, labels)))}. It needs one for the event and one for "
            "none yet, since competing risks are not modelled."
        )
    forms = [loosely(level_text(label)).removesuffix(".0") for label in labels]
    is_none = [form in (*_WORDS_FOR_NO_EVENT, *(no for no, _ in EVIDENT_PAIRS)) for form in forms]
    if event is None and is_none == [True]:
        raise InputError(f"There are no events: {target!r} is {listing(labels)} in every row.")
    if event is not None:
        at: int | None = find_class(event, labels)
    elif len(labels) == 1:
        at = 0 if forms[0] in (yes for _, yes in EVIDENT_PAIRS) else None
    else:
        at = is_none.index(False) if sum(is_none) == 1 else evident_event(labels)
    # Under such a name, 1 marks the event in some studies and its absence in others.
    if event is None and _NAMED_FOR_NO_EVENT.search(target.lower()) and at is not None:
        is_worded = isinstance(labels[at], bool) or set(forms) & set(_WORDS_FOR_NO_EVENT)
        at = at if is_worded else None
    if at is None:
        raise InputError(
            f"Which value of {target!r} is the event: {listing(labels)}? Name it with --event, or "
            "event= in Python."
        )
    happened = labels[at]
    opposites = {yes: no for no, yes in reversed(EVIDENT_PAIRS)}
    is_text = isinstance(happened, str)
    other = opposites.get(forms[at], "censored") if is_text else type(happened)(not happened)
    classes = [labels[1 - at] if len(labels) == 2 else other, happened]
    ranks = np.arange(len(labels)) == at
    return np.array(classes, object if is_text else None), ranks.astype(np.int32)
