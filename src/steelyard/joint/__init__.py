"""Best joint tests: split a significance level among tests where it buys the most power."""

from steelyard.joint._interview import Interview, Question
from steelyard.joint._partial import PseudoBestSplit, pseudo_best
from steelyard.joint._plans import Plan, Split, Verdict
from steelyard.joint._sample import SampleSplit, best_from_sample
from steelyard.joint._two_sided import TwoSidedSplit, best_two_sided

__all__ = [
    "Interview",
    "Plan",
    "PseudoBestSplit",
    "Question",
    "SampleSplit",
    "Split",
    "TwoSidedSplit",
    "Verdict",
    "best_from_sample",
    "best_two_sided",
    "pseudo_best",
]
