"""A knowledge base in terms that other languages have: lists of levels, and tables of text."""

import re
from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import pandas as pd

from steelyard.errors import collect_notices
from steelyard.knowledge.cautions import scale_note
from steelyard.knowledge.conditions import Condition, Gap, Graded, Interval, Levels
from steelyard.knowledge.links import Hazard, Identity, Link
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.rules import Rule
from steelyard.knowledge.spelling import format_number, quote
from steelyard.tables import Column, Field, Kind
from steelyard.tables.columns import TRUTH_CODES
from steelyard.tables.conforming import conform_values

# The three groups, joined, are a code such as 007.50 without its idle zeros.
CODE_PATTERN = r"^(-?)0*([0-9]+)(?:([.][0-9]*[1-9])0*|[.]0*)?$"
TIME_PATTERN = "[ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
SPACES_PATTERN = "[\\s\xa0]+"
CERTAIN_HAZARD = 6  # beyond this total a risk is 1, and exp(-exp(total)) would soon underflow
_LEVELS_WORTH_LISTING = 100


def level_degrees(condition: Interval | Graded) -> dict[str, float]:
    """The ordered levels for which a condition holds, each with its degree."""
    field = condition.field
    degrees = condition.degree(Column(field, np.arange(len(field.levels), dtype=np.int32)))
    return {level: float(d) for level, d in zip(field.levels, degrees, strict=True) if d}


def named_levels(condition: Condition) -> tuple[str, ...]:
    if isinstance(condition, Gap):
        return ()
    return condition.levels if isinstance(condition, Levels) else tuple(level_degrees(condition))


def split_by_share(rule: Rule) -> tuple[list[Condition], list[tuple[Condition, float]]]:
    """The conditions that an unknown value fails, and those that it meets in part, with shares."""
    pairs = zip(rule.conditions, rule.shares, strict=True)
    partial = {c: share for c, share in pairs if share and not isinstance(c, Gap)}
    return [c for c in rule.conditions if c not in partial], list(partial.items())


def compares_levels(condition: Condition) -> bool:
    """Whether a level that is off the scale is as unknown as a missing one."""
    return condition.field.kind.has_levels and isinstance(condition, Interval | Graded)


def scale_notes(kb: RuleModel) -> list[str]:
    return [f"{quote(f.name)}: {note}." for f in kb.fields if (note := scale_note(f))]


def header_notes(kb: RuleModel) -> list[str]:
    """What an export's comments say beyond its heading."""
    if not isinstance(link := kb.link, Hazard):
        return scale_notes(kb)
    horizon = f"{quote(link.time)} = {format_number(link.horizon)}"
    return [f"The prediction is the risk by {horizon}.", *scale_notes(kb)]


def shifts(link: Link) -> dict[str, float]:
    """For an outcome without levels: each result, with what it first adds to the total."""
    added = (-link.margin, link.margin) if isinstance(link, Identity) else link.steps.values()
    return {"prediction": 0.0, **dict(zip(link.extras(np.empty((0, 1))), added, strict=True))}


def unlike(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def unseen_mark(field: Field) -> str:
    return unlike("(other)", field.with_missing_levels.level_codes)


@dataclass(frozen=True)
class LevelMatch:
    """How to find a text's level with no more than lower-casing and trimming.

    A text in `exact` stands as it is, and a code in `labelled` for its level. Any other is made
    plain and looked up in `respelt`. If it is not there, it becomes the `unseen_mark`. Unless the
    match `is_whole`, so do the levels that it leaves out.
    """

    exact: tuple[str, ...]
    labelled: dict[str, str]
    respelt: dict[str, str]
    is_whole: bool

    @property
    def has_codes(self) -> bool:
        return any(re.match(CODE_PATTERN, form) for form in self.respelt)


def level_matches(kb: RuleModel) -> dict[Field, LevelMatch]:
    """A match for each column of levels. Of very many, it finds only those that scoring needs."""
    needed = {field: set(field.missing) for field in kb.fields if field.kind.has_levels}
    for c, share in {t for r in kb.rules for t in zip(r.conditions, r.shares, strict=True)}:
        if c.field.kind.has_levels:
            whole_scale = share and compares_levels(c)  # to tell what is off it
            needed[c.field].update(c.field.levels if whole_scale else named_levels(c))
    return {field: _match(field, levels) for field, levels in needed.items()}


def _match(field: Field, needed: set[str]) -> LevelMatch:
    full = field.with_missing_levels
    is_short = len(full.levels) <= _LEVELS_WORTH_LISTING
    listed = {level: None for level in full.levels if is_short or level in needed}
    texts = [*listed, *(TRUTH_CODES if field.kind is Kind.BOOLEAN else ())]
    forms = sorted({form for text in texts for form in _plain_forms(text)})
    # Padding keeps a form from matching a level exactly.
    respelt = _meanings({form: f"{form} \t" for form in forms}, full)
    return LevelMatch(
        tuple(listed),
        {code: level for code, level in labelled_levels(field).items() if level in listed},
        {form: level for form, level in respelt.items() if level in listed},
        is_whole=len(listed) == len(full.level_codes),
    )


def labelled_levels(field: Field) -> dict[str, str]:
    """The level of each SPSS or Stata code, also as a column of floats would spell the code."""
    full, labels = field.with_missing_levels, dict(field.notation.labels)
    labels = {code: label for code, label in labels.items() if code not in full.level_codes}
    floats = {f"{c}.0": label for c, label in labels.items() if c.removeprefix("-").isdecimal()}
    return _meanings(floats | labels, full)


def _meanings(texts: dict[str, str], field: Field) -> dict[str, str]:
    """Each text replaced by the level that the library takes it for, if there is one."""
    with collect_notices():
        codes = conform_values(pd.Series(list(texts.values()), dtype=object), field)
    return {k: field.levels[c] for k, c in zip(texts, codes, strict=True) if 0 <= c < field.unseen}


def _plain_forms(level: str) -> set[str]:
    """What the usual spellings of a level become, also where only A to Z are lower-cased."""
    text = re.sub(CODE_PATTERN, r"\1\2\3", " ".join(level.split()))
    spellings = {text, text.lower(), text.upper(), text.title(), text.capitalize()}
    return {form for s in spellings for form in (s.lower(), s.encode().lower().decode())}
