from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from scipy.stats import ks_2samp
from sklearn.metrics import roc_auc_score

from steelyard import InputError, KexClassifier, KnowledgeBase, RuleClassifier, read_table
from steelyard.export import scorecard
from steelyard.knowledge import Graded, Interval, Levels, Rule
from steelyard.knowledge.tallies import Tally
from tests.export.models import AGE, ROWS, RULES, TOWN, model
from tests.strategies import bases_with_rows

DOUBLING = np.log(2)
KB = KnowledgeBase(
    (0, 1), (0, -2), [Rule(c, (0, w), (3, 1), shares=s) for c, w, s in RULES], counts=(8, 2)
)


def exact_scores(kb, X, pdo=20, base_score=600, base_odds=50):
    return base_score + pdo * (-kb.totals(X)[:, 0] - np.log(base_odds)) / DOUBLING


def with_two_classes(kb):
    rules = [replace(rule, weights=rule.weights[:2]) for rule in kb.rules]
    return replace(kb, classes=kb.classes[:2], base=kb.base[:2], rules=rules, losses=None)


def assert_same_points(database, card, frame, reasons=0):
    database.load(frame)
    found = database.select(card.to_sql("patients", database.dialect, reasons=reasons))
    assert found["score"].dtype.kind == "i"
    assert found["score"].tolist() == card.score(frame).tolist()
    assert found["caution"].tolist() == card.original.cautions(frame).tolist()
    parts = found.iloc[:, frame.shape[1] + 1 : -1 - reasons]
    assert (parts.sum(axis=1) + card.start).tolist() == found["score"].tolist()
    return found


@pytest.fixture(scope="module")
def clinic(data_folder):
    X = read_table(data_folder / "clinic.csv")
    y = X.pop("outcome")
    expert = ["chol >= 6 AND pain is severe", "age, graded from 40 to 70"]
    learner = RuleClassifier(n_rules=4, expert_rules=expert, event="ill")
    return learner.fit(X, y).knowledge_base_, X, y


def test_a_hand_worked_card():
    rules = [
        Rule([Interval(AGE, 60)], (0, 2 * DOUBLING), shares=[0.25]),
        Rule([Interval(AGE, 99, 99, includes_high=True)], (0, -3 * DOUBLING)),
        Rule([Levels(TOWN, ("Rye",))], (0, -DOUBLING)),
        Rule([Interval(AGE, 70), Levels(TOWN, ("Ayr",))], (0, DOUBLING), shares=[0.1, 0.5]),
    ]
    card = scorecard(KnowledgeBase((0, 1), (0, -np.log(50)), rules))
    assert card.points()[["factor", "bin", "points"]].to_numpy().tolist() == [
        ["Start with", "", 560],
        ["age", "under 60", 40],
        ["age", "60 or more", 0],
        ["age", "exactly 99", 60],
        ["age", "not known", 30],
        ["town", "any other", 0],
        ["town", "Rye", 20],
        ["town", "not known", 0],
    ]
    assert card.adjustments().iloc[0, 1:5].tolist() == [-20, -2, -10, -1]
    rows = {"age": [30, 99, 75, None], "town": ["new", "Rye", None, "Ayr"]}
    assert card.score(rows).tolist() == [600, 640, 550, 588]
    assert card.largest_error == pytest.approx(0, abs=1e-9)
    assert card.points()["cases"].isna().all()


@given(bases_with_rows(max_rules=5))
def test_bins_are_disjoint_and_whole_and_scores_within_the_stated_bound(pair):
    kb, frame = with_two_classes(pair[0]), pair[1]
    card, table = scorecard(kb, 40, 500, 2), kb.conform(frame)
    for field, bins in card.bins.items():
        assert (sum(c.degree(table[field.name]) * 1 for b in bins for c in b.conditions) == 1).all()
        assert min(one.points for one in bins) == 0
    scores, (low, high) = card.score(table), card.total_range
    errors = np.abs(scores - exact_scores(kb, table, 40, 500, 2))
    assert errors.max() <= card.largest_error * 40 / DOUBLING + 1e-6
    assert low <= scores.min() <= scores.max() <= high
    assert "cannot move a score" in str(card)


