"""Statistical clustering: while the points are not one normal sample, cut out the main cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from steelyard import progress
from steelyard.checks import check_level, check_whole
from steelyard.distances import Space, tiles
from steelyard.errors import InputError, Note, match_name, relay
from steelyard.features._distances import feature_distances
from steelyard.features._meshalkin import (
    MOST_ROWS_TESTED,
    Normal,
    Whitened,
    check_lambda,
    one_normal_p_value,
)
from steelyard.features.base import varies
from steelyard.features.sampling import checked_table, make_rng
from steelyard.stats import chi_square_quantile
from steelyard.tables import Table
from steelyard.tables.identifiers import identifier_reason
from steelyard.tables.limits import MAX_COLUMNS

OUTLIER = -1
_N_STARTS = 12
_LEAST_SHARE = 0.03
_LAMBDAS = (0.5, 1.0, 2.0, 4.0)
_MOST_CLUSTERS = 20
_MOST_SIMULATIONS = 19_999
_EM_STEPS, _EM_TOLERANCE = 100, 1e-4
_MOST_DIMENSIONS = 5
_POINTS_PER_DIMENSION = 15
_MOST_LEVELS = 20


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
        coordinates = _row_coordinates(X, n_dimensions)
    else:
        coordinates = _column_coordinates(X, n_dimensions, random_state)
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
    series = pd.Series(labels, coordinates.index, name="cluster")
    return StatisticalClusters(series, coordinates, list(map(white.restore, laws)), p_value, notes)


def _test(points: np.ndarray, alpha: float, rng: np.random.Generator) -> float:
    n_simulations = max(199, round(2 / alpha) - 1)
    return one_normal_p_value(points, n_simulations, int(rng.integers(2**31)))


@dataclass(frozen=True, eq=False)
class _Mixture:
    """A stack of normal laws over whitened points, with a flat background for outliers.

    Clusters that overlap share their points, so the laws that were cut out are refitted together.
    """

    laws: Normal
    shares: np.ndarray  # of each law, and last of the background
    merit: float = -np.inf  # the log-likelihood less the Bayesian information criterion's penalty

    def __len__(self) -> int:
        return len(self.shares) - 1

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """As (laws, points), each times its share."""
        heights = np.log(self.shares[:-1]) - self.laws.log_volume
        squares = self.laws.squares(points)
        return heights[:, None] - (squares + points.shape[1] * np.log(2 * np.pi)) / 2

    def without(self, number: int) -> "_Mixture":
        others = self.laws.take(np.arange(len(self)) != number)
        return _Mixture(others, np.delete(self.shares, number))

    def refitted(self, points: np.ndarray, least: int) -> "_Mixture":
        """By expectation and maximisation. A law left with under `least` points has no merit."""
        (n, p), mixture, before = points.shape, self, -np.inf
        background = 1 / np.prod(np.ptp(points, axis=0) + 2)
        for _ in range(_EM_STEPS):
            flat = np.full(n, mixture.shares[-1] * background)
            densities = np.vstack([np.exp(mixture.log_densities(points)), flat]) + 1e-300
            totals = densities.sum(axis=0)
            likelihood, parts = np.log(totals).sum(), densities / totals
            mixture = _Mixture(_shrunk_moments(points, parts[:-1]), parts.mean(axis=1).clip(1e-9))
            if abs(likelihood - before) < _EM_TOLERANCE * n:
                break
            before = likelihood
        if len(self) > 1 and mixture.shares[:-1].min() * n < least - 0.5:
            return mixture
        penalty = len(self) * (p + 1) * (p + 2) / 2 * np.log(n) / 2
        return _Mixture(mixture.laws, mixture.shares, likelihood - penalty)

    def pruned(self, points: np.ndarray, least: int) -> "_Mixture":
        """The best of this mixture and those left by dropping its smallest law again and again."""
        tried = [self.refitted(points, least)]
        while len(last := tried[-1]) > 1:
            tried.append(last.without(int(last.shares[:-1].argmin())).refitted(points, least))
        return max(tried, key=lambda mixture: mixture.merit)


def _shrunk_moments(points: np.ndarray, parts: np.ndarray) -> Normal:
    """Weighted moments, with one point's worth of the pooled covariance against collapse."""
    laws, sizes = Normal.of(points, parts), parts.sum(axis=1)[:, None, None]
    pooled = np.sum(laws.covariance * sizes, axis=0) / sizes.sum()
    return Normal(laws.mean, (laws.covariance * sizes + pooled) / (sizes + 1))


