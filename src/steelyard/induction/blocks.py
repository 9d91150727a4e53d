"""A block of training rows, and how folds and samples are dealt from it.

Rows of each class are numbered down the whole table and dealt like cards, a shuffled round at a
time. A block needs to know only how many came before it, so folds and samples are stratified and
do not depend on where blocks begin.
"""

from dataclasses import dataclass

import numpy as np

from steelyard.kernels import kernel
from steelyard.tables import Table


@dataclass(frozen=True)
class Fold:
    index: int
    count: int
    seed: int = 0
    is_dealt: bool = True  # if not, the user listed it, perhaps to keep dependent rows together


@dataclass(frozen=True, eq=False)
class Block:
    table: Table
    y: np.ndarray
    weights: np.ndarray
    rows_before: np.ndarray  # of each class, in earlier blocks
    weight_before: np.ndarray | None = None  # likewise; set if folds may divide a row's weight
    listed: np.ndarray | None = None  # the user's splits: (folds, train or test, rows) counts
    cases: np.ndarray | None = None  # how much of one case each row is, unless that is 1

    def split(self, fold: Fold | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weight in training and in testing. `None` trains on everything."""
        if fold is None:
            return self.weights, np.zeros_like(self.weights)
        if self.listed is not None:
            train, test = self.listed[fold.index] * self.weights
            return train, test
        hands = np.full(len(self.rows_before), fold.count)
        if self.weight_before is None:
            test = self.weights * self._deal_rows(hands, fold.index, fold.seed)[0]
        else:
            test = _deal(self.y, self.weights, self.weight_before, hands, fold.index, fold.seed)[0]
        return self.weights - test, test

    def _deal_rows(self, hands: np.ndarray, hand: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        return _deal(self.y, np.ones(len(self.y)), self.rows_before, hands, hand, seed)


def sample_block(block: Block, strides: np.ndarray, seed: int) -> Block:
    """One row in every `strides[k]` of class `k`."""
    dealt, rows_before = block._deal_rows(strides, 0, seed)
    rows = np.flatnonzero(dealt)
    listed = None if block.listed is None else block.listed[:, :, rows]
    cases = None if block.cases is None else block.cases[rows]
    return Block(
        block.table.take(rows), block.y[rows], block.weights[rows], rows_before, None, listed, cases
    )


@kernel
def _deal(
    y: np.ndarray, cards: np.ndarray, before: np.ndarray, hands: np.ndarray, hand: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """How many of each row's cards, and of each class's earlier ones, go to `hand`."""
    position = before.copy()
    earlier = np.zeros(len(before), np.int64)
    for k in range(len(before)):
        earlier[k] = _dealt_so_far(before[k], k, hands[k], hand, seed)
    so_far = earlier.copy()
    dealt = np.zeros(len(y))
    for row in range(len(y)):
        k = y[row]
        position[k] += np.int64(cards[row])
        now = _dealt_so_far(position[k], k, hands[k], hand, seed)
        dealt[row], so_far[k] = now - so_far[k], now
    return dealt, earlier


@kernel
def _dealt_so_far(position: int, k: int, hands: int, hand: int, seed: int) -> int:
    rounds = position // hands
    mixed = np.uint64((rounds * 1_009 + k) * 1_000_003 + seed + 1)
    for multiplier in (0x3F58476D1CE4E5B9, 0x14D049BB133111EB, 0x1E3779B97F4A7C15):
        mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(multiplier)
    first_card = (int(np.int64(mixed >> np.uint64(33))) + hand) % hands
    return rounds + (first_card < position - rounds * hands)
