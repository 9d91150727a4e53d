"""Any model's rules as those of another outcome."""

from dataclasses import replace

from steelyard import KnowledgeBase
from tests.export.models import LINKS


def with_link(kb, outcome):
    """Each rule keeps its first weight."""
    classes, link = LINKS[outcome]
    rules = [replace(rule, weights=rule.weights[:1]) for rule in kb.rules]
    return KnowledgeBase(classes, kb.base[:1], rules, kb.target, kb.inputs, fitted_link=link)
