"""Single-precision values as the shortest decimals that they stand for: 0.9, not 0.89999998."""

import numpy as np
import pyarrow as pa

_BLOCK = 1 << 14  # values whose working copies fit in the processor's cache

# For each exponent, the most decimal places at which at most one decimal rounds to a given value.
# If none does, the nearest with one more place does. Up to 12 places the arithmetic is exact.
_PLACES = np.ceil((150 - np.arange(512) % 256) * np.log10(2)).astype(int) - 1
_SCALES = np.array([10**p if 0 <= p < 12 else np.nan for p in _PLACES.tolist()])


def widen(singles: np.ndarray) -> np.ndarray:
    """Float32 as float64, just as if each value were printed and read again."""
    doubles = np.empty(len(singles))
    with np.errstate(invalid="ignore"):
        for start in range(0, len(singles), _BLOCK):
            block = np.ascontiguousarray(singles[start : start + _BLOCK])
            doubles[start : start + _BLOCK] = _widen_block(block)
    return doubles


def _widen_block(singles: np.ndarray) -> np.ndarray:
    exact, scales = singles.astype(np.float64), _SCALES.take(singles.view(np.uint32) >> 23)
    is_short = (np.rint(exact * scales) / scales).astype(np.float32) == singles
    scales *= 10 - 9 * is_short.view(np.uint8)
    doubles = np.rint(exact * scales) / scales
    if len(rest := np.flatnonzero(np.isnan(scales))):
        doubles[rest] = exact[rest]
        rest = rest[np.abs(exact[rest]) > 0]  # the very small and the very large are printed
        doubles[rest] = pa.array(singles[rest]).cast(pa.string()).cast(pa.float64())
    return doubles


def rewiden(doubles: np.ndarray) -> np.ndarray:
    """Doubles, of which those that equal a single-precision value are read as that value."""
    with np.errstate(over="ignore"):
        singles = doubles.astype(np.float32)
    return np.where(singles == doubles, widen(singles), doubles)
