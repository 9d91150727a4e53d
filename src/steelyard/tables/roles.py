"""The roles of a table's columns: what to learn from, the target, the weights and the groups."""

from typing import Any, NamedTuple

import pandas as pd

from steelyard.errors import InputError, listing, loosely, match_name
from steelyard.tables.columns import Table
from steelyard.tables.frames import as_frame, column_names, is_dask, library_of


class Roles(NamedTuple):
    """The arguments of an estimator's `fit`."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    exposure: Any = None  # of a count, or the time of follow-up

    def separated(self) -> "Roles":
        """Roles that were given as names of columns become those columns, which leave `X`."""
        if isinstance(self.X, Table) or not any(isinstance(role, str) for role in self[1:]):
            return self
        frame = self.X if is_dask(self.X) else as_frame(self.X)
        labels = dict(zip(column_names(frame), frame.columns, strict=True))
        found = [
            labels[match_name(r, list(labels))] if isinstance(r, str) else None for r in self[1:]
        ]
        named = [label for label in found if label is not None]
        if len(set(named)) < len(named):
            raise InputError(f"The target, time, weights and groups must differ: {listing(named)}.")
        values = (
            r if name is None else frame[name] for r, name in zip(self[1:], found, strict=True)
        )
        return Roles(frame.drop(columns=named), *values)

    def with_time(self) -> "Roles":
        """A target of two columns becomes the event flag, and its time the exposure."""
        y = self.y.to_pandas() if library_of(self.y) in ("polars", "pyarrow") else self.y
        if isinstance(y, list) and y and isinstance(y[0], tuple | list):
            y = pd.DataFrame(y)
        is_records = bool(getattr(getattr(y, "dtype", None), "names", None))
        has_columns = is_records or (getattr(y, "ndim", 1) == 2 and y.shape[1] > 1)
        if self.exposure is not None or not has_columns:
            return self
        y = pd.DataFrame(y) if is_records or not hasattr(y, "columns") else y
        names = list(y.columns)
        flags, times = ([n for n in names if loosely(str(n)) == word] for word in ("event", "time"))
        flags = flags or [name for name in names if y[name].dtype.kind == "b"]
        times = times or [name for name in names if name not in flags]
        flags = flags or [name for name in names if name not in times]
        if len(flags) != 1 or len(times) != 1 or flags == times:
            raise InputError(
                f"y needs a column 'time' and a column 'event', but has {listing(names)}."
            )
        return self._replace(y=y[flags[0]], exposure=y[times[0]])
