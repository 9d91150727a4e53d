"""The exact sign test on paired errors."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from steelyard.errors import InputError
from steelyard.tables.dataset import as_weights


@dataclass(frozen=True)
class SignTest:
    """The number of pairs in which the first error is lower, higher and the same."""

    wins: float
    losses: float
    ties: float

    @property
    def p_value(self) -> float:
        """Two-sided, with ties left out."""
        fewer, more = sorted((self.wins, self.losses))
        # The binomial tail as an incomplete beta function, which also takes weighted counts.
        return min(1.0, 2 * float(special.betainc(more, fewer + 1, 0.5))) if more else 1.0


def sign_test(first: ArrayLike, second: ArrayLike, weights: ArrayLike | None = None) -> SignTest:
    """Compare two methods by their errors on the same rows, folds or tables.

    Errors are numbers, or booleans that are true for a mistake. Weights are frequencies.
    """
    ours, theirs = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    if ours.ndim != 1 or ours.shape != theirs.shape:
        raise InputError(f"Errors must come in pairs, not shapes {ours.shape} and {theirs.shape}.")
    if np.isnan(ours).any() or np.isnan(theirs).any():
        raise InputError("The sign test cannot use a missing error. Leave that pair out.")
    counts = as_weights(weights, len(ours))
    outcomes = (ours < theirs, ours > theirs, ours == theirs)
    return SignTest(*(float(counts[outcome].sum()) for outcome in outcomes))
