"""The outcomes of the rows on which a card is measured, and their counts in bands of its total."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steelyard.errors import InputError, counted, listing, notify
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.links import CumulativeLogit, Hazard, Link, Log, Logit
from steelyard.study.kaplan_meier import kaplan_meier
from steelyard.tables import MISSING, Table
from steelyard.tables.conforming import class_field, conform_values
from steelyard.tables.evidence import weigh_evidence
from steelyard.tables.outcomes import Observed


class KnownRows(NamedTuple):
    """The rows that have an outcome and a weight."""

    table: Table
    seen: Observed
    weights: np.ndarray  # in cases of evidence, as a model's own counts are


def read_outcomes(
    kb: KnowledgeBase, y: Any, exposure: Any, table: Table, weights: np.ndarray, weight_kind: str
) -> KnownRows:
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
    if not len(known := known[weights[known] > 0]):
        raise InputError("No row has both a target and a weight above zero.")
    observed = Observed(codes, *(np.empty(0) if values is None else values for values in rest))
    evidence = weigh_evidence(weights[known], codes[known], None, weight_kind)
    return KnownRows(table.take(known), observed.take(known), evidence.weights)


def count_bands(
    link: Link, bands: np.ndarray, n_bands: int, known: KnownRows, totals: np.ndarray
) -> pd.DataFrame:
    """The cases, any events, and the mean prediction beside what was `observed`."""
    _, seen, weights = known

    def total(values: np.ndarray) -> pd.Series:
        sums = pd.Series(np.bincount(bands, values * weights, n_bands))
        return sums.astype(int) if values.dtype == bool and not np.any(weights % 1) else sums

    counts = pd.DataFrame({"cases": total(np.ones(len(bands), bool))})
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
        counts["observed"] = [
            float(kaplan_meier(seen.take(rows), weights[rows], link.horizon).risk)
            if rows.any()
            else np.nan
            for rows in (bands == band for band in range(n_bands))
        ]
    return counts
