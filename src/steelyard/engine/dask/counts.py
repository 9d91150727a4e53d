"""The first pass, over the target and the weights: what a partition must know of the others."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import dask
import numpy as np
import pandas as pd

from steelyard.engine.dask.source import DaskTable, Part
from steelyard.engine.splitter import numbered
from steelyard.engine.training import fix_weights
from steelyard.errors import InputError, collect_notices
from steelyard.tables import Dataset, Table
from steelyard.tables.dataset import as_weights, check_shape, with_groups
from steelyard.tables.evidence import kish_scale
from steelyard.tables.labels import factorize_labels, notify_blank_targets
from steelyard.tables.limits import MAX_CLASSES
from steelyard.tables.outcomes import MOST_ROWS_BANDED, Outcome

_UNSTEADY = (
    "The table gave other rows, or another order, when it was read again. "
    "Write it to Parquet, or call .persist() on it, and fit on that."
)


@dataclass(frozen=True, eq=False)
class _Count:
    """A partition's labels, each with its rows and weight, and what is true of all its rows."""

    labels: list[Any]
    rows: np.ndarray
    totals: np.ndarray
    n_rows: int
    n_blank: int
    moments: tuple[float, float, float]  # the largest weight; relative to it, their sum and squares
    is_whole: bool
    checksum: int
    target: str
    dtype: Any
    longest: float  # the greatest exposure


@dataclass(frozen=True, eq=False)
class PartitionCounts:
    source: DaskTable
    header: Dataset  # with no rows or columns
    rows: np.ndarray  # (partitions, classes), of the rows that have a class and a weight
    totals: np.ndarray  # likewise, their weight
    counts: Sequence[_Count]
    in_order: bool = False  # whether rows are told by their positions, which must then not change

    @property
    def starts(self) -> np.ndarray:
        """The position of each partition's first row, and then the number of rows."""
        return np.cumsum([0, *(count.n_rows for count in self.counts)])

    @property
    def is_divisible(self) -> bool:
        are_counts = self.header.weight_kind == "frequency" and all(c.is_whole for c in self.counts)
        return bool(
            are_counts and not self.source.is_grouped and self.totals.sum() > self.rows.sum()
        )

    @cached_property
    def outline(self) -> Dataset:
        """All the rows' outcomes, groups and weights as given."""
        found = dask.compute(*self.source.each(partial(_roles, self.header.classes)))
        roles, groups = zip(*found, strict=True)
        arrays: Any = {name: np.concatenate([own[name] for own in roles]) for name in roles[0]}
        kept = np.flatnonzero(arrays["y"] >= 0)
        arrays = {name: values[kept] for name, values in arrays.items()} | {"positions": kept}
        outline = replace(self.header, table=Table((), len(kept)), **arrays)
        return outline if groups[0] is None else with_groups(outline, pd.concat(groups))

    @cached_property
    def _scale(self) -> tuple[float, float]:
        """Divided by the one and times the other, weights add up to the evidence."""
        largest, sums, squares = np.transpose([count.moments for count in self.counts])
        if self.header.weight_kind == "frequency":
            return 1.0, 1.0
        if self.source.is_grouped:
            return largest.max(), self.outline.rescaled().weights.max()
        relative = largest / largest.max()
        return largest.max(), kish_scale(relative @ sums, relative**2 @ squares)

    def each_block(self, work: Callable[[Dataset], Any], names: Sequence[str]) -> list[Any]:
        """`work`, delayed, on each partition that has rows, as a block whose table is a frame."""
        rows_before, ends = self.rows.cumsum(axis=0) - self.rows, self.rows.sum(axis=1).cumsum()
        cases_before = (self.totals.cumsum(axis=0) - self.totals).astype(np.int64)
        units = np.split(np.asarray(self.outline.units), ends) if self.source.is_grouped else None
        works, starts, is_divisible = [], self.starts, self.is_divisible
        for n, count in enumerate(self.counts):
            own_units = units[n] if units else None
            header = replace(self.header, units=own_units, positions=starts[n : n + 1])
            before = rows_before[n], cases_before[n] if is_divisible else None
            expected = self.rows[n], count.checksum if self.in_order or units else None
            own = partial(_work_on_block, work, header, before, self._scale, expected)
            works.append(own if self.rows[n].any() else None)
        return self.source.each_own(works, names)


def count_partitions(source: DaskTable) -> PartitionCounts:
    """Check the target and the weights as `make_dataset` does, once for each source."""
    if "counts" not in source.cache:
        check_shape(1, len(source.names))
        counted = _join_counts(source)
        if source.outcome.kind.has_amounts and counted.rows.sum() <= MOST_ROWS_BANDED:
            banded = source.outcome.banded(np.asarray(counted.outline.amounts))
            with collect_notices():
                counted = _join_counts(replace(source, outcome=banded))
        source.cache["counts"] = counted
    return source.cache["counts"]


