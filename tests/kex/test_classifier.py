import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.estimator_checks import check_estimator

from steelyard import InputError, KexClassifier, KnowledgeBase
from steelyard.discretize import CAIM, DISCRETIZERS
from steelyard.errors import collect_notices
from steelyard.features import ReliefF
from steelyard.kex import _sizes, risk
from steelyard.stats import guaranteed_risk

X, Y = load_wine(return_X_y=True, as_frame=True)
SPLITS = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, Y))


def test_scikit_learn_conventions():
    check_estimator(KexClassifier(), on_skip=None)


@pytest.mark.parametrize("ranking", ["chi-square", "relieff"])
def test_each_cell_of_the_table_is_what_separate_fits_give(ranking):
    # Whole numbers without a gap, so that a fold alone would put its cuts in the same places.
    codes = X.apply(pd.qcut, q=5, labels=False)
    grid = {"max_length": [1, 2], "alpha": [0.05, 0.001], "n_features": [2, 13]}
    table = KexClassifier(**grid, ranking=ranking, cv=SPLITS).fit(codes, Y).risk_table_
    assert len(table) == 8
    for cell in table.itertuples():
        model = KexClassifier(
            cell.max_length, cell.alpha, n_features=cell.n_features, ranking=ranking
        )
        errors, briers, n_rules = [], [], []
        for train, test in SPLITS:
            p = model.fit(codes.iloc[train], Y[train]).predict_proba(codes.iloc[test])
            errors.append(np.mean(p.argmax(axis=1) != Y[test]))
            briers.append(np.square(p - np.eye(3)[Y[test]]).sum(axis=1).mean())
            n_rules.append(len(model.knowledge_base_.rules))
        expected = (np.mean(errors), np.std(errors, ddof=1), np.mean(briers), np.mean(n_rules))
        assert (cell.error, cell.error_std, cell.brier, cell.n_rules) == pytest.approx(
            expected, abs=1e-5
        )


def test_log_loss_of_the_base_rule():
    table = KexClassifier(cv=SPLITS[:1]).fit(X, Y).risk_table_
    train, test = SPLITS[0]
    shares = np.tile(np.bincount(Y[train]) / len(train), (len(test), 1))
    (found,) = table.log_loss[table.max_length == 0]
    assert found == pytest.approx(log_loss(Y[test], shares), abs=1e-5)


@pytest.mark.parametrize("criterion", ["brier", "log_loss", "error"])
def test_the_model_is_the_chosen_size_refitted(criterion):
    model = KexClassifier(criterion=criterion).fit(X, Y)
    table = model.risk_table_
    assert table[criterion][table.chosen].tolist() == [table[criterion].min()]
    again = KexClassifier(model.max_length_, model.alpha_, n_features=model.n_features_).fit(X, Y)
    assert again.risk_table_ is None
    assert again.knowledge_base_ == model.knowledge_base_


def test_a_callback_stops_the_folds():
    seen = []
    model = KexClassifier(callback=lambda table: seen.append(table) or len(seen) == 2).fit(X, Y)
    assert [table.n_folds[0] for table in seen] == [1, 2]
    assert model.risk_table_.equals(seen[-1])


def test_an_interrupt_keeps_the_folds_so_far(monkeypatch):
    try_grid = risk.try_grid

    def interrupted(coded, fold, *rest):
        if fold.index == 2:
            raise KeyboardInterrupt
        return try_grid(coded, fold, *rest)

    monkeypatch.setattr(risk, "try_grid", interrupted)
    with collect_notices() as notices:
        model = KexClassifier().fit(X, Y)
    assert "Interrupted: the size is chosen from 2 folds." in notices
    assert model.score(X, Y) > 0.9


def test_choice_by_the_bound():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(5000, 6))
    y = flags[:, 4] & flags[:, 5]
    model = KexClassifier(criterion="error_free_bound").fit(flags, y)
    best = next(model.risk_table_.query("chosen").itertuples())
    assert sorted(model.ranked_features_[: model.n_features_]) == ["x4", "x5"]
    assert best.capacity == 1 + {1: 4, 2: 8}[model.max_length_]
    assert best.bound == guaranteed_risk(0, 5000, best.capacity)
    y[:50] ^= 1
    assert KexClassifier(criterion="bound").fit(flags, y).score(flags, y) == 0.99
    with pytest.raises(InputError, match="No base is free of training errors"):
        model.fit(flags, y)


def test_noise_gives_no_rules():
    def n_rules(rng):
        noise = pd.DataFrame(rng.normal(size=(500, 40))).join(
            pd.DataFrame(rng.integers(3, size=(500, 10))).astype("category").add_prefix("c")
        )
        return len(KexClassifier().fit(noise, rng.integers(2, size=500)).knowledge_base_.rules)

    assert sum(n_rules(np.random.default_rng(seed)) == 0 for seed in range(10)) >= 9


def test_a_pure_interaction_of_flags_is_found():
    flags = np.random.default_rng(0).integers(2, size=(1000, 22))
    y = flags[:, 3] ^ flags[:, 17]
    assert KexClassifier().fit(flags[:500], y[:500]).score(flags[500:], y[500:]) == 1


