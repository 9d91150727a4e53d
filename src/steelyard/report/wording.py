"""A study in plain words and tables of text, which the terminal and the report share."""

from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import counted
from steelyard.knowledge import Gap, KnowledgeBase, printing
from steelyard.knowledge.factor_text import FactorTables, factor_tables, title_of
from steelyard.knowledge.spelling import format_percent, quote
from steelyard.study.assessment import MAJORITY, SINGLE, Assessment
from steelyard.study.results import Study

Cells = list[list[str]]

# Each measure's heading and format.
MEASURES = {
    "auc": ("AUC", ".3f"),
    "log_loss": ("log loss", ".3f"),
    "accuracy": ("accuracy", ".1%"),
    "cost": ("cost per case", "z.3f"),
    "sensitivity": ("sensitivity", ".1%"),
    "specificity": ("specificity", ".1%"),
    "calibration_slope": ("calibration slope", "z.2f"),
    "calibration_ratio": ("observed / predicted events", ".2f"),
}
_COMPARED = ("auc", "log_loss", "accuracy", "cost")
_VERDICTS = {
    "better": "The rules beat {}.",
    "unclear": "The rules do not clearly beat {}.",
    "worse": "The rules do worse than {}.",
}
_MOST_CLASSES_NAMED = 8


def describe(study: Study, list_rules: bool = False) -> str:
    """All that `steelyard fit` prints."""
    kb = study.knowledge_base
    by_factor = kb.is_shown_by_factor and not list_rules
    if by_factor:
        tables = study_factors(study)
        paragraphs, legend = tables.paragraphs, tables.legend
    else:
        paragraphs, legend = [printing.align(rule_cells(study))], printing.legend(kb)
    parts = [
        [printing.heading(kb), describe_cases(study)],
        *paragraphs,
        [*legend, *describe_decision(kb), *describe_stability(study, by_factor)],
    ]
    if study.intervals is not None:
        cells = factor_interval_cells(study) if by_factor else interval_cells(study)
        parts += [[describe_intervals(study)], printing.align(cells, 1 + by_factor)]
    for assessment in study.assessments:
        parts.append([f"{describe_method(study, assessment)}, with 95% intervals"])
        parts.append(printing.align(figure_cells(assessment)))
        parts.append([*describe_details(study, assessment), *verdicts(assessment)])
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def describe_cases(study: Study) -> str:
    kb, (n_rows, n_groups, totals) = study.knowledge_base, study.extent
    size = counted(n_rows, "row")
    if n_groups:
        size += f" in {counted(n_groups, 'group')}"
    if (n_cases := round(totals.sum())) != n_rows:
        lead = " that stand for" if study.sample.weight_kind == "frequency" else ", worth"
        size += f"{lead} {counted(n_cases, 'case')}" + " of equal weight" * (
            lead == ", worth" and not n_groups
        )
    largest = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES_NAMED])
    names = printing.name_classes(kb, "with {target} = {name}")
    shares = [
        f"{totals[k]:,.0f} {names[k]} ({format_percent(totals[k] / totals.sum())})" for k in largest
    ]
    if rest := len(totals) - len(largest):
        shares.append(counted(rest, "smaller class", "smaller classes"))
    return f"Learned from {size}: {', '.join(shares)}."


def rule_cells(study: Study) -> Cells:
    """The printed rules, with the rows and events that each covers, and its stability."""
    kb, table = study.knowledge_base, study.rules
    columns = {"rows": [f"{n:,.0f}" for n in table["rows"]]}
    if kb.link.ratio:
        event = kb.class_names[kb.event]
        columns["events"] = [f"{n:,.0f}" for n in table[f"rows_{event}"]]
    if study.times_found is not None and kb.rules:
        columns["stability"] = ["", *(f"{n}/{study.n_refits}" for n in study.times_found)]
    added = zip(*([name, *cells] for name, cells in columns.items()), strict=True)
    return [[*a, *b] for a, b in zip(printing.printed_table(kb), added, strict=True)]


