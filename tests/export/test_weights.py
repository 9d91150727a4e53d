"""A card measured on weighted rows."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from steelyard import InputError
from steelyard.export import points_card, scorecard
from tests.outcomes import KINDS, RULES, cases, fitted, roles

X, OUTCOMES = cases(300)
TIMES = np.random.default_rng(1).integers(0, 4, len(X))
REPEATED = np.repeat(np.arange(len(X)), TIMES)


def model(kind):
    return fitted(kind, X, OUTCOMES, n_rules=3, expert_rules=RULES).knowledge_base_


def measured(card, kind, rows=slice(None), **weighing):
    given = roles(kind, OUTCOMES.iloc[rows])
    if kind == "time":
        given = {"y": given["y"]["event"], "exposure": given["y"]["time"]}
    return card.measured(X.iloc[rows], **given, **weighing)


@pytest.mark.parametrize(
    ("make", "kind"), [(scorecard, "classes"), *((points_card, k) for k in ["classes", *KINDS])]
)
def test_counts_of_cases_act_as_repeated_rows(make, kind):
    card = make(model(kind))
    weighted = measured(card, kind, sample_weight=TIMES, weight_kind="frequency")
    repeated = measured(card, kind, REPEATED)
    assert_frame_equal(weighted.risks(), repeated.risks())
    assert_frame_equal(weighted.points(), repeated.points())
    assert_frame_equal(weighted.cost.measures, repeated.cost.measures)
    for name in ("mean_change", "largest_change", "mean_error", "largest_error"):
        assert getattr(weighted.cost, name) == pytest.approx(getattr(repeated.cost, name))


def test_sampling_weights_count_as_in_training():
    kb = fitted("classes", X, OUTCOMES, fit={"sample_weight": 50.0 * TIMES}).knowledge_base_
    card = measured(scorecard(kb), "classes", sample_weight=50.0 * TIMES)
    assert card.counts == pytest.approx(kb.counts)
    with pytest.raises(InputError, match="0 or more"):
        measured(card, "classes", sample_weight=-TIMES)
    with pytest.raises(InputError, match="weight_kind"):
        measured(card, "classes", sample_weight=TIMES, weight_kind="counts")


def test_the_command_takes_weights(cli, tmp_path):
    (kb := model("classes")).save(path := tmp_path / "model.json")
    pd.concat([X, OUTCOMES.classes], axis=1).assign(n=TIMES).to_csv(data := tmp_path / "rows.csv")
    command = "export", path, "--format", "scorecard"
    weighted = cli(*command, "--data", data, "--weights", "N", "--weight-kind", "frequency")
    card = measured(scorecard(kb), "classes", sample_weight=TIMES, weight_kind="frequency")
    assert weighted.out == f"{card}\n"
    assert f"Counts are of the {TIMES.sum()} cases measured" in weighted.out
    assert "--weights needs --data" in cli(*command, "--weights", "n").err
    assert "no column 'w'" in cli(*command, "--data", data, "--weights", "w").err
