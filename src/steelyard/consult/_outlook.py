"""What can be said of a case's prediction from the bounds on its scores."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from steelyard.consult import _bounds
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import CumulativeLogit

BELOW, AT_OR_ABOVE = "below", "at or above"


@dataclass(frozen=True, eq=False)
class Outlook:
    """What holds whatever the columns that are not yet known turn out to be.

    Each of the model's `outputs` lies between `low` and `high`. `leads[j, k]` bounds how far class
    j's score can exceed class k's; other outcomes have the two scores 0 and the total.
    `decisions` holds those that are not ruled out. Where there are none to take, the case
    `is_settled` once its prediction is, to the digits that are printed.
    """

    low: np.ndarray
    high: np.ndarray
    leads: np.ndarray
    decisions: tuple[Hashable, ...]
    is_settled: bool


def total_range(leads: np.ndarray) -> np.ndarray:
    """The least and the most that the total can be, where the outcome is not classes."""
    return np.array([-leads[0, 1], leads[1, 0]])


def find_outlook(kb: KnowledgeBase, leads: np.ndarray, threshold: float | None) -> Outlook:
    link, totals = kb.link, total_range(leads)
    if not link.outcome.has_levels:
        low, high = link.predict(totals[:, None])
        if threshold is None:
            return Outlook(low, high, leads, (), link.format(low[0]) == link.format(high[0]))
        sides = dict.fromkeys(BELOW if end < threshold else AT_OR_ABOVE for end in (*low, *high))
        return Outlook(low, high, leads, tuple(sides), len(sides) == 1)
    losses = kb.stakes
    if isinstance(link, CumulativeLogit):
        low, high = _bounds.level_range(link, totals)
        actions = _bounds.possible_level_actions(link, totals, losses)
    else:
        low, high = _bounds.probability_range(leads)
        actions = _bounds.possible_actions(leads, losses)
    return Outlook(low, high, leads, tuple(losses.actions[at] for at in actions), len(actions) == 1)
