"""Every outcome on Dask gives what it gives in memory."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from steelyard import KnowledgeBase, evaluate, run_study
from tests.outcomes import KINDS, LEARNERS, cases, fitted, roles

X, OUTCOMES = cases(1_200)
TABLE = X.join(OUTCOMES)
OPTIONS = {"time": ["-t", "event", "--time", "time"], "number": ["-t", "number"]}


def assert_same(one, other):
    assert [rule.text for rule in one.rules] == [rule.text for rule in other.rules] != []
    np.testing.assert_allclose(one.outputs(X), other.outputs(X), rtol=1e-8)
    np.testing.assert_allclose(one.counts, other.counts)


@pytest.mark.parametrize("kind", KINDS)
def test_a_study_and_an_evaluation_are_the_same(kind):
    lazy = dd.from_pandas(TABLE, 3)
    options = {"model": LEARNERS[kind](3), "cv": 2, "baselines": False}
    spread = run_study(lazy[list(X)], **roles(kind, lazy), **options)
    local = run_study(X, **roles(kind, OUTCOMES), **options)
    assert_same(kb := spread.knowledge_base, local.knowledge_base)
    pd.testing.assert_frame_equal(spread.error.figures, local.error.figures)
    np.testing.assert_array_equal(kb.predict(lazy).compute(), kb.predict(X))
    found, wanted = (evaluate(kb, table, by="ward") for table in (lazy, TABLE))
    pd.testing.assert_frame_equal(found.groups["east"].figures, wanted.groups["east"].figures)
    pd.testing.assert_frame_equal(found.drift, wanted.drift)


def test_a_large_table_of_numbers_needs_no_bands():
    inputs, outcomes = cases(21_000)
    lazy = dd.from_pandas(inputs.assign(y=outcomes.number), 4)
    assert_same(
        LEARNERS["number"](3).fit(lazy, "y").knowledge_base_,
        fitted("number", inputs, outcomes, n_rules=3).knowledge_base_,
    )


@pytest.mark.parametrize("kind", ["time", "number"])
def test_the_commands_work_on_a_cluster(kind, cli, cluster, tmp_path):
    used = [*X, *(["time", "event"] if kind == "time" else [kind])]
    TABLE[used].to_parquet(data := tmp_path / "made_up.parquet", row_group_size=500)
    model, on_cluster = tmp_path / "model.json", ["--scheduler", cluster.scheduler_address]
    fit = cli(
        "fit", data, *OPTIONS[kind], "--n-rules", 3, "--no-estimate", "-o", model, *on_cluster
    )
    assert fit.status == 0, fit.err
    assert_same(KnowledgeBase.load(model), fitted(kind, X, OUTCOMES, n_rules=3).knowledge_base_)
    there, here = (cli("evaluate", model, data, *options) for options in (on_cluster, []))
    assert (
        there.status == 0
        and re.search(r"\nrules +\S+", there.out)[0] == re.search(r"\nrules +\S+", here.out)[0]
    )
    assert there.out.partition("PSI")[2] == here.out.partition("PSI")[2] != ""
