"""The widest-margin hyperplane between two classes, and the capacity that goes with it."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from sklearn import config_context
from sklearn.metrics import pairwise_distances_chunked
from sklearn.svm import SVC, LinearSVC

ORDERINGS = ("dimension", "margin", "support")
SOLVERS = ("auto", "libsvm", "liblinear")
# The time of libsvm grows with the square of the rows.
MOST_LIBSVM_ROWS = 1_000
_ROWS_PER_ROUND = 200
# The weight of the equations that make each class's coefficients sum to one.
_STIFFNESS = 1e3
_TOUCHING = 1e-7
_SLACK = 1e-3


@dataclass(frozen=True, eq=False)
class Hyperplane:
    """`x @ weights + constant` is positive on the side of the rows marked `positive`."""

    weights: np.ndarray
    constant: float
    n_support: int


def hard_margin(x: np.ndarray, positive: np.ndarray) -> Hyperplane | None:
    """The plane halfway between the nearest points of the classes' hulls; None if they meet.

    Those points are found among a few rows, to which the rows that lie too close are added.
    """
    signs = np.where(positive, 1.0, -1.0)
    radius = max(1.0, np.sqrt(np.square(x[:200]).sum(1).max()))
    sides = (positive, ~positive)
    working = np.concatenate([np.flatnonzero(side)[:_ROWS_PER_ROUND] for side in sides])
    while True:
        sums = _STIFFNESS * radius * np.array([positive[working], ~positive[working]])
        system = np.vstack([x[working].T * signs[working], sums])
        wanted = np.append(np.zeros(x.shape[1]), [_STIFFNESS * radius] * 2)
        mixture = nnls(system, wanted, maxiter=50 * len(working))[0]
        between = system[:-2] @ mixture
        heights = x @ between
        low = np.min(heights[working], where=positive[working], initial=np.inf)
        high = np.max(heights[working], where=~positive[working], initial=-np.inf)
        if low - high <= _TOUCHING * np.linalg.norm(between):
            return None
        margins = signs * (2 * heights - low - high) / (low - high)
        if not len(close := np.flatnonzero(margins < 1 - 1e-6)):
            scale = 2 / (low - high)
            return Hyperplane(between * scale, -(low + high) / 2 * scale, int(np.sum(mixture > 0)))
        working = np.append(working, close[np.argsort(margins[close])[:_ROWS_PER_ROUND]])


def soft_margin(
    x: np.ndarray, positive: np.ndarray, weights: np.ndarray, penalty: float, solver: str
) -> Hyperplane:
    """libsvm charges for how far a row is inside the margin, and liblinear for the square."""
    if solver == "libsvm" or (solver == "auto" and len(x) <= MOST_LIBSVM_ROWS):
        machine = SVC(kernel="linear", C=penalty, random_state=0)
    else:
        machine = LinearSVC(C=penalty, dual=False, random_state=0)
    # Many classes take thousands of small fits, whose checks would cost more than they do.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        machine.fit(x, positive, sample_weight=weights)
    normal, constant = machine.coef_[0], float(machine.intercept_[0])
    margins = np.where(positive, 1.0, -1.0) * (x @ normal + constant)
    return Hyperplane(normal, constant, count_support(margins))


def count_support(margins: np.ndarray) -> int:
    return int(np.count_nonzero(margins <= 1 + _SLACK))


def capacity(x: np.ndarray, plane: Hyperplane, widest: Hyperplane | None, ordering: str) -> float:
    """`h` of the class of hyperplanes that holds `plane`, under one of the three orderings."""
    least = float(x.shape[1])
    if ordering == "support":
        least = min(least, plane.n_support, np.linalg.matrix_rank(x - x.mean(axis=0)))
    if ordering != "dimension" and widest is not None:
        gap = 2 / float(np.linalg.norm(widest.weights))
        least = min(least, (diameter(x, enough=gap * np.sqrt(least)) / gap) ** 2)
    return 1 + float(least)


def diameter(x: np.ndarray, enough: float = np.inf) -> float:
    """The largest distance between two rows, or any distance that reaches `enough`."""
    radii = np.linalg.norm(x - x.mean(axis=0), axis=1)
    longest = float(np.linalg.norm(x - x[radii.argmax()], axis=1).max())
    # Only rows this far from the centre can be an end of a longer line.
    outer = x[radii >= min(longest - radii.max(), radii.max())]
    for distances in pairwise_distances_chunked(outer, working_memory=16):
        if (longest := max(longest, float(distances.max()))) >= enough:
            break
    return longest
