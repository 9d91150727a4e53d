"""A study or an evaluation as one HTML file, which loads nothing and holds no rows."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import Any

import jinja2

from steelyard import progress
from steelyard.errors import Note
from steelyard.files import PathLike, check_outputs, write_text
from steelyard.knowledge import printing
from steelyard.knowledge.factor_text import factor_tables
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.report import (
    _bars,
    _costs,
    _measures,
    _review,
    _summary,
    _tables,
    error,
    evaluation_text,
    figures,
    rules,
    study_text,
)
from steelyard.report._form import form_model
from steelyard.report._redaction import levels_of_model, levels_of_rows, redacted_notices
from steelyard.report._svg import NARROW, Plot, inline_plot
from steelyard.study.evaluation import Evaluation
from steelyard.study.results import Study

MOST_FACTORS = 48


def write_report(
    source: error.Tested, path: PathLike, title: str | None = None, command: str | None = None
) -> None:
    check_outputs([path])
    write_text(path, render_report(source, title, command))


def render_report(
    source: error.Tested, title: str | None = None, command: str | None = None
) -> str:
    """The page's text. `command` is shown as the way to repeat the study or evaluation."""
    if isinstance(source, Study):
        return render("study.html", command=command, **_study_context(source, title))
    return render("evaluation.html", command=command, **_evaluation_context(source, title))


def _study_context(study: Study, title: str | None) -> dict[str, Any]:
    notices = [*study.notices, *study.ranking.attrs["notes"]]
    context = _shared_context(study, levels_of_rows(study.sample), notices)
    if error.has_sizes(study):
        context["plots"]["size"] = inline_plot(partial(error.plot_size, study), "size", height=150)
    return context | {
        "title": title or f"Rules for {study.knowledge_base.target}",
        "study": study,
        "factors": _factor_plots(study),
        "fewest_cases": FEWEST_CASES,
        "repeats": [group.index.tolist() for _, group in study.ranking.groupby("group")],
    }


def _evaluation_context(evaluation: Evaluation, title: str | None) -> dict[str, Any]:
    kb = evaluation.knowledge_base
    context = _shared_context(evaluation, levels_of_model(kb), evaluation.notices)
    if evaluation.groups:
        draw = partial(error.plot_groups, evaluation)
        context["plots"]["groups"] = inline_plot(draw, "groups", height=100)
    return context | {
        "title": title or f"Evaluation of the rules for {kb.target}",
        "evaluation": evaluation,
        "by_factor": factor_tables(kb, kb.all_factors) if kb.is_shown_by_factor else None,
    }


def _shared_context(
    source: error.Tested, common: Mapping[str, list[str]], notices: Iterable[Note]
) -> dict[str, Any]:
    """`common` has the levels of each column that may be named."""
    kb = source.knowledge_base
    return {
        "source": source,
        "kb": kb,
        "error": source.error,
        "plots": _error_plots(source),
        "notices": redacted_notices(kb, common, notices),
        "model": form_model(kb, common, source.error),
    }


def _error_plots(source: error.Tested) -> dict[str, Plot]:
    if (found := source.error) is None:
        return {}
    wanted = {
        "roc": (found.roc, error.plot_roc),
        "calibration": (found.calibration, error.plot_calibration),
        "benefit": (found.decision_curve, error.plot_decision_curve),
        "survival": (found.risk_groups, error.plot_risk_groups),
    }
    return {
        name: inline_plot(partial(draw, source), name)
        for name, (table, draw) in wanted.items()
        if table is not None and len(table)
    }


def _factor_plots(study: Study) -> dict[str, Plot]:
    names, plots = list(study.profiles)[:MOST_FACTORS], {}
    for number, name in enumerate(names):
        progress.advance("Drawing the report", number, len(names))
        draw = partial(rules.plot_factor, study, name)
        plots[name] = inline_plot(draw, f"factor{number}", NARROW, 110)
    return plots


def render(name: str, **context: Any) -> str:
    return _environment().get_template(name).render(**context)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("steelyard.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        bars=_bars,
        costs=_costs,
        figures=figures,
        measures=_measures,
        printing=printing,
        review=_review,
        rules=rules,
        summary=_summary,
        tables=_tables,
        evaluation_text=evaluation_text,
        study_text=study_text,
    )
    return environment
