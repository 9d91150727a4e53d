"""Single precision, decimals and dictionaries."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from steelyard import read_table
from steelyard.tables import Field, Kind, conform_table, make_table


def test_a_single_is_its_shortest_decimal():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**32, 20_000, np.uint32).view(np.float32)
    powers = np.float32(2.0 ** np.arange(-149, 128))
    edges = [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), [0, np.inf, np.nan]]
    usual = rng.normal(size=30_000) * 10.0 ** rng.integers(-5, 8, 30_000)
    singles = np.concatenate([any_bits, *edges, usual, usual.round(2)], dtype=np.float32)
    found = make_table(singles[:, None]).columns[0].values
    np.testing.assert_array_equal(found, [float(str(value)) for value in singles])


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_a_model_of_singles_knows_them_when_they_are_widened(dtype):
    table = make_table(pd.DataFrame({"x": pd.Series([0.9, None], dtype=dtype)}))
    np.testing.assert_array_equal(table["x"].values, [0.9, np.nan])
    widened = np.array([[np.float32(0.9)], [0.123456789012]])
    assert conform_table(widened, table.fields)["x"].values.tolist() == [0.9, 0.123456789012]


def test_singles_beside_doubles_in_a_folder(tmp_path):
    for dtype in ("float32", "float64"):
        pd.DataFrame({"x": [0.9]}, dtype=dtype).to_parquet(tmp_path / f"{dtype}.parquet")
    assert read_table(tmp_path)["x"].tolist() == [0.9, 0.9]


def test_a_fractional_missing_code_among_singles(tmp_path):
    pd.DataFrame({"x": np.float32([-9.9, 1])}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", missing=-9.9)["x"].isna().tolist() == [True, False]


def test_arrow_decimals_and_ordered_dictionaries():
    pain = pa.DictionaryArray.from_arrays([2, None, 0], ["none", "mild", "bad"], ordered=True)
    stored = pa.table({"rate": [Decimal("0.35"), None, Decimal("12.10")], "pain": pain})
    table = make_table(frame := stored.to_pandas(types_mapper=pd.ArrowDtype))
    assert [field.kind for field in table.fields] == [Kind.NUMBER, Kind.ORDERED]
    assert table["pain"].field.levels == ("none", "mild", "bad")
    for found in (table, conform_table(frame, table.fields)):
        np.testing.assert_array_equal(found["rate"].values, [0.35, np.nan, 12.1])
        assert found["pain"].values.tolist() == [2, -1, 0]


def test_an_array_of_text_is_read_by_the_fields():
    fields = [Field("version", Kind.CATEGORY, ("1.1", "1.10", "beta"))]
    for cells in (["1.10"], ["1.10", "beta"]):
        assert conform_table(np.array(cells)[:, None], fields)["version"].values[0] == 1
