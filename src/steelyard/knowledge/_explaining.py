"""Why a row gets its prediction: its rules, or its factors, added one by one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from steelyard.knowledge.factor_text import REFERENCE
from steelyard.knowledge.factors import Factor, reference_scores
from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.printing import BASE_RULE
from steelyard.tables import Table
from steelyard.tables.frames import as_new_frame


def explain(kb: RuleModel, X: Any) -> pd.DataFrame:
    """Columns: row, rule, degree, the weight added, and the prediction so far.

    `row` is the label in the index of `X`. Each row's last line holds its prediction.
    """
    data = X if isinstance(X, Table) else as_new_frame(X)
    table = kb.conform(data)
    applying = [(np.arange(table.n_rows), np.ones(table.n_rows))]
    for rule in kb.rules:
        degree = rule.degree(table)
        applying.append((np.flatnonzero(degree), degree[degree > 0]))
    rows, degrees = map(np.concatenate, zip(*applying, strict=True))
    rules = np.repeat(np.arange(len(applying)), [len(found) for found, _ in applying])
    order = np.argsort(rows, kind="stable")
    rows, rules, degrees = rows[order], rules[order], degrees[order]

    texts = np.array([BASE_RULE, *(rule.text for rule in kb.rules)], object)
    added = kb.scores[rules] * degrees[:, None]
    return _steps(kb, data, rows, {"rule": texts[rules], "degree": degrees}, added)


def explain_by_factor(kb: RuleModel, factors: Sequence[Factor], X: Any) -> pd.DataFrame:
    """Columns: row, factor, value (its line), the weight added, and the prediction so far."""
    data = X if isinstance(X, Table) else as_new_frame(X)
    table = kb.conform(data)
    added = np.empty((table.n_rows, len(factors) + 1, len(kb.link.scored)))
    values = np.full(added.shape[:2], "", object)
    added[:, 0] = reference_scores(kb, factors)
    for at, factor in enumerate(factors, 1):
        added[:, at] = factor.contributions(kb, table)
        texts = np.array([*(line.value for line in factor.lines), "unlike training"], object)
        values[:, at] = texts[factor.lines_of(kb, table)]
        if factor.field is None:
            degree = kb.rules[factor.positions[0]].degree(table)
            values[(degree > 0) & (degree < 1), at] = "in part"
    rows, steps = np.nonzero((values != "no") | [True, *(bool(f.field) for f in factors)])
    names = np.array([REFERENCE, *(factor.name for factor in factors)], object)
    described = {"factor": names[steps], "value": values[rows, steps]}
    return _steps(kb, data, rows, described, added[rows, steps])


def _steps(
    kb: RuleModel, data: Any, rows: np.ndarray, described: dict[str, Any], added: np.ndarray
) -> pd.DataFrame:
    so_far = kb.link.predict(pd.DataFrame(added).groupby(rows).cumsum().to_numpy())
    return pd.DataFrame(
        {
            "row": rows if isinstance(data, Table) else data.index.to_flat_index()[rows],
            **described,
            **dict(zip(kb.link.score_names, added.T, strict=True)),
            **dict(zip(kb.link.output_names, so_far.T, strict=True)),
        }
    )
