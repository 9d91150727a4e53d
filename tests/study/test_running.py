import signal

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold

from benchmarks.study import as_rows
from steelyard import InputError, KexClassifier, RuleClassifier, run_study
from steelyard.study import _trials, baselines
from steelyard.study._unseen import hold_rows_back
from steelyard.tables.roles import Roles


def small(**settings):
    return RuleClassifier(n_rules=3, **settings)


def auc_of(study):
    return study.error.of().loc["auc"]


@pytest.mark.parametrize("model", [None, KexClassifier()], ids=["rules", "kex"])
def test_a_study_finds_what_was_planted(patients, model):
    frame = patients(600)
    study = run_study(frame, "death", model)
    alone = (model or RuleClassifier()).fit(frame.drop(columns="death"), frame["death"])
    assert study.knowledge_base == alone.knowledge_base_
    assert 0.72 < auc_of(study)["low"] < auc_of(study)["estimate"] < auc_of(study)["high"] < 0.9
    assert study.error.models[1:] == [
        "majority class", "best single column", "logistic regression", "gradient boosting",
    ]  # fmt: skip
    assert (study.error.n_rows, study.error.n_folds, study.error.best_column) == (600, 5, "age")
    assert study.error.comparisons["verdict"].iloc[:2].tolist() == ["better", "better"]
    assert study.rules[study.rules["rule"].str.contains("smoker")]["stability"].max() == 1
    assert study.intervals is None  # the search saw every row


def test_noise_is_called_noise_even_when_rules_are_forced():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 30)), rng.integers(2, size=300)
    study = run_study(X, y, RuleClassifier(n_rules=8, min_support=20))
    assert auc_of(study)["estimate"] == pytest.approx(0.5, abs=0.09)
    assert "Do not rely on these rules" in str(study)


def test_groups_stay_whole():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(40, 6))).add_prefix("x").assign(y=np.arange(40) % 2)
    visits = people.assign(person=range(40)).loc[np.repeat(range(40), 10)]
    model = RuleClassifier(8, weight_kind="frequency")
    leaky = run_study(visits.drop(columns="person"), "y", model, baselines=False)
    honest = run_study(visits, "y", model, groups="person", baselines=False)
    assert auc_of(leaky)["low"] > 0.8 and auc_of(honest)["low"] < 0.55
    with pytest.raises(InputError, match="group into both"):
        run_study(visits, "y", model, groups="person", cv=[(range(5, 400), range(5))])


def test_a_table_of_counts_is_as_good_as_its_rows(patients):
    rows = patients(2_000).assign(age=lambda t: t["age"] // 20 * 20).drop(columns="noise")
    counts, model = rows.value_counts().reset_index(), small(weight_kind="frequency")
    counted = run_study(counts, "death", model, sample_weight="count", baselines=False)
    listed = run_study(rows, "death", small(), baselines=False)
    assert "rows that stand for 2,000 cases" in str(counted)
    assert counted.error.n_rows == 2_000
    assert auc_of(counted).tolist() == pytest.approx(auc_of(listed).tolist(), abs=0.015)


def test_counts_of_noise_do_not_look_like_signal():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"x": rng.integers(30, size=600).astype(str), "y": rng.integers(2, size=600)}
    )
    model = small(weight_kind="frequency")
    study = run_study(rows.value_counts().reset_index(), "y", model, sample_weight="count")
    assert study.error.figures.xs("auc", level="measure")["low"].max() < 0.52


def test_the_scale_of_survey_weights_does_not_matter(patients):
    frame, weights = patients(), np.random.default_rng(0).integers(1, 5, 400)
    one, other = (
        run_study(frame, "death", small(weight_kind="survey"), sample_weight=w, hold_back=0.4)
        for w in (weights, weights * 1024)
    )
    assert str(one) == str(other) and one.error.n_rows < 160


def test_rows_held_back_never_reach_the_search(patients):
    frame = patients()
    study = run_study(frame, "death", small(), hold_back=0.25, baselines=False)
    assert [a.kind for a in study.assessments] == ["held back", "folds"]
    assert (study.sample.n_rows, study.error.n_rows) == (300, 100)
    seen = frame.index.isin(study.sample.positions)
    spoiled = frame.assign(age=frame["age"].where(seen, 0))
    again = run_study(spoiled, "death", small(), hold_back=0.25, cross_validate=False)
    assert again.knowledge_base == study.knowledge_base
    assert study.rules["p_value"][1:].min() < 0.01


