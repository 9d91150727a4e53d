"""Numbers as people write them: 1 234,5 or 1,234.5 or $12.50 or 12%."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import InputError, listing
from steelyard.io._arrays import as_mask, extract, holds_any, is_among, matching
from steelyard.io._cells import MEASUREMENT_MISSING_MARKERS, Cells, lazy
from steelyard.io._plain import Plain, read_plain
from steelyard.io.options import option
from steelyard.tables.kinds import level_text
from steelyard.tables.notation import unit_key

_MONEY = "[$€£¥₽₹₴₩]|R\\$|US\\$|USD|EUR|GBP|CHF|RUB"
_UNITS = "%|‰|°[CF]?|руб\\.?|р\\.|zł|kr|Kč|кг|см|мм|лет|[kmµ]g|[kcm]m|m[lLs]|lbs?|mmHg|bpm|min"
_UNITS += "|μg|kPa|kg/m[2²]|(?:[mµμunp]?(?:g|mol|Eq|I?U))/[dmµμu]?[lL]"
_SPACED_UNITS = "[gmlLsh]|г|м|years?|months?|weeks?|days?"
_PARTS = (
    rf"^(?P<open>\(?)(?P<sign>[+-]?)(?P<before>{_MONEY})? ?(?P<inner_sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][+-]?\d+)?"
    rf"(?P<after> ?(?:{_MONEY}|{_UNITS})| (?:{_SPACED_UNITS}))?(?P<close>[)-]?)$"
)
_UNMARKED = r"\d+|\d{1,3}([ ']\d{3})+"
_WITH_MARK = {
    ".": r"(\d*|\d{1,3}([ ',]\d{3})+|\d\d?(,\d\d)+,\d{3})\.\d*|\d{1,3}(,\d{2,3})+,\d{3}",
    ",": r"(\d*|\d{1,3}([ '.]\d{3})+),\d+|\d{1,3}(\.\d{3}){2,}",
}
# The mark may set off either decimals or thousands.
_DOUBTFUL = r"[1-9]\d{0,2}[.,]\d{3}"
_UNLIKE_TRAINING = ", and this file is not written as the training data was"
_TOO_LONG = 1e15
_ROWS_SAMPLED = 1_000
_LIKELY_CODES = (-99_999, -9_999, -999, -99, 999, 9_999, 99_999)


@dataclass(frozen=True, eq=False)
class Spelled:
    """Each distinct text of a column as a number."""

    values: np.ndarray  # NaN if none; a doubtful mark counts as decimal
    marks: np.ndarray  # the decimal mark that the text has or implies, or ""
    doubtful: np.ndarray
    units: np.ndarray
    dressed: np.ndarray  # has more to it than digits, a sign and a decimal mark


class Numerals:
    """What a column's cells would be as numbers."""

    def __init__(self, cells: Cells, quick: bool = True) -> None:
        self.cells, self._quick = cells, quick

    @lazy
    def plain(self) -> Plain | None:
        return read_plain(self.cells) if self._quick else None

    @lazy
    def spelled(self) -> Spelled:
        return _read_spelled(self.cells.texts)

    @lazy
    def marks(self) -> set[str]:
        """The decimal marks that the column shows beyond doubt."""
        if self.plain:
            return {self.plain.mark} if self.plain.mark and self.plain.is_sure else set()
        sure = self.spelled.marks[self.fits & ~self.spelled.doubtful]
        return {mark for mark in ".," if (sure == mark).any()}

    @lazy
    def fits(self) -> np.ndarray:
        return ~np.isnan(self.spelled.values)

    @property
    def units(self) -> list[str]:
        """The different units that numbers have, of which "day" and "days" are one."""
        used = self.spelled.units[self.fits & ~self.cells.marked_missing(())]
        return list({unit_key(u): u for u in dict.fromkeys(used) if u}.values())

    @property
    def has_round_thousands(self) -> bool:
        """Whether every doubtful cell is like 25,000, which nobody writes for 25."""
        if self.plain or not (doubtful := self.spelled.doubtful).any():
            return False
        return bool(matching(self.cells.texts, r".*,\d00\D*")[doubtful].all())

    @lazy
    def choices(self) -> list[str]:
        """Cells such as 1,3, if the column lists the boxes that were ticked, judging by its top."""
        top = self.cells.rows[:_ROWS_SAMPLED]
        if (self.plain and self.plain.mark != ",") or not holds_any(top, ","):
            return []
        texts = top.unique().drop_null()
        texts = texts.filter(~is_among(texts, MEASUREMENT_MISSING_MARKERS))
        if not matching(texts, r"[1-9]\d?(,[1-9]\d?)*").all():
            return []
        lists = {text: list(map(int, text.split(","))) for text in texts.to_pylist()}
        if any(ticks != sorted(set(ticks)) for ticks in lists.values()):
            return []
        # A box that is ticked after another is mostly ticked first too. Halves are no boxes.
        first, later = {t[0] for t in lists.values()}, {n for t in lists.values() for n in t[1:]}
        are_boxes = later != {5} and 3 * len(later & first) >= 2 * len(later)
        return [text for text in lists if "," in text] if are_boxes else []


