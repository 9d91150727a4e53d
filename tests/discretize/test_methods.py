"""Reference values, and each method against a slow twin written from its definition."""

from itertools import combinations, groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.datasets import load_iris

from steelyard.discretize import CAIM, MDLP, TSE, ChiMerge, ChiSplit, KexBins
from steelyard.discretize._merging import pair_statistic

X, Y = load_iris(return_X_y=True)


def iris_counts(discretizer, column):
    codes = discretizer.fit_transform(X, Y)[:, column].astype(int)
    return np.array(
        [np.bincount(Y[codes == c], minlength=3) for c in range(codes.max() + 1)], float
    )


def test_chimerge_on_iris():
    cuts = ChiMerge(0.1).fit(X, Y).cuts_[0]
    assert [X[X[:, 0] > cut, 0].min() for cut in (0, *cuts)] == [4.3, 5.5, 5.8, 6.3, 7.1]
    counts = iris_counts(ChiMerge(0.1), 0)
    statistics = [pair_statistic(counts, row, row + 1) for row in range(4)]
    assert statistics == pytest.approx([30.91, 6.68, 4.89, 5.94], abs=0.005)


@pytest.mark.parametrize(
    ("discretizer", "expected"),
    [
        (
            ChiSplit(0.05, correction=None),
            [(5.45, 6.15, 7.05), (2.95, 3.35), (2.45, 4.75, 5.05), (0.8, 1.75)],
        ),
        (CAIM(), [(5.55, 6.25), (2.95, 3.05), (2.45, 4.75), (0.8, 1.75)]),
        (MDLP(), [(5.55, 6.15), (2.95, 3.35), (2.45, 4.75), (0.8, 1.75)]),
    ],
)
def test_cuts_on_iris(discretizer, expected):
    assert [tuple(cuts.round(6)) for cuts in discretizer.fit(X, Y).cuts_] == expected


@pytest.mark.parametrize(("max_bins", "errors"), [(2, [54, 66, 50, 50]), (3, [38, 61, 7, 6])])
def test_tse_on_iris(max_bins, errors):
    assert [150 - iris_counts(TSE(max_bins), c).max(axis=1).sum() for c in range(4)] == errors


@st.composite
def tables(draw, most_rows=25):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n_rows, n_classes = rng.integers(2, most_rows), rng.integers(2, 5)
    shares = rng.dirichlet(np.full(n_classes, 0.5), 4)[np.sort(rng.integers(0, 4, n_rows))]
    return rng.multinomial(rng.integers(1, rng.choice([2, 4, 20]), n_rows), shares).astype(float)


def pooled(counts, cuts):
    return np.add.reduceat(counts, [0, *sorted(cuts)])


def chi_square(table, floor=1e-300):
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return round(((table - expected) ** 2 / np.maximum(expected, floor)).sum(), 9)


def quantile(counts):
    return stats.chi2.isf(0.05, counts.shape[1] - 1)


def split_recursively(counts, score, accept):
    if len(counts) < 2:
        return []
    cut = max(range(1, len(counts)), key=lambda c: round(score(pooled(counts, [c])), 9))
    if not accept(pooled(counts, [cut])):
        return []
    below, above = (split_recursively(p, score, accept) for p in (counts[:cut], counts[cut:]))
    return [*below, cut, *(cut + position for position in above)]


@given(tables(), st.sampled_from([None, 1, 3]))
def test_chimerge_equals_its_twin(counts, max_bins):
    cuts = list(range(1, len(counts)))
    while cuts:
        statistics = [chi_square(np.array(pair), 0.5) for pair in pairwise(pooled(counts, cuts))]
        if min(statistics) > quantile(counts) and len(cuts) < (max_bins or np.inf):
            break
        del cuts[np.argmin(statistics)]
    assert ChiMerge(max_bins=max_bins).find_cuts(counts).tolist() == cuts


@given(tables())
def test_chisplit_equals_its_twin(counts):
    bar = quantile(counts)
    expected = split_recursively(counts, chi_square, lambda table: chi_square(table) > bar)
    assert ChiSplit(correction=None).find_cuts(counts).tolist() == expected


