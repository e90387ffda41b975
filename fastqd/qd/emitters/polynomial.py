"""Deb's bounded polynomial mutation.

In each direction, his bounded step is the unbounded one, given that it stays within the bound. So an
unbounded step that does stay has the right distribution, and only those that overshoot need his formula.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.hooks.bits import trailing_zeros
from fastqd.kernels.jit import fields, inline, stage, u64
from fastqd.kernels.lanes import bitmask, fma, load, positions, store
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import exp2, log2
from fastqd.kernels.random import draws, units
from fastqd.kernels.variates import table_of
from fastqd.qd.emitters.bounds import bounds_at
from fastqd.qd.emitters.inheritance import pick_elites
from fastqd.qd.emitters.mutation import Mutation, Span, mutate, mutation_of, steps_of
from fastqd.qd.setup import LANES, WIDE
from fastqd.qd.state import PARENTS, REDRAWS, Context, SearchState, stream

_MASK_BITS = WIDE  # one for each gene of a span


class PolynomialState(NamedTuple):
    mutation: Mutation
    eta: float
    tally: Any  # how many `spans` are listed
    spans: Array  # those in which a step overshot: the first gene's place, above a bit for each such gene
    overshot: Array  # the places of those genes in the batch
    behind: Array  # for WIDE of them: the share of the range behind the gene
    bounded_steps: Array  # for the same


def state_of(context: Context, arrays: dict[str, Array], rate: float, eta: float) -> PolynomialState:
    mutation = mutation_of(arrays, rate, table_of(eta), context.search.shift)
    return PolynomialState(mutation, eta, fields(spans=0), **arrays)


@inline
def _step_unbounded(search: SearchState, own: PolynomialState, span: Span) -> None:
    (first, gene, step, chosen), children, outside = span, search.batch.solutions, 0
    for i in range(0, WIDE, LANES):
        low, high = bounds_at(search, gene + i)
        moved = load(children, first + i, LANES) + steps_of(own.mutation.steps, step, chosen, i) * (high - low)
        store(children, first + i, moved)
        outside |= bitmask((moved < low) | (moved > high)) << i
    own.spans[u64(own.tally.spans)] = (first << _MASK_BITS) | (outside & chosen)  # overwritten if none overshot
    own.tally.spans += (outside & chosen) != 0


@inline
def _list_overshot(own: PolynomialState) -> int:
    """Fill `overshot` from `spans`, and return its length."""
    count = 0
    for number in range(own.tally.spans):
        first, genes = own.spans[number] >> _MASK_BITS, own.spans[number] & ((1 << _MASK_BITS) - 1)
        while genes:
            own.overshot[u64(count)] = first + trailing_zeros(genes)
            genes, count = genes & (genes - 1), count + 1
    return count


@inline
def _origin(search: SearchState, own: PolynomialState, place: Any) -> tuple[float, bool, float, float]:
    """Of a gene that overshot: its value in its parent, whether it went down, and its bounds."""
    child, gene = place // u64(search.dimension), place % u64(search.dimension)
    low, high, parent = search.bounds[0, gene], search.bounds[1, gene], own.mutation.lineages.parents[child]
    return search.pool.rows[u64(parent), gene], search.batch.solutions[place] < low, low, high


@inline
def _step_by_formula(search: SearchState, own: PolynomialState, count: int) -> None:
    """Deb's formula for the genes that overshot: a step of 1 - (t + (1 - t) * b ** n) ** (1 / n) of the range.

    There t is uniform in [0, 1), b is the share of the range behind the gene, and n is eta + 1.
    """
    places, behind, steps, n, key = own.overshot, own.behind, own.bounded_steps, own.eta + 1.0, stream(search, REDRAWS)
    for first in range(0, count, WIDE):
        for i in range(min(WIDE, count - first)):
            x, downward, low, high = _origin(search, own, places[u64(first + i)])
            behind[i] = (high - x if downward else x - low) / (high - low)
        t, power = units(draws(key, first, positions(np.uint64, WIDE))), exp2(log2(load(behind, 0, WIDE)) * n)
        store(steps, 0, 1.0 - exp2(log2(fma(1.0 - t, power, t)) / n))
        for i in range(min(WIDE, count - first)):
            x, downward, low, high = _origin(search, own, places[u64(first + i)])
            moved = x + math.copysign(steps[i], 0.5 - downward) * (high - low)
            search.batch.solutions[places[u64(first + i)]] = min(max(moved, low), high)


@stage
def polynomial(search: SearchState, own: PolynomialState) -> int:
    if search.pool.filled[0]:
        pick_elites(search, PARENTS, own.mutation.lineages.parents)
        own.tally.spans = 0
        mutate(search, own, False, _step_unbounded)
        _step_by_formula(search, own, _list_overshot(own))
    return NEXT
