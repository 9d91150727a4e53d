"""Which columns matter, which repeat each other, and how many are needed."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that a learner that needs one ranker does not pay for them all.
_NAMES = {
    "base": ["Ranker"],
    "catalogue": ["METHODS", "make_ranker"],
    "clusters": ["FeatureClusters", "cluster_features"],
    "_density": ["KernelInformation"],
    "_drop_one": ["DropOneRatio"],
    "_information": ["Information", "information_between"],
    "_irreducible": ["IrreducibleTests", "irreducible_tests"],
    "_distances": ["feature_distances"],
    "_meshalkin": ["meshalkin_estimates", "one_normal_p_value"],
    "needed": ["FeaturesNeededByTrial", "features_needed", "features_needed_by_trial"],
    "_pairs": ["SeparatedPairs"],
    "ranking": ["Rankings", "rank_features"],
    "_relief": ["ReliefF"],
    "_statistical_clusters": ["StatisticalClusters", "statistical_clusters"],
    "_stepwise": ["StepwiseSelector"],
    "stopping": ["FeaturesNeeded", "needed_distribution"],
    "_typical": ["TypicalValues", "typical_rows"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
