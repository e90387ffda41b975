"""The MAP-Elites archive: at most one elite in each bin.

The grid decides who is kept. Each bin gets a slot when it is first filled, and the engine keeps the
elite itself (genes or a program) in that slot, so memory follows the elites and not the bins.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array, Block
from fastqd.kernels.jit import inline, u64

REJECTED = -1
PADDING = 32  # empty bins after the last, for vector loops
EDGE = 1e-9  # of a bin's width: a measure on an edge belongs to the upper bin, despite rounding


class Grid(NamedTuple):
    quality: Array  # by bin: the elite's objective, signed so that more is better; -inf if empty
    slot: Array  # by bin
    bin: Array  # by slot
    filled: Array  # one number: the slots in use

    def block(self, shape: tuple[int, ...], minimize: bool) -> Block:
        """The objective in each bin, or NaN."""
        quality = self.quality[: math.prod(shape)].reshape(shape)
        objective = np.where(quality == -np.inf, np.nan, -quality if minimize else quality)
        return Block({"objective": (tuple(f"bin_{i}" for i in range(len(shape))), objective)})


def empty_grid(bins: int) -> Grid:
    return Grid(
        np.full(bins + PADDING, -np.inf), np.empty(bins, np.int32), np.empty(bins, np.int32), np.zeros(1, np.int64)
    )


@inline
def bin_position(measure: Any, low: float, high: float, bins: int) -> Any:
    """A measure, or lanes of them, in units of bins. Its whole part, at most `bins - 1`, is the bin."""
    return (measure - low) * (bins / (high - low)) + EDGE


@inline
def offer(grid: Grid, place: int, quality: float) -> int:
    """The slot that a candidate for bin `place` wins, or REJECTED. A tie keeps the incumbent."""
    incumbent = grid.quality[u64(place)]
    if not quality > incumbent:
        return REJECTED
    if incumbent == -np.inf:
        grid.slot[place] = grid.filled[0]
        grid.bin[grid.filled[0]] = place
        grid.filled[0] += 1
    grid.quality[place] = quality
    return int(grid.slot[place])
