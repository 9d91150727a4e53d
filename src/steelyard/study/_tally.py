"""Sums over tested rows, of which every figure is a function. They add over blocks of rows.

Independent units fall at random into `N_BATCHES` batches, and the sums are kept by batch.
Leaving out one batch at a time then gives each figure's variance, whatever the weights and groups.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from steelyard.engine.rows import add
from steelyard.engine.splitter import batch_numbers, scatter
from steelyard.knowledge import KnowledgeBase
from steelyard.study._figures import FIGURES, Predict, Terms, chances_above, usual_amount
from steelyard.study._follow_up import Followed
from steelyard.tables import Dataset
from steelyard.tables.outcomes import Observed, OutcomeKind
from steelyard.threads import spans

N_BATCHES = 64
THRESHOLDS = np.r_[np.outer([1, 10], [1, 2, 5]).ravel() / 10_000, np.arange(1, 100) / 100]
_STEPS = 10_000  # every threshold is a whole number of steps
_REACHED_AT_STEP = THRESHOLDS.searchsorted(np.arange(_STEPS + 1) / _STEPS, "right")
# Bins are even in asinh(log-odds): fine where scores crowd, and reaching any that can occur.
_WIDEST = float(np.arcsinh(36.0))
_FEWEST_BINS, _MOST_BINS, _BINS_IN_ALL, _BINS_OF_AMOUNTS = 65, 1_025, 32_768, 257
_CELLS_PER_BLOCK = 200_000
_NONE = np.zeros(0)


class ErrorTally(NamedTuple):
    """A curve sets one class, or the higher levels, against the rest. Unused arrays are empty."""

    sums: Terms  # each by batch
    histograms: np.ndarray = _NONE  # (batches, curves, others or cases, bins of the risk)
    curves: np.ndarray = _NONE  # likewise over all batches, and perhaps with finer bins
    flagged: np.ndarray = _NONE  # (others or cases, how many of `THRESHOLDS` the risk reaches)
    decisions: np.ndarray = _NONE  # (actions, true classes)
    amounts: np.ndarray = _NONE  # (cases, exposure, predicted or observed; batches; bins)

    def scaled(self, factor: float) -> "ErrorTally":
        sums = {name: own * factor for name, own in self.sums.items()}
        return ErrorTally(sums, *(own * factor for own in self[1:]))


def bin_logits(n_bins: int) -> np.ndarray:
    """The log-odds at the middle of each bin."""
    return np.sinh(np.linspace(-_WIDEST, _WIDEST, n_bins))


def _places(scores: np.ndarray) -> np.ndarray:
    """From 0 at the first bin to 2 at the last."""
    return np.arcsinh(scores).clip(-_WIDEST, _WIDEST) / _WIDEST + 1


def tally_block(block: Dataset, models: list[Predict], kb: KnowledgeBase, seed: int) -> list[Any]:
    """Each model's sums on a block of rows. `kb` gives the outcome, the event and the losses."""

    def tally_span(span: slice) -> list[Any]:
        data, width = block.take(span), len(kb.link.output_names)
        found = [model(data.table) if data.n_rows else np.empty((0, width)) for model in models]
        return tally_predictions(data, found, kb, seed)

    n_cells = max(len(kb.classes), 2) * (N_BATCHES // 8 if block.case_numbers is not None else 1)
    size = max(2_000, _CELLS_PER_BLOCK // n_cells)
    return reduce(add, map(tally_span, spans(max(block.n_rows, 1), size)))


def tally_predictions(
    data: Dataset,
    predictions: Sequence[np.ndarray],
    kb: KnowledgeBase,
    seed: int,
    fine: bool = False,
) -> list[Any]:
    """An `ErrorTally` for each model or, for a time to an event, the rows `Followed`."""
    rows: Any = slice(None)
    batches, weights = batch_numbers(data, N_BATCHES), data.weights
    if data.case_numbers is not None:
        parted = scatter(data, [1 / N_BATCHES] * N_BATCHES, seed)
        batches, rows = np.nonzero(parted)
        weights = parted[batches, rows]
    observed = data.observed.take(rows)
    if kb.link.outcome is OutcomeKind.TIME:
        keys = data.positions[rows] * N_BATCHES + batches
        return [Followed.of(observed, own[rows, 0], weights, batches, keys) for own in predictions]
    return [tally_rows(observed, own[rows], weights, batches, kb, fine) for own in predictions]


def tally_rows(
    rows: Observed,
    predictions: np.ndarray,
    weights: np.ndarray,
    batches: np.ndarray,
    kb: KnowledgeBase,
    fine: bool = False,
) -> ErrorTally:
    """Rows of one group must share a batch. `fine` bins cost time, and settle more digits."""
    kind, y = kb.link.outcome, rows.y
    chosen = kb.stakes.choose(predictions) if kind.has_levels else None
    sums = sum_terms(FIGURES[kind].terms(rows, predictions, chosen, kb), weights, batches)
    if chosen is None:
        return ErrorTally(sums, amounts=_bin_amounts(rows, predictions[:, 0], weights, batches, kb))
    if kind is OutcomeKind.ORDERED:
        is_case, risks = y[:, None] > np.arange(len(kb.classes) - 1), chances_above(predictions)
    else:
        is_case, risks = y[:, None] == kb.link.scored, predictions[:, kb.link.scored]
    decisions = _count((chosen, y), weights, (len(kb.stakes.actions), len(kb.classes)))
    curves = tally_risks(is_case, risks, weights, batches, kb.link.has_event, fine)
    return ErrorTally(sums, *curves, decisions)


def sum_terms(terms: Terms, weights: np.ndarray, batches: np.ndarray) -> Terms:
    terms = {"cases": 1.0, **terms}
    return {
        name: np.bincount(batches, weights * term, N_BATCHES) + 0.0 for name, term in terms.items()
    }


def tally_risks(
    is_case: np.ndarray,
    risks: np.ndarray,
    weights: np.ndarray,
    batches: np.ndarray,
    has_event: bool,
    fine: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`histograms`, `curves` and `flagged`. `is_case` and `risks` have a column for each curve."""
    n_curves, sides = risks.shape[1], is_case.view(np.uint8)
    places, curves = _places(logit(risks.clip(0, 1))), np.arange(n_curves)

    def count(outer: tuple[np.ndarray, ...], most: int) -> np.ndarray:
        n_bins = int(np.clip(_BINS_IN_ALL // n_curves, _FEWEST_BINS, most)) | 1
        bins = np.rint(places * (n_bins // 2)).astype(np.intp)
        shape = (N_BATCHES,) * len(outer) + (n_curves, 2, n_bins)
        return _count((*outer, curves, sides, bins), weights.repeat(n_curves), shape)

    histograms, flagged = count((batches[:, None],), _MOST_BINS), _NONE
    if has_event:
        reached = count_thresholds_reached(risks[:, 0])
        flagged = _count((sides[:, 0], reached), weights, (2, len(THRESHOLDS) + 1))
    return histograms, count((), _BINS_IN_ALL) if fine else histograms.sum(axis=0), flagged


def count_thresholds_reached(risks: np.ndarray) -> np.ndarray:
    """By way of the nearest step, which is several times quicker than a binary search."""
    reached = _REACHED_AT_STEP[np.rint(risks.clip(0, 1) * _STEPS).astype(np.intp)]
    return reached - (risks < np.r_[-np.inf, THRESHOLDS][reached])


def _bin_amounts(
    rows: Observed, means: np.ndarray, weights: np.ndarray, batches: np.ndarray, kb: KnowledgeBase
) -> np.ndarray:
    exposure, usual = rows.exposure_or_ones, usual_amount(kb)
    if kb.link.outcome is OutcomeKind.COUNT:
        places = _places(np.log(np.maximum(means, 1e-300) / usual))
    else:
        places = _places((means - usual) / getattr(kb.link, "spread", 1.0))
    cells = batches, np.rint(places * (_BINS_OF_AMOUNTS // 2)).astype(np.intp)
    terms = 1.0, exposure, means * exposure, rows.amounts
    return np.array([_count(cells, weights * t, (N_BATCHES, _BINS_OF_AMOUNTS)) for t in terms])


def _count(
    cells: tuple[np.ndarray, ...], weights: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    flat = np.ravel_multi_index(cells, shape).ravel()
    return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape).astype(float, copy=False)
