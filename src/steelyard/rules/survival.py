"""The default learner for the time to an event."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from steelyard.checks import check_positive
from steelyard.engine.concordance import concordance
from steelyard.engine.families import Family, null_family
from steelyard.engine.learner import computed
from steelyard.engine.training import TrainingRows
from steelyard.errors import notify
from steelyard.rules.searcher import RuleSearcher
from steelyard.tables.new_rows import read_new_rows
from steelyard.tables.outcomes import Outcome, OutcomeKind
from steelyard.tables.roles import Roles


@dataclass(eq=False, repr=False)
class RuleSurvival(RuleSearcher):
    """Rules for the time to an event, under proportional hazards: exp(weight) is a hazard ratio.

    `y` is a table with the columns `time` and `event`, or a scikit-survival array. It takes the
    parameters of `RuleSearcher`, and these.

    horizon : the time by which `predict` gives the risk. By default, a round time at which many
        are still followed.
    event : the value of the event flag that marks an event, if that is not evident.
    """

    _: KW_ONLY
    horizon: float | None = None
    event: Any = None

    def _outcome(self) -> Outcome:
        return Outcome(OutcomeKind.TIME, self.event)

    def _family(self, training: TrainingRows) -> Family:
        return null_family(training, check_positive(self.horizon, "horizon", also=[None]))

    def read_roles(self, roles: Roles) -> Roles:
        """scikit-learn requires that a bare vector be taken. As in lifelines, it is of times."""
        roles, y = roles.with_time(), roles.y
        is_named = isinstance(y, str) or getattr(y, "name", None) is not None
        if roles.exposure is not None or y is None or is_named:
            return roles
        notify("all_events")
        times = np.asarray(y)
        times = times.squeeze(axis=tuple(range(1, times.ndim)))
        return roles._replace(y=np.ones(len(times), int), exposure=times)

    def predict_risk(self, X: Any, times: Any) -> np.ndarray:
        """The risk of the event by each of `times`, shape (rows, times)."""
        data = self._check_input(X)
        return self.knowledge_base_.predict_risk(data, times)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's C."""
        data, y, weights = computed(self._check_input(X), y, sample_weight)
        kb = self.knowledge_base_
        rows = read_new_rows(self.read_roles(Roles(data, y, weights)), kb.header, kb.inputs)
        return concordance(rows.observed, kb.totals(rows.table)[:, 0], rows.weights)
