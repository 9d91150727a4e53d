import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from steelyard.discretize import ChiMerge, WeightOfEvidence, woe_table
from steelyard.errors import InputError, collect_notices
from steelyard.report.bins import bin_tables


@pytest.fixture(scope="module")
def loans():
    """Made up. Risk falls with the months but for a bump, and the code -9 is the safest of all."""
    rng = np.random.default_rng(0)
    months = rng.integers(0, 120, 6000).astype(float)
    months[:400], months[400:700], months[700:1000] = -9, -7, np.nan
    scores = -months / 40 + 1.5 * (abs(months - 70) < 10)
    scores = np.where(months == -9, -3, np.nan_to_num(scores))
    X = pd.DataFrame({"months": months, "home": rng.choice(["own", "rent", "other"], 6000)})
    is_bad = rng.logistic(size=6000) < scores + 0.5 * (X["home"] == "rent")
    return X, pd.Series(np.where(is_bad, "bad", "good"), name="status")


SPECIAL = {"months": [-9, -7]}


@pytest.mark.parametrize("weighted", [False, True])
def test_figures_equal_optbinning(loans, weighted):
    from optbinning import OptimalBinning

    (X, y), cuts = loans, [20, 60, 80]
    weights = np.random.default_rng(1).integers(1, 6, len(y)) if weighted else np.ones(len(y))
    options = {"special_codes": {"a": [-9], "b": [-7]}, "monotonic_trend": None}
    theirs = OptimalBinning(user_splits=cuts, user_splits_fixed=[True] * 3, **options)
    expected = theirs.fit(X["months"], y == "bad", weights).binning_table.build(add_totals=False)
    ours = WeightOfEvidence(event="bad", special=SPECIAL, cuts={"months": cuts})
    table = ours.fit(X, y, weights / 1000).tables_["months"]
    assert list(table.index) == [
        "< 20", "20 to < 60", "60 to < 80", ">= 80", "special -9", "special -7", "missing"
    ]  # fmt: skip
    np.testing.assert_allclose(
        table[["share", "event_rate", "woe", "iv"]],
        expected[["Count (%)", "Event rate", "WoE", "IV"]],
    )
    counts = table[["rows", "non_events", "events"]] * weights.sum() / table["rows"].sum()
    np.testing.assert_allclose(counts, expected[["Count", "Non-event", "Event"]])
    figures = theirs.binning_table.iv, theirs.binning_table.gini
    np.testing.assert_allclose(ours.summary_.loc["months", ["iv", "gini"]], figures)
    woe = theirs.transform(X["months"], metric_special="empirical", metric_missing="empirical")
    np.testing.assert_allclose(ours.transform(X)[:, 0], woe)


def test_a_bin_that_lacks_a_class_has_a_finite_weight_of_the_right_sign():
    counts = pd.DataFrame({"no": [1, 0, 949], "yes": [0, 2, 48]})
    table = woe_table(counts)
    expected = [np.log((1 / 950 + 0.5 / 50) / (0.5 / 50)), np.log(0.5 / 950 / (2 / 50 + 0.5 / 950))]
    assert table["woe"][:2].tolist() == pytest.approx(expected) and expected[0] > 0 > expected[1]
    assert table["iv"][0] == pytest.approx(expected[0] / 950)
    np.testing.assert_allclose(woe_table(counts, "no")["woe"], -table["woe"])


def test_monotone_bins_leave_special_codes_and_missing_values_outside(loans):
    def table(**options):
        return WeightOfEvidence(special=SPECIAL, **options).fit(*loans).tables_["months"]

    free, found = table(event="bad"), table(event="bad", monotone=True)
    assert not free["event_rate"][:-3].is_monotonic_decreasing
    assert found["event_rate"][:-3].is_monotonic_decreasing and len(found) > 5
    pd.testing.assert_frame_equal(found[-3:], free[-3:])
    pd.testing.assert_frame_equal(table(event="bad", monotone={"Months": -1}), found)
    assert table(event="good", monotone={"months": 1}).index.equals(found.index)
    assert table(event="bad", monotone={"months": 1}).index[0] == "any value"


@given(st.integers(0, 999), st.sampled_from([1, -1, "auto"]), st.sampled_from([0, 0.1]))
def test_rates_and_weights_are_strictly_monotone_and_bins_large_enough(seed, way, share):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 40, 150)
    y = np.append([0, 1], rng.logistic(size=148) < rng.normal() * (x[2:] - 20) / 5 - 2)
    model = WeightOfEvidence(monotone={"x": way}, cuts={"x": range(-2, 45)}, min_share=share)
    table = model.fit(pd.DataFrame({"x": x}), y, rng.random(150)).tables_["x"]
    signs = {*np.sign(np.diff(table["event_rate"])), *-np.sign(np.diff(table["woe"]))}
    assert signs <= {1} or signs <= {-1} if way == "auto" else signs <= {way}
    assert table["share"].min() >= share and table["share"].sum() == pytest.approx(1)


