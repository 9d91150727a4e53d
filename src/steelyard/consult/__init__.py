"""Scoring one case by questions, and what can be said of it before they are all answered."""

from steelyard.consult._consultation import Consultation
from steelyard.consult._outlook import Outlook

__all__ = ["Consultation", "Outlook"]
