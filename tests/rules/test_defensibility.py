"""Each step of the search, judged by its effect on made-up tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, Notice, RuleClassifier
from steelyard.errors import collect_notices
from steelyard.knowledge import Graded


def made_up(seed, n_rows, n_columns, log_odds):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("x")
    return X, rng.logistic(size=n_rows) < log_odds(X)


def fit(X, y, **settings):
    return RuleClassifier(n_jobs=1, **settings).fit(X, y).knowledge_base_


def curve(kb, column):
    lines = kb.factors().query("factor == @column and value != 'not known'")
    return lines[["start_weight", "weight"]].to_numpy().ravel()


def weak_effects(X):
    return X.iloc[:, :6] @ np.array([1, 0.8, 0.6, 0.5, 0.4, 0.3])


@pytest.mark.parametrize("settings", [{}, {"n_rules": 15}])
def test_few_columns_are_there_by_chance_unless_evidence_is_waived(settings):
    def counts(**more):
        fits = (fit(*made_up(s, 800, 30, weak_effects), **settings, **more) for s in range(15))
        numbers = np.array([int(field.name[1:]) for kb in fits for field in kb.fields])
        return np.sum(numbers < 6), np.mean(numbers >= 6)

    n_true, chance = counts()
    assert n_true >= 75 and chance <= 0.1
    assert counts(false_discovery_rate=1)[1] > chance + 0.05


def test_every_rule_leaves_enough_rows_uncovered():
    for seed in range(12):
        X, y = made_up(seed, 500, 3, lambda X: 2.5 * (X.x0 < 0.9) + X.x1 + X.x2 - 2)
        kb = fit(X, y, min_support=130)
        covered = [rule.degree(kb.conform(X)).sum() for rule in kb.rules]
        assert covered and min(covered) >= 129.5 and max(covered) <= 370.5


def test_a_rule_on_one_value_must_not_break_a_monotone_column():
    X, y = made_up(0, 400, 2, lambda X: X.x0 + X.x1)
    X = X.assign(x0=(X.x0 + 2).round().clip(0), x1=(X.x1 > 0) * 1)
    settings = {"monotone": {"x0": 1, "x1": 1}, "n_jobs": 1}
    model = RuleClassifier(expert_rules=["x1 is 1"], **settings).fit(X, y)
    with pytest.raises(InputError, match="conflicts with a monotone column"):
        model.refit(X, y, add=["x0 is 1"])
    with pytest.raises(InputError, match="conflicts with a monotone column"):
        RuleClassifier(expert_rules=["x0 is 1"], **settings).fit(X, y)


def test_a_smooth_rising_effect_is_printed_as_rising():
    fits = (fit(*made_up(s, 3000, 3, lambda X: 1.5 * np.tanh(X.x0) + X.x1)) for s in range(10))
    assert all(np.diff(curve(kb, "x0")).min() > -1e-9 for kb in fits)


def test_a_chance_dip_is_straightened():
    X, y = made_up(0, 3000, 1, lambda X: X.x0 - 0.55 * X.x0.between(0.2, 0.7))
    assert np.diff(curve(fit(X, y, n_rules=8, false_discovery_rate=1), "x0")).min() < -0.1
    assert np.diff(curve(fit(X, y, n_rules=8), "x0")).min() > -1e-9


def test_a_true_turn_is_kept():
    weights = curve(fit(*made_up(0, 2000, 3, lambda X: X.x0**2 - 1)), "x0")
    assert weights.min() < -1.5 and weights[-1] > weights.min() + 1.5


def test_effects_that_add_get_no_joint_rule():
    for seed in range(6):
        kb = fit(*made_up(seed, 2000, 4, lambda X: (X > 0).sum(axis=1) - 2), n_rules=12)
        assert max(len(rule.conditions) for rule in kb.rules) == 1


def test_a_joint_rule_never_moves_the_risk_against_its_columns_trend():
    X, y = made_up(1, 3000, 3, lambda X: -X.x0 * (1 + (X.x1 > 0)) + 1.5 * (X.x1 > 0))
    kb = fit(X, y)
    for x1 in (-1, 1):
        moved = pd.DataFrame({"x0": np.linspace(-3, 3, 200), "x1": x1, "x2": 0})
        assert np.diff(kb.decision_function(moved)).max() < 1e-9


def test_the_reference_brings_a_few_rules_nearer_to_the_truth(monkeypatch):
    def error():
        tables = [made_up(seed, 400, 6, weak_effects) for seed in range(8)]
        return np.mean(
            [np.var(fit(X, y).decision_function(X) - weak_effects(X)) for X, y in tables]
        )

    with_reference = error()
    monkeypatch.setattr("steelyard.rules._tuning.MARGIN_FOR_THE_DRAFT", -np.inf)
    assert with_reference < 0.9 * error()


def test_a_rule_reached_the_long_way_round_is_said_briefly():
    rng = np.random.default_rng(7)
    X = pd.DataFrame(rng.random((2000, 3)) < [0.5, 0.2, 0.5], columns=list("abc"))
    y = rng.logistic(size=2000) < 3 * (X.a & ~X.b) - 2 + X.c
    assert sorted(rule.text for rule in fit(X, y).rules) == [
        "a is true AND b is false",
        "c is false",
    ]


def test_a_line_found_in_pieces_is_joined():
    kb = fit(*made_up(2, 2000, 3, lambda X: X @ [2, 1, 0.5]), false_discovery_rate=1)
    assert len(kb.rules) == 3


def test_an_effect_too_weak_for_the_folds_is_seen_by_the_test_on_all_rows():
    fits = (fit(*made_up(seed, 100, 5, lambda X: 0.9 * X.x0)) for seed in range(20))
    assert sum(bool(kb.rules) for kb in fits) >= 14  # the folds alone see 11


def test_the_model_grows_beyond_folds_that_ran_out_of_rules():
    """A ward of five rows is too small for a rule in any fold."""
    wards = np.repeat([f"w{n}" for n in range(16)], [40] * 12 + [5] * 4)
    y = np.isin(wards, [f"w{n}" for n in (0, 1, 2, 3, 4, 12, 13)])
    X = pd.DataFrame({"ward": wards})
    assert (fit(X, y, weight_kind="frequency").predict(X) == y).all()


def test_an_experts_rule_needs_no_evidence():
    kb = fit(*made_up(0, 500, 8, weak_effects), expert_rules=["x7 >= 0"])
    assert kb.rules[0].text == "x7 >= 0"


def test_too_few_events_are_called_that():
    X, _ = made_up(0, 300, 6, weak_effects)
    with pytest.warns(Notice, match="too few events .* 9 cases"):
        fit(X, np.arange(300) < 9)


@pytest.fixture(scope="module")
def accounts():
    """The risk falls with the months, but -7 is safe and -9 is in between."""
    rng = np.random.default_rng(0)
    months = np.where(rng.random(3000) < 0.3, rng.choice([-7, -9], 3000), rng.integers(0, 60, 3000))
    log_odds = np.select([months == -7, months == -9], [-2, 0], 1.5 - months / 20)
    return pd.DataFrame({"months": months}), rng.logistic(size=3000) < log_odds


def test_special_codes_have_lines_outside_the_curve_and_its_direction(accounts):
    X, y = accounts
    model = RuleClassifier(special={"months": [-7, -9]}, monotone={"months": -1}).fit(X, y)
    for kb in model.knowledge_base_, model.refit(X, y).knowledge_base_:
        lines = kb.factors().set_index("value")
        assert lines.index[-3:].tolist() == ["-9", "-7", "not known"]
        assert lines["rows"]["-7"] == (X.months == -7).sum() and lines["rows"].sum() == 3000
        scores = kb.decision_function(pd.DataFrame({"months": [-9, -7, *range(60)]}))
        assert scores[:2] == pytest.approx([0, -2], abs=0.3) and np.diff(scores[2:]).max() <= 0
        ramps = [r.conditions[0] for r in kb.rules if r.is_graded]
        assert min(min(ramp.start, ramp.end) for ramp in ramps) >= 0


def test_a_notice_suggests_special_codes_until_they_are_declared(accounts, cli, tmp_path):
    X, y = accounts
    X.assign(bad=y).to_csv(path := tmp_path / "accounts.csv", index=False)
    command = "fit", path, "-t", "bad", "--no-estimate"
    assert "'-9', '-7' may be no point on the scale" in cli(*command).err
    declared = cli(*command, "--special", "months=-7,-9")
    assert declared.status == 0 and "--special" not in declared.err


def test_a_refusal_atop_a_scale_is_suggested_and_gets_its_own_line():
    rng = np.random.default_rng(0)
    codes = rng.integers(6, size=2000)
    scale = ["poor", "fair", "good", "very good", "excellent", "Refused"]
    X = pd.DataFrame({"health": pd.Categorical.from_codes(codes, scale, ordered=True)})
    y = rng.logistic(size=2000) < np.array([2, 1, 0, -1, -2, 1])[codes]
    with collect_notices() as notices:
        fit(X, y)
    assert [n.facts["examples"] for n in notices if n.code == "like_special"] == [("Refused",)]
    lines = fit(X, y, special={"health": "Refused"}, monotone={"health": -1}).factors()
    assert lines["value"].tolist()[-2] == "Refused"
    assert lines["weight"].tolist()[-2] == pytest.approx(-1, abs=0.4)


def test_a_special_code_that_no_row_holds_is_named(accounts):
    with pytest.warns(Notice, match="No row holds .*'months is -8', so"):
        fit(*accounts, special={"months": [-7, -8]})


def test_special_codes_need_a_scale():
    with pytest.raises(InputError, match="no order"):
        fit(pd.DataFrame({"ward": list("abab")}), [0, 1, 0, 1], special={"ward": "a"})


def test_a_few_whole_numbers_are_shown_one_by_one_and_need_not_be_a_line():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"race": rng.integers(1, 4, 2000), "meno": rng.integers(2, size=2000)})
    kb = fit(X, rng.logistic(size=2000) < np.array([0, 0, 1.5, 0.5])[X.race] + X.meno)
    lines = kb.factors().set_index(["factor", "value"])["weight"]
    assert lines["race"][["1", "2", "3"]].tolist() == pytest.approx([0, 1.5, 0.5], abs=0.35)
    assert lines["meno"].index.tolist() == ["0", "1", "not known"]
    assert {"meno is 0", "meno is 1"} & {rule.text for rule in kb.rules}
    assert not any(isinstance(rule.conditions[0], Graded) for rule in kb.rules)


def test_bands_are_steps_and_not_slopes_that_cancel():
    rng = np.random.default_rng(5)
    gain = np.where(rng.random(12_000) < 0.7, 0, rng.integers(1, 100, 12_000) * 100)
    bands = np.digitize(gain, [1, 3000, 3500, 4200, 4800, 5200, 6000, 7000, 8000])
    log_odds = np.array([-1, -6, 0, -6, 1, -5, 2, 3, 4, 5])[bands]
    kb = fit(pd.DataFrame({"gain": gain}), rng.logistic(size=12_000) < log_odds)
    assert not any(rule.is_graded for rule in kb.rules) and np.abs(curve(kb, "gain")).max() < 6
