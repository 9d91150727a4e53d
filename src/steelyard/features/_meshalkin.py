"""Meshalkin's estimates of a normal law, and a test of normality made from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steelyard.checks import check_whole
from steelyard.errors import InputError
from steelyard.features.sampling import make_rng
from steelyard.threads import spans

MOST_ROWS_TESTED = 2_000
_RIDGE = 1e-9  # of a covariance's scale in whitened space, so that tied points can be inverted
_TEST_STEPS, _TEST_LAMBDA = 2, 0.4


@dataclass(frozen=True, eq=False)
class Normal:
    """One normal law, or a stack of them along the leading axes."""

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray | None = None) -> "Normal":
        """The weighted moments of points shaped (..., rows, dimensions)."""
        weights = np.ones(points.shape[:-1]) if weights is None else weights
        shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None, :]
        mean = shares @ points
        offsets = points - mean
        return cls(mean[..., 0, :], (offsets.mT * shares) @ offsets)

    def take(self, laws: Any) -> "Normal":
        return Normal(self.mean[laws], self.covariance[laws])

    @property
    def _safe(self) -> np.ndarray:
        return self.covariance + _RIDGE * np.eye(self.mean.shape[-1])

    @property
    def log_volume(self) -> np.ndarray:
        return np.linalg.slogdet(self._safe)[1] / 2

    def squares(self, points: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances."""
        offsets = points - self.mean[..., None, :]
        return np.einsum("...ij,...ij->...i", offsets @ np.linalg.inv(self._safe), offsets)

    def refined(self, points: np.ndarray, lam: float) -> "Normal":
        """One step of Meshalkin's iteration."""
        squares = self.squares(points)
        weighted = Normal.of(points, np.exp(-lam / 2 * (squares - squares.min(-1, keepdims=True))))
        return Normal(weighted.mean, (1 + lam) * weighted.covariance)

    def converged(self, points: np.ndarray, lam: float, tolerance: float, steps: int) -> "Normal":
        law = self
        for _ in range(steps):
            before, law = law, law.refined(points, lam)
            moves = law.mean - before.mean, law.covariance - before.covariance
            if max(np.abs(move).max() for move in moves) < tolerance:
                break
        return law


@dataclass(frozen=True, eq=False)
class Whitened:
    """Points with mean 0 and unit covariance, without the directions in which they do not vary."""

    points: np.ndarray
    origin: np.ndarray
    axes: np.ndarray  # points @ axes + origin are the original points

    @classmethod
    def of(cls, points: np.ndarray) -> "Whitened":
        origin, scales = points.mean(axis=0), np.ptp(points, axis=0)
        scaled = (points - origin) / np.where(scales > 0, scales, np.inf)
        left, lengths, right = np.linalg.svd(scaled, full_matrices=False)
        kept, root = lengths > 1e-7 * lengths[0], np.sqrt(len(points))
        return cls(left[:, kept] * root, origin, lengths[kept, None] / root * right[kept] * scales)

    def restore(self, law: Normal) -> Normal:
        return Normal(law.mean @ self.axes + self.origin, self.axes.T @ law.covariance @ self.axes)


def as_points(points: Any) -> np.ndarray:
    try:
        array = np.asarray(points, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("The points must be numbers.") from None
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size or not np.isfinite(array).all():
        raise InputError("The points must be a table of finite numbers, without gaps.")
    return array


def check_lambda(lam: Any) -> float:
    if not isinstance(lam, int | float | np.number) or not 0 <= lam < np.inf:
        raise InputError(f"lam must be a number, 0 or more, not {lam!r}.")
    return float(lam)


def meshalkin_estimates(points: Any, lam: float = 0.5) -> Normal:
    """The `mean` and `covariance` of the main normal cluster, which far points do not disturb.

    The larger `lam`, the less far points count; 0 gives the ordinary estimates.
    """
    white, lam = Whitened.of(as_points(points)), check_lambda(lam)
    law = Normal.of(white.points)
    return white.restore(law.converged(white.points, lam, 1e-10, 500) if law.mean.size else law)


def one_normal_p_value(points: Any, n_simulations: int = 199, random_state: Any = 0) -> float:
    """The p-value of "these points are one normal sample", from at most 2,000 of them.

    It compares Meshalkin's estimates with the ordinary ones. The comparison does not depend on the
    law's mean and covariance, so simulated standard samples calibrate it exactly.
    """
    check_whole(n_simulations, "n_simulations")
    rng, array = make_rng(random_state), as_points(points)
    if len(array) > MOST_ROWS_TESTED:
        array = array[rng.choice(len(array), MOST_ROWS_TESTED, replace=False)]
    white = Whitened.of(array).points
    if not 0 < white.shape[1] < len(white) - 1:
        return 1.0
    signs = [_disagreement(white[None])]
    for part in spans(n_simulations, max(1, 50_000 // white.size)):
        signs.append(_disagreement(rng.standard_normal((part.stop - part.start, *white.shape))))
    # The points are standardised along with the simulations, so under the hypothesis all are alike.
    pooled = np.vstack(signs)
    worst = np.max((pooled - pooled.mean(axis=0)) / (pooled.std(axis=0) + 1e-300), axis=1)
    return float(np.mean(worst >= worst[0]))


def _disagreement(points: np.ndarray) -> np.ndarray:
    """Four signs of how far Meshalkin's law lies from the ordinary one, as (samples, 4).

    Clusters of like size stretch it, in one direction or in all; outliers and small clusters
    shrink it and move its mean.
    """
    ordinary = robust = Normal.of(points)
    for _ in range(_TEST_STEPS):
        robust = robust.refined(points, _TEST_LAMBDA)
    root = np.linalg.inv(np.linalg.cholesky(ordinary.covariance))
    stretches = np.linalg.eigvalsh(root @ robust.covariance @ root.mT)
    shift = np.sqrt(ordinary.squares(robust.mean[:, None])[:, 0])
    return np.transpose([stretches[:, -1], stretches.mean(axis=1), -stretches[:, 0], shift])
