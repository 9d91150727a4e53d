"""The roundest number in a range, which is what a cut point should be."""

import math

import numpy as np

from steelyard.kernels import kernel
from steelyard.tables import Kind

_MICROSECONDS_PER_DAY = 86_400_000_000
_CALENDAR_STEPS = {"us": 1e-11, "s": 1e-5, "m": 1e-3, "h": 0.04, "D": 1.0, "M": 30.0, "Y": 365.0}
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(309)])


def roundest(lows: np.ndarray, highs: np.ndarray, kind: Kind) -> tuple[np.ndarray, np.ndarray]:
    """For each range, the roundest value with `low < value <= high`, and its step.

    The step tells how round the value is: 10 for 160, 5 for 165, 30 for the first of a month.
    """
    if kind is Kind.DATE:
        return _roundest_days(lows, highs)
    if kind.has_levels:
        return highs.copy(), np.ones(len(highs))
    return _roundest_numbers(lows, highs, _POWERS_OF_TEN)


def _roundest_days(lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, steps = highs.copy(), np.zeros(len(highs))
    moments = np.rint(highs * _MICROSECONDS_PER_DAY).astype(np.int64).view("datetime64[us]")
    for unit, step in _CALENDAR_STEPS.items():
        floors = moments.astype(f"datetime64[{unit}]").astype("datetime64[us]").view(np.int64)
        days = floors / _MICROSECONDS_PER_DAY
        fits = (lows < days) & (days <= highs)
        values[fits], steps[fits] = days[fits], step
    return values, steps


@kernel
def _roundest_numbers(
    lows: np.ndarray, highs: np.ndarray, powers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    values, steps = np.empty(len(lows)), np.empty(len(lows))
    for i in range(len(lows)):
        low, high = lows[i], highs[i]
        # Stay clear of `low`: 0.7 stored in single precision lies just below 0.7.
        low += min(abs(low) * 1e-7, (high - low) / 4)
        values[i], steps[i] = (0.0, np.inf) if low < 0 <= high else (high, 0.0)
        if steps[i] or not 1e-280 < high - low < 1e280:
            continue
        # No step below the range's width is needed; the search goes up while multiples fit.
        exponent = math.floor(math.log10(high - low)) - 1
        for rung in range(40):
            power, factor = exponent + rung // 2, 5.0 if rung % 2 else 1.0
            up, down = (powers[power], 1.0) if power >= 0 else (1.0, powers[-power])
            nearest = np.rint((low + high) / 2 * down / up / factor)
            value = nearest * factor * up / down
            if value <= low:
                value = (nearest + 1) * factor * up / down
            if not low < value <= high or power > 300:
                break
            values[i], steps[i] = value, factor * up / down
    return values, steps