def study_factors(study: Study) -> FactorTables:
    kb, found = study.knowledge_base, study.times_factors_found
    pairs = () if found is None else zip(kb.all_factors, found, strict=True)
    return factor_tables(kb, kb.all_factors, {f.name: f"{n}/{study.n_refits}" for f, n in pairs})


def describe_stability(study: Study, by_factor: bool = False) -> list[str]:
    if not study.knowledge_base.rules:
        return ["There are no rules: every case gets the base rule's probabilities."]
    if study.times_found is None:
        return []
    fits, what = counted(study.n_refits, "fit"), "factor" if by_factor else "rule"
    return [f"Stability: of {fits} on overlapping samples, how many found much the same {what}."]


def decision_steps(kb: KnowledgeBase) -> list[tuple[float, str]]:
    """For two classes, each action that is taken, with the risk above which it is."""
    losses = kb.stakes
    without, with_event = np.array(losses.matrix)[:, [1 - kb.event, kb.event]].T
    slopes = with_event - without
    with np.errstate(all="ignore"):
        crossings = (without - without[:, None]) / (slopes[:, None] - slopes)
    edges = np.unique(np.r_[0, crossings[(crossings > 0) & (crossings < 1)], 1].round(12))
    chosen = (without + slopes * (edges[:-1, None] + edges[1:, None]) / 2).argmin(axis=1)
    changes = np.flatnonzero(np.diff(chosen, prepend=-1))
    return [(edges[n], quote(str(losses.actions[chosen[n]]))) for n in changes]


def name_decision(kb: KnowledgeBase) -> str:
    """The decision to which accuracy, cost, sensitivity and specificity belong."""
    if not kb.link.ratio:
        return "on the action of least cost" if kb.losses else "on the likeliest class"
    (_, first), *steps = decision_steps(kb)
    above = [f"{name} when the risk is above {_format_risk(risk)}" for risk, name in steps]
    return join_words(above) if above else f"{first} at any risk"


def _format_risk(risk: float) -> str:
    return f"{risk:.1%}" if risk >= 0.01 else f"{100 * risk:.2g}%"


def describe_decision(kb: KnowledgeBase) -> list[str]:
    return [f"So decide {name_decision(kb)}."] if kb.losses and kb.link.ratio else []


def describe_intervals(study: Study) -> str:
    rows = counted(round(study.assessments[0].n_rows), "case")
    return f"The weights, estimated again on {rows} that the search never saw"


def interval_cells(study: Study) -> Cells:
    kb, table = study.knowledge_base, study.intervals
    assert table is not None
    texts = [printing.BASE_RULE, *map(str, kb.rules)]
    lines = [["", *_interval_header(kb)]]
    for row in table.itertuples():
        text = texts[row.position] if row.of == table["of"][0] else ""
        lines.append([text, *_describe_interval(kb, row, is_base=not row.position)])
    return lines


def factor_interval_cells(study: Study) -> Cells:
    """Each line against its factor's first. A slope is judged at its end.

    An average effect is no finding about unknown values, so only a rule on them has an interval.
    """
    kb, table = study.knowledge_base, study.factor_intervals
    assert table is not None
    rows, lines = table.itertuples(), [["factor", "value", *_interval_header(kb)]]
    for factor in kb.all_factors:
        title = title_of(kb, factor)
        has_gap = any(isinstance(kb.rules[at].conditions[0], Gap) for at in factor.positions)
        for line, after in zip_longest(factor.lines, factor.lines[1:]):
            value = line.ending if line.slopes else line.value
            is_repeat = line.slopes and after.counts.sum() and np.array_equal(line.end, after.end)
            is_told = line.counts.sum() and not np.array_equal(line.end, factor.lines[0].start)
            is_average = factor.field and after is None and not has_gap
            for row in islice(rows, len(kb.link.scored)):
                if is_told and not is_repeat and not is_average:
                    lines.append([title, value * bool(factor.field), *_describe_interval(kb, row)])
                    title = value = ""
    return lines


def _interval_header(kb: KnowledgeBase) -> list[str]:
    return ["weight (95% interval)", "odds ratio (95% interval)" if kb.link.ratio else "class", "p"]


