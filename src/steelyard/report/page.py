"""The study as one HTML file, which loads nothing and holds no rows."""

from collections.abc import Collection, Mapping
from functools import cache, partial
from typing import Any

import jinja2
import pandas as pd

from steelyard import progress
from steelyard.files import PathLike, check_outputs, write_text
from steelyard.knowledge import KnowledgeBase, printing
from steelyard.report import _summary, error, features, figures, rules, wording
from steelyard.report._form import form_model
from steelyard.report._redaction import redacted_notices, shareable_levels
from steelyard.report._svg import inline_plot
from steelyard.study.profiles import FEWEST_CASES
from steelyard.study.results import Study

MOST_FACTORS, MOST_RANKED = 48, 15
_SQUARE, _FACTOR = (4.0, 3.6), (3.0, 2.1)


def write_report(
    study: Study, path: PathLike, title: str | None = None, command: str | None = None
) -> None:
    check_outputs([path])
    write_text(path, render_report(study, title, command))


def render_report(study: Study, title: str | None = None, command: str | None = None) -> str:
    """The page's text. `command` is shown as the way to repeat the study."""
    kb, cases = study.knowledge_base, study.sample
    common = {f.name: shareable_levels(cases.table[f.name], cases) for f in kb.fields}
    return _template("page.html").render(
        title=title or f"Rules for {kb.target}",
        command=command,
        study=study,
        kb=kb,
        wording=wording,
        figures=figures,
        summary=_summary,
        legend=printing.legend(kb),
        colours={kb.class_names[k]: colour for k, colour in rules.drawn_classes(kb).items()},
        plots=_plots(study),
        factors=_factor_plots(study),
        fewest_cases=FEWEST_CASES,
        most_rules_drawn=rules.MOST_RULES_DRAWN,
        repeats=_repeating_columns(study.ranking),
        notices=redacted_notices(study, [*study.notices, *study.ranking.attrs["notes"]]),
        model=form_model(kb, common),
    )


def render_form(kb: KnowledgeBase, common: Mapping[str, Collection[str]]) -> str:
    """The report's form alone, as a fragment. It offers the `common` levels of each column."""
    return _template("form.html").render(model=form_model(kb, common))


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("steelyard.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(name)


def _plots(study: Study) -> dict[str, Any]:
    kb, ranking = study.knowledge_base, study.ranking
    n_ranked, is_tested = min(len(ranking), MOST_RANKED), study.error is not None
    wanted = {
        "weights": (kb.rules, partial(rules.plot_weights, study), rules.weights_size(kb)),
        "roc": (is_tested, partial(error.plot_roc, study), _SQUARE),
        "calibration": (is_tested, partial(error.plot_calibration, study), _SQUARE),
        "size": (error.has_sizes(study), partial(error.plot_size, study), (6.5, 2.6)),
        "ranking": (
            True,
            partial(features.plot_ranking, ranking, top=MOST_RANKED),
            (6.5, features.chart_size(n_ranked)[1] - 0.6),
        ),
    }
    return {
        name: inline_plot(draw, size, name) for name, (can, draw, size) in wanted.items() if can
    }


def _factor_plots(study: Study) -> dict[str, Any]:
    names, plots = list(study.profiles)[:MOST_FACTORS], {}
    for number, name in enumerate(names):
        progress.advance("Drawing the report", number, len(names))
        draw = partial(rules.plot_factor, study, name)
        plots[name] = inline_plot(draw, _FACTOR, f"factor{number}")
    return plots


def _repeating_columns(ranking: pd.DataFrame) -> list[list[str]]:
    return [group.index.tolist() for _, group in ranking.groupby("group")]
