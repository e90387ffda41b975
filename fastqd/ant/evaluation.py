"""The stage that finds each new program's behavior, and the stage that ends a generation."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fastqd.ant import walking
from fastqd.ant.assembly import Assembly
from fastqd.ant.behaviors import UNKNOWN, bucket_of, has_room, number_of
from fastqd.ant.nodes import SPAN, copy_nodes
from fastqd.ant.state import CHAMPION, Evolution, current_rows, region_start, with_fresh_behaviors
from fastqd.ant.trail import Trail
from fastqd.ant.walking import ANTS, compile_program, food_eaten, note_executed, place_ant, step, trace_start
from fastqd.core.records import Array
from fastqd.kernels.jit import fields, inline, stage, u64
from fastqd.kernels.lanes import store, zeros
from fastqd.kernels.loop import AGAIN, DONE, FULL, NEXT, Pinned

FIRST_STATES = 8192  # that the walkers have room for
STEPS_AT_ONCE = 1 << 24  # after this many, the stage pauses so that a run can be stopped


class Ground(NamedTuple):
    steps: int
    first_pose: int
    walkers: walking.Walkers
    food: Array  # by cell and ant
    cells: Array  # by pellet: the index in `food` of the first ant's copy
    rows: Array  # by ant: its individual
    bases: Array  # by ant: its program's first state
    buckets: Array  # by ant: where to look for its behavior
    needed: Any  # after FULL, the states that the walkers must hold; 0 if it is the table of behaviors that is full


@inline
def _put_food_back(own: Ground, ant: int) -> None:
    first = trace_start(own.walkers, ant)
    for i in range(first, first + food_eaten(own.walkers, ant)):
        pellet = own.walkers.trace[u64(i)]
        own.food[u64(own.cells[pellet]) + u64(ant)] = pellet


@stage
def walk_population(run: Evolution, own: Ground) -> int:
    """Walk the programs whose behavior is unknown, ANTS at a time."""
    progress, population, walkers, nodes = run.progress, run.individuals[current_rows(run)], own.walkers, run.nodes
    rows, bases, buckets = own.rows, own.bases, own.buckets
    for _ in range(1 + STEPS_AT_ONCE // (ANTS * own.steps)):
        row, ants = progress.row, 0
        while row < run.population and ants < ANTS:
            rows[ants] = row
            ants += population[row].behavior == UNKNOWN
            row += 1
        if ants == 0:
            progress.row = 0
            return NEXT
        states = 0
        for ant in range(ants):
            bases[ant] = states
            states += population[rows[ant]].size + 1
        if states + 2 * SPAN > len(walkers.visits):
            own.needed.states = states
            return FULL
        if not has_room(run.behaviors, ANTS, run.longest):
            own.needed.states = 0
            return FULL
        for ant in range(ants):
            compile_program(walkers, bases[ant], nodes, population[rows[ant]].start)
        for i in range(0, states, SPAN):
            store(walkers.visits, i, zeros(walkers.visits, SPAN))
        for ant in range(ANTS):  # spare ants repeat the last program
            place_ant(walkers, ant, own.first_pose, bases[min(ant, ants - 1)])
        step(walkers, own.food, own.steps)
        for ant in range(ants):  # first, so that the buckets arrive during the next loops
            buckets[ant] = bucket_of(run.behaviors, walkers.trace, trace_start(walkers, ant), food_eaten(walkers, ant))
        for ant in range(ANTS):
            _put_food_back(own, ant)
        for ant in range(ants):
            note_executed(walkers, bases[ant], nodes, population[rows[ant]].start)
        for ant in range(ants):
            individual, trace = population[rows[ant]], trace_start(walkers, ant)
            individual.food = food_eaten(walkers, ant)
            individual.behavior = number_of(run.behaviors, walkers.trace, trace, individual.food, buckets[ant])
        progress.row = row
    return AGAIN


@functools.lru_cache(maxsize=4)
def _food_and_cells(trail: Trail) -> tuple[Array, Array]:
    return walking.lay_food([trail] * ANTS, trail.dtype), np.append(0, trail.cells * walking.COPIES).astype(np.uint32)


def add_walking(assembly: Assembly) -> None:
    run, trail, steps = assembly.run, assembly.common.trail, assembly.common.steps

    def walkers(states: int) -> walking.Walkers:
        return walking.make_walkers(trail, trail.dtype, run.state.longest, states)

    def enlarge() -> None:
        if states := own.state.needed["states"]:
            own.replace(own.state._replace(walkers=walkers(2 * states)))
        else:
            run.replace(with_fresh_behaviors(run.state))

    food, cells = _food_and_cells(trail)
    rows, bases, buckets = np.empty((3, ANTS), np.int32)
    pose, needed = walking.first_pose(trail), fields(states=0)
    own = Pinned(Ground(steps, pose, walkers(FIRST_STATES), food.copy(), cells, rows, bases, buckets, needed))
    assembly.add("walk", walk_population, own, enlarge=enlarge)


@stage
def end_generation(run: Evolution) -> int:
    """Update the champion and the curves, and end the run if the trail is cleared or time is up."""
    progress, generation, population = run.progress, run.progress.generation, run.individuals[current_rows(run)]
    best, best_food, food, size, distinct = 0, -1, 0, 0, 0
    for row in range(run.population):
        individual = population[row]
        if individual.food > best_food:
            best, best_food = row, individual.food
        behavior = run.behaviors.table[u64(individual.behavior)]
        distinct += behavior.counted != generation
        behavior.counted = generation
        food += individual.food
        size += individual.size
    if generation == 0 or best_food > progress.champion_food:
        progress.champion_food, progress.champion_generation = best_food, generation
        copy_nodes(run.nodes, region_start(run.room, CHAMPION), population[best].start, population[best].size)
    point = run.curves[generation]
    point.best_food, point.mean_food, point.mean_size = best_food, food / run.population, size / run.population
    point.behaviors, point.archive_size = distinct, progress.archive_size
    if best_food == run.pellets or generation == run.generations:
        return DONE
    progress.generation += 1
    return NEXT
