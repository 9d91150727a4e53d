"""Identifiers and copies in a Dask table, judged from a sample as they are in memory."""

from dataclasses import replace
from functools import partial

import dask
import numpy as np
import pandas as pd

from steelyard.cluster.census import Census, classes_of, take_census
from steelyard.cluster.source import Part, Source
from steelyard.cluster.training import spread_training
from steelyard.errors import collect_notices
from steelyard.tables import Dataset, Field, Table, conform_table, copies
from steelyard.tables.evidence import could_be_counts, merge_copies, notify_counts
from steelyard.tables.identifiers import (
    kept_columns,
    names_cases,
    notify_set_aside,
    repeated_identifier,
)


def screen_source(source: Source, weight_kind: str, sample: Dataset | None = None) -> Source:
    """Identifiers blanked and copies merged; `source` itself if a given `sample` shows none."""
    if source.is_screened:
        return source
    census, screened = take_census(source), replace(source, is_screened=True)
    if sample is None:
        with collect_notices():
            sample = spread_training(
                census, (), None, [copies.ROWS_SCREENED], lambda table: None, 1
            )[1]
        return replace(screen_source(source, weight_kind, sample), is_screened=True)
    n_rows, kept = int(census.rows.sum()), kept_columns(source.header)
    identifiers = [c for c in sample.table if c.name not in kept and names_cases(c, n_rows)]
    grouping = None if source.is_grouped else repeated_identifier(identifiers)
    for column in identifiers:
        notify_set_aside(column.name, column is grouping)
        groups = source.table[column.name] if column is grouping else screened.roles[2]
        table = screened.table.assign(**{column.name: np.nan})
        screened = replace(screened, table=table, roles=(*source.roles[:2], groups))
    table = Table(tuple(c for c in sample.table if c not in identifiers), sample.table.n_rows)
    if weight_kind == "survey":
        if census.is_divisible and census.totals.sum() > n_rows and could_be_counts(table):
            notify_counts(n_rows, census.totals.sum())
        if frequencies := copies.screen(table, sample.y, n_rows):
            return _without_copies(screened, census, table.fields, frequencies)
    return screened if identifiers else source


def _without_copies(
    source: Source, census: Census, fields: tuple[Field, ...], frequencies: copies.Frequencies
) -> Source:
    """A few numbers for each row come back, and its new weight goes out."""
    judge = partial(_judge_rows, fields, frequencies, census.classes)
    judged = dask.compute(*source.each(judge, [field.name for field in fields]))
    keys, log_chances = map(np.concatenate, zip(*judged, strict=True))
    outline = census.outline
    if (found := copies.find_copies(keys, log_chances, outline.y, len(keys))) is None:
        return source
    weights = np.zeros(census.lengths.sum())
    weights[outline.positions] = merge_copies(outline.weights, found)
    by_partition = list(map(pd.Series, np.split(weights, census.lengths.cumsum()[:-1])))
    return replace(source, roles=(source.roles[0], by_partition, source.roles[2]))


def _judge_rows(
    fields: tuple[Field, ...], frequencies: copies.Frequencies, classes: np.ndarray, part: Part
) -> tuple[np.ndarray, np.ndarray]:
    y = classes_of(part, classes)
    table = conform_table(part.frame[y >= 0], fields)
    return copies.row_keys(table), frequencies.log_chances(table, y[y >= 0])
