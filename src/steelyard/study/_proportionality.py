"""Whether each factor's hazard ratio stays the same over time: Grambsch and Therneau's test."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from steelyard.knowledge import KnowledgeBase
from steelyard.tables import Dataset

ALL_FACTORS = "all factors"
_LEVEL = 0.05


def check_proportionality(kb: KnowledgeBase, data: Dataset) -> pd.DataFrame:
    """The Schoenfeld residuals of what a factor adds, against the rank of the event's time.

    `trend` says "fades" or "grows" where the p-value is under 0.05 over the number of factors.
    """
    data = data.take(data.observed.exposure.argsort(kind="stable"))
    added = np.hstack([factor.contributions(kb, data.table) for factor in kb.all_factors])
    added -= np.average(added, 0, data.weights)
    _, starts, places = np.unique(data.observed.exposure, return_index=True, return_inverse=True)
    ratios, events = data.weights * np.exp(added.sum(axis=1)), data.weights * data.y
    at_risk = ratios[::-1].cumsum()[::-1][starts]
    means = (added * ratios[:, None])[::-1].cumsum(axis=0)[::-1][starts] / at_risk[:, None]
    failing = np.bincount(places, events)
    hazards = np.cumsum(failing / at_risk)[places]
    information = (added.T * ratios * hazards) @ added - (means.T * failing) @ means
    ranks = (failing.cumsum() - failing / 2 - failing.sum() / 2)[places]
    slopes = (events * ranks) @ (added - means[places])
    inverse = np.linalg.pinv(information, hermitian=True)
    covariance = inverse * events.sum() / max(events @ ranks**2, 1e-300)
    changes = covariance @ slopes
    statistics = np.r_[changes**2 / np.diagonal(covariance).clip(1e-300), slopes @ changes]
    degrees = np.r_[np.ones(len(slopes)), max(np.linalg.matrix_rank(covariance), 1)]
    p_values = chdtrc(degrees, statistics)
    is_clear = p_values[:-1] < _LEVEL / len(slopes)
    trends = [*np.where(is_clear, np.where(changes < 0, "fades", "grows"), ""), ""]
    names = pd.Index([*(factor.name for factor in kb.all_factors), ALL_FACTORS], name="factor")
    return pd.DataFrame({"chi_square": statistics, "p_value": p_values, "trend": trends}, names)
