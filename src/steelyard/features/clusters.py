"""Groups of columns that repeat each other, with one representative each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from steelyard.checks import check_share
from steelyard.errors import InputError
from steelyard.features._distances import feature_distances


@dataclass(frozen=True, eq=False)
class FeatureClusters:
    distances: pd.DataFrame
    linkage: np.ndarray  # in SciPy's form, over the columns in their input order
    threshold: float
    groups: list[list[str]]  # every column is in one; a group's representative comes first

    @property
    def representatives(self) -> list[str]:
        return [group[0] for group in self.groups]

    @property
    def redundant(self) -> list[list[str]]:
        """The groups of more than one column."""
        return [group for group in self.groups if len(group) > 1]


def cluster_features(
    X: Any,
    scores: Any = None,
    *,
    threshold: float = 0.2,
    adjusted: bool = True,
    n_bins: int | str = "auto",
    random_state: Any = 0,
) -> FeatureClusters:
    """Groups in which every two columns are within `threshold`, by complete linkage.

    The distances are those of `feature_distances`. A group's representative has its best score,
    if `scores` gives one for each column, and is otherwise the column nearest to the rest.
    """
    check_share(threshold, "threshold")
    distances = feature_distances(X, adjusted=adjusted, n_bins=n_bins, random_state=random_state)
    matrix, names = distances.to_numpy(), distances.index.tolist()
    linkage, labels = np.empty((0, 4)), np.ones(1, int)
    if len(names) > 1:
        linkage = hierarchy.linkage(squareform(matrix, checks=False), "complete")
        labels = hierarchy.fcluster(linkage, threshold, "distance")
    if scores is None:
        merits = -np.sum(matrix, axis=1, where=labels[:, None] == labels)
    else:
        merits = _check_scores(scores, names)
    groups: dict[int, list[str]] = {label: [] for label in labels}
    for position in np.argsort(-merits.round(12), kind="stable"):
        groups[labels[position]].append(names[position])
    return FeatureClusters(distances, linkage, threshold, list(groups.values()))


def _check_scores(scores: Any, names: list[str]) -> np.ndarray:
    if isinstance(scores, pd.Series) and set(names) <= set(scores.index):
        scores = scores[names]
    merits = np.asarray(scores)
    if merits.shape != (len(names),) or merits.dtype.kind not in "iuf":
        raise InputError(f"scores must hold a number for each of the {len(names):,} columns.")
    return merits.astype(np.float64)
