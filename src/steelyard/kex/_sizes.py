"""How many candidates a search would count, and how many it may."""

import numpy as np
from scipy import special

from steelyard.errors import InputError
from steelyard.kex.terms import Terms

LONGEST = 12
MOST_CELLS = 200_000_000  # candidates x classes or, if that is more, x length
MOST_RULES = 2_000_000
MOST_WEIGHTS = 200_000_000  # rules x levels x classes

# What "auto" spends on each length, in units of about one class of one candidate.
_AUTO_WORK = (5e6, 1e6, 3e5)
_ROWS_PER_UNIT = 10_000
_MOST_ROWS_CHARGED = 1_000_000


def most_candidates(terms_by_column: np.ndarray, max_length: int) -> np.ndarray:
    """Conjunctions of each length from 1 over the first 1, 2, ... columns: (lengths, columns)."""
    shorter, result = np.ones(len(terms_by_column)), []
    for _ in range(max_length):
        result.append(np.cumsum(shorter * terms_by_column))
        shorter = np.append(0, result[-1][:-1])
    return np.array(result).reshape(max_length, len(terms_by_column))


def affordable_columns(terms: Terms, max_length: int) -> list[int]:
    """For each length, how many of the top-ranked columns "auto" combines."""
    n_rows = min(terms.class_totals.sum(), _MOST_ROWS_CHARGED)
    work = most_candidates(np.diff(terms.index.starts), max_length)
    work *= len(terms.class_totals) + n_rows / _ROWS_PER_UNIT
    fitting = [np.sum(row <= most) for row, most in zip(work, _AUTO_WORK, strict=False)]
    return np.minimum.accumulate(np.maximum(fitting, 1)).tolist()


def check_candidates(terms: Terms, max_length: int, n_columns: int) -> None:
    """Refuse a search whose counts could not be held, before it starts."""
    if max_length > LONGEST:
        raise InputError(f"max_length can be at most {LONGEST}, not {max_length}.")
    sizes = np.diff(terms.index.starts)[:n_columns]
    # Few rows bound the search too: any set of columns has only so many frequent conjunctions.
    shorter = np.arange(max_length)
    stems = special.comb(np.count_nonzero(sizes), shorter) * terms.class_totals.sum()
    by_support = np.ceil(stems / terms.least_support) * sizes.sum() / (shorter + 1)
    by_length = np.cumsum(np.minimum(most_candidates(sizes, max_length)[:, -1], by_support))
    limit = MOST_CELLS // max(len(terms.class_totals), max_length)
    if max_length and by_length[-1] > limit:
        raise InputError(
            f"KEX at length {max_length} would have up to {by_length[-1]:,.0f} candidate "
            f"conjunctions, and the limit for this table is {limit:,}. Lower max_length to "
            f"{max(1, np.sum(by_length <= limit))} or leave it at 'auto', or set n_features."
        )


def check_rules(n_rules: int, weights_each: int, length: int) -> None:
    limit = min(MOST_RULES, MOST_WEIGHTS // weights_each)
    if n_rules > limit:
        raise InputError(
            f"KEX has accepted more than its limit of {limit:,} rules, at length {length}. "
            "Lower max_length or alpha, raise min_support, or set n_features."
        )
