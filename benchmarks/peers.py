"""The models that the rule learner is measured against, each at its usual settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import steelyard


@dataclass(frozen=True)
class Peer:
    """`make` builds a model for one thread. Models that need `numbers` get them from `encoder`."""

    make: Callable[[], Any]
    count_conditions: Callable[[Any], float] = lambda model: np.nan
    predict: Callable[[Any, Any], np.ndarray] = lambda model, X: model.predict_proba(X)
    numbers: bool = False
    binary_only: bool = False


def encoder() -> Any:
    """One-hot columns, and gaps filled with the median."""
    return make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )


def with_categories(X: pd.DataFrame) -> pd.DataFrame:
    """Text as pandas categories under plain names, which is how LightGBM takes it."""
    text = X.select_dtypes(exclude=["number", "bool"]).columns
    return X.astype(dict.fromkeys(text, "category")).set_axis(range(X.shape[1]), axis="columns")


def _rules(**settings: Any) -> Peer:
    return Peer(
        lambda: steelyard.RuleClassifier(n_jobs=1, **settings),
        lambda model: model.knowledge_base_.n_conditions,
    )


def _cart() -> Any:
    leaves = {"max_leaf_nodes": [2, 4, 8, 16, 32, 64]}
    tree = DecisionTreeClassifier(min_samples_leaf=10, random_state=0)
    return GridSearchCV(tree, leaves, scoring="roc_auc_ovr")


def _figs() -> Any:
    from imodels import FIGSClassifier

    return FIGSClassifier(max_rules=12, random_state=0)


def risk_score(k: int = 10) -> Any:
    from imodels import FastRiskScoreClassifier

    return FastRiskScoreClassifier(k=k)


def rule_fit() -> Any:
    from imodels import RuleFitClassifier

    return RuleFitClassifier(random_state=0)


def _rule_fit_conditions(model: Any) -> int:
    terms = model._get_rules(exclude_zero_coef=True)["rule"]
    return sum(term.count(" and ") + 1 for term in terms)


def _rule_fit_probabilities(model: Any, X: np.ndarray) -> np.ndarray:
    # Its own predict_proba is not the sigmoid of the score that it was fitted by.
    risk = expit(model._predict_continuous_output(X))
    return np.column_stack([1 - risk, risk])


def _sirus() -> Any:
    from sirus import SirusClassifier

    return SirusClassifier(random_state=0)


def light_gbm(n_jobs: int = 1) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=n_jobs, random_state=0, verbose=-1)


def _ebm() -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    return ExplainableBoostingClassifier(outer_bags=2, max_rounds=2_000, n_jobs=1, random_state=0)


PEERS = {
    "Steelyard": _rules(),
    "Steelyard, max_conditions=5": _rules(max_conditions=5),
    "Steelyard, max_conditions=10": _rules(max_conditions=10),
    "Steelyard, max_conditions=20": _rules(max_conditions=20),
    "Steelyard, n_rules=10": _rules(n_rules=10),
    "Steelyard, false_discovery_rate=1": _rules(false_discovery_rate=1),
    "CART": Peer(_cart, lambda model: model.best_estimator_.get_n_leaves() - 1, numbers=True),
    "FIGS": Peer(
        _figs,
        lambda model: model.complexity_,
        lambda model, X: model.predict_proba(X, use_clipped_prediction=True),
        numbers=True,
    ),
    "FastRiskScore, k=10": Peer(risk_score, lambda model: len(model.points_), binary_only=True),
    "RuleFit": Peer(
        rule_fit, _rule_fit_conditions, _rule_fit_probabilities, numbers=True, binary_only=True
    ),
    "SIRUS": Peer(
        _sirus,
        lambda model: sum(len(rule.conditions) for rule in model.rules_),
        numbers=True,
        binary_only=True,
    ),
    "logistic regression": Peer(
        lambda: make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000)), numbers=True
    ),
    "LightGBM": Peer(light_gbm, numbers=True),
    "random forest": Peer(lambda: RandomForestClassifier(random_state=0), numbers=True),
    "EBM": Peer(_ebm),
}