@settings(max_examples=12, phases=[Phase.generate])
@given(bases_with_rows(max_rules=5, respelt=True))
def test_random_cards_give_the_same_points_in_sql(database, pair):
    assert_same_points(database, scorecard(with_two_classes(pair[0])), pair[1])


def test_a_query_with_adjustments_and_reasons(database):
    found = assert_same_points(database, scorecard(KB), ROWS, reasons=1)
    assert list(found)[3:] == [
        "score",
        "points_age",
        "points_town",
        "adjustments",
        "reason_1",
        "caution",
    ]
    assert found["reason_1"].dropna().tolist() == KB.reasons(ROWS, 1)["factor"].tolist()


def test_the_scaling_is_that_of_optbinning():
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 80, 600), "debt": rng.uniform(20, 80, 600)})
    y = (rng.random(600) < X.prod(axis=1) / 6400).astype(int)
    cuts = {"user_splits": [40, 60], "monotonic_trend": None}
    process = BinningProcess(list(X), binning_fit_params=dict.fromkeys(X, cuts))
    scaling = {"pdo": 35, "odds": 12, "scorecard_points": 700}
    theirs = Scorecard(process, LogisticRegression(), "pdo_odds", scaling, intercept_based=True)
    table = theirs.fit(X, y).table("detailed").query("`Bin id` < 3")
    ranges = [(None, 40), (40, 60), (60, None)]
    rules = [
        Rule([Interval(replace(AGE, name=name), *ranges[at])], (0, weight), shares=[1 / 3])
        for name, at, weight in zip(
            table.Variable, table["Bin id"], table.WoE * table.Coefficient, strict=True
        )
    ]
    ours = scorecard(
        KnowledgeBase((0, 1), (0, theirs.estimator_.intercept_[0]), rules), 35, 700, 12
    )
    bins = ours.measured(X, y).points().query("cases > 0")
    assert bins["points"].tolist() == table["Points"].round().tolist()
    assert ours.start == round(theirs.intercept_)
    np.testing.assert_allclose(ours.score(X), theirs.score(X), atol=1.5)
    columns = table[["Count", "Event", "WoE", "IV"]].astype(float)
    np.testing.assert_allclose(bins[["cases", "events", "woe", "iv"]], columns)


@pytest.mark.parametrize(("low", "high", "values"), [(7, 15, 1), (20, 50, 5), (0, 1, 0.1)])
def test_round_values_on_a_slope_keep_their_own_points(low, high, values):
    kb = KnowledgeBase((0, 1), (0, 0), [Rule([Graded(AGE, low, high)], (0, 1.5))])
    X = {"age": np.arange(low, high + values, values)}
    np.testing.assert_allclose(scorecard(kb).score(X), exact_scores(kb, X), atol=1)
    assert scorecard(kb, step=1).largest_error < scorecard(kb).largest_error / 2


def test_a_column_of_few_values_has_a_range_around_each():
    counts = [(0, 0)] * 4 + [(5, 1), (7, 2), (9, 3), (1, 0), (0, 0)]
    tally = Tally("age", ((1.0, ">"), (3.0, ">="), (4.0, ">")), (1.0, 2.0, 3.0, 9.0), tuple(counts))
    conditions = Graded(AGE, 1, 4), Interval(AGE, 3), Interval(AGE, 9, 9, includes_high=True)
    kb = KnowledgeBase((0, 1), (0, 0), [Rule([c], (0, 1)) for c in conditions], tallies=(tally,))
    assert scorecard(kb).points()[["bin", "cases"]][1:].to_numpy().tolist() == [
        ["under 1.5", 6],
        ["1.5 to under 3", 9],
        ["3 or more", 12],
        ["exactly 9", 1],
        ["not known", 0],
    ]


