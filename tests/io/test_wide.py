"""A wide table's columns are read in groups, and each must come out as it would on its own."""

import io
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from steelyard import InputError, read_table
from steelyard.errors import collect_notices
from steelyard.io import tidying
from steelyard.io._stacks import stack_columns
from steelyard.tables import make_table

USUAL = [
    *(["1", "20", "-3"], ["0.5", "12.25", "3"], ["1e-05", "2.5"], ["0,5", "12,25"], ["1.234", "5"]),
    *(["1", "2", "1,2"], ["007", "012"], ["5%", "7%"], ["2024-01-31"], ["Jan 5 2024"], [""]),
    *(["AA", "AG"], ["EU", "US"], ["mild", "bad"], ["true", "false"], ["0/0", "0/1"], ["'a'"]),
]
ODD = ["", "", "NA", "?", "-", "-999", "08", " 3", "Mild", "bad ", "1\n2", "x", "0.25", "inf"]


def wide_text(seed, separator):
    draw, columns = random.Random(seed), {}
    for number in range(150):
        columns[f"c{number}"] = cells = draw.choices(draw.choice(USUAL), k=3)
        if draw.random() < 0.4 and "2024" not in cells[0]:  # a stray among dates is an error
            cells[draw.randrange(3)] = draw.choice(ODD)
    return pd.DataFrame(columns).to_csv(index=False, sep=separator)


@pytest.mark.parametrize(
    ("seed", "separator", "options"),
    [
        (0, ",", {"decimal": "."}),
        (1, ";", {"decimal": ","}),
        (2, ",", {"decimal": ".", "categories": "c1,c2", "ignore": "c3", "missing": {"c4": 1}}),
    ],
)
def test_groups_change_nothing(monkeypatch, seed, separator, options):
    def run():
        with collect_notices() as notes:
            frame = read_table(io.StringIO(text), header_row=1, skip_rows=0, **options)
        facts = [(note.code, note.facts) for note in notes]
        return frame, {(code, f.get("cells"), *sorted(f.get("columns", ()))) for code, f in facts}

    text = wide_text(seed, separator)
    grouped, said = run()
    monkeypatch.setattr(tidying, "FEWEST_COLUMNS", 1_000)
    alone, said_alone = run()
    assert_frame_equal(grouped, alone)
    assert (grouped.attrs, said) == (alone.attrs, said_alone)


def test_clean_columns_are_grouped():
    kinds = [["1", "2"], ["0.5", "NA"], ["0,5", "2"], ["1.234", "2"], ["AG", "NA"], ["a", None]]
    columns = {f"c{n}": pa.chunked_array([kinds[n % 6]]) for n in range(12)}
    stacks = stack_columns(columns | {"odd": pa.chunked_array([["1", "007"]])})
    assert {cells.names for cells in stacks} == {(f"c{n}", f"c{n + 6}") for n in range(6)}


def test_a_fault_in_a_wide_table_is_named_by_its_own_column(read):
    frame = pd.DataFrame({f"c{n}": ["1", "2", "3", "4", "5"] for n in range(120)})
    frame.loc[2, "c70"] = "-999"
    assert "in 'c70'." in read(frame.to_csv(index=False))[1]
    frame.loc[3, ["c80", "c90"]] = "1.234"
    with pytest.raises(InputError, match=r"'c80' has '1\.234' in data row 4"):
        read(frame.to_csv(index=False, sep=";"))


def test_stored_numbers_keep_their_types(read):
    kinds = [[1, 2], [0.5, np.nan], np.float32([0.1, 2]), ["a", "b"]]
    frame = pd.DataFrame({f"c{n}": kinds[n % 4] for n in range(120)})
    assert_frame_equal(found := read(frame.to_parquet())[0], frame)
    assert [column.values[0] for column in make_table(found)] == [1, 0.5, 0.1, 0] * 30


def test_na_among_genotypes_is_missing(column):
    assert column(["AG", "NA", "GG"])[0] == ["AG", None, "GG"]
