"""The options that say what kind of outcome a target is."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from steelyard.cli._options import ExposureOption, HorizonOption, TimeOption
from steelyard.errors import InputError, loosely, notify
from steelyard.tables.labels import looks_measured
from steelyard.tables.outcomes import OutcomeKind

_FEW_VALUES = 4  # more whole numbers are often a count or a scale


class NamedOutcome(StrEnum):
    CLASSES = "classes"
    ORDERED = "ordered"
    NUMBER = "number"
    COUNT = "count"


@dataclass(frozen=True)
class OutcomeOptions:
    outcome: Annotated[
        NamedOutcome | None,
        typer.Option(help="Default: a number if measured, ordered if in --ordered, or classes."),
    ] = None
    time: TimeOption = None
    horizon: HorizonOption = None
    exposure: ExposureOption = None

    @property
    def column(self) -> str | None:
        """That of the time or the exposure."""
        return self.exposure if self.time is None else self.time

    @property
    def declared(self) -> OutcomeKind | None:
        if self.time is not None and (self.outcome or self.exposure is not None):
            raise InputError(
                "--time makes the target an event flag, so --outcome and --exposure do not apply."
            )
        if self.horizon is not None and self.time is None:
            raise InputError("--horizon needs --time.")
        if self.exposure is not None and self.outcome not in (None, NamedOutcome.COUNT):
            raise InputError("--exposure needs --outcome count.")
        if self.column is not None:
            return OutcomeKind.COUNT if self.time is None else OutcomeKind.TIME
        return OutcomeKind(self.outcome) if self.outcome else None

    def decide(self, y: pd.Series, ordered: Any) -> OutcomeKind:
        """`ordered` holds the columns that were declared so."""
        if kind := self.declared:
            return kind
        if loosely(str(y.name)) in map(loosely, ordered or ()):
            return OutcomeKind.ORDERED
        if y.dtype.kind not in "iufm" or y.isna().all():
            return OutcomeKind.CLASSES
        if y.dtype.kind == "m" or looks_measured(values := np.asarray(y.dropna().unique(), float)):
            notify("outcome_chosen", columns=[y.name])
            return OutcomeKind.NUMBER
        if len(values) > _FEW_VALUES:
            notify("classes_chosen", columns=[y.name], classes=len(values))
        return OutcomeKind.CLASSES
