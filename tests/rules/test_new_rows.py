"""What a fitted model makes of unknown and strange values, and what it keeps. Made-up tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from steelyard import InputError, KexClassifier, KnowledgeBase, Notice, RuleClassifier, read_table
from steelyard.knowledge.links import softmax


@pytest.fixture(scope="module")
def model(patients):
    return RuleClassifier(expert_rules=["chol >= 5.5 and 40 <= age < 70"]).fit(*patients)


def log_odds(model, X):
    return logit(model.predict_proba(X)[:, 1])


def test_a_blank_age_gets_the_average_effect_and_a_caution(data_folder):
    X, new = (read_table(data_folder / f"faults/gap_{name}.csv") for name in ("train", "new"))
    model = RuleClassifier().fit(X, X.pop("ill"))
    assert log_odds(model, new)[1] == pytest.approx(log_odds(model, X).mean(), abs=1e-4)
    assert model.cautions(new).tolist()[1] == "age"


@pytest.mark.parametrize("name", ["age", "sbp", "smoker", "chol"])
def test_an_unknown_value_scores_as_the_mean_over_the_known_ones(model, patients, name):
    X, _ = patients
    known = X[name].dropna()
    filled = X.loc[[3] * len(known)].assign(**{name: known.to_numpy()})
    blank = X.loc[[3]].assign(**{name: None})
    assert log_odds(model, blank)[0] == pytest.approx(log_odds(model, filled).mean(), abs=1e-4)


def test_the_scorer_equals_the_sum_of_the_rules(model, patients):
    kb, X = model.knowledge_base_, patients[0].astype(object)
    table = kb.conform(X.mask(np.random.default_rng(0).random(X.shape) < 0.3))
    scores = kb.base + sum(np.outer(rule.degree(table), rule.weights) for rule in kb.rules)
    np.testing.assert_allclose(kb.predict_proba(table), softmax(scores), atol=1e-12)


def test_the_wording_of_a_rule_does_not_change_an_unknown_risk(patients):
    X, y = patients
    risks = [
        RuleClassifier(1, expert_rules=[text]).fit(X, y).predict_proba(X)
        for text in ("chol >= 5.5", "chol < 5.5")
    ]
    np.testing.assert_allclose(*risks, atol=1e-3)


def test_values_missing_at_random_do_not_bend_the_rules():
    rng = np.random.default_rng(0)
    x = rng.random(4000)
    y = rng.logistic(size=4000) < 3 * (x >= 0.5) - 1.5
    X = pd.DataFrame({"x": np.where(rng.random(4000) < 0.4, np.nan, x)})
    (rule,) = RuleClassifier(1).fit(X, y).knowledge_base_.rules
    assert abs(rule.weights[1]) == pytest.approx(3, abs=0.25)
    assert rule.shares[0] == pytest.approx(0.5, abs=0.03)


def test_kex_keeps_its_classical_meaning(patients):
    kb = KexClassifier(1).fit(*patients).knowledge_base_
    assert kb.rules and not any(any(rule.shares) for rule in kb.rules)


def test_strange_values_are_named_and_counted(model, patients):
    new = patients[0].dropna()[:5].assign(age=[450, -45, 50, 50, None])
    new["smoker"] = ["no", "pipe", "pipe", "no", "no"]
    with pytest.warns(Notice, match="'age': 2 rows outside its usual range, 30 to 80"):
        model.predict(new)
    named = [set(filter(None, text.split(", "))) for text in model.cautions(new)]
    assert named == [{"age"}, {"age", "smoker"}, {"smoker"}, set(), {"age"}]
    assert not model.cautions(patients[0].dropna()).any()


def test_a_column_that_was_lost_is_an_error(model, patients):
    X = patients[0]
    with pytest.raises(InputError, match="'age' is blank in all 20 rows"):
        model.predict(X[:20].assign(age=np.nan))
    assert len(model.predict(X[:19].assign(age=np.nan))) == 19
    assert len(model.predict(X[:20].assign(chol=np.nan))) == 20


def test_a_range_shows_no_single_value(model, patients):
    (low, high), sbp = (
        next(f.usual for f in model.knowledge_base_.fields if f.name == "sbp"),
        patients[0].sbp,
    )
    assert low < sbp.min() and sbp.max() < high and low % 20 == high % 20 == 0


@pytest.mark.parametrize("learner", [RuleClassifier(3), KexClassifier(1)])
def test_rare_levels_stay_out_of_the_model(learner, data_folder):
    X = read_table(data_folder / "faults/rare_names.csv")
    y = X.pop("y")
    kb = learner.fit(X, y).knowledge_base_
    counts = X.doctor.value_counts()
    saved = {level for level in counts.index if f'"{level}"' in kb.to_json()}
    assert saved == set(counts.index[counts >= 5]) and "Secret" not in kb.to_json()
    assert KnowledgeBase.from_json(kb.to_json()) == kb


def test_many_visits_of_one_person_are_still_rare():
    rng, person = np.random.default_rng(0), np.arange(400) // 8
    X = pd.DataFrame({"job": np.where(person == 0, "astronaut", rng.choice(["a", "b"], 400))})
    kb = RuleClassifier(1, expert_rules=["job is a"]).fit(X, person % 2, groups=person)
    assert kb.knowledge_base_.fields[0].levels == ("a", "b")


def test_a_rare_level_is_not_taken_for_a_respelling_of_a_named_one():
    X = pd.DataFrame({"gene": ["Aa"] * 50 + ["bb"] * 48 + ["AA"] * 2})
    model = RuleClassifier(1, expert_rules=["gene is Aa"]).fit(X, np.arange(100) % 90 < 40)
    risks = model.predict_proba(X)[:, 1]
    assert risks[-1] == risks[60] != risks[0]


def test_a_version_1_model_scores_as_it_did(data_folder):
    kb = KnowledgeBase.load(data_folder / "model-version-1-clinic.json")
    rows = pd.read_csv(
        data_folder / "scored-by-version-1.csv",
        float_precision="round_trip",
        keep_default_na=False,
        na_values="",
    )
    for opened in kb, KnowledgeBase.from_json(kb.to_json()):
        np.testing.assert_allclose(opened.predict_proba(rows)[:, 0], rows.p_ill, rtol=1e-14)
    assert kb.losses and kb.rules[0].expert and len(kb.predict(rows.assign(age=None))) == 24
