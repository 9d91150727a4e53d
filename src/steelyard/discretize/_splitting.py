"""The methods that work from the top down: ChiSplit, MDLP and CAIM."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from itertools import islice

import numpy as np
from scipy import special

from steelyard.checks import check_level, check_whole
from steelyard.discretize.counts import pool_pure_runs
from steelyard.discretize.transformer import MOST_BINS, Discretizer
from steelyard.errors import InputError
from steelyard.kernels import kernel

_PEARSON, _ENTROPY, _CAIM = 0, 1, 2
# Gains that differ by less than this share are equal but for rounding, and the lower cut wins.
_TIE = 1e-12

# The gain and position of the cut to make in rows `start:stop`. Position 0 means none.
Proposer = Callable[[int, int], tuple[float, int]]


@dataclass(eq=False, repr=False)
class ChiSplit(Discretizer):
    """Splits at the largest homogeneity chi-square while it is significant at level `alpha`.

    The default `correction` allows for having picked the best of many cuts; `None` does not.
    If `max_bins` stops the splitting, the strongest cuts are kept.
    """

    alpha: float = 0.05
    _: KW_ONLY
    correction: str | None = "maximum"
    max_bins: int = 1000

    def check_parameters(self) -> None:
        check_level(self.alpha)
        check_whole(self.max_bins, "max_bins", most=MOST_BINS)
        if self.correction not in ("maximum", None):
            raise InputError(f"correction must be 'maximum' or None, not {self.correction!r}.")

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        edges, pooled = pool_pure_runs(counts)
        degrees = counts.shape[1] - 1
        plain = float(special.chdtri(degrees, self.alpha))

        def propose(start: int, stop: int) -> tuple[float, int]:
            part = pooled[start:stop]
            statistic, position = _best_cut(part, _PEARSON, plain, 0.0)
            if self.correction and position:
                bar = _corrected_quantile(counts[edges[start] : edges[stop]], self.alpha, plain)
                statistic, position = _best_cut(part, _PEARSON, bar, bar)
            return statistic, position

        return edges[_first_cuts(propose, len(pooled), self.max_bins)]


def _corrected_quantile(counts: np.ndarray, alpha: float, quantile: float) -> float:
    """What the largest statistic over all cuts exceeds by chance with probability `alpha`.

    Neighbouring cuts give nearly the same statistic, so they count as fewer tests than there
    are: as many as a chi-square process has excursions over this span of log-odds.
    """
    total, degrees = counts.sum(), counts.shape[1] - 1
    span = sum(math.log(max(total / counts[end].sum() - 1, 1e-300)) for end in (0, -1))
    for _ in range(3):
        excursions = max(span, 0) * max(quantile - degrees + 2, 0) / 2
        quantile = float(special.chdtri(degrees, alpha / min(len(counts) - 1, 1 + excursions)))
    return quantile


@dataclass(eq=False, repr=False)
class MDLP(Discretizer):
    """Fayyad and Irani's method: splits by entropy while that shortens the description.

    If `max_bins` stops the splitting, the strongest cuts are kept.
    """

    _: KW_ONLY
    max_bins: int = 1000

    def check_parameters(self) -> None:
        check_whole(self.max_bins, "max_bins", most=MOST_BINS)

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        edges, pooled = pool_pure_runs(counts)

        def propose(start: int, stop: int) -> tuple[float, int]:
            part = pooled[start:stop]
            gain, position = _best_cut(part, _ENTROPY, 0.0, 0.0)
            pays = position and gain > _description_length(part[:position], part[position:])
            return gain, position if pays else 0

        return edges[_first_cuts(propose, len(pooled), self.max_bins)]


def _description_length(below: np.ndarray, above: np.ndarray) -> float:
    """Fayyad and Irani's cost of a cut, in nats."""
    left, right = np.einsum("ij->j", below), np.einsum("ij->j", above)
    sides = np.array([left + right, left, right])
    sizes, present = sides.sum(axis=1), (sides > 0).sum(axis=1)
    whole, first, second = present * special.entr(sides / sizes[:, None]).sum(axis=1)
    choices = math.log(max(sizes[0] - 1, 1)) + math.log(3 ** int(present[0]) - 2)
    return choices - whole + first + second


