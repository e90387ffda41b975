"""The stage that finds each new program's behavior, and the stage that ends a generation."""

from fastqd.ant.behaviors import UNKNOWN, bucket_of, has_room, number_of
from fastqd.ant.nodes import SPAN, copy_nodes
from fastqd.ant.state import BEHAVIORS, CHAMPION, STATES, Run, first_row, region_start
from fastqd.ant.walking import ANTS, compile_program, food_eaten, note_executed, place_ant, step, trace_start
from fastqd.kernels.jit import inline, stage, u64
from fastqd.kernels.lanes import store, zeros
from fastqd.kernels.loop import AGAIN, DONE, FULL, NEXT

STEPS_AT_ONCE = 1 << 24  # after this many, the stage pauses so that a run can be stopped


@inline
def _put_food_back(run: Run, ant: int) -> None:
    first = trace_start(run.walkers, ant)
    for i in range(first, first + food_eaten(run.walkers, ant)):
        pellet = run.walkers.trace[u64(i)]
        run.food[u64(run.cells[pellet]) + u64(ant)] = pellet


@stage
def walk_population(run: Run) -> int:
    """Walk the programs whose behavior is unknown, ANTS at a time."""
    rules, now, walkers, nodes = run.rules, run.now, run.walkers, run.nodes
    population = run.individuals[first_row(rules, now.generation) :]
    rows, bases, buckets = run.whole[:ANTS], run.whole[ANTS : 2 * ANTS], run.whole[2 * ANTS :]
    for _ in range(1 + STEPS_AT_ONCE // (ANTS * rules.steps)):
        row, ants = now.row, 0
        while row < rules.population and ants < ANTS:
            rows[ants] = row
            ants += population[row].behavior == UNKNOWN
            row += 1
        if ants == 0:
            now.row = 0
            return NEXT
        states = 0
        for ant in range(ants):
            bases[ant] = states
            states += population[rows[ant]].size + 1
        if states + 2 * SPAN > len(walkers.visits):
            now.lacking, now.needed = STATES, states
            return FULL
        if not has_room(run.behaviors, ANTS, rules.longest):
            now.lacking = BEHAVIORS
            return FULL
        for ant in range(ants):
            compile_program(walkers, bases[ant], nodes, population[rows[ant]].start)
        for i in range(0, states, SPAN):
            store(walkers.visits, i, zeros(walkers.visits, SPAN))
        for ant in range(ANTS):  # spare ants repeat the last program
            place_ant(walkers, ant, rules.first_pose, bases[min(ant, ants - 1)])
        step(walkers, run.food, rules.steps)
        for ant in range(ants):  # first, so that the buckets arrive during the next loops
            buckets[ant] = bucket_of(run.behaviors, walkers.trace, trace_start(walkers, ant), food_eaten(walkers, ant))
        for ant in range(ANTS):
            _put_food_back(run, ant)
        for ant in range(ants):
            note_executed(walkers, bases[ant], nodes, population[rows[ant]].start)
        for ant in range(ants):
            individual, trace = population[rows[ant]], trace_start(walkers, ant)
            individual.food = food_eaten(walkers, ant)
            individual.behavior = number_of(run.behaviors, walkers.trace, trace, individual.food, buckets[ant])
        now.row = row
    return AGAIN


@stage
def end_generation(run: Run) -> int:
    """Update the champion and the curves, and end the run if the trail is cleared or time is up."""
    rules, now = run.rules, run.now
    generation = now.generation
    population = run.individuals[first_row(rules, generation) :]
    best, best_food, food, size, distinct = 0, -1, 0, 0, 0
    for row in range(rules.population):
        individual = population[row]
        if individual.food > best_food:
            best, best_food = row, individual.food
        behavior = run.behaviors.table[u64(individual.behavior)]
        distinct += behavior.counted != generation
        behavior.counted = generation
        food += individual.food
        size += individual.size
    if generation == 0 or best_food > now.champion_food:
        now.champion_food, now.champion_generation = best_food, generation
        copy_nodes(run.nodes, region_start(rules, CHAMPION), population[best].start, population[best].size)
    point = run.curves[generation]
    point.best_food, point.mean_food, point.mean_size = best_food, food / rules.population, size / rules.population
    point.behaviors, point.archive_size = distinct, run.archive.tally.members + run.grid.filled[0]
    if best_food == rules.pellets or generation == rules.generations:
        return DONE
    now.generation += 1
    return NEXT
