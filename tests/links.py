"""A link for each outcome besides classes, and any model's rules under one of them."""

from dataclasses import replace

from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import CumulativeLogit, Hazard, Identity, Log

LINKS = {
    "ordered": CumulativeLogit(("low", "<i>mid", "high", "top"), (1.5, 0.2, -1.8)),
    "time": Hazard("years", 5.0, (1.0, 5.0, 8.0, 9.5), (0.3, 1.0, 1.4, 1.5)),
    "number": Identity(2.0),
    "count": Log("years"),
}


def with_link(kb, link):
    """Each rule keeps its last weight."""
    classes = (0, 1) if isinstance(link, Hazard) else getattr(link, "classes", ())
    rules = [replace(rule, weights=rule.weights[-1:], counts=()) for rule in kb.rules]
    return KnowledgeBase(classes, kb.base[-1:], rules, kb.target, kb.inputs, fitted_link=link)
