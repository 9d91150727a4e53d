"""Learn a short list of weighted rules from a table."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from steelyard.outputs import OUTPUTS

if TYPE_CHECKING:
    from steelyard.errors import InputError, Notice
    from steelyard.io import read_table
    from steelyard.kex.classifier import KexClassifier
    from steelyard.knowledge import KnowledgeBase
    from steelyard.rules.classifier import OrdinalRuleClassifier, RuleClassifier
    from steelyard.rules.editing import edit
    from steelyard.rules.regressor import RuleRegressor
    from steelyard.rules.survival import RuleSurvival
    from steelyard.study import evaluate, run_study

__all__ = [
    "InputError",
    "KexClassifier",
    "KnowledgeBase",
    "Notice",
    "OrdinalRuleClassifier",
    "RuleClassifier",
    "RuleRegressor",
    "RuleSurvival",
    "edit",
    "evaluate",
    "read_table",
    "run_study",
]

# Loaded on first use, so that scoring a saved model never pays for the learners' imports.
_HOMES = {
    "InputError": "errors",
    "KexClassifier": "kex.classifier",
    "KnowledgeBase": "knowledge",
    "Notice": "errors",
    "OrdinalRuleClassifier": "rules.classifier",
    "RuleClassifier": "rules.classifier",
    "RuleRegressor": "rules.regressor",
    "RuleSurvival": "rules.survival",
    "edit": "rules.editing",
    "evaluate": "study",
    "read_table": "io",
    "run_study": "study",
}

OUTPUTS["sql"] = "steelyard.export.sql.query:to_sql"
OUTPUTS["card text"] = "steelyard.export.card_text:format_card"
OUTPUTS["scorecard text"] = "steelyard.export.scorecard_text:format_scorecard"
OUTPUTS["report"] = "steelyard.report.page:write_report"
OUTPUTS["study text"] = "steelyard.report.study_text:describe"
OUTPUTS["study html"] = "steelyard.report.study_text:describe_html"
OUTPUTS["evaluation html"] = "steelyard.report.evaluation_text:describe_html"
OUTPUTS["evaluation text"] = "steelyard.report.evaluation_text:describe"


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("steelyard")
    if name not in _HOMES:
        if name == "export":
            return import_module("steelyard.export")
        raise AttributeError(f"module 'steelyard' has no attribute {name!r}")
    return getattr(import_module(f"steelyard.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
