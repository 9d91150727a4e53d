"""The method of potential functions: `f_n = f_(n-1) + r_n K(x, x_n)`."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from steelyard import progress
from steelyard.checks import check_choice, check_positive, check_whole, make_seed
from steelyard.classifiers._expansions import BasisSum, KernelSum, gaussian, kernel_horizon
from steelyard.classifiers._streams import Streaming, join_batches
from steelyard.classifiers.base import MOST_TRIALS, brier_score, margin_or_scores
from steelyard.distances import Space, block
from steelyard.errors import InputError, notify
from steelyard.kernels import kernel
from steelyard.tables import Dataset, Table
from steelyard.threads import spans

# A stream's first rows are kept, and learned anew with each batch, until there are this many.
SETTLING_ROWS = 500
MOST_DEGREE = 20
_BLOCK_ROWS, _SCORING_ROWS = 512, 2_048
# The "auto" passes show about this many rows in all, in at most this many passes.
_BUDGETS = {"probability": (10_000, 5), "error": (200_000, 100)}
# The "auto" store holds all of this many rows, and never fewer than this many of a taller table.
_MOST_AUTO_STORED, _LEAST_AUTO_STORED = 100_000, 5_000
_MOST_DOUBLE_ROWS = 10_000
_LEAST_POSTERIOR = 1e-3
_FIRST_STEP, _POWER = 0.5, 0.75
# Bandwidths to try, as shares of the rows' spread.
_CANDIDATES = 2.0 ** (-np.arange(2, 11) / 2)


@dataclass(eq=False, repr=False)
class PotentialFunctions(Streaming):
    """Corrects a function for each class after each row, in the "kernel" or "basis" `form`.

    The "probability" `rule` estimates the classes' probabilities. The "error" rule corrects only
    on a mistake, and suits classes that can be separated. `bandwidth`, `scale` and `max_stored`
    belong to the kernel form, and `degree` to the basis. Past `max_stored` rows, a correction goes
    to the nearest stored row; "auto" stores up to 100,000, and fewer of a taller table. `fit` makes
    `n_passes` over the rows, shuffled unless `shuffle` is off; `partial_fit` makes one, in order.
    """

    form: str = "kernel"
    _: KW_ONLY
    rule: str = "probability"
    bandwidth: float | str = "auto"
    scale: str = "standard"
    max_stored: int | str = "auto"
    degree: int = 4
    n_passes: int | str = "auto"
    shuffle: bool = True
    n_jobs: int | None = None
    random_state: Any = 0

    def _check_options(self) -> None:
        check_choice(self.form, "form", ("kernel", "basis"))
        check_choice(self.rule, "rule", tuple(_BUDGETS))
        check_positive(self.bandwidth, "bandwidth", also=["auto"])
        check_whole(self.max_stored, "max_stored", _BLOCK_ROWS, also=["auto"])
        check_whole(self.degree, "degree")
        check_whole(self.n_passes, "n_passes", also=["auto"])
        if self.degree > MOST_DEGREE:
            raise InputError(f"degree is {self.degree}. The limit is {MOST_DEGREE}.")
        if self._by_errors() and not (self.priors is None and self.loss is None):
            raise InputError("Priors and losses need probabilities: use rule='probability'.")

    def _by_errors(self) -> bool:
        return self.rule == "error"

    def fit(self, X: Any, y: Any, *, groups: Any = None) -> Self:
        self._check_options()
        data = self._start_fit(X, y, groups=groups)
        # Each case is shown once, so the joint weight of its copies acts through the priors.
        data = replace(data, weights=np.ones(len(data.y)))
        self.class_counts_ = data.class_totals
        if self.shuffle:
            rng = np.random.RandomState(make_seed(self.random_state))
            data = data.take(rng.permutation(len(data.y)))
        self._begin(data)
        self._early_rows: Dataset | None = None
        rows, most = _BUDGETS[self.rule]
        auto = int(np.clip(rows // len(data.y), 1, most))
        for done in range(auto if self.n_passes == "auto" else int(self.n_passes)):
            self.n_iter_ = done + 1
            if not (n_corrected := self._pass(data, 0)):
                break
        if self._by_errors() and n_corrected:
            notify("not_separated", passes=self.n_iter_)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows. Scales, levels and the bandwidth settle on the first 500."""
        self._check_options()
        early = getattr(self, "_early_rows", None)
        batch = self._read_batch(X, y, classes, early)
        if early is not None or not hasattr(self, "_sum"):
            batch = join_batches(early, batch)
            self._begin(batch)
            self._early_rows = batch if len(batch.y) < SETTLING_ROWS else None
        self._pass(batch, self.n_steps_)
        return self

    def _begin(self, data: Dataset) -> None:
        """Set the potential, and the functions to their start: 0, or the classes' shares."""
        self.n_steps_, self.n_iter_ = 0, 1
        self._start = data.class_totals / len(data.y) * (not self._by_errors())
        if self.form == "basis":
            self._sum: Any = BasisSum(data.table, self.degree, data.n_classes)
            return
        space = Space.fit(data.table, scale=self.scale)
        given = self.bandwidth
        most = _affordable_store(data.n_rows) if self.max_stored == "auto" else int(self.max_stored)
        width = _choose_bandwidth(space, data, most) if isinstance(given, str) else float(given)
        self.bandwidth_ = width
        # Raw units need every digit, and the error rule turns on the faintest potentials.
        needs_double = self.scale == "none" or self._by_errors()
        is_single = data.n_rows > _MOST_DOUBLE_ROWS and not needs_double
        self._sum = KernelSum(
            space, data.table, data.n_classes, width, most, is_single, self.n_jobs
        )

    def _pass(self, data: Dataset, first_number: int) -> int:
        """Show each row once. Gives the number of rows that changed the functions."""
        n_corrected = 0
        for part in spans(len(data.y), _BLOCK_ROWS):
            rows, y = self._sum.embed(data.table.take(part)), data.y[part].astype(np.intp)
            numbers = first_number + np.arange(part.start, part.stop)
            corrections = self._sum.learn(rows, numbers, partial(self._correct, y))
            self.n_steps_ += len(y)
            n_corrected += int(corrections.any(axis=1).sum())
            progress.advance("Adding potentials", part.stop, len(data.y))
        return n_corrected

    def _correct(self, y: np.ndarray, values: np.ndarray, potentials: np.ndarray) -> np.ndarray:
        gammas = _step_sizes(self.n_steps_, len(y), self._sum.horizon)
        return correct(self._start + values, potentials, y, gammas, self._by_errors())

    @property
    def coefficients_(self) -> np.ndarray:
        """Shape (stored rows or terms of the basis, classes)."""
        return self._sum.coefficients

    def _values(self, table: Table) -> np.ndarray:
        values = np.empty((table.n_rows, len(self.classes_)))
        for part in spans(table.n_rows, _SCORING_ROWS):
            values[part] = self._start + self._sum.values(self._sum.embed(table.take(part)))
        return values

    def _posteriors(self, table: Table) -> np.ndarray:
        return np.clip(self._values(table), _LEAST_POSTERIOR, 1.0)

    @available_if(lambda self: not self._by_errors())
    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities under the priors, shape (rows, classes), classes in sorted order."""
        return super().predict_proba(X)

    @available_if(_by_errors)
    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's function; of two classes, the second's."""
        return margin_or_scores(self._values(self._conform(X)))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class or, with `loss`, its least-risk action."""
        if not self._by_errors():
            return super().predict(X)
        winners = self._values(self._conform(X)).argmax(axis=1)
        return self.classes_[winners]


def _affordable_store(n_rows: int) -> int:
    """A pass over `n` rows that stores `m` takes `m (n - m/2)` potentials. That is kept level."""
    n = max(n_rows, _MOST_AUTO_STORED)
    return max(_LEAST_AUTO_STORED, n - math.isqrt(n**2 - _MOST_AUTO_STORED**2))


def _step_sizes(first: int, n_rows: int, horizon: float) -> np.ndarray:
    """`gamma_n`, whose sum is infinite and whose squares have a finite sum."""
    return _FIRST_STEP * (1 + (first + np.arange(n_rows)) / horizon) ** -_POWER


def _choose_bandwidth(space: Space, data: Dataset, most_stored: int) -> float:
    """The best at foretelling the first rows from those before them, narrowed for more rows."""
    trial = data.take(slice(MOST_TRIALS))
    points, y, n_rows = space.embed(trial.table), trial.y.astype(np.intp), len(trial.y)
    squares, later = block(points, points), slice(n_rows // 2, None)
    if trial.is_grouped:
        # A row must not be foretold by its own group.
        squares[np.triu(trial.unit_codes[:, None] == trial.unit_codes, 1)] = np.inf

    def score(bandwidth: float) -> float:
        potentials = gaussian(squares.copy(), bandwidth)
        values = np.tile(trial.class_totals / n_rows, (n_rows, 1))
        gammas = _step_sizes(0, n_rows, kernel_horizon(potentials))
        correct(values, potentials, y, gammas, False)
        foretold = np.clip(values[later], _LEAST_POSTERIOR, 1.0)
        return round(brier_score(foretold, y[later], trial.weights[later]), 12)

    # Fewer stored rows lie further apart, and need wider potentials to cover the space.
    n_in_effect = math.sqrt(data.n_rows * min(data.n_rows, most_stored))
    narrowing = (n_rows / n_in_effect) ** (1 / (len(data.table.columns) + 4))
    return float(min(points.rms_distance() * _CANDIDATES, key=score) * narrowing)


@kernel
def correct(
    values: np.ndarray, potentials: np.ndarray, y: np.ndarray, steps: np.ndarray, by_errors: bool
) -> np.ndarray:
    """Each row's `r_n` in turn, while the `values` of the rows after it are kept up to date."""
    n_rows, n_classes = values.shape
    corrections = np.zeros((n_rows, n_classes))
    for n in range(n_rows):
        rival = 1 if y[n] == 0 else 0
        for k in range(n_classes):
            if not by_errors:
                corrections[n, k] = steps[n] * ((k == y[n]) - min(max(values[n, k], 0.0), 1.0))
            elif k != y[n] and values[n, k] > values[n, rival]:
                rival = k
        if by_errors and values[n, rival] >= values[n, y[n]]:
            corrections[n, y[n]], corrections[n, rival] = 1.0, -1.0
        for k in range(n_classes):
            if corrections[n, k]:
                for later in range(n + 1, n_rows):
                    values[later, k] += corrections[n, k] * potentials[n, later]
    return corrections
