"""A table that finds most points' cells at once, for one or two measures.

The unit square is cut into boxes, and each lists the few centroids that are nearest to some point in it.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import aligned, i64, inline, u64
from fastqd.kernels.lanes import fma, gather_quads, prefetch
from fastqd.qd.archives.tree import Tree, nearest_cells, nearest_lane

UNLISTED = -1
_LENGTH, _BOXES_PER_CELL, _MOST_BOXES = 4, 6, 1 << 18


class Shortlists(NamedTuple):
    rows: int
    columns: int
    lists: Array  # by row, column and lane, flat: where a centroid begins; all UNLISTED if the box has too many
    centroids: Array  # padded to four measures with zeros


NO_SHORTLISTS = Shortlists(1, 1, np.full(_LENGTH, UNLISTED, np.int32), aligned(1, 4))


def _candidates(centroids: Array, tree: Tree) -> tuple[int, Array, Array]:
    """The boxes along an axis, and pairs of a box and a centroid that may own part of it.

    Boxes are halved again and again. Each keeps those of its parent's centroids that are nearer than the
    owner of its centre at one of its corners at least. `handicap` compares the two at the most favourable.
    """
    count, measures = centroids.shape
    halves = np.array(list(itertools.product((0, 1), repeat=measures)), np.int32)
    side, corners, members = 1, np.zeros((count, measures), np.int32), np.arange(count, dtype=np.int32)
    while side**measures < min(_BOXES_PER_CELL * count, _MOST_BOXES):
        side, members = 2 * side, np.repeat(members, len(halves))
        corners = (2 * corners[:, np.newaxis] + halves).reshape(-1, measures)
        shape = (side,) * measures
        centres = (np.indices(shape).reshape(measures, -1).T.copy() + 0.5) / side
        boxes: Any = np.ravel_multi_index(tuple(corners.T), shape)
        owners, handicap = nearest_cells(tree, centres)[boxes], np.zeros(len(boxes))
        for place, values in zip(corners.T, centroids.T, strict=True):  # own squared distance less the rival's
            own, rival = values[members], values[owners]
            handicap += (own - rival) * (own + rival - 2 * (place + (own > rival)) / side)
        kept = handicap < 1e-12
        corners, members, boxes = corners[kept], members[kept], boxes[kept]
    return side, boxes, members


def shortlists_of(centroids: Array, tree: Tree) -> Shortlists:
    count, measures = centroids.shape
    if measures > 2:  # a box would meet too many cells
        return NO_SHORTLISTS
    side, boxes, members = _candidates(centroids, tree)
    lengths = np.bincount(boxes)[:, np.newaxis]
    starts = np.cumsum(lengths, axis=0) - lengths
    lists = 4 * members[np.argsort(boxes, kind="stable")][starts + np.arange(_LENGTH) % lengths]
    padded = aligned(count, 4)
    padded[:, :measures] = centroids
    return Shortlists(side, len(lists) // side, np.where(lengths > _LENGTH, UNLISTED, lists).ravel(), padded)


@inline
def listed_cells(shortlists: Shortlists, points: Array, cells: Array) -> None:
    """The cells of points in the unit square, or UNLISTED. Each pass asks ahead for what the next one reads."""
    rows, columns, lists, centroids = shortlists
    for i in range(len(cells)):
        row, column = min(i64(points[i, 0] * rows), rows - 1), min(i64(points[i, 1] * columns), columns - 1)
        cells[i] = (row * columns + column) * _LENGTH
        prefetch(lists, cells[i])
    for i in range(len(cells)):
        for lane in range(_LENGTH):
            prefetch(centroids, lists[u64(cells[i] + lane)])
    for i in range(len(cells)):
        first, cells[i] = cells[i], UNLISTED
        if lists[u64(first)] != UNLISTED:
            xs, ys, _, _ = gather_quads(centroids, lists, first, _LENGTH)
            xs, ys = xs - points[i, 0], ys - points[i, 1]
            cells[i] = lists[u64(first + nearest_lane(fma(ys, ys, xs * xs), _LENGTH)[1])] >> 2
