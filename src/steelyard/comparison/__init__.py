"""The rule learners beside the classical classifiers, on the same folds."""

from steelyard.comparison._methods import METHODS
from steelyard.comparison._results import Comparison
from steelyard.comparison.running import compare_classifiers

__all__ = ["METHODS", "Comparison", "compare_classifiers"]