def test_a_small_bin_joins_the_neighbour_that_it_is_like_and_rare_levels_join_each_other():
    sizes = [50, 4, 44, 2]
    X = pd.DataFrame({"x": np.repeat([1, 2, 3, 4], sizes), "t": np.repeat(list("abcd"), sizes)})
    tables = bin_tables(X, X["x"] > 1, cuts={"x": [2, 3, 4]}, min_share=0.05)
    assert tables["x"].sum(axis=1).to_dict() == {"< 2": 50, ">= 2": 50}
    assert tables["t"].sum(axis=1).to_dict() == {"a": 50, "c": 44, "b, d": 6}


def test_a_special_level_and_cuts_of_dates():
    scale = pd.Categorical.from_codes(np.arange(200) % 4, ["low", "mid", "high", "refused"], True)
    X = pd.DataFrame({"pay": scale, "day": pd.date_range("2020-01-01", periods=200)})
    options = {"special": {"pay": "Refused"}, "cuts": {"day": "2020-02-01"}}
    tables = bin_tables(X, scale == "high", **options)
    assert list(tables["pay"].index) == ["low, mid", "high", "special refused"]
    assert tables["day"].sum(axis=1).to_dict() == {"< 2020-02-01": 31, ">= 2020-02-01": 169}


def test_new_rows_fall_where_the_printed_bounds_say_and_the_unseen_weighs_nothing():
    X = pd.DataFrame({"sbp": np.repeat([118, 133], 20), "town": ["a"] * 25 + [None] * 15})
    model = WeightOfEvidence().fit(X, np.repeat([0, 1], 20))
    new = pd.DataFrame({"sbp": [129, 130, np.nan], "town": ["a", None, "z"]})
    sbp, town = (model.tables_[name]["woe"] for name in X)
    expected = [[sbp["< 130"], town["a"]], [sbp[">= 130"], town["missing"]], [0, 0]]
    assert model.transform(new).tolist() == expected


def test_it_works_in_a_pipeline(loans):
    woe = WeightOfEvidence(ChiMerge(max_bins=6), event="bad", special=SPECIAL)
    pipeline = make_pipeline(woe, LogisticRegression()).set_output(transform="pandas")
    rows = np.random.default_rng(0).permutation(6000)
    scores = cross_val_score(pipeline, loans[0].iloc[rows], loans[1][rows], cv=2, scoring="roc_auc")
    assert scores.min() > 0.7


def test_a_code_that_no_row_holds_gets_a_notice(loans):
    with collect_notices() as notices:
        bin_tables(*loans, special={"months": [-9, -8]})
    assert [(n.code, n.facts["rules"]) for n in notices] == [("special_absent", "months = -8")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"event": None}, "which of 'bad', 'good' is the event"),
        ({"monotone": {"home": 1}}, "no order"),
        ({"monotone": {"months": "up"}}, "must be 1"),
        ({"monotone": "months"}, "mapping"),
        ({"special": {"home": "own"}}, "no order"),
        ({"cuts": {"months": ["soon"]}}, "needs a number"),
        ({"cuts": {"months": [np.nan]}}, "months"),
        ({"min_share": 5}, "from 0 to 1"),
    ],
)
def test_bad_settings(loans, options, cause):
    with pytest.raises(InputError, match=cause):
        WeightOfEvidence(**{"event": "bad"} | options).fit(*loans)


def test_the_command_prints_and_writes_the_table(cli, loans, tmp_path):
    data, out = tmp_path / "loans.csv", tmp_path / "bins.csv"
    X, y = loans[0].assign(shop=[f"s{i % 60}" for i in range(6000)]), loans[1]
    X.join(y).to_csv(data, index=False)
    outcome = cli("bin", data, "-t", "status", "--monotone", "--special", "months=-9,-7", "-o", out)
    model = WeightOfEvidence(event="bad", monotone=True, special=SPECIAL).fit(X, y)
    written = pd.read_csv(out, index_col=["column", "bin"])
    np.testing.assert_allclose(written.loc["months"], model.tables_["months"])
    lines = [line.split() for line in outcome.out.splitlines()]
    assert outcome.out.startswith("The event is status = bad.") and "rarer" in outcome.err
    n_bad, (iv, gini) = np.sum(y == "bad"), model.summary_.loc["months", ["iv", "gini"]]
    counts = [f"{6000 - n_bad:,}", f"{n_bad:,}", f"{n_bad / 6000:.1%}"]
    assert ["total", "6,000", "100.0%", *counts, f"{iv:.4f}"] in lines
    assert lines[-3] == ["months", str(len(written.loc["months"])), f"{iv:.4f}", f"{gini:.3f}"]
    assert [len(line) for line in lines if line[:2] == ["11", "others"]] == [8]  # and no WoE


@pytest.mark.parametrize("option", [["--woe"], ["--monotone"], ["--rising", "age"]])
def test_the_command_needs_two_classes(cli, data_folder, option):
    outcome = cli("bin", data_folder / "clinic.csv", "-t", "pain", *option)
    assert (outcome.status, outcome.out) == (2, "") and "two classes" in outcome.err
