"""A study in plain words and tables of text, which the terminal and the report share."""

from itertools import islice, zip_longest
from typing import Any

import numpy as np

from steelyard.errors import counted
from steelyard.knowledge import Gap, KnowledgeBase, printing
from steelyard.knowledge.factor_text import FactorTables, factor_tables, format_counts, title_of
from steelyard.knowledge.spelling import format_percent, quote
from steelyard.report._blocks import Block, TextTable, as_html, as_text
from steelyard.report.figures import (
    Cells,
    describe_decision,
    describe_details,
    figure_cells,
    format_limits,
    join_words,
    risk_group_cells,
    verdict,
)
from steelyard.study.assessment import Assessment
from steelyard.study.results import Study
from steelyard.tables.outcomes import OutcomeKind

_MOST_CLASSES_NAMED = 8


def describe(study: Study, list_rules: bool = False) -> str:
    """All that `steelyard fit` prints."""
    return as_text(_blocks(study, list_rules))


def describe_html(study: Study) -> str:
    """The same, for a notebook."""
    return as_html(_blocks(study, False))


def _blocks(study: Study, list_rules: bool) -> list[Block]:
    kb = study.knowledge_base
    parts: list[Block] = [[printing.heading(kb), describe_cases(study)]]
    if by_factor := kb.is_shown_by_factor and not list_rules:
        reference, columns, joint, steps, legend = study_factors(study)
        parts += [[reference], TextTable(columns, 2), TextTable(joint), TextTable(steps)]
    else:
        parts += [TextTable(rule_cells(study)), TextTable(printing.step_table(kb))]
        legend = printing.legend(kb)
    stability = describe_stability(study, by_factor)
    parts.append([*legend, *describe_decision(kb), *stability, *describe_proportionality(study)])
    if study.intervals is not None:
        cells = factor_interval_cells(study) if by_factor else interval_cells(study)
        parts += [[describe_intervals(study)], TextTable(cells, 1 + by_factor)]
    for assessment in study.assessments:
        parts.append([f"{describe_method(study, assessment)}, with 95% intervals"])
        parts += [TextTable(figure_cells(assessment, kb)), describe_details(assessment, kb)]
        if assessment is study.error:
            parts.append(TextTable(risk_group_cells(assessment, kb)))
    return [*parts, verdict(study.error, kb) if study.error else []]


def describe_cases(study: Study) -> str:
    kb, (n_rows, n_groups, totals) = study.knowledge_base, study.extent
    size = counted(n_rows, "row")
    if n_groups:
        size += f" in {counted(n_groups, 'group')}"
    if (n_cases := round(totals.sum())) != n_rows:
        cases = counted(n_cases, "case")
        if study.sample.weight_kind == "frequency":
            size += f" that stand for {cases}"
        else:
            size += f", worth {cases}" if n_groups else f", worth {cases} of equal weight"
    return f"Learned from {size}: {describe_outcomes(kb)}."


def describe_outcomes(kb: KnowledgeBase) -> str:
    """Of the rows that the weights were fitted to."""
    totals, link = np.array(kb.counts), kb.link
    if link.outcome is OutcomeKind.NUMBER:
        return f"mean {format_counts(link, totals)[1] or 'withheld'}"
    if link.outcome is OutcomeKind.COUNT:
        return counted(round(totals[1]), "event")
    if link.outcome is OutcomeKind.TIME:
        event = f"{quote(kb.target)} = {quote(kb.class_names[1])}"
        return f"{totals[1]:,.0f} with {event} and {totals[0]:,.0f} censored"
    largest = np.sort(np.argsort(-totals, kind="stable")[:_MOST_CLASSES_NAMED])
    names = printing.name_classes(kb, "with {target} = {name}")
    shares = [
        f"{totals[k]:,.0f} {names[k]} ({format_percent(totals[k] / totals.sum())})" for k in largest
    ]
    if rest := len(totals) - len(largest):
        shares.append(counted(rest, "smaller class", "smaller classes"))
    return ", ".join(shares)


