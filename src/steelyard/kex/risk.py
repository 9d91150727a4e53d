"""Structural risk minimisation: the risk of each base in a grid, and the choice among them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from steelyard import progress
from steelyard.engine.splitter import Fold
from steelyard.errors import InputError
from steelyard.kex.assessing import MEASURES, Walk, assess
from steelyard.kex.search import Bases, Settings, enumerate_bases
from steelyard.kex.terms import CodedRows, Terms
from steelyard.stats import guaranteed_risk


@dataclass(frozen=True)
class Grid:
    """Ascending numbers of features and lengths, and levels. Length 0 is the base rule alone."""

    n_features: tuple[int, ...]
    lengths: tuple[int, ...]
    alphas: tuple[float, ...]

    @property
    def size(self) -> int:
        return len(self.n_features) * len(self.lengths) * len(self.alphas)

    def to_frame(self) -> pd.DataFrame:
        cells = product(self.n_features, self.lengths, self.alphas)
        return pd.DataFrame(cells, columns=["n_features", "max_length", "alpha"])


class GridRisks(NamedTuple):
    """What one enumeration says of each cell of a grid."""

    losses: np.ndarray  # (cells, measures)
    n_rules: np.ndarray
    n_candidates: np.ndarray


def try_grid(
    coded: CodedRows, fold: Fold | None, terms: Terms, settings: Settings, grid: Grid
) -> GridRisks:
    """Learn on a fold's training rows and measure on the others. `None` uses all rows for both."""
    largest = (grid.lengths[-1], grid.alphas, grid.n_features[-1])
    bases = enumerate_bases(coded, fold, terms, settings, *largest)
    walks = list(_walks(bases, grid))
    n_rules = [
        bases.rules.verdicts[walk.rules[:end]].sum(axis=0) for walk in walks for end in walk.ends
    ]
    n_tested = [bases.tested[:length, :n].sum() for n in grid.n_features for length in grid.lengths]
    losses = assess(coded, fold, bases, walks).reshape(-1, len(MEASURES))
    return GridRisks(losses, np.ravel(n_rules), np.repeat(n_tested, len(grid.alphas)))


def _walks(bases: Bases, grid: Grid) -> Iterator[Walk]:
    """For each number of features, its rules with a stage for each length."""
    lengths, needed = bases.lengths, bases.features_needed
    for n_features in grid.n_features:
        rules = np.flatnonzero(needed <= n_features)
        ends = np.searchsorted(lengths[rules], grid.lengths, side="right")
        yield Walk(rules, ends, np.ones(len(ends)), from_first=False)


def try_folds(coded: CodedRows, settings: Settings, grid: Grid) -> Iterator[GridRisks]:
    """Each fold's outcome in turn, but for folds with nothing to train or to test on."""
    folds = coded.training.folds
    for fold in folds:
        progress.advance("Choosing the size, fold", fold.index + 1, len(folds))
        terms = settings.make_terms(coded, fold)
        if terms.class_totals.any():
            outcome = try_grid(coded, fold, terms, settings, grid)
            if not np.isnan(outcome.losses).any():
                yield outcome


def running_table(grid: Grid, outcomes: list[GridRisks], measure: str) -> pd.DataFrame:
    """Means and standard deviations over the folds so far, with the base that they favour."""
    losses = np.array([outcome.losses for outcome in outcomes])
    n_rules = np.mean([outcome.n_rules for outcome in outcomes], axis=0)
    spreads = losses.std(axis=0, ddof=1) if len(losses) > 1 else np.full(losses.shape[1:], np.nan)
    columns: dict[str, np.ndarray] = {}
    for name, mean, spread in zip(MEASURES, losses.mean(axis=0).T, spreads.T, strict=True):
        columns |= {name: mean, f"{name}_std": spread}
    table = grid.to_frame().assign(**columns, n_rules=n_rules, n_folds=len(outcomes))
    table.attrs["criterion"] = measure
    is_empty = table.max_length.to_numpy() == 0
    return _with_choice(table, _as_good_as_best(losses[:, :, MEASURES.index(measure)], is_empty))


def _as_good_as_best(losses: np.ndarray, is_empty: np.ndarray) -> np.ndarray:
    """From losses by fold and cell. Having rules at all must pay by a standard error."""
    excess = losses - losses[:, [losses.mean(axis=0).argmin()]]
    noise = excess.std(axis=0, ddof=1) / np.sqrt(len(losses)) if len(losses) > 1 else 0.0
    return excess.mean(axis=0) <= noise * is_empty


def bound_table(
    grid: Grid, outcome: GridRisks, totals: np.ndarray, error_free: bool
) -> pd.DataFrame:
    """Training error and the Vapnik-Chervonenkis bound, with the base that has the least."""
    errors = np.minimum(outcome.losses[:, MEASURES.index("error")], 1)
    capacities = (len(totals) - 1) * (outcome.n_candidates + 1)
    pairs, n_rows = zip(errors, capacities, strict=True), totals.sum()
    bounds = np.array([guaranteed_risk(e, n_rows, h, error_free=error_free) for e, h in pairs])
    if error_free and np.isinf(bounds).all():
        raise InputError(
            "No base is free of training errors and has a finite bound. Use the criterion 'bound'."
        )
    table = grid.to_frame().assign(
        training_error=errors, capacity=capacities, bound=bounds, n_rules=outcome.n_rules
    )
    return _with_choice(table, bounds == bounds.min())


def _with_choice(table: pd.DataFrame, good_enough: np.ndarray) -> pd.DataFrame:
    """Mark the smallest base that is good enough, and list the base rule alone only once."""
    keys = (table.alpha, table.n_features, table.max_length, table.n_rules, ~good_enough)
    is_empty = (table.max_length == 0).to_numpy()
    order = np.lexsort(keys)
    kept = ~is_empty
    kept[order[is_empty[order]][:1]] = True
    return table.assign(chosen=table.index == order[0])[kept].reset_index(drop=True)


def risk_slices(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Length x level at the chosen number of features, and features x level at the chosen length.

    A size that was not varied has no slice. The base rule alone is in none.
    """
    rows = table[table.max_length > 0]
    held = rows[rows.chosen].iloc[0] if rows.chosen.any() else rows.iloc[-1]
    pairs = (("max_length", "n_features"), ("n_features", "max_length"))
    varied = [pair for pair in pairs if rows[pair[0]].nunique() > 1] or pairs[:1]
    return {along: rows[rows[other] == held[other]] for along, other in varied}
