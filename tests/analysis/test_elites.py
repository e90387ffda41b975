"""Looking up a run's elites."""

import numpy as np
import pytest

import fastqd
from fastqd.results.elites import Elites
from tests.support import small_ant, small_elites, sweep


@pytest.mark.parametrize("archive", [{}, {"cells": 20}])
def test_the_nearest_elite(archive):
    run = fastqd.run(small_elites(**archive))
    for point in ([0.3, 0.7], [99, -99]):
        row = np.linalg.norm(run.elites.measures - point, axis=1).argmin()
        elite = run.elites.nearest(point)
        assert np.array_equal(elite.solution, run.elites.solutions[row])
        assert np.array_equal(elite.measures, run.elites.measures[row])
        assert run.grid[elite.bin] == elite.objective == run.elites.objectives[row]


def test_each_measure_counts_by_its_range():
    measures, ranges = np.array([[0.9, 500], [0.1, 600]]), np.array([[0, 1], [0, 1000]])
    elites = Elites(np.array([[9, 5], [1, 6]]), np.zeros(2), measures, ["one", "other"], ranges, (10, 10))
    assert elites.nearest([0.1, 500]).solution == "other"


def test_a_program_lies_at_the_centre_of_its_bin():
    elites = fastqd.run(small_ant(method="map-elites")).elites
    assert elites.nearest((elites.bins[3] + 0.5) / 16 * [128, 1]).solution == elites.solutions[3]


@pytest.mark.parametrize("point", [0.5, [1, 2, 3], [[1, 2]], [np.nan, 0], "ab", None])
def test_a_point_needs_a_number_for_each_measure(point):
    with pytest.raises(fastqd.InputError, match="each of the 2 measures"):
        fastqd.run(small_elites()).elites.nearest(point)


def test_each_elite_lies_nearest_to_its_own_cells_centroid():
    run, results = fastqd.run(small_elites(cells=20)), sweep([small_elites(), small_elites(cells=20)], out="a.h5")
    distances = np.linalg.norm(run.elites.measures[:, None] - run.centroids, axis=2)
    assert np.array_equal(distances.argmin(axis=1), run.elites.bins[:, 0])
    of_grid, of_cells = (each.centroids for each in results)
    assert of_grid is None
    assert np.array_equal(of_cells, run.centroids)
