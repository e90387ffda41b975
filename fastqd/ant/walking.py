"""Ants on a trail.

The sensor cannot change between two actions, so a program compiles to a state machine: from each
place in the program, one action if there is food ahead and one if there is none. Sixteen ants then
step in turn without a branch, which lets the processor overlap their memory reads.

A pose is the cell ahead of the ant times 16, plus its heading times 4. Adding an action to it indexes
the table of next poses; its cell part plus the ant's number indexes the ant's own copy of the food.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastqd.ant.nodes import ELSE, EXECUTED, OPCODE, SPAN, is_function, link, size_of
from fastqd.ant.opcodes import IF_FOOD_AHEAD, LEFT, MOVE, RIGHT
from fastqd.ant.trail import Trail
from fastqd.kernels.jit import i64, inline, kernel, u64
from fastqd.kernels.lanes import convert, load, pick, positions, store, where
from fastqd.records import Array

ANTS = 16
EAT = 3  # the action of a MOVE with food ahead
HEADINGS = np.array([(1, 0), (0, -1), (-1, 0), (0, 1)])  # east, north, west, south
POSE, STATE, EATEN = 0, ANTS, 2 * ANTS  # sections of `Walkers.ants`
LINE = 64  # pellets that a vector holds


class Walkers(NamedTuple):
    poses: Array  # the next pose, by pose plus action
    food: Array  # by cell and ant: the pellet's number from 1, or 0
    ants: Array  # each ant's pose, state and next index in `trace`
    trace: Array  # for each ant in turn, the pellets that it has eaten
    machine: Array  # by state plus sensor: the next state times 4, plus the action
    pairs: Array  # `machine` with both of a state's transitions in one number
    entries: Array  # the compiler's scratch
    visits: Array  # by state: EXECUTED once an ant was in it


@functools.lru_cache(maxsize=4)
def pose_table(width: int, height: int) -> Array:
    y, x, heading = np.ogrid[:height, :width, :4]
    table = np.empty((height, width, 4, 4), np.uint32)
    for action, turn in ((LEFT, 1), (RIGHT, 3), (MOVE, 0), (EAT, 0)):
        after = (heading + turn) % 4
        shift = HEADINGS[after] - (HEADINGS[heading] if turn else 0)
        table[..., action] = ((y + shift[..., 1]) % height * width + (x + shift[..., 0]) % width) * 16 + after * 4
    return table.ravel()


def first_pose(trail: Trail) -> int:
    x, y = trail.start
    return (y * trail.width + (x + 1) % trail.width) * 16


def lay_food(trails: Sequence[Trail], dtype: Any) -> Array:
    """The `food` of up to ANTS trails of one size, a trail for each ant."""
    food = np.zeros((trails[0].width * trails[0].height, ANTS), dtype)
    for ant, trail in enumerate(trails):
        food[trail.cells, ant] = np.arange(1, len(trail.cells) + 1)
    return food.ravel()


def make_walkers(trail: Trail, food: Array, longest: int, nodes: int) -> Walkers:
    """Room for ANTS behaviors of `longest` pellets, and for programs of `nodes` nodes in all."""
    states = nodes + ANTS + 2 * SPAN
    pairs = np.zeros(states, np.int64)
    return Walkers(
        poses=pose_table(trail.width, trail.height),
        food=food,
        ants=np.zeros(3 * ANTS, np.uint32),
        trace=np.zeros(ANTS * (longest + LINE), food.dtype),
        machine=pairs.view(np.uint32),
        pairs=pairs,
        entries=np.empty(states, np.uint32),
        visits=np.zeros(states, np.uint8),
    )


@inline
def _transition(base: int, place: int, opcode: int, food_ahead: bool) -> int:
    """Take the action of the terminal at `place`, then stand just after it."""
    return (base + place + 1) * 8 + opcode + (food_ahead and opcode == MOVE)


@inline
def compile_program(walkers: Walkers, base: int, nodes: Array, start: int) -> None:
    """Write the machine of the program at `start` to the states from `base` on, one more than its size.

    State `base + i` means "about to run node i". Just before an ELSE branch, that is the end of the
    other branch, so it stands for the state after the whole `if-food-ahead`.
    """
    pairs, entries = walkers.pairs, walkers.entries
    size = size_of(nodes[u64(start)])
    fed = hungry = 0
    while is_function(nodes[u64(start + fed)]):
        fed += 1
    while is_function(nodes[u64(start + hungry)]):
        skips = (nodes[u64(start + hungry)] & OPCODE) == IF_FOOD_AHEAD
        hungry += 1 + pick(skips, size_of(nodes[u64(start + hungry + 1)]), 0)
    fed = _transition(base, fed, nodes[u64(start + fed)] & OPCODE, True)
    hungry = _transition(base, hungry, nodes[u64(start + hungry)] & OPCODE, False)
    pairs[u64(base + size)] = hungry | fed << 32  # the program repeats from its root
    following = 0
    for i in range(size - 1, -1, -1):
        node = i64(nodes[u64(start + i)])
        opcode = node & OPCODE
        hungry = pick(opcode == IF_FOOD_AHEAD, entries[u64(i + 1 + following)], hungry)
        hungry = pick(opcode <= MOVE, _transition(base, i, opcode, False), hungry)
        fed = pick(opcode <= MOVE, _transition(base, i, opcode, True), fed)
        entries[u64(i)] = hungry
        following = size_of(node)
        pairs[u64(base + i)] = pick(node & ELSE != 0, pairs[u64(base + i + following)], hungry | fed << 32)


@inline
def trace_start(walkers: Walkers, ant: int) -> int:
    return ant * (len(walkers.trace) // ANTS)


@inline
def place_ant(walkers: Walkers, ant: int, pose: int, base: int) -> None:
    walkers.ants[POSE + ant] = pose
    walkers.ants[STATE + ant] = 2 * base
    walkers.ants[EATEN + ant] = trace_start(walkers, ant)


@inline
def food_eaten(walkers: Walkers, ant: int) -> int:
    return int(walkers.ants[EATEN + ant] - trace_start(walkers, ant))


@inline
def step(walkers: Walkers, steps: int) -> None:
    """Let every ant take `steps` actions."""
    poses, food, ants, trace, machine, _, _, visits = walkers
    for _ in range(steps):
        for ant in range(ANTS):
            pose, eaten = i64(ants[POSE + ant]), i64(ants[EATEN + ant])
            ahead = (pose & ~15) + ant
            pellet = i64(food[ahead])
            transition = i64(machine[i64(ants[STATE + ant]) + (pellet != 0)])
            action = transition & 3
            ants[STATE + ant] = transition >> 2
            ants[POSE + ant] = poses[pose + action]
            visits[transition >> 3] = EXECUTED
            trace[eaten] = pellet  # overwritten unless the ant eats it
            ants[EATEN + ant] = eaten + (action == EAT)
            food[ahead] = pick(action == EAT, 0, pellet)


@inline
def note_executed(walkers: Walkers, base: int, nodes: Array, start: int) -> None:
    """Set the program's EXECUTED flags from the states that its ant visited."""
    size = size_of(nodes[u64(start)])
    for i in range(0, size, SPAN):
        span = load(nodes, start + i, SPAN)
        flagged = (span & ~EXECUTED) | convert(load(walkers.visits, base + 1 + i, SPAN), np.uint32)
        store(nodes, start + i, where(positions(np.uint32, SPAN) < size - i, flagged, span))


@kernel
def walk_trails(walkers: Walkers, nodes: Array, starts: Array, steps: int, food: Array, path: Array) -> None:
    """Walk one program, given as opcodes with padding, from the poses `starts` on each ant's food.

    `food` receives what each ant ate. `path`, unless empty, receives the first ant's pose and food
    after each step.
    """
    link(nodes, 0, len(nodes) - SPAN)
    compile_program(walkers, 0, nodes, 0)
    for ant in range(ANTS):
        place_ant(walkers, ant, starts[ant], 0)
    for i in range(max(1, len(path))):
        step(walkers, 1 if len(path) else steps)
        if len(path):
            path[i, 0], path[i, 1] = walkers.ants[POSE], food_eaten(walkers, 0)
    for ant in range(ANTS):
        food[ant] = food_eaten(walkers, ant)
