"""From replicates to each figure's interval, and to the verdict against each other model."""

import numpy as np
import pandas as pd

from steelyard.study._figures import FIGURES, LOSSES, Terms
from steelyard.study._jackknife import interval, margin, share_interval
from steelyard.study._tally import ErrorTally
from steelyard.study.assessment import LIMITS, RULES
from steelyard.tables.outcomes import OutcomeKind

_UP_TO_1 = ("r_squared", "deviance_explained", "rps_skill", "ks")
_SIGNED = ("cost", "calibration_slope", "bias", "r_squared", "deviance_explained", "rps_skill")
_ROUNDING = 1e-9


def cases_behind_shares(tally: ErrorTally, n_independent: float) -> dict[str, float]:
    """For each figure that is a share, the cases that it is a share of."""
    cases = max(tally.sums["cases"].sum(), 1e-300)
    if "events" in tally.sums or not tally.decisions.size:
        events = n_independent * np.sum(tally.sums.get("events", 0.0)) / cases
    else:
        events = n_independent * (1 - tally.decisions.sum(axis=0).max() / cases)
    return {
        "auc": min(events, n_independent - events) if tally.flagged.size else events,
        "concordance": max(events, 1.0),
        "accuracy": n_independent,
        "coverage": n_independent,
        "sensitivity": events,
        "specificity": n_independent - events,
    }


def figure_table(
    replicates: dict[str, Terms], evidence: dict[str, float], n_folds: int
) -> pd.DataFrame:
    figures = {}
    for name, measures in replicates.items():
        for measure, values in measures.items():
            if not np.isnan(values[:, 0]).any():
                figures[name, measure] = _interval(measure, values, evidence, n_folds)
        if (name, "ks") in figures and (name, "auc") in figures:
            figures[name, "gini"] = tuple(2 * limit - 1 for limit in figures[name, "auc"])
    index = pd.MultiIndex.from_tuples(list(figures), names=["model", "measure"])
    return pd.DataFrame(list(figures.values()), index, LIMITS)


def _interval(
    measure: str, replicates: np.ndarray, evidence: dict[str, float], n_folds: int
) -> tuple[float, ...]:
    # Each case counts twice: it is tested in one fold, and learned from in the others.
    widening = n_folds / max(n_folds - 1, 1)
    half = margin(replicates, n_folds, widening)
    if measure in evidence:
        share, low, high = share_interval(replicates, half, evidence[measure])
        if measure in ("auc", "concordance") and n_folds > 1:
            # Wilson's interval leans to a half, but the model has more rows than the folds had.
            high = max(high, min(share + np.nan_to_num(half) * np.sqrt(widening), 1.0))
        return share, low, high
    estimate, low, high = interval(replicates, half, -np.inf if measure in _SIGNED else 0.0)
    return estimate, low, np.minimum(high, 1.0) if measure in _UP_TO_1 else high


def compare(replicates: dict[str, Terms], n_folds: int, outcome: OutcomeKind) -> pd.DataFrame:
    """Gains are paired: both models have the same folds, and lose the same batch."""
    own, lines, measures = replicates[RULES], {}, FIGURES[outcome][2:]
    for name, other in replicates.items():
        if name != RULES:
            paired = ((own[m] - other[m]) * (-1 if m in LOSSES else 1) for m in measures)
            second, deciding = (interval(gain, margin(gain, n_folds)) for gain in paired)
            lines[name] = (*second, *deciding, _verdict(_clear_sign(second), _clear_sign(deciding)))
    gains = [f"{measure}_gain{end}" for measure in measures for end in ("", "_low", "_high")]
    return pd.DataFrame(list(lines.values()), pd.Index(lines, name="baseline"), [*gains, "verdict"])


def _clear_sign(limits: tuple[float, float, float]) -> int:
    _, low, high = limits
    return int(low > _ROUNDING) - int(high < -_ROUNDING)


def _verdict(second: int, deciding: int) -> str:
    """From the signs of clear gains. Either measure can lose, unless the other wins."""
    if second + deciding < 0:
        return "worse"
    return "better" if deciding > 0 <= second else "unclear"
