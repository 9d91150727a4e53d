"""A saved model, judged on new rows."""

from dataclasses import dataclass, field

import pandas as pd

from steelyard.errors import Note
from steelyard.files import PathLike
from steelyard.knowledge import KnowledgeBase
from steelyard.outputs import find_output
from steelyard.study._drift import Shift
from steelyard.study.assessment import LIMITS, Assessment

OTHER_MODEL = "other model"


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """It holds no rows, and prints as `steelyard evaluate` does.

    n_rows, n_tested : the rows, and those of them whose outcome is known
    n_cases : what the rows are worth as independent cases of equal weight
    error : the figures, tables and curves, or None without outcomes
    drift : for each of the model's columns, `psi`, `p_value`, `alarm`, `unusual` and `unknown`
    risk_drift : the first three of those for tenths of the training risk, if the model has them
    cohorts : each line's share of the cases and its observed outcome, in training and now
    by, groups : the name of the column that parts the rows, and an `Evaluation` for each value
    """

    knowledge_base: KnowledgeBase
    n_rows: int
    n_tested: int
    n_cases: float
    error: Assessment | None
    drift: pd.DataFrame
    risk_drift: Shift | None
    cohorts: pd.DataFrame
    against: KnowledgeBase | None = None
    by: str | None = None
    groups: dict[str, "Evaluation"] = field(default_factory=dict)
    notices: tuple[Note, ...] = ()

    @property
    def figures(self) -> pd.DataFrame:
        """`estimate`, `low` and `high` of a 95% interval, by measure. Empty without outcomes."""
        if self.error is None:
            return pd.DataFrame(columns=LIMITS, index=pd.Index([], name="measure"), dtype=float)
        return self.error.of()

    @property
    def thresholds(self) -> pd.DataFrame | None:
        return self.error.thresholds if self.error else None

    @property
    def decision_curve(self) -> pd.DataFrame | None:
        return self.error.decision_curve if self.error else None

    @property
    def calibration(self) -> pd.DataFrame | None:
        return self.error.calibration if self.error else None

    @property
    def comparison(self) -> pd.Series | None:
        """The model's paired gains over `against`, and the `verdict`."""
        return self.error.comparisons.loc[OTHER_MODEL] if self.error and self.against else None

    @property
    def alarms(self) -> list[str]:
        """The columns that have clearly drifted, the furthest first."""
        alarmed = self.drift[self.drift["alarm"] != ""]
        return alarmed["psi"].sort_values(ascending=False).index.tolist()

    def write_report(
        self, path: PathLike, *, title: str | None = None, command: str | None = None
    ) -> None:
        """Write one HTML file that needs no network. `command` is shown as the way to repeat it."""
        find_output("report")(self, path, title, command)

    def _repr_html_(self) -> str:
        return find_output("evaluation html")(self)

    def __repr__(self) -> str:
        return find_output("evaluation text")(self)
