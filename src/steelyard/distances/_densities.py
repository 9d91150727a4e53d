"""Sums of Gaussian kernels over the rows of each class."""

from collections.abc import Sequence

import numpy as np

from steelyard import progress
from steelyard.distances import tiles
from steelyard.distances.points import BLOCK_CELLS, Points, make_plan, share_rows
from steelyard.threads import map_threads, spans

# Beside a largest term of 1 this is nothing, and below it `exp` takes a slow path.
_LEAST_EXPONENT = -300.0
_TERMS_PER_EXP = 30


def log_kernel_sums(
    queries: Points,
    reference: Points,
    y: np.ndarray,
    n_classes: int,
    bandwidths: Sequence[float] | np.ndarray,
    *,
    log_weights: np.ndarray | None = None,
    row_scales: np.ndarray | None = None,
    leave_out: np.ndarray | None = None,
    groups: tiles.Groups | None = None,
    n_jobs: int | None = None,
) -> np.ndarray:
    """`log sum_j w_j exp(-d_ij^2 / (2 (h s_j)^2))` by class, as (bandwidths, queries, classes).

    `y`, `log_weights` (log w) and `row_scales` (s) have an entry for each reference row; a factor
    that normalises a row's kernel belongs in its weight. `leave_out` and `groups` are as in
    `nearest`. Far queries do not underflow: a sum is minus infinity only for a class with no rows.
    """
    order = np.argsort(y, kind="stable")
    bounds = np.searchsorted(y[order], np.arange(n_classes + 1))
    reference = reference.take(order)
    sides, plan = (queries.side, reference.side), make_plan(queries, reference)
    own = np.full(len(queries), -1)
    if leave_out is not None:
        own = np.append(np.argsort(order), -1)[leave_out]
    log_weights = None if log_weights is None else log_weights[order]
    shrink = None if row_scales is None else row_scales[order] ** -2.0
    rates = -0.5 / np.square(np.asarray(bandwidths, dtype=np.float64))
    sums = np.full((len(rates), len(queries), n_classes), -np.inf)

    def add(rows: slice, members: slice, label: int) -> None:
        squares = np.empty((rows.stop - rows.start, members.stop - members.start))
        tiles.fill_block(*sides, plan, rows.start, members.start, squares)
        if shrink is not None:
            squares *= shrink[members]
        skipping = np.flatnonzero((own[rows] >= members.start) & (own[rows] < members.stop))
        squares[skipping, own[rows][skipping] - members.start] = np.inf
        if groups is not None:
            squares[groups[0][rows, None] == groups[1][order[members]]] = np.inf
        part = _log_sums(squares, rates, None if log_weights is None else log_weights[members])
        sums[:, rows, label] = np.logaddexp(sums[:, rows, label], part)

    def work(task: slice) -> None:
        for label in range(n_classes):
            for members in _pieces(bounds[label], bounds[label + 1], BLOCK_CELLS // 32):
                height = BLOCK_CELLS // (members.stop - members.start)
                for rows in _pieces(task.start, task.stop, height):
                    add(rows, members, label)
        progress.advance("Summing kernels", task.stop, len(queries))

    map_threads(work, share_rows(queries, reference, _TERMS_PER_EXP * len(rates)), n_jobs)
    return sums


def _pieces(start: int, stop: int, step: int) -> list[slice]:
    return [slice(start + part.start, start + part.stop) for part in spans(stop - start, step)]


def _log_sums(squares: np.ndarray, rates: np.ndarray, log_weights: np.ndarray | None) -> np.ndarray:
    """The log of each row's sum of `w exp(rate * square)`, as (rates, rows)."""
    sums, terms = np.empty((len(rates), len(squares))), np.empty_like(squares)
    for line, rate in enumerate(rates):
        np.multiply(squares, rate, out=terms)
        if log_weights is not None:
            terms += log_weights
        largest = terms.max(axis=1)
        terms -= np.where(np.isfinite(largest), largest, 0.0)[:, None]
        np.clip(terms, _LEAST_EXPONENT, 0.0, out=terms)
        sums[line] = largest + np.log(np.exp(terms, out=terms).sum(axis=1))
    return sums
