"""A rule: conditions that must all hold, and the weights that they then add."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import zip_longest

import numpy as np

from steelyard.errors import InputError
from steelyard.knowledge.conditions import Condition, Graded
from steelyard.tables import Table

# Far beyond any fitted weight, and small enough that sums of weights cannot overflow.
_LARGEST_LOG_WEIGHT, _LARGEST_AMOUNT = 1e6, 1e100


@dataclass(frozen=True)
class Rule:
    """`weights` has one for each class, or just one; `counts` are of the training rows covered.

    A row is covered if its values are known, and the rule applies to it at least in part.
    `shares` has the degree to which each condition holds on an unknown value; by default, 0.
    """

    conditions: tuple[Condition, ...]
    weights: tuple[float, ...]
    counts: tuple[float, ...] = field(default=(), compare=False)
    expert: bool = False
    shares: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "conditions", tuple(self.conditions))
        object.__setattr__(self, "weights", check_weights(self.weights))
        object.__setattr__(self, "counts", tuple(map(float, self.counts)))
        check_conjunction(self.conditions)
        shares = tuple(map(float, self.shares)) or (0.0,) * len(self.conditions)
        if len(shares) != len(self.conditions) or not all(0 <= share <= 1 for share in shares):
            raise InputError("A rule needs a share from 0 to 1 for each of its conditions.")
        object.__setattr__(self, "shares", shares)

    @property
    def n_conditions(self) -> int:
        return sum(condition.size for condition in self.conditions)

    @property
    def is_graded(self) -> bool:
        return isinstance(self.conditions[0], Graded)

    @property
    def text(self) -> str:
        """The conditions as printed, which `parse_conditions` reads back."""
        return conjunction_text(self.conditions)

    def degree(self, table: Table) -> np.ndarray:
        """For each row, a boolean or, if the rule may apply in part, a number from 0 to 1."""
        return conjunction_degree(self.conditions, table, self.shares)

    def __str__(self) -> str:
        return f"IF {self.text}"


def conjunction_text(conditions: Sequence[Condition]) -> str:
    return " AND ".join(map(str, conditions))


def conjunction_degree(
    conditions: Sequence[Condition], table: Table, shares: Sequence[float] = ()
) -> np.ndarray:
    degrees = []
    for condition, share in zip_longest(conditions, shares):
        degree = condition.degree(column := table[condition.field.name])
        if share and (unknown := condition.is_unknown(column)).any():
            degree = np.where(unknown, share, degree)
        degrees.append(degree)
    return reduce(np.multiply, degrees)


def check_conjunction(conditions: Sequence[Condition]) -> None:
    if not conditions:
        raise InputError("A rule needs at least one condition.")
    if len({condition.field.name for condition in conditions}) < len(conditions):
        raise InputError(
            f"A rule has at most one condition a column: {conjunction_text(conditions)}."
        )
    if len(conditions) > 1 and any(isinstance(condition, Graded) for condition in conditions):
        raise InputError(f"A graded condition stands alone: {conjunction_text(conditions)}.")


def check_weights(weights: Sequence[float], is_amount: bool | None = None) -> tuple[float, ...]:
    """By default, a lone weight may be an amount in the outcome's own units."""
    is_amount = len(weights) == 1 if is_amount is None else is_amount
    largest = _LARGEST_AMOUNT if is_amount else _LARGEST_LOG_WEIGHT
    for weight in weights:
        if not abs(weight) <= largest:
            raise InputError(f"Weights must be numbers between ±{largest:,.7g}.")
    return tuple(map(float, weights))


def check_counts(counts: Sequence[float], n_classes: int) -> tuple[float, ...]:
    """Without classes, they are cases, the sum of their amounts, and the exposure behind it."""
    sizes = counts if n_classes else [*counts[::2], *map(abs, counts[1:2])]
    if len(counts) not in (0, n_classes or 3) or not all(0 <= size < 1e100 for size in sizes):
        raise InputError("Counts of rows must be 0 or more, with one for each class.")
    return tuple(float(count) for count in counts)
