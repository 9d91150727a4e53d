"""Sets of rows as bits, and their weighted class counts by popcount."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic


@intrinsic
def popcount(typing_context: Any, word: Any) -> Any:
    """The number of set bits in a uint64, for use inside kernels."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


def pack(masks: np.ndarray) -> np.ndarray:
    """Booleans as uint64 words along the last axis, padded with zeros."""
    packed = np.packbits(masks, axis=-1, bitorder="little")
    padded = np.zeros((*packed.shape[:-1], -(-packed.shape[-1] // 8) * 8), np.uint8)
    padded[..., : packed.shape[-1]] = packed
    return padded.view(np.uint64)


def class_planes(y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bitsets with a class and a worth each: one per class and binary digit of the weights.

    A set's weight in class `k` is the sum, over that class's planes, of the plane's worth times
    the rows that it shares with the set. Weights of 0 and 1 need one plane per class.
    """
    digits = np.rint(weights * 2**16).astype(np.int64)
    in_use = int(np.bitwise_or.reduce(digits, initial=0))
    places = np.array([p for p in range(in_use.bit_length()) if in_use >> p & 1], np.int64)
    classes = np.flatnonzero(np.bincount(y))
    members, has_digit = pack(y == classes[:, None]), pack(digits >> places[:, None] & 1 == 1)
    planes = (members[:, None] & has_digit).reshape(len(classes) * len(places), members.shape[1])
    return planes, classes.repeat(len(places)), np.tile(2.0 ** (places - 16), len(classes))
