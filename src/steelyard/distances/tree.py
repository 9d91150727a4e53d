"""A k-d tree for many neighbours in few columns of numbers.

Library trees keep each query's neighbours in a heap, which is slow for hundreds. This one gathers
the rows within a radius guessed from the query before, and then selects among them once.
"""

from typing import Any

import numpy as np

from steelyard.kernels import kernel

_LEAST_LEAF, _SHELLS = 32, 32
_BOUNDLESS = 1e308
# Busy loops index by unsigned numbers, which need no test for wrapping. `int` would leave them so.
_signed: Any = np.int64


class Tree:
    """Over `coordinates` of shape (columns, rows). Node `i` has the children `2i` and `2i + 1`.

    Rows go by their place in `order`, in which neighbours lie close together in memory.
    """

    def __init__(self, coordinates: np.ndarray) -> None:
        n_columns, n_rows = coordinates.shape
        self._depth = max(1, n_rows // _LEAST_LEAF).bit_length() - 1
        n_leaves = 1 << self._depth
        # Repeats of the first rows fill the leaves to one size.
        order = np.arange(n_rows + -n_rows % n_leaves)
        values = coordinates.take(order, 1, mode="wrap")
        self._boxes = np.zeros((2 * n_leaves, 2, n_columns))
        self._axes = np.zeros(n_leaves, np.intp)
        for n_nodes in 1 << np.arange(self._depth + 1):
            cells, nodes = values.reshape(n_columns, n_nodes, -1), np.arange(n_nodes, 2 * n_nodes)
            self._boxes[nodes, 0], self._boxes[nodes, 1] = cells.min(2).T, cells.max(2).T
            if n_nodes < n_leaves:
                self._axes[nodes] = np.diff(self._boxes[nodes], axis=1)[:, 0].argmax(axis=1)
                size, each = cells.shape[2], nodes - n_nodes
                halves = np.argpartition(cells[self._axes[nodes], each], size // 2, axis=1)
                moves = (halves + size * each[:, None]).ravel()
                values, order = values.take(moves, 1), order[moves]
        is_real = order < n_rows
        values[:, ~is_real] = np.inf
        self.order, self._values, self._rows = order[is_real], values, is_real.cumsum() - 1

    def leaves(self, queries: np.ndarray) -> np.ndarray:
        """Where each of `queries`, (columns, rows), falls. This order is quick to search."""
        nodes, each = np.ones(queries.shape[1], np.intp), np.arange(queries.shape[1])
        for _ in range(self._depth):
            axes = self._axes[nodes]
            nodes = 2 * nodes + (queries[axes, each] >= self._boxes[2 * nodes + 1, 0, axes])
        return nodes

    def nearest(
        self, queries: np.ndarray, k: int, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Squared distances, and rows, of the fewest nearest rows whose `sizes` add up to `k`.

        Sizes are 1 or more, and reach `k` in all. Only the farthest row is in its place, last; then
        come infinity and -1. Ties go to the earlier row.
        """
        shape = queries.shape[1], min(k, len(sizes))
        lists = np.full(shape, np.inf), np.full(shape, -1, np.int64)
        arrays = (self._values, self._rows, self._boxes, sizes, queries.T)
        # An unpickled array may be read-only, and that would be a new type to compile.
        *tree, by_row = (np.require(array, None, ["C", "W"]) for array in arrays)
        _search(tuple(tree), by_row, float(k), lists)
        return lists


@kernel
def _search(tree: tuple, queries: np.ndarray, k: float, lists: tuple) -> None:
    (best_squares, best_rows), sizes = lists, tree[3]
    leaf = 2 * len(tree[1]) // len(tree[2])
    room = 2 * best_rows.shape[1] + 2 * leaf
    squares, rows = found = np.empty(room), np.empty(room, np.uint64)
    scratch, shells = (
        (np.empty(leaf), np.empty(128, np.int64), np.empty(128)),
        np.empty(_SHELLS + 1),
    )
    # A ball this much wider than the last query's usually holds enough rows.
    widening, radius = (1.15 + 3 / k**0.5) ** (2 / queries.shape[1]), _BOUNDLESS
    for q in range(len(queries)):
        for guess in (widening * radius, 4 * radius, _BOUNDLESS):
            n_found, reach = _gather(tree, queries[q], min(guess, _BOUNDLESS), k, found, scratch)
            # The ball is cut into shells, so that only the one that passes `k` needs selection.
            rate, shells[:] = _SHELLS / max(reach, 1e-300), 0.0
            for j in range(n_found):
                shells[np.uint32(squares[j] * rate)] += sizes[rows[j]]
            last, wanted = 0, k
            while last < _SHELLS and shells[last] < wanted:
                last, wanted = last + 1, wanted - shells[last]
            if shells[last] >= wanted:
                break
        n_sure = n_open = np.uint64(0)
        for j in range(n_found):
            square, row, shell = squares[j], rows[j], np.uint32(squares[j] * rate)
            best_squares[q, n_sure], best_rows[q, n_sure] = square, row
            squares[n_open], rows[n_open] = square, row
            n_sure, n_open = n_sure + np.uint64(shell < last), n_open + np.uint64(shell == last)
        first, n_chosen = _signed(n_sure), _select(found, _signed(n_open), sizes, wanted)
        for j in range(n_chosen):
            best_squares[q, first + j], best_rows[q, first + j] = squares[j], rows[j]
        radius = squares[n_chosen - 1]


@kernel
def _gather(
    tree: tuple, query: np.ndarray, reach: float, k: float, found: tuple, scratch: tuple
) -> tuple[int, float]:
    """Count the rows within `reach`, a squared distance, which shrinks if there are too many."""
    (values, rows, boxes, sizes), (squares, nodes, gaps) = tree, scratch
    near_squares, near_rows = found
    leaf, n_leaves, n_found, top = len(squares), len(boxes) // 2, 0, 0
    nodes[0], gaps[0] = 1, 0.0
    while top >= 0:
        node, top = nodes[top], top - 1
        if gaps[top + 1] > reach:
            continue
        if node < n_leaves:
            left = right = 0.0
            for c in range(len(query)):
                x, child = query[c], 2 * node
                left += max(boxes[child, 0, c] - x, x - boxes[child, 1, c], 0.0) ** 2
                right += max(boxes[child + 1, 0, c] - x, x - boxes[child + 1, 1, c], 0.0) ** 2
            nodes[top + 1], gaps[top + 1] = 2 * node + (left <= right), max(left, right)
            nodes[top + 2], gaps[top + 2] = 2 * node + (left > right), min(left, right)
            top += 2
            continue
        start = np.uint64((node - n_leaves) * leaf)
        x = query[0]
        for j in range(np.uint64(leaf)):
            squares[j] = (values[0, start + j] - x) ** 2
        for c in range(1, len(query)):
            x = query[c]
            for j in range(np.uint64(leaf)):
                squares[j] += (values[c, start + j] - x) ** 2
        for j in range(np.uint64(leaf)):  # without a branch, which would often be mispredicted
            square, place = squares[j], np.uint64(n_found)
            near_squares[place], near_rows[place] = square, rows[start + j]
            n_found += square <= reach
        if n_found + leaf > len(near_rows):
            n_found = _select(found, n_found, sizes, k)
            reach = near_squares[n_found - 1]
    return n_found, reach


@kernel
def _select(found: tuple, n_found: int, sizes: np.ndarray, k: float) -> int:
    """Quickselect: move to the front the fewest nearest rows whose sizes reach `k`. Count them."""
    squares, rows = found
    low, high = 0, n_found
    while high - low > 1:
        middle, last = (low + high) // 2, high - 1
        pivot, pivot_row = squares[middle], rows[middle]
        squares[middle], rows[middle] = squares[last], rows[last]
        edge, nearer = np.uint64(low), 0.0
        for j in range(np.uint64(low), np.uint64(last)):
            square, row = squares[j], rows[j]
            is_nearer = (square < pivot) | ((square == pivot) & (row < pivot_row))
            squares[j], rows[j] = squares[edge], rows[edge]
            squares[edge], rows[edge] = square, row
            edge, nearer = edge + np.uint64(is_nearer), nearer + is_nearer * sizes[row]
        squares[last], rows[last] = squares[edge], rows[edge]
        squares[edge], rows[edge] = pivot, pivot_row
        if nearer >= k:
            high = _signed(edge)
        elif nearer + sizes[pivot_row] >= k:
            return _signed(edge) + 1
        else:
            low, k = _signed(edge) + 1, k - nearer - sizes[pivot_row]
    return high
