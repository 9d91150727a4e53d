"""Identifiers and copies in a Dask table, judged from a sample as they are in memory."""

from dataclasses import replace
from functools import partial

import dask
import numpy as np
import pandas as pd

from steelyard.engine.dask.counts import PartitionCounts, classes_of, count_partitions
from steelyard.engine.dask.source import Part
from steelyard.errors import collect_notices
from steelyard.tables import Dataset, Field, conform_table, copies
from steelyard.tables.evidence import could_be_counts, merge_copies, notify_counts
from steelyard.tables.identifiers import kept_columns
from steelyard.tables.training import find_case_names


def screen(counted: PartitionCounts, sample: Dataset) -> PartitionCounts | None:
    """Of the table with identifiers blanked and copies merged, if the sample shows any."""
    source, n_rows = counted.source, int(counted.rows.sum())
    y, weights, groups, exposure = source.roles
    names, grouping = find_case_names(sample, kept_columns(source.header), n_rows)
    table = sample.table.select([name for name in source.names if name not in names])
    if counted.header.weight_kind == "survey":
        is_whole = all(count.is_whole for count in counted.counts) and counted.totals.sum() > n_rows
        if is_whole and could_be_counts(table):
            notify_counts(n_rows, counted.totals.sum())
        if frequencies := copies.screen(table, sample.y, sample.outcome_codes, n_rows):
            weights = _merged_weights(counted, table.fields, frequencies) or weights
    if not names and weights is source.roles[1]:
        return None
    roles = y, weights, source.table[grouping] if grouping else groups, exposure
    source = replace(source, table=source.table.assign(**dict.fromkeys(names, np.nan)), roles=roles)
    with collect_notices():
        header = replace(counted.header, set_aside=names)
        return replace(count_partitions(source), header=header, in_order=counted.in_order)


def _merged_weights(
    counted: PartitionCounts, fields: tuple[Field, ...], frequencies: copies.Frequencies
) -> list[pd.Series] | None:
    """A few numbers for each row come back, and its new weight goes out."""
    judge, outline = (
        partial(_judge_rows, fields, frequencies, counted.header.classes),
        counted.outline,
    )
    judged = dask.compute(*counted.source.each(judge, [field.name for field in fields]))
    keys, log_chances = map(np.concatenate, zip(*judged, strict=True))
    found = copies.find_copies(keys, log_chances, outline.y, outline.outcome_codes, len(keys))
    if found is None:
        return None
    weights = np.zeros(outline.n_input_rows)
    weights[outline.positions] = merge_copies(outline.weights, found)
    return list(map(pd.Series, np.split(weights, counted.starts[1:-1])))


def _judge_rows(
    fields: tuple[Field, ...], frequencies: copies.Frequencies, classes: np.ndarray, part: Part
) -> tuple[np.ndarray, np.ndarray]:
    y = classes_of(part, classes)
    table = conform_table(part.frame[y >= 0], fields)
    return copies.row_keys(table), frequencies.log_chances(table, y[y >= 0])
