"""Why a row gets its probability: the rules that apply to it, added one by one."""

from typing import Any

import numpy as np
import pandas as pd

from steelyard.knowledge.model import RuleModel
from steelyard.knowledge.printing import BASE_RULE
from steelyard.tables import Table
from steelyard.tables.frames import as_new_frame


def explain(kb: RuleModel, X: Any) -> pd.DataFrame:
    """Columns: row, rule, degree, the weight added, and the probabilities so far.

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

    added = kb.scores[rules] * degrees[:, None]
    totals = pd.DataFrame(added).groupby(rows).cumsum().to_numpy()
    so_far = kb.link.predict(totals)
    return pd.DataFrame(
        {
            "row": rows if isinstance(data, Table) else data.index.to_flat_index()[rows],
            "rule": np.array([BASE_RULE, *(rule.text for rule in kb.rules)], object)[rules],
            "degree": degrees,
            **dict(zip(kb.link.score_names, added.T, strict=True)),
            **{f"p_{name}": p for name, p in zip(kb.class_names, so_far.T, strict=True)},
        }
    )