def _join_counts(source: DaskTable) -> PartitionCounts:
    counts = dask.compute(*source.each(partial(_count_labels, source.outcome)))
    n_rows = sum(count.n_rows for count in counts)
    check_shape(n_rows, len(source.names))
    n_blank = sum(count.n_blank for count in counts)
    notify_blank_targets(n_blank, n_rows, source.outcome.exposure)
    as_weights([sum(count.moments[0] for count in counts)], 1)
    labels = list(dict.fromkeys(label for count in counts for label in count.labels))
    first = next(count for count in counts if count.labels)
    classes, ranks = source.outcome.sort(labels, first.target, first.dtype)
    rank_of = dict(zip(labels, ranks, strict=True))
    rows, totals = (np.zeros((len(counts), len(classes)), kind) for kind in (np.int64, float))
    for number, count in enumerate(counts):
        present = [rank_of[label] for label in count.labels]
        rows[number, present], totals[number, present] = count.rows, count.totals
    source.outcome.check_blanks(n_blank, int(rows.sum()), int(rows[:, 0].sum()))
    header = Dataset(
        Table((), 0),
        ranks[:0],
        classes,
        np.empty(0),
        first.target,
        np.arange(0),
        outcome=replace(source.outcome, longest=max(count.longest for count in counts)),
        n_input_rows=n_rows,
    )
    return PartitionCounts(source, header, rows, totals, counts)


def classes_of(part: Part, classes: np.ndarray) -> np.ndarray:
    """Each row's position among the classes, or -1 if it has no class or no weight."""
    codes, labels = factorize_labels(part.target.labels)
    ranks = {label: rank for rank, label in enumerate(classes.tolist())}
    y = np.array([*(ranks.get(label, -1) for label in labels), -1], np.int32)[codes]
    y[part.weights == 0] = -1
    return y


def _roles(classes: np.ndarray, part: Part) -> tuple[dict[str, np.ndarray], pd.Series | None]:
    return {"y": classes_of(part, classes), "weights": part.weights, **_measures(part)}, part.groups


def _measures(part: Part) -> dict[str, Any]:
    found = {"amounts": part.target.amounts, "exposure": part.target.exposure}
    return {name: values for name, values in found.items() if values is not None}


def _checksum(part: Part) -> int:
    roles = (role for role in (part.target.labels, part.groups) if role is not None)
    arrays = [*(role.array.factorize()[0] for role in roles), *_measures(part).values()]
    return zlib.crc32(b"".join(array.tobytes() for array in arrays))


def _count_labels(outcome: Outcome, part: Part) -> _Count:
    codes, labels = factorize_labels(part.target.labels)
    kept = (codes >= 0) & (part.weights > 0)
    weights = part.weights[kept]
    rows = np.bincount(codes[kept], minlength=len(labels))
    relative = weights / (largest := weights.max(initial=0))
    present = np.flatnonzero(rows)
    labels = [labels[code] for code in present]
    target, dtype = outcome.name(part.target.labels), part.target.labels.dtype
    if len(labels) > MAX_CLASSES:  # refused here, so that a measurement's values do not travel
        outcome.sort(labels, target, dtype)
    return _Count(
        labels,
        rows[present],
        np.bincount(codes[kept], weights)[present],
        len(codes),
        int(np.sum(codes < 0)),
        (largest, relative.sum(), relative @ relative),
        not np.any(weights % 1),
        _checksum(part),
        target,
        dtype,
        0.0 if part.target.exposure is None else float(part.target.exposure[kept].max(initial=0)),
    )


def _work_on_block(
    work: Callable[[Dataset], Any],
    header: Dataset,
    before: Any,
    scale: Any,
    expected: Any,
    part: Part,
) -> Any:
    y, (class_rows, checksum) = classes_of(part, header.classes), expected
    kept = np.flatnonzero(y >= 0)
    is_reordered = checksum is not None and _checksum(part) != checksum
    if is_reordered or (np.bincount(y[kept], minlength=header.n_classes) != class_rows).any():
        raise InputError(_UNSTEADY)
    block = replace(
        header,
        table=part.frame.take(kept) if len(kept) < len(y) else part.frame,
        y=y[kept],
        weights=fix_weights(part.weights[kept] / scale[0] * scale[1]),
        positions=kept + header.positions,
        **{name: values[kept] for name, values in _measures(part).items()},
    )
    return work(numbered(block, *before))
