"""Chi-square tests, the sign test and bounds on risk."""

from steelyard.stats._bounds import guaranteed_risk, log_subsets
from steelyard.stats._sign import SignTest, sign_test
from steelyard.stats.chi_square import (
    ChiSquare,
    chi_square_quantile,
    goodness_of_fit,
    homogeneity,
    pearson,
)

__all__ = [
    "ChiSquare",
    "SignTest",
    "chi_square_quantile",
    "goodness_of_fit",
    "guaranteed_risk",
    "homogeneity",
    "log_subsets",
    "pearson",
    "sign_test",
]
