"""An evaluation in plain words and tables of text, which the terminal and its report share."""

import numpy as np

from steelyard.errors import counted
from steelyard.knowledge import KnowledgeBase, printing
from steelyard.knowledge.spelling import format_percent, quote
from steelyard.report import figures
from steelyard.report.figures import (
    COMPARED,
    MEASURES,
    Cells,
    format_figure,
    format_limits,
    join_words,
)
from steelyard.study.evaluation import Evaluation


def describe(evaluation: Evaluation) -> str:
    """All that `steelyard evaluate` prints."""
    kb, error = evaluation.knowledge_base, evaluation.error
    parts = [[printing.heading(kb), describe_rows(evaluation), *printing.edit_lines(kb)]]
    if error is not None:
        parts += [
            ["Error on these rows, with 95% intervals"],
            printing.align(figures.figure_cells(error, kb)),
        ]
        parts.append([*figures.describe_details(error, kb), *describe_comparison(evaluation)])
        parts += map(
            printing.align,
            (figures.threshold_cells(error, kb), figures.risk_group_cells(error, kb)),
        )
    parts += [describe_drift(evaluation), printing.align(drift_cells(evaluation))]
    parts += [printing.align(cohort_cells(evaluation), 2), printing.align(group_cells(evaluation))]
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def describe_rows(evaluation: Evaluation) -> str:
    size = counted(evaluation.n_rows, "row")
    if round(evaluation.n_cases) != evaluation.n_rows:
        size += f", worth {counted(round(evaluation.n_cases), 'independent case')}"
    if evaluation.n_tested == evaluation.n_rows:
        return f"Evaluated on {size}."
    return f"Evaluated on {size}, of which {evaluation.n_tested:,} have an outcome."


def describe_comparison(evaluation: Evaluation) -> list[str]:
    if (gains := evaluation.comparison) is None or evaluation.error is None:
        return []
    told = []
    for at in (3, 0):
        heading, style = MEASURES[gains.index[at].removesuffix("_gain")]
        if not np.isnan(gains.iloc[at]):
            limits = gains.iloc[at : at + 3].to_numpy(float)
            told.append(f"{format_limits(limits, style and '+z.4f')} in {heading}")
    verdict = figures.verdicts(evaluation.error, evaluation.knowledge_base)
    return [*verdict, f"On the same rows, their gain is {join_words(told)}."] if told else verdict


def describe_drift(evaluation: Evaluation) -> list[str]:
    if evaluation.drift["psi"].isna().all():
        return [
            "Drift cannot be measured: the model has no rules, or no counts of its training rows."
        ]
    moved = list(map(quote, evaluation.alarms))
    if evaluation.risk_drift and evaluation.risk_drift.alarm:
        moved.append("the prediction itself")
    found = (
        f"The rows have drifted from training in {join_words(moved)}."
        if moved
        else "Nothing has clearly drifted from training."
    )
    return [found, "A PSI from 0.1 is moderate and from 0.25 large, if chance cannot explain it."]


def drift_cells(evaluation: Evaluation) -> Cells:
    table, risk = evaluation.drift.dropna(subset="psi"), evaluation.risk_drift
    lines = [
        [
            quote(str(row.Index)),
            f"{row.psi:.3f}",
            row.alarm,
            _share(row.unusual),
            _share(row.unknown),
        ]
        for row in table.itertuples()
    ]
    if lines and risk:
        lines.append(["(the prediction)", f"{risk.psi:.3f}", risk.alarm, "", ""])
    return [["column", "PSI", "drift", "unusual", "unknown"], *lines] if lines else []


def cohort_cells(evaluation: Evaluation) -> Cells:
    """The training rows beside the new ones."""
    kb, table = evaluation.knowledge_base, evaluation.cohorts
    observed = [name for name in ("training_observed", "new_observed") if table[name].notna().any()]
    lines = [
        [
            "factor",
            "value",
            "training cases",
            "new cases",
            *(f"{name.split('_')[0]} {_name_observed(kb)}" for name in observed),
        ]
    ]
    style = _share if kb.link.has_event else kb.link.format
    for (_, row), is_first in zip(table.iterrows(), ~table["factor"].duplicated(), strict=True):
        outcomes = ("" if np.isnan(row[name]) else style(row[name]) for name in observed)
        lines.append(
            [
                row["factor"] * is_first,
                row["value"],
                _share(row["training_share"]),
                _share(row["new_share"]),
                *outcomes,
            ]
        )
    return lines if len(lines) > 1 else []


def _name_observed(kb: KnowledgeBase) -> str:
    return "events" if kb.link.has_event else kb.link.noun


def _share(share: float) -> str:
    return format_percent(share) if 0 < share < 1 else f"{share:.0%}"


def group_cells(evaluation: Evaluation) -> Cells:
    """The main figures, and the worst drift, for each value of `by`."""
    if not evaluation.groups:
        return []
    outcome = evaluation.knowledge_base.link.outcome
    calibration = "bias" if "bias" in evaluation.figures.index else "calibration_ratio"
    measures = [m for m in (*COMPARED[outcome][:2], calibration) if m in evaluation.figures.index]
    verdict = ["against the other"] * (evaluation.comparison is not None)
    lines = [
        [
            quote(str(evaluation.by)),
            "rows",
            *(MEASURES[m].heading for m in measures),
            *verdict,
            "PSI of prediction",
            "drift in",
        ]
    ]
    for name, own in evaluation.groups.items():
        compared = ["" if own.comparison is None else own.comparison["verdict"] for _ in verdict]
        psi = f"{own.risk_drift.psi:.3f} {own.risk_drift.alarm}".strip() if own.risk_drift else ""
        found = (format_figure(own.figures, measure) for measure in measures)
        lines.append(
            [name, f"{own.n_rows:,}", *found, *compared, psi, ", ".join(map(quote, own.alarms))]
        )
    return lines
