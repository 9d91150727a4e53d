"""Cards, reasons and consultations: `python -m benchmarks.exports PART FOLDER`.

The parts are cards, scorecards, scoring and speed.
"""

import sys
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.protocol import best_seconds, folds, print_table, read_tables
from steelyard import KexClassifier, Notice, RuleClassifier
from steelyard.consult import Consultation
from steelyard.export import points_card, scorecard, to_pmml, to_python

CONSULTED_ROWS = 20
LENDING = {"credit-a": "-", "credit-g": "bad", "adult": "<=50K"}  # each with its event
LARGE_BASES = {"kr-vs-kp": 3, "splice": 2}


def questions_asked(kb, row):
    case = Consultation(kb)
    while field := case.next_question():
        case.answer(field.name, row[field.name])
    return case.n_replies


def cards(folder):
    """Ten rules fitted on four fifths of each table; the card and consultations on the rest."""
    for name, X, y in read_tables(folder):
        train, test = folds(y)[0]
        kb = RuleClassifier(n_rules=10).fit(X.iloc[train], y.iloc[train]).knowledge_base_
        row = {"table": name, "classes": len(kb.classes)}
        for label, max_points in (("", None), (" at 50", 50)):
            card = points_card(kb, max_points).measured(X.iloc[test], y.iloc[test])
            change = card.cost.measures["card"] - card.cost.measures["rules"]
            row[f"lines{label}"] = len(card.points())
            row |= {f"{key}{label}": round(change[key], 4) for key in ("AUC", "accuracy")}
        cases = test[np.linspace(0, len(test) - 1, CONSULTED_ROWS).astype(int)]
        asked = np.mean([questions_asked(kb, X.iloc[at]) for at in cases])
        yield row | {"columns": len(kb.fields), "questions": asked}


def lending_models(folder):
    """The default learner on four fifths of each table, with the other rows."""
    for name, X, y in read_tables(folder):
        if name in LENDING:
            train, test = folds(y)[0]
            model = RuleClassifier(event=LENDING[name]).fit(X.iloc[train], y.iloc[train])
            yield name, model.knowledge_base_, X.iloc[test], y.iloc[test]


def scorecards(folder):
    """Errors are in points, at 20 to double the odds."""
    for name, kb, X, y in lending_models(folder):
        card = scorecard(kb).measured(X, y)
        gini, cost = card.cost.measures.loc["Gini"], card.cost
        errors = {"mean": cost.mean_error, "most": cost.largest_error, "bound": card.largest_error}
        yield {
            "table": name,
            "printed lines": len(str(card).splitlines()),
            **{key: round(error / -card.unit, 1) for key, error in errors.items()},
            "change in Gini": round(gini["card"] - gini["rules"], 4),
        }


def scoring(folder):
    """Seconds of CPU time for a million rows, drawn with replacement; the best of three."""
    for name, kb, X, _ in lending_models(folder):
        X, row = X.sample(1_000_000, replace=True, random_state=0), {"table": name}
        for job in (kb.predict_proba, scorecard(kb).score, kb.reasons):
            times = timeit.repeat(partial(job, X), timer=time.process_time, number=1, repeat=3)
            row[job.__name__] = round(min(times), 2)
        yield row


def speed(folder):
    """Seconds, for bases of thousands of rules."""
    for name, X, y in read_tables(folder):
        if name in LARGE_BASES:
            kb = KexClassifier(max_length=LARGE_BASES[name], alpha=0.05).fit(X, y).knowledge_base_
            jobs = {
                "sql": lambda kb: kb.to_sql("data"),
                "pmml": to_pmml,
                "python": to_python,
                "points": lambda kb: str(points_card(kb)),
                "first question": lambda kb: Consultation(kb).next_question(),
            }
            times = {key: best_seconds(partial(job, kb), 2, False) for key, job in jobs.items()}
            yield {"table": name, "rules": len(kb.rules), **times}


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    part, folder = sys.argv[1:]
    parts = {job.__name__: job for job in (cards, scorecards, scoring, speed)}
    print_table(list(parts[part](Path(folder))))
