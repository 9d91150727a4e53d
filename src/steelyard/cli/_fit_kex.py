"""The options of `steelyard fit --method kex`, and its live table of risks."""

import shutil
import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from steelyard.cli._options import flag, parse_setting, setting
from steelyard.cli._terminal import format_table, say, write
from steelyard.errors import counted

if TYPE_CHECKING:
    from steelyard.kex.classifier import KexClassifier


def _setting(metavar: str, help: str) -> Any:
    return setting(metavar, f"KEX: {help}")


@dataclass(frozen=True)
class KexOptions:
    """Each field is an option. `None` leaves the estimator's default."""

    alpha: str | None = _setting("LEVEL[,..]", "the test's level, or several to choose from.")
    n_features: str | None = _setting("N[,..]", "how many top-ranked columns to use, or auto.")
    ranking: str | None = _setting("HOW", "chi-square, a method of `rank`, or columns: A,B,C.")
    preset: str | None = _setting("NAME", "full, minimal, strong or no-noise.")
    max_support: float | None = _setting("N", "the most rows a rule may cover.")
    validity: str | None = _setting("LOW,HIGH", "the share of a rule's rows in its largest class.")
    coverage: str | None = _setting("LOW,HIGH", "the share of that class that a rule covers.")
    discretizer: str | None = _setting("NAME", "chisplit, chimerge, caim, tse, kex or mdlp.")
    group_levels: bool = flag("--group-levels", "KEX: join levels that point to one class.")
    criterion: str | None = _setting("NAME", "brier, log_loss, error, bound or error_free_bound.")


def make_kex(options: KexOptions, **shared: Any) -> "KexClassifier":
    """The estimator. `shared` are parameters that other options set; `None` means the default."""
    from steelyard.kex.classifier import KexClassifier

    given = {name: value for name, value in (asdict(options) | shared).items() if value is not None}
    for name in {"alpha", "n_features", "validity", "coverage"} & given.keys():
        given[name] = parse_setting(given[name], name)
    if "," in given.get("ranking", ""):
        given["ranking"] = [name.strip() for name in given["ranking"].split(",") if name.strip()]
    return KexClassifier(**given, callback=LiveTable())


def format_risks(table: pd.DataFrame) -> str:
    """A `risk_table_` as length x level and features x level, through the chosen size."""
    from steelyard.kex.risk import risk_slices

    if "bound" in table:
        heading = "Bound on the risk, as a criterion only (rules); * is chosen"
    else:
        folds, criterion = counted(table.n_folds.iloc[0], "fold"), table.attrs["criterion"]
        heading = f"Error % ± deviation (mean rules) after {folds}; * is chosen by {criterion}"
    parts = [heading]
    for along, rows in risk_slices(table).items():
        cells = rows.assign(cell=[_format_cell(row) for row in rows.itertuples()])
        grid = cells.pivot(index=along, columns="alpha", values="cell").iloc[:, ::-1].fillna("")
        header = [f"{'length' if along == 'max_length' else 'columns'} \\ alpha"]
        header += [f"{alpha:g}" for alpha in grid.columns]
        parts.append(format_table(header, ([str(n), *line] for n, *line in grid.itertuples())))
    parts += [f"No rules: {_format_cell(row)}" for row in table[table.max_length == 0].itertuples()]
    return "\n\n".join(parts)


def _format_cell(row: Any) -> str:
    if hasattr(row, "bound"):
        risk = f"{row.bound:.2f}"
    else:
        risk = f"{100 * row.error:.1f}" + (f"±{100 * row.error_std:.1f}" if row.n_folds > 1 else "")
    return f"{'*' if row.chosen else ''}{risk} ({row.n_rules:,.0f})"


class LiveTable:
    """Shows the risks after each fold: redrawn in a terminal, and as one line in a log."""

    def __init__(self) -> None:
        self._lines_drawn = 0

    def __sklearn_clone__(self) -> None:
        """Copies of the estimator, which measure its error, stay silent."""

    def __call__(self, table: pd.DataFrame) -> None:
        text = (
            f"{format_risks(table)}\nCtrl-C keeps the choice so far." if sys.stderr.isatty() else ""
        )
        lines, (width, height) = text.splitlines(), shutil.get_terminal_size()
        if lines and len(lines) < height:
            if self._lines_drawn:
                write(sys.stderr, f"\x1b[{self._lines_drawn}F\x1b[J")
            say("\n".join(line[:width] for line in lines))
            self._lines_drawn = len(lines)
        else:
            best = next(table[table.chosen].itertuples())
            say(
                f"After fold {best.n_folds}: length {best.max_length}, alpha {best.alpha:g}, "
                f"{counted(best.n_features, 'column')}, error {best.error:.1%}, "
                f"{counted(round(best.n_rules), 'rule')}."
            )
