"""Each variation's children, against its formula."""

import numpy as np
import pytest
from scipy import stats

import fastqd
from fastqd.kernels.loop import Loop
from fastqd.qd.search import Searcher
from fastqd.qd.state import solutions_of

pytestmark = pytest.mark.kernels
COUNT, BOUND = 500_000, 5.12


def children(*elites, **settings):
    condition = fastqd.MapElites(dimension=len(elites[0]), batch=COUNT, **settings)
    searcher = Searcher(condition.recipe(), 1)
    pool = searcher.search.pool
    pool.rows[: len(elites), : condition.dimension], pool.filled[0] = elites, len(elites)
    Loop(searcher.asking).once()
    return solutions_of(searcher.search)


def assert_uniform(chances):
    """In the bulk, and in each tail."""
    assert stats.kstest(chances, "uniform").pvalue > 1e-4
    for tail in (1e-2, 1e-3, 1e-4):
        for count in ((chances < tail).sum(), (chances > 1 - tail).sum()):
            assert stats.binomtest(int(count), len(chances), tail).pvalue > 1e-4


def debs_u(x, child, eta):
    """The u for which Deb's formula gives this child."""
    step = (child - x) / (2 * BOUND)
    behind = np.where(step < 0, BOUND - x, x + BOUND) / (2 * BOUND)
    twice = ((1 - np.abs(step)) ** (eta + 1) - behind ** (eta + 1)) / (1 - behind ** (eta + 1))
    return np.where(step < 0, twice / 2, 1 - twice / 2)


@pytest.mark.parametrize("eta", [0, 2.5, 10, 20, 500])
def test_polynomial(eta):
    parent = [0, -4, 5.1]
    found = children(parent, eta=eta, mutation_rate=1)
    assert np.abs(found).max() <= BOUND
    for x, column in zip(parent, found.T, strict=True):
        assert_uniform(debs_u(x, column, eta))


def test_polynomial_on_a_bound_stays_half_the_time():
    low, high = children([-BOUND, BOUND], mutation_rate=1).T
    assert (low.min(), high.max()) == (-BOUND, BOUND)
    assert ((low < -BOUND + 1e-12).mean(), (high > BOUND - 1e-12).mean()) == pytest.approx((0.5, 0.5), abs=0.003)


def test_gaussian():
    found = children([1, -5, 0, 0], variation="gaussian", sigma=2, mutation_rate=1, bounds="none")
    assert_uniform(stats.norm.cdf(found, [1, -5, 0, 0], 2).ravel())
    assert np.abs(np.corrcoef(found.T) - np.eye(4)).max() < 0.006
    clipped = children([1, -5, 0, 0], variation="gaussian", sigma=2, mutation_rate=1)
    assert np.array_equal(clipped, found.clip(-BOUND, BOUND))


@pytest.mark.parametrize("variation", ["polynomial", "gaussian"])
@pytest.mark.parametrize("rate", [0.07, 0.5])
def test_genes_mutate_independently_and_none_is_forced(variation, rate):
    counts = np.bincount((children([0.5] * 3, variation=variation, mutation_rate=rate) != 0.5).sum(axis=1))
    assert stats.chisquare(counts, COUNT * stats.binom.pmf(range(4), 3, rate)).pvalue > 1e-4


def test_parents_are_uniform():
    found = children(*([i / 2, 0] for i in range(7)), mutation_rate=0)
    assert stats.chisquare(np.unique(found[:, 0], return_counts=True)[1]).pvalue > 1e-4


def test_iso_line():
    found = children([0, 0], [300, 400], variation="iso-line", bounds="none", line_sigma=0.05, sigma=1e-3)
    along, across = found @ [0.6, 0.8], found @ [0.8, -0.6]
    assert_uniform(stats.norm.cdf(across, 0, 1e-3))
    step = np.where(along > 250, along - 500, along)  # half the mates are the parent itself
    assert_uniform((stats.norm.cdf(step, 0, 1e-3) + stats.norm.cdf(step, 0, 25)) / 2)


def test_random_starts():
    assert_uniform(children([0, 0], variation="random").ravel() / (2 * BOUND) + 0.5)
    assert_uniform(stats.norm.cdf(children([0, 0], variation="random", start="normal", bounds="none")).ravel())
