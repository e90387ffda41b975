"""Deb's bounded polynomial mutation.

In each direction, his bounded step is the unbounded one, given that it stays within the bound. So an
unbounded step that does stay has the right distribution, and only the others, the strays, need his formula.
"""

import math
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from fastqd.kernels.jit import inline, u64
from fastqd.kernels.lanes import bitmask, fma, load, positions, store
from fastqd.kernels.maths import exp2, log2
from fastqd.kernels.random import draws, units
from fastqd.qd.bounds import bounds_at
from fastqd.qd.mutation import Span, dealt, mutate
from fastqd.qd.state import LINE, REDRAWS, WIDE, Search, stream

_MASK_BITS = WIDE  # one for each gene of a span


@inline
def _step_unbounded(search: Search, span: Span) -> None:
    (first, gene, step, chosen), outside = span, 0
    for i in range(0, WIDE, LINE):
        low, high = bounds_at(search, gene + i)
        moved = load(search.children, first + i, LINE) + dealt(search.terms, step, chosen, i) * (high - low)
        store(search.children, first + i, moved)
        outside |= bitmask((moved < low) | (moved > high)) << i
    search.strays[u64(search.now.strays)] = (first << _MASK_BITS) | (outside & chosen)  # overwritten if there are none
    search.now.strays += (outside & chosen) != 0


@inline
def _list_strays(search: Search) -> int:
    """Begin `indices` with the strays' places in `children`, and return how many they are."""
    count = 0
    for number in range(search.now.strays):
        first, genes = search.strays[number] >> _MASK_BITS, search.strays[number] & ((1 << _MASK_BITS) - 1)
        while genes:
            search.indices[u64(count)] = first + trailing_zeros(genes)
            genes, count = genes & (genes - 1), count + 1
    return count


@inline
def _stray(search: Search, index: Any) -> tuple[float, bool, float, float]:
    """A stray gene's value in its parent, whether it went down, and its bounds."""
    child, gene = index // u64(search.rules.dimension), index % u64(search.rules.dimension)
    low, high = search.bounds[0, gene], search.bounds[1, gene]
    return search.elites[u64(search.parents[child]), gene], search.children[index] < low, low, high


@inline
def _step_by_formula(search: Search, count: int) -> None:
    """Deb's formula for the first of `indices`: a step of 1 - (t + (1 - t) * b ** n) ** (1 / n) of the range.

    There t is uniform in [0, 1), b is the share of the range behind the gene, and n is eta + 1.
    """
    indices, n, key = search.indices, search.rules.eta + 1.0, stream(search, REDRAWS)
    behind, steps = search.terms[:WIDE], search.terms[WIDE:]
    for first in range(0, count, WIDE):
        for i in range(min(WIDE, count - first)):
            x, downward, low, high = _stray(search, indices[u64(first + i)])
            behind[i] = (high - x if downward else x - low) / (high - low)
        t, power = units(draws(key, first, positions(np.uint64, WIDE))), exp2(log2(load(behind, 0, WIDE)) * n)
        store(steps, 0, 1.0 - exp2(log2(fma(1.0 - t, power, t)) / n))
        for i in range(min(WIDE, count - first)):
            x, downward, low, high = _stray(search, indices[u64(first + i)])
            moved = x + math.copysign(steps[i], 0.5 - downward) * (high - low)
            search.children[indices[u64(first + i)]] = min(max(moved, low), high)


@inline
def polynomial_children(search: Search) -> None:
    search.now.strays = 0
    mutate(search, search.rules.mutation_rate, False, search.peaked, _step_unbounded)
    _step_by_formula(search, _list_strays(search))
