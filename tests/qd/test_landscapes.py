"""The built-in problems and their references, against NumPy."""

import numpy as np
import pytest

import fastqd
from fastqd.qd import reference
from tests.support import small_elites
from tests.twins import landscapes

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("problem", [*landscapes.BOUNDED, *landscapes.UNBOUNDED])
@pytest.mark.parametrize("dimension", [2, 3, 8, 9, 100])
@pytest.mark.parametrize("spread", [1, 30])
def test_objectives_and_measures(problem, dimension, spread):
    bound = spread * landscapes.BOUNDED.get(problem, [5.12])[0]
    x = np.random.default_rng(dimension).uniform(-bound, bound, (777, dimension))
    x[:3] = [[0], [bound], [-bound]]
    for ours, exact in zip(
        reference.evaluate(small_elites(problem=problem).recipe().problem, x),
        landscapes.evaluate(problem, x),
        strict=True,
    ):
        assert np.abs(ours - exact).max() <= 1e-12 * np.abs(exact).max()


@pytest.mark.parametrize("problem", landscapes.BOUNDED)
def test_worst_is_the_worst_value_within_the_bounds(problem):
    bound, function = landscapes.BOUNDED[problem]
    diagonal = np.linspace(-bound, bound, 1_000_001)[:, None].repeat(3, axis=1)
    assert small_elites(problem=problem).domain.worst == pytest.approx(function(diagonal).max(), rel=1e-8)


@pytest.mark.parametrize("problem", ["sphere", "rastrigin", "ackley", "schwefel", "styblinski-tang"])
def test_the_exact_reference_is_each_bins_least_value(problem):
    bound, function = landscapes.BOUNDED[problem]
    side = np.linspace(-bound, bound, 1201)
    rest = min(np.linspace(-bound, bound, 20_001), key=lambda x: function(np.array([[x]]))[0])
    points = np.stack([*np.meshgrid(side, side, indexing="ij"), np.full((1201, 1201), rest)], axis=2)
    values = function(points.reshape(-1, 3)).reshape(1201, 1201)
    sampled = [[values[200 * i : 200 * i + 201, 300 * j : 300 * j + 301].min() for j in range(4)] for i in range(6)]
    gaps = sampled - small_elites(problem=problem, bins="6x4").assets()["reference"]
    assert gaps.min() > -1e-4
    assert gaps.max() < 2e-3 * np.ptp(values)


def test_rastrigins_references():
    exact = fastqd.MapElites().assets()["reference"]
    assert exact.max() == pytest.approx(75.80768, abs=1e-5)
    gaps = fastqd.MapElites(reference="run").assets()["reference"] - exact
    assert gaps.min() > -1e-9
    assert 0.05 < gaps.mean() < 0.13
