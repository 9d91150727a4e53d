"""What a reviewer asks for: rows left out, missing values, and events for each parameter."""

from collections import Counter

import numpy as np

from steelyard.errors import counted
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.cautions import columns_judged_missing
from steelyard.knowledge.spelling import format_percent, quote
from steelyard.report.figures import Cells
from steelyard.study.evaluation import Evaluation
from steelyard.study.results import Study
from steelyard.tables.outcomes import OutcomeKind

_MOST_COLUMNS = 30
_NO_CASES = ("blank_rows", "repeated_headers", "comments", "footer")
_OF_TEST_ROWS = {
    "blank_target": "left out of the test: no outcome",
    "test_groups_shared": "left out of the test: their group is in training too",
    "test_copies": "left out of the test: copies of training rows",
}


def row_cells(source: Study | Evaluation) -> Cells:
    """Where every row went."""
    told = Counter[str]()
    for notice in source.notices:
        told[notice.code] += int(notice.facts.get("rows", 0))
    n_skipped = sum(told[code] for code in _NO_CASES)
    counts = {"skipped in reading: blank lines, comments, headers, totals": n_skipped}
    if isinstance(source, Study):
        counts |= _count_study_rows(source, told)
    else:
        n_untested = source.n_rows - source.n_tested
        counts["read, with a weight above zero"] = source.n_rows
        counts["left out of the error, but not of the drift: no outcome"] = n_untested
        counts["tested"] = source.n_tested
    return [["", "rows"], *([name, f"{n:,}"] for name, n in counts.items() if n > 0)]


def _count_study_rows(study: Study, told: Counter[str]) -> dict[str, int]:
    n_given, n_used = max(study.sample.n_input_rows, study.extent.n_rows), study.extent.n_rows
    # The training table is read first. Any later notice of blank outcomes is the test table's.
    n_first = next((int(n.facts["rows"]) for n in study.notices if n.code == "blank_target"), 0)
    n_blank = n_first if n_first <= n_given - n_used else 0
    is_split = study.settings.get("hold_back") is not None or "later" in study.settings
    rest = "held back for the test, or of zero weight" if is_split else "left out: zero weight"
    n_dropped = told["no_date"] + told["test_groups_shared"] * is_split
    told["blank_target"] -= n_blank
    return {
        "in the table": n_given,
        "left out: no outcome": n_blank,
        "left out: no date to split by": told["no_date"],
        **{reason: told[code] for code, reason in _OF_TEST_ROWS.items()},
        rest: n_given - n_blank - n_dropped - n_used,
        "learned from": n_used,
    }


def missing_handling(kb: KnowledgeBase) -> dict[str, str]:
    """What the model does with a missing value in each of its columns."""
    pairs = (pair for r in kb.rules for pair in zip(r.conditions, r.shares, strict=True))
    averaged = {condition.field.name for condition, share in pairs if share}
    return (
        dict.fromkeys((field.name for field in kb.fields), "meets no condition")
        | dict.fromkeys(averaged, "gets the average effect")
        | dict.fromkeys(columns_judged_missing(kb.rules), "has its own weight")
    )


def missing_cells(study: Study) -> Cells:
    """The columns with missing values: all of the model's, and the worst of the others."""
    sample, handling = study.sample, missing_handling(study.knowledge_base)
    usable = (column for column in sample.table if column.name not in sample.set_aside)
    counts = {column.name: n for column in usable if (n := int(column.is_missing.sum()))}
    names = sorted(counts, key=lambda name: (name not in handling, -counts[name]))
    n_shown, lines = max(_MOST_COLUMNS, sum(name in handling for name in names)), []
    for name in names[:n_shown]:
        missing = f"{counts[name]:,} ({format_percent(counts[name] / sample.n_rows)})"
        lines.append([quote(name), missing, handling.get(name, "is not used")])
    if rest := names[n_shown:]:
        missing = f"{counts[rest[0]]:,} at most"
        lines.append([counted(len(rest), "more column"), missing, "is not used"])
    of_sample = f" of a random {sample.n_rows:,}" if sample.n_rows < study.extent.n_rows else ""
    return [["column", f"rows missing{of_sample}", "a missing value"], *lines] if lines else []


def parameter_cells(kb: KnowledgeBase, n_set_aside: int = 0) -> Cells:
    """The evidence in the training rows, for each fitted weight and each candidate column."""
    if not kb.counts:
        return []
    outcome, n_fixed = kb.link.outcome, len(kb.recipe.fixed) if kb.recipe else 0
    has_few_events = outcome is OutcomeKind.COUNT and kb.counts[1] < kb.counts[0]
    if outcome is OutcomeKind.CLASSES:
        is_event = kb.link.has_event and np.argmin(kb.counts) == kb.event
        evidence, noun = min(kb.counts), "events" if is_event else "cases of the rarest class"
    elif outcome is OutcomeKind.TIME or has_few_events:
        evidence, noun = kb.counts[1], "events"
    else:
        evidence, noun = float(kb.link.cases(kb.counts)), "cases"
    n_fitted = (len(kb.rules) - n_fixed) * max(kb.link.n_weights - 1, 1)
    sizes = {
        "fitted weights, besides the baseline's": n_fitted,
        "candidate columns": len(kb.inputs) - n_set_aside,
    }
    lines = ([name, f"{n:,}", f"{evidence / n:,.1f}"] for name, n in sizes.items() if n > 0)
    return [[f"{evidence:,.0f} {noun} in training", "number", f"{noun} for each"], *lines]


def recipe_lines(kb: KnowledgeBase) -> dict[str, str]:
    """How a saved model was made, what binds its weights, and what was done to it since."""
    if (recipe := kb.recipe) is None:
        return {"Made by": "The model file does not say."}
    ways = {1: "only rises", -1: "only falls"}
    lines = {
        "Made by": ", in Steelyard ".join(filter(None, [recipe.learner, recipe.version])),
        "Monotone": "; ".join(
            f"the score {ways[way]} with {quote(c)}" for c, way in recipe.monotone
        ),
        "Fixed weights": "; ".join(recipe.fixed),
        "Special codes": "; ".join(recipe.special),
        "Edits": "; ".join(recipe.edits),
    }
    return {name: text or "none" for name, text in lines.items()}
