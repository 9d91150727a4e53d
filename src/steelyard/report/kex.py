"""KEX's risk against the size of the base."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from steelyard.errors import InputError, match_name
from steelyard.kex.risk import risk_slices
from steelyard.report.style import GREY, PALETTE, prepare_axes

_SIZES = {"max_length": "most conditions in a rule", "n_features": "top-ranked columns in use"}
_MEASURES = {
    "error": "cross-validated error",
    "log_loss": "cross-validated log loss",
    "brier": "cross-validated Brier score",
    "bound": "bound on the risk (a criterion only)",
    "training_error": "training error",
    "n_rules": "rules",
}


def plot_risks(
    table: pd.DataFrame | None,
    along: str | None = None,
    measure: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A `risk_table_` along "max_length" or "n_features", with a line for each level.

    The other size is held at its chosen value. Bars are standard deviations over the folds.
    """
    if table is None:
        raise InputError("This model's size was given, so it has no table of risks to plot.")
    slices, measures = risk_slices(table), [name for name in _MEASURES if name in table]
    along = match_name(along or next(iter(slices)), list(slices), "size that varies called")
    measure = match_name(measure or measures[0], measures, "measure")
    ax, rows = prepare_axes(ax), slices[along]
    ax.set_prop_cycle(color=PALETTE)
    for alpha, line in rows.groupby("alpha", sort=False):
        spread = line.get(f"{measure}_std")
        ax.errorbar(
            line[along], line[measure], spread, marker=".", elinewidth=0.6, label=f"alpha {alpha:g}"
        )
    for value in table.loc[table.max_length == 0, measure]:
        ax.axhline(value, color=GREY, linestyle=":", label="no rules")
    best = rows[rows.chosen]
    ax.scatter(best[along], best[measure], s=160, facecolors="none", edgecolors="k", label="chosen")
    if along == "n_features":
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xticks(ticks := rows[along].unique(), labels=ticks)
    if measure.endswith("error"):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel=_SIZES[along], ylabel=_MEASURES[measure])
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax
