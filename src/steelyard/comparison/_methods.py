"""The methods that can be compared by name, and how large their models are."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from sklearn.dummy import DummyClassifier

from steelyard.checks import as_list
from steelyard.classifiers import (
    BinaryBayes,
    GaussianBayes,
    GeneralizedPortrait,
    NearestNeighbors,
    ParzenClassifier,
    PotentialFunctions,
)
from steelyard.errors import InputError, match_name
from steelyard.kex.classifier import KexClassifier
from steelyard.rules.classifier import RuleClassifier

METHODS: dict[str, Callable[[], Any]] = {
    "baseline": DummyClassifier,
    "rules": RuleClassifier,
    "kex": KexClassifier,
    "bayes-spherical": partial(GaussianBayes, "spherical"),
    "bayes-pooled": GaussianBayes,
    "bayes-per-class": partial(GaussianBayes, "per_class"),
    "bayes-binary": BinaryBayes,
    "neighbours": NearestNeighbors,
    "parzen": ParzenClassifier,
    "parzen-recursive": partial(ParzenClassifier, recursive=True),
    "potentials": PotentialFunctions,
    "potentials-basis": partial(PotentialFunctions, "basis"),
    "portrait": GeneralizedPortrait,
    "portrait-all": partial(GeneralizedPortrait, select=False),
}


def make_methods(
    methods: Iterable[str] | Mapping[str, Any] | None, **settings: Any
) -> dict[str, Any]:
    """Classifiers by label. Those given by name take the `settings` that they have."""
    if not isinstance(methods, Mapping):
        listed = METHODS if methods is None else as_list(methods)
        methods = {name: name for name in map(_known_name, listed)}
    if not methods:
        raise InputError("Name at least one method to compare.")
    return {str(label): _make(method, settings) for label, method in methods.items()}


def _known_name(name: Any) -> str:
    if not isinstance(name, str):
        raise InputError(f"Give your own classifiers with labels, as {{'label': {name!r}}}.")
    return match_name(name, list(METHODS), "method")


def _make(method: Any, settings: dict[str, Any]) -> Any:
    if hasattr(method, "fit"):
        return method
    model = METHODS[_known_name(str(method))]()
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def size_of(model: Any) -> tuple[float, str]:
    """How much a person would need in order to apply a fitted model by hand, and of what."""
    if hasattr(model, "knowledge_base_"):
        return model.knowledge_base_.n_conditions, "conditions"
    if hasattr(model, "n_stored_"):
        return model.n_stored_, "rows"
    if isinstance(model, PotentialFunctions):
        return len(model.coefficients_), "rows" if model.form == "kernel" else "terms"
    if hasattr(model, "coef_"):
        return model.coef_.size + len(model.coef_), "weights"
    if isinstance(model, GaussianBayes):
        width, n_classes = len(model.encoding_.features), len(model.classes_)
        return (width + 1) * (width + 2) // 2 * (n_classes if n_classes > 2 else 1), "weights"
    return float("nan"), ""
