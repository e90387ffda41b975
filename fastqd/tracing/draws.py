"""Traced forms of `rng`, `np.random` and `random`.

The distributions are those of the originals, but the numbers are not: each is addressed by the evaluation's number
and by how many that evaluation has drawn before.
"""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from fastqd.tracing import formulas
from fastqd.tracing.graph import Term, charge, doubt_if, numbered, refuse
from fastqd.tracing.interpreter import Op
from fastqd.tracing.kinds import INTEGERS, only
from fastqd.tracing.values import TracedArray, each, kinds_of, known, lift, scalar

_MAX_CHOICES = 2.0**32  # a draw has 52 bits, so up to here no whole number is favoured by a millionth
OTHER_DRAWS = "uniform, normal, lognormal, exponential, integers and choice, from `rng` or np.random, would trace"


def _numbers(op: Op, shape: tuple[int, ...]) -> Any:
    """New draws. In a trial of a whole batch, the traced row gets those that it had alone."""
    recording, count = charge(math.prod(shape)), math.prod(shape)
    numbers = np.arange(recording.draws, recording.draws + count).reshape(shape)
    if recording.batch is None:
        recording.draws += count
    else:
        rows, row = recording.batch
        axes = [axis for axis, length in enumerate(shape) if length == rows]
        if not axes:
            refuse("a random number is not drawn for each row of the batch", "`size=len(x)` would trace")
        numbers = -1 - numbers  # the other rows' draws are never run
        own = np.moveaxis(numbers, axes[0], 0)[row : row + 1]
        own[...] = np.arange(recording.draws, recording.draws + own.size).reshape(own.shape)
        recording.draws += own.size
    stream = numbered(Op.STREAM, 0)
    return np.frompyfunc(lambda number: numbered(op, number, stream), 1, 1)(numbers)


def _draw(op: Op, formula: Callable[..., Term], size: Any, *parameters: Any, kind: type = float) -> Any:
    """`formula` takes a draw and the distribution's parameters."""
    terms = [lift(parameter).terms for parameter in parameters]
    shape = np.broadcast_shapes(*(each.shape for each in terms))
    if size is not None:
        shape = np.broadcast_to(np.broadcast_to(0, shape), known(size, "this size")).shape
    result = each(formula, _numbers(op, shape), *terms)
    if size is None and not shape:
        return scalar(result, only(kind))
    return TracedArray(np.asarray(result, object), only(np.dtype(kind).type))


def _not_negative(scale: Term) -> Term:
    doubt_if(formulas.less(scale, 0.0))
    return scale


def _between(u: Term, low: Term, high: Term) -> Term:
    return low + _not_negative(high - low) * u


def _shifted(z: Term, mean: Term, deviation: Term) -> Term:
    return mean + _not_negative(deviation) * z


def _waiting_time(u: Term, mean: Term) -> Term:
    return -formulas.log(1.0 - u) * _not_negative(mean)


def _whole_number(u: Term, low: Term, high: Term) -> Term:
    doubt_if(formulas.either(formulas.less_equal(high, low), formulas.less(_MAX_CHOICES, high - low)))
    return low + formulas.floor((high - low) * u)


def _integers(low: Any, high: Any, size: Any, kind: type, endpoint: bool = False) -> Any:
    low, high = (0, low) if high is None else (low, high)
    if not lift(low).kinds | lift(high).kinds <= INTEGERS:
        refuse("the limits of a random integer are not integers", "`int()` around them would trace")
    return _draw(Op.UNIFORM, _whole_number, size, low, lift(high) + bool(endpoint), kind=kind)  # type: ignore[operator]


class Generator:
    """Stands in for a `numpy.random.Generator`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.random.Generator, name):
            raise AttributeError(f"'Generator' object has no attribute {name!r}")
        refuse(f"`rng.{name}` has no traced form", OTHER_DRAWS)

    def _original(self) -> Any:
        refuse("it hands `rng` to a library", OTHER_DRAWS)

    def random(self, size: Any = None) -> Any:
        return _draw(Op.UNIFORM, lambda u: u, size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return _draw(Op.UNIFORM, _between, size, low, high)

    def standard_normal(self, size: Any = None) -> Any:
        return _draw(Op.NORMAL, lambda z: z, size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return _draw(Op.NORMAL, _shifted, size, loc, scale)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return _draw(Op.NORMAL, lambda *terms: formulas.exp(_shifted(*terms)), size, mean, sigma)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return _draw(Op.UNIFORM, _waiting_time, size, scale)

    def integers(self, low: Any, high: Any = None, size: Any = None, *, endpoint: bool = False) -> Any:
        return _integers(low, high, size, np.int64, endpoint)

    def choice(self, a: Any, size: Any = None) -> Any:
        return self.integers(a, size=size) if kinds_of(a) <= INTEGERS and not lift(a).terms.ndim else _pick(a, size)


def _pick(options: Any, size: Any) -> Any:
    return lift(options)[_integers(len(options), None, size, np.int64)]


def _python_uniform(a: Any, b: Any) -> Any:
    return a + (b - a) * _RNG.random()


def _python_normal(mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    return mu + _RNG.standard_normal() * sigma


_RNG = Generator()
_SHARED = ("random", "uniform", "standard_normal", "normal", "lognormal", "exponential", "choice")
FORMS: dict[Any, Callable[..., Any]] = {
    **{getattr(np.random, name): getattr(_RNG, name) for name in _SHARED},
    np.random.random_sample: _RNG.random,
    np.random.rand: lambda *shape: _RNG.random(shape or None),
    np.random.randn: lambda *shape: _RNG.standard_normal(shape or None),
    np.random.randint: lambda low, high=None, size=None: _integers(low, high, size, int),
    random.random: lambda: _RNG.random(),
    random.uniform: _python_uniform,
    random.gauss: _python_normal,
    random.normalvariate: _python_normal,
    random.expovariate: lambda lambd=1.0: _RNG.exponential() / lambd,
    random.randint: lambda a, b: _integers(a, b, None, int, endpoint=True),
    random.randrange: lambda start, stop=None: _integers(start, stop, None, int),
    random.choice: lambda seq: seq[_integers(len(seq), None, None, int)],
}