@pytest.mark.parametrize("share", [0.1, 0.25, 1 / 3, 0.4, 0.5, 0.8])
def test_the_share_held_back_is_that_of_each_class(share):
    cases = as_rows(Roles(np.zeros((600, 1)), np.arange(600) < 60), False)
    _, held = hold_rows_back(cases, share, 0)
    assert held.class_totals == pytest.approx(np.array([540, 60]) * share, abs=0.5)


def test_a_test_table_is_read_as_the_training_table_was(patients):
    frame, new = patients(), patients(200, seed=1)
    messy = new.assign(death=new["death"].str.upper().mask(new.index < 10)).iloc[:, ::-1]
    study = run_study(frame, "death", small(), test=messy, cross_validate=False)
    right = (study.model.predict(new[10:]) == new["death"][10:]).mean()
    assert study.error.of().loc["accuracy", "estimate"] == pytest.approx(right)
    assert study.notices == ("Left out 10 rows with a blank target.",)


@pytest.mark.parametrize("n_copies", [5, 50])
def test_training_rows_among_the_test_rows_are_left_out(patients, n_copies):
    frame, new = (
        t.assign(noise=t["noise"] + t.index / 1e5) for t in (patients(), patients(100, 1))
    )
    mixed, clean = (
        run_study(frame, "death", small(), test=test, cross_validate=False, baselines=False)
        for test in (pd.concat([frame[:n_copies], new]), new)
    )
    assert mixed.notices == (f"Left out {n_copies} test rows: they are copies of training rows.",)
    pd.testing.assert_frame_equal(mixed.error.figures, clean.error.figures)


def test_test_rows_that_only_look_like_training_rows_stay(patients):
    frame, new = (t.drop(columns="noise") for t in (patients(), patients(200, seed=1)))
    study = run_study(frame, "death", small(), test=new, cross_validate=False, baselines=False)
    assert study.error.n_rows == 200


def test_copies_among_the_test_rows_add_no_evidence(patients):
    test = pd.concat([patients(100, seed=1)] * 4)
    study = run_study(patients(), "death", small(), test=test, cross_validate=False)
    assert study.error.n_rows == pytest.approx(100, abs=3)


def test_few_groups_give_wide_intervals(patients):
    model = RuleClassifier(max_conditions=3, cv=GroupKFold(3))
    study = run_study(patients(), "death", model, groups=np.arange(400) % 3, baselines=False)
    assert study.error.n_folds == 3 and auc_of(study)["low"] < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda t: {"test": t}, "are the training rows"),
        (lambda t: {"test": t.assign(death="maybe")}, "training lacks: 'maybe'"),
        (lambda t: {"test": t.drop(columns="age")}, "'age'"),
        (lambda t: {"test": t, "hold_back": 0.2}, "not both"),
        (lambda t: {"hold_back": 30}, "between 0 and 1"),
        (lambda t: {"groups": "deth"}, "Did you mean 'death'"),
        (lambda t: {"cv": 1}, "from 2 to 1,000"),
        (lambda t: {"cv": 10**9}, "from 2 to 1,000"),
        (lambda t: {"resamples": 10**9}, "from 0 to 1,000"),
        (lambda t: {"model": "kex"}, "one of Steelyard's rule learners"),
        (lambda t: {"report": "no/such/folder.html"}, "does not exist"),
    ],
)
def test_bad_options_are_refused(patients, options, message):
    with pytest.raises(InputError, match=message):
        run_study(patients(50), "death", **options(patients(50)))


def test_any_threads_and_any_backend_give_the_same_study(patients):
    expected = str(run_study(patients(), "death", small(n_jobs=1)))
    assert str(run_study(patients(), "death", small(n_jobs=3))) == expected
    with joblib.parallel_config("loky"):  # in other processes, as on a cluster
        assert str(run_study(patients(), "death", small(n_jobs=2))) == expected


def test_the_users_splits_are_followed_past_blank_targets(patients):
    frame = patients(200)
    frame.loc[:9, "death"] = None
    model = RuleClassifier(max_conditions=3, cv=list(KFold(4).split(frame)))
    study = run_study(frame, "death", model, baselines=False, resamples=2)
    assert (study.error.n_folds, study.error.n_rows, study.n_refits) == (4, 190, 6)


