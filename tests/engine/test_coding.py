import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steelyard.engine.bitsets import class_planes, pack
from steelyard.engine.coding import MOST_LEVELS, encode_table, make_codebooks
from steelyard.engine.rounding import roundest
from steelyard.engine.splitter import Fold, split
from steelyard.engine.training import rows_in_memory
from steelyard.tables import Kind, make_dataset
from steelyard.tables.dates import format_day, parse_day

seeds = st.integers(0, 2**16)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (159, 160, 160),
        (157.2, 163.1, 160),
        (0.31, 0.38, 0.35),
        (-3, 4, 0),
        (-0.74, -0.66, -0.7),
        (1_234_567, 1_634_567, 1_500_000),
        (float(np.float32(0.7)), float(np.float32(0.8)), 0.8),
    ],
)
def test_the_roundest_number_in_a_range(low, high, expected):
    assert roundest(np.array([low], float), np.array([high], float), Kind.NUMBER)[0] == [expected]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, unique=True))
def test_a_round_cut_always_separates_its_neighbours(values):
    values = np.sort(values)
    cuts, _ = roundest(values[:-1], values[1:], Kind.NUMBER)
    assert np.all((values[:-1] < cuts) & (cuts <= values[1:]))


def test_dates_round_to_years_months_and_days():
    days = np.array(
        [parse_day(d) for d in ("2019-11-20", "2020-02-10", "2020-03-05", "2020-03-06")]
    )
    cuts, _ = roundest(days[:-1], days[1:], Kind.DATE)
    assert [format_day(cut) for cut in cuts] == ["2020-01-01", "2020-03-01", "2020-03-06"]


@given(seeds, st.sampled_from([3, 40, 3000]))
def test_codes_are_positions_among_the_cuts_however_rows_are_blocked(seed, n_rows):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(size=n_rows))
    dataset = make_dataset(x[:, None], np.arange(n_rows) % 2)
    (book,) = make_codebooks(rows_in_memory(dataset))
    expected = np.where(np.isnan(x), 0, np.searchsorted(book.cuts, x, side="right") + 1)
    np.testing.assert_array_equal(encode_table(dataset.table, [book])[0], expected)
    (twin,) = make_codebooks(rows_in_memory(dataset, rows_per_block=7))
    np.testing.assert_array_equal(twin.cuts, book.cuts)


def test_only_the_commonest_of_very_many_levels_get_a_code():
    names = [f"level {number}" for number in range(MOST_LEVELS + 10)] + ["zebra"] * 3
    dataset = make_dataset(pd.DataFrame({"x": names}), np.arange(len(names)) % 2)
    (book,) = make_codebooks(rows_in_memory(dataset))
    codes = encode_table(dataset.table, [book])[0]
    assert book.field.levels[int(book.values[codes[-1] - 1])] == "zebra"
    assert np.sum(codes == MOST_LEVELS + 1) == 11


def held_out(training, fold):
    return np.concatenate([split(block, fold)[1] for block in training.rows.blocks])


@given(seeds)
def test_folds_divide_weights_as_they_would_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    y, weights = np.arange(40) % 3, rng.integers(1, 9, 40)
    weighted = rows_in_memory(
        make_dataset(np.eye(40), y, weights, weight_kind="frequency"), rows_per_block=9
    )
    repeated = rows_in_memory(
        make_dataset(np.eye(40).repeat(weights, 0), y.repeat(weights), weight_kind="frequency")
    )
    tests = np.array([held_out(weighted, Fold(index, 5, seed)) for index in range(5)])
    np.testing.assert_array_equal(tests.sum(axis=0), weights)
    assert np.ptp([np.bincount(y, test) for test in tests], axis=0).max() <= 1
    by_copy = held_out(repeated, Fold(0, 5, seed))
    np.testing.assert_array_equal(np.bincount(np.arange(40).repeat(weights), by_copy), tests[0])


def test_a_sample_keeps_a_rare_class_whole_in_any_blocks():
    dataset = make_dataset(np.arange(5000.0)[:, None], np.arange(5000) % 100 == 0)
    samples = [rows_in_memory(dataset, rows_per_block=size).sample(550) for size in (5000, 333)]
    assert samples[0].class_rows.tolist() == [50 * 99 // 10, 50]
    one, other = (np.concatenate([b.table["x0"].values for b in s.rows.blocks]) for s in samples)
    np.testing.assert_array_equal(one, other)


@given(seeds)
def test_popcounts_of_planes_are_weighted_class_counts(seed):
    rng = np.random.default_rng(seed)
    y, weights, chosen = (
        rng.integers(0, 3, 150),
        rng.integers(0, 40, 150) / 8,
        rng.random(150) < 0.5,
    )
    planes, classes, worths = class_planes(y, weights)
    shared = np.bitwise_count(planes & pack(chosen)).sum(axis=1)
    expected = np.bincount(y, weights * chosen)
    np.testing.assert_array_equal(np.bincount(classes, shared * worths), expected)
