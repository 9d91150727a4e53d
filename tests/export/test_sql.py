import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase
from steelyard.knowledge import Gap, Graded, Interval, Levels, Rule
from steelyard.tables import Field, Kind
from steelyard.tables.dates import parse_day
from tests.export.test_agreement import assert_agrees, base_of

AGE, SEEN = Field("age", Kind.NUMBER), Field("seen", Kind.DATE)
KB = KnowledgeBase((2, 7), (0, -1), [Rule([Interval(AGE, 50)], (0, 2)), Rule([Gap(AGE)], (0, 1))])
AGES = pd.DataFrame({"name": ["b", "a", "b"], "age": [60.0, 20.0, 60.0]})


@pytest.mark.parametrize("table", ["scores", "scored", "input_row", 'my "odd"; table.x'])
def test_the_result_is_the_table_and_the_scores_and_no_more(database, table):
    results = database(KB, AGES, table)
    assert list(results) == ["name", "age", "prediction", "p_2", "p_7", "caution"]
    pd.testing.assert_frame_equal(results[list(AGES)], AGES)
    assert results["prediction"].tolist() == [7, 2, 7]


def test_the_query_can_be_a_view_over_a_view_in_a_schema(database):
    database.load(AGES, "visits")
    schema = "public" if database.dialect == "postgresql" else "main"
    database.connection.execute("CREATE VIEW older AS SELECT * FROM visits WHERE age > 30")
    database.connection.execute(
        f"CREATE VIEW risk AS {KB.to_sql('older', database.dialect, schema)}"
    )
    assert database.select("SELECT prediction FROM risk")["prediction"].tolist() == [7, 7]


def test_an_absent_column_is_an_error(database):
    with pytest.raises(Exception, match="age"):
        database(KB, AGES[["name"]])


@pytest.mark.parametrize("dialect", ["postgresql", "duckdb"])
def test_nan_is_a_gap_and_time_zones_count_in_utc(request, dialect):
    database, seen = request.getfixturevalue(dialect), Field("seen", Kind.DATE)
    rules = [*KB.rules, Rule([Interval(seen, parse_day("2024-03-01"))], (0, 3))]
    frame = pd.DataFrame(
        {"age": "NaN", "seen": ["2024-03-01 01:00:00+02", "2024-02-29 23:00:00-01"]}
    )
    database.load(frame, types={"age": "DOUBLE PRECISION", "seen": "TIMESTAMPTZ"})
    database.connection.execute("SET TIME ZONE 'Asia/Tokyo'")
    query = KnowledgeBase((2, 7), (0, -1), rules).to_sql("patients", dialect)
    found = database.select(f"SELECT p_7 FROM ({query}) AS results")
    assert found["p_7"].tolist() == pytest.approx([0.5, 1 / (1 + np.exp(-3))])


def test_a_column_that_ignores_case_still_tells_genotypes_apart(sqlite):
    gene = Field("gene", Kind.CATEGORY, ("AA", "Aa", "aa"))
    kb = KnowledgeBase((0, 1), (0, -1), [Rule([Levels(gene, ("Aa",))], (0, 2))])
    results = sqlite(kb, pd.DataFrame({"gene": gene.levels}), types={"gene": "TEXT COLLATE NOCASE"})
    assert results["prediction"].tolist() == [0, 1, 0]


def test_bad_requests_are_refused():
    with pytest.raises(InputError, match="Did you mean 'duckdb'"):
        KB.to_sql("t", "duck")
    with pytest.raises(InputError, match="empty"):
        KB.to_sql("")
    with pytest.raises(InputError, match="NUL"):
        KB.to_sql("a\0b")
    assert KB.to_sql("t", "Postgres") == KB.to_sql("t", "postgresql")


@pytest.mark.parametrize("dialect", ["postgresql", "duckdb"])
def test_a_case_blind_collation_still_tells_genotypes_apart(request, dialect):
    database, collation = request.getfixturevalue(dialect), "NOCASE"
    if dialect == "postgresql":
        collation = "blind"
        database.connection.execute(
            "CREATE COLLATION blind (provider=icu, locale='und-u-ks-level2', deterministic=false)"
        )
    else:
        database.connection.execute("SET default_collation = 'nocase'")
    gene = Field("gene", Kind.CATEGORY, ("AA", "Aa", "aa", "none"))
    kb = base_of(*(Levels(gene, (level,)) for level in gene.levels), Interval(SEEN, 0), Gap(AGE))
    frame = pd.DataFrame({"gene": [*gene.levels, "aA", "NONE"], "seen": "2024-03-01", "age": "7"})
    assert_agrees(database, kb, frame, types=dict.fromkeys(frame, f"TEXT COLLATE {collation}"))


@pytest.mark.parametrize("text", ["2024-03-01 01:00:00+02:00", "2024-02-29T23:00:00Z"])
def test_an_offset_in_text_counts(database, text):
    kb = base_of(Graded(SEEN, parse_day("2024-02-29"), parse_day("2024-03-02")))
    expected = kb.predict_proba(pd.DataFrame({"seen": ["2024-02-29 23:00"]}))[0, 1]
    assert database(kb, pd.DataFrame({"seen": [text]}))["p_yes"][0] == pytest.approx(expected)


@pytest.mark.parametrize("dialect", ["postgresql", "duckdb"])
def test_a_duration_counts_in_days(request, dialect):
    database, kb = request.getfixturevalue(dialect), base_of(Graded(AGE, 0, 2))
    frame = pd.DataFrame({"age": ["30 hours", "90 minutes", None]})
    expected = kb.predict_proba(frame.apply(pd.to_timedelta))[:, 1]
    assert database(kb, frame, types={"age": "INTERVAL"})["p_yes"].tolist() == pytest.approx(
        expected
    )
