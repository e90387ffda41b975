"""Stages that pick a parent for each child of the coming generation."""

from typing import Any

import numpy as np

from fastqd.ant.state import Run, first_row
from fastqd.core.records import Array
from fastqd.kernels.jit import i64, inline, stage, u64
from fastqd.kernels.lanes import pick
from fastqd.kernels.loop import NEXT
from fastqd.kernels.random import below, draw, unit

# The streams of one generation.
PARENTS, CHILDREN, ARCHIVING = range(3)

TOP_GROUP = 320.0  # Koza's: the top group holds 320 / population of the adjusted fitness
TOP_WEIGHT, REST_WEIGHT = 0.8, 0.2


@inline
def stream(rules: Any, generation: int, purpose: int) -> Any:
    return draw(draw(rules.key, generation), purpose)


@inline
def _shortfalls(scored: Array, pellets: int, shortfalls: Array) -> None:
    """How far each score is below the most food. A user's score that exceeds that takes its place."""
    top = float(pellets)
    for i in range(len(scored)):
        top = max(top, scored[i].score)
    for i in range(len(scored)):
        shortfalls[i] = top - scored[i].score


@inline
def _worst_first(shortfalls: Array, whole: Array) -> None:
    """Begin `whole` with the stable order by falling shortfall.

    Floats that are not negative sort like their bits. This radix sort skips the bytes in which all
    agree, which for whole scores leaves two or three.
    """
    count, keys = len(shortfalls), shortfalls.view(np.int64)
    order, spare, starts = whole[:count], whole[count : 2 * count], whole[2 * count : 2 * count + 256]
    varying = 0
    for i in range(count):
        order[i] = i
        varying |= keys[i] ^ keys[0]
    shift = 0
    while varying >> shift:
        while not (varying >> shift) & 1:
            shift += 1
        for digit in range(256):
            starts[digit] = 0
        for i in range(count):
            starts[(keys[i] >> shift) & 255] += 1
        position = 0
        for digit in range(255, -1, -1):
            starts[digit], position = position, position + starts[digit]
        for i in range(count):
            digit = (keys[u64(order[i])] >> shift) & 255
            spare[u64(starts[digit])] = order[i]
            starts[digit] += 1
        order, spare, shift = spare, order, min(shift + 8, 63)
    for i in range(count):
        whole[i] = order[i]


@inline
def _spin(wheel: Array, bits: int) -> int:
    """The first index whose cumulative weight exceeds a random share of the total."""
    target, low, count = unit(bits) * wheel[len(wheel) - 1], 0, len(wheel)
    while count > 1:
        half = count >> 1
        low = pick(wheel[u64(low + half - 1)] <= target, low + half, low)
        count -= half
    return low


@inline
def _roulette(run: Run, share: float, top_weight: float, rest_weight: float) -> int:
    """Spin one wheel of adjusted fitness, on which the best `share` of it has another weight."""
    rules, generation = run.rules, run.now.generation
    if generation == 0:
        return NEXT
    count, first = rules.population, first_row(rules, generation - 1)
    shortfalls, wheel = run.real[:count], run.real[count:]
    _shortfalls(run.individuals[first : first + count], rules.pellets, shortfalls)
    _worst_first(shortfalls, run.whole)
    order, total = run.whole, 0.0
    for i in range(count):
        wheel[i] = 1.0 / (1.0 + shortfalls[u64(order[i])])
        total += wheel[i]
    cutoff, before, weight = (1.0 - share) * total, 0.0, 0.0
    for i in range(count):
        adjusted = wheel[i]
        weight += adjusted * (top_weight if before >= cutoff else rest_weight)
        before += adjusted
        wheel[i] = weight
    key = stream(rules, generation, PARENTS)
    for child in range(count + 1):
        run.parents[child] = first + order[u64(_spin(wheel, draw(key, child)))]
    return NEXT


@stage
def over_selection(run: Run) -> int:
    """lil-gp's `fitness_overselect`."""
    share = TOP_GROUP / run.rules.population
    return _roulette(run, share if share <= 1.0 else 0.32, TOP_WEIGHT, REST_WEIGHT)


@stage
def proportionate(run: Run) -> int:
    return _roulette(run, 1.0, 1.0, 1.0)


@stage
def tournament(run: Run) -> int:
    rules, generation, individuals = run.rules, run.now.generation, run.individuals
    count, first, size = rules.population, first_row(rules, generation - 1), rules.tournament_size
    key = stream(rules, generation, PARENTS)
    for child in range(count + 1 if generation else 0):
        winner = first + below(draw(key, child * size), count)
        for i in range(1, size):
            rival = first + below(draw(key, child * size + i), count)
            winner = pick(individuals[u64(rival)].score > individuals[u64(winner)].score, rival, winner)
        run.parents[child] = winner
    return NEXT


@stage
def any_elite(run: Run) -> int:
    rules = run.rules
    key = stream(rules, run.now.generation, PARENTS)
    for child in range(rules.population + 1):
        run.parents[child] = 2 * rules.population + below(draw(key, child), i64(run.grid.filled[0]))
    return NEXT


SELECTIONS = {"over-selection": over_selection, "tournament": tournament, "proportionate": proportionate}
