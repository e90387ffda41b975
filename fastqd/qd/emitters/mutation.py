"""Choosing the genes that mutate, and dealing a random step to each, without a branch for any one gene."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import i64, inline, u64
from fastqd.kernels.lanes import Vector, joined, load, ones, positions, where
from fastqd.kernels.random import draw
from fastqd.kernels.variates import fill_block
from fastqd.qd.emitters.bounds import next_gene
from fastqd.qd.emitters.inheritance import Lineages, inherit
from fastqd.qd.setup import LANES, ROUND, WIDE
from fastqd.qd.state import CHOICES, STEPS, SearchState, stream

# WIDE genes: where they begin in the batch and in `bounds`, where their steps begin, and a bit for each that mutates.
Span = tuple[int, int, int, int]


class Mutation(NamedTuple):
    rate: float
    table: Array  # of the steps' distribution
    shift: int  # as the search's own, but 0 only if the genes' steps are alike too
    lineages: Lineages
    steps: Array  # of a round's genes that mutate, in order
    chosen: Array  # a bit for each gene of a round: whether it mutates


def mutation_of(arrays: dict[str, Array], rate: float, table: Array, shift: int, line_sigma: float = 0.0) -> Mutation:
    """It takes its own out of `arrays`."""
    lineages = Lineages(arrays.pop("parents"), arrays.pop("mates"), arrays.pop("line_steps"), line_sigma)
    return Mutation(rate, table, shift, lineages, arrays.pop("steps"), arrays.pop("chosen"))


@inline
def _coins(key: int, first: int, threshold: Any) -> Any:
    """A word whose bit i says whether the i-th of 64 random numbers is below the threshold.

    Each draw from `first` on gives one more binary digit of all 64 numbers. A number is settled
    at the first digit in which it differs from the threshold.
    """
    lower, unsettled = 0, -1
    while threshold and unsettled:
        digits, digit = draw(key, first), i64(threshold) >> 63
        lower |= unsettled & digit & ~digits
        unsettled &= ~(digits ^ digit)
        first, threshold = first + 1, threshold << u64(1)
    return lower


@inline
def choose_genes(words: Array, first: int, genes: int, rate: float, key: int) -> int:
    """Begin `words` with a bit for each of `genes` genes from `first` on, and return how many of them mutate."""
    count, threshold = 0, u64(rate * 2.0**64)
    for i in range(0, genes, 64):
        coins = -1 if rate == 1.0 else _coins(key, first + i, threshold)
        words[u64(i >> 6)] = coins = coins & i64(u64(-1) >> u64(max(0, i + 64 - genes)))
        count += ones(coins)
    return count


@inline
def _pair(steps: Array, first: int, chosen: int, gene: int) -> Vector:
    """The last step that is dealt as far as this gene, and the next: its own and its neighbour's, if they mutate."""
    return load(steps, first + ones(chosen & ((2 << gene) - 1)) - 1, 2)


@inline
def steps_of(steps: Array, first: int, chosen: int, gene: int) -> Vector:
    """Deal the steps from `first` on to the genes with a bit in `chosen`. Return what eight from `gene` on get."""
    low = joined(_pair(steps, first, chosen, gene), _pair(steps, first, chosen, gene + 2))
    high = joined(_pair(steps, first, chosen, gene + 4), _pair(steps, first, chosen, gene + 6))
    return where(((chosen >> gene) & (1 << positions(np.int64, LANES))) == 0, 0.0, joined(low, high))


@inline
def mutate(search: SearchState, own: Any, on_line: bool, move: Callable[[SearchState, Any, Span], None]) -> None:
    """Let the children inherit, then `move` each span in which some gene mutates. `own` has a `mutation`."""
    mutation, dimension = own.mutation, search.dimension
    steps, words, rate, table = mutation.steps, mutation.chosen, mutation.rate, mutation.table
    genes, choices, key = search.progress.count * dimension, stream(search, CHOICES), stream(search, STEPS)
    used = gene = 0
    for first in range(0, genes, ROUND):
        size, odd = min(ROUND, genes - first), used & 1
        inherit(search, mutation.lineages, -(-first // dimension), -(-(first + size) // dimension), on_line)
        count = choose_genes(words.view(np.int64), first, size, rate, choices)
        fill_block(steps[LANES:], used - odd, count + odd, table, key, search.pieces)  # `_pair` reads one before
        step, used = LANES + odd, used + count
        for i in range(0, size, WIDE):
            chosen = i64(words[u64(i // WIDE)])
            if chosen:
                move(search, own, (first + i, gene, step, chosen))
            step, gene = step + ones(chosen), next_gene(search, gene, mutation.shift)
