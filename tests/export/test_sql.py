import numpy as np
import pandas as pd
import pytest

from steelyard import InputError, KnowledgeBase
from steelyard.knowledge import Gap, Interval, Levels, Rule
from steelyard.tables import Field, Kind
from steelyard.tables.dates import parse_day

AGE = Field("age", Kind.NUMBER)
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