@given(tables())
def test_mdlp_equals_its_twin(counts):
    def gain(table):
        within = np.average(stats.entropy(table, base=2, axis=1), weights=table.sum(axis=1))
        return stats.entropy(table.sum(axis=0), base=2) - within

    def accept(table):
        whole = table.sum(axis=0)
        terms = [np.count_nonzero(part) * stats.entropy(part, base=2) for part in (whole, *table)]
        delta = np.log2(3 ** np.count_nonzero(whole) - 2) - (terms[0] - terms[1] - terms[2])
        return gain(table) > (np.log2(table.sum() - 1) + delta) / table.sum()

    assert MDLP().find_cuts(counts).tolist() == split_recursively(counts, gain, accept)


@given(tables())
def test_caim_equals_its_twin(counts):
    def criterion(cuts):
        table = pooled(counts, cuts)
        return round(np.mean(table.max(axis=1) ** 2 / table.sum(axis=1)), 9)

    cuts = []
    while free := [cut for cut in range(1, len(counts)) if cut not in cuts]:
        more = max(([*cuts, cut] for cut in free), key=criterion)
        if criterion(more) <= criterion(cuts) and len(cuts) + 1 >= counts.shape[1]:
            break
        cuts = more
    assert CAIM().find_cuts(counts).tolist() == sorted(cuts)


@given(tables(most_rows=12), st.integers(1, 4))
def test_tse_finds_the_best_and_fewest_cuts(counts, max_bins):
    def merit(cuts):
        return pooled(counts, cuts).max(axis=1).sum(), -len(cuts)

    every = (cuts for n in range(max_bins) for cuts in combinations(range(1, len(counts)), n))
    assert merit(TSE(max_bins).find_cuts(counts)) == max(map(merit, every))


@settings(max_examples=60)
@given(tables())
def test_kex_bins_equal_their_twin(counts):
    def unlikeness(rows):
        observed = counts[rows].sum(axis=0)
        expected = counts.sum(axis=0) * observed.sum() / counts.sum()
        return round(((observed - expected) ** 2 / np.maximum(expected, 1e-300)).sum(), 9)

    def label(row):
        telling = np.count_nonzero(counts[row]) == 1 or unlikeness([row]) > quantile(counts)
        return counts[row].argmax() if telling else None

    runs = [(key, list(rows)) for key, rows in groupby(range(len(counts)), label)]
    labels = []
    for position, (key, rows) in enumerate(runs):
        neighbours = [runs[n] for n in (position - 1, position + 1) if 0 <= n < len(runs)]
        if key is None and neighbours:
            key = max(neighbours, key=lambda run, rows=rows: unlikeness(rows + run[1]))[0]
        labels += [key] * len(rows)
    expected = [row for row in range(1, len(counts)) if labels[row] != labels[row - 1]]
    assert KexBins().find_cuts(counts).tolist() == expected


def noise_split_rate(discretizer, n_values, rows_each, shares):
    rng = np.random.default_rng(0)
    draws = (rng.multinomial(rows_each, shares, n_values) for _ in range(600))
    return np.mean([len(discretizer.find_cuts(counts)) > 0 for counts in draws])


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.98, 0.02], [0.7, 0.2, 0.1], [0.1] * 10])
@pytest.mark.parametrize(("n_values", "rows_each"), [(2, 200), (8, 50), (60, 1), (2000, 1)])
def test_chisplit_splits_noise_at_no_more_than_about_its_level(shares, n_values, rows_each):
    assert noise_split_rate(ChiSplit(0.05), n_values, rows_each, shares) <= 0.07


def test_uncorrected_chisplit_splits_noise_far_too_often():
    assert noise_split_rate(ChiSplit(correction=None), 500, 1, [0.5, 0.5]) > 0.4


def test_corrected_chisplit_finds_a_modest_step_past_a_freak_at_the_end():
    rng = np.random.default_rng(0)
    counts = np.vstack([[0, 1], *(rng.multinomial(1, [1 - p, p], 2000) for p in (0.005, 0.04))])
    (cut,) = ChiSplit().find_cuts(counts)
    assert 1800 < cut < 2300
