"""A Dask table with its target, weights and groups, read a partition at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from steelyard.engine.dask._rows import add_up
from steelyard.errors import InputError
from steelyard.tables.dataset import as_weights
from steelyard.tables.frames import column_names, is_dask
from steelyard.tables.labels import as_labels
from steelyard.tables.new_rows import NewRows
from steelyard.tables.outcomes import Outcome, Target
from steelyard.tables.roles import Roles

_ROLES = NewRows._fields[1:]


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
        readings = _read_roles(self.table[[labels[name] for name in names]], self.roles)
        tasks = []
        for number, (work, (*own, reading)) in enumerate(zip(works, readings, strict=True)):
            if work is not None:
                on_part = partial(_work_on_part, work, names, self.outcome)
                tasks.append(task(_on_partition, on_part, number, *own)(reading))
        return tasks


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
    return DaskTable(table, _lined_up(table, given), header, outcome.naming(given[-1]))


def sum_partitions(
    term: Callable[..., Any], X: Any, names: Sequence[str], roles: Sequence[Any]
) -> Any:
    """The sum of `term(first row, frame, *roles)`, which needs only the named columns."""
    table = X if isinstance(X, dd.DataFrame) else dd.from_dask_array(X)
    starts, columns = np.r_[0, _count_ends(table)].tolist(), _lined_up(table, roles)
    is_named = names and set(names) <= set(table.columns)
    readings = _read_roles(table[list(dict.fromkeys(names))] if is_named else table, columns)
    terms = (
        task(_on_partition, partial(term, starts[number]), number, *own)(reading)
        for number, (*own, reading) in enumerate(readings)
    )
    return add_up(list(terms))


def _lined_up(table: dd.DataFrame, roles: Sequence[Any]) -> tuple[Any, ...]:
    columns = [_as_series(role) for role in roles]
    if loose := [n for n, role in enumerate(columns) if not _lines_up(role, table)]:
        ends = _count_ends(table)
        for n in loose:
            columns[n] = _divide(columns[n], _ROLES[n], ends)
    return tuple(columns)


def _count_ends(table: dd.DataFrame) -> np.ndarray:
    header = dd.utils.make_meta(table)
    cheapest = header.columns[column_names(header).index(_cheapest(header))]
    return np.cumsum(dask.compute(*map(task(_count_rows), _read_together(table[[cheapest]]))))


def _read_roles(table: dd.DataFrame, roles: Sequence[Any]) -> list[tuple[list[Any], Any]]:
    """Each partition's roles, with `...` for those that are read with it, and that reading."""
    readings = _read_together(table, *filter(is_dask, roles))
    return [
        ([... if is_dask(role) else role and role[number] for role in roles], reading)
        for number, reading in enumerate(readings)
    ]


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
    if what in ("groups", "exposure", "by") and np.shape(values) != (n_rows,):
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


def _on_partition(
    work: Callable[..., Any], number: int, roles: list[Any], reading: tuple[Any, ...]
) -> Any:
    frame, *read = reading
    own = [read.pop(0) if role is ... else role for role in roles]
    try:
        for what, role in zip(_ROLES, own, strict=False):
            if role is not None and len(role) != len(frame):
                raise InputError(
                    f"X has {len(frame):,} rows, but {what} has {len(role):,}. "
                    "Take both from one Dask table."
                )
        return work(frame, *own)
    except InputError as error:
        raise InputError(f"Partition {number + 1}: {error}") from None


def _work_on_part(
    work: Callable[[Part], Any], names: list[str], outcome: Outcome, *columns: Any
) -> Any:
    frame, labels, weights, groups, exposure = columns
    target, weights = (
        outcome.read(labels, exposure, len(frame)),
        as_weights(weights, len(frame), True),
    )
    return work(Part(frame.set_axis(names, axis="columns"), target, weights, groups))
