"""Charts with a line for each rule or column. They are HTML, so that names of any length wrap."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from steelyard.knowledge import KnowledgeBase
from steelyard.report._svg import Key
from steelyard.report.rules import drawn_classes, largest_rules, name_weight
from steelyard.report.style import BLUE, RED
from steelyard.study.results import Study

MOST_RANKED = 15
_PALE = "#b9c0c9"


class Mark(NamedTuple):
    kind: str  # "bar", "whisker" or "dot"
    start: float
    end: float
    colour: str


class Bars(NamedTuple):
    lines: list[tuple[str, list[Mark]]]
    ticks: list[float]  # the first and the last are the ends of the scale
    scale: str
    keys: list[Key]

    def place(self, value: float) -> float:
        """In percents of the width."""
        return round(float(np.interp(value, [self.ticks[0], self.ticks[-1]], [0, 100])), 1)


def weight_bars(study: Study) -> Bars:
    kb, lines = study.knowledge_base, []
    weights, colours = kb.scores[1:], drawn_classes(kb)
    for at in largest_rules(kb):
        if kb.link.has_one_score:
            (weight,) = weights[at]
            marks = [Mark("bar", min(weight, 0), max(weight, 0), RED if weight > 0 else BLUE)]
            own = None if study.intervals is None else study.intervals.iloc[at + 1]
            if own is not None and np.isfinite(own["low"]):
                marks.append(Mark("whisker", own["low"], own["high"], "black"))
                marks.append(Mark("dot", own["estimate"], own["estimate"], "black"))
        else:
            marks = [Mark("dot", weights[at, k], weights[at, k], c) for k, c in colours.items()]
        lines.append((f"{at + 1}. {kb.rules[at].text}", marks))
    ends = [0, *(end for _, marks in lines for mark in marks for end in (mark.start, mark.end))]
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(min(ends), max(ends))
    return Bars(lines, list(ticks), name_weight(kb), class_keys(kb))


def class_keys(kb: KnowledgeBase) -> list[Key]:
    colours = {} if kb.link.has_one_score else drawn_classes(kb)
    return [Key(kb.class_names[k], colour) for k, colour in colours.items()]


def ranking_bars(ranking: pd.DataFrame) -> Bars:
    shown = ranking.head(MOST_RANKED)
    lines = [
        (str(name), [Mark("bar", 0, max(score, 0), BLUE if beats else _PALE)])
        for name, score, beats in shown[["consensus", "beats_shuffled"]].itertuples()
    ]
    keys = [Key("beats shuffled outcomes", BLUE), Key("within chance", _PALE)]
    return Bars(lines, [0, 0.5, 1], "Share of the best score", keys)
