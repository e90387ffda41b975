"""Choosing the genes that mutate, 64 at a time, so that the others cost next to nothing."""

from typing import Any

import numpy as np

from fastqd.kernels.jit import i64, inline, u64
from fastqd.kernels.lanes import load, store
from fastqd.kernels.random import draw
from fastqd.records import Array

_BITS = np.arange(256)[:, np.newaxis] >> np.arange(8) & 1
_SET_BITS = np.argsort(-_BITS, kind="stable").astype(np.uint32)  # by byte: where its ones are, then the rest
_SET_COUNTS = _BITS.sum(axis=1).astype(np.uint8)


@inline
def _coins(key: int, first: int, threshold: Any) -> Any:
    """A word whose bit i says whether the i-th of 64 random numbers is below the threshold.

    Each draw from `first` on gives one more binary digit of all 64 numbers. A number is settled
    at the first digit in which it differs from the threshold.
    """
    lower, unsettled = 0, -1
    while threshold and unsettled:
        digits, digit = draw(key, first), i64(threshold) >> 63
        lower |= unsettled & digit & ~digits
        unsettled &= ~(digits ^ digit)
        first, threshold = first + 1, threshold << u64(1)
    return lower


@inline
def choose_genes(chosen: Array, genes: int, rate: float, key: int) -> int:
    """Begin `chosen` with the indices of those that mutate, and return how many they are.

    At a rate of 1, `chosen` is left as it is: it must hold 0, 1, 2 and so on.
    """
    if rate == 1.0:
        return genes
    count, threshold = 0, u64(rate * 2.0**64)
    for first in range(0, genes, 64):
        coins = _coins(key, first, threshold) & i64(u64(-1) >> u64(max(0, first + 64 - genes)))
        for shift in range(0, 64, 8):
            byte = coins >> shift & 255
            store(chosen, count, load(_SET_BITS, 8 * byte, 8) + (first + shift))
            count += _SET_COUNTS[u64(byte)]
    return count
