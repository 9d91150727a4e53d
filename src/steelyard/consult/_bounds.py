"""How far the rules that are still undecided can move the scores, and with them the decision."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from steelyard.knowledge.decisions import Losses
from steelyard.knowledge.links import CumulativeLogit, logistic

Scope = tuple[int, ...]
Tables = dict[Scope, np.ndarray]

_ADDITIONS = 30_000_000  # about what one range may cost
_SMALLEST_TABLE, _LARGEST_TABLE = 64, 2**20
_TIE = 1e-9
_STRETCHES = 512  # into which the range of a total is cut


@dataclass(frozen=True, eq=False)
class OpenRule:
    """A rule that waits for the columns in `scope`, with its degree for each of their answers."""

    weights: np.ndarray
    scope: Scope
    degrees: tuple[np.ndarray, ...]


def largest_leads(scores: np.ndarray, rules: Sequence[OpenRule], sizes: list[int]) -> np.ndarray:
    """At [j, k], the most by which class j's score can exceed class k's.

    `sizes` counts each column's answers. Columns are maximised out one at a time, which is exact
    while the tables stay small; past that, the result is an upper bound (mini-bucket elimination).
    """
    n_classes, n_scopes = len(scores), len({rule.scope for rule in rules})
    room = np.clip(_ADDITIONS // (n_scopes * n_classes**2 + 1), _SMALLEST_TABLE, _LARGEST_TABLE)
    leads = scores[:, None] - scores
    tables: Tables = {}
    for rule in rules:
        if math.prod(map(len, rule.degrees)) <= room:
            _add(tables, rule.scope, reduce(np.multiply.outer, (rule.weights, *rule.degrees)))
        else:
            leads += np.maximum(rule.weights[:, None] - rule.weights, 0)
    plan = _plan(tables, sizes, int(room))
    for k in range(n_classes):
        others = np.flatnonzero(np.arange(n_classes) != k)
        leads[others, k] += _maximise({s: t[others] - t[k] for s, t in tables.items()}, plan, sizes)
    return leads


def _add(tables: Tables, scope: Scope, table: np.ndarray) -> None:
    tables[scope] = tables[scope] + table if scope in tables else table


@dataclass
class _Batch:
    """Tables that are added up before `column` is maximised out."""

    column: int
    members: list[Scope]
    columns: set[int]

    @property
    def remainder(self) -> Scope:
        return tuple(sorted(self.columns - {self.column}))


def _plan(scopes: Iterable[Scope], sizes: list[int], room: int) -> list[_Batch]:
    users: dict[int, set[Scope]] = defaultdict(set)
    for scope in scopes:
        for column in scope:
            users[column].add(scope)
    plan = []
    while users:
        column = min(users, key=lambda c: (_width(users[c], sizes), c))
        bucket = users.pop(column)
        batches = _divide(column, bucket, sizes, room)
        for other in {c for scope in bucket for c in scope} - {column}:
            users[other] -= bucket
            users[other] |= {batch.remainder for batch in batches if other in batch.columns}
        plan += batches
    return plan


def _width(scopes: set[Scope], sizes: list[int]) -> int:
    return math.prod(sizes[column] for column in set().union(*scopes))


def _divide(column: int, bucket: set[Scope], sizes: list[int], room: int) -> list[_Batch]:
    batches: list[_Batch] = []
    for scope in sorted(bucket, key=lambda s: (-len(s), s)):
        # Looking at only the latest batches keeps the work linear.
        fitting = (b for b in batches[-4:] if _width({scope, tuple(b.columns)}, sizes) <= room)
        if (batch := next(fitting, None)) is None:
            batches.append(batch := _Batch(column, [], set()))
        batch.members.append(scope)
        batch.columns.update(scope)
    return batches


def _maximise(tables: Tables, plan: list[_Batch], sizes: list[int]) -> np.ndarray | float:
    for batch in plan:
        columns = sorted(batch.columns)
        aligned = (
            tables.pop(scope).reshape(-1, *(sizes[c] if c in scope else 1 for c in columns))
            for scope in reversed(batch.members)
        )
        best = reduce(np.add, aligned).max(axis=1 + columns.index(batch.column))
        _add(tables, batch.remainder, best)
    return tables.get((), 0.0)


def probability_range(leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the most that each class's probability can be."""
    return 1 / _exp(leads).sum(axis=0), 1 / _exp(-leads).sum(axis=1)


def possible_actions(leads: np.ndarray, losses: Losses) -> list[int]:
    """The positions of the actions that no other action is sure to beat."""
    matrix, most, least = np.array(losses.matrix), _exp(leads).T, _exp(-leads)

    def is_beaten(action: int) -> bool:
        savings = matrix[action] - matrix
        # Each rival's least saving, in units of the probability of the class where it saves most.
        unit = savings.argmax(axis=1)
        is_earlier = np.arange(len(matrix)) < action
        return bool(_is_sure_to_win(savings, least[unit], most[unit], is_earlier).any())

    return [action for action in range(len(matrix)) if not is_beaten(action)]


def level_range(link: CumulativeLogit, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for ordered levels. A level's chance peaks midway between its two offsets."""
    offsets = np.array([np.inf, *link.offsets, -np.inf])
    peaks = np.clip(-(offsets[:-1] + offsets[1:]) / 2, *totals)
    return link.predict(totals[:, None]).min(axis=0), link.predict(peaks[:, None]).diagonal()


def possible_level_actions(link: CumulativeLogit, totals: np.ndarray, losses: Losses) -> list[int]:
    """The actions that, on some stretch of `totals`, the best at its start is not sure to beat.

    An expected loss is a weighted sum of the chances of at least each level. Those all rise with
    the total, so the ends of a stretch bound each term.
    """
    grid = np.linspace(totals[0], totals[1], _STRETCHES + 1)[:, None]
    best = losses.choose(link.predict(grid))[:-1]
    at_least = logistic(grid + np.array([np.inf, *link.offsets]))[:, None]
    terms = np.diff(losses.matrix, prepend=0.0)
    is_earlier = best[:, None] < np.arange(len(terms))
    beaten = _is_sure_to_win(terms - terms[best, None], at_least[:-1], at_least[1:], is_earlier)
    return np.flatnonzero(~beaten.all(axis=0)).tolist()


def _is_sure_to_win(
    savings: np.ndarray, least: np.ndarray, most: np.ndarray, is_earlier: np.ndarray
) -> np.ndarray:
    """Each of a rival's savings counts by a chance within bounds. Ties go to the earlier action."""
    margins = (savings * np.where(savings > 0, least, most)).sum(axis=-1)
    return (margins > _TIE * np.abs(savings).max(axis=-1)) | (is_earlier & (margins >= 0))


def _exp(values: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(values, 500))
