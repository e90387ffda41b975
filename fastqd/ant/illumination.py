"""MAP-Elites over programs: the stage that offers each new program to the grid."""

from typing import Any

from fastqd.ant.nodes import OPCODE, copy_nodes, height_of
from fastqd.ant.opcodes import IF_FOOD_AHEAD, MOVE
from fastqd.ant.settings import MEASURES
from fastqd.ant.state import ELITES, NODES, Run, first_row, region_start
from fastqd.core.records import Array
from fastqd.kernels.grid import REJECTED, bin_position, offer
from fastqd.kernels.jit import inline, stage, u64
from fastqd.kernels.loop import FULL, NEXT

SIZE, TURNS, DEPTH = (MEASURES.index(name) for name in ("size", "turns", "depth"))


@inline
def _count_below(nodes: Array, program: Any, opcode: int) -> int:
    count, start = 0, program.start
    for i in range(program.size):
        count += nodes[u64(start + i)] & OPCODE < opcode
    return count


@inline
def _measure(nodes: Array, program: Any, kind: int) -> float:
    if kind == SIZE:
        return float(program.size)
    if kind == DEPTH:
        return float(height_of(nodes, program.start))
    actions = _count_below(nodes, program, IF_FOOD_AHEAD)
    if kind == TURNS:
        return _count_below(nodes, program, MOVE) / actions
    return float((_count_below(nodes, program, IF_FOOD_AHEAD + 1) - actions) / max(1, program.size - actions))


@stage
def offer_to_grid(run: Run) -> int:
    rules, now, nodes = run.rules, run.now, run.nodes
    first = first_row(rules, now.generation)
    for row in range(now.row, rules.population):
        program, place = run.individuals[first + row], 0
        if now.elite_nodes + program.size > rules.room:
            now.row, now.lacking = row, NODES
            return FULL
        for axis in range(len(run.measures)):
            kind, end, bins = run.measures[axis, 0], run.measures[axis, 1], run.measures[axis, 2]
            place = place * bins + min(int(bin_position(_measure(nodes, program, kind), 0, end, bins)), bins - 1)
        slot = offer(run.grid, place, program.food)
        if slot != REJECTED:
            run.individuals[2 * rules.population + slot] = program
            elite = run.individuals[2 * rules.population + slot]
            elite.start = region_start(rules, ELITES) + now.elite_nodes
            copy_nodes(nodes, elite.start, program.start, program.size)
            now.elite_nodes += program.size
    now.row = 0
    return NEXT