def rule_cells(study: Study) -> Cells:
    """The printed rules, with the rows and events that each covers, and its stability."""
    kb = study.knowledge_base
    counts = [format_counts(kb.link, own) for own in (kb.counts, *(r.counts for r in kb.rules))]
    names = filter(None, ["rows", kb.link.observed_name])
    columns = dict(zip(names, map(list, zip(*counts, strict=True)), strict=True))
    if study.times_found is not None and kb.rules:
        columns["stability"] = ["", *(f"{n}/{study.n_refits}" for n in study.times_found)]
    added = zip(*([name, *cells] for name, cells in columns.items()), strict=True)
    return [[*a, *b] for a, b in zip(printing.printed_table(kb), added, strict=True)]


def study_factors(study: Study) -> FactorTables:
    kb, found = study.knowledge_base, study.times_factors_found
    pairs = () if found is None else zip(kb.all_factors, found, strict=True)
    return factor_tables(kb, kb.all_factors, {f.name: f"{n}/{study.n_refits}" for f, n in pairs})


def describe_stability(study: Study, by_factor: bool = False) -> list[str]:
    if not (kb := study.knowledge_base).rules:
        predicted = "probabilities" if kb.link.outcome.has_levels else kb.link.noun
        return [f"There are no rules: every case gets the base rule's {predicted}."]
    if study.times_found is None:
        return []
    fits, what = counted(study.n_refits, "fit"), "factor" if by_factor else "rule"
    return [f"Stability: of {fits} on overlapping samples, how many found much the same {what}."]


def describe_intervals(study: Study) -> str:
    rows = counted(round(study.assessments[0].n_rows), "case")
    return f"The weights, estimated again on {rows} that the search never saw"


def interval_cells(study: Study) -> Cells:
    kb, table = study.knowledge_base, study.intervals
    assert table is not None
    texts = [printing.BASE_RULE, *map(str, kb.rules)]
    lines = [["", *_interval_header(kb)]]
    for row in islice(table.itertuples(), bool(kb.link.steps), None):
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
            value = (line.ending if line.slopes else line.value) if factor.field else ""
            is_repeat = line.slopes and after.cases and np.array_equal(line.end, after.end)
            is_told = line.cases and not np.array_equal(line.end, factor.lines[0].start)
            is_average = factor.field and after is None and not has_gap
            for row in islice(rows, len(kb.link.scored)):
                if is_told and not is_repeat and not is_average:
                    lines.append([title, value, *_describe_interval(kb, row)])
                    title = value = ""
    return lines


def _interval_header(kb: KnowledgeBase) -> list[str]:
    ratio = [f"{kb.link.ratio} ratio (95% interval)"] if kb.link.ratio else []
    return ["weight (95% interval)", *(ratio if kb.link.has_one_score else ["class"]), "p"]


def _describe_interval(kb: KnowledgeBase, row: Any, is_base: bool = False) -> list[str]:
    name = "" if kb.link.has_one_score else quote(row.of.removeprefix("weight_"))
    limits, n_middle = np.array([row.estimate, row.low, row.high]), len(_interval_header(kb)) - 2
    if np.isnan(row.estimate):
        return ["these rows cannot tell", *[name] * n_middle, ""]
    weight = format_limits(limits, f"+z,.{printing.fewest_decimals(kb.link, lambda _: 0.0)}f")
    ratios, p_value = ("", "") if is_base else (_format_ratios(limits), _format_p(row.p_value))
    return [weight, *[name or ratios] * n_middle, p_value]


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
        "later": f"Error on {rows} with {study.settings.get('later')}, which were held back",
        "held back": f"Error on {rows} that were held back{whole}",
    }[assessment.kind]


def describe_proportionality(study: Study) -> list[str]:
    if (table := study.proportionality) is None:
        return []
    p_value = _format_p(table["p_value"].iloc[-1])
    changing = [f"that of {name} {trend}" for name, trend in table["trend"].items() if trend]
    sign = "" if p_value.startswith("<") else "= "
    lead = f"Proportional hazards, for all factors together: p {sign}{p_value}."
    if changing:
        return [lead, f"The hazard ratios are averages over time, and {join_words(changing)}."]
    return [lead, "No one factor's hazard ratio clearly changes with time."]


def proportionality_cells(study: Study) -> Cells:
    if (table := study.proportionality) is None:
        return []
    lines = (
        [str(name), f"{statistic:.1f}", _format_p(p_value), trend]
        for name, statistic, p_value, trend in table.itertuples()
    )
    return [["factor", "chi-square", "p", "with time, its ratio"], *lines]


def _format_p(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
