"""Every export, run in its real engine, gives each row what the library gives it."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings

from steelyard import KnowledgeBase
from steelyard.knowledge import Gap, Graded, Interval, Levels, Rule
from steelyard.knowledge.decisions import make_losses
from steelyard.tables import Field, Kind
from steelyard.tables.dates import parse_day
from tests.strategies import bases_with_rows

AGE = Field("age", Kind.NUMBER)


def assert_agrees(engine, kb, frame, cautions=None, **options):
    results, expected = engine(kb, frame, **options), kb.outputs(frame)
    extras = kb.link.extras(kb.totals(frame))
    found = results[[*kb.link.output_names, *extras]].to_numpy(float)
    wanted = np.column_stack([expected, *extras.values()])
    np.testing.assert_allclose(found, wanted, rtol=1e-12, atol=1e-10)
    assert results.columns[-1] == "caution"
    assert results["caution"].tolist() == (cautions or kb.cautions(frame).tolist())
    if not kb.link.outcome.has_levels:
        return
    # Where two actions are within rounding of each other, either is right.
    risks = np.sort(kb.losses.risks(expected) if kb.losses else -expected)
    is_clear = risks[:, 1] - risks[:, 0] > 1e-9
    pairs = zip(results["prediction"][is_clear], kb.predict(frame)[is_clear], strict=True)
    assert all(ours == theirs or ours == str(theirs) for ours, theirs in pairs)


def base_of(*conditions, **options):
    """Each set of these conditions has its own total, so no two mistakes can cancel."""
    rules = [Rule([c], (0, 2.0**-at)) for at, c in enumerate(conditions)]
    return KnowledgeBase(("no", "yes"), (0, -1), rules, **options)


def each_level(field):
    return base_of(Gap(field), *(Levels(field, (level,)) for level in field.levels))


@settings(max_examples=40, phases=[Phase.generate])  # shrinking through an engine takes minutes
@given(bases_with_rows(respelt=True))
def test_random_bases_agree_on_every_row(engine, pair):
    assert_agrees(engine, *pair)


@given(bases_with_rows(respelt=True))
def test_reloaded_json_agrees_and_exports_the_same(pair):
    kb, frame = pair
    reloaded = KnowledgeBase.from_json(kb.to_json())
    np.testing.assert_array_equal(reloaded.predict_proba(frame), kb.predict_proba(frame))
    assert reloaded.predict(frame).tolist() == kb.predict(frame).tolist()
    assert reloaded.to_sql("t") == kb.to_sql("t")


def test_hand_worked_rows(engine):
    rules = [Rule([Interval(AGE, 50)], (0, np.log(3))), Rule([Gap(AGE)], (np.log(9), 0))]
    kb = KnowledgeBase(("ill", "well"), (0, 0), rules)
    results = engine(kb, pd.DataFrame({"age": [49.9, 50, None]}))
    assert results["p_well"].tolist() == pytest.approx([0.5, 0.75, 0.1])
    assert results["prediction"].tolist() == ["ill", "well", "ill"]  # a tie goes to the first


def test_saved_losses_decide(engine):
    classes = ("ill", "well")
    losses = make_losses([[0, 1], [4, 0], [0.5, 0.5]], classes, ["treat", "discharge", "refer"])
    kb = KnowledgeBase(classes, (0, 0), [Rule([Graded(AGE, 0, 100)], (0, 4))], losses=losses)
    results = engine(kb, pd.DataFrame({"age": [0.0, 25, 100]}))
    assert results["prediction"].tolist() == ["treat", "refer", "discharge"]


def test_a_base_with_no_rules(engine):
    assert_agrees(engine, KnowledgeBase((2, 7), (0, 1)), pd.DataFrame({"age": [1.0, 2.0]}))


@pytest.mark.parametrize(
    ("levels", "cells"),
    [
        (("female", "male"), ["Male", "male ", "\tMALE\xa0", "mal", "", "  ", "\xa0", None]),
        (("AA", "Aa", "aa"), ["AA", "Aa", "aa", "aA", " AA"]),
        (("Köln", "Straße", "Нижний Новгород"), ["KÖLN", "köln", "STRASSE", "нижний  новгород"]),
        (("007", "10", "1.5", "-3", "0"), ["7", "7.0", "010", "1", "01.50", "-03", "00", "1e1"]),
        (("007", "10", "1.5"), [7.0, 10.0, 1.5, 1.0, None]),
        (("007", "10"), [7, 10, 100]),
        (("[0, 5]", "a]]>b", "x & <y>"), ["[0, 5]", "a]]>b", "A]]>B", "X & <Y>", "b"]),
        (("a\rb", " c ", "d\te", "(other)"), ["a\rb", "c", " c ", "D\tE", "(other)", "new"]),
    ],
)
def test_levels_match_as_in_the_library(engine, levels, cells):
    kb = each_level(Field("x", Kind.CATEGORY, levels))
    assert_agrees(engine, kb, pd.DataFrame({"x": cells}))


@pytest.mark.parametrize(
    "cells", [[True, False], [1, 0], [1.0, None], ["Yes", "no", "T", "FALSE", "maybe", ""]]
)
def test_booleans_in_any_form(engine, cells):
    kb = each_level(Field("x", Kind.BOOLEAN, ("false", "true")))
    assert_agrees(engine, kb, pd.DataFrame({"x": cells}))


def test_numbers_and_dates_held_as_text(engine):
    seen, day = Field("seen", Kind.DATE), parse_day("2024-03-01")
    kb = base_of(Interval(AGE, 50), Gap(AGE), Interval(seen, day), Graded(seen, day, day + 2))
    dates = ["2024-03-01", "2024-02-29 23:59:59", "2024-03-01T12:30", "", "2090-01-01"]
    assert_agrees(engine, kb, pd.DataFrame({"age": ["50", "9", "", "1e2", None], "seen": dates}))


@pytest.mark.parametrize(
    ("field", "gaps", "known"),
    [
        (Field("x", Kind.NUMBER, (), ("-999", "-inf")), [-999, -np.inf], [999, -998.9]),
        (Field("x", Kind.NUMBER, (), ("99", "won't say")), ["99.0", "won't say"], ["9"]),
        (Field("x", Kind.DATE, (), ("9999-12-31", "0")), ["9999-12-31", "0"], ["2024-03-01"]),
        (Field("x", Kind.CATEGORY, ("1", "2"), ("9",)), [9.0], [1.0, 3.0]),
        (Field("x", Kind.ORDERED, ("a", "b"), ("refused",)), ["refused", " Refused"], ["a", "c"]),
        (Field("x", Kind.BOOLEAN, ("false", "true"), ("9",)), [9], [0, 1]),
    ],
)
def test_codes_for_a_gap_are_gaps(engine, field, gaps, known):
    kb, frame = base_of(Gap(field)), pd.DataFrame({"x": gaps + known})
    assert (kb.predict_proba(frame)[:, 1] == 0.5).tolist() == [x in gaps for x in gaps + known]
    assert_agrees(engine, kb, frame)


def assert_refuses(request, engine, condition, cell):
    """PyPMML has no errors: it takes the cell for missing, and names its column."""
    kb, frame = base_of(condition), pd.DataFrame({condition.field.name: [cell]})
    if request.node.callspec.params["engine"] == "pypmml":
        assert engine(kb, frame)["caution"].tolist() == [condition.field.name]
    else:
        with pytest.raises(Exception, match=cell):
            engine(kb, frame)


def test_text_among_numbers_is_an_error_and_never_zero(request, engine):
    assert_refuses(request, engine, Interval(AGE, high=5), "about 8")


@pytest.mark.parametrize(
    "cell", ["01/03/2024", "yesterday", "2024-02-30", "1900-02-29", "2024-03-01 24:30", "19783"]
)
def test_text_that_is_no_iso_date_is_an_error(request, engine, cell):
    assert_refuses(request, engine, Interval(Field("seen", Kind.DATE), 0), cell)


def test_every_month_and_leap_day_counts_its_days(engine):
    days = pd.date_range("1899-12-01", "2101-01-01", periods=60).round("s").astype(str).tolist()
    days += ["2000-02-29", "2024-02-29 12:00", "1900-03-01", "2024-12-31 23:59:59.5"]
    kb = base_of(Graded(Field("seen", Kind.DATE), -30_000, 50_000))
    assert_agrees(engine, kb, pd.DataFrame({"seen": days}))


@pytest.mark.parametrize("cells", [[True, False], ["true", "false"]])
def test_booleans_in_a_column_trained_on_ones_and_zeros(database, python, cells):
    for engine in (database, python):
        assert_agrees(engine, base_of(Interval(AGE, 0.5), Gap(AGE)), pd.DataFrame({"age": cells}))


def test_no_cut_is_lost_in_a_long_export(engine):
    cuts = np.random.default_rng(0).uniform(10, 99, 300)
    rules = [Rule([Interval(AGE, cut)], (0, 0.01)) for cut in cuts]
    frame = pd.DataFrame({"age": [9.0, 50.0, 100.0]})
    assert_agrees(engine, KnowledgeBase((0, 1), (0, -1), rules), frame)


@pytest.mark.parametrize("includes", [True, False])
def test_values_on_cuts_whose_last_bit_some_engines_misread(engine, includes):
    cuts = [0.002877, 0.005754, 0.011227, 0.011508]
    kb = base_of(*(Interval(AGE, cut, includes_low=includes) for cut in cuts))
    assert_agrees(engine, kb, pd.DataFrame({"age": cuts}))


def test_whole_numbers_are_not_divided_as_integers(engine):
    assert_agrees(engine, base_of(Graded(AGE, 40, 70)), pd.DataFrame({"age": [39, 41, 55, 71]}))


def test_huge_scores_neither_overflow_nor_underflow(engine):
    rules = [Rule([Interval(AGE, 50)], (0, 5000, 4999)), Rule([Gap(AGE)], (-900, -901, -2000))]
    kb = KnowledgeBase(("a", "b", "c"), (0, 0, 1), rules)
    assert_agrees(engine, kb, pd.DataFrame({"age": [1, 60, None]}))


def test_columns_named_like_the_target_and_the_exports_own_names(engine):
    names = ["class", "value", "key", "highest", "score1", "p1", "x", "choice", "step_cells"]
    kb = base_of(*(Interval(Field(name, Kind.NUMBER), 1) for name in names))
    assert_agrees(engine, kb, pd.DataFrame(np.eye(len(names)), columns=names))


def test_a_column_of_fifty_thousand_levels(engine, python):
    field = Field("x", Kind.CATEGORY, tuple(f"town {at}" for at in range(50_000)))
    kb = base_of(Levels(field, ("town 7",)), Levels(field, ("town 8", "town 49999"), True))
    frame = pd.DataFrame({"x": ["TOWN 7", "town 8", "town 9", "new", None]})
    # SQL and PMML do not list so many levels, and so cannot tell that one is unseen.
    assert_agrees(engine, kb, frame, None if engine is python else ["", "", "", "", "x"])


def test_thousands_of_rules(engine):
    rng = np.random.default_rng(0)
    fields = [Field(f"x{at}", Kind.CATEGORY, ("a", "b", "c")) for at in range(20)]
    terms = [Levels(field, (level,)) for field in fields for level in field.levels]
    pairs = [(a, b) for a, b in itertools.combinations(terms, 2) if a.field != b.field]
    rules = [Rule(pair, (0, rng.normal() / 9)) for pair in pairs * 2]
    frame = pd.DataFrame({field.name: rng.choice(field.levels, 5) for field in fields})
    assert len(rules) > 3000
    assert_agrees(engine, KnowledgeBase((0, 1), (0, 0), rules), frame)


def test_more_classes_than_a_function_takes_arguments(engine):
    weights = np.random.default_rng(0).normal(size=(2, 130))
    kb = KnowledgeBase(range(130), weights[0], [Rule([Interval(AGE, 50)], weights[1])])
    assert_agrees(engine, kb, pd.DataFrame({"age": [1.0, 60.0]}))
