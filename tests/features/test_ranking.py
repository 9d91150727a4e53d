"""`rank_features`, its plots, and `steelyard rank`."""

import io

import numpy as np
import pandas as pd
import pytest

from steelyard import features
from steelyard.errors import InputError
from steelyard.features import rank_features, ranking
from steelyard.report.features import plot_dendrogram, plot_needed, plot_ranking
from steelyard.report.style import new_figure
from steelyard.tables import make_dataset


def axes():
    return new_figure(7, 5).add_subplot()


def test_the_signal_leads_and_useless_columns_come_last(planted):
    X, y = planted
    table = rank_features(X.assign(copy=X["signal"] * 2), y)
    assert sorted(table.index) == sorted([*X, "copy"])
    assert table["rank"].tolist() == list(range(1, 12))
    assert table.index[table["consensus"] > 0.2].tolist() == ["signal", "copy"]
    assert table["beats_shuffled"][:2].all() and not table["beats_shuffled"][-5:].any()
    assert table["repeats"].tolist() == ["", "signal", *[""] * 9]
    assert table["group"].dropna().tolist() == [1, 1]
    assert sorted(table["note"][-5:]) == ["blank", *["constant"] * 2, *["identifier"] * 2]
    assert rank_features(X, y, keep_identifiers=True).index[0] == "row"


def test_an_xor_pair_leads_the_consensus():
    X = np.random.default_rng(0).integers(2, size=(400, 22))
    table = rank_features(X, X[:, 5] ^ X[:, 11])
    assert set(table.index[:2]) == {"x5", "x11"}


def test_noise_rarely_beats_shuffled_labels():
    rngs = map(np.random.default_rng, range(20))
    tables = [rank_features(rng.normal(size=(80, 20)), np.arange(80) % 2) for rng in rngs]
    assert sum(table["beats_shuffled"].any() for table in tables) <= 5
    assert max(table["consensus"].max() for table in tables) < 0.8


def test_a_strong_column_does_not_lift_noise_above_chance():
    y = np.arange(3000) % 2
    X = np.random.default_rng(0).normal(size=(3000, 10)) + np.outer(y, [3, *[0] * 9])
    table = rank_features(X, y, "relieff")
    labels_alone = features.ReliefF().shuffled_scores(make_dataset(X, y), 19).max()
    assert np.sum(table["relieff"] > labels_alone) > 1
    assert table.index[table["beats_shuffled"]].tolist() == ["x0"]


def test_every_method_side_by_side_at_any_thread_count(random_table):
    X, y = random_table(0, 60)
    tables = [rank_features(X, y, list(features.METHODS), n_shuffles=2, n_jobs=n) for n in (1, 2)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    alone = features.SeparatedPairs().fit(X, y).feature_importances_
    np.testing.assert_array_equal(tables[0]["pairs"][X.columns], alone)


def test_rankers_can_be_given_under_headings(planted):
    table = rank_features(*planted, {"near": features.ReliefF(3)}, n_shuffles=0)
    assert list(table) == ["rank", "consensus", "near", "group", "repeats", "note"]
    for methods in ([], {"rank": "pairs"}, "relif", [3]):
        with pytest.raises(InputError, match="method"):
            rank_features(*planted, methods)


def test_capped_work_is_stated(planted, monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_CLUSTERED", 3)
    table = rank_features(*planted, "information")
    assert "among the best 3 only" in table.attrs["notes"][-1]


@pytest.mark.parametrize("n_columns", [1, 4, 90])
def test_plots_keep_users_text_as_text(n_columns):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, n_columns))).add_prefix(r"$\bad{$")
    table = rank_features(X, X.iloc[:, 0] > 0, n_shuffles=2)
    bars, tree = plot_ranking(table, axes()), plot_dendrogram(table, axes())
    for ax in (bars, tree):
        ax.figure.draw_without_rendering()
    assert bars.get_yticklabels()[0].get_text() == r"\$\bad{\$0"
    assert len(tree.get_yticklabels()) == {1: 0, 4: 4, 90: 60}[n_columns]


def test_plots_of_clusters_and_counts(planted):
    assert len(plot_dendrogram(features.cluster_features(planted[0]), axes()).lines) == 9 + 1
    assert len(plot_needed(features.features_needed(*planted), axes()).lines) == 1
    trial = features.features_needed_by_trial(*planted, n_resamples=2)
    assert len(plot_needed(trial, axes()).lines) == 3 + 1


