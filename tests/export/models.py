"""A made-up model for each link, with every kind of rule, and rows that probe it."""

import numpy as np
import pandas as pd

from steelyard import KnowledgeBase
from steelyard.knowledge import Gap, Graded, Interval, Levels, Rule
from steelyard.knowledge.links import CumulativeLogit, Hazard, Identity, Log
from steelyard.tables import Field, Kind

AGE = Field("age", Kind.NUMBER, usual=(20, 90))
TOWN = Field("town", Kind.CATEGORY, ("Ayr", "O'Neil", "Rye"))
PAIN = Field("pain", Kind.ORDERED, ("none", "mild", "bad"))
LEVELS = ("low", "mid", "high")
LINKS = {
    "ordered": (LEVELS, CumulativeLogit(LEVELS, (0.5, -1.0))),
    "time": ((0, 1), Hazard("years", 5.0, (2.0, 5.0, 8.0, 9.0), (0.3, 1.0, 1.9, 2.0))),
    "number": ((), Identity(1.5)),
    "count": ((), Log("years", 3.5)),
}
RULES = [
    ([Graded(AGE, 40, 70)], 1.7, [0.4]),
    ([Interval(AGE, 80)], -0.6, [0.1]),
    ([Levels(TOWN, ("Rye",))], 0.8, [0.3]),
    ([Gap(TOWN)], -0.35, [0]),
    ([Interval(PAIN, 1), Interval(AGE, high=50)], 0.9, [0.6, 0.45]),
]


def model(outcome, scale=1.0):
    """Of 100 training cases, 20 met each rule."""
    classes, link = LINKS[outcome]

    def counts(n):
        return [n / len(classes)] * len(classes) if classes else [n, n, n]

    rules = [Rule(c, [weight * scale], counts(20), shares=shares) for c, weight, shares in RULES]
    return KnowledgeBase(classes, [-0.7 * scale], rules, "y", counts=counts(100), fitted_link=link)


ROWS = pd.MultiIndex.from_product(
    [[25, 47, 70, 95, np.nan], ["Rye", "O'Neil", "new", None], ["none", "bad", "off", None]],
    names=["age", "town", "pain"],
).to_frame(index=False)
