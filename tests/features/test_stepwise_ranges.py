import numpy as np
import pandas as pd
import pytest

from steelyard import InputError
from steelyard.features import StepwiseSelector


@pytest.fixture
def table():
    """Made up. `sure` marks a tenth of the rows, all ill. `broad` halves them, and is less sure."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"sure": rng.random(4000) < 0.1, "broad": rng.random(4000) < 0.5})
    return X, X["sure"] | (rng.random(4000) < np.where(X["broad"], 0.75, 0.15))


@pytest.mark.parametrize(
    ("ranges", "kept"),
    [
        ({}, ["sure", "broad"]),
        ({"max_support": 0.2}, ["sure"]),
        ({"validity": (0.9, 1)}, ["sure"]),
        ({"coverage": (0.5, 0.9)}, ["broad"]),
    ],
)
def test_only_admissible_rules_count(table, ranges, kept):
    assert list(StepwiseSelector(max_length=1, **ranges).fit(*table).transform(table[0])) == kept


@pytest.mark.parametrize(
    "bad", [{"max_support": 2}, {"validity": 0.9}, {"validity": (1, 0)}, {"coverage": (0, 50)}]
)
def test_bad_ranges(table, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        StepwiseSelector(**bad).fit(*table)
