"""Discriminant functions in the columns' own units, to be read and applied by hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from steelyard.engine.encoding import Encoding
from steelyard.knowledge.printing import align
from steelyard.knowledge.spelling import quote
from steelyard.tables.kinds import level_text

CONSTANT = "constant"
HOW_TO_ADD = "Multiply each term by its weight and add. A condition is 1 if it holds, else 0."


@dataclass(frozen=True, eq=False, repr=False)
class Discriminant:
    """`weights` has a line for each term, the constant first, and a column for each function.

    `if_blank` is what a term counts as when it is unknown, or NaN. `reach` is the size of its
    usual values, which sets the digits that are printed.
    """

    functions: Sequence[str]
    terms: Sequence[str]
    weights: np.ndarray
    if_blank: np.ndarray
    reach: np.ndarray
    legend: str

    @classmethod
    def linear(
        cls,
        functions: Sequence[str],
        encoding: Encoding,
        weights: np.ndarray,
        constants: np.ndarray,
        legend: str,
    ) -> "Discriminant":
        """From weights of shape (functions, features), in the features' own units."""
        return cls(
            functions,
            [CONSTANT, *encoding.names],
            np.vstack([constants, weights.T]),
            np.append(np.nan, encoding.means),
            np.append(1.0, np.abs(encoding.means) + 3 * encoding.scales),
            legend,
        )

    def to_frame(self) -> pd.DataFrame:
        """The weights, with terms as the index and functions as the columns."""
        return pd.DataFrame(self.weights, pd.Index(self.terms, name="term"), list(self.functions))

    def _cells(self) -> list[list[str]]:
        largest = (np.abs(self.weights).T @ self.reach).max()
        digits = min(17, 4 + math.ceil(math.log10(max(largest, 1.0))))
        cells = [["", *self.functions, "if blank"]]
        for term, weights, fill in zip(self.terms, self.weights, self.if_blank, strict=True):
            shown = "" if np.isnan(fill) else f"{fill:z.{digits}g}"
            cells.append([term, *(f"{weight:+z.{digits}g}" for weight in weights), shown])
        return [line[:-1] for line in cells] if np.isnan(self.if_blank).all() else cells

    def __repr__(self) -> str:
        return "\n".join([*align(self._cells()), "", HOW_TO_ADD, self.legend])

    def _repr_html_(self) -> str:
        header, *lines = self._cells()
        return pd.DataFrame(lines, columns=header).to_html(index=False, border=0, escape=True)


def class_name(label: object) -> str:
    return quote(level_text(label))


def pair_name(favoured: object, other: object) -> str:
    return f"{class_name(favoured)} against {class_name(other)}"


def score_names(classes: np.ndarray) -> tuple[list[str], str]:
    """The names and the legend of functions whose softmax gives the probabilities."""
    if len(classes) == 2:
        return [pair_name(classes[1], classes[0])], "The total is the logarithm of the odds."
    return list(map(class_name, classes)), "The probabilities are in proportion to exp(total)."


def contrast(by_class: np.ndarray) -> np.ndarray:
    """Two classes need one function: the second's less the first's. More keep one each."""
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class
