"""Deciding each column's format. A format is a small value that can be applied to any batch."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from steelyard.errors import InputError
from steelyard.io._arrays import is_text, matching
from steelyard.io._calendars import Calendar, DateFormat
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS, MISSING_MARKERS, Cells, lazy
from steelyard.io._numerals import NumberFormat, Numerals, blank_codes
from steelyard.io._plain import CODE, Plain
from steelyard.io._words import (
    TRUTHS,
    LevelFormat,
    TextFormat,
    TruthFormat,
    as_truths,
    decide_text,
    known_text,
)
from steelyard.io.options import ReadOptions
from steelyard.tables.columns import Field, Kind
from steelyard.tables.notation import Notation

_MARK_IMPLIED = {",": ".", ";": ","}  # by a separator; a semicolon only suggests it
_FEW_LEVELS = 12
_FEW_CLASSES = 20
_FEW_FRACTIONAL_CLASSES = 5


@dataclass(frozen=True)
class StoredFormat:
    """A column to which the file itself gives a type."""

    binary: bool = False  # see `Notation.precision`
    is_settled: bool = False  # the user said that its numbers are no fractions

    def apply(self, cells: Cells) -> Any:
        values, kind = cells.values, cells.values.type
        if self.is_settled:
            cells.note(fractions=False)
        if pa.types.is_boolean(kind):
            return as_truths(values)
        if pa.types.is_decimal(kind):
            values = cells.rows.cast(pa.float64())
        if self.binary and kind == pa.float32():
            values = values.cast(pa.float64())
        series = values.to_pandas(date_as_object=False)
        if series.dtype.kind in "iuf":
            return blank_codes(cells, np.array(series))
        if series.dtype.kind == "M" and not isinstance(series.dtype, pd.DatetimeTZDtype):
            series = series.astype("datetime64[us]")
        if cells.missing and (coded := cells.among(cells.missing)).any():
            is_missing = np.array(cells.per_row(coded, coded).is_null())
            series = series.mask(is_missing)
            if isinstance(series.dtype, pd.CategoricalDtype):
                levels = series.cat.categories
                series = series.cat.remove_categories(levels[levels.isin(cells.missing)])
        return series.array.copy()


Format = StoredFormat | NumberFormat | DateFormat | TruthFormat | TextFormat | LevelFormat


class Survey:
    """A column, with its readings as numbers and as dates. Each is worked out at most once."""

    def __init__(self, cells: Cells) -> None:
        self.cells, self.numerals, self.calendar = cells, Numerals(cells), Calendar(cells)

    @lazy
    def filled(self) -> np.ndarray:
        return ~self.cells.marked_missing(MEASUREMENT_MISSING_MARKERS)

    @lazy
    def kind(self) -> Kind | None:
        """What the text stands for; `None` if the file stores another type."""
        if not is_text(self.cells.values):
            return None
        if choices := self.numerals.choices:
            self.cells.remark("codes_kept", examples=choices[:1])
            return Kind.CATEGORY
        if (plain := self.numerals.plain) and not self._is_all_dashes(plain):
            return Kind.NUMBER
        if self.calendar.plain is not None:
            return Kind.DATE
        if self._holds_numbers():
            return Kind.NUMBER
        if self.calendar.possible and self._mostly(self.calendar.fits, "dates"):
            return Kind.DATE
        truths = self.cells.among(TRUTHS)
        is_truth = truths.any() and (truths | self.cells.marked_missing(MISSING_MARKERS)).all()
        return Kind.BOOLEAN if is_truth else Kind.CATEGORY

    def _holds_numbers(self) -> bool:
        numerals, cells = self.numerals, self.cells
        if not cells.may_match(r"([^A-Za-z]*|[A-Z]{3} ?|(R|US)\$ ?)\d[^A-Za-z:/]*([eE].?\d+|\D*)"):
            return False
        codes = numerals.fits & matching(cells.texts, CODE)
        if codes.any() and numerals.fits[self.filled].mean() > 0.5:
            cells.remark("codes_kept", examples=cells.pick(codes, 1))
            return False
        # "6 months" and "1 year" are levels.
        are_levels = len(numerals.units) > 1 and self.filled.sum() <= _FEW_LEVELS
        return not are_levels and self._mostly(numerals.fits, "numbers")

    def _is_all_dashes(self, plain: Plain) -> bool:
        """Whether there is no number at all beside markers that may as well be levels."""
        has_only_markers = bool(plain.markers) and bool(np.isnan(plain.values).all())
        return has_only_markers and not self.cells.marked_missing(MISSING_MARKERS).all()

    def _mostly(self, fits: np.ndarray, what: str) -> bool:
        """Whether the cells that do not fit are mistakes, rather than levels such as "3+"."""
        fits, strays, counts = fits & self.filled, ~fits & self.filled, self.cells.counts
        n_fitting, n_strays = counts[fits].sum(), counts[strays].sum()
        if n_fitting <= n_strays:
            return False
        is_scale = fits.sum() > _FEW_LEVELS or what == "dates"
        few_strays = strays.sum() <= 5 or n_strays <= 0.05 * n_fitting
        if n_strays <= min(2, 0.25 * n_fitting) or (is_scale and few_strays):
            return True
        self.cells.remark("read_as_text", what=what, examples=self.cells.pick(strays, 3))
        return False

    def apply(self, format: Format, or_text: bool) -> Any:
        """The column as a NumPy or pandas array."""
        try:
            if isinstance(format, NumberFormat):
                return format.apply(self.cells, self.numerals)
            if isinstance(format, DateFormat):
                return format.apply(self.cells, self.calendar)
            return format.apply(self.cells)
        except InputError:
            if not or_text:
                raise
            return TextFormat().apply(self.cells)


class Conventions:
    """How a file writes numbers and dates, for columns that do not show it themselves."""

    def __init__(self, surveys: Collection[Survey], options: ReadOptions, separator: str) -> None:
        self._options, self._separator = options, separator
        self._marks = {m for s in surveys if s.kind is Kind.NUMBER for m in s.numerals.marks}
        self._orders = {o for s in surveys if s.kind is Kind.DATE for o in s.calendar.orders}

    def numbers(self, survey: Survey) -> NumberFormat:
        units = [] if survey.numerals.plain else survey.numerals.units
        format = NumberFormat(separator=self._separator, unit="".join(units[:1]))
        if given := "." if survey.kind is None else self._options.decimal:
            return replace(format, decimal=given, assume_point=given == ".", is_given=True)
        decimal = _only(
            survey.numerals.marks or self._marks or ({"."} if self._separator == "," else set())
        )
        if decimal == "," and not survey.numerals.marks and survey.numerals.has_round_thousands:
            decimal = None
        suspect = "," in self._marks or (self._separator == ";" and decimal is None)
        return replace(format, decimal=decimal, assume_point=not suspect)

    def known_numbers(
        self, survey: Survey, trained: Notation, format: NumberFormat
    ) -> NumberFormat:
        """1,234 is read as in training or refused, so that its neighbours cannot change it."""
        if trained.precision == "binary":  # a version 1 model knows nothing to hold the file to
            return format
        own = survey.numerals.marks
        mark = trained.decimal or _MARK_IMPLIED.get(self._separator)
        if format.is_given:
            return replace(format, is_strict=True)
        if mark is None or (mark == "," and not trained.decimal):
            return format
        implied = _MARK_IMPLIED.get(self._separator, mark)
        if trained.decimal and self._separator != trained.separator and implied != mark:
            mark = _only(own)  # a row alone is refused, so the column may speak for itself
        elif not own and self._marks and mark not in self._marks:
            mark = None
        return replace(format, decimal=mark, assume_point=mark == ".", is_strict=True)

    def dates(self, survey: Survey) -> DateFormat:
        given, first_year = self._options.day_order, self._options.first_year or 0
        order = given or _only(survey.calendar.orders or self._orders)
        return DateFormat(order, given or "dmy", bool(given), first_year=first_year)

    def known_dates(self, survey: Survey, trained: Notation) -> DateFormat:
        """01/02/2024 is read as in training or refused, likewise."""
        if self._options.day_order or not trained.day_order:
            return self.dates(survey)
        own, order = survey.calendar.orders, trained.day_order
        if order != "ymd" and (shown := own or self._orders) and order not in shown:
            return DateFormat(_only(own) or order, trained.dotted_order, disputed=order)
        return DateFormat(order, trained.dotted_order, is_given=True)

    def decide(self, survey: Survey) -> Format:
        """The format of a column about which nothing else is known."""
        if survey.kind is Kind.NUMBER:
            return self.numbers(survey)
        if survey.kind is Kind.DATE:
            return self.dates(survey)
        if survey.kind is Kind.CATEGORY:
            return decide_text(survey.cells)
        return TruthFormat() if survey.kind is Kind.BOOLEAN else StoredFormat()

    def decide_known(self, survey: Survey, field: Field, declared: Format | None) -> Format:
        """The format of a column that a model has met, whatever this file's cells look like."""
        survey.cells.remarks.clear()
        trained = field.notation
        if field.kind is Kind.NUMBER and isinstance(declared, NumberFormat):
            if survey.kind is not None or declared.fractions:
                declared = replace(declared, percent="%" if trained.unit else "")
                return self.known_numbers(survey, trained, declared)
            return StoredFormat(trained.precision == "binary", is_settled=True)
        # Value labels turn back into numbers when the column is conformed.
        if survey.kind is None or (survey.cells.notation.labels and field.kind is Kind.NUMBER):
            return StoredFormat(trained.precision == "binary")
        if field.kind.has_levels:
            return known_text(field.levels)
        if field.kind is Kind.DATE:
            first_year = self._options.first_year or trained.first_year
            return replace(self.known_dates(survey, trained), first_year=first_year)
        return self.known_numbers(survey, trained, self.numbers(survey))

    def decide_labels(self, survey: Survey) -> Format:
        """The format of a target. Labels stay as they were written, be it TRUE or 1.0."""
        cells = survey.cells
        if survey.kind is None or np.sum(survey.filled) > _FEW_CLASSES:
            return self.decide(survey)
        cells.remarks.clear()
        if survey.kind is Kind.NUMBER and survey.numerals.fits[survey.filled].all():
            values = survey.numerals.spelled.values[survey.filled]
            are_plain = matching(cells.texts, r"0|-?[1-9]\d*")[survey.filled].all()
            are_measured = len(values) > _FEW_FRACTIONAL_CLASSES and np.any(values % 1 > 0)
            if are_plain or are_measured or len(set(values)) < len(values):
                return self.numbers(survey)
        return decide_text(cells)


def _only(choices: set[str]) -> str | None:
    return min(choices) if len(choices) == 1 else None
