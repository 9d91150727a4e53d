"""Rows laid out for the distance kernel, and what can be asked about two sets of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from steelyard import progress
from steelyard.distances import tiles
from steelyard.threads import count_threads, map_threads, spans

BLOCK_CELLS = 1 << 17
_TERMS_PER_TASK = 30_000_000
_COLUMNS_PER_TASK = 256
_TERMS_WORTH_A_THREAD, _TERMS_PER_ROUND = 30_000_000, 5_000_000_000


@dataclass(frozen=True, eq=False)
class Points:
    """Rows between which a "distance" is a sum of one term for each column.

    In a `Space` that sum is the *squared* mixed distance. The arrays are C-ordered and of one
    float type, with a line for each column and a last line of zeros, which pads groups of columns.
    """

    values: np.ndarray  # (columns + 1, rows): scaled numbers or codes of names, NaN for a gap
    to_missing: np.ndarray  # likewise: each cell's term against a gap, in incomplete columns only
    hows: np.ndarray  # (columns,) int64: tiles.ABSOLUTE, SQUARE or MISMATCH
    incomplete: np.ndarray  # (columns,) bool: whether the column may hold a gap

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def side(self) -> tiles.Side:
        # A copy that was unpickled may be read-only, and that would be a new type to compile.
        return np.require(self.values, None, ["W"]), np.require(self.to_missing, None, ["W"])

    def take(self, rows: np.ndarray | slice) -> "Points":
        """The rows picked by positions, a mask or a slice."""
        picked = np.arange(len(self))[rows]
        values = self.values.take(picked, 1)
        to_missing = values if self.to_missing is self.values else self.to_missing.take(picked, 1)
        return replace(self, values=values, to_missing=to_missing)

    def select(self, columns: np.ndarray) -> "Points":
        """The same rows, measured by the columns at these positions only."""
        lines = np.append(columns, -1).astype(np.intp)
        hows, incomplete = self.hows[lines[:-1]], self.incomplete[lines[:-1]]
        return Points(self.values[lines], self.to_missing[lines], hows, incomplete)

    def rms_distance(self, weights: np.ndarray | None = None) -> float:
        """The root of the mean squared distance between rows, which a gap's terms add up to."""
        return float(np.sqrt(np.average(self.to_missing.sum(axis=0), weights=weights))) or 1.0

    def join(self, later: "Points") -> "Points":
        """These rows followed by others of the same space."""
        values, to_missing = (np.hstack(pair) for pair in zip(self.side, later.side, strict=True))
        return Points(values, to_missing, self.hows, self.incomplete | later.incomplete)


def find_incomplete(values: np.ndarray) -> np.ndarray:
    return np.isnan(values[:-1].sum(axis=1))


def make_plan(left: Points, right: Points) -> tiles.Plan:
    """Each column's kind of term, the gapless columns in groups of one kind, and the others."""
    incomplete, hows = left.incomplete | right.incomplete, left.hows.copy()
    groups = []
    for how in (tiles.ABSOLUTE, tiles.SQUARE, tiles.MISMATCH):
        columns = np.flatnonzero((hows == how) & ~incomplete)
        groups += [columns, np.full(-len(columns) % tiles.GROUP, len(hows))]
    return hows, np.concatenate(groups).reshape(-1, tiles.GROUP), np.flatnonzero(incomplete)


def block(left: Points, right: Points) -> np.ndarray:
    """All distances, as (left rows, right rows). For large sets use `blocks`."""
    out = np.empty((len(left), len(right)), left.values.dtype)
    tiles.fill_block(left.side, right.side, make_plan(left, right), 0, 0, out)
    return out


