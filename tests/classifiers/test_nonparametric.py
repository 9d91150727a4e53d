import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KernelDensity, KNeighborsClassifier
from sklearn.preprocessing import scale

from steelyard.classifiers import NearestNeighbors, ParzenClassifier, PotentialFunctions
from steelyard.classifiers._expansions import BasisSum
from steelyard.classifiers._potentials import _affordable_store
from steelyard.errors import InputError, collect_notices
from steelyard.tables import make_table

ESTIMATES = [
    NearestNeighbors(),
    ParzenClassifier(),
    ParzenClassifier(recursive=True),
    PotentialFunctions(),
    PotentialFunctions("basis"),
]
STREAMING = ESTIMATES[1:]
# A row is misread when exactly one of its coordinates has crossed an axis.
BAYES_ERROR = 2 * norm.cdf(-1.2) * norm.cdf(1.2)


def chequers(n_rows, seed):
    """Four normal clouds at (±1.2, ±1.2). The class says whether the two signs agree."""
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1, 1], (n_rows, 2))
    return 1.2 * signs + rng.normal(size=(n_rows, 2)), (signs.prod(axis=1) > 0) * 1


@pytest.mark.parametrize("model", ESTIMATES, ids=repr)
def test_the_error_nears_the_bayes_error(model):
    X, _ = chequers(2000, 99)
    truth = (1 + np.tanh(1.2 * X).prod(axis=1)) / 2
    assert np.minimum(truth, 1 - truth).mean() == pytest.approx(BAYES_ERROR, abs=0.005)

    def excess(n_rows, seed):
        wrong = clone(model).fit(*chequers(n_rows, seed)).predict(X) != (truth > 0.5)
        return np.mean(wrong * np.abs(2 * truth - 1))

    small, medium = (np.mean([excess(n, seed) for seed in range(3)]) for n in (50, 500))
    large = excess(5000, 0)
    assert small > medium > large and large < 0.006


@pytest.mark.parametrize("model", ESTIMATES, ids=repr)
def test_threads_and_later_edits_of_the_table_change_nothing(model):
    X, y = chequers(1200, 0)
    queries = X.copy()
    one, two = (clone(model).set_params(n_jobs=n).fit(X, y) for n in (1, 2))
    expected = one.predict_proba(queries)
    X[:] = 0
    np.testing.assert_array_equal(two.predict_proba(queries), expected)


@pytest.mark.parametrize(
    "model", [NearestNeighbors(5), ParzenClassifier(0.5), PotentialFunctions("basis")], ids=repr
)
def test_no_matrix_of_rows_by_rows(model):
    X, y = chequers(100_000, 0)
    X[0, 0] = np.nan
    tracemalloc.start()
    model.fit(X, y).predict(X[:400])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the 400 rows against all the others would take 320 MB


@pytest.mark.parametrize("rows", [load_wine(return_X_y=True), chequers(900, 0)], ids=["", "tree"])
def test_neighbours_equal_scikit_learn(rows):
    X, y = rows
    queries = X + np.random.default_rng(1).normal(size=X.shape) * X.std(axis=0)
    standard = (queries - X.mean(axis=0)) / X.std(axis=0)
    ours, theirs = NearestNeighbors(6).fit(X, y), KNeighborsClassifier(6).fit(scale(X), y)
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(standard))
    assert list(ours.predict(queries)) == list(theirs.predict(standard))


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("k", [1, 40, 800, "auto"])
def test_the_tree_votes_as_the_full_search_does(monkeypatch, k, grouped):
    rng, (X, y) = np.random.default_rng(0), chequers(1000, 0)
    rows = rng.integers(0, 1000, 3000)  # copies, whose classes may differ
    y = y[rows] ^ (rng.random(3000) < 0.2)
    given = X[rows], y, rng.random(3000), rng.integers(0, 900, 3000) if grouped else None
    queries = np.vstack([chequers(300, 1)[0], [[np.nan, 0], [1e4, -1e4]]])
    monkeypatch.setattr("steelyard.classifiers.base.MOST_TRIALS", 3000)
    quick = NearestNeighbors(k).fit(*given)
    monkeypatch.setattr("steelyard.classifiers._neighbors._ROWS_PER_CELL", 10**9)
    full = NearestNeighbors(k).fit(*given)
    assert quick._tree and not full._tree and quick.n_neighbors_ == full.n_neighbors_
    np.testing.assert_allclose(quick.predict_proba(queries), full.predict_proba(queries))


