"""What every ranker shares."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.utils.estimator_checks import check_estimator

from steelyard import features
from steelyard.errors import InputError
from steelyard.features.sampling import sample_rows
from steelyard.tables import make_dataset

METHODS = ["relieff", "information", "pairs", "shared_pairs", "tests", "typical", "density"]
METHODS += ["drop_one"]


@pytest.mark.parametrize("method", [name for name in METHODS if name != "shared_pairs"])
def test_scikit_learn_checks(method):
    check_estimator(features.make_ranker(method, n_jobs=1), on_skip=None)


@pytest.mark.parametrize("method", features.METHODS)
def test_constant_blank_and_identifier_columns_score_zero(method, planted):
    X, y = planted
    ranker = features.make_ranker(method).fit(X, y)
    scores = pd.Series(ranker.feature_importances_, X.columns)
    assert (scores[["constant", "blank", "same text", "row", "person"]] == 0).all()
    assert scores["signal"] > 0
    assert any("'row'" in note for note in ranker.notes_)
    assert pickle.loads(pickle.dumps(ranker)).ranking_.tolist() == ranker.ranking_.tolist()


@pytest.mark.parametrize("method", METHODS)
def test_a_table_in_which_nothing_varies(method):
    X = pd.DataFrame({"a": 1.0, "b": np.nan, "c": None, "d": "x"}, range(6))
    assert not features.make_ranker(method).fit(X, [0, 1] * 3).feature_importances_.any()


@pytest.mark.parametrize("method", METHODS)
def test_whole_weights_act_as_repeated_rows(method, random_table):
    X, y = random_table(3, 40)
    repeats = np.arange(40) % 3
    rows = np.repeat(np.arange(40), repeats)
    weighted = features.make_ranker(method).fit(X, y, repeats)
    repeated = features.make_ranker(method).fit(X.iloc[rows], y[rows])
    np.testing.assert_allclose(weighted.feature_importances_, repeated.feature_importances_)


@pytest.mark.parametrize("method", METHODS)
def test_a_fold_may_lack_classes(method, random_table):
    dataset = make_dataset(*random_table(1, 60))
    ranker = features.make_ranker(method)
    assert np.isfinite(ranker.fit_dataset(dataset.take(dataset.y != 1)).feature_importances_).all()
    assert not ranker.fit_dataset(dataset.take(dataset.y == 1)).feature_importances_.any()


def test_identifiers_can_be_kept(planted):
    X, y = planted
    ranker = features.Information(keep_identifiers=True).fit(X, y)
    assert X.columns[ranker.order_[0]] == "row"
    assert ranker.feature_importances_[X.columns.get_loc("person")] == 0


def test_transform_keeps_the_kind_of_table_and_matches_names(planted):
    X, y = planted
    selector = features.Information(n_features_to_select=1).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["signal"]
    pd.testing.assert_frame_equal(selector.transform(X[["noise", "signal"]]), X[["signal"]])
    assert selector.transform(pl.from_pandas(X)).columns == ["signal"]
    assert selector.transform(pa.Table.from_pandas(X)).column_names == ["signal"]
    assert selector.transform(X.to_numpy()).shape == (len(X), 1)
    with pytest.raises(InputError, match="signal"):
        selector.transform(X[["noise"]])


def test_wide_tables_of_numbers_are_read_like_any_other():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 250)), np.arange(30) % 2
    frame = pd.DataFrame(X).add_prefix("c")
    plain, named = features.ReliefF().fit(X, y), features.ReliefF().fit(frame, y)
    slow = features.ReliefF().fit(frame.astype("Float64"), y)
    np.testing.assert_array_equal(plain.feature_importances_, slow.feature_importances_)
    assert named.fields_ == slow.fields_
    assert named.feature_names_in_[0] == "c0"
    assert not hasattr(plain, "feature_names_in_")


def test_sampling_keeps_rare_classes_whole_and_remembers_the_priors():
    y = np.repeat([0, 1, 2], [900, 95, 5])
    sample = sample_rows(make_dataset(np.zeros((1000, 1)), y), 105, 0, "It", keep_rare=True)
    assert np.bincount(sample.y).tolist() == [50, 50, 5]
    assert len(set(sample.positions)) == 105
    np.testing.assert_allclose(sample.class_totals / sample.weights.sum(), [0.9, 0.095, 0.005])


def test_fractional_weights_are_drawn_from_with_a_note(planted):
    X, y = planted
    ranker = features.Information().fit(X, y, np.where(y == "ill", 0.003, 0.001))
    assert X.columns[ranker.order_[0]] == "signal"
    assert any("in proportion" in note for note in ranker.notes_)


def survey(seed):
    """Made-up noise, with uneven sampling weights."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(400, 10))).add_prefix("x")
    return X, rng.integers(2, size=400), rng.lognormal(0, 0.8, 400)


