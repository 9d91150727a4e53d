"""Harrell's C: of the pairs in which one case is known to have its event first, those in order."""

import numpy as np

from steelyard.kernels import kernel
from steelyard.tables.outcomes import Observed


def concordance(rows: Observed, scores: np.ndarray, weights: np.ndarray) -> float:
    """NaN if there is no such pair."""
    ordered, comparable = count_pairs_by_row(rows, scores, weights).sum(axis=0)
    return float(ordered / comparable) if comparable else float("nan")


def count_pairs_by_row(rows: Observed, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weight of its pairs that are in order (ties half), and of all its pairs."""
    # A case that leaves at the time of an event has outlived it. Events at one time are no pair.
    order = np.lexsort((-rows.y, rows.exposure))
    ranks = np.unique(scores, return_inverse=True)[1][order]
    pairs = np.empty((len(order), 2))
    pairs[order] = _sweep(rows.exposure[order], rows.y[order], ranks, weights[order])
    return pairs


@kernel
def _sweep(
    times: np.ndarray, events: np.ndarray, ranks: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Forwards, each row meets the events before it. Backwards, each event meets those after it."""
    size, n_ranks = len(times), ranks.max() + 1 if len(ranks) else 0
    pairs = np.zeros((size, 2))
    for forwards in (True, False):
        tree, at_rank, total, entered = np.zeros(n_ranks + 1), np.zeros(n_ranks), 0.0, 0
        for step in range(size):
            row = step if forwards else size - 1 - step
            while entered < step:
                other = entered if forwards else size - 1 - entered
                if events[other] and events[row] and times[other] == times[row]:
                    break
                weight = weights[other] * (events[other] if forwards else 1)
                total, at_rank[ranks[other]], node = (
                    total + weight,
                    at_rank[ranks[other]] + weight,
                    ranks[other] + 1,
                )
                while weight and node <= n_ranks:
                    tree[node] += weight
                    node += node & -node
                entered += 1
            if forwards or events[row]:
                below, node = at_rank[ranks[row]] / 2, ranks[row]
                while node:
                    below += tree[node]
                    node -= node & -node
                pairs[row, 0] += weights[row] * (total - below if forwards else below)
                pairs[row, 1] += weights[row] * total
    return pairs
