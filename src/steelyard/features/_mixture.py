"""Clusters that overlap share their points: the cut-out laws are refitted together."""

from dataclasses import dataclass

import numpy as np

from steelyard.features._meshalkin import Normal

_STEPS, _TOLERANCE = 100, 1e-4


@dataclass(frozen=True, eq=False)
class Mixture:
    """A stack of normal laws over whitened points, with a flat background for outliers."""

    laws: Normal
    shares: np.ndarray  # of each law, and last of the background
    merit: float = -np.inf  # the log-likelihood less the Bayesian information criterion's penalty

    def __len__(self) -> int:
        return len(self.shares) - 1

    def law(self, number: int) -> Normal:
        return Normal(self.laws.mean[number], self.laws.covariance[number])

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """As (laws, points), each times its share."""
        heights = np.log(self.shares[:-1]) - self.laws.log_volume
        return (
            heights[:, None] - (self.laws.squares(points) + points.shape[1] * np.log(2 * np.pi)) / 2
        )

    def without(self, number: int) -> "Mixture":
        parts = (np.delete(part, number, axis=0) for part in (self.laws.mean, self.laws.covariance))
        return Mixture(Normal(*parts), np.delete(self.shares, number))

    def refitted(self, points: np.ndarray, least: int) -> "Mixture":
        """By expectation and maximisation. A law left with under `least` points has no merit."""
        (n, p), mixture, before = points.shape, self, -np.inf
        background = 1 / np.prod(np.ptp(points, axis=0) + 2)
        for _ in range(_STEPS):
            flat = np.full(n, mixture.shares[-1] * background)
            densities = np.vstack([np.exp(mixture.log_densities(points)), flat]) + 1e-300
            totals = densities.sum(axis=0)
            likelihood, parts = np.log(totals).sum(), densities / totals
            mixture = Mixture(_steadied(points, parts[:-1]), parts.mean(axis=1).clip(1e-9))
            if abs(likelihood - before) < _TOLERANCE * n:
                break
            before = likelihood
        if len(self) > 1 and mixture.shares[:-1].min() * n < least - 0.5:
            return mixture
        penalty = len(self) * (p + 1) * (p + 2) / 2 * np.log(n) / 2
        return Mixture(mixture.laws, mixture.shares, likelihood - penalty)

    def pruned(self, points: np.ndarray, least: int) -> "Mixture":
        """The best of this mixture and those left by dropping its smallest law again and again."""
        tried = [self.refitted(points, least)]
        while len(last := tried[-1]) > 1:
            tried.append(last.without(int(last.shares[:-1].argmin())).refitted(points, least))
        return max(tried, key=lambda mixture: mixture.merit)


def _steadied(points: np.ndarray, parts: np.ndarray) -> Normal:
    """Weighted moments, with one point's worth of the pooled covariance against collapse."""
    laws, sizes = Normal.of(points, parts), parts.sum(axis=1)[:, None, None]
    pooled = np.sum(laws.covariance * sizes, axis=0) / sizes.sum()
    return Normal(laws.mean, (laws.covariance * sizes + pooled) / (sizes + 1))
