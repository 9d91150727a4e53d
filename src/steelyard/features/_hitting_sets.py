"""Minimal hitting sets of a family of bitsets, by Murakami and Uno's MMCS.

A family is a (sets, words) array of uint64, in which column `c` is bit `c % 64` of word `c // 64`.
"""

from dataclasses import dataclass

import numpy as np

from steelyard import progress
from steelyard.engine.bitsets import pack, popcount
from steelyard.kernels import kernel

MOST_STEPS = 500_000_000
_SETS_WEIGHED = 32  # of those not yet hit, when choosing the one to branch on
_STEPS_PER_NODE = 20
_ONE = np.uint64(1)


@dataclass(frozen=True, eq=False)
class HittingSets:
    members: np.ndarray  # the sets' columns, one set after another
    sizes: np.ndarray
    complete_to: int | None  # every set up to this size is here; None if every set is


def minimal_hitting_sets(
    family: np.ndarray, n_columns: int, max_size: int | None, max_sets: int
) -> HittingSets:
    """All of them or, if they are too many or take too long, all up to some size."""
    found = HittingSets(np.empty(0, np.int32), np.empty(0, np.int32), 0)
    if not len(family):
        return HittingSets(found.members, found.sizes, None)
    holders, largest = _transpose(family, n_columns), min(n_columns, len(family))
    wanted = min(max_size or largest, largest)

    def search(size: int, steps: int) -> tuple[HittingSets | None, int]:
        members, sizes = np.empty(max_sets * size, np.int32), np.empty(max_sets, np.int32)
        n_found, steps = _search(family, holders, size, steps, members, sizes)
        if steps < 0:
            return None, steps
        sizes = sizes[:n_found].copy()
        bound = None if size == largest else size
        return HittingSets(members[: sizes.sum()].copy(), sizes, bound), steps

    if whole := search(wanted, MOST_STEPS)[0]:
        return whole
    steps = 2 * MOST_STEPS
    for size in range(1, wanted):
        progress.advance("Finding irreducible tests, size", size)
        deeper, steps = search(size, steps)
        if deeper is None:
            break
        found = deeper
    return found


