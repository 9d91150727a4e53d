"""The outcomes of the rows on which a card is measured, and their counts in bands of its total."""

from typing import Any

import numpy as np
import pandas as pd

from steelyard.errors import InputError, counted, listing, notify
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import CumulativeLogit, Hazard, Link, Log, Logit
from steelyard.study.kaplan_meier import kaplan_meier
from steelyard.tables import MISSING, Table
from steelyard.tables.conforming import class_field, conform_values
from steelyard.tables.outcomes import Observed


def read_outcomes(kb: KnowledgeBase, y: Any, exposure: Any, table: Table) -> tuple[Table, Observed]:
    """The rows that have an outcome, with it."""
    if len(y) != (n_rows := table.n_rows):
        raise InputError(f"There are {counted(n_rows, 'row')} but {counted(len(y), 'label')}.")
    outcome = kb.header.outcome
    if outcome.exposure is not None and exposure is None:
        raise InputError(f"Give each row's {outcome.exposure!r} as the exposure.")
    labels, *rest = outcome.read(y, exposure, n_rows)
    codes = np.where(labels.isna(), MISSING, 0)
    if kb.classes:
        codes = conform_values(labels, field := class_field(kb.target, kb.classes))
        codes[codes == field.unseen] = MISSING
    if not len(known := np.flatnonzero(codes != MISSING)):
        wanted = f"one of the model's classes, {listing(kb.class_names)}"
        raise InputError(f"No row has {wanted if kb.classes else 'a known outcome'}.")
    if len(known) < n_rows:
        notify("accuracy_leaves_out", rows=n_rows - len(known))
    observed = Observed(codes, *(np.empty(0) if values is None else values for values in rest))
    return table.take(known), observed.take(known)


def count_bands(
    link: Link, bands: np.ndarray, n_bands: int, seen: Observed, totals: np.ndarray
) -> pd.DataFrame:
    """The cases, any events, and the mean prediction beside what was `observed`."""

    def total(values: np.ndarray | None) -> pd.Series:
        sums = pd.Series(np.bincount(bands, values, n_bands))
        return sums.astype(int) if values is not None and values.dtype == bool else sums

    counts = pd.DataFrame({"cases": total(None)})
    if isinstance(link, CumulativeLogit):
        return counts.assign(**{f"n_{c}": total(seen.y == k) for k, c in enumerate(link.classes)})
    behind = seen.exposure if isinstance(link, Log) else np.ones(len(bands))
    amounts = seen.y == link.event if isinstance(link, Logit) else seen.amounts
    if isinstance(link, Hazard):
        amounts = (seen.y == 1) & (seen.exposure <= link.horizon)
    if link.observed_name == "events":
        counts["events"] = total(amounts)
    counts["predicted"] = total(link.headline(link.predict(totals)) * behind) / total(behind)
    counts["observed"] = total(amounts) / total(behind)
    if isinstance(link, Hazard):
        each = (seen.take(bands == band) for band in range(n_bands))
        counts["observed"] = [
            float(kaplan_meier(own, np.ones(len(own.y)), link.horizon).risk)
            if len(own.y)
            else np.nan
            for own in each
        ]
    return counts
