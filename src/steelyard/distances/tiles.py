"""The kernels: sums of per-column terms between two sets of rows, a cache-sized tile at a time.

A side is the pair `(values, to_missing)` of `Points`. A plan is described in `points.make_plan`.
"""

from typing import Any

import numpy as np

from steelyard.kernels import kernel, summing_kernel

ABSOLUTE, SQUARE, MISMATCH = 0, 1, 2
GROUP = 8  # columns added in one sweep over a tile
TILE_ROWS, TILE_WIDTH = 64, 512

Side = tuple[np.ndarray, np.ndarray]
Groups = tuple[np.ndarray, np.ndarray]  # a code for each left row, and for each right row
Lists = tuple[np.ndarray, np.ndarray]  # (rows, k) distances and the rows at those distances
Plan = tuple[np.ndarray, np.ndarray, np.ndarray]


@summing_kernel
def _term(a: float, b: float, how: int) -> Any:
    difference = a - b
    if how == SQUARE:
        return difference * difference
    return abs(difference) if how == ABSOLUTE else np.float32(a != b)


@summing_kernel
def _term_with_gaps(a: float, b: float, a_to_gap: float, b_to_gap: float, how: int) -> float:
    known = a_to_gap if b != b else _term(a, b, how)
    return b_to_gap if a != a else known


@summing_kernel
def _four_terms(a: tuple, b: tuple, how: int) -> float:
    first = _term(a[0], b[0], how) + _term(a[1], b[1], how)
    return first + _term(a[2], b[2], how) + _term(a[3], b[3], how)


@kernel
def _four_values(values: np.ndarray, lines: tuple, row: int) -> tuple:
    a, b, c, d = lines
    return values[a, row], values[b, row], values[c, row], values[d, row]


@kernel
def _new_tile(like: np.ndarray) -> np.ndarray:
    """Zeros that start on a cache line. Below the tile's rows is room for a group's values."""
    size = (TILE_ROWS + GROUP) * TILE_WIDTH
    room = np.zeros(size + 64, like.dtype)
    skip = (64 - np.int64(room.ctypes.data) % 64) // like.itemsize
    return room[skip : skip + size].reshape((TILE_ROWS + GROUP, TILE_WIDTH))