def _transpose(family: np.ndarray, n_columns: int) -> np.ndarray:
    """For each column, the sets that hold it, as bits."""
    bits = ((c // 64, np.uint64(1 << c % 64)) for c in range(n_columns))
    return np.array([pack(family[:, word] & bit != 0) for word, bit in bits])


def drop_supersets(family: np.ndarray, n_compared: int) -> np.ndarray:
    """Sorted by size, without the sets that contain one of the `n_compared` first ones kept."""
    family = family[np.argsort(np.bitwise_count(family).sum(axis=1), kind="stable")]
    return family[: sweep(family, n_compared)]


@kernel
def sweep(family: np.ndarray, n_compared: int) -> int:
    """Move to the front, and count, the sets that contain none of the first ones kept."""
    n_kept, latest = 0, 0
    for i in range(len(family)):
        # Neighbouring sets are alike, so what absorbed the last one is tried first.
        absorbed = n_kept > 0 and _contains(family, i, latest)
        for k in range(0 if absorbed else min(n_kept, n_compared)):
            if _contains(family, i, k):
                absorbed, latest = True, k
                break
        if not absorbed:
            for word in range(family.shape[1]):
                family[n_kept, word] = family[i, word]
            n_kept += 1
    return n_kept


@kernel
def _contains(family: np.ndarray, outer: int, inner: int) -> bool:
    word = 0
    while word < family.shape[1] and not family[inner, word] & ~family[outer, word]:
        word += 1
    return word == family.shape[1]


@kernel
def _lowest_bit(bits: np.uint64) -> int:
    return popcount(~bits & (bits - _ONE))


@kernel
def _choose_branches(
    family: np.ndarray, unhit: np.ndarray, allowed: np.ndarray, last: bool, branches: np.ndarray
) -> int:
    """The allowed columns of a small unhit set; a `last` column must be in every unhit set."""
    n_words, fewest, n_weighed = len(allowed), 1 << 30, 0
    for word in range(n_words):
        branches[word] = allowed[word]
    for place in range(len(unhit)):
        bits = unhit[place]
        while bits and n_weighed < _SETS_WEIGHED and fewest > 1:
            row, size = place * 64 + _lowest_bit(bits), 0
            bits &= bits - _ONE
            n_weighed += 1
            for word in range(n_words):
                size += popcount(family[row, word] & allowed[word])
            if last or size < fewest:
                fewest = size
                for word in range(n_words):
                    branches[word] = family[row, word] & (branches if last else allowed)[word]
    for word in range(n_words):
        allowed[word] &= ~branches[word]
    return n_weighed * n_words


@kernel
def _pop_lowest(bitsets: np.ndarray, line: int) -> int:
    for word in range(bitsets.shape[1]):
        bits = bitsets[line, word]
        if bits:
            bitsets[line, word] = bits & (bits - _ONE)
            return word * 64 + _lowest_bit(bits)
    return -1


@kernel
def _all_needed(holders: np.ndarray, chosen: np.ndarray, depth: int, once: np.ndarray) -> bool:
    """Whether each earlier column is still the only one to hit some set."""
    for k in range(depth):
        word = 0
        while word < once.shape[1] and not once[depth + 1, word] & holders[chosen[k], word]:
            word += 1
        if word == once.shape[1]:
            return False
    return True


@kernel
def _add_column(
    holders: np.ndarray, column: int, depth: int, unhit: np.ndarray, once: np.ndarray
) -> bool:
    """Work out the next depth's sets hit never and once, and say whether all are now hit."""
    left = np.uint64(0)
    for word in range(holders.shape[1]):
        hits, before = holders[column, word], unhit[depth, word]
        once[depth + 1, word] = (once[depth, word] & ~hits) | (before & hits)
        unhit[depth + 1, word] = before & ~hits
        left |= before & ~hits
    return not left


@kernel
def _search(
    family: np.ndarray,
    holders: np.ndarray,
    max_size: int,
    steps: int,
    members: np.ndarray,
    sizes: np.ndarray,
) -> tuple[int, int]:
    """Depth first. Returns the number found and the steps left, negative if it had to give up."""
    n_words, n_places = family.shape[1], holders.shape[1]
    unhit = np.zeros((max_size + 1, n_places), np.uint64)
    once = np.zeros((max_size + 1, n_places), np.uint64)
    allowed = np.zeros((max_size, n_words), np.uint64)
    branches = np.zeros((max_size, n_words), np.uint64)
    chosen = np.zeros(max_size, np.int32)
    for column in range(len(holders)):
        allowed[0, column // 64] |= _ONE << np.uint64(column % 64)
        for place in range(n_places):
            unhit[0, place] |= holders[column, place]
    _choose_branches(family, unhit[0], allowed[0], max_size == 1, branches[0])
    depth, n_found, end = 0, 0, 0
    while depth >= 0 and steps >= 0:
        column = _pop_lowest(branches, depth)
        if column < 0:
            depth -= 1
            continue
        chosen[depth] = column
        # Later branches may use this column. Its own cannot: it is in none of their unhit sets.
        allowed[depth, column // 64] |= _ONE << np.uint64(column % 64)
        steps -= _STEPS_PER_NODE + depth + n_places
        all_hit = _add_column(holders, column, depth, unhit, once)
        if not _all_needed(holders, chosen, depth, once):
            continue
        if all_hit:
            if n_found == len(sizes):
                return n_found, -1
            for k in range(depth + 1):
                members[end + k] = chosen[k]
            sizes[n_found], n_found, end = depth + 1, n_found + 1, end + depth + 1
        elif depth + 1 < max_size:
            depth += 1
            for word in range(n_words):
                allowed[depth, word] = allowed[depth - 1, word]
            last = depth + 1 == max_size
            steps -= _choose_branches(family, unhit[depth], allowed[depth], last, branches[depth])
    return n_found, steps
