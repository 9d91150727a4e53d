"""Links: how a row's summed weights become what is predicted. A link is plain data.

With classes, rules hold a weight for each, which the link reduces to the scores that are printed.
With other outcomes they hold one weight, which is the score.
"""

from steelyard.knowledge.links._amounts import COVERAGE, Identity, Log
from steelyard.knowledge.links._classes import (
    CumulativeLogit,
    Logit,
    Softmax,
    class_link,
    class_names,
    softmax,
)
from steelyard.knowledge.links._hazard import Hazard, check_horizon
from steelyard.knowledge.links._link import Link, logistic

__all__ = [
    "COVERAGE",
    "FITTED_LINKS",
    "CumulativeLogit",
    "Hazard",
    "Identity",
    "Link",
    "Log",
    "Logit",
    "Softmax",
    "check_horizon",
    "class_link",
    "class_names",
    "logistic",
    "softmax",
]

# Those that hold more than the classes do.
FITTED_LINKS: dict[str, type[Link]] = {
    link.name: link for link in (CumulativeLogit, Hazard, Identity, Log)
}
