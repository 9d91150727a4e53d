"""Conditions, rules and the knowledge base. The printed rules are the whole model."""

from steelyard.knowledge._knowledge_base import KnowledgeBase
from steelyard.knowledge._parsing import parse_conditions
from steelyard.knowledge.conditions import Condition, Gap, Graded, Interval, Levels
from steelyard.knowledge.rules import Rule

__all__ = [
    "Condition",
    "Gap",
    "Graded",
    "Interval",
    "KnowledgeBase",
    "Levels",
    "Rule",
    "parse_conditions",
]
