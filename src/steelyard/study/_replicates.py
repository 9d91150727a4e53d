"""From a fold's tally to each figure on all rows, and with each batch left out."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from steelyard.knowledge import KnowledgeBase
from steelyard.study import _calibration as calibration
from steelyard.study._figures import FIGURES, Terms
from steelyard.study._follow_up import Followed
from steelyard.study._jackknife import divide, leave_out
from steelyard.study._tally import ErrorTally
from steelyard.tables.outcomes import OutcomeKind


class Scores(NamedTuple):
    """A fold's `ErrorTally`, reduced to what adds over folds.

    AUC compares rows only within a fold, since each fold has a model of its own.
    """

    tally: ErrorTally  # its histograms are summed over the curves
    pairs: np.ndarray  # (replicates, curves, ordered rightly or all)

    @classmethod
    def of(cls, tally: ErrorTally) -> "Scores":
        if not (histograms := tally.histograms).size:
            return cls(tally, histograms)
        pairs = _count_pairs(histograms[..., histograms.any(axis=(0, 1, 2))])
        if tally.curves.shape != histograms.shape[1:]:  # the finer bins settle more ties
            finer = _count_pairs(tally.curves[None])[0, :, 0]
            gained = np.nan_to_num(divide(finer - pairs[0, :, 0], pairs[0, :, 1]))
            pairs[..., 0] += gained * pairs[..., 1]
        return cls(tally._replace(histograms=histograms.sum(axis=1)), pairs)


def close_fold(tally: ErrorTally | Followed) -> Any:
    """What is kept of a model's tally on a whole fold. It adds over folds."""
    return deque([tally.rows()]) if isinstance(tally, Followed) else Scores.of(tally)


def count_cases(closed: Any) -> float:
    """The weight that was tested."""
    if isinstance(closed, Scores):
        return float(closed.tally.sums["cases"].sum())
    return float(sum(rows["weight"].sum() for rows in closed))


def _count_pairs(histograms: np.ndarray) -> np.ndarray:
    """Of the pairs of a case and another row, those in the right order (ties half), and all."""
    others, cases = np.moveaxis(leave_out(histograms), 2, 0)
    ordered = np.sum(cases * (others.cumsum(axis=-1) - others / 2), axis=-1)
    return np.stack([ordered, cases.sum(axis=-1) * others.sum(axis=-1)], axis=-1)


def replicates_of(scores: Scores, filled: np.ndarray, kb: KnowledgeBase, in_full: bool) -> Terms:
    tally = scores.tally
    totals = {name: leave_out(by_batch[filled]) for name, by_batch in tally.sums.items()}
    figures = FIGURES[kb.link.outcome].of_sums(totals)
    if not tally.curves.any():
        return figures
    figures = {"auc": _aucs(scores, filled), **figures}
    if in_full and kb.link.outcome is not OutcomeKind.ORDERED:  # whose cuts alone would give 1
        figures["calibration_slope"] = calibration.slope_replicates(tally.histograms[filled])
    if in_full and kb.link.has_event:
        coarse = _widest_gaps(leave_out(tally.histograms[filled]))
        figures["ks"] = coarse - coarse[0] + _widest_gaps(tally.curves)
    return figures


def _aucs(scores: Scores, filled: np.ndarray) -> np.ndarray:
    pairs = scores.pairs
    if not pairs[0, :, 1].any() and len(scores.tally.curves) == 1:  # no fold held both classes
        pairs = _count_pairs(scores.tally.histograms[:, None])
    aucs = divide(*np.moveaxis(pairs[np.r_[True, filled]], 2, 0))
    # One of many classes that lies in one batch must not come and go between replicates.
    is_absent = np.isnan(aucs) & ~np.isnan(aucs).all(axis=1, keepdims=True)
    aucs = np.where(is_absent, aucs[0], aucs)[:, ~np.isnan(aucs[0])]
    return aucs.mean(axis=1) if aucs.size else np.full(len(aucs), np.nan)


def _widest_gaps(histograms: np.ndarray) -> np.ndarray:
    """Between the distributions of the others and the cases, for each of a stack of histograms."""
    reached = histograms[..., histograms[0].any(axis=0)].cumsum(axis=-1)
    return np.ptp(divide(reached, reached[..., -1:]), axis=1).max(axis=-1)
