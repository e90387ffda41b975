"""CVT archives: the tree and the shortlists against a scan of all centroids."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastqd
from fastqd.qd.archives.cvt import Tessellation, tessellation
from fastqd.qd.archives.shortlists import UNLISTED, shortlists_of
from fastqd.qd.archives.tree import build_tree, nearest_cells
from tests.support import places_of

pytestmark = pytest.mark.kernels


def scanned(centroids, points):
    return [((point - centroids) ** 2).sum(axis=1).argmin() for point in points]


def found(cvt, points):
    """The cells that a search gives to children with these measures."""
    domain = fastqd.Domain(measures=[(0, 1)] * points.shape[1])
    with mock.patch("fastqd.qd.archives.grid.tessellation", return_value=cvt):
        return places_of(points, problem=domain, cells=len(cvt.centroids))


def some_points(rng, measures):
    """Half lie on the edges of boxes, the cube's own included."""
    return np.concatenate([rng.random((1000, measures)), rng.integers(0, 17, (1000, measures)) / 16])


@pytest.mark.parametrize(("cells", "measures"), [(1, 1), (33, 1), (1, 2), (1000, 2), (300, 5), (200, 20)])
def test_a_child_goes_to_the_nearest_centroid(cells, measures):
    cvt, points = tessellation(cells, measures), some_points(np.random.default_rng(0), measures)
    assert found(cvt, points) == list(nearest_cells(cvt.tree, points)) == scanned(cvt.centroids, points)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), cells=st.integers(100, 500), measures=st.integers(1, 2))
def test_crowded_boxes_are_left_to_the_tree(seed, cells, measures):
    rng = np.random.default_rng(seed)
    centroids, points = rng.random((cells, measures)) ** 3, some_points(rng, measures)
    tree = build_tree(centroids)
    shortlists = shortlists_of(centroids, tree)
    assert 0 < (shortlists.lists == UNLISTED).mean() < 0.5
    assert found(Tessellation(centroids, tree, shortlists), points) == scanned(centroids, points)


def test_cells_are_of_similar_size():
    sizes = np.bincount(nearest_cells(tessellation(100, 2).tree, np.random.default_rng(0).random((100_000, 2))))
    assert sizes.std() < 0.25 * sizes.mean()  # random centroids give 0.53
