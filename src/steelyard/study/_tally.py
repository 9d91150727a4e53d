"""Sums over tested rows, of which every figure is a function. They add over blocks of rows.

Independent units fall at random into `N_BATCHES` batches, and the sums are kept by batch.
Leaving out one batch at a time then gives each figure's variance, whatever the weights and groups.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from steelyard.engine.rows import add
from steelyard.engine.splitter import batch_numbers, scatter
from steelyard.knowledge import KnowledgeBase
from steelyard.study.metrics import row_log_losses
from steelyard.tables import Dataset, Table
from steelyard.threads import spans

N_BATCHES = 64
RATIOS = ("log_loss", "accuracy", "cost", "sensitivity", "specificity", "calibration_ratio")
# Bins are even in asinh(log-odds): fine where scores crowd, and reaching any that can occur.
_WIDEST = float(np.arcsinh(36.0))
_FEWEST_BINS, _MOST_BINS, _BINS_IN_ALL = 65, 1_025, 32_768
_CELLS_PER_BLOCK = 200_000

Predict = Callable[[Table], np.ndarray]


class ErrorTally(NamedTuple):
    ratios: np.ndarray  # (batches, RATIOS, numerator or denominator)
    histograms: np.ndarray  # (batches, scored classes, others or cases, bins of the score)
    decisions: np.ndarray  # (actions, true classes)


def bin_logits(n_bins: int) -> np.ndarray:
    """The log-odds at the middle of each bin."""
    return np.sinh(np.linspace(-_WIDEST, _WIDEST, n_bins))


def tally_block(
    block: Dataset, models: list[Predict], kb: KnowledgeBase, seed: int
) -> list[ErrorTally]:
    """Each model's sums on a block of rows. `kb` gives the event and the losses."""
    is_divisible = block.case_numbers is not None
    n_cells = len(kb.classes) * (N_BATCHES // 8 if is_divisible else 1)

    def tally_span(span: slice) -> list[ErrorTally]:
        data = block.take(span)
        rows, batches, weights = (
            np.arange(data.n_rows),
            batch_numbers(data, N_BATCHES),
            data.weights,
        )
        if is_divisible:
            parted = scatter(data, [1 / N_BATCHES] * N_BATCHES, seed)
            batches, rows = np.nonzero(parted)
            weights = parted[batches, rows]
        risks = (
            model(data.table) if len(rows) else np.empty((0, data.n_classes)) for model in models
        )
        return [tally_rows(data.y[rows], own[rows], weights, batches, kb) for own in risks]

    parts = spans(max(block.n_rows, 1), max(2_000, _CELLS_PER_BLOCK // n_cells))
    return reduce(add, map(tally_span, parts))


def tally_rows(
    y: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray,
    batches: np.ndarray,
    kb: KnowledgeBase,
) -> ErrorTally:
    """The sums of one block. Rows of one group must share a batch."""
    losses = kb.stakes
    chosen = losses.choose(probabilities)
    terms = _ratio_terms(y, probabilities, chosen, kb)
    ratios = [[np.bincount(batches, weights * t, N_BATCHES) for t in terms[n]] for n in RATIOS]
    shape = (len(losses.actions), len(kb.classes))
    return ErrorTally(
        np.moveaxis(np.array(ratios), 2, 0),
        _histograms(y, probabilities, weights, batches, kb.link.scored),
        _count((chosen, y), weights, shape),
    )


def _ratio_terms(
    y: np.ndarray, probabilities: np.ndarray, chosen: np.ndarray, kb: KnowledgeBase
) -> dict[str, tuple[np.ndarray | float, np.ndarray | float]]:
    """Each row's part in the numerator and the denominator of each ratio; 0/0 if there is none."""
    losses = kb.stakes
    # A decision is right if none would have cost less, had the class been known.
    matrix = np.array(losses.matrix)
    right = (matrix == matrix.min(axis=0))[chosen, y]
    is_event, is_binary = y == kb.event, bool(kb.link.ratio)
    events, others = is_event & is_binary, ~is_event & is_binary
    return {
        "log_loss": (row_log_losses(y, probabilities), 1.0),
        "accuracy": (right, 1.0),
        "cost": (matrix[chosen, y], float(kb.losses is not None)),
        "sensitivity": (right & events, events),
        "specificity": (right & others, others),
        "calibration_ratio": (is_event, probabilities[:, kb.event] * is_binary),
    }


def _histograms(
    y: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray,
    batches: np.ndarray,
    scored: list[int],
) -> np.ndarray:
    n_bins = int(np.clip(_BINS_IN_ALL // len(scored), _FEWEST_BINS, _MOST_BINS)) | 1
    places = np.arcsinh(logit(probabilities[:, scored].clip(0, 1))).clip(-_WIDEST, _WIDEST)
    bins = np.rint((places / _WIDEST + 1) * (n_bins // 2)).astype(np.intp)
    cells = (batches[:, None], np.arange(len(scored)), (y[:, None] == scored).astype(np.intp), bins)
    return _count(cells, weights.repeat(len(scored)), (N_BATCHES, len(scored), 2, n_bins))


def _count(
    cells: tuple[np.ndarray, ...], weights: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    flat = np.ravel_multi_index(cells, shape).ravel()
    return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape)
