"""An evaluation as one HTML file, which loads nothing and holds no rows."""

from functools import partial

from steelyard.files import PathLike, check_outputs, write_text
from steelyard.knowledge.factor_text import factor_tables
from steelyard.report import _summary, error, evaluation_text, wording
from steelyard.report._redaction import levels_of_model
from steelyard.report._rendering import render, shared_context
from steelyard.report._svg import inline_plot
from steelyard.study.evaluation import Evaluation


def write_report(
    evaluation: Evaluation, path: PathLike, title: str | None = None, command: str | None = None
) -> None:
    check_outputs([path])
    write_text(path, render_report(evaluation, title, command))


def render_report(
    evaluation: Evaluation, title: str | None = None, command: str | None = None
) -> str:
    """The page's text. `command` is shown as the way to repeat the evaluation."""
    kb = evaluation.knowledge_base
    context = shared_context(evaluation, levels_of_model(kb), evaluation.notices)
    if evaluation.groups:
        draw = partial(error.plot_groups, evaluation)
        context["plots"]["groups"] = inline_plot(draw, "groups", height=100)
    return render(
        "evaluation.html",
        title=title or f"Evaluation of the rules for {kb.target}",
        command=command,
        evaluation=evaluation,
        text=evaluation_text,
        wording=wording,
        summary=_summary,
        by_factor=factor_tables(kb, kb.all_factors) if kb.is_shown_by_factor else None,
        **context,
    )