def test_a_class_with_one_row_counts_as_an_error():
    x = np.arange(61)
    y = np.r_[np.repeat(["a", "b", "c"], 20), ["lone"]]
    study = run_study(pd.DataFrame({"x": x * 2.5}), y, RuleClassifier(4, loss={"lone": 2}))
    assert np.isfinite(study.error.figures["estimate"]).all()
    assert study.error.decisions["lone"].sum() == 1 and study.error.decisions.loc["lone"].sum() == 0


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1], [0, 1, 2, 0, 1, 2]])
def test_tiny_tables_get_an_answer(y):
    assert "Do not rely" in str(run_study(pd.DataFrame({"x": np.ones(len(y))}), y))


def test_a_large_table_gets_one_split_unless_events_are_few():
    def n_splits(n_events, cv=None):
        cases = as_rows(Roles(np.zeros((30_000, 1)), np.arange(30_000) < n_events), False)
        folds = _trials.make_schedule(cases, cv, True, 0, 0).folds
        assert cases.part(folds[0], 1).class_totals[1] == pytest.approx(n_events / 5, abs=1)
        return len(folds)

    assert [n_splits(5_000), n_splits(100), n_splits(5_000, cv=5)] == [1, 2 * 5, 5]


def test_folds_go_by_the_events_however_many_the_rows():
    cases = as_rows(Roles(np.zeros((200_000, 1)), np.arange(200_000) < 22), True)
    plan = _trials.make_schedule(cases, None, True, 0, 0)
    assert plan.n_folds == 5
    assert sum(cases.part(fold, 1).class_totals[1] for fold in plan.folds) == 2 * 22
    with pytest.raises(InputError, match="limit is 250 folds and resamples"):
        _trials.make_schedule(cases, 1_000, True, 0, 0)


def test_an_unfinished_repeat_is_left_out(patients, monkeypatch):
    calls, learn = [], _trials._try_rules

    def learn_seven(*arguments):
        calls.append(1)
        if len(calls) > 7:
            raise KeyboardInterrupt
        return learn(*arguments)

    monkeypatch.setattr(_trials, "_try_rules", learn_seven)
    study = run_study(patients(), "death", small(n_jobs=1), baselines=False)
    assert (study.error.n_repeats, study.error.n_rows, study.interrupted) == (1, 400, True)


def test_rules_edited_by_hand_are_refused(patients):
    X, y = patients().drop(columns="death"), patients()["death"]
    with pytest.raises(InputError, match=r"expert_rules.*n_rules"):
        run_study(X, y, small().fit(X, y).refit(X, y, remove=[0]))


def test_under_costs_the_majority_class_shows_no_other_decisions_figures(patients):
    study = run_study(patients(1_300), "death", small(loss=20))
    assert "accuracy" not in study.error.of("majority class").index
    assert study.error.of("one decision for all").loc["sensitivity", "estimate"] == 1
    assert "Accuracy and cost are those of deciding yes when the risk is above 4.8%" in str(study)


def test_baselines_of_a_wide_table_keep_the_telling_column(patients, monkeypatch):
    monkeypatch.setattr(baselines, "MOST_FEATURES", 5)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 30))).add_prefix("x")
    study = run_study(noise.join(patients()), "death", small())
    assert study.error.of("logistic regression").loc["auc", "low"] > 0.7
    assert any("most telling columns only" in notice for notice in study.notices)


@pytest.mark.parametrize("swallowed", [False, True])
def test_ctrl_c_keeps_the_rules_and_the_finished_folds(patients, monkeypatch, request, swallowed):
    # A background job ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    calls, learn = [], _trials._try_rules

    def learn_until_third(*arguments):
        calls.append(1)
        try:
            if len(calls) == 3:
                signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if not swallowed:
                raise
        return learn(*arguments)

    monkeypatch.setattr(_trials, "_try_rules", learn_until_third)
    study = run_study(patients(), "death", small(n_jobs=1), baselines=False)
    assert study.knowledge_base.rules and (study.error.n_folds, study.error.n_rows) == (2, 160)
    assert study.interrupted
    assert "Interrupted" in study.notices[-1] and "2 of the 30" in study.notices[-1]


def test_a_fold_that_cannot_be_fitted_does_not_lose_the_model():
    X, y = pd.DataFrame({"x": np.arange(41) * 2.5}), [*"ab" * 20, "lone"]
    study = run_study(X, y, RuleClassifier(1, expert_rules={"x >= 50": {"lone": 1.0}}))
    assert study.knowledge_base.rules[0].expert
    assert "could not be fitted" in study.notices[-1]


def test_the_time_limit_keeps_the_model(patients):
    study = run_study(patients(), "death", RuleClassifier(time_limit=1e-9))
    assert study.error is None and "time limit" in study.notices[-1]
    assert study.knowledge_base.predict_proba(patients(5)).shape == (5, 2)
