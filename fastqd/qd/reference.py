"""Reference grids: the best objective that each bin can hold."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.loop import finish, repeat
from fastqd.qd import landscapes, state
from fastqd.qd.archive import end_batch, find_bins, insert
from fastqd.qd.settings import MapElites
from fastqd.qd.variation import VARIATIONS

_STREAM = 5
_SAMPLES = 16_384  # over a gene's whole range: dozens in each of Ackley's ripples
_ZOOM = 16


def stage_of(problem: str) -> Any:
    return getattr(landscapes, problem.replace("-", "_"))


def evaluate(problem: str, solutions: Array) -> tuple[Array, Array]:
    """A built-in problem's objectives (n,) and measures (n, measures) for solutions (n, dimension)."""
    count, dimension = solutions.shape
    batch = min(count, 1 << 16)
    bins = (1,) * min(2, dimension)
    search = state.start(MapElites(problem=problem, dimension=dimension, bins=bins, batch=batch, initial=batch), 0)
    return state.evaluate_all(search, functools.partial(repeat, [stage_of(problem), finish]), solutions)


def _term(problem: str) -> Callable[[Array], Array]:
    """A separable problem's term, for an array of any shape."""
    return lambda x: evaluate(problem, x.reshape(-1, 1))[0].reshape(x.shape)


def _samples(bound: float, bins: int) -> Array:
    """Points across each bin, edges included."""
    edges, count = np.linspace(-bound, bound, bins + 1), max(4, _SAMPLES // bins)
    return np.asarray(np.linspace(edges[:-1], edges[1:], count + 1, axis=1))


def _least(term: Callable[[Array], Array], bound: float, bins: int) -> Array:
    """The term's minimum in each bin: take the best sample, and zoom in on it until floats run out."""
    x, rows = _samples(bound, bins), np.arange(bins)
    for _ in range(9):
        values = term(x)
        best = values.argmin(axis=1)
        ends = x[rows, np.maximum(best - 1, 0)], x[rows, np.minimum(best + 1, x.shape[1] - 1)]
        x = np.linspace(*ends, _ZOOM + 1, axis=1)
    return np.asarray(values.min(axis=1))


def _sum_over_axes(columns: list[Array]) -> Array:
    return np.asarray(functools.reduce(np.add.outer, columns))


def _ackley(bound: float, dimension: int, bins: tuple[int, ...]) -> Array:
    """Ackley's function rises with, and is concave in, the sums of x**2 and of 1 - cos(2 pi x).

    So in a bin it is least where each measured gene minimises x**2 + w (1 - cos(2 pi x)) for one common
    weight w, and the other genes are 0. Trying many weights comes within 1e-4 of the optimum.
    """
    samples = [np.linspace(x[:, 0], x[:, -1], 8 * x.shape[1] - 7, axis=1) for x in (_samples(bound, n) for n in bins)]
    squares = [x * x for x in samples]
    versines = [(_term("rastrigin")(x) - x * x) / 10 for x in samples]
    best, weight = np.full(bins, np.inf), 1e-3
    while weight < 1e6:
        picks = [(s + weight * v).argmin(axis=1, keepdims=True) for s, v in zip(squares, versines, strict=True)]
        sums = (
            _sum_over_axes([np.take_along_axis(x, pick, 1)[:, 0] for x, pick in zip(terms, picks, strict=True)])
            for terms in (squares, versines)
        )
        values, ripples = (np.append(x, np.zeros(state.LINE)) for x in sums)
        landscapes.ackley_of_sums(values, ripples, best.size, dimension)
        best, weight = np.minimum(best, values[: best.size].reshape(bins)), weight * 1.06
    return best


@functools.lru_cache(maxsize=64)
def _separable(problem: str, bound: float, bins: int) -> Array:
    return _least(_term(problem), bound, bins)


@functools.lru_cache(maxsize=16)
def _reference(kind: str, problem: str, bound: float, dimension: int, bins: tuple[int, ...]) -> Array:
    if kind == "run":
        key = int(np.random.SeedSequence(0, spawn_key=(_STREAM,)).generate_state(1)[0])
        search = state.start(MapElites(problem=problem, dimension=dimension, bins=bins), 0, key=key)
        repeat([*VARIATIONS["polynomial"], stage_of(problem), find_bins, insert, end_batch], search)
        return search.grid.block(bins, minimize=True)["objective"]
    if problem == "ackley":
        return _ackley(bound, dimension, bins)
    rest = (dimension - len(bins)) * _separable(problem, bound, 1)[0]
    return np.asarray(_sum_over_axes([_separable(problem, bound, count) for count in bins]) + rest)


_lock = threading.Lock()


def reference_of(settings: MapElites) -> Array | None:
    """The condition's reference grid, with NaN in empty bins."""
    if settings.reference == "none":
        return None
    assert isinstance(settings.problem, str)
    dimension = len(settings.bins) if settings.reference == "run" else settings.dimension
    with _lock:
        return _reference(
            settings.reference, settings.problem, settings.domain.measures[0][1], dimension, settings.bins
        )
