"""Sums over tested rows, of which every figure is a function. They add over blocks of rows.

Independent units fall at random into `N_BATCHES` batches, and the sums are kept by batch.
Leaving out one batch at a time then gives each figure's variance, whatever the weights and groups.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from steelyard.decisions import Losses, make_losses
from steelyard.induction.rows import add
from steelyard.knowledge import KnowledgeBase
from steelyard.study.cases import Cases
from steelyard.study.dealing import scatter
from steelyard.study.metrics import row_log_losses
from steelyard.tables import Table
from steelyard.threads import spans

N_BATCHES = 64
RATIOS = ("log_loss", "accuracy", "cost", "sensitivity", "specificity", "calibration_ratio")
# Bins are even in asinh(log-odds): fine where scores crowd, and reaching any that can occur.
_WIDEST = float(np.arcsinh(36.0))
_FEWEST_BINS, _MOST_BINS, _BINS_IN_ALL = 65, 1_025, 32_768
_CELLS_PER_BLOCK = 200_000

Predict = Callable[[Table], np.ndarray]


class Tally(NamedTuple):
    ratios: np.ndarray  # (batches, RATIOS, numerator or denominator)
    histograms: np.ndarray  # (batches, scored classes, others or cases, bins of the score)
    decisions: np.ndarray  # (actions, true classes)


def decision_losses(kb: KnowledgeBase) -> Losses:
    return kb.losses or make_losses(None, kb.classes)


def scored_classes(kb: KnowledgeBase) -> list[int]:
    """The classes whose probabilities are judged. Of two, the event says it all."""
    return [kb.event] if len(kb.classes) == 2 else list(range(len(kb.classes)))


def bin_logits(n_bins: int) -> np.ndarray:
    """The log-odds at the middle of each bin."""
    return np.sinh(np.linspace(-_WIDEST, _WIDEST, n_bins))


def tally_cases(predict: Predict, cases: Cases, kb: KnowledgeBase, seed: int) -> Tally:
    """The sums of one model on some cases. `kb` gives the event and the losses."""
    rng = np.random.default_rng([seed, 4])
    n_cells = len(kb.classes) * (N_BATCHES // 8 if cases.holds_counts else 1)

    def tally_block(span: slice) -> Tally:
        data = cases.dataset.take(span)
        rows, batches, weights = np.arange(len(data.y)), cases.units[span] % N_BATCHES, data.weights
        if cases.holds_counts:
            parted = scatter(weights, [1 / N_BATCHES] * N_BATCHES, rng)
            batches, rows = np.nonzero(parted)
            weights = parted[batches, rows]
        return tally_rows(data.y[rows], predict(data.table)[rows], weights, batches, kb)

    blocks = spans(cases.n_rows, max(2_000, _CELLS_PER_BLOCK // n_cells))
    return reduce(add, map(tally_block, blocks))


def tally_rows(
    y: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray,
    batches: np.ndarray,
    kb: KnowledgeBase,
) -> Tally:
    """The sums of one block. Rows of one group must share a batch."""
    losses = decision_losses(kb)
    chosen = losses.choose(probabilities)
    terms = _ratio_terms(y, probabilities, chosen, kb)
    ratios = [[np.bincount(batches, weights * t, N_BATCHES) for t in terms[n]] for n in RATIOS]
    shape = (len(losses.actions), len(kb.classes))
    return Tally(
        np.moveaxis(np.array(ratios), 2, 0),
        _histograms(y, probabilities, weights, batches, scored_classes(kb)),
        _count((chosen, y), weights, shape),
    )


def _ratio_terms(
    y: np.ndarray, probabilities: np.ndarray, chosen: np.ndarray, kb: KnowledgeBase
) -> dict[str, tuple[np.ndarray | float, np.ndarray | float]]:
    """Each row's part in the numerator and the denominator of each ratio; 0/0 if there is none."""
    losses = decision_losses(kb)
    # A decision is right if none would have cost less, had the class been known.
    matrix = np.array(losses.matrix)
    right = (matrix == matrix.min(axis=0))[chosen, y]
    is_event, is_binary = y == kb.event, len(kb.classes) == 2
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
