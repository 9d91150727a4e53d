import pickle

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from steelyard.distances.tree import Tree


@settings(max_examples=60)
@given(
    st.integers(0, 99),
    st.sampled_from([1, 33, 700, 3001]),
    st.integers(1, 4),
    st.sampled_from([1, 7, 200, 10**6]),
    st.sampled_from([0, 9]),
    st.sampled_from([1, 5]),
)
def test_the_tree_equals_a_full_sort(seed, n_rows, width, k, decimals, largest):
    """Whole coordinates make ties, and a long tail makes the guessed radius wrong."""
    rng = np.random.default_rng(seed)
    rows, queries = (rng.standard_cauchy((width, n)).round(decimals) for n in (n_rows, 40))
    queries[:, 5] = 1e150
    tree, sizes = pickle.loads(pickle.dumps(Tree(rows))), rng.integers(1, largest + 1, n_rows) * 1.0
    k = min(k, int(sizes.sum()))
    for query, squares, found in zip(queries.T, *tree.nearest(queries, k, sizes), strict=True):
        distances = np.square(rows[:, tree.order] - query[:, None]).sum(axis=0)
        order = np.argsort(distances, kind="stable")
        expected = order[: np.searchsorted(sizes[order].cumsum(), k) + 1]
        n = len(expected)
        assert sorted(found[:n]) == sorted(expected) and found[n - 1] == expected[-1]
        assert (found[n:] == -1).all() and list(squares[:n]) == list(distances[found[:n]])
