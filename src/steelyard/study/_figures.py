"""Each outcome's figures, as functions of sums over the tested rows.

`predictions` has a row for each case: the probabilities of the classes or levels; a mean and the
margin of its prediction interval; a rate; or, for a time to an event, the total.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Identity
from steelyard.study._jackknife import divide
from steelyard.study.metrics import LEAST_PROBABILITY, row_log_losses
from steelyard.tables import Table
from steelyard.tables.outcomes import Observed, OutcomeKind

Terms = dict[str, Any]
Predict = Callable[[Table], np.ndarray]


def predictions_of(kb: KnowledgeBase, table: Table) -> np.ndarray:
    return predictions_from(kb, kb.totals(table))


def predictions_from(kb: KnowledgeBase, totals: np.ndarray) -> np.ndarray:
    if kb.link.outcome is OutcomeKind.TIME:  # risks near 1 would tie
        return totals
    outputs = kb.link.predict(totals)
    if isinstance(kb.link, Identity):
        return np.column_stack([outputs, np.full(len(outputs), kb.link.margin)])
    return outputs


def usual_amount(kb: KnowledgeBase) -> float:
    """About the training mean, or rate. Sums are taken about it, so that they keep their digits."""
    if kb.counts and kb.counts[2]:
        return kb.counts[1] / kb.counts[2]
    return float(kb.link.predict(kb.scores[0])[0])


def _decision_terms(
    y: np.ndarray, chances: np.ndarray, chosen: np.ndarray, kb: KnowledgeBase
) -> Terms:
    """A decision is right if none would have cost less, had the class been known."""
    matrix = np.array(kb.stakes.matrix)
    right = (matrix == matrix.min(axis=0))[chosen, y]
    costs = {"cost": matrix[chosen, y]} if kb.losses else {}
    return {"log_loss": row_log_losses(y, chances), "accuracy": right, **costs}


def _class_terms(
    rows: Observed, chances: np.ndarray, chosen: np.ndarray, kb: KnowledgeBase
) -> Terms:
    terms = _decision_terms(rows.y, chances, chosen, kb)
    if not kb.link.has_event:
        own = chances[np.arange(len(chances)), rows.y]
        return terms | {"brier": np.einsum("ik,ik->i", chances, chances) - 2 * own + 1}
    is_event = rows.y == kb.event
    terms |= event_terms(is_event, chances[:, kb.event])
    return terms | {"found": terms["accuracy"] & is_event}


def event_terms(is_event: np.ndarray, risks: np.ndarray) -> Terms:
    return {"brier": np.square(risks - is_event), "events": is_event, "predicted": risks}


def _means(sums: Terms, *names: str) -> Terms:
    return {name: divide(sums[name], sums["cases"]) for name in names if name in sums}


def _class_figures(sums: Terms) -> Terms:
    figures = _means(sums, "log_loss", "accuracy", "cost")
    if "events" in sums:
        figures["sensitivity"] = divide(sums["found"], sums["events"])
        cleared, others = sums["accuracy"] - sums["found"], sums["cases"] - sums["events"]
        figures["specificity"] = divide(cleared, others)
        figures["calibration_ratio"] = divide(sums["events"], sums["predicted"])
    return figures | _means(sums, "brier")


def chances_above(chances: np.ndarray) -> np.ndarray:
    """Of a level above each but the highest."""
    return chances[:, :0:-1].cumsum(axis=1)[:, ::-1]


def _ordered_terms(
    rows: Observed, chances: np.ndarray, chosen: np.ndarray, kb: KnowledgeBase
) -> Terms:
    is_above = rows.y[:, None] > np.arange(chances.shape[1] - 1)
    errors = np.square(chances_above(chances) - is_above).mean(axis=1)
    cuts = {f"above {cut}": own for cut, own in enumerate(is_above.T)}
    bias = kb.link.headline(chances) - (rows.y + 1)
    return {"rps": errors, "bias": bias, **_decision_terms(rows.y, chances, chosen, kb), **cuts}


def _ordered_figures(sums: Terms) -> Terms:
    figures = _means(sums, "rps", "log_loss", "accuracy", "cost", "bias")
    shares = np.array([divide(sums[n], sums["cases"]) for n in sums if n.startswith("above")])
    of_frequencies = np.mean(shares * (1 - shares), axis=0)
    return figures | {"rps_skill": 1 - divide(figures["rps"], of_frequencies)}


def _number_terms(
    rows: Observed, predictions: np.ndarray, chosen: None, kb: KnowledgeBase
) -> Terms:
    """In units of the model's spread, so that nothing hangs on the outcome's own."""
    middle, unit = usual_amount(kb), getattr(kb.link, "spread", 1.0)
    y, p = (rows.amounts - middle) / unit, (predictions[:, 0] - middle) / unit
    errors = predictions[:, 0] - rows.amounts
    terms = {"mae": np.abs(errors), "squares": errors**2, "bias": errors}
    if predictions.shape[1] > 1:
        terms["coverage"] = terms["mae"] <= predictions[:, 1]
    return terms | {"y": y, "yy": y**2, "p": p, "pp": p**2, "py": p * y}


def _number_figures(sums: Terms) -> Terms:
    m = _means(sums, *sums)
    return {
        "r_squared": 1 - divide(m["yy"] - 2 * m["py"] + m["pp"], m["yy"] - m["y"] ** 2),
        "rmse": np.sqrt(np.maximum(m["squares"], 0)),
        **_means(sums, "mae", "coverage", "bias"),
        "calibration_slope": divide(m["py"] - m["p"] * m["y"], m["pp"] - m["p"] ** 2),
    }


def _count_terms(rows: Observed, rates: np.ndarray, chosen: None, kb: KnowledgeBase) -> Terms:
    counts, usual = rows.amounts, rows.exposure * usual_amount(kb)
    means = np.maximum(rates[:, 0] * rows.exposure, LEAST_PROBABILITY)
    return {
        "deviance": 2 * (xlogy(counts, counts / means) - counts + means),
        "mae": np.abs(counts - means),
        "events": counts,
        "predicted": means,
        "usual": usual,
        "saturated": xlogy(counts, counts / usual),
    }


def _count_figures(sums: Terms) -> Terms:
    events = np.maximum(sums["events"], 0)
    of_one_rate = 2 * (sums["saturated"] - xlogy(events, divide(events, sums["usual"])))
    return {
        "deviance_explained": 1 - divide(sums["deviance"], of_one_rate),
        **_means(sums, "deviance", "mae"),
        "calibration_ratio": divide(events, sums["predicted"]),
    }


def _time_figures(sums: Terms) -> Terms:
    return {
        "concordance": divide(sums["ordered pairs"], sums["pairs"]),
        **_means(sums, "brier"),
        "calibration_ratio": divide(sums["events"], sums["predicted"]),
    }


class Figures(NamedTuple):
    """A win over another model needs a clear gain in `deciding`, and no clear loss in `second`."""

    terms: Callable[..., Terms]  # each row's
    of_sums: Callable[[Terms], Terms]
    second: str
    deciding: str


FIGURES = {
    OutcomeKind.CLASSES: Figures(_class_terms, _class_figures, "auc", "log_loss"),
    OutcomeKind.ORDERED: Figures(_ordered_terms, _ordered_figures, "auc", "rps"),
    OutcomeKind.NUMBER: Figures(_number_terms, _number_figures, "mae", "r_squared"),
    OutcomeKind.COUNT: Figures(_count_terms, _count_figures, "mae", "deviance_explained"),
    OutcomeKind.TIME: Figures(event_terms, _time_figures, "brier", "concordance"),
}
LOSSES = ("log_loss", "rps", "mae", "brier")  # of those, the ones that are better when lower
