"""Ants on a trail.

The sensor cannot change between two actions, so a program compiles to a state machine: from each
place in the program, one action if there is food ahead and one if there is none. Each step waits for
the last one's table lookups, so three ants step in turn, which is as many as fit in registers.

A pose is the cell ahead of the ant times 16, plus its heading times 4. Adding an action to it indexes
the table of next poses.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastqd.ant.nodes import ELSE, EXECUTED, OPCODE, SPAN, is_function, size_of
from fastqd.ant.opcodes import IF_FOOD_AHEAD, LEFT, MOVE, RIGHT
from fastqd.ant.trail import Trail
from fastqd.core.records import Array
from fastqd.kernels.jit import helper, i64, inline, keep_apart, kernel, u64
from fastqd.kernels.lanes import convert, load, pick, positions, rarely, store, where

ANTS = 3
COPIES = 4  # of the food in each cell: one for each ant, and padding
HEADINGS = np.array([(1, 0), (0, -1), (-1, 0), (0, 1)])  # east, north, west, south
POSE, STATE, EATEN = 0, ANTS, 2 * ANTS  # sections of `Walkers.ants`
PER_VECTOR = 64  # pellets that a vector holds


class Walkers(NamedTuple):
    poses: Array  # the next pose, by pose plus action
    ants: Array  # each ant's pose, state and next index in `trace`
    trace: Array  # for each ant in turn, the pellets that it has eaten
    machine: Array  # by state, without food ahead and above that with: the next state times 4, plus the action
    entries: Array  # the compiler's scratch
    visits: Array  # by state: EXECUTED once an ant was in it


@functools.lru_cache(maxsize=4)
def pose_table(width: int, height: int) -> Array:
    y, x, heading = np.ogrid[:height, :width, :4]
    table = np.zeros((height, width, 4, 4), np.uint32)
    for action, turn in ((LEFT, 1), (RIGHT, 3), (MOVE, 0)):
        after = (heading + turn) % 4
        shift = HEADINGS[after] - (HEADINGS[heading] if turn else 0)
        table[..., action] = ((y + shift[..., 1]) % height * width + (x + shift[..., 0]) % width) * 16 + after * 4
    return table.ravel()


def first_pose(trail: Trail) -> int:
    x, y = trail.start
    return (y * trail.width + (x + 1) % trail.width) * 16


def lay_food(trails: Sequence[Trail], dtype: Any) -> Array:
    """By cell and ant, the pellet's number from 1, or 0; for up to ANTS trails of one size."""
    food = np.zeros((trails[0].width * trails[0].height, COPIES), dtype)
    for ant, trail in enumerate(trails):
        food[trail.cells, ant] = np.arange(1, len(trail.cells) + 1)
    return food.ravel()


def make_walkers(trail: Trail, dtype: Any, longest: int, nodes: int) -> Walkers:
    """Room for ANTS behaviors of `longest` pellets, and for programs of `nodes` nodes in all."""
    states = nodes + ANTS + 2 * SPAN
    return Walkers(
        poses=pose_table(trail.width, trail.height),
        ants=np.zeros(3 * ANTS, np.uint32),
        trace=np.zeros(ANTS * (longest + PER_VECTOR), dtype),
        machine=np.zeros(states, np.uint64),
        entries=np.zeros(states, np.uint32),
        visits=np.zeros(states, np.uint8),
    )


@inline
def _transition(base: int, place: int, opcode: int) -> int:
    """Take the action of the terminal at `place`, then stand just after it."""
    return (base + place + 1) * 4 + opcode


@inline
def compile_program(walkers: Walkers, base: int, nodes: Array, start: int) -> None:
    """Write the machine of the program at `start` to the states from `base` on, one more than its size.

    State `base + i` means "about to run node i". Just before an ELSE branch, that is the end of the
    other branch, so it stands for the state after the whole `if-food-ahead`.
    """
    pairs, entries = walkers.machine, walkers.entries
    size = size_of(nodes[u64(start)])
    fed = hungry = 0
    while is_function(nodes[u64(start + fed)]):
        fed += 1
    while is_function(nodes[u64(start + hungry)]):
        skips = (nodes[u64(start + hungry)] & OPCODE) == IF_FOOD_AHEAD
        hungry += 1 + pick(skips, size_of(nodes[u64(start + hungry + 1)]), 0)
    fed = _transition(base, fed, nodes[u64(start + fed)] & OPCODE)
    hungry = _transition(base, hungry, nodes[u64(start + hungry)] & OPCODE)
    pairs[u64(base + size)] = hungry | fed << 32  # the program repeats from its root
    following = 0
    for i in range(size - 1, -1, -1):
        node = i64(nodes[u64(start + i)])
        opcode = node & OPCODE
        hungry = pick(opcode == IF_FOOD_AHEAD, entries[u64(i + 1 + following)], hungry)
        hungry = pick(opcode <= MOVE, _transition(base, i, opcode), hungry)
        fed = pick(opcode <= MOVE, _transition(base, i, opcode), fed)
        entries[u64(i)] = hungry
        following = size_of(node)
        pairs[u64(base + i)] = pick(node & ELSE != 0, pairs[u64(base + i + following)], hungry | fed << 32)


