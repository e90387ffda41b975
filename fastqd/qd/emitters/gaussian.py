"""Gaussian mutation, of a parent or of a point on the line from it to a mate."""

from typing import NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import inline, stage
from fastqd.kernels.lanes import load, prefetch, store
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import clip
from fastqd.kernels.variates import BLOCK, draw_chances, variates
from fastqd.qd.emitters.bounds import bounds_at, clip_children
from fastqd.qd.emitters.inheritance import inherited, lineage_of, pick_elites
from fastqd.qd.emitters.mutation import Mutation, Span, mutate, mutation_of, steps_of
from fastqd.qd.setup import LANES, WIDE
from fastqd.qd.state import LINES, MATES, PARENTS, STEPS, Context, SearchState, fill_normals, repeated, stream


class GaussianState(NamedTuple):
    mutation: Mutation
    sigmas: Array  # by gene, repeated
    chances: Array  # scratch for `kernels.variates`


def state_of(
    context: Context, arrays: dict[str, Array], sigmas: Array, rate: float, line_sigma: float
) -> GaussianState:
    (sigmas,), shift = repeated(context.setup, sigmas[np.newaxis])
    mutation = mutation_of(arrays, rate, context.search.normal, shift or context.search.shift, line_sigma)
    return GaussianState(mutation, sigmas, **arrays)


@inline
def _add_noise(search: SearchState, own: GaussianState, span: Span) -> None:
    (first, gene, step, chosen), clips = span, search.clips
    for i in range(0, WIDE, LANES):
        sigma = load(own.sigmas, gene + i, LANES)
        moved = load(search.batch.solutions, first + i, LANES) + steps_of(own.mutation.steps, step, chosen, i) * sigma
        store(search.batch.solutions, first + i, clip(moved, *bounds_at(search, gene + i)) if clips else moved)


@inline
def _inherit_with_noise(search: SearchState, own: GaussianState, on_line: bool) -> None:
    """When every gene mutates, one pass does it all, and the next elites arrive while it computes."""
    children, elites, chances, pieces = search.batch.solutions, search.pool.rows, own.chances, search.pieces
    dimension, count, key = search.dimension, search.progress.count, stream(search, STEPS)
    together = 2 * max(1, BLOCK // 2 // dimension)
    for first in range(0, count, together):
        last = min(first + together, count)
        draw_chances(chances, pieces, key, first * dimension, (last - first) * dimension + LANES)
        for child in range(first, last):
            lineage = lineage_of(search, own.mutation.lineages, child)
            next_parent, next_mate, _ = lineage_of(search, own.mutation.lineages, child + 1)
            for i in range(0, dimension, LANES):
                prefetch(elites, next_parent + i)
                if on_line:
                    prefetch(elites, next_mate + i)
                noise = variates(chances, pieces, search.normal, (child - first) * dimension + i)
                sigma = load(own.sigmas, i, LANES)
                store(children, child * dimension + i, inherited(elites, lineage, i, on_line) + noise * sigma)


@inline
def _make_children(search: SearchState, own: GaussianState, on_line: bool) -> None:
    if own.mutation.rate == 1.0 and search.dimension >= WIDE:  # short rows would waste lanes
        _inherit_with_noise(search, own, on_line)
        clip_children(search)
    else:
        mutate(search, own, on_line, _add_noise)


@stage
def gaussian(search: SearchState, own: GaussianState) -> int:
    if search.pool.filled[0]:
        pick_elites(search, PARENTS, own.mutation.lineages.parents)
        _make_children(search, own, False)
    return NEXT


@stage
def iso_line(search: SearchState, own: GaussianState) -> int:
    if search.pool.filled[0]:
        lineages = own.mutation.lineages
        pick_elites(search, PARENTS, lineages.parents)
        pick_elites(search, MATES, lineages.mates)
        fill_normals(search, lineages.line_steps, search.progress.count, LINES)
        _make_children(search, own, True)
    return NEXT
