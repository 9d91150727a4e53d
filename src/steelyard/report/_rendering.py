"""What the pages of a study and of an evaluation share: the templates, and what they are given."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import Any

import jinja2

from steelyard.errors import Note
from steelyard.knowledge import printing
from steelyard.report import _costs, _measures, _review, _tables, error, figures, rules
from steelyard.report._form import form_model
from steelyard.report._redaction import redacted_notices
from steelyard.report._svg import Plot, inline_plot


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
        costs=_costs,
        figures=figures,
        measures=_measures,
        printing=printing,
        review=_review,
        rules=rules,
        tables=_tables,
    )
    return environment


def render(name: str, **context: Any) -> str:
    return _environment().get_template(name).render(**context)


def shared_context(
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
