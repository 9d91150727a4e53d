"""The error and log loss of many bases that share their rules, in one pass over the rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steelyard.engine.bitsets import popcount
from steelyard.engine.splitter import Fold, split
from steelyard.kernels import kernel
from steelyard.kex._counting import term_bits, weighted_chunks
from steelyard.kex.search import Bases
from steelyard.kex.terms import CodedBlock, CodedRows, TermIndex

MEASURES = ("error", "log_loss", "brier")
_SCORES_IN_CACHE = 2**16
_FIXED_POINT = 2.0**20


class Walk(NamedTuple):
    """Stages that each add some rules to the scores, or take them away, and are then measured."""

    rules: np.ndarray  # positions, stage after stage
    ends: np.ndarray  # where each stage ends in `rules`
    signs: np.ndarray  # 1.0 or -1.0 for each stage
    from_first: bool  # whether each stage starts from the first one's scores, not the last one's


def assess(coded: CodedRows, fold: Fold | None, bases: Bases, walks: Sequence[Walk]) -> np.ndarray:
    """Mean `MEASURES` on a fold's held-out rows, or on all: (walks, stages, levels, measures).

    They are NaN if the fold holds out nothing.
    """
    # One surprise may cost no more than a class seen once would, however extreme the weights.
    floor = 1 / (bases.terms.class_totals.sum() + len(bases.base))
    model = (bases.rules.terms, bases.rules.weights, bases.base, floor)
    sums, weight = coded.rows.sum(_sum_losses, fold, bases.terms.index, model, walks)
    for walk, totals in zip(walks, sums, strict=True):
        for stage in np.flatnonzero(np.diff(walk.ends) == 0) + 1:  # not measured: nothing changed
            totals[stage] = totals[0 if walk.from_first else stage - 1]
    return sums / (_FIXED_POINT * (weight or np.nan))


def _sum_losses(
    coded: CodedBlock,
    fold: Fold | None,
    index: TermIndex,
    model: tuple[np.ndarray, np.ndarray, np.ndarray, float],
    walks: Sequence[Walk],
) -> tuple[np.ndarray, float]:
    weights = split(coded.block, fold)[0 if fold is None else 1]
    terms, (_, n_levels, n_classes) = model[0], model[1].shape
    sums = np.zeros((len(walks), len(walks[0].ends), n_levels, len(MEASURES)))
    n_terms = int(terms.max(initial=0)) + 1
    for rows in weighted_chunks(weights, max(256, _SCORES_IN_CACHE // (n_levels * n_classes))):
        bits = term_bits(coded.codes, rows, *index, n_terms)
        for walk, totals in zip(walks, sums, strict=True):
            _follow(bits, coded.block.y[rows], weights[rows], *model, *walk, totals)
    return sums, weights.sum()


@kernel
def _follow(
    bits: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    base: np.ndarray,
    floor: float,
    rules: np.ndarray,
    ends: np.ndarray,
    signs: np.ndarray,
    from_first: bool,
    totals: np.ndarray,
) -> None:
    n_cells = weights.shape[1] * weights.shape[2]
    flat = weights.reshape(len(weights), n_cells)
    scores = np.empty((len(y), n_cells))
    for row in range(len(y)):
        for cell in range(n_cells):
            scores[row, cell] = base[cell % len(base)]
    first = scores
    for stage in range(len(ends)):
        start, sign = ends[stage - 1] if stage else 0, signs[stage]
        if from_first and stage:
            scores = first.copy()
        for rule in rules[start : ends[stage]]:
            for word in range(bits.shape[1]):
                covered = bits[terms[rule, 0], word]
                for position in range(1, terms.shape[1]):
                    term = terms[rule, position]
                    covered &= bits[term, word] if term >= 0 else covered
                while covered:
                    rest = covered - np.uint64(1)
                    row = 64 * word + popcount(covered ^ rest) - 1
                    covered &= rest
                    for cell in range(n_cells):
                        scores[row, cell] += sign * flat[rule, cell]
        if stage == 0 or start < ends[stage]:
            _measure(scores, y, row_weights, floor, totals[stage])


@kernel
def _measure(
    scores: np.ndarray, y: np.ndarray, row_weights: np.ndarray, floor: float, totals: np.ndarray
) -> None:
    n_classes = scores.shape[1] // len(totals)
    for row in range(len(y)):
        for level in range(len(totals)):
            best = first = level * n_classes
            for cell in range(first + 1, first + n_classes):
                best = cell if scores[row, cell] > scores[row, best] else best
            normaliser = squares = right = 0.0
            for cell in range(first, first + n_classes):
                power = 1.0 if cell == best else math.exp(scores[row, cell] - scores[row, best])
                normaliser, squares = normaliser + power, squares + power * power
                right = power if cell == first + y[row] else right
            share = right / normaliser
            losses = (
                1.0 if best != first + y[row] else 0.0,
                -math.log(max(share, floor)),
                1 - 2 * share + squares / normaliser**2,
            )
            for measure in range(len(losses)):
                fixed = np.rint(losses[measure] * _FIXED_POINT)
                totals[level, measure] += np.rint(fixed * row_weights[row])
