"""A table that finds most points' cells at once, for one or two measures.

The unit square is cut into boxes, and each lists the few centroids that are nearest to some point in it.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from fastqd.elites.tree import Tree, nearest_cells, nearest_lane
from fastqd.kernels.jit import aligned, i64, inline, u64
from fastqd.kernels.lanes import fma, gather_quads
from fastqd.records import Array

UNLISTED = -1
_LENGTH, _BOXES_PER_CELL, _MOST_BOXES = 4, 6, 1 << 18


class Shortlists(NamedTuple):
    boxes: Array  # by row, column and lane: where a centroid is in `points`; all UNLISTED if the box has too many
    points: Array  # by centroid: its measures, padded to four with zeros


NO_SHORTLISTS = Shortlists(np.full((1, 1, _LENGTH), UNLISTED, np.int32), aligned(1, 4))


def _candidates(centroids: Array, tree: Tree) -> tuple[int, Array, Array]:
    """The boxes along an axis, and pairs of a box and a centroid that may own part of it.

    Boxes are halved again and again. Each keeps those of its parent's centroids that are nearer than the
    owner of its centre at one of its corners at least.
    """
    count, measures = centroids.shape
    halves = np.array(list(itertools.product((0, 1), repeat=measures)), np.int32)
    side, corners, members = 1, np.zeros((count, measures), np.int32), np.arange(count, dtype=np.int32)
    boxes: Any = np.zeros(count, np.intp)
    while side**measures < min(_BOXES_PER_CELL * count, _MOST_BOXES):
        side, members = 2 * side, np.repeat(members, len(halves))
        corners = (2 * corners[:, np.newaxis] + halves).reshape(-1, measures)
        shape = (side,) * measures
        centres = (np.indices(shape).reshape(measures, -1).T.copy() + 0.5) / side
        boxes = np.ravel_multi_index(tuple(corners.T), shape)
        owners, handicap = nearest_cells(tree, centres)[boxes], np.zeros(len(boxes))
        for place, values in zip(corners.T, centroids.T, strict=True):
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
    points = aligned(count, 4)
    points[:, :measures] = centroids
    return Shortlists(np.where(lengths > _LENGTH, UNLISTED, lists).reshape(side, -1, _LENGTH), points)


@inline
def listed_cell(shortlists: Shortlists, x: float, y: float) -> int:
    """The cell of a point in the unit square, or UNLISTED. With one measure, `y` is 0."""
    boxes, points = shortlists
    rows, columns, _ = boxes.shape
    row, column = min(i64(x * rows), rows - 1), min(i64(y * columns), columns - 1)
    if boxes[u64(row), u64(column), 0] == UNLISTED:
        return UNLISTED
    xs, ys, _, _ = gather_quads(points, boxes, (row * columns + column) * _LENGTH, _LENGTH)
    _, lane = nearest_lane(fma(ys - y, ys - y, (xs - x) * (xs - x)), _LENGTH)
    return int(boxes[u64(row), u64(column), u64(lane)] >> 2)
