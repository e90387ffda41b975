"""Users' own problems and variations, as they declare them."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.records import Array, Probes
from fastqd.functions.functions import UserFunction
from fastqd.functions.probes import PROBES, probe, shown, users_generator
from fastqd.qd.problems import Domain, Range

SUPPLIED = ("rng", "other")  # arguments that fastqd fills in; the rest are parameters


def _ranges(name: str, value: Any) -> tuple[Range, ...]:
    try:
        pairs = np.atleast_2d(np.array(value, float))
    except (TypeError, ValueError):
        pairs = np.empty((0, 0))
    widths = np.diff(pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not (widths.size and np.isfinite(widths).all() and (widths > 0).all()):
        raise InputError(f"{name} must be a (low, high) pair or a list of them, finite and with low below high.")
    return tuple((low, high) for low, high in pairs.tolist())


class Problem(UserFunction):
    """A user's function with its domain. `fastqd.problem` makes one."""

    def __init__(
        self, function: Callable[..., Any], domain: Domain, dimension: int | None, vectorized: bool, compile: bool
    ) -> None:
        super().__init__(function, compile)
        self.domain, self.dimension, self.vectorized = domain, dimension, vectorized

    @property
    def identity(self) -> str:
        domain = self.domain
        return f"{super().identity}\n{[domain.bounds, domain.measures, domain.minimize, domain.worst, self.vectorized]}"


def problem(
    *,
    measures: Sequence[Range],
    bounds: Range | Sequence[Range] | None = None,
    minimize: bool = False,
    worst: float | None = None,
    vectorized: bool = False,
    compile: bool = True,
) -> Callable[[Callable[..., Any]], Problem]:
    """Declare a function of a solution, which returns `(objective, measures)`, as a problem.

    measures: the range of each measure. A solution outside them is discarded.
    bounds: one range for all genes, or one for each, which also fixes the dimension.
    worst: the worst objective worth counting. The QD-score is measured from it.
    vectorized: the function takes an (n, dimension) array. It returns n objectives, and either an
        (n, measures) array or a tuple with an array for each measure.
    compile: False runs it as Python without trying Numba.

    An argument named `rng` receives the run's `numpy.random.Generator`. Other arguments become settings.
    """
    if worst is not None and not (isinstance(worst, int | float | np.number) and np.isfinite(worst)):
        raise InputError(f"worst must be a finite number, not {worst!r}.")
    genes = None if bounds is None else _ranges("bounds", bounds)
    domain = Domain(genes, _ranges("measures", measures), bool(minimize), None if worst is None else float(worst))
    dimension = len(genes) if genes and np.ndim(bounds) == 2 else None  # type: ignore[arg-type]
    return functools.partial(Problem, domain=domain, dimension=dimension, vectorized=vectorized, compile=compile)


def parameters_of(user: UserFunction) -> dict[str, Any]:
    """The arguments that are settings, with their defaults."""
    settable = bool | int | float | str | np.number
    return {
        name: default.item() if isinstance(default, np.number) else default
        for name, default in user.keywords.items()
        if name not in SUPPLIED and (default is inspect.Parameter.empty or isinstance(default, settable))
    }


def _probe_solutions(domain: Domain, dimension: int, count: int) -> Array:
    """Points spread over the bounds, from plain arithmetic so that no library's release can move them."""
    index = np.arange(1, count * dimension + 1, dtype=np.uint64).reshape(count, dimension)
    shares = (index * index * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2.0**53
    low, high = np.transpose(domain.bounds or ((-1.0, 1.0),))
    return np.asarray(low + shares * (high - low))


def _supplied(user: UserFunction, parameters: dict[str, Any]) -> dict[str, Any]:
    return parameters | ({"rng": users_generator(0)} if "rng" in user.keywords else {})


def _floats(value: Any) -> Array | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array.astype(float) if array.dtype.kind in "biuf" else None


def checked_result(name: str, result: Any, measures: int, count: int | None) -> tuple[Array, Array]:
    """A problem's objectives and its measures, by measure. `count` is the batch's size, if it took one."""
    rows = () if count is None else (count,)
    if isinstance(result, tuple | list) and len(result) == 2:
        objective, values = _floats(result[0]), _floats(result[1])
        if values is not None and measures == 1 and values.shape == rows:
            values = values[np.newaxis]
        elif values is not None and isinstance(result[1], np.ndarray):
            values = values.T
        if (
            objective is not None
            and values is not None
            and (objective.shape, values.shape) == (rows, (measures, *rows))
        ):
            return objective, values
    wanted = f"(a number, {measures} measures)"
    if count is not None:
        wanted = f"arrays of shapes ({count},) and ({count}, {measures}) for {count} solutions"
    raise InputError(f"{name or 'The problem'} must return {wanted}, not {shown(result)}.")


def probe_problem(user: Problem, function: Any, dimension: int, parameters: dict[str, Any]) -> Probes:
    measures, keywords = len(user.domain.measures), _supplied(user, parameters)
    count = (PROBES + (measures == PROBES)) if user.vectorized else None  # never square, so a transpose shows
    solutions = _probe_solutions(user.domain, dimension, count or PROBES)

    def numbers(result: Any) -> list[float]:
        return list(np.append(*checked_result(user.name, result, measures, count)).tolist())

    if user.vectorized:
        return probe(lambda _: function(solutions, **keywords), numbers, 1)
    return probe(lambda i: function(solutions[i], **keywords), numbers)


def probe_variation(
    user: UserFunction, function: Any, domain: Domain, dimension: int, parameters: dict[str, Any]
) -> Probes:
    solutions, keywords = _probe_solutions(domain, dimension, 2 * PROBES), _supplied(user, parameters)

    def call(i: int) -> Any:
        return function(
            solutions[i], **keywords, **({"other": solutions[PROBES + i]} if "other" in user.keywords else {})
        )

    def numbers(result: Any) -> list[float]:
        child = _floats(result)
        if child is None or child.shape != (dimension,):
            raise InputError(
                f"The variation {user.name} must return an array of {dimension} genes, not {shown(result)}."
            )
        return [*child[:4].tolist(), float(np.abs(child).sum())]

    return probe(call, numbers)
