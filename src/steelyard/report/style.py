"""The look that all plots share, and how they reach a file."""

import textwrap
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from rich.cells import cell_len

from steelyard.errors import InputError
from steelyard.files import PathLike, replacing

# Told apart in greyscale and with the common kinds of colour blindness.
BLUE, RED, GREY = "#1f6fa8", "#c4492f", "#6b7280"
PALETTE = (BLUE, RED, "#2a9d75", "#e0a100", "#8a5fb0", "#56b4e9", "#8c6239", GREY)
_SUFFIXES = (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")


def prepare_axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """The caller's axes, or new ones on a pyplot figure, in the shared look."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def new_figure(width: float, height: float) -> Figure:
    """A figure for a file or a page, which needs no screen and which pyplot does not keep."""
    return Figure(figsize=(width, height), layout="constrained")


def mark_scale(axis: Axis, n_steps: int, is_share: bool = False) -> None:
    """A few round ticks: percents, or numbers in full, with no offset for the reader to add."""
    steps = [1, 2, 2.5, 5, 10] if is_share else [1, 2, 5, 10]
    axis.set_major_locator(MaxNLocator(n_steps, steps=steps))
    axis.set_major_formatter(FuncFormatter(_percent if is_share else partial(_number, axis)))


def find_range(values: np.ndarray, with_zero: bool) -> tuple[float, float]:
    """The least and the greatest of the finite values, or zeros if there are none."""
    known = values[np.isfinite(values)]
    if with_zero or not len(known):
        known = np.append(known, 0.0)
    return known.min(), known.max()


def _percent(share: float, _: Any = None) -> str:
    return f"{round(100 * share, 10):zg}%"


def _number(axis: Axis, value: float, _: Any = None) -> str:
    largest = max(map(abs, axis.get_view_interval()))
    scale, suffix = next((own for own in _SUFFIXES if largest >= 100 * own[0]), (1, ""))
    digits = np.format_float_positional(value / scale + 0.0, 10, fractional=False, trim="-")
    return digits + suffix if abs(value) > 1e-12 * largest else "0"


def plain(text: Any) -> str:
    """Users' text as a label: Matplotlib would read what lies between dollar signs as maths."""
    return str(text).replace("$", r"\$")


def label(text: str, width: int = 48) -> str:
    """Users' text on one line of bounded length."""
    return plain(_shorten(" ".join(text.split()), width))


def _shorten(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    # Between words if it can be, since half a number misleads.
    return (line[:width].rpartition(" ")[0] or line[: width - 1]) + "…"


def shorten_apart(texts: Iterable[str], width: int) -> list[str]:
    """Each on one line. Those that would be cut alike keep the part where they differ."""
    lines = [" ".join(str(text).split()) for text in texts]
    cut, kept = [_shorten(line, width) for line in lines], []
    for line, own in zip(lines, cut, strict=True):
        if twins := [t for t, c in zip(lines, cut, strict=True) if c == own and t != line]:
            n_shared = max(_count_shared(line, twin) for twin in twins)
            start = max(line.rfind(" ", 0, n_shared) + 1, n_shared - width // 4)
            head, tail = (_shorten(part, width // 2) for part in (line[:start], line[start:]))
            own = f"{head.rstrip('… ')}… {tail}"
        kept.append(own)
    return [line if kept.count(own) > 1 else own for line, own in zip(lines, kept, strict=True)]


def _count_shared(first: str, second: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, first, second))))


def wrap(text: str, width: int) -> str:
    """Users' text in lines of so many narrow letters."""
    longest_word = max(map(cell_len, text.split()), default=0)
    width = longest_word if width < longest_word <= 1.25 * width else width
    return plain(textwrap.fill(text, max(width * len(text) // max(cell_len(text), 1), 1)))


def name_lines(ax: Axes, texts: Sequence[str], width: int) -> np.ndarray:
    """Put wrapped names down the y axis, and give their places. Its unit is a line of text."""
    names = [wrap(text, width) for text in shorten_apart(texts, 5 * width)]
    heights = np.array([name.count("\n") + 1.6 for name in names])
    places = heights.cumsum() - heights / 2
    ax.set_yticks(places, names)
    ax.set_ylim(max(heights.sum(), 1), 0)
    return places


def check_plot_path(path: PathLike | None) -> None:
    """Refuse, before any work, a file name that says no known image format."""
    if path and Path(path).suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot write a plot to {path}: end the name in .png, .svg or .pdf.")


def save_figure(figure: Figure, path: PathLike) -> None:
    check_plot_path(path)
    with replacing(path) as scratch, matplotlib.rc_context({"svg.hashsalt": "steelyard"}):
        figure.savefig(scratch, dpi=150)