def test_command_prints_and_writes(cli, planted, tmp_path):
    X, y = planted
    data, out, plot, tree = (tmp_path / name for name in ("d.csv", "o.csv", "p.png", "t.svg"))
    X.assign(**{"=1+1": -X["signal"], "state": y}).to_csv(data, index=False)
    files = ["--output", out, "--plot", plot, "--dendrogram", tree]
    outcome = cli("rank", data, "--target", "state", "--needed", 0.8, *files)
    assert outcome.status == 0
    assert {line.split()[0] for line in outcome.out.splitlines()[1:3]} == {"signal", "=1+1"}
    assert "repeat each other" in outcome.out and "columns needed" in outcome.out
    assert "Set aside 'row'" in outcome.err
    assert "'=1+1" in pd.read_csv(out)["column"].tolist()
    assert plot.read_bytes().startswith(b"\x89PNG") and "<svg" in tree.read_text()


def test_command_prints_csv_of_the_chosen_methods(cli, data_folder):
    words = ["-t", "outcome", "-m", "wallis,pairs", "--shuffles", 0, "--csv", "--top", 2]
    table = pd.read_csv(io.StringIO(cli("rank", data_folder / "clinic.csv", *words).out))
    assert table.columns[:5].tolist() == ["column", "rank", "consensus", "wallis", "pairs"]
    assert len(table) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-m", "relif"], "Did you mean 'relieff'"),
        (["--plot", "p.doc"], ".png"),
        (["-t", "town", "--groups", "town"], "must differ"),
        (["-t", "smokr"], "Did you mean 'smoker'"),
        (["-t", "chol"], "'chol' looks like a continuous measurement"),
        (["--output", "o.doc"], ".csv"),
        (["--csv", "--needed", 0.9], "--output"),
    ],
)
def test_command_refuses_bad_options(cli, data_folder, words, cause):
    outcome = cli("rank", data_folder / "clinic.csv", "-t", "outcome", *words)
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


@pytest.fixture
def two_targets():
    """Made up: `both` bears on each target, `a` and `b` on one."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 4)), columns=["noise", "a", "b", "both"])
    Y = pd.DataFrame({"rank": X["a"] + 0.9 * X["both"] > 0, "joint": X["b"] > 0.9 * X["both"]})
    return X.assign(twin=-X["both"], flat=1), Y.astype(float).mask(rng.random((600, 2)) < 0.1)


def test_several_targets_get_their_own_rankings_and_a_joint_one(two_targets):
    X, Y = two_targets
    joint, by_target = features.rank_features(X, Y, "information")
    for name, own in by_target.items():
        pd.testing.assert_frame_equal(own, features.rank_features(X, Y[name], "information"))
    assert [own["beats_shuffled"][["a", "b"]].tolist() for own in by_target.values()] == [
        [True, False],
        [False, True],
    ]
    assert set(joint.index[:2]) == {"both", "twin"} and list(joint.index[4:]) == ["noise", "flat"]
    mean = (by_target["rank"]["consensus"] + by_target["joint"]["consensus"]) / 2
    np.testing.assert_allclose(joint["consensus"], mean[joint.index], atol=1e-11)
    assert joint["beats_shuffled"].tolist() == [True] * 4 + [False] * 2
    assert joint["repeats"].iloc[1] == joint.index[0] and joint["note"]["flat"] == "constant"
    unnamed = features.rank_features(X, Y.to_numpy(), "information", n_shuffles=0)
    assert list(unnamed.by_target) == ["y0", "y1"]


def test_command_ranks_for_several_targets(cli, two_targets, tmp_path):
    data, out, plot = (tmp_path / name for name in ("d.csv", "o.csv", "p.png"))
    pd.concat(two_targets, axis=1).to_csv(data, index=False)
    outcome = cli("rank", data, "-t", "rank", "-t", "Joint", "-o", out, "--plot", plot)
    alone = cli("rank", data, "-t", "joint", "--ignore", "rank").out
    assert f"Target: joint\n{alone.split('Columns that')[0]}Jointly" in outcome.out
    table = pd.read_csv(out).groupby("target", sort=False)["column"]
    assert table.size().to_dict() == {"rank": 6, "joint": 6, "(joint)": 6}
    assert table.first()["(joint)"] in ("both", "twin") and plot.exists()
    assert cli("rank", data, "-t", "joint", "-t", "joint", "--ignore", "rank").out == alone