@summing_kernel
def _add_group(
    left: np.ndarray, right: np.ndarray, group: np.ndarray, how: int, box: tuple, out: np.ndarray
) -> None:
    top, height, start, width = box
    # An aligned copy is quicker to read, and may be read past its end, in whole vectors.
    strip = out[TILE_ROWS:]
    for line in range(GROUP):
        source = right[group[line], start:]
        for j in range(width):
            strip[line, j] = source[j]
    low, high = (group[0], group[1], group[2], group[3]), (group[4], group[5], group[6], group[7])
    for i in range(height):
        a, b = _four_values(left, low, top + i), _four_values(left, high, top + i)
        for j in range((width + 63) // 64 * 64):
            c, d = _four_values(strip, (0, 1, 2, 3), j), _four_values(strip, (4, 5, 6, 7), j)
            # A constant in each branch lets the compiler make three loops without branches.
            if how == ABSOLUTE:
                out[i, j] += _four_terms(a, c, ABSOLUTE) + _four_terms(b, d, ABSOLUTE)
            elif how == SQUARE:
                out[i, j] += _four_terms(a, c, SQUARE) + _four_terms(b, d, SQUARE)
            else:
                out[i, j] += _four_terms(a, c, MISMATCH) + _four_terms(b, d, MISMATCH)


@summing_kernel
def _add_gappy(left: Side, right: Side, column: int, how: int, box: tuple, out: np.ndarray) -> None:
    top, height, start, width = box
    values, to_missing = right[0][column, start:], right[1][column, start:]
    for i in range(height):
        a, a_to_gap = left[0][column, top + i], left[1][column, top + i]
        for j in range(width):
            out[i, j] += _term_with_gaps(a, values[j], a_to_gap, to_missing[j], how)


@kernel
def _fill_tile(left: Side, right: Side, plan: Plan, box: tuple, out: np.ndarray) -> None:
    """Rows `top : top + height` of the left against `start : start + width` of the right."""
    hows, groups, incomplete = plan
    for i in range(box[1]):
        for j in range(box[3]):
            out[i, j] = 0
    for g in range(len(groups)):
        _add_group(left[0], right[0], groups[g], hows[groups[g, 0]], box, out)
    for column in incomplete:
        _add_gappy(left, right, column, hows[column], box, out)


@kernel
def fill_block(left: Side, right: Side, plan: Plan, top: int, first: int, out: np.ndarray) -> None:
    """Distances from the left's rows `top...` to the right's rows `first...`, as many as fit."""
    tile = _new_tile(out)
    for row in range(0, out.shape[0], TILE_ROWS):
        height = min(TILE_ROWS, out.shape[0] - row)
        for start in range(0, out.shape[1], TILE_WIDTH):
            width = min(TILE_WIDTH, out.shape[1] - start)
            _fill_tile(left, right, plan, (top + row, height, first + start, width), tile)
            for i in range(height):
                target = out[row + i, start:]
                for j in range(width):
                    target[j] = tile[i, j]


@kernel
def _insert(lists: Lists, owner: int, distance: float, row: int) -> None:
    """Into an ascending list. Of equal distances, the one that came first stays ahead."""
    distances, rows = lists
    place = distances.shape[1] - 1
    while place > 0 and distances[owner, place - 1] > distance:
        distances[owner, place] = distances[owner, place - 1]
        rows[owner, place] = rows[owner, place - 1]
        place -= 1
    distances[owner, place], rows[owner, place] = distance, row


@kernel
def _offer(offered: np.ndarray, first: int, own: Any, lists: Lists, owner: int) -> None:
    """The distances from `owner` to rows `first...`, of which `own` is passed over."""
    worst = lists[0][owner, -1]
    for j in range(len(offered)):
        if offered[j] < worst and first + j != own:
            _insert(lists, owner, offered[j], first + j)
            worst = lists[0][owner, -1]


@kernel
def find_nearest(
    left: Side,
    right: Side,
    plan: Plan,
    first: int,
    stop: int,
    own: np.ndarray,
    groups: Groups,
    lists: Lists,
) -> None:
    """Fill the lists of the left's rows `first:stop`, passing over each one's `own` and group."""
    tile, n_right = _new_tile(lists[0]), right[0].shape[1]
    for top in range(first, stop, TILE_ROWS):
        height = min(TILE_ROWS, stop - top)
        for start in range(0, n_right, TILE_WIDTH):
            width = min(TILE_WIDTH, n_right - start)
            _fill_tile(left, right, plan, (top, height, start, width), tile)
            for i in range(height):
                for j in range(width if len(groups[0]) else 0):
                    if groups[0][top + i] == groups[1][start + j]:
                        tile[i, j] = np.inf
                _offer(tile[i, :width], start, own[top + i], lists, top + i)


@kernel
def find_mutual(
    left: Side, right: Side, plan: Plan, tops: np.ndarray, within: bool, ahead: Lists, back: Lists
) -> None:
    """Offer the tiles at `tops` to both sides' lists. `within` one set, half of them will do."""
    tile, n_right = _new_tile(ahead[0]), right[0].shape[1]
    across = np.empty(TILE_ROWS, tile.dtype)
    for top in tops:
        height = min(TILE_ROWS, left[0].shape[1] - top)
        for start in range(top if within else 0, n_right, TILE_WIDTH):
            width = min(TILE_WIDTH, n_right - start)
            _fill_tile(left, right, plan, (top, height, start, width), tile)
            for i in range(height):
                _offer(tile[i, :width], start, top + i if within else -1, ahead, top + i)
            least = tile[0].copy()
            for i in range(height):
                for j in range(width):
                    least[j] = min(least[j], tile[i, j])
            for j in range(height if within and start == top else 0, width):
                if least[j] < back[0][start + j, -1]:
                    for i in range(height):
                        across[i] = tile[i, j]
                    _offer(across[:height], top, np.int64(-1), back, start + j)


@summing_kernel
def total_terms(
    left: Side, right: Side, hows: np.ndarray, partners: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Each column's weighted terms between rows and their partners. These sides are by row."""
    totals, row_totals = np.zeros(len(hows)), np.zeros(len(hows), weights.dtype)
    for i in range(len(partners)):
        a, a_gap = left[0][i], left[1][i]
        for rank in range(partners.shape[1]):
            b, b_gap = right[0][partners[i, rank]], right[1][partners[i, rank]]
            weight = weights[i, rank]
            for c in range(len(hows)):
                row_totals[c] += weight * _term_with_gaps(a[c], b[c], a_gap[c], b_gap[c], hows[c])
        for c in range(len(hows)):
            totals[c], row_totals[c] = totals[c] + row_totals[c], 0
    return totals
