"""MAP-Elites over programs: the stages that pick elites as parents, and offer each new program to the grid."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastqd.ant.assembly import Assembly
from fastqd.ant.nodes import OPCODE, copy_nodes, height_of
from fastqd.ant.opcodes import IF_FOOD_AHEAD, MEASURES, MOVE
from fastqd.ant.state import ELITES, PARENTS, Evolution, current_rows, program_blocks, region_start, stream
from fastqd.core.records import Array, Record
from fastqd.kernels.grid import REJECTED, Grid, bin_position, empty_grid, offer
from fastqd.kernels.jit import fields, inline, stage, u64
from fastqd.kernels.loop import FULL, NEXT, Pinned
from fastqd.kernels.random import below, draw

SIZE, TURNS, DEPTH = (MEASURES.index(name) for name in ("size", "turns", "depth"))


class Elites(NamedTuple):
    grid: Grid  # its slots follow the two populations in `individuals`
    axes: Array  # by measure: its kind, the end of its range and its number of bins
    used: Any  # the nodes written to the elites' region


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
def any_elite(run: Evolution, own: Elites) -> int:
    key = stream(run, PARENTS)
    for child in range(run.population + 1):
        run.parents[child] = 2 * run.population + below(draw(key, child), own.grid.filled[0])
    return NEXT


@stage
def offer_to_grid(run: Evolution, own: Elites) -> int:
    progress, population, nodes = run.progress, run.individuals[current_rows(run)], run.nodes
    for row in range(progress.row, run.population):
        program, place = population[row], 0
        if own.used.nodes + program.size > run.room:
            progress.row = row
            return FULL
        for axis in range(len(own.axes)):
            kind, end, bins = own.axes[axis, 0], own.axes[axis, 1], own.axes[axis, 2]
            place = place * bins + min(int(bin_position(_measure(nodes, program, kind), 0, end, bins)), bins - 1)
        slot = offer(own.grid, place, program.food)
        if slot != REJECTED:
            run.individuals[2 * run.population + slot] = program
            elite = run.individuals[2 * run.population + slot]
            elite.start = region_start(run.room, ELITES) + own.used.nodes
            copy_nodes(nodes, elite.start, program.start, program.size)
            own.used.nodes += program.size
    progress.row, progress.archive_size = 0, own.grid.filled[0]
    return NEXT


def add_grid(assembly: Assembly, measures: tuple[str, ...], ends: list[int], bins: tuple[int, ...]) -> None:
    grid, keep = empty_grid(math.prod(bins)), assembly.keep

    def output(run: Evolution) -> Record:
        order = np.argsort(grid.bin[: grid.filled[0]])
        elites = run.individuals[2 * run.population + order]
        kept = program_blocks("elites", run, elites, bin=grid.bin[order]) if keep else {}
        return Record({}, {"grids": grid.block(bins, minimize=False)} | kept)

    own = Pinned(Elites(grid, np.column_stack([list(map(MEASURES.index, measures)), ends, bins]), fields(nodes=0)))
    assembly.add("select", any_elite, own)
    assembly.add("score", offer_to_grid, own)
    assembly.outputs.append(output)
