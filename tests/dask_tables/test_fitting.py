"""A Dask table gives the base that the same rows give in memory."""

import ipaddress
import itertools
import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from benchmarks.tables import planted_table
from steelyard import KexClassifier, RuleClassifier
from steelyard.engine.dask._rows import ClusterRows
from steelyard.errors import InputError, collect_notices

RULES, KEX = RuleClassifier(cv=2, max_conditions=6), KexClassifier(max_length=2, cv=2)
both_learners = pytest.mark.parametrize("model", [RULES, KEX], ids=["rules", "kex"])


def from_pieces(pieces):
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(
            lambda n: pieces[n], range(len(pieces)), meta=pieces[0][:0], enforce_metadata=False
        )


def cut(frame, *points):
    return from_pieces([frame[a:b] for a, b in itertools.pairwise([0, *points, len(frame)])])


def fit(model, table, weights=None, groups=None):
    X = table.drop(columns=[name for name in ("outcome", weights, groups) if name])
    roles = (name and table[name] for name in (weights, groups))
    return clone(model).fit(X, table["outcome"], *roles)


def assert_same(found, expected):
    found, expected = found.knowledge_base_, expected.knowledge_base_
    assert expected.rules
    assert [rule.conditions for rule in found.rules] == [rule.conditions for rule in expected.rules]
    assert (found.classes, found.target, found.inputs) == (
        expected.classes,
        expected.target,
        expected.inputs,
    )
    for numbers in (
        lambda kb: [kb.base, *(rule.weights for rule in kb.rules)],
        lambda kb: [kb.counts, *(rule.counts for rule in kb.rules)],
    ):
        np.testing.assert_allclose(numbers(found), numbers(expected), rtol=0, atol=1e-9)


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """More rows than either learner samples, in files that are sorted by class."""
    X, y = planted_table(210_000, n_numbers=7, n_categories=5)
    table = (
        X[["n0", "n1", "n2", "c0", "c1"]]
        .assign(outcome=y)
        .sort_values("outcome", ignore_index=True)
    )
    folder = tmp_path_factory.mktemp("sorted")
    dd.from_pandas(table, npartitions=11).to_parquet(folder, write_index=False)
    return table, folder


@both_learners
def test_a_cluster_copes_with_empty_partitions_and_with_levels_that_differ(client, patients, model):
    table = patients.sort_values(["ward", "outcome"], ignore_index=True)
    assert_same(fit(model, cut(table, 0, 1, 500, 500, 1_700, 2_999)), fit(model, table))


@both_learners
def test_a_cluster_samples_files_that_are_sorted_by_class(client, sampled, model):
    table, folder = sampled
    assert_same(fit(model, dd.read_parquet(folder)), fit(model, table))


