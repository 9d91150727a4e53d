"""A saved model, edited with nothing but its file and made-up rows."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from steelyard import InputError, KexClassifier, KnowledgeBase, RuleClassifier, edit, evaluate
from tests.outcomes import KINDS, cases, fitted, roles, with_true_rules

every_kind = pytest.mark.parametrize("kind", ["classes", *KINDS])
X, OUTCOMES = cases(2_000)
NEW, NEW_OUTCOMES = cases(3_000, 1)
Y = OUTCOMES.classes


def saved(model):
    return KnowledgeBase.from_json(KnowledgeBase.of(model).to_json())


def texts(kb):
    return [rule.text for rule in kb.rules]


@every_kind
def test_weights_fitted_again_are_those_of_a_fit_to_the_new_rows(kind):
    settings = {"horizon": 700} if kind == "time" else {}
    kb = saved(with_true_rules(kind, **settings).fit(X, **roles(kind, OUTCOMES)))
    fresh = with_true_rules(kind, **settings).fit(NEW, **roles(kind, NEW_OUTCOMES)).knowledge_base_
    edited = saved(edit(kb, NEW, **roles(kind, NEW_OUTCOMES)))
    np.testing.assert_allclose(edited.outputs(NEW), fresh.outputs(NEW), rtol=2e-3)
    assert edited.factors()["rows"].tolist() == fresh.factors()["rows"].tolist()


def test_rules_and_factors_are_removed_and_added_and_the_file_tells_of_it():
    kb = saved(with_true_rules("classes").fit(X, Y))
    first = saved(edit(kb, X, Y, remove=["Ward", "smoker is yes"], add="noise >= 1"))
    assert texts(first) == ["age, graded from 40 to 80", "noise >= 1"]
    second = saved(edit(first, X, Y, remove="noise", add=["ward", "smoker"]))
    assert [field.name for field in second.fields] == ["age", "ward", "smoker"] and len(
        second.rules
    ) == 4
    assert second.recipe.learner == "RuleClassifier(n_rules=3)"
    assert second.recipe.edits[:4] == (
        "removed smoker is yes",
        "removed ward is east",
        "added noise >= 1",
        "fitted the weights to 2,000 rows",
    )
    assert "Edited: removed smoker is yes; " in str(second) and "removed noise >= 1" in str(second)


def test_the_files_constraints_still_hold():
    coded = X.assign(age=X.age.mask(X.index % 20 == 0, -9))
    settings = {
        "monotone": {"age": 1},
        "special": {"age": [-9]},
        "expert_rules": {"smoker is yes": 0.25},
    }
    kb = saved(RuleClassifier(**settings).fit(coded, Y))
    for _ in range(2):
        kb = saved(edit(kb, coded, 1 - Y))
        weights = dict(zip(texts(kb), kb.scores[1:, 0], strict=True))
        assert weights["smoker is yes"] == 0.25 and weights["ward is east"] > 0.2
        assert [text for text in weights if "age" in text] == ["age is -9"]
    with pytest.raises(InputError, match="monotone"):
        edit(kb, coded, Y, add={"age >= 50": -1})


def shifted(kind):
    """New rows from a population with lower outcomes."""
    low = {
        "time": NEW_OUTCOMES.event == 0,
        "count": NEW_OUTCOMES["count"] < 2,
        "number": NEW_OUTCOMES.number < 130,
    }
    kept = low.get(kind, NEW_OUTCOMES.classes == 0) | (NEW.index % 2 == 0)
    return NEW[kept], roles(kind, NEW_OUTCOMES[kept])


@every_kind
def test_recalibration_moves_only_the_base(kind):
    kb, (new, given) = saved(fitted(kind, X, OUTCOMES)), shifted(kind)
    edited = saved(edit(kb, new, recalibrate=True, **given))
    assert edited.rules == tuple(
        replace(rule, conditions=own.conditions)
        for rule, own in zip(kb.rules, edited.rules, strict=True)
    )
    measure, ideal = ("bias", 0) if kind in ("number", "ordered") else ("calibration_ratio", 1)
    before, after = (
        evaluate(own, new, **given).figures["estimate"][measure] for own in (kb, edited)
    )
    assert abs(before - ideal) > 0.12 and after == pytest.approx(ideal, abs=0.025)


def test_the_multiplier_is_the_slope_of_a_logistic_regression():
    kb = saved(RuleClassifier().fit(X, Y))
    y = NEW_OUTCOMES.classes.mask(NEW.index % 3 == 0, 0)
    theirs = sm.Logit(y, sm.add_constant(kb.decision_function(NEW))).fit(disp=False)
    edited = edit(kb, NEW, y, recalibrate="slope")
    np.testing.assert_allclose(edited.predict_proba(NEW)[:, 1], theirs.predict(), atol=1e-3)
    assert f"multiplied the weights by {theirs.params.iloc[1]:.3f}" in edited.recipe.edits[0]
    with pytest.raises(InputError, match="No multiplier"):
        edit(kb, NEW, 1 - y, recalibrate="slope")


def test_many_classes_are_recalibrated_to_their_new_shares():
    y = OUTCOMES.ordered.astype(str)
    kept = (y == "mild") | (X.index % 3 == 0)
    edited = edit(saved(RuleClassifier().fit(X, y)), X[kept], y[kept], recalibrate="slope")
    np.testing.assert_allclose(
        edited.predict_proba(X[kept]).mean(axis=0),
        y[kept].value_counts(normalize=True).sort_index(),
        atol=1e-3,
    )


def test_kex_rules_still_do_not_apply_to_unknown_values():
    edited = edit(saved(KexClassifier(1, 0.01).fit(X, Y)), NEW, NEW_OUTCOMES.classes)
    assert not edited.is_shown_by_factor and not any(any(rule.shares) for rule in edited.rules)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "needs the outcome, 'classes'"),
        ({"y": Y * 0}, "every class, but lack '1'"),
        ({"y": Y, "remove": "noise"}, "no rule on 'noise'"),
        ({"y": Y, "add": "smoker is yes"}, "stand twice"),
        ({"y": Y, "add": "noise >= 0", "recalibrate": True}, "an edit of its own"),
    ],
)
def test_bad_edits_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        edit(with_true_rules("classes").fit(X, Y), X, **given)


def test_the_target_cannot_be_added():
    kb = saved(fitted("number", X, OUTCOMES))
    with pytest.raises(InputError, match="'number' is the target"):
        edit(kb, X.join(OUTCOMES.number), add="number")
