"""Terms for each column that are fixed before the outcome is seen, and that span its curve."""

from typing import NamedTuple

import numpy as np

from steelyard.engine.coding import MISSING_CODE, Codebook
from steelyard.rules._layout import KNOT_SHARES
from steelyard.rules._terms import GRADED, NO_HOLE, TERM, TOP, is_cut, make_candidate

_MOST_LEVELS = 24
_FEWEST_MISSING = 5


class Basis(NamedTuple):
    """Pieces of a curve from low to high, or the commonest levels; then perhaps "is missing"."""

    candidates: np.ndarray
    n_pieces: int  # 0 if the column has no order
    has_missing: bool


def make_basis(column: int, book: Codebook, knots: np.ndarray, max_length: int) -> Basis:
    if n_knots := int(np.count_nonzero(~np.isnan(knots))):
        terms = [(knot, knot + 1, GRADED) for knot in range(n_knots - 1)]
    elif is_cut(book):
        terms = [(code, TOP, NO_HOLE) for code in _spread_codes(book.weights)]
    else:
        commonest = (-book.weights).argsort(kind="stable")[:_MOST_LEVELS] + 1
        terms = [(code, code, NO_HOLE) for code in commonest.tolist()]
    n_pieces = len(terms) * is_cut(book)
    if has_missing := bool(book.missing_weight >= _FEWEST_MISSING):
        terms.append((MISSING_CODE, MISSING_CODE, NO_HOLE))
    return Basis(single_terms(column, terms, max_length), n_pieces, has_missing)


def single_terms(column: int, terms: list[tuple[int, int, int]], max_length: int) -> np.ndarray:
    candidates = [make_candidate([(column, *term)], max_length) for term in terms]
    return np.array(candidates, TERM).reshape(-1, max_length, 4)


def _spread_codes(weights: np.ndarray) -> list[int]:
    """The first code above each of a few cuts."""
    if len(weights) <= len(KNOT_SHARES):
        return list(range(2, len(weights) + 1))
    reached = weights.cumsum()
    return sorted(set((reached[:-2].searchsorted(KNOT_SHARES[1:-1] * reached[-1]) + 2).tolist()))
