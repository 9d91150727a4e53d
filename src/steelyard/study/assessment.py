"""The figures of the rules and the baselines on rows that they never saw, and their names."""

from dataclasses import dataclass

import pandas as pd

from steelyard.tables.outcomes import OutcomeKind

RULES, SAME_FOR_ALL = "rules", "one decision for all"
SINGLE, BOOSTING = "best single column", "gradient boosting"
MAJORITY, LOGISTIC = "majority class", "logistic regression"
# The baseline that gives every case the same prediction, and the linear one.
PLAIN_BASELINES = {
    OutcomeKind.CLASSES: (MAJORITY, LOGISTIC),
    OutcomeKind.ORDERED: ("frequencies", "proportional odds"),
    OutcomeKind.NUMBER: ("mean", "ridge regression"),
    OutcomeKind.COUNT: ("mean", "Poisson regression"),
    OutcomeKind.TIME: ("Kaplan-Meier estimate", "linear hazards"),
}
LIMITS = ["estimate", "low", "high"]


@dataclass(frozen=True, eq=False)
class Assessment:
    """One way of testing, with all that it found.

    kind : "folds", "split", "test", "held back", "later" or, from `evaluate`, "new"
    figures : `estimate`, `low` and `high` of a 95% interval, indexed by model and measure
    comparisons : for each baseline, the rules' gain in two measures, and a `verdict`
    roc : `false_alarms` and `hits` as shares, for each `model` and `class`
    calibration : the rules' `predicted` and `observed` risk, mean or rate, in bands
    decisions : the weight of the rows that got each action, by true class
    thresholds, decision_curve : for the risk of one event, what flagging from each risk would do
    risk_groups : for a time to an event, Kaplan-Meier curves of thirds by predicted risk
    best_column : the column that most often served as the best single one
    n_repeats : how often the folds were drawn; all figures are means over the repeats

    A table that has no meaning for the outcome is None.
    """

    kind: str
    n_folds: int
    n_rows: float
    figures: pd.DataFrame
    comparisons: pd.DataFrame
    calibration: pd.DataFrame
    roc: pd.DataFrame | None = None
    decisions: pd.DataFrame | None = None
    thresholds: pd.DataFrame | None = None
    decision_curve: pd.DataFrame | None = None
    risk_groups: pd.DataFrame | None = None
    best_column: str | None = None
    n_repeats: int = 1

    @property
    def models(self) -> list[str]:
        return self.figures.index.unique("model").tolist()

    def of(self, model: str = RULES) -> pd.DataFrame:
        """One model's figures, indexed by measure. A few censored rows may give none at all."""
        if self.figures.empty:
            return self.figures.droplevel("model")
        return self.figures.loc[model]
