"""Nearest neighbours in both directions at once, so that each distance is worked out only once."""

import numpy as np

from steelyard import progress
from steelyard.distances import tiles
from steelyard.distances.points import Points, empty_lists, make_plan
from steelyard.distances.tiles import Lists
from steelyard.threads import count_threads, map_threads, spans

_TERMS_WORTH_A_THREAD, _TERMS_PER_ROUND = 30_000_000, 5_000_000_000


def nearest_between(
    left: Points, right: Points, k: int, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `nearest(left, right, k)` and of `nearest(right, left, k)`."""
    forward, backward = _search(left, right, k, False, n_jobs)
    return forward[1], _merge(backward, k)


def nearest_within(points: Points, k: int, n_jobs: int | None = None) -> np.ndarray:
    """Each row's `k` nearest other rows, as in `nearest`."""
    forward, backward = _search(points, points, k, True, n_jobs)
    return _merge([forward, *backward], k)


def _search(
    left: Points, right: Points, k: int, within: bool, n_jobs: int | None
) -> tuple[Lists, list[Lists]]:
    """Threads take turns at the left's tiles, and each keeps its own lists for the right's rows."""
    sides, plan = (left.side, right.side), make_plan(left, right)
    tops = np.arange(0, len(left), tiles.TILE_ROWS)
    terms_per_top = tiles.TILE_ROWS * len(right) * (len(left.hows) + tiles.GROUP)
    n_lanes = min(count_threads(n_jobs), 1 + len(tops) * terms_per_top // _TERMS_WORTH_A_THREAD)
    forward = empty_lists(left, k)
    backward = [empty_lists(right, k) for _ in range(min(n_lanes, len(tops)))]

    def drive(job: tuple[np.ndarray, Lists]) -> None:
        tiles.find_mutual(*sides, plan, job[0], within, forward, job[1])

    for part in spans(len(tops), max(2 * n_lanes, _TERMS_PER_ROUND // terms_per_top)):
        # Turns run 0, 1, 1, 0, since within one set each tile has less to do than the one before.
        turns = np.arange(part.stop - part.start) % (2 * len(backward))
        lanes = np.minimum(turns, 2 * len(backward) - 1 - turns)
        jobs = [(tops[part][lanes == lane], lists) for lane, lists in enumerate(backward)]
        map_threads(drive, jobs, n_lanes)
        progress.advance(
            "Finding neighbours", min(part.stop * tiles.TILE_ROWS, len(left)), len(left)
        )
    return forward, backward


def _merge(lists: list[Lists], k: int) -> np.ndarray:
    if len(lists) == 1:
        return lists[0][1]
    distances, rows = (np.hstack(parts) for parts in zip(*lists, strict=True))
    return np.take_along_axis(rows, np.lexsort((rows, distances))[:, :k], axis=1)