class _Cutter:
    """Takes apart points that are known not to be one normal sample."""

    def __init__(self, points: np.ndarray, alpha: float, rng: np.random.Generator) -> None:
        self.points, self.left, self.alpha, self.rng = points, points, alpha, rng
        self.least = max(points.shape[1] + 2, round(_LEAST_SHARE * len(points)))
        self.radius = chi_square_quantile(alpha, points.shape[1])

    def run(self, lam: float) -> _Mixture:
        laws: list[Normal] = []
        sizes = []
        while len(laws) < _MOST_CLUSTERS and self._has_more(len(self.left)):
            progress.advance("Cutting out clusters", len(laws))
            is_mixed = not laws or _test(self.left, self.alpha, self.rng) <= self.alpha
            law = self._main_cluster(lam) if is_mixed else None
            laws.append(law or Normal.of(self.left).converged(self.left, _LAMBDAS[0], 1e-3, 50))
            inside = laws[-1].squares(self.left) <= self.radius
            sizes.append(max(1, inside.sum()))
            self.left = self.left[~inside]
        means, covariances = zip(*((law.mean, law.covariance) for law in laws), strict=True)
        stack = Normal(np.array(means), np.array(covariances))
        shares = np.append(sizes, 1 + len(self.left) / 4)
        return _Mixture(stack, shares / shares.sum()).pruned(self.points, self.least)

    def _has_more(self, n_left: Any) -> Any:
        """Whether more points are left than the tails of the clusters cut out would explain."""
        in_tails = (len(self.points) - n_left) * self.alpha / (1 - self.alpha)
        return n_left >= np.maximum(self.least, in_tails + 2 * np.sqrt(in_tails))

    def _main_cluster(self, lam: float) -> Normal | None:
        """The best fixed point of Meshalkin's iteration that leaves some other cluster out."""
        laws = self._starts().converged(self.left, lam, 1e-2, 30)
        squares = laws.squares(self.left)
        n_inside = np.sum(squares <= self.radius, axis=1)
        apart = self._has_more(len(self.left) - n_inside) & (n_inside > self.left.shape[1])
        if not apart.any():
            return None
        # The iteration climbs this measure of fit, so it can choose among the starts.
        fit = np.log(np.exp(-lam / 2 * squares).mean(axis=1) + 1e-300)
        best = np.argmax(np.where(apart, fit - lam / (1 + lam) * laws.log_volume, -np.inf))
        return laws.take(best)

    def _starts(self) -> Normal:
        """The moments of a few neighbourhoods, and of the two halves along each axis."""
        points = self.left
        centres = points[self.rng.choice(len(points), min(_N_STARTS, len(points)), replace=False)]
        squares = np.square(points - centres[:, None]).sum(axis=2)
        reach = np.sort(squares, axis=1)[:, max(self.least, len(points) // 5) - 1, None]
        offsets = (points - np.median(points, axis=0)).T
        return Normal.of(points, np.vstack([squares <= reach, offsets >= 0, offsets <= 0]))


def _assign(points: np.ndarray, mixture: _Mixture, alpha: float) -> tuple[np.ndarray, list[Normal]]:
    """Each point joins its likeliest cluster, unless no sample of this size would reach so far."""
    reach = chi_square_quantile(alpha / len(points), points.shape[1])
    near = mixture.laws.squares(points) <= reach
    likeliest = np.where(near, mixture.log_densities(points), -np.inf).argmax(axis=0)
    labels = np.where(near.any(axis=0), likeliest, OUTLIER)
    counts = np.bincount(labels[labels != OUTLIER], minlength=len(mixture))
    order = np.argsort(-counts, kind="stable")
    laws = [mixture.laws.take(number) for number in order if counts[number]]
    return np.append(np.argsort(order), OUTLIER)[labels], laws


def _row_coordinates(X: Any, n_dimensions: int | None) -> pd.DataFrame:
    """Principal components of the mixed space, without identifiers. A gap stands at the mean."""
    table = checked_table(X)
    table = table.select([c.name for c in table if varies(c) and not identifier_reason(c)])
    matrix = _as_matrix(table)
    n_wanted = _count_dimensions(matrix.shape, n_dimensions)
    axes, lengths, _ = randomized_svd(matrix, n_wanted, random_state=0)
    kept = (lengths > 1e-7 * lengths[0]) | (np.arange(n_wanted) == 0)
    return pd.DataFrame((axes * lengths)[:, kept], X.index if isinstance(X, pd.DataFrame) else None)


def _column_coordinates(X: Any, n_dimensions: int | None, random_state: Any) -> pd.DataFrame:
    """Classical scaling, in which the adjusted distance plays the part of a squared length."""
    distances = feature_distances(X, adjusted=True, random_state=random_state)
    inner = -distances.to_numpy()
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    n_wanted = _count_dimensions(inner.shape, n_dimensions, least=2)
    axes, lengths, _ = randomized_svd(inner, n_wanted, random_state=0)
    return pd.DataFrame(axes * np.sqrt(lengths.round(12)), distances.index)


def _as_matrix(table: Table) -> np.ndarray:
    points, lines = Space.fit(table).embed(table), [np.zeros(table.n_rows)]
    for values, how in zip(points.values, points.hows, strict=False):
        known = ~np.isnan(values)
        parts = [values]
        if how == tiles.MISMATCH:
            counts = np.bincount(values[known].astype(np.intp))
            common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            parts = [(values == level) / np.sqrt(2) for level in common]
        lines += [np.where(known, part - part[known].mean(), 0.0) for part in parts]
    return np.transpose(lines)


def _count_dimensions(shape: tuple[int, ...], wanted: int | None, least: int = 1) -> int:
    by_default = min(_MOST_DIMENSIONS, max(least, shape[0] // _POINTS_PER_DIMENSION))
    return min(wanted or by_default, *shape)
