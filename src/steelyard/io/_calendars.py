"""Dates as people write them. Day and month are never swapped on a guess."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import InputError
from steelyard.io._arrays import Array, extract, holds_any, matching, try_cast
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS, Cells, lazy
from steelyard.io.options import option
from steelyard.tables.dates import ISO_DATE

# How months' names start in English, German, French, Spanish and Russian.
_MONTHS = (
    "jan|jän|ene|янв",
    "feb|f[eé]v|фев",
    "mar|mär|mrz|мар",
    "apr|avr|abr|апр",
    "ma[yi]|ма[йя]",
    "jun|juin|июн",
    "jul|juil|июл",
    "aug|ao[uû]|ago|авг",
    "sep|сен",
    "o[ck]t|окт",
    "nov|ноя",
    "de[cz]|déc|dic|дек",
)
_PARTS = (
    r"^(?P<first>\d{4}|\d\d?|\pL{3,10})(?:st|nd|rd|th)?(?P<joint>[-/. ]) ?"
    r"(?P<second>\d\d?|\pL{3,10})(?:st|nd|rd|th)?[-/., ]{1,2}(?P<third>\d{4}|\d\d?)(?: ?г\.?|\.)?"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|(?P<zone_sign>[+-])(?P<zone_hours>\d\d):?(?P<zone>\d\d)?)?)?$"
)
_FIRST_SHORT_YEAR = 1940
_TOP_ROWS = 100
_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Calendar:
    """What a column's cells would be as dates."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells

    @lazy
    def plain(self) -> Array | None:
        """The column itself, if it is all ISO dates."""
        has_date_codes = any(ISO_DATE.match(code) for code in self.cells.missing)
        top = self.cells.rows[:_TOP_ROWS]
        if has_date_codes or (top.null_count < len(top) and not holds_any(top, "-")):
            return None
        casts = (try_cast(self.cells.rows, pa.timestamp("us", zone)) for zone in (None, "UTC"))
        return next((moments for moments in casts if moments is not None), None)

    @lazy
    def possible(self) -> bool:
        """A quick test that rules out nearly every column of words."""
        return self.cells.may_match(r"[^-/. ]+[-/. ]+[^-/., ]+[-/., ]+\d.*")

    @lazy
    def _parts(self) -> dict[str, pa.Array]:
        return extract(pc.utf8_lower(self.cells.texts), _PARTS)

    def _is(self, part: str, pattern: str) -> np.ndarray:
        return matching(self._parts[part], pattern)

    def _number(self, part: str) -> np.ndarray:
        texts = self._parts[part]
        return np.array(pc.if_else(self._is(part, r"[\d.]+"), texts, "0").cast(pa.float64()))

    def _number_or_month(self, part: str) -> np.ndarray:
        numbers = self._number(part).astype(np.int64)
        for month, start in enumerate(_MONTHS if self._is(part, r"\pL+").any() else (), 1):
            numbers[self._is(part, rf"({start})\pL*")] = month
        return numbers

    @lazy
    def _numbers(self) -> list[np.ndarray]:
        return [self._number_or_month(part) for part in ("first", "second", "third")]

    @lazy
    def _fixed_order(self) -> np.ndarray:
        """The order that a text has by its form alone, or ""."""
        forms = [self._is("first", r"\d{4}"), self._is("first", r"\pL+")]
        return np.select([*forms, self._is("second", r"\pL+")], ["ymd", "mdy", "dmy"], "")

    def _days(self, order: str | np.ndarray, start: int = _FIRST_SHORT_YEAR) -> np.ndarray:
        """The dates, or NaT, with `order` for those whose form leaves it open."""
        order = np.where(self._fixed_order == "", order, self._fixed_order)
        first, second, third = self._numbers
        year_first, month_first = order == "ymd", order == "mdy"
        year = np.where(year_first, first, third)
        month = np.where(month_first, first, second)
        day = np.select([year_first, month_first], [third, second], first)
        year = np.where(year < 100, (year - start) % 100 + start, year)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        real = (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        return np.where(real & self._well_formed, days, np.datetime64("NaT"))

    @lazy
    def _well_formed(self) -> np.ndarray:
        # 1.2.10 is a section or a version, and 1-2-3 a score.
        has_year = self._is("first", r"\d{4}") | self._is("third", r"\d\d+")
        is_section = matching(self.cells.texts, r"(\d\.\d\d?|\d\d\.\d)\.\d\d")
        return has_year & ~is_section & (self._number("hour") < 24)

    @lazy
    def _readings(self) -> tuple[np.ndarray, np.ndarray]:
        return self._days("dmy"), self._days("mdy")

    @lazy
    def fits(self) -> np.ndarray:
        day_first, month_first = self._readings
        return ~(np.isnat(day_first) & np.isnat(month_first))

    @lazy
    def _dotted(self) -> np.ndarray:
        """Dates such as 01.02.2024, which have the day first wherever they are in use."""
        return (self._fixed_order == "") & self._is("joint", r"\.")

    @lazy
    def orders(self) -> set[str]:
        """The orders that the column shows beyond doubt."""
        if self.plain is not None or not self.possible:
            return set()
        day_first, month_first = (~np.isnat(days) & ~self._dotted for days in self._readings)
        shown = {"dmy": day_first & ~month_first, "mdy": month_first & ~day_first}
        return {order for order, cells in shown.items() if cells.any()}

    def doubtful(self, filled: np.ndarray) -> np.ndarray:
        """The texts that are one date with the day first, and another with the month first."""
        is_open = (self._fixed_order == "") & ~self._dotted & filled
        day_first, month_first = self._readings
        return is_open & (day_first != month_first) & ~np.isnat(day_first) & ~np.isnat(month_first)

    def moments(
        self, order: str | None, dotted_order: str, first_year: int, filled: np.ndarray
    ) -> np.ndarray:
        """Each distinct text as a moment in UTC, or NaT."""
        cells, is_open = self.cells, (self._fixed_order == "") & self.fits & filled
        doubtful = is_open & ~self._dotted & (self._readings[0] != self._readings[1])
        if order is None and doubtful.any():
            raise InputError(
                f"Column {cells.name!r} has {cells.locate(doubtful)}, and does not settle whether "
                f"the day or the month comes first. Give dmy or mdy in {option('day_order')}."
            )
        orders = np.where(self._dotted, dotted_order, order or "dmy")
        for used in np.unique(orders[is_open]):
            example = cells.pick(is_open & (orders == used), 1)
            cells.remark("day_order", order=_WORDS[used], examples=example)
        start = first_year or _FIRST_SHORT_YEAR
        days = self._days(orders, start)
        is_short = self.fits & filled & ~self._is("first", r"\d{4}") & self._is("third", r"\d\d?")
        # The thirties are as likely to be births as to be dates that are due.
        if not first_year and (thirties := is_short & (days >= np.datetime64("2030"))).any():
            raise InputError(
                f"Column {cells.name!r} has {cells.locate(thirties)}, whose century is in doubt. "
                f"Give the earliest year that two digits may mean in {option('first_year')}."
            )
        if is_short.any():
            cells.remark("short_years", span=f"{start} to {start + 99}")
        return days + self._time_of_day()

    def _time_of_day(self) -> np.ndarray:
        hour = self._number("hour")
        hour = np.where(self._is("half", ".m"), hour % 12 + 12 * self._is("half", "pm"), hour)
        zone = self._number("zone_hours") * 60 + self._number("zone")
        minutes = hour * 60 + self._number("minute")
        minutes += np.where(self._is("zone_sign", "-"), zone, -zone)
        return np.round((minutes * 60 + self._number("seconds")) * 1e6).astype("timedelta64[us]")


@dataclass(frozen=True)
class DateFormat:
    """`order` is that of dates such as 01/02/2024, and `dotted_order` of 01.02.2024.

    `disputed` is the order in training, if the file shows another.
    """

    order: str | None = None
    dotted_order: str = "dmy"
    is_given: bool = False  # whether `order` is the user's or the model's
    disputed: str = ""
    first_year: int = 0  # see `Notation`

    def apply(self, cells: Cells, calendar: Calendar) -> np.ndarray:
        if calendar.plain is not None:
            return np.array(calendar.plain)
        is_missing = cells.marked_missing(MEASUREMENT_MISSING_MARKERS)
        shown = min(calendar.orders) if len(calendar.orders) == 1 else None
        order, doubtful = self.order or shown, calendar.doubtful(~is_missing)
        if self.disputed and doubtful.any():
            raise InputError(
                f"Column {cells.name!r} has {cells.locate(doubtful)}. Its dates were "
                f"{_WORDS[self.disputed]} in training, but this file has some that are not. "
                f"Give dmy or mdy in {option('day_order')}."
            )
        moments = calendar.moments(order, self.dotted_order, self.first_year, ~is_missing)
        assumed = bool(doubtful.any()) and not (self.is_given or shown)
        cells.note(day_order=order or "", dotted_order=self.dotted_order, assumed=assumed)
        cells.note(first_year=self.first_year)
        if (strays := np.isnat(moments) & ~is_missing).any():
            raise InputError(
                f"Column {cells.name!r} holds dates, but has {cells.locate(strays)}. Correct the "
                f"cell, name its text in {option('missing')}, or set --day-order."
                + cells.layout_hint(strays)
            )
        return np.array(cells.per_row(moments, is_missing))
