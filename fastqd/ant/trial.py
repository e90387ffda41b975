"""Walking one given program: on a trail for `fastqd.walk`, or on a champion's test trails."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike

import numpy as np

from fastqd.ant.nodes import SPAN
from fastqd.ant.program import format_program, parse_program
from fastqd.ant.settings import AntGP
from fastqd.ant.trail import Trail, TrailSet
from fastqd.ant.walking import ANTS, HEADINGS, first_pose, lay_food, make_walkers, walk_trails
from fastqd.records import Array

_NO_PATH = np.empty((0, 2), np.uint32)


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


def _walk(opcodes: Array, trail: Trail, food: Array, starts: Array, steps: int, path: Array) -> Array:
    nodes = np.zeros(len(opcodes) + SPAN, np.uint32)
    nodes[: len(opcodes)] = opcodes
    eaten = np.empty(ANTS, np.int32)
    walkers = make_walkers(trail, food.copy(), min(steps, trail.width * trail.height), len(opcodes))
    walk_trails(walkers, nodes, starts, steps, eaten, path)
    return eaten


def _side_by_side(trails: list[Trail]) -> tuple[Array, Array]:
    """The food and first poses for up to ANTS trails of one size. Pellets need no numbers here."""
    starts = np.resize([first_pose(trail) for trail in trails], ANTS)
    return (lay_food(trails, np.uint16) > 0).view(np.uint8), starts


def walk(program: str, trail: str | PathLike[str] | Trail = "santa-fe", steps: int | str = 400) -> Walk:
    """Walk a program on a built-in trail or a trail file."""
    opcodes, settings = parse_program(program), AntGP(trail=trail, steps=steps)
    ground = settings.trail
    path = np.empty((settings.steps + 1, 2), np.uint32)
    path[0] = first_pose(ground), 0
    _walk(opcodes, ground, *_side_by_side([ground]), settings.steps, path[1:])
    poses, eaten = path.T.astype(np.int32)
    headings = HEADINGS.astype(np.int32)[poses >> 2 & 3]
    ahead = np.column_stack(np.divmod(poses >> 4, ground.width)[::-1])
    return Walk(format_program(opcodes), ground, (ahead - headings) % (ground.width, ground.height), headings, eaten)


@functools.lru_cache(maxsize=8)
def _batches(tests: TrailSet) -> list[tuple[list[int], Array, Array]]:
    by_size = defaultdict(list)
    for index, trail in enumerate(tests.trails):
        by_size[trail.width, trail.height].append(index)
    groups = [indices[i : i + ANTS] for indices in by_size.values() for i in range(0, len(indices), ANTS)]
    return [(group, *_side_by_side([tests.trails[index] for index in group])) for group in groups]


def food_on(tests: TrailSet, opcodes: Array, steps: int) -> Array:
    """The pellets that a program eats on each trail."""
    eaten = np.empty(len(tests.trails), np.int32)
    for group, food, starts in _batches(tests):
        eaten[group] = _walk(opcodes, tests.trails[group[0]], food, starts, steps, _NO_PATH)[: len(group)]
    return eaten
