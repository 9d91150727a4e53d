"""The report's prose: what was found, and how to repeat it."""

import hashlib
import math
import platform
from importlib.metadata import version
from typing import Any

import numpy as np

from steelyard.errors import counted
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.spelling import quote
from steelyard.report import figures, study_text
from steelyard.report.rules import name_prediction
from steelyard.study.results import Study
from steelyard.tables import Dataset
from steelyard.tables.copies import row_keys
from steelyard.tables.outcomes import OutcomeKind

_PACKAGES = ("steelyard", "scikit-learn", "numpy", "pandas", "numba")
_STABLE = 0.8


def subject(kb: KnowledgeBase) -> str:
    """What is predicted, for under the title."""
    link, target, names = kb.link, kb.target, kb.class_names
    if isinstance(link, Hazard):
        return f"The risk that {target} is {names[1]} by {figures.name_horizon(link)}"
    if link.has_event:
        return f"The risk that {target} is {names[kb.event]}, rather than {names[1 - kb.event]}"
    if link.outcome is OutcomeKind.ORDERED:
        return f"The chance of each level of {target}, from {names[0]} up to {names[-1]}"
    classes = f" of each of {len(names)} classes" if names else ""
    return f"The {name_prediction(kb)}{classes}"


def describe_ratio(kb: KnowledgeBase) -> list[str]:
    if not kb.link.ratio:
        return [f"Weights are in the units of {quote(kb.target)}."] if kb.link.has_one_score else []
    of_what = " for a higher level" if kb.link.outcome is OutcomeKind.ORDERED else ""
    return [f"Multipliers are {kb.link.ratio} ratios{of_what}, against the factor's first line."]


def findings(study: Study) -> list[str]:
    """Sentences for a reader who will read nothing else."""
    kb = study.knowledge_base
    sentences = [study_text.describe_cases(study), describe_size(kb), _describe_strongest(study)]
    found, what = study.times_found, "rule"
    if kb.is_shown_by_factor:
        found, what = study.times_factors_found, "factor"
    if found is not None and len(found) and study.n_refits > 1:
        n_stable = int(np.sum(found >= _STABLE * study.n_refits))
        sentences.append(
            f"Of the {counted(len(found), what)}, {n_stable} came back in at least "
            f"{math.ceil(_STABLE * study.n_refits)} of {study.n_refits} fits "
            "on overlapping samples."
        )
    if study.error is None:
        sentences.append("The error was not measured, so nothing here says how good the rules are.")
    return [sentence for sentence in sentences if sentence]


def describe_size(kb: KnowledgeBase) -> str:
    if not kb.rules:
        return "There are no rules: every case gets the same prediction."
    n_expert = sum(rule.expert for rule in kb.rules)
    return (
        f"The model is {counted(len(kb.rules), 'rule')} over {len(kb.fields):,} of the "
        f"{counted(len(kb.inputs), 'column')}"
        + (f", of which an expert gave {n_expert}." if n_expert else ".")
    )


def _describe_strongest(study: Study) -> str:
    kb = study.knowledge_base
    if len(kb.fields) < 2:
        return ""
    order = np.argsort(-study.model.feature_importances_, kind="stable")[: min(3, len(kb.fields))]
    first, *next_ones = (quote(kb.inputs[at]) for at in order)
    what = "risk" if kb.link.has_event else "prediction"
    others = figures.join_words(next_ones)
    return f"The rules on {first} move the {what} most, then those on {others}."


def settings(study: Study) -> dict[str, str]:
    """Every choice that shaped the result, and the versions that made it."""
    parameters = study.model.get_params(deep=False)
    chosen = {name: v for name, v in parameters.items() if name not in ("callback", "n_jobs")}
    of_sample = "of a sample " if study.sample.n_rows < study.extent.n_rows else ""
    return {
        "Learner": f"{type(study.model).__name__}({_as_arguments(chosen)})",
        "Study": _as_arguments(dict(study.settings)),
        "Data": f"{counted(study.extent.n_rows, 'row')} by "
        f"{counted(len(study.knowledge_base.inputs), 'column')}, "
        f"fingerprint {of_sample}{_fingerprint(study.sample)}",
        "Versions": versions(),
    }


def versions() -> str:
    packages = (f"{name} {version(name)}" for name in _PACKAGES)
    return ", ".join([*packages, f"Python {platform.python_version()}"])


def _fingerprint(data: Dataset) -> str:
    """A digest of the values that were learned from, by which a repeat can be checked."""
    outcomes = np.concatenate([*data.observed, data.weights])
    return hashlib.sha256(outcomes.tobytes() + row_keys(data.table).tobytes()).hexdigest()[:16]


def _as_arguments(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_as_code(name, value)}" for name, value in values.items())


def _as_code(name: str, value: Any) -> str:
    if name == "cv" and (isinstance(value, list | tuple) or hasattr(value, "test_fold")):
        return "<splits given by row>"
    if hasattr(value, "to_dict") and np.ndim(value) == 2:
        return f"DataFrame({value.to_dict()!r})"
    return repr(value.tolist() if isinstance(value, np.ndarray) else value)
