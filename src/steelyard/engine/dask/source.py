"""A Dask table with its target, weights and groups, read a partition at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from steelyard.errors import InputError
from steelyard.tables.dataset import as_weights
from steelyard.tables.frames import column_names, is_dask
from steelyard.tables.labels import as_labels
from steelyard.tables.outcomes import Outcome, Target
from steelyard.tables.roles import Roles

_ROLES = Roles._fields[1:]


@dataclass(frozen=True, eq=False)
class Part:
    """One partition. All of it comes from one reading, so its rows line up."""

    frame: pd.DataFrame
    target: Target
    weights: np.ndarray
    groups: pd.Series | None


@dataclass(frozen=True, eq=False)
class DaskTable:
    """Each of `roles` is None, a Dask Series, or a list with a pandas Series for each partition."""

    table: dd.DataFrame
    roles: tuple[Any, ...]
    header: pd.DataFrame  # the table with no rows
    outcome: Outcome
    cache: dict[str, Any] = field(default_factory=dict, init=False)  # see `count_partitions`

    @property
    def names(self) -> list[str]:
        return column_names(self.header)

    @property
    def is_grouped(self) -> bool:
        return self.roles[2] is not None

    def each(self, work: Callable[[Part], Any], names: Sequence[str] = ()) -> list[Any]:
        """`work` on each partition, delayed. Only the columns in `names` are read."""
        return self.each_own([work] * self.table.npartitions, names)

    def each_own(self, works: Sequence[Any], names: Sequence[str] = ()) -> list[Any]:
        """Like `each`, with a function for each partition, or None to skip it."""
        labels = dict(zip(self.names, self.header.columns, strict=True))
        names = list(names) or [_cheapest(self.header)]
        lazy = [role for role in self.roles if is_dask(role)]
        readings = _read_together(self.table[[labels[name] for name in names]], *lazy)
        return [
            task(_work_on_part, work, number, names, self._own(number), self.outcome)(reading)
            for number, (work, reading) in enumerate(zip(works, readings, strict=True))
            if work is not None
        ]

    def _own(self, number: int) -> list[Any]:
        """A partition's roles, with `...` for those that are read with it."""
        return [... if is_dask(role) else role and role[number] for role in self.roles]


def task(work: Callable[..., Any], *settings: Any) -> Any:
    """A delayed function. Dask would take its first arguments apart, so they are bound here."""
    return dask.delayed(partial(work, *settings))


def with_roles(roles: Roles, outcome: Outcome) -> DaskTable:
    """Roles are names of columns, which then leave `X`, or any kind of one value a row."""
    if isinstance(X := roles.X, DaskTable):
        return X
    if X.ndim != 2:
        raise InputError(f"Expected a table with rows and columns, got {X.ndim} dimension(s).")
    if roles.y is None:
        as_labels(None, 0)
    table = X if isinstance(X, dd.DataFrame) else dd.from_dask_array(X)
    table, *given = roles._replace(X=table).separated()
    header = dd.utils.make_meta(table)
    columns = [_as_series(role) for role in given]
    if loose := [n for n, role in enumerate(columns) if not _lines_up(role, table)]:
        cheapest = header.columns[column_names(header).index(_cheapest(header))]
        readings = _read_together(table[[cheapest]])
        ends = np.cumsum(dask.compute(*map(task(_count_rows), readings)))
        for n in loose:
            columns[n] = _divide(columns[n], _ROLES[n], ends)
    return DaskTable(table, tuple(columns), header, outcome.naming(given[-1]))


def _as_series(role: Any) -> Any:
    if isinstance(role, dd.DataFrame) and len(role.columns) == 1:
        return role[role.columns[0]]
    if is_dask(role) and not isinstance(role, dd.Series) and role.ndim == 1:
        return dd.from_dask_array(role)
    return role


def _lines_up(role: Any, table: dd.DataFrame) -> bool:
    return role is None or (isinstance(role, dd.Series) and role.npartitions == table.npartitions)


def _divide(role: Any, what: str, ends: np.ndarray) -> list[pd.Series]:
    """One column that is in memory, or is partitioned otherwise, cut where the table is."""
    n_rows, values = int(ends[-1]), role.compute() if is_dask(role) else role
    if what in ("groups", "exposure") and np.shape(values) != (n_rows,):
        raise InputError(f"{what} has shape {np.shape(values)}, expected ({n_rows},).")
    series = as_labels(as_weights(values, n_rows) if what == "sample_weight" else values, n_rows)
    return [series.iloc[start:end] for start, end in zip([0, *ends[:-1]], ends, strict=True)]


def _cheapest(header: pd.DataFrame) -> str:
    """A column to read when only the number of rows matters."""
    names = column_names(header)
    return names[int(np.argmax([dtype.kind in "biuf" for dtype in header.dtypes]))]


def _read_together(table: dd.DataFrame, *series: dd.Series) -> list[Any]:
    """Each partition as a tuple, delayed.

    Dask's full optimiser would join small partitions, differently for each choice of columns.
    """
    joined = dd.map_partitions(
        _as_tuple,
        table,
        *series,
        meta=(None, object),
        align_dataframes=False,
        enforce_metadata=False,
        transform_divisions=False,
    )
    return joined.simplify().to_delayed(optimize_graph=False)


def _as_tuple(*pieces: Any) -> tuple[Any, ...]:
    return pieces


def _count_rows(reading: tuple[Any, ...]) -> int:
    return len(reading[0])


def _work_on_part(
    work: Callable[[Part], Any],
    number: int,
    names: list[str],
    roles: list[Any],
    outcome: Outcome,
    reading: tuple[Any, ...],
) -> Any:
    frame, *read = reading
    labels, weights, groups, exposure = own = [read.pop(0) if r is ... else r for r in roles]
    try:
        for what, role in zip(_ROLES, own, strict=True):
            if role is not None and len(role) != len(frame):
                raise InputError(
                    f"X has {len(frame):,} rows, but {what} has {len(role):,}. "
                    "Take both from one Dask table."
                )
        frame = frame.set_axis(names, axis="columns")
        target = outcome.read(labels, exposure, len(frame))
        return work(Part(frame, target, _check_weights(weights, len(frame)), groups))
    except InputError as error:
        raise InputError(f"Partition {number + 1}: {error}") from None


def _check_weights(weights: pd.Series | None, n_rows: int) -> np.ndarray:
    """A partition, unlike a table, may have no weight at all."""
    is_weightless = weights is not None and weights.notna().all() and (weights == 0).all()
    return np.zeros(n_rows) if is_weightless else as_weights(weights, n_rows)
