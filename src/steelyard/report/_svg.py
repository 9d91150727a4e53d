"""A plot as markup that stands inside a page, and is legible on a phone.

Its title and legend are left to the page, where they wrap. Its margins come from the size of its
labels, at a fraction of what Matplotlib's layout engines cost.
"""

import io
import math
import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.textpath import text_to_path

# In points. At the wider, 9-point text is over 10 px high on a screen of 390 px.
WIDE, NARROW = 300, 220
_FONT_SIZE, _LINE, _TICK, _EDGE = 9, 11.5, 8, 6
# Text stays text, which the browser draws in any script and a reader can search.
_SETTINGS: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "steelyard",
    "font.size": _FONT_SIZE,
    "axes.edgecolor": "#6b7280",
    "axes.titley": 1.0,  # or every label is measured, to find a place for the title
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
    "text.usetex": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_GROUP_ID = re.compile(r'(?<=<g) id="[^"]*"')
_ID_OR_LINK = re.compile(r'( id="|href="#|url\(#)')
_TAG = re.compile(r"<[^>]*>")
_STROKES = {"-": "solid", "--": "dashed", ":": "dotted"}


class Key(NamedTuple):
    text: str
    colour: str
    mark: str = "dot"  # a class in the style sheet


class Plot(NamedTuple):
    svg: Markup
    keys: list[Key]


def inline_plot(draw: Callable[..., Any], name: str, width: int = WIDE, height: int = 200) -> Plot:
    """`draw(ax=...)`, with axes at least so high. `name` keeps its ids apart from other plots'."""
    text = io.StringIO()
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure()
        ax = figure.add_axes((0, 0, 1, 1))
        draw(ax=ax)
        ax.set_title("", loc="left")
        keys, full_height = _take_legend(ax), _lay_out(ax, width, height)
        figure.set_size_inches(width / 72, full_height / 72)
        figure.savefig(text, format="svg", metadata=_NO_METADATA, transparent=True)
    _, _, body = text.getvalue().partition("<svg")[2].partition(">")
    # Matplotlib has escaped the labels, so whatever stands in angle brackets is its own.
    body = _TAG.sub(lambda tag: _ID_OR_LINK.sub(rf"\g<1>{name}-", _GROUP_ID.sub("", tag[0])), body)
    box = f"0 0 {width} {full_height:g}"
    return Plot(Markup(f'<svg viewBox="{box}" role="img" aria-labelledby="{name}">{body}'), keys)


def _take_legend(ax: Axes) -> list[Key]:
    if (legend := ax.get_legend()) is None:
        return []
    legend.remove()
    keys = []
    for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True):
        name = text.get_text().replace(r"\$", "$")
        if isinstance(handle, Line2D):
            mark = "diamond" if handle.get_marker() == "D" else "dot"
            mark = _STROKES.get(str(handle.get_linestyle()), mark)
            keys.append(Key(name, to_hex(handle.get_color()), mark))
        else:
            keys.append(Key(name, "#000000", "ring"))
    return keys


def _lay_out(ax: Axes, width: float, height: float) -> float:
    """Place the axes and their labels, and give the height of the whole."""
    if ax.yaxis_inverted():  # it has names down it, and counts in lines of text
        height = max(height / 2, ax.get_ylim()[0] * _LINE)
    notes = [text for text in ax.texts if isinstance(text, Annotation)]
    beside = _TICK + max(map(_width_of, _tick_texts(ax.yaxis)), default=0)
    overhangs = (_width_of(note.get_text()) * 1.15 - note.xyann[0] for note in notes)
    left = max([beside + _room_for(ax.get_ylabel()), *overhangs]) + 2
    below = _TICK + _LINE * (1 + bool(ax.xaxis.get_major_formatter().get_offset()))
    bottom = max([below + _room_for(ax.get_xlabel()), *(_LINE - note.xyann[1] for note in notes)])
    across = _tick_texts(ax.xaxis)
    right = max(_EDGE, *(_width_of(text) / 2 + 2 for text in across))
    inner, whole = width - left - right, bottom + height + _EDGE
    ax.set_position((left / width, bottom / whole, inner / width, height / whole))
    _thin_labels(ax, (max(map(_width_of, across)) + 3) / inner)
    # Given places spare Matplotlib from measuring the ticks again.
    ax.xaxis.set_label_coords(0.5, -(_TICK + _LINE + 2) / height)
    ax.yaxis.set_label_coords(-(beside + 3) / inner, 0.5)
    return whole


def _thin_labels(ax: Axes, share: float) -> None:
    """Hide those along the x axis that would overlap. Each takes this share of its length."""
    (low, high), gaps = sorted(ax.get_xlim()), np.diff(ax.get_xticks())
    if len(gaps) and (step := math.ceil(share * (high - low) / gaps.min())) > 1:
        inside = (text for text in ax.get_xticklabels() if low <= text.get_position()[0] <= high)
        for at, text in enumerate(inside):
            text.set_visible(at % step == 0)


def _tick_texts(axis: Axis) -> list[str]:
    low, high = sorted(axis.get_view_interval())
    places = axis.get_majorticklocs()
    texts = axis.get_major_formatter().format_ticks(list(places))
    return [str(text) for text, at in zip(texts, places, strict=True) if low <= at <= high] or [""]


def _room_for(label: str) -> float:
    return len(label.splitlines()) * _LINE + 3 * bool(label)


@lru_cache(1_024)
def _width_of(text: str) -> float:
    """In Matplotlib's own font, which is wider than those that browsers use."""
    font = FontProperties(size=_FONT_SIZE)
    sizes = (text_to_path.get_text_width_height_descent(t, font, False) for t in text.splitlines())
    return max((size[0] for size in sizes), default=0.0)