@dataclass(frozen=True)
class NumberFormat:
    """`decimal` settles cells such as 1,234 when no other cell of their column does.

    If `is_strict`, as for a model, other cells may contradict it, but never overrule it.
    """

    decimal: str | None = None
    assume_point: bool = True  # whether 1.234 is above suspicion
    blank_strays: bool = False
    is_given: bool = False  # whether `decimal` is the user's
    is_strict: bool = False
    separator: str = ""
    unit: str = ""  # the first batch's, which later ones must share
    percent: str | None = None  # the unit in which to give percentages, once the user has spoken
    fractions: bool = False  # whether a bare 0.85 is 85%

    def apply(self, cells: Cells, numerals: Numerals) -> np.ndarray:
        if numerals.plain and not self._accepts(numerals.plain):
            numerals = Numerals(cells, quick=False)
        if plain := numerals.plain:
            values, is_doubtful = plain.values, not plain.is_sure
            if plain.markers:
                cells.remark_missing(plain.markers, plain.markers.total())
        else:
            values = self._apply_spelled(cells, numerals)
            is_doubtful = bool(numerals.spelled.doubtful.any()) and not numerals.marks
        if numerals.marks == {","}:
            cells.remark("decimal_commas")
        mark = self.decimal or ("." if is_doubtful else "")
        if len(numerals.marks) == 1 or (plain and plain.mark):
            mark = min(numerals.marks or ".")
        assumed = is_doubtful and not (self.is_given or self.is_strict)
        cells.note(decimal=mark, separator=self.separator if mark else "", assumed=assumed)
        if self.percent is not None:
            cells.note(fractions=False)
            if self.fractions or cells.notation.unit == "%":
                cells.note(unit=self.percent)
        return blank_codes(cells, values)

    def _accepts(self, plain: Plain) -> bool:
        """Whether the quick reading, which takes every mark for a decimal one, will do."""
        if self.fractions or (self.is_strict and plain.mark not in (None, self.decimal)):
            return False
        return plain.is_sure or self.assume_point

    def _apply_spelled(self, cells: Cells, numerals: Numerals) -> np.ndarray:
        spelled, is_missing = numerals.spelled, cells.marked_missing(MEASUREMENT_MISSING_MARKERS)
        if (strays := ~numerals.fits & ~is_missing).any() and not self.blank_strays:
            raise InputError(
                f"Column {cells.name!r} holds numbers, but has {cells.locate(strays)}. Correct the "
                f"cell, or name its text in {option('missing')}. To blank all such cells, name the "
                "column in --numbers; to keep them as levels, in --categories."
                + cells.layout_hint(strays)
            )
        is_missing = is_missing | strays
        units = numerals.units
        if self.unit and units and unit_key(self.unit) not in map(unit_key, units):
            units.insert(0, self.unit)
        if len(units) > 1:
            raise InputError(
                f"Column {cells.name!r} mixes the units {listing(units)}: it has "
                f"{cells.locate(spelled.units == units[-1])}. Convert it to one unit, "
                f"or name it in {option('categories')}."
            )
        if units:
            cells.note(unit=units[0])
        if not (is_bare := (spelled.units == "") & ~is_missing).any():
            cells.note(fractions=False)
        shares = is_bare & (spelled.values != 0) & (np.abs(spelled.values) <= 1)
        if units == ["%"] and self.percent is None and shares.any():
            raise InputError(
                f"Column {cells.name!r} has % signs, but also {cells.locate(shares)}. If a bare "
                f"0.5 is 50%, name the column in {option('fractions')}; if 0.5%, in --numbers."
            )
        thousands = self._find_thousands(cells, numerals, spelled.doubtful & ~is_missing)
        values = np.where(thousands, np.round(spelled.values * 1000), spelled.values)
        if self.fractions:
            chosen, factor = (is_bare, 100) if self.percent else (spelled.units == "%", 0.01)
            chosen = chosen & ~np.isin(values, _code_values(cells.missing))
            values[chosen] = [float(f"{value * factor:.15g}") for value in values[chosen]]
        if (dressed := (spelled.dressed | thousands) & ~is_missing).any():
            first = int(np.argmax(dressed))
            example = f"{cells.texts[first]} as {values[first]:.15g}"
            cells.remark("formatted_numbers", examples=[example])
        if len(numerals.marks) > 1:
            cells.remark("mixed_marks")
        rows = np.array(cells.per_row(values, is_missing))
        whole = np.all(rows == np.round(rows)) and np.all(np.abs(rows) < _TOO_LONG)
        has_decimals = holds_any(cells.texts.filter(~thousands & ~spelled.dressed), ".,eE")
        return rows.astype(np.int64) if whole and not has_decimals else rows

    def _find_thousands(self, cells: Cells, numerals: Numerals, doubtful: np.ndarray) -> np.ndarray:
        marks, written = numerals.marks, numerals.spelled.marks
        is_disputed = self.is_strict and bool(marks - {self.decimal})
        is_disputed &= not (self.is_given and self.decimal in marks)
        if len(marks) == 1 and not is_disputed:
            return doubtful & (written != min(marks))
        if not marks and self.assume_point and np.all(written[doubtful] == "."):
            return np.zeros_like(doubtful)
        if doubtful.any() and (self.decimal is None or is_disputed):
            raise InputError(
                f"Column {cells.name!r} has {cells.locate(doubtful)}, whose mark may set off "
                f"decimals or thousands{_UNLIKE_TRAINING if self.is_strict else ''}. "
                f"Give the decimal mark with {option('decimal')}."
            )
        if doubtful.any():
            cells.remark("doubtful_mark", mark=self.decimal, examples=cells.pick(doubtful, 1))
        return doubtful & (written != self.decimal)


