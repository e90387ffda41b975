"""Picking elites, and copying their genes to the children."""

from typing import NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import i64, inline, keep_rolled, u64
from fastqd.kernels.lanes import Vector, convert, fma, load, positions, store
from fastqd.kernels.random import draws, units
from fastqd.qd.setup import LANES, WIDE
from fastqd.qd.state import SearchState, stream

Lineage = tuple[int, int, float]  # where a child's parent and mate begin in the pool, and its share of the way between


class Lineages(NamedTuple):
    """Arrays by child."""

    parents: Array  # rows of the pool
    mates: Array
    line_steps: Array  # standard normal
    line_sigma: float


@inline
def pick_elites(search: SearchState, purpose: int, rows: Array) -> None:
    """Draw a row of the pool for each child. `rows` is of int32, with WIDE to spare."""
    key, filled = stream(search, purpose), search.pool.filled[0]
    for i in range(0, search.progress.count, WIDE):
        store(rows, i, convert(units(draws(key, i, positions(np.uint64, WIDE))) * filled, np.int32))


@inline
def lineage_of(search: SearchState, lineages: Lineages, child: int) -> Lineage:
    stride, at = search.pool.rows.shape[1], u64(child)
    share = lineages.line_steps[at] * lineages.line_sigma
    return i64(lineages.parents[at]) * stride, i64(lineages.mates[at]) * stride, share


@inline
def inherited(elites: Array, lineage: Lineage, gene: int, on_line: bool) -> Vector:
    """Some of a child's genes before they mutate: its parent's, or `on_line` a step from there toward its mate."""
    parent, mate, share = lineage
    x = load(elites, parent + gene, LANES)
    return fma(load(elites, mate + gene, LANES) - x, share, x) if on_line else x


@inline
def inherit(search: SearchState, lineages: Lineages, first: int, last: int, on_line: bool) -> None:
    dimension, children, elites = search.dimension, search.batch.solutions, search.pool.rows
    for child in range(first, last):
        lineage = lineage_of(search, lineages, child)
        for i in range(0, dimension, LANES):  # the excess lands where the next child goes
            keep_rolled()
            store(children, child * dimension + i, inherited(elites, lineage, i, on_line))
