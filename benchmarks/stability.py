"""How alike the rules of different folds are: `python -m benchmarks.stability FOLDER`.

Each fold's model is a list of terms, evaluated on the whole table. Two terms match if their
correlation is 0.9 or more in size. "terms" is the share of one fold's terms that another fold
matches, and "by weight" weighs each by the spread of its contribution to the log-odds.
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.peers import encoder, risk_score, rule_fit
from benchmarks.protocol import folds, print_table, read_tables, silence_warnings
from steelyard import RuleClassifier

_MATCH = 0.9


def _ours(X: pd.DataFrame, y: np.ndarray, train: np.ndarray, **settings: int) -> np.ndarray:
    kb = RuleClassifier(n_jobs=1, **settings).fit(X.iloc[train], y[train]).knowledge_base_
    table = kb.conform(X)
    return np.reshape([r.degree(table) * r.weights[1] for r in kb.rules], (-1, len(X)))


def _our_factors(X: pd.DataFrame, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    kb = RuleClassifier(n_jobs=1).fit(X.iloc[train], y[train]).knowledge_base_
    table = kb.conform(X)
    return np.reshape([factor.contributions(kb, table) for factor in kb.all_factors], (-1, len(X)))


def _risk_score(X: pd.DataFrame, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    model = risk_score().fit(X.iloc[train], y[train])
    used = np.flatnonzero(model.coef_)
    return (model.binarizer_.transform(X, used) * model.coef_[used] * model.scale_).T


def _rule_fit(X: pd.DataFrame, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    numbers = encoder().fit(X.iloc[train]).transform(X)
    model = rule_fit().fit(numbers[train], y[train])
    rules = model.rules_without_feature_names_
    crisp = model.transform(numbers, [str(rule) for rule in rules]) * [
        rule.args[0] for rule in rules
    ]
    linear = model.friedscale.scale(numbers) * model.coef[: numbers.shape[1]]
    return np.column_stack([linear, crisp]).T


# Each gives the terms' contributions to the log-odds, shape (terms, rows).
MODELS = {
    "Steelyard": _ours,
    "Steelyard, by factor": _our_factors,
    "Steelyard, max_conditions=10": lambda *data: _ours(*data, max_conditions=10),
    "FastRiskScore, k=10": _risk_score,
    "RuleFit": _rule_fit,
}


def agreement(one: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    if not len(one) or not len(other):
        return 0.0, 0.0
    matched = np.abs(np.corrcoef(one, other)[: len(one), len(one) :]).max(axis=1) >= _MATCH
    return matched.mean(), np.average(matched, weights=one.std(axis=1))


def measure(name: str, folder: Path) -> dict[str, object]:
    by_table = []
    for _, X, labels in read_tables(folder):
        classes, y = np.unique(labels, return_inverse=True)
        if len(classes) == 2:
            fits = [MODELS[name](X, y, train) for train, _ in folds(labels)]
            varying = [terms[terms.std(axis=1) > 0] for terms in fits]
            by_table.append(
                np.mean([agreement(*pair) for pair in permutations(varying, 2)], axis=0)
            )
    return {
        "model": name,
        **dict(zip(["terms", "by weight"], np.mean(by_table, axis=0), strict=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    silence_warnings()
    with threadpool_limits(1):
        print_table([measure(name, arguments.folder) for name in arguments.models])


if __name__ == "__main__":
    main()
