"""Statistical clustering: while the points are not one normal sample, cut out the main cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steelyard import progress
from steelyard.checks import check_level, check_whole
from steelyard.errors import InputError, Note, match_name, relay
from steelyard.features._coordinates import column_coordinates, row_coordinates
from steelyard.features._meshalkin import (
    MOST_ROWS_TESTED,
    Normal,
    Whitened,
    check_lambda,
    one_normal_p_value,
)
from steelyard.features._mixture import Mixture
from steelyard.features.sampling import make_rng
from steelyard.stats.chi_square import chi_square_quantile
from steelyard.tables.limits import MAX_COLUMNS

OUTLIER = -1
_N_STARTS = 12
_LEAST_SHARE = 0.03
_LAMBDAS = (0.5, 1.0, 2.0, 4.0)
_MOST_CLUSTERS = 20
_MOST_SIMULATIONS = 19_999


@dataclass(frozen=True, eq=False)
class StatisticalClusters:
    labels: pd.Series  # for each row or column: 0 for the largest cluster, and so on; -1 for none
    coordinates: pd.DataFrame  # the points that were clustered
    laws: list[Normal]  # each cluster's `mean` and `covariance`, in those coordinates
    p_value: float  # of "all the points are one normal sample"
    notes: list[Note]

    @property
    def n_clusters(self) -> int:
        return len(self.laws)


def statistical_clusters(
    X: Any,
    of: str = "rows",
    *,
    alpha: float = 0.05,
    lam: float | None = None,
    n_dimensions: int | None = None,
    random_state: Any = 0,
) -> StatisticalClusters:
    """Clusters of the "rows" or the "features", with no count given.

    `alpha` is the level of the test, and the share of a cluster that its ellipsoid leaves out.
    `lam` is Meshalkin's lambda: by default, whichever of 0.5, 1, 2, 4 gives the best fit.
    The points are the first `n_dimensions` principal coordinates, by default 1 to 5.
    """
    if check_level(alpha) < 2 / (_MOST_SIMULATIONS + 1):
        raise InputError(f"A simulated test cannot reach a level of {alpha}. The least is 0.0001.")
    lambdas = _LAMBDAS if lam is None else (check_lambda(lam),)
    check_whole(n_dimensions, "n_dimensions", most=MAX_COLUMNS, also=[None])
    if match_name(of, ("rows", "features"), "choice") == "rows":
        coordinates = row_coordinates(X, n_dimensions)
    else:
        coordinates = column_coordinates(X, n_dimensions, random_state)
    white, rng, notes = Whitened.of(coordinates.to_numpy()), make_rng(random_state), []
    sample = rng.permutation(white.points)[:MOST_ROWS_TESTED]
    if len(sample) < len(coordinates):
        notes = [Note("points_sampled", most=len(sample), total=len(coordinates))]
        relay(notes)
    p_value = _test(sample, alpha, rng) if sample.size else 1.0
    labels, laws = np.zeros(len(coordinates), np.int64), [Normal.of(white.points)]
    if p_value <= alpha:
        mixtures = (_Cutter(sample, alpha, rng).run(lam) for lam in lambdas)
        labels, laws = _assign(white.points, max(mixtures, key=lambda m: m.merit), alpha)
    return StatisticalClusters(
        pd.Series(labels, coordinates.index, name="cluster"),
        coordinates,
        [white.restore(law) for law in laws],
        p_value,
        notes,
    )


def _test(points: np.ndarray, alpha: float, rng: np.random.Generator) -> float:
    n_simulations = max(199, round(2 / alpha) - 1)
    return one_normal_p_value(points, n_simulations, int(rng.integers(2**31)))


class _Cutter:
    """Takes apart points that are known not to be one normal sample."""

    def __init__(self, points: np.ndarray, alpha: float, rng: np.random.Generator) -> None:
        self.points, self.left, self.alpha, self.rng = points, points, alpha, rng
        self.least = max(points.shape[1] + 2, round(_LEAST_SHARE * len(points)))
        self.radius = chi_square_quantile(alpha, points.shape[1])

    def run(self, lam: float) -> Mixture:
        laws: list[Normal] = []
        sizes = []
        while len(laws) < _MOST_CLUSTERS and self._has_more(len(self.left)):
            progress.advance("Cutting out clusters", len(laws))
            is_mixed = not laws or _test(self.left, self.alpha, self.rng) <= self.alpha
            law = self._main_cluster(lam) if is_mixed else None
            laws.append(law or Normal.of(self.left).settled(self.left, _LAMBDAS[0], 1e-3, 50))
            inside = laws[-1].squares(self.left) <= self.radius
            sizes.append(max(1, inside.sum()))
            self.left = self.left[~inside]
        stack = Normal(
            np.array([law.mean for law in laws]), np.array([law.covariance for law in laws])
        )
        shares = np.append(sizes, 1 + len(self.left) / 4)
        return Mixture(stack, shares / shares.sum()).pruned(self.points, self.least)

    def _has_more(self, n_left: Any) -> Any:
        """Whether more points are left than the tails of the clusters cut out would explain."""
        in_tails = (len(self.points) - n_left) * self.alpha / (1 - self.alpha)
        return n_left >= np.maximum(self.least, in_tails + 2 * np.sqrt(in_tails))

    def _main_cluster(self, lam: float) -> Normal | None:
        """The best fixed point of Meshalkin's iteration that leaves some other cluster out."""
        laws = self._starts().settled(self.left, lam, 1e-2, 30)
        squares = laws.squares(self.left)
        n_inside = np.sum(squares <= self.radius, axis=1)
        apart = self._has_more(len(self.left) - n_inside) & (n_inside > self.left.shape[1])
        if not apart.any():
            return None
        # The iteration climbs this measure of fit, so it can choose among the starts.
        fit = np.log(np.exp(-lam / 2 * squares).mean(axis=1) + 1e-300)
        best = np.argmax(np.where(apart, fit - lam / (1 + lam) * laws.log_volume, -np.inf))
        return Normal(laws.mean[best], laws.covariance[best])

    def _starts(self) -> Normal:
        """The moments of a few neighbourhoods, and of the two halves along each axis."""
        points = self.left
        centres = points[self.rng.choice(len(points), min(_N_STARTS, len(points)), replace=False)]
        squares = np.square(points - centres[:, None]).sum(axis=2)
        reach = np.sort(squares, axis=1)[:, max(self.least, len(points) // 5) - 1, None]
        offsets = (points - np.median(points, axis=0)).T
        return Normal.of(points, np.vstack([squares <= reach, offsets >= 0, offsets <= 0]))


def _assign(points: np.ndarray, mixture: Mixture, alpha: float) -> tuple[np.ndarray, list[Normal]]:
    """Each point joins its likeliest cluster, unless no sample of this size would reach so far."""
    reach = chi_square_quantile(alpha / len(points), points.shape[1])
    near = mixture.laws.squares(points) <= reach
    likeliest = np.where(near, mixture.log_densities(points), -np.inf).argmax(axis=0)
    labels = np.where(near.any(axis=0), likeliest, OUTLIER)
    counts = np.bincount(labels[labels != OUTLIER], minlength=len(mixture))
    order = np.argsort(-counts, kind="stable")
    laws = [mixture.law(number) for number in order if counts[number]]
    return np.append(np.argsort(order), OUTLIER)[labels], laws
