"""Reasons: the columns that raise a case's total furthest above their mean in training."""

from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError
from steelyard.knowledge.decisions import label_array
from steelyard.knowledge.factors import ANY_OTHER, NOT_KNOWN
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.spelling import format_value
from steelyard.tables import Column, Table
from steelyard.threads import spans

MOST_REASONS = 100  # as columns of a file or a query
_STEPS_IN_ALL = 2.0**36
_ROWS_IN_CACHE = 8_192


def reason_names(n: int) -> list[str]:
    return [f"reason_{place}" for place in range(1, n + 1)]


class Reasons:
    """What each rule adds to each of its columns, and what each column adds on average.

    Both are counted in tiny steps, and a column's rise is rounded to a whole step. So rises that
    are equal tie in any engine, and go to the earlier column. With many classes there is a score
    for each: its lead over the mean of the others. A case's likeliest class picks the one to use.
    """

    def __init__(self, kb: RuleModel) -> None:
        self._kb, weights = kb, kb.scores[1:]
        if (n_scores := weights.shape[1]) > 1:
            weights = weights - (weights.sum(axis=1, keepdims=True) - weights) / (n_scores - 1)
        self._step = max(np.abs(weights).sum(axis=0).max(), 1e-100) / _STEPS_IN_ALL
        places = {field: at for at, field in enumerate(kb.fields)}
        self.columns = [[places[c.field] for c in rule.conditions] for rule in kb.rules]
        self.weights = weights / self._step / np.reshape([*map(len, self.columns)], (-1, 1))
        self.means = np.zeros((len(places), n_scores))
        for rule, columns, own in zip(kb.rules, self.columns, self.weights, strict=True):
            if (mean := kb.mean_degree(rule)) is None:
                raise InputError(
                    "Reasons compare a case with the training rows, but the model does not say "
                    f"how many of them met the rule {rule.text}. Fit it to a table first."
                )
            self.means[columns] += mean * own

    def rank(self, table: Table, n: int, likeliest: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """Positions in `kb.fields`, or -1 where reasons run out, and their rises. (n, rows)."""
        places, rises = np.full((n, table.n_rows), -1), np.zeros((n, table.n_rows))
        n_columns = len(self.means)
        for rows in spans(table.n_rows, _ROWS_IN_CACHE):
            part = table.take(rows)
            steps = self._rises(part, None if likeliest is None else likeliest[rows])
            # One whole number orders by the rise, and then by the column.
            keys = np.floor(steps + 0.5).astype(np.int64) * n_columns
            keys += np.arange(n_columns)[::-1, None]
            cases = np.arange(part.n_rows)
            for place in range(min(n, n_columns)):
                rise, from_last = np.divmod(keys.max(axis=0), n_columns)
                column = n_columns - 1 - from_last
                places[place, rows] = np.where(rise > 0, column, -1)
                rises[place, rows], keys[column, cases] = steps[column, cases], 0
        return places, rises * self._step

    def _rises(self, table: Table, likeliest: np.ndarray | None) -> np.ndarray:
        score = [0] if likeliest is None else likeliest
        rises = np.zeros((len(self.means), table.n_rows)) - self.means[:, score]
        for rule, columns, own in zip(self._kb.rules, self.columns, self.weights, strict=True):
            added = rule.degree(table) * own[score]
            for column in columns:
                rises[column] += added
        return rises

    def frame(self, table: Table, n: int, likeliest: np.ndarray | None, index: Any) -> pd.DataFrame:
        """`value` is the case's own. With many classes, `class` is its likeliest."""
        places, rises = (a.T for a in self.rank(table, min(n, len(self.means)), likeliest))
        rows, columns = np.nonzero(found := places >= 0)[0], places[found]
        codes, columns = np.empty(len(rows), np.intp), columns.astype(np.int32)
        texts: list[str] = []
        for at, column in enumerate(table):
            (own,) = np.nonzero(columns == at)
            positions, spellings = _spell(column, rows[own])
            codes[own] = positions % len(spellings) + len(texts)
            texts += spellings
        classes = label_array(self._kb.classes)
        return pd.DataFrame(
            {
                "row": index[rows],
                "factor": pd.Index(table.names, dtype=str).take(columns),
                "value": pd.Index(texts, dtype=str).take(codes),
                **({} if likeliest is None else {"class": classes[likeliest[rows]]}),
                "weight": rises[found],
            },
            copy=False,
        )


def _spell(column: Column, rows: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's position among some texts, or -1 for the last."""
    field, codes = column.field, column.values[rows]
    texts = [*field.levels, ANY_OTHER]
    if not field.kind.has_levels:
        codes, distinct = pd.factorize(codes)
        texts = [format_value(field, value) for value in distinct.tolist()]
    return codes, [*texts, NOT_KNOWN]
