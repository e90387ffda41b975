"""Flat loops over a batch's genes that need each gene's bounds."""

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import inline
from fastqd.kernels.lanes import Vector, load, positions, store
from fastqd.kernels.maths import clip
from fastqd.kernels.random import draws, units
from fastqd.qd.state import LINE, START, WIDE, Search, stream


@inline
def bounds_at(search: Search, gene: int) -> tuple[Vector, Vector]:
    return load(search.bounds, gene, LINE), load(search.bounds, search.bounds.shape[1] + gene, LINE)


@inline
def next_gene(search: Search, gene: int) -> int:
    """Where in `bounds` the next WIDE genes begin."""
    gene += search.rules.shift
    return int(gene - search.rules.dimension * (gene >= search.rules.dimension))


@inline
def clip_children(search: Search) -> None:
    if not search.rules.clips:
        return
    gene, children = 0, search.children
    for first in range(0, search.now.count * search.rules.dimension, WIDE):
        for i in range(0, WIDE, LINE):
            store(children, first + i, clip(load(children, first + i, LINE), *bounds_at(search, gene + i)))
        gene = next_gene(search, gene)


@inline
def fill_uniform(search: Search, target: Array, count: int) -> None:
    gene, key = 0, stream(search, START)
    for first in range(0, count, WIDE):
        for i in range(0, WIDE, LINE):
            low, high = bounds_at(search, gene + i)
            store(target, first + i, low + units(draws(key, first + i, positions(np.uint64, LINE))) * (high - low))
        gene = next_gene(search, gene)
