"""Adding up the weights of the rules that apply to each row."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from steelyard.knowledge.conditions import Levels
from steelyard.knowledge.links import Link
from steelyard.knowledge.rules import Rule, conjunction_degree
from steelyard.tables import Field, Table
from steelyard.threads import spans

_ROWS_IN_CACHE = 32_768
_RULES_PER_BYTE = 8


class Scorer:
    """Rules arranged for speed.

    A condition that rules share is tested once. Eight rules' outcomes make a byte, which looks
    up their summed weights. Rules that apply in part, to rows with unknown values,
    are added for those rows alone.
    """

    def __init__(self, link: Link, base: Sequence[float], rules: Sequence[Rule]) -> None:
        self._link = link
        self._base = self._net(base)
        self._graded = [(rule, self._net(rule.weights)) for rule in rules if rule.is_graded]
        crisp = [rule for rule in rules if not rule.is_graded]
        self._conditions = list(dict.fromkeys(c for rule in crisp for c in rule.conditions))
        numbers = {condition: number for number, condition in enumerate(self._conditions)}
        self._sharing: dict[tuple[str, bool], list[tuple[Rule, int, np.ndarray]]] = {}
        for rule in crisp:
            for at in (at for at, share in enumerate(rule.shares) if share):
                key = rule.conditions[at].field.name, isinstance(rule.conditions[at], Levels)
                self._sharing.setdefault(key, []).append((rule, at, self._net(rule.weights)))
        self._bytes = [
            ([[numbers[c] for c in rule.conditions] for rule in crisp[s]], self._sums(crisp[s]))
            for s in spans(len(crisp), _RULES_PER_BYTE)
        ]

    def _net(self, weights: Sequence[float]) -> np.ndarray:
        return self._link.scores(np.array(weights))

    def _sums(self, rules: Sequence[Rule]) -> np.ndarray:
        """The summed weights of each subset of `rules`, whose first is the highest bit."""
        sums = np.zeros((1, len(self._base)))
        for weights in self._link.scores(np.array([rule.weights for rule in reversed(rules)])):
            sums = np.concatenate([sums, sums + weights])
        return sums

    def predictions(self, table: Table) -> np.ndarray:
        if table.n_rows <= _ROWS_IN_CACHE:
            return self._link.predict(self.scores(table))
        parts = spans(table.n_rows, _ROWS_IN_CACHE)
        return np.concatenate([self.predictions(table.take(rows)) for rows in parts])

    def scores(self, table: Table) -> np.ndarray:
        scores = np.full((table.n_rows, len(self._base)), self._base)
        holds = [c.degree(table[c.field.name]).view(np.uint8) for c in self._conditions]
        for rules, sums in self._bytes:
            byte = np.zeros(table.n_rows, np.uint8)
            for numbers in rules:
                byte += byte
                byte |= reduce(np.bitwise_and, [holds[number] for number in numbers])
            scores += sums.take(byte, axis=0)
        for rule, weights in self._graded:
            scores += rule.degree(table)[:, None] * weights
        for sharing in self._sharing.values():
            _add_unknown(scores, table, sharing)
        return scores


def _add_unknown(
    scores: np.ndarray, table: Table, sharing: list[tuple[Rule, int, np.ndarray]]
) -> None:
    """Add each rule, at the first of its conditions that is unknown, for one column."""
    condition = sharing[0][0].conditions[sharing[0][1]]
    (rows,) = condition.is_unknown(table[condition.field.name]).nonzero()
    if not len(rows):
        return
    names = {c.field.name for rule, _, _ in sharing for c in rule.conditions}
    part, added = table.select(list(names)).take(rows), np.zeros((len(rows), scores.shape[1]))
    for rule, at, weights in sharing:
        shares = (0.0,) * at + rule.shares[at:]
        added += conjunction_degree(rule.conditions, part, shares)[:, None] * weights
    scores[rows] += added


def score_lazily(score: Callable[[Any], np.ndarray], X: Any, fields: Sequence[Field]) -> Any:
    """A Dask array with a chunk for each partition. An absent column is reported at once."""
    import dask
    import dask.array as da
    import dask.dataframe as dd

    if isinstance(X, da.Array):
        empty = score(np.empty((0, *X.shape[1:])))
        lengths, partitions = X.chunks[0], X.rechunk({1: -1}).to_delayed()[:, 0]
    else:
        empty = score(dd.utils.make_meta(X))
        used = [field.name for field in fields]
        X = X[used] if used and set(used) <= set(X.columns) else X
        # Dask's full optimiser would join small partitions of a file.
        partitions = X.simplify().to_delayed(optimize_graph=False)
        lengths = [np.nan] * len(partitions)
    scoring = dask.delayed(partial(score))
    chunks = [
        da.from_delayed(scoring(partition), (length, *empty.shape[1:]), meta=empty)
        for partition, length in zip(partitions, lengths, strict=True)
    ]
    return da.concatenate(chunks)
