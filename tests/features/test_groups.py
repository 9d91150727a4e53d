"""Rankers on made-up rows that are not independent."""

import numpy as np
import pandas as pd
import pytest

from steelyard import features
from steelyard.errors import InputError


@pytest.fixture
def visits(data_folder):
    rows = pd.read_csv(data_folder / "faults" / "visits.csv")
    return rows, rows.pop("y")


def test_a_patient_is_never_their_own_evidence(visits):
    assert features.ReliefF(3).fit(*visits).feature_importances_.max() < 0.03
    assert features.KernelInformation().fit(*visits).joint_information_ < 0.05
    assert features.DropOneRatio().fit(*visits).quality_ < 0.6
    assert features.Information().fit(*visits).measures_["p_value"].min() > 0.05
    assert features.features_needed_by_trial(*visits, n_resamples=5).quality.max(axis=None) < 0.6


def test_a_repeated_identifier_is_noted_unless_it_is_kept(visits):
    assert features.rank_features(*visits, n_shuffles=0)["note"]["patient_id"] == "identifier"
    assert features.Information(keep_identifiers=True).fit(*visits).feature_importances_[0] > 0


def test_signal_still_shows_among_groups(visits):
    X, y = visits
    beats = features.rank_features(X.assign(a=X["a"] + 2 * y), y)["beats_shuffled"]
    assert list(beats.index[beats]) == ["a"]


def test_an_oversampled_class_lifts_no_noise():
    n_false = 0
    for seed in range(6):
        X, y = np.random.default_rng(seed).normal(size=(200, 6)), np.arange(200) < 20
        rows = np.arange(200).repeat(np.where(y, 9, 1))
        n_false += features.rank_features(X[rows], y[rows])["beats_shuffled"].sum()
    assert n_false <= 2


def test_the_scale_of_weights_changes_nothing(planted):
    weights = np.random.default_rng(0).integers(1, 30, len(planted[1]))
    whole, tiny = (
        features.rank_features(*planted, sample_weight=weights * scale, n_shuffles=3)
        for scale in (1, 1e-9)
    )
    pd.testing.assert_frame_equal(whole, tiny)


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("relieff", "n_neighbors"),
        ("relieff", "max_rows"),
        ("relieff", "n_features_to_select"),
        ("information", "n_bins"),
        ("tests", "max_tests"),
        ("tests", "max_size"),
        ("drop_one", "cv"),
        ("drop_one", "max_columns"),
        ("stepwise", "max_length"),
    ],
)
def test_a_count_has_a_stated_limit(method, setting, planted):
    with pytest.raises(InputError, match=rf"{setting} must be a whole number from \d to"):
        features.make_ranker(method).set_params(**{setting: 10**20}).fit(*planted)