def blank_codes(cells: Cells, values: np.ndarray) -> np.ndarray:
    """Blank the user's codes for a gap, and point out a number that looks like one."""
    kind = np.float32 if values.dtype == np.float32 else np.float64
    codes = np.array(_code_values(cells.missing), kind)
    if len(codes) and (coded := np.isin(values, codes)).any():
        cells.remark_missing([f"{v:g}" for v in np.unique(values[coded])], int(coded.sum()))
        values = np.where(coded, np.nan, values)
    lines = values.reshape(len(cells.names), -1)
    for extreme in (np.fmin, np.fmax) if len(values) else ():
        for n, end in enumerate(extreme.reduce(lines, axis=1).tolist()):
            others = lines[n][lines[n] != end] if end in _LIKELY_CODES else ()
            if len(others) and 0 < np.fmax.reduce(np.abs(others)) < abs(end) / 2:
                cells.remark("like_missing_code", columns=[cells.names[n]], examples=[f"{end:g}"])
    return values


def as_unit(cell: str) -> str:
    """The unit that a cell such as "(kg)" names, or "" if it is none that numbers may carry."""
    unit = cell.strip("()[] ")
    return unit if re.fullmatch(f"{_MONEY}|{_UNITS}|{_SPACED_UNITS}", unit) else ""


