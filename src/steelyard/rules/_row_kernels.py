"""The kernels that visit rows. See `families` for their statistics, which zeros pad to fours."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from steelyard.engine.coding import MISSING_CODE
from steelyard.kernels import kernel, summing_kernel
from steelyard.rules._layout import CELL, CellIndex
from steelyard.rules._terms import (
    COLUMN,
    FULL_DEGREE,
    GRADED,
    HIGH,
    HOLE,
    LOW,
    NO_HOLE,
    TOP,
    UNUSED,
)

_HALF = 0.5 + 1e-9  # so that an exact half rounds up, however it was computed
_CHUNK = 1_024  # rows whose terms stay in the fastest cache


def count_statistics(n_scores: int) -> int:
    return (2 * n_scores + 4) // 4 * 4


@intrinsic
def _add_four(typing_context: Any, totals: Any, at: Any, addends: Any, start: Any) -> Any:
    """`totals.flat[at : at + 4] += addends.flat[start : start + 4]` as one vector addition."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)

        def locate(position: int) -> Any:
            array = context.make_array(signature.args[position])(
                context, builder, arguments[position]
            )
            address = builder.gep(array.data, [arguments[position + 1]])
            return builder.bitcast(address, four.as_pointer())

        total, addend = locate(0), locate(2)
        added = builder.fadd(builder.load(total, align=8), builder.load(addend, align=8))
        builder.store(added, total, align=8)

    return types.void(totals, types.int64, addends, types.int64), generate


@kernel
def list_cells(codes: np.ndarray, cells: CellIndex) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cells, but for its columns' commonest, and last the cell of the totals."""
    n_columns, n_rows = codes.shape
    starts, listed = np.zeros(n_rows + 1, np.int64), np.empty(n_rows * (n_columns + 1), CELL)
    first_code, cell_of_code, commonest = cells.first_code, cells.cell_of_code, cells.commonest_cell
    end = 0
    for row in range(n_rows):
        for column in range(n_columns):
            cell = cell_of_code[np.uint64(first_code[column] + codes[column, row])]
            listed[np.uint64(end)] = cell
            end += cell != commonest[column]
        listed[end] = cells.first_cell[n_columns]
        end += 1
        starts[row + 1] = end
    return starts, listed[:end]


@kernel
def find_degrees(candidates: np.ndarray, codes: np.ndarray, cells: CellIndex) -> np.ndarray:
    """How far each candidate applies to each row, from 0 to `FULL_DEGREE`.

    On a missing value, a column's terms hold to the share of known values that satisfy them.
    """
    degrees = np.empty((len(candidates), codes.shape[1]), np.uint8)
    by_code = np.empty(len(cells.code_places), np.uint8)
    for position in range(len(candidates)):
        degree, terms = degrees[position], candidates[position]
        degree[:] = FULL_DEGREE
        for at in range(len(terms)):
            term = terms[at]
            column, low, high, hole = term[COLUMN], term[LOW], term[HIGH], term[HOLE]
            if column == UNUSED:
                break
            coded, first = codes[column], cells.first_code[column]
            last = cells.first_code[column + 1]
            shares = cells.code_shares[first:last]
            if hole == GRADED:
                start, end = cells.knot_places[column, low], cells.knot_places[column, high]
                _grade_codes(cells.code_places[first:last], shares, start, end, by_code)
                for row in range(len(coded)):
                    degree[row] = by_code[coded[row]]
                continue
            least, most, left_out = np.uint16(low), np.uint16(high), np.uint16(hole)
            is_about_missing = high == MISSING_CODE or (
                low == 1 and high == TOP and hole == NO_HOLE
            )
            if shares[MISSING_CODE] == 0 or is_about_missing:
                for row in range(len(coded)):
                    code = coded[row]
                    degree[row] *= (code >= least) & (code <= most) & (code != left_out)
                continue
            unknown = np.uint16(_unknown_degree(terms, at, shares))
            for row in range(len(coded)):
                holds = (coded[row] >= least) & (coded[row] <= most) & (coded[row] != left_out)
                product = np.uint16(degree[row] * unknown + 128)
                partial = np.uint8(np.uint16(product + (product >> 8)) >> 8)  # rounded, over 255
                degree[row] = np.uint8(degree[row] * holds + partial * (coded[row] == MISSING_CODE))
    return degrees


@summing_kernel
def _grade_codes(
    places: np.ndarray, shares: np.ndarray, start: float, end: float, degrees: np.ndarray
) -> None:
    slope, mean = FULL_DEGREE / (end - start), 0.0
    for code in range(len(places)):
        exact = (places[code] - start) * slope
        exact = 0.0 if exact < 0.0 else 255.0 if exact > 255.0 else exact
        degrees[code] = np.int32(exact + _HALF)
        mean += exact * shares[code] * (code != MISSING_CODE)
    degrees[MISSING_CODE] = np.int32(mean + _HALF)


@kernel
def _unknown_degree(terms: np.ndarray, at: int, shares: np.ndarray) -> int:
    """A column's terms make one condition, whose share the first of them carries."""
    if at and terms[at - 1, COLUMN] == terms[at, COLUMN]:
        return FULL_DEGREE
    low, high, share = terms[at, LOW], min(terms[at, HIGH], len(shares) - 1), 0.0
    for term in terms[at:]:
        if term[COLUMN] == terms[at, COLUMN]:
            low, high = max(low, term[LOW]), min(high, term[HIGH])
            share -= shares[term[HOLE]] if term[HOLE] != NO_HOLE else 0.0
    for code in range(low, high + 1):
        share += shares[code]
    return int(max(share, 0.0) * FULL_DEGREE + 0.5)


