"""How good probabilities are.

`y` holds each row's class as a position, `probabilities` has shape (rows, classes), and
`weights`, if given, are frequencies.
"""

import numpy as np

from steelyard.knowledge.decisions import Losses

# One confident error must not make a mean infinite.
LEAST_PROBABILITY = 1e-15


def auc(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean, over the classes present, of the AUC against the rest. NaN if only one is."""
    weights = np.ones(len(y)) if weights is None else weights
    present = np.flatnonzero(np.bincount(y, weights))
    if len(present) < 2:
        return float("nan")
    return float(np.mean([_auc_of_scores(y == k, probabilities[:, k], weights) for k in present]))


def _auc_of_scores(is_case: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """Not by scikit-learn, whose import would take longer than measuring a points card."""
    _, ranks = np.unique(scores, return_inverse=True)
    cases, others = (np.bincount(ranks, weights * chosen) for chosen in (is_case, ~is_case))
    return float(cases @ share_below(others) / cases.sum())


def share_below(histogram: np.ndarray) -> np.ndarray:
    """For each bin, the share of the weight in lower bins, with ties counting half."""
    return (histogram.cumsum() - histogram / 2) / histogram.sum()


def log_loss(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The mean of -ln(the probability given to the true class)."""
    return float(np.average(row_log_losses(y, probabilities), weights=weights))


def row_log_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probabilities[np.arange(len(y)), y], LEAST_PROBABILITY))


def accuracy(y: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The share of rows whose likeliest class is the true one."""
    return float(np.average(probabilities.argmax(axis=1) == y, weights=weights))


def cost(
    y: np.ndarray, probabilities: np.ndarray, losses: Losses, weights: np.ndarray | None = None
) -> float:
    """The mean loss of taking each row's least-risk action."""
    return float(np.average(row_costs(y, probabilities, losses), weights=weights))


def row_costs(y: np.ndarray, probabilities: np.ndarray, losses: Losses) -> np.ndarray:
    return np.array(losses.matrix)[losses.choose(probabilities), y]
