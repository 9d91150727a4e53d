"""Class counts of conjunctions, by AND and popcount over bitsets of rows."""

from collections.abc import Iterator

import numpy as np

from steelyard.engine.bitsets import class_planes, popcount
from steelyard.engine.splitter import Fold, split
from steelyard.kernels import kernel
from steelyard.kex.terms import CodedBlock, TermIndex
from steelyard.threads import map_threads, spans

_ROWS_IN_CACHE = 32_768
CANDIDATES_PER_TASK = 16_384


def count_conjunctions(
    coded: CodedBlock, fold: Fold | None, index: TermIndex, terms: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """The training weight of each class under each row of `terms`."""
    block = coded.block
    weights = split(block, fold)[0]
    counts = np.zeros((len(terms), block.n_classes))
    for rows in weighted_chunks(weights, _ROWS_IN_CACHE):
        # With the classes side by side, each class's plane is a short run of words.
        rows = rows[np.argsort(block.y[rows].astype(np.int16), kind="stable")]
        bits = term_bits(coded.codes, rows, *index, int(terms.max()) + 1)
        _count_chunk(bits, block.y[rows], weights[rows], terms, counts, n_jobs)
    return counts


def _count_chunk(
    bits: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
    n_jobs: int | None,
) -> None:
    planes, classes, worths = class_planes(y, weights)
    runs = np.zeros((len(planes), 2), np.uint64)
    for run, plane in zip(runs, planes, strict=True):
        if len(words := np.flatnonzero(plane)):
            run[:] = words[0], words[-1] + 1
    map_threads(
        lambda task: _add_counts(bits, planes, runs, classes, worths, terms[task], counts[task]),
        spans(len(terms), CANDIDATES_PER_TASK),
        n_jobs,
    )


def weighted_chunks(weights: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """The positions of the rows that have weight, `size` at a time."""
    rows = np.flatnonzero(weights)
    return (rows[span] for span in spans(len(rows), size))


@kernel
def term_bits(
    codes: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    offsets: np.ndarray,
    lookup: np.ndarray,
    starts: np.ndarray,
    n_terms: int,
) -> np.ndarray:
    """For each of the first `n_terms` terms, a bit for each of `rows` that satisfies it."""
    bits = np.zeros((n_terms, (len(rows) + 63) // 64), np.uint64)
    for rank in range(len(columns)):
        if starts[rank] >= min(n_terms, starts[rank + 1]):
            continue
        for i in range(len(rows)):
            term = lookup[offsets[rank] + codes[columns[rank], rows[i]]]
            if 0 <= term < n_terms:
                bits[term, i >> 6] |= np.uint64(1) << np.uint64(i & 63)
    return bits


@kernel
def _add_counts(
    bits: np.ndarray,
    planes: np.ndarray,
    runs: np.ndarray,
    classes: np.ndarray,
    worths: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Neighbours that differ only in their last term share the AND of the others."""
    last = terms.shape[1] - 1
    shared = np.empty(planes.shape, np.uint64)
    for i in range(len(terms)):
        is_new = i == 0
        for position in range(last):
            is_new |= terms[i, position] != terms[i - 1, position]
        for plane in range(len(planes)):
            start, stop = runs[plane, 0], runs[plane, 1]
            if is_new:
                for word in range(start, stop):
                    shared[plane, word] = planes[plane, word]
                for position in range(last):
                    term = terms[i, position]
                    for word in range(start, stop):
                        shared[plane, word] &= bits[term, word]
            term, found = terms[i, last], 0
            for word in range(start, stop):
                found += popcount(shared[plane, word] & bits[term, word])
            counts[i, classes[plane]] += worths[plane] * found