@inline
def trace_start(walkers: Walkers, ant: int) -> int:
    return ant * (len(walkers.trace) // ANTS)


@inline
def place_ant(walkers: Walkers, ant: int, pose: int, base: int) -> None:
    walkers.ants[POSE + ant] = pose
    walkers.ants[STATE + ant] = base
    walkers.ants[EATEN + ant] = trace_start(walkers, ant)


@inline
def food_eaten(walkers: Walkers, ant: int) -> int:
    return int(walkers.ants[EATEN + ant] - trace_start(walkers, ant))


@inline
def _act(walkers: Walkers, food: Array, ant: int, pose: Any, state: Any) -> tuple[Any, Any]:
    """One action, and the pose and state after it."""
    poses, ants, trace, machine, _, visits = walkers
    visits[state] = EXECUTED
    ahead = (pose >> u64(4)) * u64(COPIES) + u64(ant)
    pellet, transitions = food[ahead], machine[state]
    if rarely(pellet != 0):  # rare enough that a branch beats waiting for the sensor at every step
        transitions, eaten = transitions >> u64(32), ants[EATEN + ant]
        eats = transitions & u64(3) == MOVE
        trace[eaten] = pellet  # overwritten unless the ant eats it
        ants[EATEN + ant], food[ahead] = eaten + eats, pick(eats, 0, pellet)
    return u64(poses[pose + (transitions & u64(3))]), u64(np.uint32(transitions) >> u64(2))


@inline
def _pick_up(walkers: Walkers, ant: int) -> tuple[Any, Any]:
    return u64(walkers.ants[POSE + ant]), u64(walkers.ants[STATE + ant])


@helper
def step(walkers: Walkers, food: Array, steps: int) -> None:
    """Let every ant take `steps` actions."""
    keep_apart()
    first, second, third = _pick_up(walkers, 0), _pick_up(walkers, 1), _pick_up(walkers, 2)
    for _ in range(steps):
        first = _act(walkers, food, 0, *first)
        second = _act(walkers, food, 1, *second)
        third = _act(walkers, food, 2, *third)
    for ant, (pose, state) in enumerate((first, second, third)):
        walkers.ants[POSE + ant], walkers.ants[STATE + ant], walkers.visits[state] = pose, state, EXECUTED


@inline
def note_executed(walkers: Walkers, base: int, nodes: Array, start: int) -> None:
    """Set the program's EXECUTED flags from the states that its ant visited."""
    size = size_of(nodes[u64(start)])
    for i in range(0, size, SPAN):
        span = load(nodes, start + i, SPAN)
        flagged = (span & ~EXECUTED) | convert(load(walkers.visits, base + 1 + i, SPAN), np.uint32)
        store(nodes, start + i, where(positions(np.uint32, SPAN) < size - i, flagged, span))


@kernel
def walk_trails(walkers: Walkers, nodes: Array, food: Array, starts: Array, steps: int, eaten: Array) -> None:
    """Walk one program on trails of one size. Each row of `food`, `starts` and `eaten` is for ANTS of them."""
    compile_program(walkers, 0, nodes, 0)
    for row in range(len(food)):
        for ant in range(ANTS):
            place_ant(walkers, ant, starts[row, ant], 0)
        step(walkers, food[row], steps)
        for ant in range(ANTS):
            eaten[row, ant] = food_eaten(walkers, ant)


@kernel
def follow(walkers: Walkers, nodes: Array, food: Array, path: Array) -> None:
    """Fill each further row of `path` with the ant's pose and food after one more step."""
    compile_program(walkers, 0, nodes, 0)
    for ant in range(ANTS):
        place_ant(walkers, ant, path[0, 0], 0)
    for i in range(1, len(path)):
        step(walkers, food, 1)
        path[i, 0], path[i, 1] = walkers.ants[POSE], food_eaten(walkers, 0)
