"""Picking elites, and copying their genes to the children."""

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import i64, inline, keep_rolled, u64
from fastqd.kernels.lanes import Vector, convert, fma, load, positions, store
from fastqd.kernels.random import draws, units
from fastqd.qd.state import LINE, WIDE, Search, stream

Lineage = tuple[int, int, float]  # where a child's parent and mate begin in `elites`, and its step between them


@inline
def pick_elites(search: Search, purpose: int, slots: Array) -> None:
    """Draw a slot for each child."""
    key, filled = stream(search, purpose), search.grid.filled[0]
    for i in range(0, search.now.count, WIDE):
        store(slots, i, convert(units(draws(key, i, positions(np.uint64, WIDE))) * filled, np.int32))


@inline
def lineage_of(search: Search, child: int) -> Lineage:
    """Until the children are evaluated, `objectives` holds their normal steps toward their mates."""
    stride, at = search.elites.shape[1], u64(child)
    share = search.objectives[at] * search.rules.line_sigma
    return i64(search.parents[at]) * stride, i64(search.mates[at]) * stride, share


@inline
def inherited(elites: Array, lineage: Lineage, gene: int, on_line: bool) -> Vector:
    """Some of a child's genes before they mutate: its parent's, or `on_line` a step from there toward its mate."""
    parent, mate, share = lineage
    x = load(elites, parent + gene, LINE)
    return fma(load(elites, mate + gene, LINE) - x, share, x) if on_line else x


@inline
def inherit(search: Search, first: int, last: int, on_line: bool) -> None:
    dimension = search.rules.dimension
    for child in range(first, last):
        lineage = lineage_of(search, child)
        for i in range(0, dimension, LINE):  # the excess lands where the next child goes
            keep_rolled()
            store(search.children, child * dimension + i, inherited(search.elites, lineage, i, on_line))
