"""Rows that the search never sees: a test table, or a share that is held back."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import check_between
from steelyard.engine.dask import is_dask_table
from steelyard.engine.learner import RuleLearner
from steelyard.engine.splitter import listed_fold, random_folds
from steelyard.engine.training import TrainingRows, rows_in_memory
from steelyard.errors import InputError, notify
from steelyard.knowledge.spelling import format_value, parse_value, quote
from steelyard.tables import Dataset, Kind, Table, copies
from steelyard.tables.dataset import with_groups
from steelyard.tables.frames import as_frame, is_dask
from steelyard.tables.kinds import factorize, make_column
from steelyard.tables.new_rows import read_new_rows
from steelyard.tables.roles import Roles
from steelyard.tables.training import without_copies

_SHARE_OF_LATER_ROWS = 0.3
_EXCESS_OF_COPIES, _DEVIATIONS = 0.1, 3.5


def hold_rows_back(
    training: TrainingRows, share: Any, seed: int
) -> tuple[TrainingRows, TrainingRows]:
    """The rows to learn from, and the `share` that the search must never see."""
    count = 1 / check_between(share, "The share held back", 0, 1)
    fold = random_folds(training, min(count, 1e9), seed + 1, shuffled=True, most=1)[0]
    kept, held = training.part(fold, 0), training.part(fold, 1)
    if not held.n_rows or _lacks_outcomes(kept):
        raise InputError(
            f"There are too few rows to hold back {share:.0%} and still learn every outcome."
        )
    return kept, held


def _lacks_outcomes(rows: TrainingRows) -> bool:
    return not rows.class_rows.all() if rows.outcome.kind.has_levels else rows.n_events <= 0


def take_dates(roles: Roles, dates: Any) -> tuple[Roles, pd.Series]:
    """A column that `dates` names leaves the inputs, since later rows lie beyond its range."""
    if not isinstance(dates, str):
        return roles, pd.Series(dates.compute() if is_dask(dates) else dates)
    is_prepared = is_dask_table(source := roles.X) and not is_dask(source)
    table, column, *_ = Roles(source.table if is_prepared else source, dates).separated()
    if is_prepared:
        table = replace(source, table=table, header=source.header.drop(columns=column.name))
    return roles._replace(X=table), column.compute() if is_dask(column) else column


def hold_later_rows_back(
    training: TrainingRows, dates: pd.Series, share: Any, start: Any
) -> tuple[TrainingRows, TrainingRows, str]:
    """The earlier rows; those from `start` on, or else about the latest `share`; and that date."""
    outline, column = training.outline, make_column(str(dates.name or "dates"), dates)
    if len(dates) != outline.n_input_rows or column.kind not in (Kind.DATE, Kind.NUMBER):
        raise InputError(f"To split by {column.name!r}, it needs a date or a number for each row.")
    days = column.values[outline.positions]
    if n_blank := int(np.isnan(days).sum()):
        notify("no_date", rows=n_blank, columns=[column.name])
    if start is None and n_blank < len(days):
        share = _SHARE_OF_LATER_ROWS if share is None else share
        later = check_between(share, "The share held back", 0, 1)
        known = ~np.isnan(days)
        first = np.quantile(
            days[known], 1 - later + 1e-9, weights=outline.weights[known], method="inverted_cdf"
        )
        first = days[days > first].min(initial=np.inf) if first == np.nanmin(days) else first
    else:
        first = np.inf if start is None else parse_value(column.field, str(start))
    is_early, is_late = days < first, days >= first
    if (units := outline.units) is not None:
        if (shared := is_late & np.isin(units, units[is_early])).any():
            notify("test_groups_shared", rows=shared.sum())
        is_late &= ~shared
    fold = listed_fold(outline, is_early, is_late)
    kept, held = training.part(fold, 0), training.part(fold, 1)
    if not held.n_rows or not kept.n_rows or _lacks_outcomes(kept):
        raise InputError(
            f"Split by {column.name!r}, {kept.n_rows:,} rows are earlier and {held.n_rows:,} "
            "later. The earlier must hold every outcome, and the later some new cases."
        )
    return kept, held, f"{quote(column.name)} >= {format_value(column.field, first)}"


def read_test_rows(
    test: Any, roles: Roles, training: TrainingRows, model: RuleLearner
) -> TrainingRows:
    """Read as the training rows were, less those that are not new."""
    if isinstance(test, tuple) and 2 <= len(test) <= len(roles):
        given = Roles(*test)
    elif isinstance(roles.y, str) and not isinstance(test, tuple):
        given = Roles(test, *(role if isinstance(role, str) else None for role in roles[1:]))
    else:
        raise InputError("test must be a pair (X, y), or a table if y names a column.")
    data = _conform(model.read_roles(given.separated()), known := training.header)
    is_copy, is_shared = _copies_of(training, data), np.zeros(data.n_rows, bool)
    if known.group_labels is not None and data.group_labels is not None:
        (_, seen), (codes, texts) = factorize(known.group_labels), factorize(data.group_labels)
        shared_groups = np.flatnonzero(pd.Index(texts).isin(seen)[codes])
        is_shared = np.isin(np.asarray(data.units), shared_groups)
    if is_copy.all():
        raise InputError("The test rows are the training rows. Give rows that were kept apart.")
    if (is_shared | is_copy).all():
        raise InputError(
            "Every test row shares its group or identifier with training rows, so none is new. "
            "Test on other groups or, if these are other people, give them labels of their own."
        )
    if is_copy.any():
        notify("test_copies", rows=is_copy.sum())
    if n_shared := np.sum(is_shared & ~is_copy):
        notify("test_groups_shared", rows=n_shared)
    data = without_copies(data.take(~(is_shared | is_copy)))
    return rows_in_memory(replace(data, positions=np.arange(data.n_rows)).rescaled())


def _conform(given: Roles, known: Dataset) -> Dataset:
    names = [name for name in known.table.names if name not in known.set_aside]
    usable = replace(known, table=known.table.select(names))
    data = read_new_rows(given._replace(groups=None), usable, tuple(known.table.names))
    if not data.n_input_rows:
        raise InputError("The test table has no rows.")
    if not data.n_rows:
        raise InputError("No test row has both a target and a weight above zero.")
    n_blank = data.n_input_rows - data.n_rows
    data.outcome.check_blanks(n_blank, data.n_rows, int(np.sum(data.y == 0)))
    blanks = (known.table[name].blanked(data.n_rows) for name in known.set_aside)
    data = replace(data, table=Table((*data.table, *blanks), data.n_rows).select(known.table.names))
    groups, labels = given.groups, known.group_labels
    if groups is None and labels is not None and labels.name in known.set_aside:
        groups = as_frame(given.X).get(labels.name)
    return data if groups is None else with_groups(data, groups)


def _copies_of(training: TrainingRows, test: Dataset) -> np.ndarray:
    """Test rows repeat training rows by chance about as often as those repeat each other."""
    seen, new = pd.Index(np.concatenate(training.rows.collect(row_keys))), pd.Index(row_keys(test))
    if seen.equals(new):
        return np.ones(len(new), bool)
    is_copy, chance = new.isin(seen), seen.duplicated(keep=False).mean()
    pooled = (is_copy.sum() + chance * len(seen)) / (len(new) + len(seen))
    noise = _DEVIATIONS * np.sqrt(pooled * (1 - pooled) * (1 / len(new) + 2 / len(seen)))
    is_excess = is_copy.mean() - chance > max(noise, min(chance, _EXCESS_OF_COPIES))
    # Where most rows look alike, none can be learned by heart.
    return is_copy & (is_excess and chance < 0.5 and not training.is_divisible)


def row_keys(block: Dataset) -> np.ndarray:
    """The bands of a number differ between tables, so only the number counts."""
    observed = [values for values in block.observed[block.amounts is not None :] if len(values)]
    return copies.row_keys(block.table) + sum(map(pd.util.hash_array, observed), np.uint64(0))
