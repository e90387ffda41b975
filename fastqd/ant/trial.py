"""Walking one given program: on a trail for `fastqd.walk`, or on a champion's test trails."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike

import numpy as np

from fastqd.ant.nodes import nodes_of
from fastqd.ant.program import format_program, parse_program
from fastqd.ant.settings import AntGP
from fastqd.ant.trail import Trail, TrailSet
from fastqd.ant.walking import ANTS, HEADINGS, Walkers, first_pose, follow, lay_food, make_walkers, walk_trails
from fastqd.core.records import Array


@dataclass(frozen=True)
class Walk:
    """What a program did on a trail."""

    program: str
    trail: Trail
    path: Array  # (steps + 1, 2): the ant's x and y at the start and after each step
    headings: Array  # (steps + 1, 2): the direction that it faced, as a change of x and y
    eaten: Array  # (steps + 1,): the pellets eaten so far

    @property
    def food(self) -> int:
        return int(self.eaten[-1])

    @property
    def solved(self) -> bool:
        return self.food == len(self.trail.cells)

    @property
    def last_meal(self) -> int:
        """The step at which the last pellet was eaten; 0 if none was."""
        return int(np.argmax(self.eaten))

    @property
    def behavior(self) -> Array:
        """(food, 2): the x and y of the pellets, in the order eaten."""
        return self.path[1 + np.flatnonzero(np.diff(self.eaten))]


def _unnumbered_food(trails: list[Trail]) -> Array:
    return (lay_food(trails, np.uint16) > 0).view(np.uint8)


def _walkers(trail: Trail, nodes: Array, steps: int) -> Walkers:
    return make_walkers(trail, np.uint8, min(steps, trail.width * trail.height), len(nodes))


def walk(program: str, trail: str | PathLike[str] | Trail = "santa-fe", steps: int | str = 400) -> Walk:
    """Walk a program on a built-in trail or a trail file."""
    opcodes, settings = parse_program(program), AntGP(trail=trail, steps=steps)
    ground, nodes = settings.trail, nodes_of(opcodes)
    path = np.empty((settings.steps + 1, 2), np.uint32)
    path[0] = first_pose(ground), 0
    follow(_walkers(ground, nodes, settings.steps), nodes, _unnumbered_food([ground]), path)
    poses, eaten = path.T.astype(np.int32)
    headings = HEADINGS.astype(np.int32)[poses >> 2 & 3]
    ahead = np.column_stack(np.divmod(poses >> 4, ground.width)[::-1])
    return Walk(format_program(opcodes), ground, (ahead - headings) % (ground.width, ground.height), headings, eaten)


@functools.lru_cache(maxsize=8)
def _batches(tests: TrailSet) -> list[tuple[Array, Array, Array]]:
    """For each size of trail: which trails have it, their food and their first poses, in rows of ANTS."""
    by_size = defaultdict(list)
    for index, trail in enumerate(tests.trails):
        by_size[trail.width, trail.height].append(index)
    batches = []
    for indices in by_size.values():
        rows = np.resize(indices, (-(-len(indices) // ANTS), ANTS))
        trails = [[tests.trails[index] for index in row] for row in rows]
        starts = [[first_pose(trail) for trail in row] for row in trails]
        batches.append((rows, np.array([_unnumbered_food(row) for row in trails]), np.array(starts)))
    return batches


def food_on(tests: TrailSet, nodes: Array, steps: int) -> Array:
    """The pellets that a program eats on each trail."""
    eaten = np.empty(len(tests.trails), np.int32)
    for rows, food, starts in _batches(tests):
        counts = np.empty(rows.shape, np.int32)
        walk_trails(_walkers(tests.trails[rows[0, 0]], nodes, steps), nodes, food.copy(), starts, steps, counts)
        eaten[rows] = counts
    return eaten
