"""Rows that arrive in batches, which may lack some classes and bring new levels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard.classifiers.base import BayesRule
from steelyard.errors import InputError, listing, match_name
from steelyard.tables import Column, Dataset, Field, Kind, Table, conform_table, make_table
from steelyard.tables.dataset import check_finite, check_shape
from steelyard.tables.frames import as_frame, has_names
from steelyard.tables.kinds import level_text
from steelyard.tables.labels import as_labels, factorize_labels, notify_blank_targets, sort_classes


class Streaming(BayesRule):
    """A classifier with `partial_fit`."""

    def _read_batch(self, X: Any, y: Any, classes: Any, earlier: Dataset | None) -> Dataset:
        """Check a batch. Columns that are blank throughout `earlier` may yet change their kind."""
        frame = as_frame(X)
        check_shape(*frame.shape)
        labels, is_first = as_labels(y, len(frame)), not hasattr(self, "class_counts_")
        known = _declared_classes(classes, labels) if is_first else self.classes_
        if classes is not None and set(np.asarray(classes).tolist()) != set(known.tolist()):
            raise InputError(f"classes must stay as at the first call: {listing(known)}.")
        codes = _class_codes(labels, known)
        if is_first:
            self._remember(make_table(frame).fields, known, has_names(frame))
        table = self._conform_growing(frame, earlier)
        kept = np.flatnonzero(codes >= 0)
        batch = Dataset(table.take(kept), codes[kept], known, np.ones(len(kept)), "class", kept)
        self._set_priors_and_losses(batch.class_totals + (0 if is_first else self.class_counts_))
        self.fields_ = table.fields
        return batch

    def _conform_growing(self, frame: pd.DataFrame, earlier: Dataset | None) -> Table:
        frame, fields = self._check_input(frame), self.fields_
        if earlier is not None:
            fresh = make_table(frame)
            names = fresh.names
            if has_names(frame):
                names = [match_name(f.name, names) for f in fields]
            pairs = zip(earlier.table, names, strict=True)
            fields = tuple(_grown_field(old, fresh[name].field) for old, name in pairs)
        table = conform_table(frame, fields)
        check_finite(table)
        return table


def _declared_classes(classes: Any, labels: pd.Series) -> np.ndarray:
    distinct = factorize_labels(labels if classes is None else pd.Series(list(classes)))[1]
    if classes is None and len(distinct) < 2:
        raise InputError("The first batch has only one class. Name all the classes in `classes`.")
    dtype = labels.dtype if classes is None else pd.CategoricalDtype()
    return sort_classes(distinct, "y", dtype)[0]


def _class_codes(labels: pd.Series, classes: np.ndarray) -> np.ndarray:
    """Each label's position among the classes, or -1 for a blank."""
    codes, distinct = factorize_labels(labels)
    notify_blank_targets(int(np.sum(codes < 0)), len(codes))
    positions = {level_text(label): position for position, label in enumerate(classes.tolist())}
    if strangers := [label for label in distinct if level_text(label) not in positions]:
        raise InputError(
            f"This batch has a new class, {listing(strangers)}. "
            "Name all the classes in `classes` at the first call of partial_fit."
        )
    return np.array([*(positions[level_text(label)] for label in distinct), -1], np.int32)[codes]


def _grown_field(old: Column, new: Field) -> Field:
    """New levels go last, so that the codes of the earlier rows stay right."""
    if old.is_missing.all():
        return replace(new, name=old.name)
    if old.kind is new.kind is Kind.CATEGORY:
        return replace(old.field, levels=tuple(dict.fromkeys(old.field.levels + new.levels)))
    return old.field


def join_batches(earlier: Dataset | None, batch: Dataset) -> Dataset:
    """All the rows, in memory of their own, under the fields of the later batch."""
    if earlier is None:
        return batch
    pairs = zip(earlier.table, batch.table, strict=True)
    columns = tuple(
        Column(new.field, (old if old.kind is new.kind else new.blanked(earlier.n_rows)).values)
        for old, new in pairs
    )
    return Dataset.join([replace(earlier, table=Table(columns, earlier.n_rows), units=None), batch])
