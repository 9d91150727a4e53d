"""Covariance matrices by their principal axes, so that wide tables need no square matrix."""

from dataclasses import dataclass

import numpy as np

# An axis with less than this share of the largest variance has collapsed.
_SINGULAR = 1e-10
_LEAST_SHRINKAGE = 0.01


@dataclass(frozen=True, eq=False)
class Covariance:
    """With features divided by `units`: `variances` along the `axes`, and `rest` across them."""

    units: np.ndarray  # (features,)
    axes: np.ndarray  # (features, rank), orthonormal
    variances: np.ndarray  # (rank,)
    rest: float = 0.0

    @classmethod
    def of_matrix(cls, matrix: np.ndarray, units: np.ndarray) -> "Covariance":
        variances, axes = np.linalg.eigh(matrix / np.outer(units, units))
        return cls(units, axes, np.maximum(variances, 0.0))

    @classmethod
    def of_rows(cls, offsets: np.ndarray, divisor: float, units: np.ndarray) -> "Covariance":
        """The matrix `offsets.T @ offsets / divisor`."""
        if len(offsets) >= len(units):
            return cls.of_matrix(offsets.T @ offsets / divisor, units)
        axes, lengths, _ = np.linalg.svd((offsets / units).T, full_matrices=False)
        return cls(units, axes, lengths**2 / divisor)

    @property
    def _n_across(self) -> int:
        return len(self.units) - len(self.variances)

    @property
    def is_singular(self) -> bool:
        every = np.append(self.variances, [self.rest] * min(1, self._n_across))
        return bool(np.any(every <= _SINGULAR * every.max(initial=1.0)))

    def needed_shrinkage(self, n_rows: float) -> float:
        """None for a regular matrix; else the oracle-approximating amount, and at least 0.01."""
        if not self.is_singular:
            return 0.0
        trace, squares = self.variances.sum(), np.square(self.variances).sum()
        divisor = (n_rows + 1) * (squares - trace**2 / len(self.units))
        amount = (squares + trace**2) / divisor if divisor > _SINGULAR else 1.0
        return float(np.clip(amount, _LEAST_SHRINKAGE, 1.0))

    def shrink(self, amount: float) -> "Covariance":
        """Move this share of the way to independent features that have their `units`."""
        variances, rest = ((1 - amount) * v + amount for v in (self.variances, self.rest))
        return Covariance(self.units, self.axes, np.asarray(variances), float(rest))

    @property
    def log_determinant(self) -> float:
        across = self._n_across * np.log(self.rest) if self._n_across else 0.0
        return float(np.log(self.variances).sum() + across + 2 * np.log(self.units).sum())

    def solve(self, vectors: np.ndarray) -> np.ndarray:
        """Each row times the inverse of the matrix."""
        across = 1 / self.rest if self._n_across else 0.0
        scaled = vectors / self.units
        along = (scaled @ self.axes * (1 / self.variances - across)) @ self.axes.T
        return (along + across * scaled) / self.units

    def quadratic_forms(self, offsets: np.ndarray) -> np.ndarray:
        """Each row's squared Mahalanobis length."""
        if self._n_across:
            return np.einsum("ij,ij->i", self.solve(offsets), offsets)
        whitened = (self.axes / np.sqrt(self.variances) / self.units[:, None]).T @ offsets.T
        return np.einsum("ij,ij->j", whitened, whitened)
