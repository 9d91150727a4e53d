"""A sample takes one row of a class in each round, as a fold of that many would."""

import numpy as np
import pandas as pd
import pytest

from steelyard.engine import splitter
from steelyard.tables import make_dataset


@pytest.mark.parametrize("stride", [1, 3, 49])
def test_thinning_a_later_block_draws_the_rows_that_a_first_fold_tests(stride):
    rng = np.random.default_rng(0)
    data = make_dataset(pd.DataFrame({"x": rng.random(2_000)}), rng.integers(3, size=2_000))
    block = splitter.numbered(data, np.array([0, 17, 5_000_001]))
    tested = splitter.part(block, splitter.Fold(0, stride, seed=7), 1)
    thinned = splitter.thin(block, np.full(3, stride), 7)
    assert thinned.positions.tolist() == tested.positions.tolist()
    assert abs(thinned.n_rows - 2_000 / stride) <= 6