def test_neighbours_use_the_bayes_threshold():
    X, y = np.arange(12.0)[:, None], list("abbbbbbbbbba")
    # At 0 the three neighbours give (1/2) / (2/10) = 2.5 in favour of a.
    assert NearestNeighbors(3).fit(X, y).predict([[0]]) == "b"
    assert NearestNeighbors(3, priors="equal").fit(X, y).predict([[0]]) == "a"
    assert NearestNeighbors(3, priors="equal", loss={"b": 2.4}).fit(X, y).predict([[0]]) == "a"
    assert NearestNeighbors(3, priors="equal", loss={"b": 2.6}).fit(X, y).predict([[0]]) == "b"


def test_a_file_sorted_by_class_wins_no_ties():
    X, y = pd.DataFrame({"town": ["north"] * 100}), ["a"] * 30 + ["b"] * 70
    assert NearestNeighbors(5).fit(X, y).predict_proba(X[:1])[0] == pytest.approx([0.3, 0.7])
    names = pd.DataFrame({"name": [f"n{i}" for i in range(100)]})
    assert NearestNeighbors(21).fit(names, y).predict(X[:1].set_axis(["name"], axis=1)) == "b"


def brier_by_refitting(model, X, y):
    shares = cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba")
    return np.square(shares - np.eye(2)[y]).sum()


def test_auto_is_the_best_by_leaving_one_out():
    X, y = chequers(30, 3)
    X, y = np.vstack([X, X[:4]]), np.append(y, y[:4])
    scores = {k: brier_by_refitting(NearestNeighbors(k, scale="none"), X, y) for k in (1, 3, 5, 7)}
    assert NearestNeighbors(scale="none").fit(X, y).n_neighbors_ == min(scores, key=scores.get)
    chosen = ParzenClassifier(scale="none").fit(X, y).bandwidth_
    near = chosen * 2.0 ** (np.array([-1, 0, 1]) / 3)
    assert (
        np.argmin([brier_by_refitting(ParzenClassifier(h, scale="none"), X, y) for h in near]) == 1
    )


def test_parzen_equals_kernel_density():
    X, y = load_wine(return_X_y=True)
    densities = [KernelDensity(bandwidth=1.5).fit(scale(X)[y == k]) for k in range(3)]
    expected = softmax([density.score_samples(scale(X)) for density in densities], axis=0).T
    ours = ParzenClassifier(1.5, priors="equal").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(ours, expected, atol=1e-10)


def test_each_row_keeps_its_own_bandwidth():
    X, y = chequers(30, 0)
    sums = np.zeros((5, 2))
    for k in (0, 1):
        for i, row in enumerate(X[y == k], 1):
            sums[:, k] += norm.pdf(X[:5] + 0.3, row, 0.9 * i**-0.2).prod(axis=1)
    model = ParzenClassifier(0.9, recursive=True, decay=0.2, scale="none").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:5] + 0.3), sums / sums.sum(1)[:, None])


@pytest.mark.parametrize(
    "model",
    [
        ParzenClassifier(0.7),
        ParzenClassifier(0.7, recursive=True),
        PotentialFunctions(bandwidth=0.7, n_passes=1, shuffle=False),
        PotentialFunctions("basis", n_passes=1, shuffle=False),
    ],
    ids=repr,
)
def test_batches_equal_one_fit_though_the_first_is_one_incomplete_row(model):
    X, y = chequers(60, 0)
    X = pd.DataFrame(X).add_prefix("x").assign(town=[None, "a"] + ["b", "c"] * 29)
    X.loc[0, "x0"] = np.nan
    stream = clone(model).partial_fit(X[:1].assign(town=np.nan), y[:1], classes=[0, 1])
    assert stream.predict(X[:1]) == y[0]
    for rows in (slice(1, 2), slice(2, 25), slice(25, 60)):
        stream.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(stream.predict_proba(X), clone(model).fit(X, y).predict_proba(X))


@pytest.mark.parametrize("model", STREAMING, ids=repr)
def test_a_stream_learns_and_a_bad_batch_costs_nothing(model):
    (X, y), test = chequers(1500, 0), chequers(1500, 1)
    stream = clone(model)
    for start in range(0, 1500, 150):
        stream.partial_fit(X[start : start + 150], y[start : start + 150])
    before = stream.predict_proba(test[0][:20])
    assert stream.score(*test) > 1 - BAYES_ERROR - 0.03
    with pytest.raises(InputError, match="new class, '5'"):
        stream.partial_fit(X[:2], [0, 5])
    with pytest.raises(InputError, match="infinity"):
        stream.partial_fit([[np.inf, 0]], [0])
    np.testing.assert_array_equal(stream.predict_proba(test[0][:20]), before)
    with pytest.raises(InputError, match="only one class"):
        clone(model).partial_fit(X[:2], [1, 1])


