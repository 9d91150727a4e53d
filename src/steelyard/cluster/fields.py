"""The table's fields, from the fields that `make_table` gives each partition."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from steelyard.errors import InputError, listing
from steelyard.tables import Field, Kind, Notation
from steelyard.tables.dataset import check_levels


def have_one_kind(fields: Sequence[Field]) -> bool:
    """If not, as when only some partitions hold nothing but dates, the column is text."""
    return len({field.kind for field in fields}) == 1


def join_fields(fields: Sequence[Field]) -> Field:
    """One column's field, from its fields in partitions that agree on its kind."""
    name, kind = fields[0].name, fields[0].kind
    listings = list(dict.fromkeys(field.levels for field in fields))
    levels = set().union(*listings)
    check_levels(name, len(levels))
    joined = listings[0]
    if len(listings) > 1:
        joined = _join_orders(name, listings) if kind is Kind.ORDERED else tuple(sorted(levels))
    missing = tuple(dict.fromkeys(c for f in fields for c in f.missing if c not in levels))
    return Field(name, kind, joined, missing, notation=_join_notations(fields))


def _join_notations(fields: Sequence[Field]) -> Notation:
    """All that any partition shows. One that contradicts it is refused when it is conformed."""
    notations, plain = dict.fromkeys(field.notation for field in fields), vars(Notation()).items()
    shown = dict(pair for n in reversed(notations) for pair in vars(n).items() if pair not in plain)
    labels = dict(pair for notation in notations for pair in notation.labels)
    return replace(Notation(**shown), labels=tuple(labels.items()))


def _join_orders(name: str, orders: list[tuple[str, ...]]) -> tuple[str, ...]:
    """The one order that agrees with every partition's."""
    steps = {pair for order in orders for pair in pairwise(order)}
    sorter: TopologicalSorter[str] = TopologicalSorter({level: () for o in orders for level in o})
    for lower, higher in steps:
        sorter.add(higher, lower)
    with suppress(CycleError):
        joined = tuple(sorter.static_order())
        if set(pairwise(joined)) <= steps:
            return joined
    raise InputError(
        f"The partitions do not settle the order of the levels of {name!r}: "
        f"{listing((' < '.join(order) for order in orders), 3)}. List them all, in its dtype or "
        "with --ordered."
    )
