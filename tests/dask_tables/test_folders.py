"""A folder or a pattern is one table. None of this needs Dask."""

import pandas as pd
import pytest

from steelyard import read_table
from steelyard.errors import InputError


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        else:
            pd.DataFrame(content).to_parquet(path)
    return folder


def test_files_join_in_natural_order_and_by_column_name(tmp_path):
    files = {
        "p10.csv": "b;a\nz;3\nz;4\n",
        "p2.csv": "a,b\n1,x\n2,y\n",
        "p1.csv": "a,b\n",
        "p0.csv": "",
    }
    write(tmp_path, files | {"_meta.csv": "c\n1\n", "notes.md": "About", ".old/p.csv": "c\n1\n"})
    expected = {"a": [1, 2, 3, 4], "b": ["x", "y", "z", "z"]}
    assert read_table(tmp_path).to_dict("list") == expected
    assert read_table(str(tmp_path / "p*.csv")).to_dict("list") == expected


def test_parquet_types_are_widened_and_folder_keys_become_columns(tmp_path):
    files = {
        "site=a%20b/0.parquet": {"n": [1, 2], "t": [None, None]},
        "site=c/0.parquet": {"n": [2.5], "t": ["x"]},
    }
    table = read_table(write(tmp_path, files)).fillna({"t": "-"})
    assert table.to_dict("list") == {
        "n": [1, 2, 2.5],
        "t": ["-", "-", "x"],
        "site": ["a b", "a b", "c"],
    }


def test_a_file_whose_name_looks_like_a_pattern_is_that_file(tmp_path):
    write(tmp_path, {"a[1].csv": "a,b\n1,2\n", "a1.csv": "a,b\n3,4\n"})
    assert read_table(tmp_path / "a[1].csv").a.tolist() == [1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": "About"}, "no Parquet or CSV file"),
        ({"1.csv": "a,b\n1,2\n", "2.csv": "a,c\n1,2\n"}, "2.csv: It lacks 'b'"),
        ({"1.parquet": {"a": [1]}, "2.parquet": {"a": [1], "b": [1]}}, "2.parquet: It has 'b'"),
        ({"1.parquet": {"a": [1]}, "2.parquet": {"a": ["x"]}}, "2.parquet: Its types differ"),
        ({"1.parquet": {"a": [1]}, "2.csv": "a\n1\n"}, "Only some of the files are Parquet"),
        ({"1.parquet": "PAR1 and no more"}, "1.parquet: The file cannot be read as Parquet"),
    ],
)
def test_files_that_are_no_one_table(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_table(write(tmp_path, files))
