"""The first pass, over the target and the weights: what a partition must know of the others."""

import zlib
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import dask
import numpy as np
import pandas as pd

from steelyard.cluster.source import Part, Source
from steelyard.errors import InputError, collect_notices
from steelyard.induction.blocks import Block
from steelyard.induction.training import fix_weights
from steelyard.tables import Dataset, Table
from steelyard.tables.dataset import (
    as_weights,
    check_shape,
    factorize_labels,
    group_codes,
    notify_blank_targets,
    sort_classes,
)
from steelyard.tables.evidence import kish_scale
from steelyard.tables.limits import MAX_CLASSES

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


@dataclass(frozen=True, eq=False)
class _Place:
    """Where a partition stands in the table. See `Block`."""

    classes: np.ndarray
    class_rows: np.ndarray
    rows_before: np.ndarray
    weight_before: np.ndarray | None
    listed: np.ndarray | None
    cases: np.ndarray | None
    is_counts: bool
    checksum: int


@dataclass(frozen=True, eq=False)
class Census:
    source: Source
    classes: np.ndarray
    target: str
    rows: np.ndarray  # (partitions, classes), of the rows that have a class and a weight
    totals: np.ndarray  # likewise, their weight
    lengths: np.ndarray  # of the partitions, with the rows that are left out
    checksums: tuple[int, ...]
    is_divisible: bool  # whether folds may divide a row's weight
    survey_scale: tuple[float, float]  # divided by one and times the other, weights are evidence
    weight_kind: str = "frequency"

    def each_block(
        self, work: Callable[[Block], Any], names: Sequence[str], listed: np.ndarray | None = None
    ) -> list[Any]:
        """`work`, delayed, on each partition that has rows, as a block whose table is a frame."""
        places = self._places(listed)
        works = [partial(_work_on_block, work, p) if p.class_rows.any() else None for p in places]
        return self.source.each_own(works, names)

    def _places(self, listed: np.ndarray | None) -> list[_Place]:
        rows_before = self.rows.cumsum(axis=0) - self.rows
        weight_before = (self.totals.cumsum(axis=0) - self.totals).astype(np.int64)
        starts = np.r_[0, self.rows.sum(axis=1).cumsum()]
        cases = self.outline.cases if self.source.is_grouped else None
        return [
            _Place(
                self.classes,
                self.rows[n],
                rows_before[n],
                weight_before[n] if self.is_divisible else None,
                None if listed is None else _narrow(listed[:, :, starts[n] : starts[n + 1]]),
                None if cases is None else cases[starts[n] : starts[n + 1]],
                self.weight_kind == "frequency",
                checksum,
            )
            for n, checksum in enumerate(self.checksums)
        ]

    @cached_property
    def outline(self) -> Dataset:
        """A dataset with no columns: all that a splitter looks at."""
        roles = dask.compute(*self.source.each(partial(_roles, self.classes)))
        ys, weights, groups = zip(*roles, strict=True)
        y = np.concatenate(ys)
        kept = np.flatnonzero(y >= 0)
        described = (self.classes, np.concatenate(weights)[kept], self.target, kept)
        outline = Dataset(Table((), len(kept)), y[kept], *described, weight_kind=self.weight_kind)
        if groups[0] is None:
            return outline
        return replace(outline, units=group_codes(pd.concat(groups), outline, len(y)))


def take_census(source: Source, is_survey: bool = False) -> Census:
    """Check the target and the weights as `make_dataset` does, once for each source.

    Survey weights are rescaled to Kish's effective size, which takes a second pass.
    """
    if is_survey not in source.censuses:
        if is_survey:
            raw = replace(take_census(source), weight_kind="survey")
            largest, scale = raw.survey_scale
            if source.is_grouped:
                scale = raw.outline.rescaled().weights.max()
            with collect_notices():
                is_unchanged = largest == scale and not source.is_grouped
                scaled = (
                    raw
                    if is_unchanged
                    else take_census(source.reweighed(partial(_scale, largest, scale)))
                )
            source.censuses[True] = replace(scaled, is_divisible=False, weight_kind="survey")
        else:
            source.censuses[False] = _join_counts(source, _count_partitions(source))
    return source.censuses[is_survey]


