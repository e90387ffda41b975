"""Vector maths and random numbers, against NumPy and SciPy."""

import functools

import numba
import numpy as np
import pytest
from scipy import special

from fastqd.kernels import maths, random, variates
from fastqd.kernels.lanes import load, store
from fastqd.qd.emitters.mutation import choose_genes
from tests.twins import random as twin

pytestmark = pytest.mark.kernels
RNG = np.random.default_rng(1)


def mapped(function, x):
    @numba.njit
    def apply(x):
        for i in range(0, len(x), 8):
            store(x, i, function(load(x, i, 8)))
        return x

    return apply(np.resize(x, -(-len(x) // 8) * 8))[: len(x)]


def test_cosine_and_versine_over_all_magnitudes():
    wide = RNG.choice([-1, 1], 50_000) * 10 ** RNG.uniform(-300, 300, 50_000)
    turns = np.concatenate([RNG.uniform(-6, 6, 100_000), np.arange(-16, 17) / 8, wide])
    fraction = turns - np.round(turns)
    assert np.abs(mapped(maths.cosine, turns) - np.cos(2 * np.pi * fraction)).max() < 2e-15
    np.testing.assert_allclose(mapped(maths.versine, turns), 2 * np.sin(np.pi * fraction) ** 2, 2e-14, 1e-300)


def test_log2_over_all_normal_floats():
    x = np.concatenate([2 ** RNG.uniform(-1022, 1023, 100_000), 1 + RNG.normal(0, 1e-9, 1000), RNG.random(50_000), [1]])
    np.testing.assert_allclose(mapped(maths.log2, x), np.log2(x), 2e-15)
    assert mapped(maths.log2, np.zeros(1))[0] == -1023


def test_exp2_over_its_range():
    x = np.concatenate([RNG.uniform(-1021, 1023, 100_000), RNG.uniform(-1, 1, 50_000), [0, -1021, 1023]])
    np.testing.assert_allclose(mapped(maths.exp2, x), np.exp2(x), 1e-15)
    assert list(mapped(maths.exp2, np.array([-np.inf, -1e9]))) == [2.0**-1021] * 2


def test_draws_are_splitmix64():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]  # for the seed 1234567
    draw = numba.njit(lambda key, i: random.draw(key, i))
    assert [draw(1234567, i) % 2**64 for i in range(3)] == [twin.draw(1234567, i) for i in range(3)] == published


@pytest.mark.parametrize("shape", [variates.NORMAL, 0.0, 0.5, 10.0, 1e6])
def test_a_table_inverts_its_tail_in_every_piece(shape):
    chance = np.ldexp(1 + RNG.random(200_000), RNG.integers(-32, 0, 200_000))
    mantissa, exponent = np.frexp(chance)
    cut, place = np.divmod(2 * mantissa - 1, 1 / 64)
    cubics = variates.table_of(shape).reshape(32, 64, 4)[(exponent + 1022) % 32, cut.astype(int)]
    sizes = np.polynomial.polynomial.polyval(place, cubics.T, tensor=False)
    exact = -special.ndtri(chance / 2) if shape == variates.NORMAL else 1 - chance ** (1 / (shape + 1))
    assert (np.abs(sizes - exact) < 2e-10 + 1e-15 / chance).all()  # far out, the chance is off by a rounding error


def test_normal_variates_equal_their_twin():
    fill = numba.njit(lambda *arguments: variates.fill_variates(*arguments))
    values = np.empty(5032)
    fill(values, 5000, variates.table_of(variates.NORMAL), 7, np.empty(5032, np.uint64))
    np.testing.assert_allclose(values[:5000], [twin.normal(7, i) for i in range(5000)], 0, 2e-10)


@functools.cache
def chooser():
    return numba.njit(lambda *arguments: choose_genes(*arguments))


@pytest.mark.parametrize("rate", [0.0, 1e-30, 0.01, 0.3, 0.5, 0.75, 1 - 2**-53, 1.0])
@pytest.mark.parametrize("genes", [1, 64, 333])
def test_chosen_genes_equal_their_twin(rate, genes):
    words = np.zeros(6, np.int64)
    count = chooser()(words, 128, genes, rate, 5)
    chosen = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    assert list(chosen) == [i for i in range(genes) if twin.coin(5, 128 + i, rate)]
    assert count == len(chosen)
