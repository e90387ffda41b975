"""Centroidal Voronoi tessellations of the unit cube, and a k-d tree that finds a point's cell."""

import functools
import threading
from typing import NamedTuple

import numpy as np

from fastqd.kernels.jit import i64, inline, kernel, u64
from fastqd.kernels.lanes import fma, least, load, positions, view, zeros
from fastqd.records import Array

LEAF = 32  # centroids that one vector compares
SAMPLES_PER_CELL, FEWEST_SAMPLES, ROUNDS = 10, 20_000, 12
_STREAM = 4
_NOWHERE = 1e100  # where the centroids lie that pad the last leaves
_lock = threading.Lock()


class Tree(NamedTuple):
    splits: Array  # by node, from 1, in heap order; the axis is the node's depth modulo the measures
    leaves: Array  # by leaf, axis and lane
    cells: Array  # by leaf and lane, flat


NO_TREE = Tree(np.empty(0), np.empty((0, 0, LEAF)), np.empty(0, np.int32))


def build_tree(centroids: Array) -> Tree:
    count, measures = centroids.shape
    levels = ((count - 1) // LEAF).bit_length()
    points = np.full((LEAF << levels, measures), _NOWHERE)
    points[:count] = centroids
    order, splits = np.arange(len(points), dtype=np.int32), np.empty(1 << levels)
    for level in range(levels):
        nodes = order.reshape(1 << level, -1)
        nodes[:] = np.take_along_axis(nodes, np.argsort(points[nodes, level % measures], kind="stable"), axis=1)
        splits[1 << level : 2 << level] = points[nodes[:, nodes.shape[1] // 2], level % measures]
    return Tree(splits, np.ascontiguousarray(points[order].reshape(-1, LEAF, measures).transpose(0, 2, 1)), order)


@inline
def nearest_cell(tree: Tree, point: Array, stack: Array) -> int:
    """The nearest centroid. `stack` holds three numbers for each level: a node, its axis and its least distance."""
    splits, leaves, cells = tree
    measures, best, cell, node, axis, waiting = len(point), np.inf, 0, 1, 0, 0
    while True:
        while node < len(splits):
            offset = point[u64(axis)] - splits[u64(node)]
            node, axis = 2 * node + (offset >= 0), (axis + 1) * (axis + 1 < measures)
            stack[u64(waiting)], stack[u64(waiting + 1)], stack[u64(waiting + 2)] = node ^ 1, axis, offset * offset
            waiting += 3 * (offset * offset < best)
        leaf, squares = node - len(splits), zeros(leaves, LEAF)
        for i in range(measures):
            gaps = load(leaves, (leaf * measures + i) * LEAF, LEAF) - point[i]
            squares = fma(gaps, gaps, squares)
        # Positive floats order like their bits. The lane's number rides in the last five.
        closest = least(view(squares, np.uint64) & -LEAF | positions(np.uint64, LEAF))
        if np.uint64(closest).view(np.float64) < best:
            best, cell = np.uint64(closest).view(np.float64), leaf * LEAF + (i64(closest) & (LEAF - 1))
        while waiting and stack[u64(waiting - 1)] >= best:
            waiting -= 3
        if not waiting:
            return int(cells[u64(cell)])
        waiting -= 3
        node, axis = int(stack[u64(waiting)]), int(stack[u64(waiting + 1)])


@kernel
def find_nearest(tree: Tree, points: Array, cells: Array, stack: Array) -> None:
    for i in range(len(points)):
        cells[i] = nearest_cell(tree, points[i], stack)


def nearest_cells(tree: Tree, points: Array) -> Array:
    cells = np.empty(len(points), np.int32)
    for i in range(0, len(points), 4096):  # in pieces, so that Ctrl-C is seen
        find_nearest(tree, points[i : i + 4096], cells[i:], np.empty(96))
    return cells


@functools.lru_cache(maxsize=8)
def _tessellation(cells: int, measures: int) -> tuple[Array, Tree]:
    count = max(FEWEST_SAMPLES, SAMPLES_PER_CELL * cells)
    bits = np.random.PCG64(np.random.SeedSequence(0, spawn_key=(_STREAM,))).random_raw((count, measures))
    samples = (bits >> np.uint64(11)) / 2.0**53
    centroids = samples[:cells].copy()
    for _ in range(ROUNDS):
        owners = nearest_cells(build_tree(centroids), samples)
        sizes = np.bincount(owners, minlength=cells)
        for axis in range(measures):
            np.divide(np.bincount(owners, samples[:, axis], cells), sizes, out=centroids[:, axis], where=sizes > 0)
    return centroids, build_tree(centroids)


def tessellation(cells: int, measures: int) -> tuple[Array, Tree]:
    """Centroids from Lloyd's algorithm on fixed uniform samples, and their tree. Threads share one copy."""
    with _lock:
        return _tessellation(cells, measures)
