"""Walking one program on many trails, as a champion is tested."""

import functools
from collections import defaultdict

import numpy as np

from fastqd.ant.trail import Trail, TrailSet
from fastqd.ant.walking import ANTS, Walkers, first_pose, lay_food, make_walkers, walk_trails
from fastqd.core.records import Array


def unnumbered_food(trails: list[Trail]) -> Array:
    return (lay_food(trails, np.uint16) > 0).view(np.uint8)


def walkers_for(trail: Trail, nodes: Array, steps: int) -> Walkers:
    return make_walkers(trail, np.uint8, min(steps, trail.width * trail.height), len(nodes))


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
        batches.append((rows, np.array([unnumbered_food(row) for row in trails]), np.array(starts)))
    return batches


def food_on(tests: TrailSet, nodes: Array, steps: int) -> Array:
    """The pellets that a program eats on each trail."""
    eaten = np.empty(len(tests.trails), np.int32)
    for rows, food, starts in _batches(tests):
        counts = np.empty(rows.shape, np.int32)
        walk_trails(walkers_for(tests.trails[rows[0, 0]], nodes, steps), nodes, food.copy(), starts, steps, counts)
        eaten[rows] = counts
    return eaten