def blocks(left: Points, right: Points) -> Iterator[tuple[slice, np.ndarray]]:
    """A few left rows at a time, with their distances to every right row."""
    sides, plan = (left.side, right.side), make_plan(left, right)
    for rows in spans(len(left), max(8, BLOCK_CELLS // max(1, len(right)))):
        out = np.empty((rows.stop - rows.start, len(right)), left.values.dtype)
        tiles.fill_block(*sides, plan, rows.start, 0, out)
        yield rows, out


def strips(left: Points, right: Points) -> Iterator[tuple[slice, np.ndarray]]:
    """A few right rows at a time, with every left row's distances to them."""
    sides, plan = (left.side, right.side), make_plan(left, right)
    for rows in spans(len(right), max(tiles.TILE_WIDTH, BLOCK_CELLS // max(1, len(left)))):
        out = np.empty((len(left), rows.stop - rows.start), left.values.dtype)
        tiles.fill_block(*sides, plan, 0, rows.start, out)
        yield rows, out


def share_rows(left: Points, right: Points, cost_per_pair: int = 0) -> list[slice]:
    """The left rows in tasks that are worth a thread, whatever the number of threads."""
    terms_per_row = max(1, len(right)) * (len(left.hows) + tiles.GROUP + cost_per_pair)
    n_tiles = max(1, _TERMS_PER_TASK // (terms_per_row * tiles.TILE_ROWS))
    return spans(len(left), n_tiles * tiles.TILE_ROWS)


def empty_lists(owners: Points, k: int) -> tiles.Lists:
    if k < 1:
        raise ValueError("k must be at least 1")
    shape = len(owners), k
    return np.full(shape, np.inf, owners.values.dtype), np.full(shape, -1, np.int64)


def nearest(
    queries: Points,
    reference: Points,
    k: int,
    *,
    leave_out: np.ndarray | None = None,
    groups: tiles.Groups | None = None,
    n_jobs: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to the `k` nearest reference rows, ascending, and those rows: both (queries, k).

    Ties go to the earlier row. `leave_out` gives each query a reference row to pass over, or -1;
    `np.arange(n)` is leave-one-out. Places that cannot be filled hold infinity and row -1.
    With `groups`, the codes of the queries and of the reference, no row finds one of its own group.
    """
    lists = empty_lists(queries, k)
    own = np.full(len(queries), -1, np.int64)
    own[:] = -1 if leave_out is None else leave_out
    ours, theirs = (np.array(side, np.int64) for side in groups or ((), ()))
    sides, plan = (queries.side, reference.side), make_plan(queries, reference)

    def search(part: slice) -> None:
        tiles.find_nearest(*sides, plan, part.start, part.stop, own, (ours, theirs), lists)
        progress.advance("Finding neighbours", part.stop, len(queries))

    map_threads(search, share_rows(queries, reference), n_jobs)
    return lists


def nearest_between(
    left: Points, right: Points, k: int, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `nearest(left, right, k)` and the reverse, with each distance worked out once."""
    forward, backward = _search_both_ways(left, right, k, False, n_jobs)
    return forward[1], _merge(backward, k)


def nearest_within(points: Points, k: int, n_jobs: int | None = None) -> np.ndarray:
    """Each row's `k` nearest other rows, as in `nearest`."""
    forward, backward = _search_both_ways(points, points, k, True, n_jobs)
    return _merge([forward, *backward], k)


def _search_both_ways(
    left: Points, right: Points, k: int, within: bool, n_jobs: int | None
) -> tuple[tiles.Lists, list[tiles.Lists]]:
    """Threads take turns at the left's tiles, and each keeps its own lists for the right's rows."""
    sides, plan = (left.side, right.side), make_plan(left, right)
    tops = np.arange(0, len(left), tiles.TILE_ROWS)
    terms_per_top = tiles.TILE_ROWS * len(right) * (len(left.hows) + tiles.GROUP)
    n_threads = min(count_threads(n_jobs), 1 + len(tops) * terms_per_top // _TERMS_WORTH_A_THREAD)
    forward = empty_lists(left, k)
    backward = [empty_lists(right, k) for _ in range(min(n_threads, len(tops)))]

    def drive(job: tuple[np.ndarray, tiles.Lists]) -> None:
        tiles.find_mutual(*sides, plan, job[0], within, forward, job[1])

    for part in spans(len(tops), max(2 * n_threads, _TERMS_PER_ROUND // terms_per_top)):
        # Turns run 0, 1, 1, 0, since within one set each tile has less to do than the one before.
        turns = np.arange(part.stop - part.start) % (2 * len(backward))
        owners = np.minimum(turns, 2 * len(backward) - 1 - turns)
        jobs = [(tops[part][owners == owner], lists) for owner, lists in enumerate(backward)]
        map_threads(drive, jobs, n_threads)
        done = min(part.stop * tiles.TILE_ROWS, len(left))
        progress.advance("Finding neighbours", done, len(left))
    return forward, backward


def _merge(lists: list[tiles.Lists], k: int) -> np.ndarray:
    if len(lists) == 1:
        return lists[0][1]
    distances, rows = (np.hstack(parts) for parts in zip(*lists, strict=True))
    return np.take_along_axis(rows, np.lexsort((rows, distances))[:, :k], axis=1)


def column_totals(
    left: Points,
    right: Points,
    partners: np.ndarray,
    weights: np.ndarray,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Each column's terms between left row `i` and right rows `partners[i]`, times `weights[i]`."""
    pairs = np.array(partners, np.int64, order="C"), weights.astype(left.values.dtype, "C")

    def by_row(points: Points, part: slice) -> tiles.Side:
        values, is_shared = points.values[part].T.copy(), points.to_missing is points.values
        return values, values if is_shared else points.to_missing[part].T.copy()

    def total(part: slice) -> np.ndarray:
        own = by_row(left, part)
        others = own if right is left else by_row(right, part)
        return tiles.total_terms(own, others, left.hows[part].astype(np.int32), *pairs)

    worth_threads = partners.size * len(left.hows) > _TERMS_PER_TASK // 8
    parts = spans(len(left.hows), _COLUMNS_PER_TASK)
    return np.concatenate(map_threads(total, parts, n_jobs if worth_threads else 1))
