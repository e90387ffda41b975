"""Random numbers from a symmetric distribution, by inverting its tail with a table of cubics.

32 random bits give a sign and a chance v in (0, 1). The number's size is the one that is exceeded with
chance v. Each octave of v is cut into 64 pieces, so a float's leading bits name its piece.

A shape is NORMAL, or a number eta >= 0 for the density (1 - |x|) ** eta.
"""

import functools
import math

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import aligned, inline, kernel
from fastqd.kernels.lanes import Vector, convert, fma, gather_quads, load, lone, positions, store, total, view
from fastqd.kernels.maths import LN_2, exp2, log2
from fastqd.kernels.random import ONE_BITS, draws

NORMAL = -1.0
BLOCK = 512  # numbers that are made at once, so that they stay in the nearest cache
_OCTAVES, _CUTS = 32, 64
_PIECES, _PLACE_BITS = _OCTAVES * _CUTS, 46  # a float's bits below its piece
_KNOTS = (0.0, 0.25, 0.75, 1.0)  # where a cubic meets the exact curve, within its piece
_DRAWS, _LANES = 16, 8
_SIGN = np.uint64(1 << 63)


@inline
def _normal_size(chance: float, x: float) -> float:
    """Newton's method from a nearby `x`. The chance of a smaller size is 2 pdf(x) (x + x**3/3 + x**5/15 + ...)."""
    for _ in range(4):
        series, term, odd = 0.0, x, 1.0
        while series + term != series:
            series, odd = series + term, odd + 2.0
            term *= x * x / odd
        slope = math.sqrt(2.0 / math.pi) * total(exp2(lone(x * x * (-0.5 / LN_2))))
        x += (1.0 - chance) / slope - series
    return x


@kernel
def _sizes(chances: Array, shape: float) -> None:
    """Replace rising chances by the sizes that are exceeded with them."""
    size = 0.0
    for i in range(len(chances) - 1, -1, -1):
        if shape == NORMAL:
            size = _normal_size(chances[i], size)
        else:
            size = 1.0 - total(exp2(log2(lone(chances[i])) / (shape + 1.0)))
        chances[i] = size


@functools.lru_cache(maxsize=64)
def table_of(shape: float) -> Array:
    """For each piece, its cubic's coefficients, from the constant up."""
    knots = np.array(_KNOTS) / _CUTS
    sizes = np.ldexp(1 + np.arange(_CUTS)[:, None] / _CUTS + knots, np.arange(-_OCTAVES, 0)[:, None, None])
    sizes = sizes.reshape(_PIECES, 4)
    _sizes(sizes.ravel(), shape)
    for order in range(1, 4):  # Newton's divided differences
        sizes[:, order:] = np.diff(sizes[:, order - 1 :]) / (knots[order:] - knots[:-order])
    for order in (2, 1):  # multiplied out
        for i in range(order, 3):
            sizes[:, i] -= knots[order] * sizes[:, i + 1]
    table = aligned(_PIECES, 4)
    table[:] = np.roll(sizes, (1023 - _OCTAVES) % _OCTAVES * _CUTS, axis=0)  # as the exponent's last bits run
    return table.ravel()


@inline
def draw_chances(chances: Array, pieces: Array, key: int, first: int, count: int) -> None:
    """Begin the arrays with what `variates` needs for the stream's numbers from `first`, which is even, on.

    Each takes half a draw, lower half first.
    """
    for i in range(0, count, 2 * _DRAWS):
        halves = view(draws(key, (first + i) // 2, positions(np.uint64, _DRAWS)), np.int32)
        signed = fma(convert(halves, np.float64), 2.0**-31, 2.0**-32)
        store(chances, i, signed)
        store(pieces, i, view(signed, np.uint64) >> (_PLACE_BITS - 2) & 4 * (_PIECES - 1))


@inline
def variates(chances: Array, pieces: Array, table: Array, index: int) -> Vector:
    """The eight numbers from `index` on."""
    bits = view(load(chances, index, _LANES), np.uint64)
    place = view(bits & (1 << _PLACE_BITS) - 1 | ONE_BITS, np.float64) - 1.0
    c0, c1, c2, c3 = gather_quads(table, pieces, index, _LANES)
    size = fma(fma(fma(c3, place, c2), place, c1), place, c0)
    return view(view(size, np.uint64) ^ bits & _SIGN, np.float64)


@inline
def fill_block(target: Array, first: int, count: int, table: Array, key: int, scratch: Array) -> None:
    """Begin `target` with the stream's numbers from `first` on."""
    draw_chances(target, scratch, key, first, count)
    for i in range(0, count, _LANES):
        store(target, i, variates(target, scratch, table, i))


@inline
def fill_variates(target: Array, count: int, table: Array, key: int, scratch: Array) -> None:
    """The arrays need 32 more elements than `count`."""
    for first in range(0, count, BLOCK):
        fill_block(target[first:], first, min(BLOCK, count - first), table, key, scratch)
