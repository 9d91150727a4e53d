"""Columns of text: which cells are gaps, and which spellings are one level."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import capwords
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from steelyard.errors import InputError, listing, loosely
from steelyard.io._arrays import Array, as_mask
from steelyard.io._cells import MISSING_MARKERS, Cells
from steelyard.io.options import option

_GENOTYPE = re.compile(r"(([a-z])[/|]?\2 ?)+", re.IGNORECASE)
_SHORT_WORDS = frozenset(["no", "ja", "si", "sí", "ok", "да", "ні", "ne"])
# Two capitals that are an answer or a genotype, and so no code of a place.
NO_PLACES = frozenset(["NO", "SI", "JA", *(one + other for one in "ACGT" for other in "ACGT")])
_TRUE = ("true", "True", "TRUE")
TRUTHS = (*_TRUE, "false", "False", "FALSE")
_MOST_LEVELS = 1_000
_SLIP_SHARE = 0.1


@dataclass(frozen=True)
class TextFormat:
    """`spellings` maps a slip to its level. Texts in `known` stay exactly as they are."""

    markers: frozenset[str] = MISSING_MARKERS
    spellings: Mapping[str, str] = field(default_factory=dict)
    known: tuple[str, ...] = ()

    def apply(self, cells: Cells) -> Any:
        return self.tidy(cells).to_pandas().array

    def tidy(self, cells: Cells) -> Array:
        texts, is_missing = cells.texts, cells.marked_missing(self.markers)
        if self.spellings and (slips := cells.among(list(self.spellings))).any():
            levels = [self.spellings[text] for text in cells.pick(slips)]
            texts = pc.replace_with_mask(texts, slips, pa.array(levels))
        if self.known:
            texts = pc.if_else(pc.is_in(cells.typed, pa.array(self.known)), cells.typed, texts)
        if (changed := as_mask(pc.not_equal(texts, cells.typed)) & ~is_missing).any():
            cells.remark(
                "tidied",
                examples=cells.typed.filter(changed)[:6].to_pylist(),
                cells=int(cells.counts[changed].sum()),
            )
        return cells.per_row(texts, is_missing)


@dataclass(frozen=True)
class LevelFormat:
    """Text that the user declared to be levels. Without `levels`, they sort themselves."""

    text: TextFormat
    ordered: bool = False
    levels: tuple[str, ...] = ()

    def apply(self, cells: Cells) -> pd.Categorical:
        rows = self.text.tidy(cells)
        present = rows.unique().drop_null().to_pylist()
        levels = self.levels or tuple(sorted(present, key=natural_order))
        if unlisted := sorted(set(present) - set(levels)):
            raise InputError(
                f"Column {cells.name!r} has {listing(unlisted)}, which {option('ordered')} "
                f"does not list among its levels: {listing(levels, 12)}."
            )
        if self.ordered and not self.levels:
            cells.remark("ordered_levels", examples=levels)
        codes = pc.index_in(rows, pa.array(levels, pa.string())).fill_null(-1)
        return pd.Categorical.from_codes(np.array(codes), list(levels), ordered=self.ordered)


@dataclass(frozen=True)
class TruthFormat:
    """True and false, in capitals or not."""

    def apply(self, cells: Cells) -> Any:
        is_missing = cells.marked_missing(MISSING_MARKERS)
        if (strays := ~cells.among(TRUTHS) & ~is_missing).any():
            raise InputError(
                f"Column {cells.name!r} holds true and false, but has {cells.locate(strays)}."
            )
        return as_truths(cells.per_row(cells.among(_TRUE), is_missing))


def as_truths(values: Array) -> Any:
    return pd.array(np.array(values), "boolean") if values.null_count else np.array(values)


def decide_text(cells: Cells) -> TextFormat:
    """The format of a column whose levels are yet to be learnt."""
    filled = ~cells.marked_missing(MISSING_MARKERS)
    if filled.sum() > max(_MOST_LEVELS, len(cells.values) / 2):
        return TextFormat()  # identifiers and free text have no levels to join
    return TextFormat(_markers_among(cells.texts.filter(filled)), _find_slips(cells, filled))


def known_text(levels: Sequence[str]) -> TextFormat:
    """The format of a column whose levels a model knows. The model itself matches slips."""
    markers = _markers_among(pa.array(levels, pa.string())).difference(levels)
    return TextFormat(markers, known=tuple(levels))


def declare_levels(cells: Cells, levels: tuple[str, ...] | None) -> LevelFormat:
    """The format of a column that the user declared to be levels. Unordered ones are `None`."""
    cells.remarks.clear()
    if not levels:
        return LevelFormat(decide_text(cells), ordered=levels is not None)
    if len(set(levels)) < len(levels):
        raise InputError(f"The levels of {cells.name!r} must differ: {listing(levels, 12)}.")
    forms = [loosely(level) for level in levels]
    by_form = {f: level for f, level in zip(forms, levels, strict=True) if forms.count(f) == 1}
    texts = cells.texts.to_pylist()
    spellings = {text: by_form[loosely(text)] for text in texts if loosely(text) in by_form}
    markers = MISSING_MARKERS.difference(levels, spellings)
    return LevelFormat(TextFormat(markers, spellings), ordered=True, levels=levels)


def _markers_among(levels: pa.Array) -> frozenset[str]:
    """Among two-letter codes, NA is Namibia or North America. Beside NO or AG, it is a gap."""
    sample = levels[:_MOST_LEVELS].to_pylist()
    codes = [text for text in sample if re.fullmatch("[A-Z]{2}", text)]
    if len(codes) > 0.8 * len(sample) and not NO_PLACES.issuperset(codes):
        return MISSING_MARKERS - {"NA"}
    return MISSING_MARKERS


def spelling_groups(texts: pa.Array) -> np.ndarray:
    """A number for each text, shared by those that differ in case, spacing or a full stop."""
    forms = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(texts, "NFKC")), ".")
    forms = pc.binary_join(pc.utf8_split_whitespace(forms), " ")
    return forms.dictionary_encode().indices.to_numpy()


def _find_slips(cells: Cells, filled: np.ndarray) -> dict[str, str]:
    codes = spelling_groups(texts := cells.texts.filter(filled))
    shared = np.bincount(codes)[codes] > 1
    alike: dict[int, Counter[str]] = defaultdict(Counter)
    counts = cells.counts[filled][shared]
    for code, text, n in zip(codes[shared], texts.filter(shared).to_pylist(), counts, strict=True):
        alike[code][text] += n
    slips: dict[str, str] = {}
    for spellings in alike.values():
        level, *others = sorted(spellings, key=lambda text: (spellings[text], text), reverse=True)
        same = [t for t in others if _is_slip(t, level, spellings[t] / spellings[level])]
        slips |= dict.fromkeys(same, level)
        if len(same) < len(others) and not _GENOTYPE.fullmatch(level):
            cells.remark("alike_levels", examples=spellings)
    return slips


def _is_slip(text: str, level: str, share: float) -> bool:
    """Whether `text` is another spelling of `level`. In short codes, case may carry meaning."""
    if text.split() == level.split():
        return True
    if _GENOTYPE.fullmatch(level):
        return False
    is_word = sum(map(str.isalpha, level)) > 2 or level.lower() in _SHORT_WORDS
    # Neither aB3x nor Ab3X is the way in which anyone types a word.
    is_usual = any(t in (t.lower(), t.upper(), t.capitalize(), capwords(t)) for t in (text, level))
    return (is_word and is_usual) or share <= _SLIP_SHARE


def natural_order(text: str) -> tuple[Any, ...]:
    """Numbers by value, and "stage 2" before "stage 10"."""
    parts = re.split(r"((?:^-)?\d+(?:[.,]\d+)?)", text.casefold())
    return tuple(float(p.replace(",", ".")) if n % 2 else p for n, p in enumerate(parts))
