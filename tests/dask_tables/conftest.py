import numpy as np
import pandas as pd
import pytest
from distributed import Client

from steelyard.engine.dask.connecting import local_cluster


@pytest.fixture(scope="package")
def cluster():
    """Two worker processes on loopback."""
    with local_cluster(2) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=30)
        yield connected


@pytest.fixture(scope="session")
def patients():
    """A made-up table with every kind of column, gaps, and some blank targets."""
    rng, n = np.random.default_rng(0), 3_000
    table = pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.05, np.nan, rng.normal(55, 12, n).round(1)),
            "visits": rng.poisson(2, n),
            "ward": rng.choice(["east", "north", "south", "west", None], n),
            "smoker": rng.random(n) < 0.3,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "pain": pd.Categorical.from_codes(rng.integers(0, 3, n), ["none", "mild", "bad"], True),
        }
    )
    risk = 1.5 * (table.age > 60) + 1.5 * (table.smoker & (table.ward != "east"))
    risk += 1.2 * (table.pain == "bad") + (table.seen > "2021-06-01") - 2.2
    outcome = pd.Series(np.where(rng.logistic(size=n) < risk, "ill", "well"))
    return table.assign(outcome=outcome.mask(rng.random(n) < 0.02))
