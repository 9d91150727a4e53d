"""The searches' only view of a table: blocks of rows, and sums over them.

A sum must not depend on how rows are divided into blocks, so terms are whole numbers or fixed
point. Terms are module-level functions of a block and small arguments, so that they can travel.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from steelyard.tables import Field
from steelyard.threads import count_threads, map_threads


class Rows(ABC):
    is_local = False  # whether the blocks are in this process

    @abstractmethod
    def map(self, change: Callable[..., Any], *arguments: Any) -> "Rows":
        """New blocks, `change(block, *arguments)`, which are kept where the old ones are."""

    @abstractmethod
    def sum(self, term: Callable[..., Any], *arguments: Any) -> Any:
        """`term(block, *arguments)` added over the blocks by `add`. This is one round."""

    def collect(self, term: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Each block's term, in order."""
        return list(self.sum(_queued, term, *arguments))

    def view(self, change: Callable[..., Any], *arguments: Any) -> "Rows":
        """As `map`, but rows that are read from files stay there."""
        return self.map(change, *arguments)

    def shrink(self, change: Callable[..., Any], *arguments: Any) -> "Rows":
        """As `map`, for a change that leaves so few rows that blocks may be joined."""
        return self.map(change, *arguments)

    def only(self, fields: Sequence[Field]) -> "Rows":
        """The rows, of which only these columns are needed. That saves reading the others."""
        return self


def _queued(block: Any, term: Callable[..., Any], *arguments: Any) -> deque[Any]:
    return deque([term(block, *arguments)])


def add(one: Any, other: Any) -> Any:
    """Add numbers, arrays or anything with `+`; tuples, lists and dicts add item by item."""
    if isinstance(one, dict):
        return one | other | {key: add(one[key], other[key]) for key in one if key in other}
    if isinstance(one, tuple | list):
        items = [add(*pair) for pair in zip(one, other, strict=True)]
        return getattr(one, "_make", type(one))(items)
    return one + other


class MemoryRows(Rows):
    """Blocks in this process, shared among threads."""

    is_local = True

    def __init__(self, blocks: Sequence[Any], n_jobs: int | None = 1) -> None:
        self.blocks = blocks
        self._n_threads = count_threads(n_jobs)

    def map(self, change: Callable[..., Any], *arguments: Any) -> "MemoryRows":
        return MemoryRows(self._each(change, arguments), self._n_threads)

    def sum(self, term: Callable[..., Any], *arguments: Any) -> Any:
        if len(self.blocks) == 1:
            return term(self.blocks[0], *arguments)
        return reduce(add, self._each(term, arguments))

    def _each(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Any]:
        return map_threads(lambda block: work(block, *arguments), self.blocks, self._n_threads)
