"""What one column says about the class, or about another column, from their table of counts."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from steelyard import progress
from steelyard.checks import check_whole
from steelyard.errors import match_name
from steelyard.features._coding import Codes, CountCells, code_table, count_cells, make_coder
from steelyard.features.base import SampledRanker, Scorer
from steelyard.features.sampling import checked_table, sample_table
from steelyard.kernels import kernel
from steelyard.tables import MISSING, Dataset
from steelyard.threads import map_threads

MEASURES = ("adjusted", "mutual", "balanced", "theil", "wallis", "g_test")
_MOST_CELLS_BETWEEN_COLUMNS = 1e9
_ROUNDING = 1e-12


@dataclass(eq=False, repr=False)
class Information(SampledRanker):
    """Each column alone. A gap counts as one more level.

    Parameters
    ----------
    measure : "mutual" information, in bits; "adjusted", the same less its mean under shuffled
        labels, so that many levels earn nothing; "balanced", under equal class priors; "theil";
        "wallis"; or "g_test", minus the decimal logarithm of its p-value.
    n_bins, discretizer : numbers are cut into bins of equal frequency, or by a discretiser.
    max_rows : count only a sample of so many rows.

    Attributes
    ----------
    measures_ : a frame of all the measures and the G-test's `p_value`, a row for each column.
    """

    _title = "The information measure"
    _heeds_class_weights = False

    measure: str = "adjusted"
    _: KW_ONLY
    n_bins: int | str = "auto"
    discretizer: Any = None
    max_rows: int | None = None
    n_jobs: int | None = None

    def _most_rows(self, n_columns: int) -> int | None:
        return check_whole(self.max_rows, "max_rows", 2, also=[None])

    def _scorer(self, rows: Dataset) -> Scorer:
        line = MEASURES.index(match_name(str(self.measure), MEASURES, "measure"))
        code = make_coder(rows, self.n_bins, self.discretizer, self.n_jobs)
        names = pd.Index(rows.table.names, name="column")
        evidence = min(1.0, rows.weights.mean())

        def score(y: np.ndarray) -> np.ndarray:
            found = measure_columns(code(y), y, self.n_jobs, evidence)
            table = np.vstack([found, 10.0 ** -found[MEASURES.index("g_test")]]).T
            self.measures_ = pd.DataFrame(table, names, [*MEASURES, "p_value"])
            return found[line]

        return score


def information_between(
    X: Any,
    measure: str = "adjusted",
    *,
    n_bins: int | str = "auto",
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """What each column (a row of the result) says about each other (a column of the result)."""
    line = MEASURES.index(match_name(measure, MEASURES, "measure"))
    table = checked_table(X)
    most = _MOST_CELLS_BETWEEN_COLUMNS / len(table.columns) ** 2
    table = sample_table(table, most, random_state, "The information measure")
    codes = code_table(table, n_bins, n_jobs)

    def about(target: int) -> np.ndarray:
        progress.advance("Comparing columns", target, len(codes.sizes))
        y = np.unique(codes.values[target] - MISSING, return_inverse=True)[1]
        return measure_columns(codes, y, 1)[line]

    found = map_threads(about, range(len(codes.sizes)), n_jobs)
    return pd.DataFrame(np.transpose(found), table.names, table.names)


def measure_columns(
    codes: Codes, y: np.ndarray, n_jobs: int | None, evidence: float = 1.0
) -> np.ndarray:
    """All `MEASURES`, as (measures, columns). Every class up to the largest in `y` has a row.

    `evidence` is how much of an independent case a row is, for the G-test.
    """
    sizes = np.bincount(y)
    if len(sizes) < 2:
        return np.zeros((len(MEASURES), len(codes.sizes)))
    parts = map_threads(
        lambda batch: _measure(count_cells(batch, y, len(sizes)), sizes, evidence),
        codes.batches(),
        n_jobs,
    )
    found = np.hstack(parts)
    return np.where(np.abs(found) < _ROUNDING, 0.0, found)


def _measure(cells: CountCells, class_sizes: np.ndarray, evidence: float) -> np.ndarray:
    n, level_sizes = class_sizes.sum(), cells.by_slot(cells.counts)
    priors = class_sizes / n
    mutual = _mutual(cells, cells.counts / n, priors)
    equal = np.full(len(priors), 1 / len(priors))
    balanced = _mutual(cells, cells.counts * (equal / class_sizes)[cells.classes], equal)
    by_chance = cells.by_column(_chance_information(level_sizes, class_sizes))
    guessed, blind = cells.total(cells.counts**2 / level_sizes[cells.slots]) / n, priors @ priors
    degrees = (cells.by_column((level_sizes > 0).astype(np.int64)) - 1) * (len(priors) - 1)
    in_bits = np.array([mutual - by_chance, mutual, balanced]) / np.log(2)
    theil, wallis = mutual / special.entr(priors).sum(), (guessed - blind) / (1 - blind)
    return np.vstack([in_bits, theil, wallis, _minus_log_p(2 * n * evidence * mutual, degrees)])


def _mutual(cells: CountCells, shares: np.ndarray, priors: np.ndarray) -> np.ndarray:
    independent = cells.by_slot(shares)[cells.slots] * priors[cells.classes]
    nats = cells.total(shares * np.log(shares / independent))
    return np.where(nats < _ROUNDING, 0.0, nats)


def _minus_log_p(statistic: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Minus log10 of a chi-square p-value; past underflow, from the tail's leading term."""
    shape, x = np.maximum(degrees, 1) / 2, statistic / 2
    p_value = special.gammaincc(shape, x)
    with np.errstate(divide="ignore", invalid="ignore"):
        tail = shape * np.log(x) - x - special.gammaln(shape) - np.log(x + 1 - shape)
        return -np.where(p_value > 1e-300, np.log(p_value), tail) / np.log(10)


def _chance_information(level_sizes: np.ndarray, class_sizes: np.ndarray) -> np.ndarray:
    """Each level's mean part in the mutual information when the labels are shuffled."""
    distinct, back = np.unique(level_sizes.astype(np.int64), return_inverse=True)
    sizes, repeats = np.unique(class_sizes, return_counts=True)
    return _expect_cells(distinct, sizes, repeats, int(class_sizes.sum()))[back]


@kernel
def _expect_cells(levels: np.ndarray, sizes: np.ndarray, repeats: np.ndarray, n: int) -> np.ndarray:
    expected = np.zeros(len(levels))
    for i in range(len(levels)):
        for k in range(len(sizes)):
            expected[i] += repeats[k] * _expect_cell(levels[i], sizes[k], n) / n
    return expected


@kernel
def _expect_cell(a: int, b: int, n: int) -> float:
    """The mean of `x ln(x / mean)` for the hypergeometric count in a cell with margins a and b."""
    mean = a * b / n
    reach = 10 + 9 * np.sqrt(mean * (1 - a / n) * (1 - b / n))
    chance, mass, total = 1.0, 0.0, 0.0
    for x in range(max(0, a + b - n, int(mean - reach)), min(a, b, int(mean + reach)) + 1):
        mass += chance
        total += chance * x * np.log(x / mean) if x else 0.0
        chance *= (a - x) * (b - x) / ((x + 1) * (n - a - b + x + 1))
    return total / mass