@given(st.integers(0, 50), st.sampled_from([20, 300]))
def test_the_error_rule_equals_its_recurrence(seed, n_rows):
    X, y = chequers(n_rows, seed)
    potentials, f = np.exp(-np.square(X[:, None] - X).sum(axis=2) / 2), np.zeros(n_rows)
    for n in [*range(n_rows)] * 2:
        if (sign := 2 * y[n] - 1) * f[n] <= 0:
            f += sign * potentials[n]
    options = {"rule": "error", "bandwidth": 1, "scale": "none", "n_passes": 2, "shuffle": False}
    np.testing.assert_allclose(PotentialFunctions(**options).fit(X, y).decision_function(X), f)


def test_the_probability_rule_equals_its_recurrence():
    X, y = chequers(300, 0)
    model = PotentialFunctions(bandwidth=1, scale="none", n_passes=1, shuffle=False).fit(X, y)
    potentials, f = np.exp(-np.square(X[:, None] - X).sum(axis=2) / 2), np.full(300, y.mean())
    for n in range(300):
        gamma = 0.5 * (1 + n * potentials[::4, ::4].mean() / 20) ** -0.75
        f += gamma * (y[n] - np.clip(f[n], 0, 1)) * potentials[n]
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], np.clip(f, 0, 1), atol=0.001)


def test_past_the_store_a_correction_goes_to_the_nearest_stored_row():
    X, y = chequers(1500, 0)
    options = {"bandwidth": 0.5, "scale": "none", "n_passes": 1, "shuffle": False}
    model = PotentialFunctions(max_stored=600, **options).fit(X, y)
    squares = np.square(X[:, None] - X).sum(axis=2)
    potentials, stored = np.exp(-2 * squares), {}
    for block in np.split(np.arange(1500), [512, 1024]):
        earlier = list(stored)
        f = y.mean() + potentials[:, earlier] @ np.array(list(stored.values()))
        for n in block:
            if r := 0.5 * (1 + n / model._sum.horizon) ** -0.75 * (y[n] - np.clip(f[n], 0, 1)):
                f += r * potentials[n]
                row = n if len(stored) < 600 else earlier[squares[n, earlier].argmin()]
                stored[row] = stored.get(row, 0) + r
    np.testing.assert_allclose(model.coefficients_[:, 1], list(stored.values()), atol=1e-12)


def test_a_small_store_still_nears_the_bayes_error_and_the_work_is_at_most_linear():
    model = PotentialFunctions(max_stored=1000).fit(*chequers(30_000, 0))
    X, y = chequers(20_000, 1)
    assert len(model.coefficients_) == 1000 and model.score(X, y) > 1 - BAYES_ERROR - 0.01
    assert np.isfinite(model.predict_proba([[1e99, np.nan]])).all()
    sizes = [_affordable_store(10**power) for power in (3, 5, 6, 7)]
    assert sizes == [100_000, 100_000, 5_013, 5_000]


@pytest.mark.parametrize("form", ["kernel", "basis"])
def test_the_error_rule_stops_once_classes_are_separated(form):
    X, y = chequers(400, 0)
    clear = np.abs(X).min(axis=1) > 0.4
    quadrants = ((X > 0) @ [1, 2])[clear]
    with collect_notices() as notices:
        model = PotentialFunctions(form, rule="error").fit(X[clear], quadrants)
        assert model.score(X[clear], quadrants) == 1 and model.n_iter_ < 100 and not notices
        PotentialFunctions(form, rule="error", n_passes=2).fit(X, y)
    assert "not separated" in notices[0]


def test_the_basis_is_orthonormal_and_its_memory_constant():
    grid = pd.MultiIndex.from_product([np.arange(40.0), list("abc")], names=["x", "town"])
    table = make_table(grid.to_frame())
    basis = BasisSum(table, 4, 2)
    rows = basis.embed(table) * np.sqrt(basis.n_terms)
    np.testing.assert_allclose(rows.T @ rows / 120, np.eye(1 + 4 + 2 + 3 * 2), atol=1e-12)
    model = PotentialFunctions("basis").partial_fit(*chequers(600, 0))
    assert model.partial_fit(*chequers(3000, 1)).coefficients_.shape == (15, 2)