def test_copies_of_a_column_do_not_distort_probabilities():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    model = KexClassifier().fit(
        np.tile(x[:, None], 8), rng.random(2000) < np.where(x < 0.5, 0.1, 0.9)
    )
    risks = model.predict_proba([[0.2] * 8, [0.8] * 8])[:, 1]
    assert risks == pytest.approx([0.1, 0.9], abs=0.03)


def test_a_class_with_one_row_does_not_take_over():
    rng = np.random.default_rng(0)
    y = np.append(rng.integers(11, size=2000), 11)
    clues = np.where(rng.random((2001, 8)) < 0.3, y[:, None] % 11, rng.integers(11, size=(2001, 8)))
    X = pd.DataFrame(clues).astype("category")
    sound, halves = (
        KexClassifier(smoothing=how).fit(X, y).predict_proba(X) for how in ("auto", "half")
    )
    assert sound[:, 11].mean() < 0.002 < halves[:, 11].mean()


def test_auto_narrows_a_search_that_would_be_slow_and_says_so(monkeypatch):
    monkeypatch.setattr(_sizes, "_AUTO_WORK", (1e6, 100, 100))
    flags = np.random.default_rng(0).integers(2, size=(600, 30))
    with collect_notices() as notices:
        model = KexClassifier(n_features=30).fit(flags, flags[:, :3].sum(axis=1) == 2)
    assert "Rules of length 2 were sought among the top 5 columns only." in " ".join(notices)
    assert model.max_length_ > 1


def test_weights_equal_repeated_rows():
    weights = np.random.default_rng(0).integers(4, size=len(X))
    rows = np.arange(len(X)).repeat(weights)
    weighted, repeated = (
        KexClassifier().fit(X, Y, weights),
        KexClassifier().fit(X.iloc[rows], Y[rows]),
    )
    assert weighted.knowledge_base_ == repeated.knowledge_base_
    assert weighted.risk_table_.equals(repeated.risk_table_)


def test_cuts_are_the_roundest_numbers_in_the_discretisers_gaps():
    iris, species = load_iris(return_X_y=True)
    kb = KexClassifier(1, 0.05, discretizer=CAIM()).fit(iris[:, 2:3], species).knowledge_base_
    assert sorted(rule.text for rule in kb.rules) == ["2 <= x0 < 4.8", "x0 < 2", "x0 >= 4.8"]


@pytest.mark.parametrize("discretizer", DISCRETIZERS)
def test_rules_on_every_kind_of_column_cover_the_rows_counted(discretizer):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    clue = [3 * y + rng.integers(5, size=300) for _ in range(5)]
    mixed = pd.DataFrame(
        {
            "доза": clue[0] + rng.random(300),
            "day": pd.to_datetime(clue[1] * 40, unit="D"),
            "grade": pd.Categorical.from_codes(clue[2], list("hgfedcba"), ordered=True),
            "O'Brien": pd.Categorical(clue[3]),
            "flag": pd.array(clue[4] > 3, dtype="boolean"),
            "blank": np.nan,
        }
    ).mask(rng.random((300, 6)) < 0.1)
    model = KexClassifier(2, 0.3, discretizer=discretizer, group_levels=True).fit(mixed, y)
    kb = KnowledgeBase.from_json(model.knowledge_base_.to_json())
    assert len(kb.fields) == 5
    assert "in {" in str(kb)
    table = kb.conform(mixed)
    for rule in kb.rules:
        assert tuple(np.bincount(y[rule.degree(table)], minlength=2)) == rule.counts


def test_presets():
    def validities(preset):
        rules = KexClassifier(2, 0.05, preset=preset).fit(X, Y).knowledge_base_.rules
        return [max(rule.counts) / sum(rule.counts) for rule in rules]

    assert min(validities("full")) < 0.9 <= min(validities("strong")) < 1
    assert min(validities("no-noise")) == 1
    assert KexClassifier(3, 0.05, preset="minimal").fit(X, Y).max_length_ == 1


def test_rankings():
    def used(ranking):
        model = KexClassifier(2, 0.05, n_features=2, ranking=ranking).fit(X, Y)
        return {field.name for field in model.knowledge_base_.fields}

    assert used(["Hue", 0]) == {"hue", "alcohol"}
    assert used(ReliefF(5)) == set(X.columns[ReliefF(5).fit(X, Y).order_[:2]])


@pytest.mark.parametrize(
    "bad",
    [
        {"max_length": 0},
        {"max_length": "long"},
        {"max_length": 13},
        {"alpha": 5},
        {"alpha": []},
        {"n_features": 0.5},
        {"min_support": 0},
        {"max_support": 2},
        {"validity": (0.9, 0.1)},
        {"coverage": 0.5},
        {"preset": "strng"},
        {"preset": "strong", "validity": (0, 0.5)},
        {"ranking": ["alcohl"]},
        {"ranking": 3},
        {"discretizer": object()},
        {"criterion": "auc"},
        {"smoothing": None},
        {"cv": [(np.arange(178), np.arange(0))]},
    ],
    ids=lambda bad: "-".join(bad),
)
def test_bad_parameters_are_refused(bad):
    with pytest.raises(InputError):
        KexClassifier(**bad).fit(X, Y)
