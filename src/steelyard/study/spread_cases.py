"""What a study asks of a Dask table: a bounded sample of its cases, and tallies over them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import dask
import numpy as np

from steelyard.cluster.census import Census, classes_of
from steelyard.cluster.rows import add_up
from steelyard.cluster.source import Part, Source
from steelyard.cluster.training import join_tables
from steelyard.knowledge import KnowledgeBase
from steelyard.study.assessment import Scores
from steelyard.study.cases import Cases
from steelyard.study.parting import Lots, Share
from steelyard.study.tally import Predict, Tally, tally_cases, tally_rows
from steelyard.tables import Dataset, Field, conform_table

_MOST_ROWS, _MOST_CELLS = 200_000, 20_000_000
_SAMPLING = 5


class Sample(NamedTuple):
    cases: Cases
    in_shares: np.ndarray  # (shares, rows): their weight in each share that was asked about
    groups: np.ndarray  # the distinct units of the whole table, if it is grouped


@dataclass(frozen=True, eq=False)
class SpreadCases:
    """Turns partitions into `Cases`. It travels with each task, so it holds no table."""

    fields: tuple[Field, ...]
    classes: np.ndarray
    target: str
    lots: Lots
    is_survey: bool

    def sample(self, census: Census, source: Source, shares: Sequence[Share] = ()) -> Sample:
        """Rows of `source` at random, at a rate that takes at most about 200,000 of `census`."""
        rate = min(_MOST_ROWS, _MOST_CELLS / len(self.fields)) / census.rows.sum()
        drawing = source.each(partial(self._draw, rate, shares), source.names)
        cases, in_shares, groups = zip(*dask.compute(*drawing), strict=True)
        return Sample(_join(cases), np.hstack(in_shares), np.unique(np.concatenate(groups)))

    def score(
        self, models: dict[str, Predict], fields: Sequence[Field], test: Source, kb: KnowledgeBase
    ) -> dict[str, Scores]:
        """Each model on every row of `test`, of which only the columns of `fields` are read."""
        work = partial(replace(self, fields=tuple(fields))._tally, list(models.values()), kb)
        tallies = add_up(test.each(work, [field.name for field in fields]))
        return dict(zip(models, map(Scores.of, tallies), strict=True))

    def _cases(self, part: Part, y: np.ndarray, units: np.ndarray, rows: np.ndarray) -> Cases:
        table = conform_table(part.frame.take(rows), self.fields)
        dataset = Dataset(table, y[rows], self.classes, part.weights[rows], self.target, rows)
        dataset = replace(dataset, weight_kind="survey" if self.is_survey else "frequency")
        return Cases(dataset, units[rows], part.groups is not None, self.is_survey)

    def _draw(self, rate: float, shares: Sequence[Share], part: Part) -> Sample:
        y, units = classes_of(part, self.classes), self.lots.of_units(part)
        is_drawn = self.lots.chance(self.lots.of_rows(part), _SAMPLING) <= rate
        rows = np.flatnonzero(is_drawn & (y >= 0))
        in_shares = np.array([share(part)[rows] for share in shares]).reshape(
            len(shares), len(rows)
        )
        groups = units[:0] if part.groups is None else np.unique(units[y >= 0])
        return Sample(self._cases(part, y, units, rows), in_shares, groups)

    def _tally(self, models: list[Predict], kb: KnowledgeBase, part: Part) -> list[Tally]:
        y = classes_of(part, self.classes)
        if not len(rows := np.flatnonzero(y >= 0)):
            nothing = tally_rows(y[rows], np.empty((0, len(self.classes))), np.empty(0), rows, kb)
            return [nothing] * len(models)
        cases = self._cases(part, y, self.lots.of_units(part), rows)
        return [tally_cases(model, cases, kb, self.lots.seed + part.number) for model in models]


def _join(pieces: Sequence[Cases]) -> Cases:
    datasets = [piece.dataset for piece in pieces]
    y, weights = (
        np.concatenate([d.y for d in datasets]),
        np.concatenate([d.weights for d in datasets]),
    )
    table = join_tables([dataset.table for dataset in datasets])
    dataset = replace(datasets[0], table=table, y=y, weights=weights, positions=np.arange(len(y)))
    return replace(pieces[0], dataset=dataset, units=np.concatenate([p.units for p in pieces]))