@pytest.mark.parametrize("strength", [0, 1.5])
def test_copies_drawn_by_weight_do_not_lift_noise_above_chance(strength):
    n_false = 0
    for seed in range(4):
        X, y, weights = survey(seed)
        X["x0"] += strength * y
        beats = features.rank_features(X, y, sample_weight=weights * (1 + y))["beats_shuffled"]
        assert beats["x0"] or not strength
        n_false += beats.drop("x0").sum()
    assert n_false <= 2


def test_copies_drawn_by_weight_are_not_tested_on_each_other():
    found = []
    for X, y, weights in map(survey, range(4)):
        trial = features.features_needed_by_trial(
            X, y, sample_weight=weights, n_resamples=5, sizes=[300]
        )
        found.append(
            [trial.quality.iloc[-1, 0], features.DropOneRatio().fit(X, y, weights).quality_]
        )
    assert np.all(np.mean(found, axis=0) < 0.55)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("relieff", {"n_neighbors": 0}),
        ("relieff", {"max_rows": "many"}),
        ("relieff", {"n_features_to_select": 0.5}),
        ("information", {"measure": "mutal"}),
        ("information", {"n_bins": 1}),
        ("pairs", {"discretizer": "caim"}),
        ("tests", {"max_size": 0}),
        ("typical", {"threshold": 2}),
        ("density", {"bandwidths": (0, 1)}),
        ("drop_one", {"cv": 1}),
        ("drop_one", {"quality": "speed"}),
    ],
)
def test_bad_options_are_named(method, options, planted):
    with pytest.raises(InputError, match=next(iter(options))):
        features.make_ranker(method).set_params(**options).fit(*planted)


def test_importing_the_package_is_light():
    code = "import sys, steelyard.features; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_any_seed_that_the_learners_take_will_do(planted):
    def ranked(seed):
        return features.rank_features(*planted, n_shuffles=2, random_state=seed)

    pd.testing.assert_frame_equal(ranked(2**32 + 1), ranked(1))
    pd.testing.assert_frame_equal(ranked(None), ranked(0))


@pytest.mark.parametrize("weighted", [False, True])
def test_visits_of_one_patient_do_not_lift_noise_above_chance(weighted):
    n_false = 0
    for seed in range(3):
        X, y, weights = survey(seed)
        X["x0"] += 1.5 * y
        visits = np.repeat(np.arange(200), np.random.default_rng(seed).integers(1, 6, 200))
        rows = X.iloc[visits], y[visits]
        options = {"groups": visits, "sample_weight": weights[visits] if weighted else None}
        beats = features.rank_features(*rows, **options)["beats_shuffled"]
        assert beats["x0"]
        n_false += beats.drop("x0").sum()
    assert n_false <= 2


def test_a_few_large_groups_leave_real_columns_above_chance():
    X, y, _ = survey(0)
    X["x0"] += y
    ranking = features.rank_features(X, y, groups=np.arange(400) ** 2 // 40_000)
    assert ranking["beats_shuffled"]["x0"]
