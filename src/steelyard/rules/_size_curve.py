"""Held-out loss against the size of the model, and the size that it speaks for.

Losses are sums over held-out rows, so differences between them are log-likelihood ratios.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from steelyard.rules import _tuning


@dataclass(frozen=True, eq=False)
class SizeCurve:
    losses: np.ndarray  # (folds, sizes from 0)
    held_out: np.ndarray  # each fold's weight of test rows
    total_weight: float

    @cached_property
    def _charged(self) -> np.ndarray:
        """Besides a small even charge, a few rules that explain much make more ones less likely."""
        losses = self.losses.sum(axis=0)
        sizes, explained = np.arange(len(losses)), losses[0] - losses.min()
        even = (_tuning.SIZE_CHARGE + _tuning.CHARGE_PER_LOSS * losses[0]) * sizes
        return losses + even + _tuning.CHARGE_PER_GAIN * explained * (1 - 1 / sizes.clip(1))

    @property
    def best_size(self) -> int:
        return int(self._charged.argmin())

    @property
    def gain(self) -> float:
        """Of the best size over no rules."""
        return float(self._charged[0] - self._charged.min())

    def choose_size(self) -> int:
        """A size of 1 or more, if there is any.

        A sharp minimum is taken as it is. The final model has more rows to learn from than a fold
        has, so along a flat one the choice leans to the larger sizes, and if the folds ran out of
        rules before their loss rose, it goes beyond them.
        """
        losses = self._charged[1:]
        if not len(losses):
            return 0
        noise = _tuning.SIZE_NOISE * max(self.held_out.sum() / self.total_weight, 0.1)
        likelihood = np.exp((losses.min() - losses) / noise).cumsum()
        size = 1 + int(likelihood.searchsorted(_tuning.SHARE_OF_LIKELY_SIZES * likelihood[-1]))
        never_rose = size >= _tuning.NEAR_THE_END * len(losses)
        return int(size * _tuning.GROWTH) if never_rose else size

    def to_frame(self) -> pd.DataFrame | None:
        tested = self.held_out > 0
        if not tested.any():
            return None
        per_row = self.losses[tested] / self.held_out[tested, None]
        means, deviations = per_row.mean(axis=0), per_row.std(axis=0)
        return pd.DataFrame({"conditions": range(len(means)), "log_loss": means, "std": deviations})
