"""Made-up tables whose labels come from planted rules."""

import numpy as np
import pandas as pd
import pyarrow as pa


def _planted(
    rng: np.random.Generator, n_rows: int, n_numbers: int, n_categories: int, n_levels: int
) -> tuple[pd.DataFrame, list[tuple[np.ndarray, float]]]:
    """Normal columns n0, n1... and text columns c0, c1..., with six rules of one to three terms.

    The rules are the same for every seed. Their cuts are not round, so that they must be found.
    """
    n = rng.standard_normal((n_numbers, n_rows))
    c = rng.integers(0, n_levels, (n_categories, n_rows), dtype=np.int32)
    planted = [
        (n[0] >= 0.437, 1.2),
        (c[0] % 6 == 2, -1.0),
        ((n[1] < -0.262) & (c[1] % 6 != 0), 1.5),
        ((n[2] >= 0.118) & (n[3] >= -0.583), -1.3),
        ((n[4] >= -0.349) & (n[5] < 0.671) & (c[2] % 6 == 4), 2.0),
        ((n[6] >= 1.294) & (c[3] % 6 != 1) & (c[4] % 6 != 3), 1.8),
    ]
    levels = pa.array([f"level {level}" for level in range(n_levels)])
    columns = {f"n{j}": values for j, values in enumerate(n)}
    columns |= {f"c{j}": levels.take(codes).to_pandas() for j, codes in enumerate(c)}
    return pd.DataFrame(columns), planted


def planted_table(
    n_rows: int,
    n_numbers: int = 20,
    n_categories: int = 10,
    n_levels: int = 6,
    n_classes: int = 2,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.Series]:
    rng = np.random.default_rng(seed)
    X, planted = _planted(rng, n_rows, n_numbers, n_categories, n_levels)
    scores = rng.gumbel(size=(n_classes, n_rows))
    scores[1] -= 1.2
    for number, (applies, weight) in enumerate(planted):
        scores[1 + number % (n_classes - 1)] += weight * applies
    return X, pd.Series(scores.argmax(axis=0), name="outcome")


def planted_outcome(
    kind: str, n_rows: int, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame | pd.Series]:
    """The same 30 columns and rules, with a "survival", "number", "count" or "ordered" outcome."""
    rng = np.random.default_rng(seed)
    X, planted = _planted(rng, n_rows, 20, 10, 6)
    score = sum(weight * applies for applies, weight in planted)
    if kind == "survival":
        failure, leaving = rng.weibull(1.3, n_rows) * np.exp(-score / 2), rng.uniform(0, 2, n_rows)
        return X, pd.DataFrame(
            {"time": np.minimum(failure, leaving), "event": 1 * (failure < leaving)}
        )
    latent = score + rng.logistic(size=n_rows)
    y = {
        "number": latent,
        "count": rng.poisson(np.exp(score / 2)),
        "ordered": np.digitize(latent, [-2, -1, 0, 1, 2]),
    }
    return X, pd.Series(y[kind], name="y")