def _count_partitions(source: Source) -> Sequence[_Count]:
    check_shape(1, len(source.names))
    counts = dask.compute(*source.each(_count_labels))
    n_rows = sum(count.n_rows for count in counts)
    check_shape(n_rows, len(source.names))
    notify_blank_targets(sum(count.n_blank for count in counts), n_rows)
    as_weights([sum(count.moments[0] for count in counts)], 1)
    return counts


def _join_counts(source: Source, counts: Sequence[_Count]) -> Census:
    labels = list(dict.fromkeys(label for count in counts for label in count.labels))
    first = next(count for count in counts if count.labels)
    classes, ranks = sort_classes(labels, first.target, first.dtype)
    rank_of = dict(zip(labels, ranks, strict=True))
    rows, totals = (np.zeros((len(counts), len(classes)), kind) for kind in (np.int64, float))
    for number, count in enumerate(counts):
        present = [rank_of[label] for label in count.labels]
        rows[number, present], totals[number, present] = count.rows, count.totals
    largest, sums, squares = np.transpose([count.moments for count in counts])
    relative = largest / largest.max()
    return Census(
        *(source, classes, first.target, rows, totals),
        lengths=np.array([count.n_rows for count in counts]),
        checksums=tuple(count.checksum for count in counts),
        is_divisible=all(count.is_whole for count in counts),
        survey_scale=(largest.max(), kish_scale(relative @ sums, relative**2 @ squares)),
    )


def classes_of(part: Part, classes: np.ndarray) -> np.ndarray:
    """Each row's position among the classes, or -1 if it has no class or no weight."""
    codes, labels = factorize_labels(part.labels)
    ranks = {label: rank for rank, label in enumerate(classes.tolist())}
    y = np.array([*(ranks.get(label, -1) for label in labels), -1], np.int32)[codes]
    y[part.weights == 0] = -1
    return y


def _scale(largest: float, factor: float, part: Part) -> np.ndarray:
    return part.weights / largest * factor


def _roles(classes: np.ndarray, part: Part) -> tuple[np.ndarray, np.ndarray, pd.Series | None]:
    return classes_of(part, classes), part.weights, part.groups


def _narrow(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))))


def _checksum(part: Part) -> int:
    roles = (role for role in (part.labels, part.groups) if role is not None)
    return zlib.crc32(b"".join(role.array.factorize()[0].tobytes() for role in roles))


def _count_labels(part: Part) -> _Count:
    codes, labels = factorize_labels(part.labels)
    kept = (codes >= 0) & (part.weights > 0)
    weights = part.weights[kept]
    fixed, rows = fix_weights(weights), np.bincount(codes[kept], minlength=len(labels))
    relative = weights / (largest := weights.max(initial=0))
    present = np.flatnonzero(rows)
    labels = [labels[code] for code in present]
    target = "class" if part.labels.name is None else str(part.labels.name)
    if len(labels) > MAX_CLASSES:  # refused here, so that a measurement's values do not travel
        sort_classes(labels, target, part.labels.dtype)
    return _Count(
        labels,
        rows[present],
        np.bincount(codes[kept], fixed)[present],
        len(codes),
        int(np.sum(codes < 0)),
        (largest, relative.sum(), relative @ relative),
        np.array_equal(fixed, np.rint(fixed)),
        _checksum(part),
        target,
        part.labels.dtype,
    )


def _work_on_block(work: Callable[[Block], Any], place: _Place, part: Part) -> Any:
    y, frame, weights = classes_of(part, place.classes), part.frame, part.weights
    if len(kept := np.flatnonzero(y >= 0)) < len(y):
        y, frame, weights = y[kept], frame.take(kept), weights[kept]
    # Dealt folds survive a new order of the rows, but folds that are listed by position do not.
    is_reordered = place.listed is not None and _checksum(part) != place.checksum
    if is_reordered or (np.bincount(y, minlength=len(place.classes)) != place.class_rows).any():
        raise InputError(_UNSTEADY)
    # Copies, since arrays may arrive read-only, for which kernels would be compiled again.
    before = deepcopy((place.rows_before, place.weight_before))
    cases = weights if place.cases is None and place.is_counts else place.cases
    return work(Block(frame, y, fix_weights(weights), *before, place.listed, cases))
