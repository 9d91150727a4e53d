"""Training input becomes a dataset: checked, without identifiers and copies, and weighed."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from steelyard.checks import check_choice
from steelyard.errors import InputError
from steelyard.tables import copies
from steelyard.tables.columns import Table
from steelyard.tables.dataset import (
    Dataset,
    as_weights,
    check_finite,
    check_levels,
    check_shape,
    with_groups,
)
from steelyard.tables.evidence import (
    WEIGHT_KINDS,
    check_counts_of_cases,
    could_be_counts,
    merge_copies,
    notify_counts,
)
from steelyard.tables.frames import as_frame
from steelyard.tables.identifiers import (
    kept_columns,
    names_cases,
    notify_set_aside,
    repeated_identifier,
)
from steelyard.tables.kinds import make_table
from steelyard.tables.labels import factorize_labels, notify_blank_targets
from steelyard.tables.outcomes import MOST_ROWS_BANDED, Outcome

_CLASSES = Outcome()


def make_dataset(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    n_jobs: int | None = 1,
    *,
    weight_kind: str = "survey",
    groups: Any = None,
    exposure: Any = None,
    outcome: Outcome = _CLASSES,
) -> Dataset:
    """Check training input, and weigh its evidence. Rows with no target or weight are left out.

    A `Table` has been through this before, so identifiers and copies are not sought in it again.
    """
    check_choice(weight_kind, "weight_kind", WEIGHT_KINDS)
    rows = X if isinstance(X, Table) else as_frame(X)
    n_rows, n_columns = (rows.n_rows, len(rows.columns)) if isinstance(rows, Table) else rows.shape
    check_shape(n_rows, n_columns)
    target = (outcome := outcome.naming(exposure)).read(y, exposure, n_rows)
    weights = as_weights(sample_weight, n_rows)
    codes, distinct = factorize_labels(target.labels)
    notify_blank_targets(n_blank := int(np.sum(codes < 0)), n_rows, outcome.exposure)
    positions = np.flatnonzero((codes >= 0) & (weights > 0))
    if not len(positions):
        raise InputError("No row has both a target and a weight above zero.")
    kept = kept_columns(rows)
    if target.amounts is not None and len(positions) <= MOST_ROWS_BANDED:
        target = (outcome := outcome.banded(target.amounts[positions])).read(y, exposure, n_rows)
        codes, distinct = factorize_labels(target.labels)
    if len(positions) < n_rows:
        rows, weights, target = rows.take(positions), weights[positions], target.take(positions)
        codes, distinct = factorize_labels(target.labels)
    if target.exposure is not None:
        outcome = replace(outcome, longest=float(target.exposure.max()))
    table = make_table(rows, n_jobs)
    check_finite(table)
    for field in table.fields:
        check_levels(field.name, len(field.levels))
    name = outcome.name(target.labels)
    classes, ranks = outcome.sort(distinct, name, target.labels.dtype)
    dataset = Dataset(
        table,
        ranks[codes],
        classes,
        weights,
        name,
        positions,
        outcome=outcome.written_as(y, exposure),
        amounts=target.amounts,
        exposure=target.exposure,
        weight_kind=weight_kind,
        n_input_rows=n_rows,
    )
    if n_blank:
        outcome.check_blanks(n_blank, dataset.n_rows, int(np.sum(dataset.y == 0)))
    if weight_kind == "frequency":
        check_counts_of_cases(weights.sum())
    if groups is not None:
        dataset = with_groups(dataset, groups)
    if not isinstance(X, Table):
        dataset = without_copies(_without_identifiers(dataset, kept, rows))
    return dataset.rescaled()


def _without_identifiers(dataset: Dataset, kept: Collection[str], frame: Any) -> Dataset:
    names, grouping = find_case_names(dataset, kept, dataset.n_rows)
    if grouping is not None:
        labels = frame.iloc[:, dataset.table.names.index(grouping)]
        labels = labels.set_axis(dataset.positions).reindex(range(dataset.n_input_rows))
        dataset = with_groups(dataset, labels)
    columns = tuple(c.blanked() if c.name in names else c for c in dataset.table)
    return replace(dataset, table=Table(columns, dataset.n_rows), set_aside=names)


def find_case_names(
    sample: Dataset, kept: Collection[str], n_in_all: int
) -> tuple[tuple[str, ...], str | None]:
    """The identifiers to set aside and, unless there are groups, the one that gives them."""
    found = [c for c in sample.table if c.name not in kept and names_cases(c, n_in_all)]
    grouping = repeated_identifier(found) if sample.units is None else None
    for column in found:
        notify_set_aside(column.name, column is grouping)
    return tuple(column.name for column in found), grouping.name if grouping else None


def without_copies(dataset: Dataset) -> Dataset:
    if dataset.weight_kind == "frequency":
        return dataset
    weights, n_rows = dataset.weights, dataset.n_rows
    rows = copies.screened_rows(dataset.positions, n_rows)
    sample = dataset if len(rows) == n_rows else dataset.take(rows)
    if weights.max() > 1 and np.all(weights == np.rint(weights)) and could_be_counts(sample.table):
        notify_counts(n_rows, weights.sum())
    found = find_copies(dataset, sample)
    return dataset if found is None else dataset.weighted(merge_copies(weights, found))


def find_copies(dataset: Dataset, sample: Dataset) -> np.ndarray | None:
    """A code for each row that its copies share, if the `sample` of them shows any."""
    table, n_rows = dataset.table, dataset.n_rows
    frequencies = copies.screen(sample.table, sample.y, sample.outcome_codes, n_rows)
    if frequencies is None:
        return None
    keys, log_chances = copies.row_keys(table), frequencies.log_chances(table, dataset.y)
    return copies.find_copies(keys, log_chances, dataset.y, dataset.outcome_codes, n_rows)
