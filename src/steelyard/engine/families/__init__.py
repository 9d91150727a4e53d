"""Families: all that a search knows of a kind of outcome."""

from steelyard.engine.families._amounts import Gaussian, Poisson
from steelyard.engine.families._classes import Classes
from steelyard.engine.families._family import UNIT, Family, ShapeTerms
from steelyard.engine.families._hazards import Hazards
from steelyard.engine.families._ordered import ProportionalOdds
from steelyard.engine.training import TrainingRows
from steelyard.tables.outcomes import OutcomeKind

__all__ = [
    "UNIT",
    "Classes",
    "Family",
    "Gaussian",
    "Hazards",
    "Poisson",
    "ProportionalOdds",
    "ShapeTerms",
    "null_family",
]

_ROWS_FOR_A_START = 50_000


def null_family(training: TrainingRows, horizon: float | None = None) -> Family:
    """The family of these rows' outcome, about as it stands without rules."""
    kind = training.outcome.kind
    if kind is OutcomeKind.CLASSES:
        return Classes.of(training.classes)
    if kind is OutcomeKind.ORDERED:
        return ProportionalOdds.of(training.classes.tolist(), training.class_totals)
    rows = training.sample(_ROWS_FOR_A_START).outline
    if kind is OutcomeKind.TIME:
        return Hazards.of(rows, horizon)
    return Gaussian.of(rows) if kind is OutcomeKind.NUMBER else Poisson.of(rows)