def plain_codes(codes: tuple[str, ...]) -> list[str]:
    """Codes for a gap, with those that are numbers spelt plainly: -9,9 becomes -9.9."""
    pairs = zip(codes, _code_values(codes), strict=True)
    return [code if np.isnan(value) else level_text(value) for code, value in pairs]


@lru_cache(maxsize=64)
def _code_values(codes: tuple[str, ...]) -> tuple[float, ...]:
    return tuple(_read_spelled(pa.array(codes, pa.string())).values.tolist())


def _read_spelled(texts: pa.Array) -> Spelled:
    part = _take_apart(texts)
    has = {name: as_mask(pc.not_equal(values, "")) for name, values in part.items()}
    marks, doubtful = _find_marks(part)
    bare = _bare_digits(part["digits"], marks == ",")
    is_closed = has["open"] == as_mask(pc.equal(part["close"], ")"))
    minuses = as_mask(pc.equal(part["sign"], "-")) * 1 + has["inner_sign"] + has["close"]
    fits = ((marks != "") | matching(part["digits"], _UNMARKED)) & is_closed & (minuses < 2)
    sizes = pc.if_else(fits, pc.binary_join_element_wise(bare, part["power"], ""), None)
    values = np.array(sizes.cast(pa.float64())) * np.where(minuses, -1, 1)
    values[matching(texts, r"(?i)\+?inf(inity)?")] = np.inf
    values[matching(texts, r"(?i)-inf(inity)?")] = -np.inf
    grouped = as_mask(pc.less(pc.binary_length(bare), pc.binary_length(part["digits"])))
    units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(part["before"], part["after"], ""))
    dressed = grouped | has["before"] | has["after"] | has["close"]
    return Spelled(values, marks, doubtful, np.asarray(units), dressed)


def _take_apart(texts: pa.Array) -> dict[str, pa.Array]:
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        for odd, usual in ((r"\p{Zs}", " "), ("[−–]", "-"), ("’", "'")):
            texts = pc.replace_substring_regex(texts, odd, usual)
        if (wide := matching(texts, "[！-９]+")).any():  # digits from an East Asian keyboard
            texts = pc.if_else(wide, pc.utf8_normalize(texts, "NFKC"), texts)
    return extract(texts, _PARTS)


def _find_marks(part: dict[str, pa.Array]) -> tuple[np.ndarray, np.ndarray]:
    """The decimal mark that each number has or implies, and whether that is in doubt."""
    digits = part["digits"]
    doubtful = matching(digits, _DOUBTFUL) & as_mask(pc.equal(part["power"], ""))
    point, comma = (matching(digits, _WITH_MARK[mark]) for mark in ".,")
    # Dollars and pounds never have a decimal comma.
    priced = comma & doubtful & matching(part["before"], r"\$|US\$|£")
    return np.select([point | priced, comma], [".", ","], ""), doubtful & ~priced


def _bare_digits(digits: pa.Array, comma: np.ndarray) -> pa.Array:
    """Digits without their grouping, and with a decimal point."""
    for space in " '":
        digits = pc.replace_substring(digits, space, "")
    with_comma = pc.replace_substring(pc.replace_substring(digits, ".", ""), ",", ".")
    return pc.if_else(comma, with_comma, pc.replace_substring(digits, ",", ""))