class CAIM(Discretizer):
    """Maximises class-attribute interdependence, with at least an interval for each class."""

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        """Add the cut that raises the criterion most, until it falls and each class has a bin."""
        totals = np.einsum("ij->j", counts)
        score = totals.max() ** 2 / totals.sum()
        cuts: list[int] = []
        offers = _best_first(lambda a, b: _best_cut(counts[a:b], _CAIM, -1.0, 0.0), len(counts))
        for gain, cut in offers:
            n_bins = len(cuts) + 1
            if n_bins >= counts.shape[1] and gain <= score / n_bins * (1 + _TIE):
                break
            score += gain
            cuts.append(cut)
        return np.array(sorted(cuts), dtype=np.int64)


def _first_cuts(propose: Proposer, n_rows: int, max_bins: int) -> list[int]:
    return sorted(cut for _, cut in islice(_best_first(propose, n_rows), max_bins - 1))


def _best_first(propose: Proposer, n_rows: int) -> Iterator[tuple[float, int]]:
    """Each cut's gain and position, always from the interval whose cut gains most."""
    waiting: list[tuple[float, int, int, int]] = []
    fresh = [(0, n_rows)]
    while True:
        for start, stop in fresh:
            gain, position = propose(start, stop)
            if position:
                heapq.heappush(waiting, (-round(gain, 9), start + position, start, stop))
        if not waiting:
            return
        loss, cut, start, stop = heapq.heappop(waiting)
        yield -loss, cut
        fresh = [(start, cut), (cut, stop)]


@kernel
def _best_cut(
    counts: np.ndarray, criterion: int, least_gain: float, least_g: float
) -> tuple[float, int]:
    """The lowest cut with the largest gain above `least_gain`, or position 0 if there is none.

    A positive `least_g` also demands that much of the likelihood-ratio statistic G. Pearson's
    statistic alone is far too large when one row of a rare class lies near an end.
    """
    n_classes = counts.shape[1]
    totals, left = np.zeros(n_classes), np.zeros(n_classes)
    for row in range(len(counts)):
        for k in range(n_classes):
            totals[k] += counts[row, k]
    size, largest, information = 0.0, 0.0, 0.0
    for total in totals:
        size, largest = size + total, max(largest, total)
        information += total * math.log(max(total, 1e-300))
    information -= size * math.log(size)

    best, position = least_gain, 0
    for row in range(len(counts) - 1):
        n_left = n_right = top_left = top_right = 0.0
        for k in range(n_classes):
            left[k] += counts[row, k]
            n_left, n_right = n_left + left[k], n_right + (totals[k] - left[k])
            top_left, top_right = max(top_left, left[k]), max(top_right, totals[k] - left[k])
        gain = 0.0
        if criterion == _CAIM:
            gain = top_left**2 / n_left + top_right**2 / n_right - largest**2 / size
        elif criterion == _ENTROPY:
            gain = _information(left, totals, n_left, n_right) - information
        else:
            for k in range(n_classes):
                gain += (left[k] * size - n_left * totals[k]) ** 2 / max(totals[k], 1e-300)
            gain /= n_left * n_right
        if gain > best + _TIE * (size if position else 0.0) and (
            least_g <= 0
            or 2 * (_information(left, totals, n_left, n_right) - information) > least_g
        ):
            best, position = gain, row + 1
    return best, position


@kernel
def _information(left: np.ndarray, totals: np.ndarray, n_left: float, n_right: float) -> float:
    """The log-likelihood of the classes, given each side's own frequencies."""
    result = 0.0
    for k in range(len(totals)):
        right = totals[k] - left[k]
        if left[k] > 0:
            result += left[k] * math.log(left[k] / n_left)
        if right > 0:
            result += right * math.log(right / n_right)
    return result
