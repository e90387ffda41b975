"""Programs inside kernels: flat arrays of nodes in prefix order.

A node is 32 bits. Beside its opcode it carries what breeding and compiling would otherwise work out
anew for each child: its depth, the size of its subtree, whether it is the second branch of an
`if-food-ahead`, and whether the ant ever took this action.
"""

from typing import Any

import numpy as np

from fastqd.ant.opcodes import ARITY, IF_FOOD_AHEAD, PROGN3
from fastqd.core.records import Array
from fastqd.kernels.jit import i64, inline, u64
from fastqd.kernels.lanes import least, load, pick, positions, store, union, where, zeros
from fastqd.kernels.random import below, draw

OPCODE, ELSE, EXECUTED = 7, 8, 16
DEPTH_SHIFT, DEPTH_MASK = 5, 127
SIZE_SHIFT = 12
SPAN = 32  # nodes that a vector loop takes at once; every array of nodes has this much padding
_DEPTHS = 16  # more than a random tree can have


@inline
def size_of(node: Any) -> Any:
    return i64(node) >> SIZE_SHIFT


@inline
def depth_of(node: Any) -> Any:
    return (i64(node) >> DEPTH_SHIFT) & DEPTH_MASK


@inline
def is_function(node: Any) -> Any:
    return (i64(node) & OPCODE) >= IF_FOOD_AHEAD


def nodes_of(opcodes: Array) -> Array:
    """A program's nodes, without the depths, which only breeding needs."""
    nodes = opcodes.tolist()
    for i in reversed(range(len(nodes))):
        opcode, end = nodes[i], i + 1
        for child in range(ARITY[opcode]):
            nodes[end] |= ELSE * (opcode == IF_FOOD_AHEAD and child == 1)
            end += nodes[end] >> SIZE_SHIFT
        nodes[i] |= end - i << SIZE_SHIFT
    return np.array(nodes, np.uint32)


@inline
def _fill_sizes(nodes: Array, end: int, ends: Array) -> None:
    """A subtree ends at the next node that is no deeper than its root. `ends` holds that place by depth."""
    store(ends, 0, zeros(ends, _DEPTHS) + end)
    for i in range(end - 1, -1, -1):
        depth = depth_of(nodes[u64(i)])
        nodes[u64(i)] |= ends[u64(depth)] - i << SIZE_SHIFT
        store(ends, depth, zeros(ends, _DEPTHS) + i)


@inline
def random_tree(nodes: Array, key: int, min_depth: int, max_depth: int, allowed: int, stack: Array) -> int:
    """Begin `nodes` with a tree by the full or the grow method, to a random depth limit. Return its height.

    A tree is left unfinished once it is higher than allowed.
    """
    bits = draw(key, 0)
    limit = min_depth + below(bits, max_depth - min_depth + 1) << DEPTH_SHIFT
    lowest = pick((bits & 1) == 1, IF_FOOD_AHEAD, 0)  # full picks no terminal above the limit
    end, place, deepest, waiting = 0, 0, 0, 0  # a place is a node's depth and ELSE flag
    while waiting >= 0 and deepest >> DEPTH_SHIFT <= allowed:
        bits = draw(key, 1 + end)
        opcode = pick(place >= limit, below(bits, 3), lowest + below(bits, 6 - lowest))
        nodes[u64(end)] = opcode | place
        end += 1
        deepest = max(deepest, place)
        # The stack holds the places of the children still to write, other than first children.
        resumed, below_it = i64(stack[u64(waiting)]), (place & ~ELSE) + (1 << DEPTH_SHIFT)
        stack[u64(waiting + 1)] = stack[u64(waiting + 2)] = below_it + ELSE * (opcode == IF_FOOD_AHEAD)
        function = opcode >= IF_FOOD_AHEAD
        waiting += pick(function, 1 + (opcode == PROGN3), -1)
        place = pick(function, below_it, resumed)
    _fill_sizes(nodes, end, stack)
    return deepest >> DEPTH_SHIFT


@inline
def height_of(nodes: Array, start: int) -> int:
    """The height of the subtree at `start`."""
    size, deepest = size_of(nodes[u64(start)]), 0
    for i in range(0, size, SPAN):
        room = DEPTH_MASK - ((load(nodes, start + i, SPAN) >> DEPTH_SHIFT) & DEPTH_MASK)
        room = where(positions(np.uint32, SPAN) < size - i, room, DEPTH_MASK)
        deepest = max(deepest, DEPTH_MASK - i64(least(room)))
    return int(deepest - depth_of(nodes[u64(start)]))


@inline
def was_executed(nodes: Array, start: int) -> bool:
    """Whether the ant took any action in the subtree at `start`."""
    size, flags = size_of(nodes[u64(start)]), 0
    for i in range(0, size, SPAN):
        flags |= i64(union(where(positions(np.uint32, SPAN) < size - i, load(nodes, start + i, SPAN), 0)))
    return flags & EXECUTED != 0


@inline
def copy_nodes(nodes: Array, target: int, source: int, count: int) -> None:
    for i in range(0, count, SPAN):
        store(nodes, target + i, load(nodes, source + i, SPAN))


@inline
def graft(nodes: Array, child: int, parent: int, point: int, donor: int) -> None:
    """Write at `child` the tree at `parent`, with the subtree at `donor` in place of its node `point`."""
    old, new = i64(nodes[u64(parent + point)]), i64(nodes[u64(donor)])
    growth = (size_of(new) - size_of(old)) << SIZE_SHIFT
    for i in range(0, point, SPAN):
        span = load(nodes, parent + i, SPAN)
        is_ancestor = positions(np.uint32, SPAN) + (span >> SIZE_SHIFT) > point - i
        store(nodes, child + i, where(is_ancestor, span + growth, span))
    descent = (depth_of(old) - depth_of(new)) << DEPTH_SHIFT
    for i in range(0, size_of(new), SPAN):
        store(nodes, child + point + i, (load(nodes, donor + i, SPAN) & ~EXECUTED) + descent)
    nodes[u64(child + point)] = (new & ~(EXECUTED | ELSE)) + descent | old & ELSE
    rest = point + size_of(old)
    copy_nodes(nodes, child + point + size_of(new), parent + rest, size_of(nodes[u64(parent)]) - rest)