@pytest.mark.parametrize(("model", "fatal_round"), [(RULES, 12), (KEX, 4)], ids=["rules", "kex"])
def test_killing_a_worker_changes_nothing(client, sampled, monkeypatch, model, fatal_round):
    table, folder = sampled
    rounds, killed, plain_sum = itertools.count(), [], ClusterRows.sum

    def sum_and_kill(rows, *request):
        total = plain_sum(rows, *request)
        if next(rounds) == fatal_round:
            holder = client.who_has(rows.blocks)[rows.blocks[0].key][0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        return total

    monkeypatch.setattr(ClusterRows, "sum", sum_and_kill)
    assert_same(fit(model, dd.read_parquet(folder)), fit(model, table))
    assert killed[0] not in client.run(os.getpid).values()


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    sockets = [s for p in processes for s in p.net_connections() if s.status == psutil.CONN_LISTEN]
    assert sockets
    assert all(ipaddress.ip_address(socket.laddr.ip).is_loopback for socket in sockets)


def test_an_error_on_a_worker_reaches_the_user(client, patients):
    table = patients.assign(age=patients.age.mask(patients.index == 2_500, np.inf))
    with pytest.raises(InputError, match="Partition 2: Column 'age' holds infinity"):
        fit(RULES, cut(table, 2_000))


@both_learners
@settings(max_examples=5)
@given(st.lists(st.integers(0, 3_000), max_size=12))
def test_partitions_do_not_matter(patients, model, points):
    assert_same(fit(model, cut(patients, *sorted(points))), fit(model, patients))


@both_learners
@pytest.mark.parametrize(
    ("scale", "kind"), [(1, "frequency"), (0.37, "frequency"), (11.3, "survey")]
)
def test_weights(patients, model, scale, kind):
    weights = scale * (patients.index % 4) * (patients.index >= 100)
    table, model = patients.assign(w=weights), clone(model).set_params(weight_kind=kind)
    assert_same(fit(model, cut(table, 100, 1_234), "w"), fit(model, table, "w"))


@pytest.mark.parametrize(
    ("cv", "groups"),
    [
        (3, "family"),
        (GroupKFold(2), "family"),
        (TimeSeriesSplit(2), None),
        ([(np.arange(0, 3_000, 2), np.arange(1, 3_000, 2))], None),
    ],
)
def test_groups_and_listed_folds(patients, cv, groups):
    table = patients.assign(family=(patients.index % 700).where(patients.visits > 0))
    model = clone(RULES).set_params(cv=cv)
    found, expected = (fit(model, rows, None, groups) for rows in (cut(table, 999, 2_100), table))
    assert_same(found, expected)
    pd.testing.assert_frame_equal(found.size_curve_, expected.size_curve_)


def test_listed_folds_in_a_sample(sampled):
    table, folder = sampled
    model = clone(RULES).set_params(cv=TimeSeriesSplit(2))
    assert_same(fit(model, dd.read_parquet(folder)), fit(model, table))


@pytest.mark.parametrize(
    "as_target",
    [
        lambda y: y,
        lambda y: dd.from_pandas(y, npartitions=5),
        lambda y: cut(y.to_frame(), 700),
    ],
    ids=["pandas", "other partitions", "one-column table"],
)
def test_forms_of_the_target(patients, as_target):
    X = patients.drop(columns="outcome")
    assert_same(clone(KEX).fit(cut(X, 700), as_target(patients.outcome)), fit(KEX, patients))


def test_arrays_and_three_classes():
    X, y = planted_table(3_000, n_numbers=7, n_classes=3)
    X, y = X.select_dtypes("number").to_numpy(), y.to_numpy()
    lazy = da.from_array(X, (700, 3))
    found, expected = clone(RULES).fit(lazy, da.from_array(y, 700)), clone(RULES).fit(X, y)
    assert_same(found, expected)
    assert found.predict_proba(lazy).shape == (3_000, 3)
    np.testing.assert_array_equal(found.predict(lazy).compute(), expected.predict(X))


def test_kinds_are_those_of_the_whole_table(patients):
    late = patients.index >= 1_000
    dates = patients.seen.dt.strftime("%Y-%m-%d")
    table = patients.assign(
        dates_or_gaps=dates.where(late),
        dates_or_words=dates.where(late, "unknown"),
        truths=patients.smoker.astype(object).where(late, None),
        objects=patients.age.astype(object).where(late, None),
        blank=None,
    )
    lazy = cut(table, 1_000, 2_000).astype({"ward": "category"})
    assert not lazy.ward.cat.known
    found, expected = fit(RULES, lazy), fit(RULES, table)
    assert found.fields_ == expected.fields_
    assert_same(found, expected)


def test_ordered_levels_are_joined_only_where_their_order_is_clear(patients):
    def with_levels(*listings):
        pieces = [patients[patients.pain.isin(levels)] for levels in listings]
        return from_pieces([p.assign(pain=p.pain.cat.remove_unused_categories()) for p in pieces])

    model = fit(KEX, with_levels(["mild", "bad"], ["none", "mild"]))
    assert model.fields_[-1].levels == ("none", "mild", "bad")
    with pytest.raises(InputError, match="do not settle the order of the levels of 'pain'"):
        fit(KEX, with_levels(["none", "bad"], ["none", "mild"]))


def test_a_merged_table_keeps_each_row_with_its_target(client, patients):
    table = patients.assign(key=patients.index).drop(columns="pain")
    left, right = (
        dd.from_pandas(side, npartitions=3)
        for side in (table.drop(columns="outcome"), table[["key", "outcome"]][::-1])
    )
    merged = left.merge(right, on="key", broadcast=False).drop(columns="key")
    model = RuleClassifier(n_rules=3)  # no folds, so the order of the rows cannot matter
    assert_same(fit(model, merged), fit(model, table.drop(columns="key")))


def test_a_table_that_changes_between_passes_is_refused(patients):
    starts = itertools.count(step=100)
    changing = dd.from_map(lambda _: patients[next(starts) :], [0], meta=patients[:0])
    with pytest.raises(InputError, match="when it was read again"):
        fit(RULES, changing)


def test_later_passes_read_only_the_columns_that_they_need(sampled):
    table, readings = sampled[0], []

    def read(_, columns=None):
        readings.append(set(columns or table))
        return table[columns or list(table)]

    model = fit(RuleClassifier(n_rules=1), dd.from_map(read, [0], meta=table[:0]))
    used = {field.name for field in model.knowledge_base_.fields}
    assert readings == [{"n0", "outcome"}, set(table), {*used, "outcome"}]


def test_notices_are_those_of_memory(patients):
    table = patients.assign(row=patients.index)[patients.outcome.notna()].assign(
        row=lambda t: range(len(t))
    )
    for rows in (table, patients):
        with collect_notices() as found:
            fit(KEX, cut(rows, 1_000))
        with collect_notices() as expected:
            fit(KEX, rows)
        assert found == expected != []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[:0], "no rows"),
        (lambda t: t[["outcome"]], "no columns"),
        (lambda t: t.assign(outcome="ill"), "only one class"),
        (lambda t: t.assign(outcome=None), "blank in every row"),
        (lambda t: t.assign(outcome=np.sqrt(t.index)), "continuous measurement"),
    ],
)
def test_bad_tables(patients, change, message):
    with pytest.raises(InputError, match=message):
        fit(RULES, cut(change(patients), 1_500))


def test_a_target_that_does_not_line_up_is_refused(patients):
    with pytest.raises(InputError, match=r"X has 10 rows, but y has 20|X has 2,990 rows"):
        clone(RULES).fit(cut(patients[["age"]], 10), cut(patients, 20).outcome)
    with pytest.raises(InputError, match="each of the 3,000 rows"):
        clone(RULES).fit(cut(patients[["age"]], 10), patients.outcome[:5])


def test_scoring_is_lazy(patients):
    table, readings = patients.dropna(subset="outcome"), []
    model, X = fit(RULES, table), table.drop(columns="outcome")

    def read(rows):
        readings.append(rows)
        return X[rows[0] : rows[1]]

    lazy = dd.from_map(read, [range(0, 2_000, 900), [900, 900], [900, 3_000]], meta=X[:0])
    results = [model.predict_proba(lazy), model.predict(lazy), model.knowledge_base_.predict(lazy)]
    assert not readings
    for result, expected in zip(
        results, [model.predict_proba(X), *[model.predict(X)] * 2], strict=True
    ):
        np.testing.assert_array_equal(result.compute(), expected)
    assert model.score(lazy, cut(table, 5).outcome) == model.score(X, table.outcome)
    with pytest.raises(InputError, match="needs the column 'age'"):
        model.predict(lazy.drop(columns="age"))
