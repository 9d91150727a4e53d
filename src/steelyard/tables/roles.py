"""The roles of a table's columns: what to learn from, the target, the weights and the groups."""

from typing import Any, NamedTuple

import pandas as pd

from steelyard.errors import InputError, listing, match_name
from steelyard.tables.columns import Table
from steelyard.tables.frames import as_frame, column_names, is_dask


class Roles(NamedTuple):
    """The arguments of an estimator's `fit`."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None

    def separated(self) -> "Roles":
        """Roles that were given as names of columns become those columns, which leave `X`."""
        if isinstance(self.X, Table) or not any(isinstance(role, str) for role in self[1:]):
            return self
        frame = self.X if is_dask(self.X) else as_frame(self.X)
        labels = dict(
            zip(column_names(pd.DataFrame(columns=frame.columns)), frame.columns, strict=True)
        )
        found = [
            labels[match_name(r, list(labels))] if isinstance(r, str) else None for r in self[1:]
        ]
        named = [label for label in found if label is not None]
        if len(set(named)) < len(named):
            raise InputError(f"The target, weights and groups must differ: {listing(named)}.")
        values = (
            r if name is None else frame[name] for r, name in zip(self[1:], found, strict=True)
        )
        return Roles(frame.drop(columns=named), *values)
