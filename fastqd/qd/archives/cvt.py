"""Centroidal Voronoi tessellations of the unit cube."""

import functools
import threading
from typing import NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.qd.archives.shortlists import Shortlists, shortlists_of
from fastqd.qd.archives.tree import Tree, build_tree, nearest_cells

SAMPLES_PER_CELL, FEWEST_SAMPLES, ROUNDS = 10, 20_000, 12
_STREAM = 4
_lock = threading.Lock()


class Tessellation(NamedTuple):
    centroids: Array
    tree: Tree
    shortlists: Shortlists


@functools.lru_cache(maxsize=8)
def _tessellation(cells: int, measures: int) -> Tessellation:
    count = max(FEWEST_SAMPLES, SAMPLES_PER_CELL * cells)
    bits = np.random.PCG64(np.random.SeedSequence(0, spawn_key=(_STREAM,))).random_raw((count, measures))
    samples = (bits >> np.uint64(11)) / 2.0**53
    centroids = samples[:cells].copy()
    for _ in range(ROUNDS):
        owners = nearest_cells(build_tree(centroids), samples)
        sizes = np.bincount(owners, minlength=cells)
        for axis in range(measures):
            np.divide(np.bincount(owners, samples[:, axis], cells), sizes, out=centroids[:, axis], where=sizes > 0)
    tree = build_tree(centroids)
    return Tessellation(centroids, tree, shortlists_of(centroids, tree))


def tessellation(cells: int, measures: int) -> Tessellation:
    """Centroids from Lloyd's algorithm on fixed uniform samples. Threads share one copy."""
    with _lock:
        return _tessellation(cells, measures)
