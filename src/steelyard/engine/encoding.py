"""A mixed table as a matrix of standardised numeric features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steelyard.errors import InputError, notify
from steelyard.knowledge import Gap, Levels
from steelyard.knowledge.spelling import quote
from steelyard.tables import Column, Field, Kind, Table

MOST_LEVELS = 100
MOST_CELLS = 1_000_000_000
# With fewer gaps than this, a column's being blank is no feature.
_LEAST_MISSING = 5
# In standard deviations. Further out, a square could overflow.
_FARTHEST = 1e100


@dataclass(frozen=True)
class Feature:
    """A column's value or rank, or 1 where `condition` holds and 0 where it does not."""

    field: Field
    condition: Levels | Gap | None = None

    def read(self, table: Table) -> np.ndarray:
        """NaN stands for a gap or an unseen level."""
        column = table[self.field.name]
        if self.condition is None:
            return column.as_numbers()
        holds = self.condition.degree(column).astype(np.float64)
        if isinstance(self.condition, Levels):
            holds[column.is_missing | (column.values == self.field.unseen)] = np.nan
        return holds

    def __str__(self) -> str:
        unit = {Kind.DATE: " (days since 1970)", Kind.ORDERED: " (rank from 0)"}
        return str(self.condition or quote(self.field.name) + unit.get(self.field.kind, ""))


@dataclass(frozen=True, eq=False)
class Encoding:
    """The features that varied in training, with their means and standard deviations."""

    features: tuple[Feature, ...]
    means: np.ndarray
    scales: np.ndarray

    @classmethod
    def fit(
        cls, table: Table, weights: np.ndarray, *, every_level: bool
    ) -> tuple["Encoding", np.ndarray]:
        """The encoding and the table's matrix. Unless `every_level`, the commonest has none."""
        features = [f for column in table for f in _features_of(column, weights, every_level)]
        if len(features) * table.n_rows > MOST_CELLS:
            raise InputError(
                f"{table.n_rows:,} rows by {len(features):,} features, counting levels, pass the "
                f"limit of {MOST_CELLS:,} cells. Use fewer rows, or group the levels."
            )
        lines, shares = np.empty((len(features), table.n_rows)), weights / weights.sum()
        kept: list[Feature] = []
        moments = np.empty((2, len(features)))
        for feature in features:
            lines[len(kept)] = feature.read(table)
            if found := _standardise(lines[len(kept)], shares):
                moments[:, len(kept)] = found
                kept.append(feature)
        return cls(tuple(kept), *moments[:, : len(kept)]), lines[: len(kept)].T

    @property
    def names(self) -> list[str]:
        return [str(feature) for feature in self.features]

    def take(self, positions: list[int]) -> "Encoding":
        features = tuple(self.features[position] for position in positions)
        return Encoding(features, self.means[positions], self.scales[positions])

    def matrix(self, table: Table) -> np.ndarray:
        """Shape (rows, features). What is unknown counts as the training mean, which is 0."""
        lines = np.empty((len(self.features), table.n_rows))
        with np.errstate(over="ignore"):
            for line, feature, mean, scale in zip(
                lines, self.features, self.means, self.scales, strict=True
            ):
                np.subtract(feature.read(table), mean, out=line)
                line *= 1 / scale
                if not line @ line < _FARTHEST:
                    np.clip(np.nan_to_num(line, copy=False), -_FARTHEST, _FARTHEST, out=line)
        return lines.T

    def in_units(self, weights: np.ndarray, constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Linear functions of the standardised features, rewritten for the features as they are."""
        return weights / self.scales, constants - weights @ (self.means / self.scales)


def common_levels(column: Column, weights: np.ndarray) -> list[int]:
    """The codes of the levels that occur, commonest first, up to `MOST_LEVELS`."""
    totals = np.bincount(column.values + 1, weights, column.field.unseen + 2)[1:-1]
    codes = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    if len(codes) > MOST_LEVELS:
        notify("many_levels", columns=[column.name], levels_seen=len(codes), most=MOST_LEVELS)
    return codes[:MOST_LEVELS].tolist()


def _features_of(column: Column, weights: np.ndarray, every_level: bool) -> Iterator[Feature]:
    field = column.field
    if column.kind.has_order:
        yield Feature(field)
    else:
        codes = common_levels(column, weights)
        codes = [max(codes)] if len(codes) == 2 else codes if every_level else codes[1:]
        yield from (Feature(field, Levels(field, (field.levels[c],))) for c in sorted(codes))
    if weights[column.is_missing].sum() >= _LEAST_MISSING:
        yield Feature(field, Gap(field))


def _standardise(line: np.ndarray, shares: np.ndarray) -> tuple[float, float] | None:
    """Standardise in place, with 0 for NaN. Gives the mean and deviation, or None if constant."""
    low, high = np.fmin.reduce(line), np.fmax.reduce(line)
    if not low < high:
        return None
    mean = line @ shares
    if np.isnan(mean):
        is_missing = np.isnan(line)
        line[is_missing] = mean = np.average(line[~is_missing], weights=shares[~is_missing])
    line -= mean
    # Squares are taken within the range, where neither huge nor tiny units can spoil them.
    line *= 1 / (high - low)
    spread = np.sqrt((line * shares) @ line)
    line *= 1 / spread
    return mean, spread * (high - low)
