"""Stages that make a batch of children from the elites. They run flat over the batch's genes."""

import math
from typing import Any

import numpy as np

from fastqd.elites.choosing import choose_genes
from fastqd.elites.state import CHOICES, LINE, LINES, MATES, PARENTS, REDRAWS, START, STEPS, WIDE, Search, stream
from fastqd.kernels.jit import i64, inline, stage, u64
from fastqd.kernels.lanes import Vector, convert, fma, load, positions, rarely, store
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import clip, exp2, log2
from fastqd.kernels.random import draws, units
from fastqd.kernels.variates import BLOCK, fill_block, fill_variates
from fastqd.records import Array


@inline
def _wide(key: int, first: int) -> Vector:
    return draws(key, first, positions(np.uint64, WIDE))


@inline
def fill_normals(search: Search, target: Array, count: int, purpose: int) -> None:
    fill_variates(target, count, search.normal, stream(search, purpose), search.indices)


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
        fill_normals(search, search.children, genes, START)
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
def _pick_elites(search: Search, purpose: int, slots: Array) -> None:
    """Draw a slot for each child."""
    key, filled = stream(search, purpose), search.grid.filled[0]
    for i in range(0, search.now.count, WIDE):
        store(slots, i, convert(units(_wide(key, i)) * filled, np.int32))


@inline
def _copy_parents(search: Search) -> None:
    _pick_elites(search, PARENTS, search.places)
    dimension, stride = search.rules.dimension, search.elites.shape[1]
    for child in range(search.now.count):
        parent = i64(search.places[child]) * stride
        for i in range(0, dimension, LINE):  # the excess lands where the next child goes
            store(search.children, child * dimension + i, load(search.elites, parent + i, LINE))


@inline
def _choose(search: Search, rate: float) -> int:
    return choose_genes(search.chosen, search.now.count * search.rules.dimension, rate, stream(search, CHOICES))


@inline
def _range_of(bounds: Array, index: Any) -> tuple[float, float]:
    gene = index % u64(bounds.shape[1] - WIDE)
    return bounds[0, gene], bounds[1, gene]


@inline
def _step_within_bounds(search: Search, count: int, one_range: bool) -> int:
    """Take the steps that stay within bounds. Move the rest to the front, and return how many they are."""
    children, chosen, steps, left = search.children, search.chosen, search.terms, 0
    low, high = search.bounds[0, 0], search.bounds[1, 0]
    for i in range(count):
        index = chosen[i]
        low, high = (low, high) if one_range else _range_of(search.bounds, index)
        moved = children[index] + steps[i] * (high - low)
        if rarely((moved < low) | (moved > high)):
            search.indices[left], steps[left], left = index, steps[i], left + 1
        else:
            children[index] = moved
    return left


@inline
def _step_by_formula(search: Search, count: int) -> None:
    """Deb's formula for the first of `indices`, in the directions `terms`. `twice` is his 2u, or 2 - 2u going up."""
    children, indices, steps, order = search.children, search.indices, search.terms, search.rules.eta + 1.0
    shares, key = search.objectives, stream(search, REDRAWS)
    for first in range(0, count, WIDE):
        for i in range(min(WIDE, count - first)):
            x, (low, high) = children[indices[first + i]], _range_of(search.bounds, u64(indices[first + i]))
            shares[i] = (high - x if steps[first + i] < 0 else x - low) / (high - low)
        twice, behind = units(_wide(key, first)), exp2(log2(load(shares, 0, WIDE)) * order)
        store(shares, 0, 1.0 - exp2(log2(fma(1.0 - twice, behind, twice)) / order))
        for i in range(min(WIDE, count - first)):
            x, (low, high) = children[indices[first + i]], _range_of(search.bounds, u64(indices[first + i]))
            moved = x + math.copysign(shares[i], steps[first + i]) * (high - low)
            children[indices[first + i]] = min(max(moved, low), high)


@stage
def polynomial(search: Search) -> int:
    """Deb's bounded polynomial mutation.

    In each direction, his bounded step is the unbounded one, given that it stays within the bound. So an
    unbounded step that does stay has the right distribution, and only the others need his formula.
    """
    if search.grid.filled[0]:
        _copy_parents(search)
        count = _choose(search, search.rules.mutation_rate)
        fill_variates(search.terms, count, search.peaked, stream(search, STEPS), search.indices)
        _step_by_formula(search, _step_within_bounds(search, count, search.rules.one_range))
    return NEXT


@inline
def _add_noise(search: Search, rate: float) -> None:
    children, steps, sigma, key = search.children, search.terms, search.rules.sigma, stream(search, STEPS)
    count = _choose(search, rate)
    for first in range(0, count, BLOCK):
        size, chosen = min(BLOCK, count - first), search.chosen[first:]
        fill_block(steps, first, size, search.normal, key, search.indices)
        if rate == 1.0:
            for i in range(0, size, WIDE):
                store(children, first + i, load(children, first + i, WIDE) + load(steps, i, WIDE) * sigma)
        else:
            for i in range(size):
                children[chosen[i]] += steps[i] * sigma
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
    fill_normals(search, search.objectives, search.now.count, LINES)
    parents, mates = search.places, search.indices.view(np.int32)
    _pick_elites(search, PARENTS, parents)
    _pick_elites(search, MATES, mates)
    children, dimension, stride = search.children, search.rules.dimension, search.elites.shape[1]
    for child in range(search.now.count):
        parent, mate = i64(parents[child]) * stride, i64(mates[child]) * stride
        share = search.objectives[child] * search.rules.line_sigma
        for i in range(0, dimension, LINE):  # the excess lands where the next child goes
            x = load(search.elites, parent + i, LINE)
            store(children, child * dimension + i, fma(load(search.elites, mate + i, LINE) - x, share, x))
    _add_noise(search, 1.0)
    return NEXT


@stage
def parents_and_mates(search: Search) -> int:
    """For a user's variation: a parent in each child's place, and another elite's slot in `places`."""
    if search.grid.filled[0]:
        _copy_parents(search)
        _pick_elites(search, MATES, search.places)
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
