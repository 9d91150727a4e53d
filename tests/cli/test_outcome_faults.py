"""Made-up follow-up studies, as messy as real ones, through `fit`, `evaluate` and `edit`."""

import numpy as np
import pandas as pd
import pytest

from steelyard import KnowledgeBase

FOLLOWED = "--target", "died", "--time", "months"


def cohort(seed=0, n=300):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"age": rng.integers(30, 85, n), "sex": rng.choice(["f", "m"], n)})
    score = (table.age - 55) / 18 + 0.7 * (table.sex == "m")
    event, end = rng.exponential(40 * np.exp(-score)), rng.uniform(10, 60, n)
    months = (np.minimum(event, end) + 0.1).round(1)
    return table.assign(months=months, died=(event < end).astype(int))


@pytest.fixture
def save(tmp_path):
    def write(table, name="table.csv", **options):
        table.to_csv(tmp_path / name, index=False, **options)
        return tmp_path / name

    return write


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def fit(cli, save, model):
    def run(table, *options):
        return cli("fit", save(table, "training.csv"), *options, "--no-estimate", "-o", model)

    return run


@pytest.mark.parametrize("n_events", [1, 3, 39])
def test_a_few_events_give_a_constant_hazard(fit, model, n_events):
    table = cohort().assign(died=(np.arange(300) < n_events) * 1, age=50, sex="f")
    assert fit(table, *FOLLOWED, "--horizon", 20).status == 0
    risk = 1 - np.exp(-20 * n_events / table.months.sum())
    assert KnowledgeBase.load(model).predict(table[:1]) == pytest.approx(risk, rel=0.01)
