"""The classical classifiers, for raw mixed tables, with priors and losses."""

from steelyard.classifiers._binary import BinaryBayes
from steelyard.classifiers._discriminant import Discriminant
from steelyard.classifiers._gaussian import GaussianBayes
from steelyard.classifiers._minimum_risk import MinimumRisk
from steelyard.classifiers._neighbors import NearestNeighbors
from steelyard.classifiers._parzen import ParzenClassifier
from steelyard.classifiers._portrait import GeneralizedPortrait
from steelyard.classifiers._potentials import PotentialFunctions

__all__ = [
    "BinaryBayes",
    "Discriminant",
    "GaussianBayes",
    "GeneralizedPortrait",
    "MinimumRisk",
    "NearestNeighbors",
    "ParzenClassifier",
    "PotentialFunctions",
]