@kernel
def add_histograms(
    degrees: np.ndarray,
    starts: np.ndarray,
    listed: np.ndarray,
    statistics: np.ndarray,
    n_cells: int,
) -> np.ndarray:
    """The statistics summed by cell, over the rows where each degree is over a half."""
    width = statistics.shape[1]
    histograms = np.zeros((len(degrees), n_cells, width))
    chosen = np.empty(len(statistics) + 1, np.uint64)
    for parent in range(len(degrees)):
        degree, histogram, n_chosen = degrees[parent], histograms[parent], 0
        for row in range(len(degree)):
            chosen[np.uint64(n_chosen)] = row
            n_chosen += degree[row] > FULL_DEGREE // 2
        for row in chosen[:n_chosen]:
            first, last = np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])
            for statistic in range(0, width, 4):
                for entry in range(first, last):
                    at = np.int64(listed[entry]) * width + statistic
                    _add_four(histogram, at, statistics, np.int64(row) * width + statistic)
    return histograms


@summing_kernel
def fill_scores(design: np.ndarray, coefficients: np.ndarray, statistics: np.ndarray) -> None:
    """Write each row's scores where its gradients will be."""
    score = np.empty(_CHUNK)
    for start in range(0, len(statistics), _CHUNK):
        stop = min(start + _CHUNK, len(statistics))
        for k in range(coefficients.shape[1]):
            score[:] = 0.0
            for rule in range(len(design)):
                # In fixed point, so that a row's score is the same wherever it stands in a block.
                step = np.rint(coefficients[rule, k] * (2.0**30 / FULL_DEGREE)) / 2.0**30
                degree = design[rule, start:stop]
                for i in range(len(degree)):
                    score[i] += step * degree[i]
            for i in range(stop - start):
                statistics[np.uint64(start + i), 2 * k + 1] = score[i]


@summing_kernel
def sum_moments(degrees: np.ndarray, statistics: np.ndarray, n_scores: int) -> np.ndarray:
    """For each degree `q`: the sum of `w q`, then of `g q` and `h q q` for each score."""
    moments = np.zeros((len(degrees), 2 * n_scores + 1))
    values = np.empty(_CHUNK)
    for start in range(0, len(statistics), _CHUNK):
        stop = min(start + _CHUNK, len(statistics))
        for statistic in range(2 * n_scores + 1):
            for i in range(stop - start):
                values[i] = statistics[np.uint64(start + i), statistic]
            for position in range(len(degrees)):
                degree, total = degrees[position, start:stop], 0.0
                if statistic and statistic % 2 == 0:
                    for i in range(len(degree)):
                        total += values[i] * np.int32(np.int32(degree[i]) * degree[i])
                else:
                    for i in range(len(degree)):
                        total += values[i] * degree[i]
                moments[position, statistic] += total
    return moments


@summing_kernel
def sum_products(
    degrees: np.ndarray, design: np.ndarray, statistics: np.ndarray, n_scores: int, lower_only: bool
) -> np.ndarray:
    """The sums of `h q r` for each score, degree `q` and design row `r`, four by two at a time."""
    n_degrees = len(degrees)
    products = np.zeros((n_scores, n_degrees, len(design)))
    curvature, weighted = np.empty(_CHUNK), np.zeros((4, _CHUNK))
    one, two, three, four = weighted[0], weighted[1], weighted[2], weighted[3]
    for start in range(0, len(statistics), _CHUNK):
        stop = min(start + _CHUNK, len(statistics))
        for k in range(n_scores):
            for i in range(stop - start):
                curvature[i] = statistics[np.uint64(start + i), 2 * k + 2]
            for first in range(0, n_degrees, 4):
                for offset in range(min(4, n_degrees - first)):
                    degree, target = degrees[first + offset, start:stop], weighted[offset]
                    for i in range(len(degree)):
                        target[i] = curvature[i] * degree[i]
                n_rules = min(first + 4, len(design)) if lower_only else len(design)
                for rule in range(0, n_rules, 2):
                    left = design[rule, start:stop]
                    right = design[min(rule + 1, n_rules - 1), start:stop]
                    a = b = c = d = e = f = g = h = 0.0
                    for i in range(len(left)):
                        x, y = np.float64(left[i]), np.float64(right[i])
                        a, e = a + one[i] * x, e + one[i] * y
                        b, f = b + two[i] * x, f + two[i] * y
                        c, g = c + three[i] * x, g + three[i] * y
                        d, h = d + four[i] * x, h + four[i] * y
                    for offset in range(min(4, n_degrees - first)):
                        products[k, first + offset, rule] += (a, b, c, d)[offset]
                        if rule + 1 < n_rules:
                            products[k, first + offset, rule + 1] += (e, f, g, h)[offset]
    return products


@kernel
def count_by_class(
    cells: np.ndarray, n_cells: int, y: np.ndarray, weights: np.ndarray, n_classes: int
) -> np.ndarray:
    counts = np.zeros((n_cells, n_classes))
    for row in range(len(y)):
        counts[cells[row], np.uint32(y[row])] += weights[row]
    return counts


@kernel
def add_by_cell(cells: np.ndarray, n_cells: int, terms: np.ndarray) -> np.ndarray:
    totals = np.zeros((n_cells, terms.shape[1]))
    for row in range(len(cells)):
        for at in range(terms.shape[1]):
            totals[cells[row], at] += terms[row, at]
    return totals
