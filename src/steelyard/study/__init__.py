"""Honest error, baselines and evidence for each rule, as plain data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steelyard.study._running import run_study
    from steelyard.study.assessment import Assessment
    from steelyard.study.evaluating import evaluate
    from steelyard.study.evaluation import Evaluation
    from steelyard.study.results import Study

__all__ = ["Assessment", "Evaluation", "Study", "evaluate", "run_study"]

# Loaded on first use, so that `metrics` costs its users no learner.
_HOMES = {
    "Assessment": "assessment",
    "Evaluation": "evaluation",
    "Study": "results",
    "evaluate": "evaluating",
    "run_study": "_running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
