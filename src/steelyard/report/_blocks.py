"""Paragraphs and tables, set as text for a terminal or as plain HTML for a notebook."""

import html
from collections.abc import Iterable
from typing import NamedTuple

from steelyard.knowledge import printing


class TextTable(NamedTuple):
    cells: list[list[str]]  # the header first; empty if there is nothing to show
    n_names: int = 1  # the leading columns that are text


Block = TextTable | list[str]


def as_text(blocks: Iterable[Block]) -> str:
    parts = (printing.align(*block) if isinstance(block, TextTable) else block for block in blocks)
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def as_html(blocks: Iterable[Block]) -> str:
    """It has no style of its own. The classes stop a notebook reading dollar signs as maths."""
    parts = []
    for block in blocks:
        if not isinstance(block, TextTable):
            parts += [f"<p>{'<br>'.join(map(html.escape, block))}</p>"] if block else []
        elif block.cells:
            parts.append(printing.format_html(block.cells))
    return "\n".join(['<div class="tex2jax_ignore mathjax_ignore">', *parts, "</div>"])