def test_a_card_without_counts_does_not_speak_of_them(clinic):
    _, X, y = clinic
    card = scorecard(KexClassifier().fit(X, y).knowledge_base_)
    for words in ("Counts are of", "WoE"):
        assert words not in str(card) and words in str(card.measured(X, y))


def test_counts_are_a_whole_slopes_until_rows_are_measured(clinic):
    kb, X, y = clinic
    card = scorecard(kb)
    age = card.points().query("factor == 'age'")
    assert age["cases"].isna().sum() > 1
    for line in age[age["points"].isna()].itertuples():
        low, _, high = line.bin.removeprefix("over ").removesuffix(", as a whole").split()
        assert line.cases == X["age"].between(float(low), float(high), "right").sum() > 0
    assert age["points"].hasnans
    card = card.measured(X, y)
    assert card.points()["cases"][1:].notna().all()
    for table in (scorecard(kb).points()[1:].groupby("factor"), card.risks()):
        assert (table[["cases", "events"]].sum() == [160, (y == "ill").sum()]).all(axis=None)
    scores, is_ill = card.score(X), y == "ill"
    for band in card.risks().itertuples():
        assert band.events == is_ill[(scores >= band.low) & (scores <= band.high)].sum()
    measures = card.cost.measures["card"]
    assert measures["Gini"] == pytest.approx(2 * roc_auc_score(is_ill, -scores) - 1)
    assert measures["KS"] == pytest.approx(ks_2samp(scores[is_ill], scores[~is_ill]).statistic)


def test_the_command_writes_text_a_workbook_and_sql(cli, clinic, data_folder, tmp_path):
    kb, X, y = clinic
    kb.save(path := tmp_path / "model.json")
    command = ("export", path, "-f", "scorecard", "--pdo", 40, "--base-score", 0, "--base-odds", 1)
    card, data = scorecard(kb, 40, 0, 1), ("--data", data_folder / "clinic.csv")
    assert cli(*command, *data).out == f"{card.measured(X, y)}\n"
    cli(*command, *data, "-o", tmp_path / "card.xlsx")
    book = pd.read_excel(tmp_path / "card.xlsx", None, engine="openpyxl")
    assert list(book) == ["Points", "Adjustments", "Risks", "Cost of rounding", "Notes"]
    assert book["Points"]["points"].tolist() == card.points()["points"].dropna().tolist()
    cli(*command, "-o", tmp_path / "card.sql")
    assert (tmp_path / "card.sql").read_text() == card.to_sql("data")
    assert cli(*command, "--dialect", "duckdb").out == card.to_sql("data", "duckdb")
    assert "takes no --data" in cli(*command, "--table", "t", *data).err
    assert "only to --format scorecard" in cli("export", path, "-f", "points", "--pdo", 1).err


def test_a_lost_column_is_refused_as_in_predict(clinic):
    kb, X, _ = clinic
    name = next(field.name for field in kb.fields if field.complete)
    for use in (scorecard(kb).score, scorecard(kb).measured):
        with pytest.raises(InputError, match="is blank in all"):
            use(X.assign(**{name: None}))


def test_a_dask_table_is_scored_lazily():
    scores = scorecard(KB).score(dd.from_pandas(ROWS, npartitions=2))
    assert scores.compute(scheduler="sync").tolist() == scorecard(KB).score(ROWS).tolist()


@pytest.mark.parametrize("setting", ["pdo", "base_score", "base_odds", "step"])
def test_bad_scales_are_refused(setting):
    with pytest.raises(InputError, match=f"{setting} must"):
        scorecard(KB, **{setting: -1e9})


@pytest.mark.parametrize("outcome", ["time", "ordered", "number"])
def test_other_outcomes_are_sent_to_the_points_card(outcome):
    with pytest.raises(InputError, match="--format points"):
        scorecard(model(outcome))
