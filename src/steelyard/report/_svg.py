"""A plot as markup that stands inside a page."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from markupsafe import Markup

from steelyard.report.style import new_figure

# Text stays text, which the browser draws in any script and a reader can search.
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "steelyard",
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.edgecolor": "#6b7280",
    "text.usetex": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_GROUP_ID = re.compile(r'(?<=<g) id="[^"]*"')
_ID_OR_LINK = re.compile(r'( id="|href="#|url\(#)')
_TAG = re.compile(r"<[^>]*>")


def inline_plot(draw: Callable[..., Any], size: tuple[float, float], name: str) -> Markup:
    """`draw(ax=...)` as an <svg> element. `name` keeps its ids apart from other plots'."""
    text = io.StringIO()
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = new_figure(*size)
        draw(ax=figure.add_subplot())
        figure.savefig(text, format="svg", metadata=_NO_METADATA, transparent=True)
    _, _, body = text.getvalue().partition("<svg")[2].partition(">")
    # Matplotlib has escaped the labels, so whatever stands in angle brackets is its own.
    body = _TAG.sub(lambda tag: _ID_OR_LINK.sub(rf"\g<1>{name}-", _GROUP_ID.sub("", tag[0])), body)
    width, height = (f"{72 * inches:g}" for inches in size)
    return Markup(f'<svg viewBox="0 0 {width} {height}" role="img" aria-labelledby="{name}">{body}')
