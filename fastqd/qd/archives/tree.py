"""A k-d tree that finds the nearest centroid to a point in the unit cube."""

from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import i64, inline, kernel, u64
from fastqd.kernels.lanes import Vector, fma, least, load, positions, view, zeros

LEAF = 32  # centroids that one vector compares
_NOWHERE = 1e100  # where the centroids lie that pad the last leaves
STACK = 96  # numbers that a search needs for the deepest tree


class Tree(NamedTuple):
    # By node, from 1, in heap order: where its box begins, is split and ends along the axis,
    # which is the node's depth modulo the measures.
    splits: Array
    leaves: Array  # by leaf, axis and lane
    cells: Array  # by leaf and lane, flat


def build_tree(centroids: Array) -> Tree:
    count, measures = centroids.shape
    levels = ((count - 1) // LEAF).bit_length()
    points = np.full((LEAF << levels, measures), _NOWHERE)
    points[:count] = centroids
    order, splits = np.arange(len(points), dtype=np.int32), np.zeros((1 << levels, 3))
    lows, highs = np.zeros((1, measures)), np.full((1, measures), _NOWHERE)
    for level in range(levels):
        nodes, axis = order.reshape(1 << level, -1), level % measures
        nodes[:] = np.take_along_axis(nodes, np.argsort(points[nodes, axis], kind="stable"), axis=1)
        middles = points[nodes[:, nodes.shape[1] // 2], axis]
        splits[1 << level : 2 << level] = np.transpose([lows[:, axis], middles, highs[:, axis]])
        lows, highs = np.repeat(lows, 2, axis=0), np.repeat(highs, 2, axis=0)
        highs[::2, axis] = lows[1::2, axis] = middles
    return Tree(splits, np.ascontiguousarray(points[order].reshape(-1, LEAF, measures).transpose(0, 2, 1)), order)


@inline
def nearest_lane(squares: Vector, count: int) -> tuple[Any, int]:
    """The least of `count` squared distances, and its lane."""
    # Positive floats order like their bits. The lane's number rides in the last few.
    closest = least(view(squares, np.uint64) & -count | positions(np.uint64, count))
    return np.uint64(closest).view(np.float64), i64(closest) & (count - 1)


@inline
def nearest_cell(tree: Tree, point: Array, stack: Array) -> int:
    """The nearest centroid. `stack` holds three numbers for each level: a node, its axis and its box's distance."""
    splits, leaves, cells = tree
    measures, best, cell, node, axis, distance, waiting = len(point), np.inf, 0, 1, 0, 0.0, 0
    while True:
        while node < len(splits):
            x, low, middle, high = point[u64(axis)], splits[u64(node), 0], splits[u64(node), 1], splits[u64(node), 2]
            gap = x - min(max(x, low), high)
            farther = distance + ((x - middle) ** 2 - gap * gap)  # the other half differs along this axis alone
            node, axis = 2 * node + (x >= middle), (axis + 1) * (axis + 1 < measures)
            stack[u64(waiting)], stack[u64(waiting + 1)], stack[u64(waiting + 2)] = node ^ 1, axis, farther
            waiting += 3 * (farther < best)
        leaf, squares = node - len(splits), zeros(leaves, LEAF)
        for i in range(measures):
            gaps = load(leaves, (leaf * measures + i) * LEAF, LEAF) - point[i]
            squares = fma(gaps, gaps, squares)
        square, lane = nearest_lane(squares, LEAF)
        if square < best:
            best, cell = square, leaf * LEAF + lane
        while waiting and stack[u64(waiting - 1)] >= best:
            waiting -= 3
        if not waiting:
            return int(cells[u64(cell)])
        waiting -= 3
        node, axis, distance = int(stack[u64(waiting)]), int(stack[u64(waiting + 1)]), stack[u64(waiting + 2)]


@kernel
def find_nearest(tree: Tree, points: Array, cells: Array, stack: Array) -> None:
    for i in range(len(points)):
        cells[i] = nearest_cell(tree, points[i], stack)


def nearest_cells(tree: Tree, points: Array) -> Array:
    cells = np.empty(len(points), np.int32)
    for i in range(0, len(points), 4096):  # in pieces, so that Ctrl-C is seen
        find_nearest(tree, points[i : i + 4096], cells[i:], np.empty(STACK))
    return cells
