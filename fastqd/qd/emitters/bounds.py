"""Flat loops over a batch's genes that need each gene's bounds."""

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import inline
from fastqd.kernels.lanes import Vector, load, positions, store
from fastqd.kernels.maths import clip
from fastqd.kernels.random import draws, units
from fastqd.qd.setup import LANES, WIDE
from fastqd.qd.state import START, SearchState, stream


@inline
def bounds_at(search: SearchState, gene: int) -> tuple[Vector, Vector]:
    return load(search.bounds, gene, LANES), load(search.bounds, search.bounds.shape[1] + gene, LANES)


@inline
def next_gene(search: SearchState, gene: int, shift: int) -> int:
    """Where in a repeated array, such as `bounds`, the next WIDE genes begin."""
    gene += shift
    return int(gene - search.dimension * (gene >= search.dimension))


@inline
def clip_children(search: SearchState) -> None:
    if not search.clips:
        return
    gene, children = 0, search.batch.solutions
    for first in range(0, search.progress.count * search.dimension, WIDE):
        for i in range(0, WIDE, LANES):
            store(children, first + i, clip(load(children, first + i, LANES), *bounds_at(search, gene + i)))
        gene = next_gene(search, gene, search.shift)


@inline
def fill_uniform(search: SearchState, target: Array, count: int) -> None:
    gene, key = 0, stream(search, START)
    for first in range(0, count, WIDE):
        for i in range(0, WIDE, LANES):
            low, high = bounds_at(search, gene + i)
            store(target, first + i, low + units(draws(key, first + i, positions(np.uint64, LANES))) * (high - low))
        gene = next_gene(search, gene, search.shift)
