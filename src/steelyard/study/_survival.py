"""The figures and curves of a time to an event, from the rows of each fold."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from steelyard.engine.concordance import count_pairs_by_row
from steelyard.knowledge.links import Hazard
from steelyard.knowledge.remembering import FEWEST_CASES
from steelyard.study._figures import event_terms
from steelyard.study._follow_up import observed_in
from steelyard.study._tally import N_BATCHES, ErrorTally, sum_terms, tally_risks
from steelyard.study.kaplan_meier import at_horizon, kaplan_meier
from steelyard.study.metrics import share_below

_GROUPS = {
    1: ["all"],
    2: ["lower risk", "higher risk"],
    3: ["low risk", "middle risk", "high risk"],
}
_MOST_BANDS, _CASES_PER_BAND, _STEPS_A_MARK, _MOST_MARKS = 10, 50, 8, 6
_TOTALS_AVERAGED = 2_000


def tally_folds(folds: Sequence[np.ndarray], link: Hazard, fine: bool) -> list[ErrorTally]:
    """Censoring is estimated from all the folds' rows together. Pairs lie within a fold."""
    pooled = np.concatenate(folds)
    is_case, weights = at_horizon(observed_in(pooled), pooled["weight"], link.horizon)
    # Unless someone is followed to the horizon, or all fail before it, nothing is known there.
    is_known = math.isclose(weights.sum(), pooled["weight"].sum(), rel_tol=1e-6)
    ends = np.cumsum([len(rows) for rows in folds])[:-1]
    parts = zip(folds, np.split(is_case, ends), np.split(weights * is_known, ends), strict=True)
    return [_tally_fold(*part, link, fine, is_known) for part in parts]


def _tally_fold(
    rows: np.ndarray,
    is_case: np.ndarray,
    weights: np.ndarray,
    link: Hazard,
    fine: bool,
    is_known: bool,
) -> ErrorTally:
    risks, batches = link.chance(rows["total"]), rows["batch"]
    sums = sum_terms(event_terms(is_case, risks), weights, batches)
    plain = sum_terms({"predicted": risks * is_known}, rows["weight"], batches)
    pairs = count_pairs_by_row(observed_in(rows), rows["total"], rows["weight"])
    share = plain["cases"] / max(plain["cases"].sum(), 1e-300)
    for name, by_row in zip(("ordered pairs", "pairs"), pairs.T, strict=True):
        # Each pair was counted at both its rows, and goes whole when either's batch is left out.
        by_batch = np.bincount(batches, by_row, N_BATCHES)
        sums[name] = by_batch - share * by_batch.sum() / 2
    sums |= {"predicted": plain["predicted"], "rows": plain["cases"]}
    curves = tally_risks(is_case[:, None], risks[:, None], weights, batches, True, fine)
    return ErrorTally(sums, *curves)


def _bands(rows: np.ndarray, n_bands: int) -> list[np.ndarray]:
    """By predicted risk, with ties kept together."""
    _, places = np.unique(rows["total"], return_inverse=True)
    bands = (share_below(np.bincount(places, rows["weight"])) * n_bands).astype(int)[places]
    return [rows[bands == band] for band in np.unique(bands)]


def calibration_table(rows: np.ndarray, link: Hazard, n_independent: float) -> pd.DataFrame:
    """Bands of the risk by the horizon, each against its own Kaplan-Meier estimate."""
    scale, lines = n_independent / rows["weight"].sum(), []
    for band in _bands(rows, int(np.clip(n_independent // _CASES_PER_BAND, 2, _MOST_BANDS))):
        weights = band["weight"]
        observed = kaplan_meier(observed_in(band), weights * scale, link.horizon)[:3]
        predicted = np.average(link.chance(band["total"]), weights=weights)
        lines.append((weights.sum(), predicted, *map(float, observed)))
    return pd.DataFrame(lines, columns=["rows", "predicted", "observed", "low", "high"]).dropna()


def risk_groups(rows: np.ndarray, link: Hazard, n_independent: float) -> pd.DataFrame:
    """Thirds by predicted risk, over an even grid of times, so that no case's own time shows.

    `is_mark` is true at a few round times, for the numbers at risk. A curve ends with its last
    five cases.
    """
    end = min(link.times[-1], rows["time"].max()) or link.times[-1]
    power = 10.0 ** math.floor(math.log10(end / _MOST_MARKS))
    mark = next(m * power for m in (1, 2, 5, 10) if end / (m * power) <= _MOST_MARKS)
    steps = np.arange(int(end / mark * _STEPS_A_MARK + 1e-9) + 1)
    times = np.minimum([float(f"{step * mark / _STEPS_A_MARK:.12g}") for step in steps], end)
    groups, scale, tables = _bands(rows, 3), n_independent / rows["weight"].sum(), []
    for name, group in zip(_GROUPS[len(groups)], groups, strict=True):
        curve = kaplan_meier(observed_in(group), group["weight"] * scale, times)
        some = group[group["total"].argsort()][:: 1 + len(group) // _TOTALS_AVERAGED]
        predicted = np.average(link.risks(some["total"][:, None], times), 0, some["weight"])
        table = pd.DataFrame({"group": name, "time": times, **curve._asdict()})
        table.loc[curve.at_risk < FEWEST_CASES - 1e-6, ["risk", "low", "high"]] = np.nan
        table["at_risk"] /= scale
        tables.append(table.assign(predicted=predicted, is_mark=steps % _STEPS_A_MARK == 0))
    return pd.concat(tables, ignore_index=True)
