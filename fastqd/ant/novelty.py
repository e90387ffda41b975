"""Stages that give each fresh individual its novelty, and offer its behavior to an archive.

The algorithms' numbers are Doucette and Heywood's.
"""

from typing import Any

from numba.cpython.unsafe.numbers import trailing_zeros

from fastqd.ant.archive import FAR, Archive, clear, least_of, measure, nearest, put, read_member, shelve
from fastqd.ant.selection import ARCHIVING, stream
from fastqd.ant.state import MEMBERS, Run, first_row
from fastqd.ant.walking import LINE
from fastqd.core.records import Array
from fastqd.kernels.jit import inline, stage, u64
from fastqd.kernels.lanes import bitmask, least, load, store, where
from fastqd.kernels.loop import AGAIN, FULL, NEXT
from fastqd.kernels.random import draw, unit

COMPARISONS_AT_ONCE = 1 << 26  # after this many, a stage pauses so that a run can be stopped


@inline
def _least(values: Array, count: int) -> int:
    best = FAR
    for i in range(0, count, LINE):
        best = min(best, least_of(load(values, i, LINE), min(count - i, LINE)))
    return best


@inline
def _first(values: Array, start: int, count: int, wanted: int) -> int:
    """The first index from `start` on that has this value; `count` or more if none below `count` has."""
    for i in range(start // LINE * LINE, count, LINE):
        found = bitmask(load(values, i, LINE) == wanted) & -1 << max(0, start - i)
        if found != 0:
            return int(i + trailing_zeros(found))
    return count


@inline
def _gap(archive: Archive, member: int) -> int:
    """The least of the measured distances, leaving out that to `member`."""
    archive.distances[member] = -1  # the most that it can hold
    return _least(archive.distances, archive.tally.members)


@inline
def _measure_member(archive: Archive, member: int, scratch: Array) -> None:
    measure(archive, scratch, 0, read_member(archive, member, scratch))


@inline
def _admit(archive: Archive, gaps: Array, slot: int, pellets: Array, behavior: Any, scratch: Array) -> int:
    """Algorithm 3: put a behavior in a slot, and return the distance of the closest pair afterwards.

    Only the members whose nearest neighbour left need to look for another. A gap of 0 marks them.
    """
    if slot < archive.tally.members:
        _measure_member(archive, slot, scratch)
        for i in range(0, archive.tally.members, LINE):
            gap = load(gaps, i, LINE)
            store(gaps, i, where(load(archive.distances, i, LINE) == gap, 0, gap))
    put(archive, slot, pellets, behavior.start, behavior.food)
    measure(archive, pellets, behavior.start, behavior.food)
    members = archive.tally.members
    for i in range(0, members, LINE):
        gap, distance = load(gaps, i, LINE), load(archive.distances, i, LINE)
        store(gaps, i, where(distance < gap, distance, gap))
    gaps[slot] = _gap(archive, slot)
    other = _first(gaps, 0, members, 0)
    while other < members:
        _measure_member(archive, other, scratch)
        gaps[other] = _gap(archive, other)
        other = _first(gaps, other + 1, members, 0)
    return _least(gaps, members)


@inline
def _rows(run: Run, comparisons: int) -> Any:
    """The rows to take now, if each may need this many comparisons."""
    return range(run.now.row, min(run.rules.population, run.now.row + 1 + COMPARISONS_AT_ONCE // (comparisons + 1)))


@inline
def _move_on(now: Any, row: int, population: int) -> int:
    now.row = row % population
    return AGAIN if row < population else NEXT


@stage
def fixed_archive(run: Run) -> int:
    """Algorithm 1. A new behavior fills a free place, or else replaces one of the closest pair if it is more novel."""
    rules, now, archive, pellets = run.rules, run.now, run.archive, run.behaviors.pellets
    population, tally = run.individuals[first_row(rules, now.generation) :], archive.tally
    row = 0
    for row in _rows(run, 16 * rules.archive_size):
        individual = population[row]
        if not individual.fresh:
            continue
        behavior = run.behaviors.table[u64(individual.behavior)]
        if behavior.insertions != tally.insertions:
            behavior.nearest = nearest(archive, 0, FAR, pellets, behavior.start, behavior.food)
            behavior.insertions = tally.insertions
        individual.novelty = behavior.nearest
        if behavior.nearest > (0 if tally.members < rules.archive_size else now.closest):
            slot = tally.members
            if slot == rules.archive_size:
                slot = _first(run.gaps, 0, slot, now.closest)
            now.closest = _admit(archive, run.gaps, slot, pellets, behavior, run.walkers.trace)
    return _move_on(now, row + 1, rules.population)


@stage
def infinite_archive(run: Run) -> int:
    """Algorithm 4. A behavior seen before is compared only with the members added since."""
    rules, now, archive, pellets = run.rules, run.now, run.archive, run.behaviors.pellets
    population, tally = run.individuals[first_row(rules, now.generation) :], archive.tally
    row = 0
    for row in _rows(run, len(archive.lengths)):
        individual = population[row]
        if not individual.fresh:
            continue
        if tally.blocks == len(archive.blocks):
            now.row, now.lacking = row, MEMBERS
            return FULL
        behavior = run.behaviors.table[u64(individual.behavior)]
        known = behavior.nearest if behavior.insertions else FAR
        if behavior.insertions != tally.members and known > 0:
            behavior.nearest = nearest(archive, behavior.insertions, known, pellets, behavior.start, behavior.food)
            behavior.insertions = tally.members
        individual.novelty = behavior.nearest
        if behavior.nearest > rules.min_distance or tally.members == 0:
            shelve(archive, pellets, behavior.start, behavior.food)
            behavior.nearest, behavior.insertions = 0, tally.members
    return _move_on(now, row + 1, rules.population)


@stage
def gather_peers(run: Run) -> int:
    """Put the population's distinct behaviors in `peers`.

    By peer, `whole` counts the individuals that have it, and `real` is its sparseness once that is known.
    This method keeps no distances, so a behavior's `nearest` is its peer, as of the stamp in `insertions`.
    """
    rules, peers, stamp = run.rules, run.peers, run.now.generation + 1
    population = run.individuals[first_row(rules, run.now.generation) :]
    clear(peers)
    for row in range(rules.population):
        behavior = run.behaviors.table[u64(population[row].behavior)]
        if behavior.insertions != stamp:
            behavior.insertions, behavior.nearest = stamp, peers.tally.members
            run.whole[behavior.nearest], run.real[behavior.nearest] = 0, -1.0
            put(peers, behavior.nearest, run.behaviors.pellets, behavior.start, behavior.food)
        run.whole[behavior.nearest] += 1
    return NEXT


@inline
def _keep_smallest(smallest: Array, archive: Archive, copies: Array) -> None:
    """Merge the measured distances into the sorted `smallest`, each `copies` times, or once if that is empty."""
    last = len(smallest) - 1
    for block in range(0, archive.tally.members, LINE):
        if least(load(archive.distances, block, LINE)) >= smallest[last]:
            continue
        for member in range(block, min(block + LINE, archive.tally.members)):
            distance, left = archive.distances[u64(member)], copies[member] if len(copies) else 1
            while left and distance < smallest[last]:
                i, left = last, left - 1
                while i and smallest[u64(i - 1)] > distance:
                    smallest[u64(i)], i = smallest[u64(i - 1)], i - 1
                smallest[u64(i)] = distance


@stage
def nearest_neighbors(run: Run) -> int:
    """Lehman and Stanley's sparseness: the mean distance to the nearest in the population and the archive."""
    rules, now, archive, peers, pellets = run.rules, run.now, run.archive, run.peers, run.behaviors.pellets
    population, count = run.individuals[first_row(rules, now.generation) :], rules.population
    neighbors = min(rules.neighbors, count - 1 + archive.tally.members)
    smallest = run.whole[count : count + neighbors + 1]  # one more, as each individual finds itself
    row = 0
    for row in _rows(run, peers.tally.members + archive.tally.members):
        behavior = run.behaviors.table[u64(population[row].behavior)]
        if run.real[behavior.nearest] < 0:
            for i in range(len(smallest)):
                smallest[i] = FAR
            measure(peers, pellets, behavior.start, behavior.food)
            _keep_smallest(smallest, peers, run.whole[:count])
            measure(archive, pellets, behavior.start, behavior.food)
            _keep_smallest(smallest, archive, run.whole[:0])
            distance = 0
            for i in range(len(smallest)):
                distance += smallest[i]
            run.real[behavior.nearest] = distance / neighbors
        population[row].novelty, population[row].fresh = run.real[behavior.nearest], True
    return _move_on(now, row + 1, count)


@stage
def archive_at_random(run: Run) -> int:
    rules, now, archive = run.rules, run.now, run.archive
    population, key = run.individuals[first_row(rules, now.generation) :], stream(rules, now.generation, ARCHIVING)
    for row in range(now.row, rules.population):
        if unit(draw(key, row)) < rules.archive_rate:
            if archive.tally.members == len(archive.lengths):
                now.row, now.lacking = row, MEMBERS
                return FULL
            behavior = run.behaviors.table[u64(population[row].behavior)]
            put(archive, archive.tally.members, run.behaviors.pellets, behavior.start, behavior.food)
    now.row = 0
    return NEXT


NOVELTIES = {
    "fixed-archive": [fixed_archive],
    "infinite-archive": [infinite_archive],
    "knn-novelty": [gather_peers, nearest_neighbors, archive_at_random],
}