def _describe_interval(kb: KnowledgeBase, row: Any, is_base: bool = False) -> list[str]:
    name = "" if kb.link.ratio else quote(row.of.removeprefix("weight_"))
    if np.isnan(row.estimate):
        return ["these rows cannot tell", name, ""]
    limits = np.array([row.estimate, row.low, row.high])
    p_value = "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
    told = [name, ""] if is_base else [name or _format_ratios(limits), p_value]
    return [_format_limits(limits, "+z.2f"), *told]


def _format_ratios(log_odds: np.ndarray) -> str:
    ratios = np.exp(log_odds.clip(max=700))
    texts = (f"{r:.2g}" if r < 1 else f"{r:.1f}" if r < 100 else f"{r:,.0f}" for r in ratios)
    return "{} ({} to {})".format(*texts)


def describe_method(study: Study, assessment: Assessment) -> str:
    rows = counted(round(assessment.n_rows), "case")
    whole = ", groups kept whole" if study.extent.n_groups else ""
    folds = f"{assessment.n_folds}-fold cross-validation"
    if assessment.n_repeats > 1:
        whole = f", repeated {assessment.n_repeats} times{whole}"
    return {
        "folds": f"Error by {folds} of the whole procedure{whole}",
        "split": f"Error of the whole procedure on one held-out split of {rows}{whole}",
        "test": f"Error on {rows} of the test table",
        "held back": f"Error on {rows} that were held back{whole}",
    }[assessment.kind]


def figure_cells(assessment: Assessment) -> Cells:
    """A line for the rules and for each baseline."""
    measures = [name for name in _COMPARED if name in assessment.of().index]
    lines = [["", *(MEASURES[name][0] for name in measures)]]
    for model in assessment.models:
        label = f"{model} ({quote(str(assessment.best_column))})" if model == SINGLE else model
        lines.append([label, *(format_figure(assessment.of(model), name) for name in measures)])
    return lines


def decision_cells(assessment: Assessment) -> Cells:
    """The tested cases, by what the rules decided and by their true class."""
    table = assessment.decisions
    lines = [
        [f"rules say {action}", *(f"{n:,.0f}" for n in row)] for action, *row in table.itertuples()
    ]
    return [["", *(f"truly {name}" for name in table.columns)], *lines]


def format_figure(figures: pd.DataFrame, measure: str) -> str:
    if measure not in figures.index:
        return ""
    return _format_limits(figures.loc[measure].to_numpy(), MEASURES[measure][1])


def _format_limits(limits: np.ndarray, style: str) -> str:
    estimate, low, high = (format(value, style) for value in limits)
    return estimate if np.isnan(limits).any() or low == high else f"{estimate} ({low} to {high})"


def describe_details(study: Study, assessment: Assessment) -> list[str]:
    """The rules' decisions and calibration."""
    own, kb, lines = assessment.of(), study.knowledge_base, []
    figures = "Accuracy and cost are those" if kb.losses else "Accuracy is that"
    if kb.losses or kb.link.ratio:
        lines.append(f"{figures} of deciding {name_decision(kb)}.")
    for lead, measures in (
        ("For that decision", ("sensitivity", "specificity")),
        ("Calibration, where 1 is ideal", ("calibration_slope", "calibration_ratio")),
    ):
        known = [f"{MEASURES[m][0]} {format_figure(own, m)}" for m in measures if m in own.index]
        if known:
            lines.append(f"{lead}: {', '.join(known).removeprefix('calibration ')}.")
    return lines


def verdicts(assessment: Assessment) -> list[str]:
    """A sentence for each outcome of the comparisons, the bad news first."""
    found, lines = assessment.comparisons["verdict"], []
    if found.get(MAJORITY, "better") != "better":
        lines.append("Do not rely on these rules: they were not shown to beat guessing.")
    for verdict in reversed(_VERDICTS):
        if names := found.index[found == verdict].tolist():
            phrases = [f"the {name}" if name in (MAJORITY, SINGLE) else name for name in names]
            joined = join_words(phrases, "or" if verdict == "unclear" else "and")
            lines.append(_VERDICTS[verdict].format(joined))
    return lines


def join_words(words: list[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
