"""A knowledge base for use elsewhere. SQL is `KnowledgeBase.to_sql`."""

from steelyard.export._pmml import to_pmml
from steelyard.export._python import to_python
from steelyard.export.points import PointsCard, points_card
from steelyard.export.scorecards import Scorecard, scorecard
from steelyard.export.spreadsheet import write_card, write_rules

__all__ = [
    "PointsCard",
    "Scorecard",
    "points_card",
    "scorecard",
    "to_pmml",
    "to_python",
    "write_card",
    "write_rules",
]
