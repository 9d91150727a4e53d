"""Honest error, baselines and evidence for each rule, as plain data."""

from steelyard.study._running import run_study
from steelyard.study.assessment import Assessment
from steelyard.study.results import Study

__all__ = ["Assessment", "Study", "run_study"]
