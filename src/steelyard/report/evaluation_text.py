"""An evaluation in plain words and tables of text, which the terminal and its report share."""

import numpy as np

from steelyard.errors import counted
from steelyard.knowledge import printing
from steelyard.knowledge.spelling import format_percent, quote
from steelyard.report import figures
from steelyard.report._blocks import Block, TextTable, as_html, as_text
from steelyard.report.figures import (
    COMPARED,
    MEASURES,
    Cells,
    format_figure,
    format_limits,
    join_words,
)
from steelyard.study.evaluation import Evaluation

# Figures with their value for a guess, and for a model that is right on average.
_OF_GUESSING = {
    "concordance": 0.5,
    "rps_skill": 0,
    "auc": 0.5,
    "r_squared": 0,
    "deviance_explained": 0,
}
_OF_NO_BIAS = {"calibration_ratio": 1, "bias": 0}


def describe(evaluation: Evaluation) -> str:
    """All that `steelyard evaluate` prints."""
    return as_text(_blocks(evaluation))


def describe_html(evaluation: Evaluation) -> str:
    """The same, for a notebook."""
    return as_html(_blocks(evaluation))


def _blocks(evaluation: Evaluation) -> list[Block]:
    kb, error = evaluation.knowledge_base, evaluation.error
    opening = [printing.heading(kb), describe_rows(evaluation), *printing.edit_lines(kb)]
    parts: list[Block] = [opening]
    if error is not None:
        parts += [
            ["Error on these rows, with 95% intervals"],
            TextTable(figures.figure_cells(error, kb)),
            figures.describe_details(error, kb),
            verdict(evaluation),
            TextTable(figures.threshold_cells(error, kb)),
            TextTable(figures.risk_group_cells(error, kb)),
        ]
    parts += [describe_drift(evaluation), TextTable(drift_cells(evaluation))]
    return [*parts, TextTable(cohort_cells(evaluation), 2), TextTable(group_cells(evaluation))]


def verdict(evaluation: Evaluation) -> list[str]:
    """Whether the model beats guessing, is calibrated, and beats the other model."""
    own, lines = evaluation.figures.dropna(), []

    def cite(measure: str) -> str:
        return f"{MEASURES[measure].heading} is {format_figure(own, measure)}"

    if measure := next((m for m in _OF_GUESSING if m in own.index), None):
        is_better = own.loc[measure, "low"] > _OF_GUESSING[measure]
        found = "does better" if is_better else "was not shown to do better"
        lines.append(f"The model {found} than guessing: its {cite(measure)}.")
    if measure := next((m for m in _OF_NO_BIAS if m in own.index), None):
        _, low, high = own.loc[measure] - _OF_NO_BIAS[measure]
        way = "high" if (low > 0) == (measure == "bias") else "low"
        found = f"too {way}, so consider recalibrating" if low * high > 0 else "not clearly off"
        lines.append(f"On average its predictions are {found}: {cite(measure)}.")
    if (measure := "calibration_slope") in own.index:
        _, low, high = own.loc[measure] - 1
        if low * high > 0:
            way = "close together" if low > 0 else "extreme"
            lines.append(f"Its predictions are too {way}: {cite(measure)}.")
    comparison = " ".join(describe_comparison(evaluation))
    return [*lines, comparison] if comparison else lines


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
    for at in (3, 0):  # the deciding measure's three limits, and then the second's
        heading, style = MEASURES[gains.index[at].removesuffix("_gain")]
        if not np.isnan(gains.iloc[at]):
            limits = gains.iloc[at : at + 3].to_numpy(float)
            told.append(f"{format_limits(limits, '+z.4f' if style else '')} in {heading}")
    lines = figures.verdict(evaluation.error, evaluation.knowledge_base)
    return [*lines, f"On the same rows, their gain is {join_words(told)}."] if told else lines


def describe_drift(evaluation: Evaluation) -> list[str]:
    if evaluation.drift["psi"].isna().all():
        return [
            "Drift cannot be measured: the model has no rules, or no counts of its training rows."
        ]
    moved = list(map(quote, evaluation.alarms))
    if evaluation.risk_drift and evaluation.risk_drift.alarm:
        moved.append("the prediction itself")
    found = "Nothing has clearly drifted from training."
    if moved:
        found = f"The rows have drifted from training in {join_words(moved)}."
    return [found, "A PSI from 0.1 is moderate and from 0.25 large, if chance cannot explain it."]


def drift_cells(evaluation: Evaluation) -> Cells:
    table, risk = evaluation.drift.dropna(subset="psi"), evaluation.risk_drift
    lines = [
        [quote(str(name)), f"{psi:.3f}", alarm, _share(unusual), _share(unknown)]
        for name, psi, _, alarm, unusual, unknown in table.itertuples()
    ]
    if lines and risk:
        lines.append(["(the prediction)", f"{risk.psi:.3f}", risk.alarm, "", ""])
    return [["column", "PSI", "drift", "unusual", "unknown"], *lines] if lines else []


def cohort_cells(evaluation: Evaluation) -> Cells:
    """The training rows beside the new ones."""
    kb, table = evaluation.knowledge_base, evaluation.cohorts
    observed = [side for side in ("training", "new") if table[f"{side}_observed"].notna().any()]
    noun, style = ("events", _share) if kb.link.has_event else (kb.link.noun, kb.link.format)
    lines = [["factor", "value", "training cases", "new cases", *(f"{s} {noun}" for s in observed)]]
    for (_, row), is_later in zip(table.iterrows(), table["factor"].duplicated(), strict=True):
        shares = _share(row["training_share"]), _share(row["new_share"])
        values = (row[f"{side}_observed"] for side in observed)
        outcomes = ("" if np.isnan(value) else style(value) for value in values)
        lines.append(["" if is_later else row["factor"], row["value"], *shares, *outcomes])
    return lines if len(lines) > 1 else []


def _share(share: float) -> str:
    return format_percent(share) if 0 < share < 1 else f"{share:.0%}"


def group_cells(evaluation: Evaluation) -> Cells:
    """The main figures, and the worst drift, for each value of `by`."""
    if not evaluation.groups:
        return []
    outcome = evaluation.knowledge_base.link.outcome
    calibration = "bias" if "bias" in evaluation.figures.index else "calibration_ratio"
    measures = [m for m in (*COMPARED[outcome][:2], calibration) if m in evaluation.figures.index]
    against = [] if evaluation.comparison is None else ["against the other"]
    headings = [*(MEASURES[m].heading for m in measures), *against]
    lines = [[quote(str(evaluation.by)), "rows", *headings, "PSI of prediction", "drift in"]]
    for name, own in evaluation.groups.items():
        compared = ["" if own.comparison is None else own.comparison["verdict"] for _ in against]
        psi = f"{own.risk_drift.psi:.3f} {own.risk_drift.alarm}".strip() if own.risk_drift else ""
        found = (format_figure(own.figures, measure) for measure in measures)
        drifted = ", ".join(map(quote, own.alarms))
        lines.append([name, f"{own.n_rows:,}", *found, *compared, psi, drifted])
    return lines
