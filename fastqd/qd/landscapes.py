"""The built-in problems' formulas: a stage for each name in `problems.LANDSCAPES`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import inline, kernel, stage, u64
from fastqd.kernels.lanes import Vector, fma, load, magnitude, positions, sqrt, store, total, where, zeros
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import LN_2, cosine, exp2, versine
from fastqd.qd.state import LINE, WIDE, Search

Term = Callable[[Vector], Vector]

_TURNS = 1 / (2 * math.pi)  # in a radian


@inline
def _same(x: Vector) -> Vector:
    return x


@inline
def _sum(source: Array, term: Term, start: int, count: int) -> Any:
    """Add up the terms of `count` values from `start` on."""
    whole = (count - 1) // LINE * LINE
    partial = where(positions(np.int64, LINE) < count - whole, term(load(source, start + whole, LINE)), 0.0)
    for i in range(0, whole, LINE):
        partial += term(load(source, start + i, LINE))
    return total(partial)


@inline
def _add_terms(search: Search, source: Array, term: Term, count: int, sums: Array) -> None:
    """For each child, add up the terms of its first `count` values."""
    dimension = search.rules.dimension
    for child in range(search.now.count):
        sums[child] = _sum(source, term, child * dimension, count)


@inline
def _sum_over_genes(search: Search, term: Term, sums: Array) -> None:
    if search.rules.dimension >= WIDE:
        _add_terms(search, search.children, term, search.rules.dimension, sums)
        return
    for i in range(0, search.now.count * search.rules.dimension, WIDE):  # short rows would waste lanes
        store(search.terms, i, term(load(search.children, i, WIDE)))
    _add_terms(search, search.terms, _same, search.rules.dimension, sums)


@inline
def _first_genes_as_measures(search: Search) -> int:
    dimension = search.rules.dimension
    for measure in range(len(search.measures)):
        for child in range(search.now.count):
            search.measures[measure, child] = search.children[u64(child * dimension + measure)]
    return NEXT


@inline
def _separable(search: Search, term: Term) -> int:
    _sum_over_genes(search, term, search.objectives)
    return _first_genes_as_measures(search)


@inline
def _square(x: Vector) -> Vector:
    return x * x


@inline
def _rastrigin(x: Vector) -> Vector:
    return fma(versine(x), 10.0, x * x)


@inline
def _schwefel(x: Vector) -> Vector:
    return 418.9828872724337 - x * cosine(fma(sqrt(magnitude(x)), _TURNS, -0.25))


@inline
def _styblinski_tang(x: Vector) -> Vector:
    return 0.5 * x * fma(fma(x, x, -16.0), x, 5.0)


@stage
def sphere(search: Search) -> int:
    return _separable(search, _square)


@stage
def rastrigin(search: Search) -> int:
    return _separable(search, _rastrigin)


@stage
def schwefel(search: Search) -> int:
    return _separable(search, _schwefel)


@stage
def styblinski_tang(search: Search) -> int:
    return _separable(search, _styblinski_tang)


@kernel
def ackley_of_sums(squares: Array, versines: Array, count: int, dimension: int) -> None:
    """Replace each sum of x**2 by Ackley's value, given the sum of 1 - cos(2 pi x) too."""
    for i in range(0, count, LINE):
        funnel = 1.0 - exp2(sqrt(load(squares, i, LINE) / dimension) * (-0.2 / LN_2))
        ripples = 1.0 - exp2(load(versines, i, LINE) * (-1.0 / LN_2 / dimension))
        store(squares, i, 20.0 * funnel + math.e * ripples)


@stage
def ackley(search: Search) -> int:
    _sum_over_genes(search, _square, search.objectives)
    _sum_over_genes(search, versine, search.measures[0])
    ackley_of_sums(search.objectives, search.measures[0], search.now.count, search.rules.dimension)
    return _first_genes_as_measures(search)


@stage
def rosenbrock(search: Search) -> int:
    for i in range(0, search.now.count * search.rules.dimension, WIDE):
        x, following = load(search.children, i, WIDE), load(search.children, i + 1, WIDE)
        store(search.terms, i, 100.0 * _square(following - x * x) + _square(1.0 - x))
    _add_terms(search, search.terms, _same, search.rules.dimension - 1, search.objectives)
    return _first_genes_as_measures(search)


# Fontaine and Nikolaidis's problems

_BOUND, _OPTIMUM = 5.12, 2.048
_SPHERE_AT_BOUND = 51.380224  # the shifted functions' terms at -5.12
_RASTRIGIN_AT_BOUND = 56.45295058451706


@inline
def _folded(x: Vector) -> Vector:
    return where(magnitude(x) <= _BOUND, x, _BOUND / x)


@inline
def _linear_projection(search: Search, loss: Term, full_loss: float) -> int:
    """The objective falls from 100 to 0 as the mean loss rises to `full_loss`."""
    children, dimension, half = search.children, search.rules.dimension, search.rules.dimension // 2
    for child in range(search.now.count):  # one pass, so that the loss is summed while the divider works
        start = child * dimension
        search.measures[0, child] = _sum(children, _folded, start, half)
        search.measures[1, child] = _sum(children, _folded, start + half, dimension - half)
        search.objectives[child] = 100.0 - _sum(children, loss, start, dimension) * (100.0 / (full_loss * dimension))
    return NEXT


@inline
def _shifted_sphere(x: Vector) -> Vector:
    return _square(x - _OPTIMUM)


@inline
def _shifted_rastrigin(x: Vector) -> Vector:
    return _rastrigin(x - _OPTIMUM)


@inline
def _overshoot(x: Vector) -> Vector:
    excess = magnitude(x) - _BOUND
    return where(excess < 0.0, 0.0, excess * excess)


@stage
def lp_sphere(search: Search) -> int:
    return _linear_projection(search, _shifted_sphere, _SPHERE_AT_BOUND)


@stage
def lp_rastrigin(search: Search) -> int:
    return _linear_projection(search, _shifted_rastrigin, _RASTRIGIN_AT_BOUND)


@stage
def lp_plateau(search: Search) -> int:
    return _linear_projection(search, _overshoot, 100.0)


@stage
def arm(search: Search) -> int:
    dimension, children, turns = search.rules.dimension, search.children, search.terms
    for child in range(search.now.count):
        start, angle = child * dimension, 0.0
        for i in range(dimension):
            angle += children[u64(start + i)]
            turns[u64(i)] = angle * _TURNS
        mean, spread, x, y = angle / dimension, zeros(turns, LINE), zeros(turns, LINE), zeros(turns, LINE)
        for i in range(0, dimension, LINE):
            inside, link = positions(np.int64, LINE) < dimension - i, load(turns, i, LINE)
            spread += where(inside, _square(load(children, start + i, LINE) - mean), 0.0)
            x += where(inside, cosine(link), 0.0)
            y += where(inside, cosine(link - 0.25), 0.0)
        search.objectives[child] = 100.0 * (1.0 - total(spread) / dimension)
        search.measures[0, child], search.measures[1, child] = total(x), total(y)
    return NEXT
