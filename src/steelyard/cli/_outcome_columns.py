"""The columns that go with a saved model's, when new rows have outcomes."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from steelyard.cli._options import (
    ExposureOption,
    TimeOption,
    WeightKind,
    WeightKindOption,
    WeightsOption,
    setting,
)
from steelyard.errors import InputError
from steelyard.knowledge import KnowledgeBase
from steelyard.tables import Field, Kind
from steelyard.tables.conforming import class_field
from steelyard.tables.new_rows import NewRows, find_roles
from steelyard.tables.outcomes import OutcomeKind


@dataclass(frozen=True)
class OutcomeColumns:
    target: str | None = setting("COL", "The outcome, if it is not named as in training.")
    time: TimeOption = None
    exposure: ExposureOption = None
    weights: WeightsOption = None
    weight_kind: WeightKindOption = WeightKind.SURVEY
    groups: str | None = setting("COL", "Rows that share it count as one case.")

    def _exposure(self, kb: KnowledgeBase) -> str | None:
        for name, kind in (("time", OutcomeKind.TIME), ("exposure", OutcomeKind.COUNT)):
            if getattr(self, name) is not None and kb.link.outcome is not kind:
                raise InputError(f"--{name} does not apply to this model.")
        return self.time or self.exposure

    def fields(self, kb: KnowledgeBase) -> list[Field]:
        """By which a file's cells are read."""
        known, target = kb.header.outcome, self.target or kb.target
        names = self._exposure(kb) or known.exposure, self.weights
        roles = [
            class_field(target, kb.classes) if kb.classes else Field(target, Kind.NUMBER),
            *(Field(name or "", Kind.NUMBER) for name in names),
        ]
        for position, own in enumerate(known.written[:2]):
            roles[position] = replace(roles[position], missing=own.missing, notation=own.notation)
        return [*(role for role in roles if role.name), *kb.fields]

    def find(self, kb: KnowledgeBase, frame: pd.DataFrame, by: Any = None) -> NewRows:
        return find_roles(
            kb.header, frame, self.target, self.weights, self.groups, self._exposure(kb), by
        )
