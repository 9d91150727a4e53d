"""The frequent conjunctions found so far, linked to their subsets, and the candidates beyond."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from steelyard.kernels import kernel
from steelyard.kex.terms import NO_TERM

NO_RULE = -1


class Lattice(NamedTuple):
    """Conjunctions in order of length and then of terms. Number 0 is the empty one."""

    terms: np.ndarray  # (conjunctions, greatest length), ascending, padded with NO_TERM
    subsets: np.ndarray  # the same shape: the conjunction that is left without each term
    rules: np.ndarray  # each one's position among the rules, or NO_RULE

    @classmethod
    def root(cls, max_length: int) -> "Lattice":
        nothing = np.full((1, max_length), NO_TERM, np.int32)
        return cls(nothing, nothing, np.full(1, NO_RULE, np.int32))


def padded(terms: np.ndarray, width: int) -> np.ndarray:
    result = np.full((len(terms), width), NO_TERM, np.int32)
    result[:, : terms.shape[1]] = terms
    return result


def candidates(
    lattice: Lattice, length: int, term_ranks: np.ndarray, batch_size: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of the conjunctions of `length` whose subsets are all frequent: terms and subsets.

    Only as many terms take part as `term_ranks` has entries.
    """
    lengths = np.count_nonzero(lattice.terms != NO_TERM, axis=1)
    everyone = np.arange(len(lengths))
    parents, lasts = lattice.subsets[everyone, lengths - 1], lattice.terms[everyone, lengths - 1]
    children = np.searchsorted(parents, np.arange(len(lengths) + 1))
    stems = np.flatnonzero((lengths == length - 1) & (lasts < len(term_ranks)))
    room = np.minimum(children[parents[stems] + 1] - stems, len(term_ranks) - lasts[stems]) - 1
    edges = np.flatnonzero(np.diff(np.cumsum(room) // batch_size, prepend=-1, append=-1))
    for start, stop in pairwise(edges):
        terms, subsets = np.empty((2, room[start:stop].sum(), length), np.int32)
        found = _extend(stems[start:stop], *lattice[:2], children, term_ranks, terms, subsets)
        if found:
            yield terms[:found], subsets[:found]


@kernel
def _extend(
    stems: np.ndarray,
    terms: np.ndarray,
    subsets: np.ndarray,
    children: np.ndarray,
    term_ranks: np.ndarray,
    new_terms: np.ndarray,
    new_subsets: np.ndarray,
) -> int:
    """Add to each stem the last term of each later sibling. Returns how many were written."""
    last, found = new_terms.shape[1] - 2, 0
    cursors = np.empty(last, np.int64)
    for stem in stems:
        for i in range(last):
            cursors[i] = children[subsets[stem, i]]
        for sibling in range(stem + 1, children[subsets[stem, last] + 1]):
            term = terms[sibling, last]
            if term >= len(term_ranks):
                break
            is_candidate = term_ranks[term] != term_ranks[terms[stem, last]]
            for i in range(last):
                # Without its i-th term, the candidate must be a child of the stem without it.
                end = children[subsets[stem, i] + 1]
                while cursors[i] < end and terms[cursors[i], last] < term:
                    cursors[i] += 1
                is_candidate &= cursors[i] < end and terms[cursors[i], last] == term
                new_terms[found, i], new_subsets[found, i] = terms[stem, i], cursors[i]
            new_terms[found, last], new_subsets[found, last] = terms[stem, last], sibling
            new_terms[found, last + 1], new_subsets[found, last + 1] = term, stem
            found += is_candidate
    return found
