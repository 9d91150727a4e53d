"""`edit`: change a saved model by hand, or carry it to a new population."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from steelyard.checks import as_list, check_choice
from steelyard.engine.coding import ROWS_SURVEYED
from steelyard.engine.diagnostics import notify_sparse_classes
from steelyard.engine.families import null_family
from steelyard.engine.learner import computed, ready_to_share
from steelyard.engine.training import rows_in_memory
from steelyard.errors import InputError, collect_notices, counted, listing, loosely, match_name
from steelyard.knowledge import KnowledgeBase
from steelyard.rules._refitting import refit_rules
from steelyard.tables import MISSING, Column, Dataset, Field, Kind, Table, conform_table, make_table
from steelyard.tables.evidence import WEIGHT_KINDS
from steelyard.tables.frames import as_new_frame, column_names, has_names
from steelyard.tables.kinds import factorize
from steelyard.tables.new_rows import NewRows, find_roles, read_new_rows


def edit(
    kb: Any,
    X: Any,
    y: Any = None,
    *,
    remove: Any = (),
    add: Any = (),
    recalibrate: bool | str = False,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    exposure: Any = None,
    weight_kind: str = "survey",
) -> KnowledgeBase:
    """A new knowledge base, with its weights fitted to these rows and no search.

    Parameters
    ----------
    kb : a knowledge base, a fitted learner or a model file. Its monotone columns, fixed weights
        and special codes still hold.
    y, time, exposure, sample_weight, groups : as for `evaluate`
    remove : rules, their texts or their positions; or columns, which lose all their rules
    add : rules as for `expert_rules`; or columns, which get a slope or a line for each level
    recalibrate : True or "base" keeps the rules' weights, and fits only the base weight and any
        baseline. "slope" fits one multiplier for them all as well.
    """
    kb, how = KnowledgeBase.of(kb), "base" if recalibrate is True else recalibrate or None
    if how and check_choice(how, "recalibrate", ("base", "slope")) and as_list(add):
        raise InputError(
            "A new rule needs all the weights fitted again. Recalibrate in an edit of its own."
        )
    X, *given = computed(X, y, sample_weight, groups, exposure if time is None else time)
    rows = find_roles(kb.header, as_new_frame(X), *given).grouped()
    _refuse_roles(as_list(add), rows)
    check_choice(weight_kind, "weight_kind", WEIGHT_KINDS)
    data = _read(kb, rows, weight_kind, with_others=bool(as_list(add)))
    notify_sparse_classes(training := rows_in_memory(data))
    family = null_family(training, getattr(kb.link, "horizon", None))
    learned = refit_rules(kb, training, kb, family, remove, add, how)
    done = f"{'recalibrated' if how else 'fitted the weights'} to {counted(data.n_rows, 'row')}"
    used = [c.field.name for rule in learned.rules for c in rule.conditions]
    recipe = replace(learned.recipe, edits=(*learned.recipe.edits, done), weight_kind=weight_kind)
    inputs = tuple(dict.fromkeys([*kb.inputs, *used]))
    edited = replace(kb, **learned._replace(recipe=recipe)._asdict(), inputs=inputs)
    if kb.rules and not kb.tallies:  # it goes on being shown as a list of rules
        edited = replace(edited, tallies=())
    sample = training.sample(ROWS_SURVEYED).gather(fields=edited.fields)
    return ready_to_share(edited, training, sample)


def _refuse_roles(added: list[Any], rows: NewRows) -> None:
    """A column with a role is hidden from the rules, so its name would be read as a rule."""
    roles = {
        "target": rows.y,
        "time or exposure": rows.exposure,
        "weight": rows.sample_weight,
        "group": rows.groups,
    }
    names = {loosely(item) for item in added if isinstance(item, str)}
    for role, column in roles.items():
        if isinstance(name := getattr(column, "name", None), str) and loosely(name) in names:
            raise InputError(f"Column {name!r} is the {role}, so no rule can use it.")


def _read(kb: KnowledgeBase, rows: NewRows, weight_kind: str, with_others: bool) -> Dataset:
    """The model's columns as it reads them and, for new rules, the table's other columns."""
    if rows.y is None:
        raise InputError(f"To fit weights, the table needs the outcome, {kb.target!r}.")
    with collect_notices():
        fields = [_with_new_levels(column, rows.X, kb) for column in kb.conform(rows.X)]
    columns = list(conform_table(rows.X, fields, kb.inputs))
    if with_others:
        frame = rows.X if has_names(rows.X) else rows.X.set_axis(list(kb.inputs), axis="columns")
        taken = {loosely(str(getattr(own, "name", ""))) for own in (*fields, *rows[1:])}
        others = [loosely(name) not in taken for name in column_names(frame)]
        columns += make_table(frame.loc[:, others]) if any(others) else ()
    table = Table(tuple(map(_without_unseen, columns)), len(rows.X))
    header = replace(kb.header, table=table, weight_kind=weight_kind)
    data = read_new_rows(rows.roles._replace(X=table), header)
    if not data.n_rows:
        raise InputError("No row has both a target and a weight above zero.")
    n_blank = data.n_input_rows - data.n_rows
    data.outcome.check_blanks(n_blank, data.n_rows, int(np.sum(data.y == 0)))
    if kb.link.outcome.has_levels and not data.class_totals.all():
        absent = listing(data.classes[data.class_totals == 0])
        raise InputError(f"To fit weights, the rows must hold every class, but lack {absent}.")
    # Like the target, the time keeps the name that it had in training.
    outcome = replace(data.outcome, exposure=kb.header.outcome.exposure)
    return replace(data, outcome=outcome).rescaled()


def _with_new_levels(column: Column, frame: pd.DataFrame, kb: KnowledgeBase) -> Field:
    """The model withheld its rare levels, and a new rule may name one."""
    field, is_new = column.field, column.values == column.field.unseen
    if field.kind is not Kind.CATEGORY or not is_new.any():
        return field
    names = column_names(frame) if has_names(frame) else list(kb.inputs)
    cells = frame.iloc[np.flatnonzero(is_new), names.index(match_name(field.name, names))]
    return replace(field, levels=tuple(sorted({*field.levels, *factorize(cells)[1]})))


def _without_unseen(column: Column) -> Column:
    """A level that has no place on an ordered scale is as good as missing."""
    if not column.kind.has_levels:
        return column
    codes = np.where(column.values == column.field.unseen, MISSING, column.values)
    return Column(column.field, codes.astype(np.int32))
