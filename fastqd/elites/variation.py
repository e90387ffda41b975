"""Stages that make a batch of children from the elites. They run flat over the batch's genes."""

import math
from typing import Any

import numpy as np

from fastqd.elites.choosing import choose_genes
from fastqd.elites.state import CHOICES, LINE, LINES, MATES, PARENTS, REDRAWS, START, STEPS, WIDE, Search, stream
from fastqd.kernels.jit import i64, inline, stage, u64
from fastqd.kernels.lanes import Vector, convert, fma, load, positions, prefetch, rarely, store
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import clip, exp2, log2
from fastqd.kernels.random import draws, units
from fastqd.kernels.variates import BLOCK, draw_chances, fill_block, fill_variates, variates
from fastqd.records import Array

Lineage = tuple[int, int, float]  # where a child's parent and mate begin in `elites`, and its step between them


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
def _lineage(search: Search, child: int) -> Lineage:
    stride, at = search.elites.shape[1], u64(child)
    share = search.objectives[at] * search.rules.line_sigma
    return i64(search.parents[at]) * stride, i64(search.mates[at]) * stride, share


@inline
def _inherited(elites: Array, lineage: Lineage, gene: int, on_line: bool) -> Vector:
    """Some of a child's genes before they mutate: its parent's, or `on_line` a step from there toward its mate."""
    parent, mate, share = lineage
    x = load(elites, parent + gene, LINE)
    return fma(load(elites, mate + gene, LINE) - x, share, x) if on_line else x


@inline
def _inherit(search: Search, on_line: bool) -> None:
    dimension = search.rules.dimension
    for child in range(search.now.count):
        lineage = _lineage(search, child)
        for i in range(0, dimension, LINE):  # the excess lands where the next child goes
            store(search.children, child * dimension + i, _inherited(search.elites, lineage, i, on_line))


@inline
def _copy_parents(search: Search) -> None:
    _pick_elites(search, PARENTS, search.parents)
    _inherit(search, False)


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
    children, steps, pieces, sigma = search.children, search.terms, search.indices, search.rules.sigma
    count, key = _choose(search, rate), stream(search, STEPS)
    for first in range(0, count, BLOCK):
        size, chosen = min(BLOCK, count - first), search.chosen[first:]
        fill_block(steps, first, size, search.normal, key, pieces)
        if rate == 1.0:
            for i in range(0, size, WIDE):
                store(children, first + i, load(children, first + i, WIDE) + load(steps, i, WIDE) * sigma)
        else:
            for i in range(size):
                children[chosen[i]] += steps[i] * sigma


@inline
def _inherit_with_noise(search: Search, on_line: bool) -> None:
    """`_inherit` and `_add_noise` to every gene in one pass, so that the next elites arrive while it computes."""
    children, elites, chances, pieces = search.children, search.elites, search.terms, search.indices
    dimension, count, sigma, key = search.rules.dimension, search.now.count, search.rules.sigma, stream(search, STEPS)
    together = 2 * max(1, BLOCK // 2 // dimension)
    for first in range(0, count, together):
        last = min(first + together, count)
        draw_chances(chances, pieces, key, first * dimension, (last - first) * dimension + LINE)
        for child in range(first, last):
            lineage, (next_parent, next_mate, _) = _lineage(search, child), _lineage(search, child + 1)
            for i in range(0, dimension, LINE):
                prefetch(elites, next_parent + i)
                if on_line:
                    prefetch(elites, next_mate + i)
                noise = variates(chances, pieces, search.normal, (child - first) * dimension + i)
                store(children, child * dimension + i, _inherited(elites, lineage, i, on_line) + noise * sigma)


@inline
def _gaussian_children(search: Search, rate: float, on_line: bool) -> None:
    _pick_elites(search, PARENTS, search.parents)
    if rate == 1.0 and search.rules.dimension >= WIDE:  # short rows would waste lanes
        _inherit_with_noise(search, on_line)
    else:
        _inherit(search, on_line)
        _add_noise(search, rate)
    clip_children(search)


@stage
def gaussian(search: Search) -> int:
    if search.grid.filled[0]:
        _gaussian_children(search, search.rules.mutation_rate, False)
    return NEXT


@stage
def iso_line(search: Search) -> int:
    """Vassiliades and Mouret's: a step along the line to another elite, plus Gaussian noise."""
    if search.grid.filled[0]:
        fill_normals(search, search.objectives, search.now.count, LINES)
        _pick_elites(search, MATES, search.mates)
        _gaussian_children(search, 1.0, True)
    return NEXT


@stage
def parents_and_mates(search: Search) -> int:
    """For a user's variation: a parent in each child's place, and another elite's slot in `mates`."""
    if search.grid.filled[0]:
        _copy_parents(search)
        _pick_elites(search, MATES, search.mates)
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
