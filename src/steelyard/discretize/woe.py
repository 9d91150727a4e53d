"""The lenders' binning table, and the transformer that puts its weights in place of the values."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from steelyard.discretize.binning import find_lines
from steelyard.discretize.catalogue import DEFAULT_DISCRETIZER, make_discretizer
from steelyard.engine.estimator import TableEstimator
from steelyard.errors import InputError
from steelyard.knowledge.decisions import find_event
from steelyard.knowledge.weight_of_evidence import weigh_bins

_WOE_COLUMNS = pd.Index(["rows", "share", "non_events", "events", "event_rate", "woe", "iv"])


def woe_table(counts: pd.DataFrame, event: Any = None) -> pd.DataFrame:
    """From the rows of two classes in each bin, as `bin_tables` gives them.

    `woe` is ln(share of non-events / share of events), and `iv` adds up to the information value.
    """
    position = _event_position(counts.columns.tolist(), event)
    pairs = counts.to_numpy(np.float64)[:, [1 - position, position]]
    rows, (woe, iv) = pairs.sum(axis=1), weigh_bins(pairs, pairs.sum(axis=0))
    with np.errstate(invalid="ignore"):  # an empty bin has no rate
        cells = np.column_stack([rows, rows / rows.sum(), pairs, pairs[:, 1] / rows, woe, iv])
    return pd.DataFrame(cells, counts.index, _WOE_COLUMNS.copy())


def woe_summary(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Each column's lines, information value and Gini coefficient, the most informative first."""
    lines = [(name, len(table), table["iv"].sum(), _gini(table)) for name, table in tables.items()]
    summary = pd.DataFrame(lines, columns=["column", "bins", "iv", "gini"]).set_index("column")
    return summary.sort_values("iv", ascending=False, kind="stable")


def _gini(table: pd.DataFrame) -> float:
    order = np.argsort(table["event_rate"].to_numpy())
    safe, events = (table[name].to_numpy()[order] for name in ("non_events", "events"))
    return float(events @ (2 * safe.cumsum() - safe) / (events.sum() * safe.sum()) - 1)


def _event_position(classes: list[Any], event: Any) -> int:
    if len(classes) != 2:
        raise InputError(f"Weight of evidence needs two classes, but there are {len(classes)}.")
    return find_event(classes, event, "Weight of evidence")


@dataclass(eq=False, repr=False)
class WeightOfEvidence(OneToOneFeatureMixin, TransformerMixin, TableEstimator):
    """Bins each column, and turns each value into its bin's weight of evidence.

    Parameters
    ----------
    discretizer : a name such as "chimerge", or an object from `steelyard.discretize`
    event : the class whose rate is shown. It is needed unless the labels are such as no and yes.
    monotone : True, or {column: 1, -1 or "auto"}
        Bins are pooled until the event rate only rises (1) or only falls (-1). "auto", and True
        for every column with an order, take the direction that keeps more information value.
    special : {column: codes} that get lines of their own, outside the order
    cuts : {column: points} to use in place of the discretiser's
    min_share : a bin with less of the rows is pooled

    Attributes
    ----------
    tables_ : each column's `woe_table`
    summary_ : their `woe_summary`
    event_ : the event's label
    """

    discretizer: Any = DEFAULT_DISCRETIZER
    _: KW_ONLY
    event: Any = None
    monotone: Any = None
    special: Any = None
    cuts: Any = None
    min_share: float = 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        method = make_discretizer(self.discretizer)
        data = self._start_fit(X, y, sample_weight, groups)
        self.event_ = data.classes[_event_position(data.classes.tolist(), self.event)]
        self._lines = find_lines(
            data,
            method,
            data.table.names,
            event=self.event_,
            monotone=self.monotone,
            special=self.special,
            cuts=self.cuts,
            min_share=self.min_share,
        )
        counts = (lines.table(data) for lines in self._lines)
        tables = {own.index.name: woe_table(own, self.event_) for own in counts}
        self._weights = [table["woe"].to_numpy() for table in tables.values()]
        self.tables_ = {
            name: table.take(np.flatnonzero(table["rows"].to_numpy()))
            for name, table in tables.items()
            if name not in data.set_aside
        }
        self.summary_ = woe_summary(self.tables_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each cell's weight of evidence. What training never saw has none, which is 0."""
        table = self._conform(X)
        result = np.empty((table.n_rows, len(self._lines)), order="F")
        columns = zip(result.T, self._lines, self._weights, table, strict=True)
        for out, lines, woe, column in columns:
            out[:] = woe[lines.codes(column)]
            if column.kind.has_levels:
                out[column.values == column.field.unseen] = 0.0
        return result
