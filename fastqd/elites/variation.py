"""Stages that make a batch of children from the elites.

They run flat over the batch's genes, WIDE at a time, whatever the dimension. Gene `i` of the batch
takes draw `i` of a stream.
"""

from typing import Any

import numpy as np

from fastqd.elites.state import CHOICES, LINE, LINES, MATES, PARENTS, START, STEPS, WIDE, Search, stream
from fastqd.kernels.jit import i64, inline, stage, u64
from fastqd.kernels.lanes import Vector, convert, fma, load, positions, store, where
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import clip, normals, power
from fastqd.kernels.random import draws, units
from fastqd.records import Array

PAIRS = WIDE // 2  # Box and Muller's pair j of a span gives its genes j and PAIRS + j


@inline
def _wide(key: int, first: int) -> Vector:
    return draws(key, first, positions(np.uint64, WIDE))


@inline
def _normal_pairs(key: int, first: int) -> tuple[Vector, Vector]:
    """The standard normals `first` to `first + WIDE` of a stream, in two halves."""
    offsets = positions(np.uint64, PAIRS)
    return normals(draws(key, first, offsets), draws(key, first + PAIRS, offsets))


@inline
def fill_normals(target: Array, count: int, key: int) -> None:
    for i in range(0, count, WIDE):
        first, second = _normal_pairs(key, i)
        store(target, i, first)
        store(target, i + PAIRS, second)


@inline
def _bounds_at(bounds: Array, gene: int) -> tuple[Vector, Vector]:
    return load(bounds, gene, WIDE), load(bounds, bounds.shape[1] + gene, WIDE)


@inline
def _next_gene(gene: int, shift: int, dimension: int) -> int:
    """Which gene begins the next span, where `shift` is WIDE modulo the dimension."""
    return gene + shift - dimension * (gene + shift >= dimension)


@inline
def clip_children(search: Search) -> None:
    dimension, gene, children = search.rules.dimension, 0, search.children
    for i in range(0, search.now.count * dimension * search.rules.clips, WIDE):
        low, high = _bounds_at(search.bounds, gene)
        store(children, i, clip(load(children, i, WIDE), low, high))
        gene = _next_gene(gene, WIDE % dimension, dimension)


@inline
def fill_uniform(target: Array, count: int, key: int, bounds: Array) -> None:
    dimension, gene = bounds.shape[1] - WIDE, 0
    for i in range(0, count, WIDE):
        low, high = _bounds_at(bounds, gene)
        store(target, i, low + units(_wide(key, i)) * (high - low))
        gene = _next_gene(gene, WIDE % dimension, dimension)


@inline
def _sample(search: Search) -> None:
    genes = search.now.count * search.rules.dimension
    if search.rules.uniform:
        fill_uniform(search.children, genes, stream(search, START), search.bounds)
    else:
        fill_normals(search.children, genes, stream(search, START))
        clip_children(search)


@stage
def random(search: Search) -> int:
    _sample(search)
    return NEXT


@stage
def first_solutions(search: Search) -> int:
    """While there are no elites, a batch is random, and the variations leave it alone."""
    if search.grid.filled[0] == 0:
        _sample(search)
    return NEXT


@inline
def pick_elites(search: Search, purpose: int) -> None:
    """Draw a slot for each child into `places`."""
    key, filled = stream(search, purpose), search.grid.filled[0]
    for i in range(0, search.now.count, WIDE):
        store(search.places, i, convert(units(_wide(key, i)) * filled, np.int32))


@inline
def _copy_parents(search: Search) -> None:
    pick_elites(search, PARENTS)
    dimension, stride = search.rules.dimension, search.elites.shape[1]
    for child in range(search.now.count):
        parent = i64(search.places[child]) * stride
        for i in range(0, dimension, LINE):  # the excess lands where the next child goes
            store(search.children, child * dimension + i, load(search.elites, parent + i, LINE))


@stage
def polynomial(search: Search) -> int:
    """Deb's bounded polynomial mutation."""
    if search.grid.filled[0] == 0:
        return NEXT
    _copy_parents(search)
    rules, children, key, gene = search.rules, search.children, stream(search, STEPS), 0
    dimension, rate, order = rules.dimension, rules.mutation_rate, rules.eta + 1.0
    for i in range(0, search.now.count * dimension, WIDE):
        x, chance = load(children, i, WIDE), units(_wide(key, i))
        low, high = _bounds_at(search.bounds, gene)
        twice = chance * (2.0 / rate)  # 2u: given that the gene mutates, `chance` is uniform below the rate
        down = twice < 1.0
        twice = where(down, twice, 2.0 - twice)
        width = high - low
        behind = power(where(down, high - x, x - low) / width, order)
        step = (1.0 - power(fma(1.0 - twice, behind, twice), 1.0 / order)) * width
        store(children, i, where(chance < rate, clip(where(down, x - step, x + step), low, high), x))
        gene = _next_gene(gene, WIDE % dimension, dimension)
    return NEXT


@inline
def _add_noise(search: Search, rate: float) -> None:
    children, sigma = search.children, search.rules.sigma
    key, choices, threshold = stream(search, STEPS), stream(search, CHOICES), u64(rate * 2.0**32)
    for i in range(0, search.now.count * search.rules.dimension, WIDE):
        first, second = _normal_pairs(key, i)
        if rate < 1.0:
            bits = draws(choices, i, positions(np.uint64, PAIRS))
            first = where(bits >> 32 < threshold, first, 0.0)
            second = where(bits & 0xFFFFFFFF < threshold, second, 0.0)
        store(children, i, fma(first, sigma, load(children, i, PAIRS)))
        store(children, i + PAIRS, fma(second, sigma, load(children, i + PAIRS, PAIRS)))
    clip_children(search)


@stage
def gaussian(search: Search) -> int:
    if search.grid.filled[0]:
        _copy_parents(search)
        _add_noise(search, search.rules.mutation_rate)
    return NEXT


@stage
def iso_line(search: Search) -> int:
    """Vassiliades and Mouret's: a step along the line to another elite, plus Gaussian noise."""
    if search.grid.filled[0] == 0:
        return NEXT
    _copy_parents(search)
    pick_elites(search, MATES)
    fill_normals(search.objectives, search.now.count, stream(search, LINES))
    children, dimension, stride = search.children, search.rules.dimension, search.elites.shape[1]
    for child in range(search.now.count):
        mate, share = i64(search.places[child]) * stride, search.objectives[child] * search.rules.line_sigma
        for i in range(0, dimension, LINE):
            x = load(children, child * dimension + i, LINE)
            moved = fma(load(search.elites, mate + i, LINE) - x, share, x)
            store(children, child * dimension + i, where(positions(np.int64, LINE) < dimension - i, moved, x))
    _add_noise(search, 1.0)
    return NEXT


@stage
def parents_and_mates(search: Search) -> int:
    """For a user's variation: a parent in each child's place, and another elite's slot in `places`."""
    if search.grid.filled[0]:
        _copy_parents(search)
        pick_elites(search, MATES)
    return NEXT


@stage
def keep_in_bounds(search: Search) -> int:
    clip_children(search)
    return NEXT


VARIATIONS: dict[str, list[Any]] = {
    "polynomial": [first_solutions, polynomial],
    "gaussian": [first_solutions, gaussian],
    "iso-line": [first_solutions, iso_line],
    "random": [random],
}
