"""The study as one HTML file, which loads nothing and holds no rows."""

from collections.abc import Collection, Mapping
from functools import partial

from steelyard import progress
from steelyard.files import PathLike, check_outputs, write_text
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.report import _bars, _summary, error, rules, wording
from steelyard.report._form import form_model
from steelyard.report._redaction import levels_of_rows
from steelyard.report._rendering import render, shared_context
from steelyard.report._svg import NARROW, Plot, inline_plot
from steelyard.study.results import Study

MOST_FACTORS = 48


def write_report(
    study: Study, path: PathLike, title: str | None = None, command: str | None = None
) -> None:
    check_outputs([path])
    write_text(path, render_report(study, title, command))


def render_report(study: Study, title: str | None = None, command: str | None = None) -> str:
    """The page's text. `command` is shown as the way to repeat the study."""
    notices = [*study.notices, *study.ranking.attrs["notes"]]
    context = shared_context(study, levels_of_rows(study.sample), notices)
    if error.has_sizes(study):
        context["plots"]["size"] = inline_plot(partial(error.plot_size, study), "size", height=150)
    return render(
        "study.html",
        title=title or f"Rules for {study.knowledge_base.target}",
        command=command,
        study=study,
        wording=wording,
        summary=_summary,
        bars=_bars,
        factors=_factor_plots(study),
        fewest_cases=FEWEST_CASES,
        repeats=[group.index.tolist() for _, group in study.ranking.groupby("group")],
        **context,
    )


def render_form(kb: KnowledgeBase, common: Mapping[str, Collection[str]]) -> str:
    """The report's form alone, as a fragment. It offers the `common` levels of each column."""
    return render("form.html", model=form_model(kb, common))


def _factor_plots(study: Study) -> dict[str, Plot]:
    names, plots = list(study.profiles)[:MOST_FACTORS], {}
    for number, name in enumerate(names):
        progress.advance("Drawing the report", number, len(names))
        draw = partial(rules.plot_factor, study, name)
        plots[name] = inline_plot(draw, f"factor{number}", NARROW, 110)
    return plots
