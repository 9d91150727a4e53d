"""What flagging the cases at or above each risk would do."""

import numpy as np
import pandas as pd

from steelyard.knowledge import KnowledgeBase
from steelyard.study._jackknife import divide
from steelyard.study._tally import THRESHOLDS, ErrorTally
from steelyard.study.assessment import RULES
from steelyard.tables.outcomes import OutcomeKind

_ROC_POINTS = 200


def _shares(flagged: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Of all cases: false alarms and hits at each threshold, and events."""
    shares = flagged / flagged.sum()
    alarms, hits = shares[:, :0:-1].cumsum(axis=1)[:, ::-1]
    return alarms, hits, float(shares[1].sum())


def threshold_table(flagged: np.ndarray, kb: KnowledgeBase) -> pd.DataFrame:
    """The flagged get the action that is best for an event, and the others that for none."""
    alarms, hits, events = _shares(flagged)
    misses, cleared = events - hits, 1 - events - alarms
    losses = np.array(kb.stakes.matrix)[:, [1 - kb.event, kb.event]]
    unflagged, on_flag = losses[losses.argmin(axis=0)]
    columns = {
        "flagged": alarms + hits,
        "sensitivity": divide(hits, hits + misses),
        "specificity": divide(cleared, cleared + alarms),
        "ppv": divide(hits, hits + alarms),
        "npv": divide(cleared, cleared + misses),
        "cost": unflagged @ [cleared, misses] + on_flag @ [alarms, hits],
    }
    return pd.DataFrame(columns, pd.Index(THRESHOLDS, name="threshold"))


def decision_curve(flagged: dict[str, np.ndarray]) -> pd.DataFrame:
    """The net benefit of each model, beside treating all and treating none."""
    odds, columns = THRESHOLDS / (1 - THRESHOLDS), {}
    for model, own in flagged.items():
        alarms, hits, events = _shares(own)
        columns[model] = hits - alarms * odds
    columns |= {"treat all": events - (1 - events) * odds, "treat none": 0 * odds}
    return pd.DataFrame(columns, pd.Index(THRESHOLDS, name="threshold"))


def roc_table(tallies: dict[str, ErrorTally], kb: KnowledgeBase) -> pd.DataFrame:
    """For ordered levels, a class stands for itself and those above it."""
    is_of_classes = kb.link.outcome is OutcomeKind.CLASSES
    names = [kb.class_names[k] for k in kb.link.scored] if is_of_classes else kb.class_names[1:]
    points = [
        (model, name, *point)
        for model, found in tallies.items()
        for name, curve in zip(names, found.curves, strict=True)
        if (model == RULES or len(names) == 1) and curve.any(axis=1).all()
        for point in _roc_points(curve).tolist()
    ]
    return pd.DataFrame(points, columns=["model", "class", "false_alarms", "hits"])


def _roc_points(curve: np.ndarray) -> np.ndarray:
    shares = np.vstack([[0, 0], curve.T[::-1].cumsum(axis=0) / curve.sum(axis=1)])
    _, kept = np.unique(np.ceil(shares.mean(axis=1) * _ROC_POINTS), return_index=True)
    return np.vstack([shares[kept], [1, 1]])
