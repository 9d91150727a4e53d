import numpy as np
import pandas as pd
import pytest

from steelyard import InputError
from steelyard.tables import dataset, make_dataset
from steelyard.tables.identifiers import identifier_reason, possible_identifiers
from steelyard.tables.kinds import make_column

SHUFFLED = np.random.default_rng(0).permutation(100) + 1


def reason(name, values):
    return identifier_reason(make_column(name, pd.Series(values)))


@pytest.mark.parametrize("name", ["id", "PatientID", "case_no", "Record number", "№ п/п", "subjid"])
def test_unique_whole_numbers_under_an_identifiers_name(name):
    assert "identifier's name" in reason(name, SHUFFLED)
    assert reason(name, SHUFFLED // 2) is None
    assert reason(name, SHUFFLED / 3) is None


@pytest.mark.parametrize("name", ["x", "lipid", "body mass index", "no of visits", "paid"])
def test_shuffled_numbers_under_another_name_are_data(name):
    assert reason(name, SHUFFLED) is None


@pytest.mark.parametrize(
    ("cells", "is_identifier"),
    [
        (np.arange(7, 9_000), True),
        ([f"note on case {n // 2 + n % 7 * 10**6 * (n % 9 == 0)}" for n in range(9_000)], True),
        ([f"P{n}" if n % 300 == 0 else "" for n in range(9_000)], True),
        (np.arange(9_000) % 7 * 0.5, False),
        ([f"town {n % 50}" for n in range(9_000)], False),
    ],
)
def test_the_quick_test_spares_data_and_misses_no_identifier(cells, is_identifier):
    series = pd.Series(cells)
    assert bool(identifier_reason(make_column("x", series))) == is_identifier
    assert possible_identifiers(pd.DataFrame({"w": 0.5, "x": series})) == ["x"] * is_identifier


def test_too_many_levels_are_refused_by_every_learner(monkeypatch):
    monkeypatch.setattr(dataset, "MAX_LEVELS", 2)
    with pytest.raises(InputError, match="'x' has 3 levels"):
        make_dataset(pd.DataFrame({"x": list("abc")}), [0, 1, 0])


def test_row_numbers_names_and_free_text():
    assert "rises by one" in reason("x", range(5, 105))
    assert "value of its own" in reason("who", [f"Ann {n}" for n in SHUFFLED])
    assert "free text" in reason("note", [f"came back after {n % 60} days" for n in SHUFFLED])
    assert reason("town", [f"town {n % 40}" for n in SHUFFLED]) is None
    assert reason("day", pd.date_range("2024-01-01", periods=100)) is None
