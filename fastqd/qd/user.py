"""Users' own problems and variations, as they declare them."""

import dataclasses
import functools
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.records import Array, Probes, Record, Scalar
from fastqd.functions.function import UserFunction
from fastqd.functions.seeding import users_generator
from fastqd.functions.trials import Probe, shown
from fastqd.qd.problems import Domain, Range

SUPPLIED = ("rng", "other")  # arguments that fastqd fills in; the rest are parameters
_ELITES_TO_CHECK = 200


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
        self,
        function: Callable[..., Any],
        domain: Domain,
        dimension: int | None,
        vectorized: bool,
        noisy: bool,
        compile: bool,
    ) -> None:
        super().__init__(function, compile)
        self.domain, self.dimension, self.vectorized, self.noisy = domain, dimension, bool(vectorized), bool(noisy)

    @property
    def declaration(self) -> list[Any]:
        return [*super().declaration, *vars(self.domain).values(), self.vectorized, self.noisy]

    @property
    def is_noisy(self) -> bool:
        """Whether it says so, draws random numbers, or differed from call to call in its trial."""
        return self.noisy or self.capture.draws or not self.trial.steady


def problem(
    *,
    measures: Sequence[Range],
    bounds: Range | Sequence[Range] | None = None,
    minimize: bool = False,
    worst: float | None = None,
    vectorized: bool = False,
    noisy: bool = False,
    compile: bool = True,
) -> Callable[[Callable[..., Any]], Problem]:
    """Declare a function of a solution, which returns `(objective, measures)`, as a problem.

    measures: the range of each measure. A solution outside them is discarded.
    bounds: one range for all genes, or one for each, which also fixes the dimension.
    worst: the worst objective worth counting. The QD-score is measured from it.
    vectorized: the function takes an (n, dimension) array. It returns n objectives, and either an
        (n, measures) array or a tuple with an array for each measure.
    noisy: score it by evaluating its elites again, even if fastqd sees no noise in it.
    compile: False runs it as Python without trying Numba.

    An argument named `rng` receives the run's `numpy.random.Generator`. Other arguments become settings.
    """
    if worst is not None and not (isinstance(worst, int | float | np.number) and np.isfinite(worst)):
        raise InputError(f"worst must be a finite number, not {worst!r}.")
    genes = None if bounds is None else _ranges("bounds", bounds)
    domain = Domain(genes, _ranges("measures", measures), bool(minimize), None if worst is None else float(worst))
    dimension = len(genes) if genes and np.ndim(bounds) == 2 else None  # type: ignore[arg-type]
    return functools.partial(
        Problem, domain=domain, dimension=dimension, vectorized=vectorized, noisy=noisy, compile=compile
    )


def parameters_of(user: UserFunction) -> dict[str, Any]:
    """The arguments that are settings, with their defaults."""
    return {name: default for name, default in user.keywords.items() if name not in SUPPLIED and default is not None}


def _probe_solutions(domain: Domain, dimension: int, count: int) -> Array:
    """Points spread over the bounds, from plain arithmetic so that no library's release can move them."""
    index = np.arange(1, count * dimension + 1, dtype=np.uint64).reshape(count, dimension)
    shares = (index * index * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) / 2.0**53
    low, high = np.transpose(domain.bounds or ((-1.0, 1.0),))
    return np.asarray(low + shares * (high - low))


def _floats(value: Any) -> Array | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    is_real = array.dtype.kind in "biuf" or all(isinstance(number, numbers.Real) for number in array.flat)
    return array.astype(float) if is_real else None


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


@dataclass(frozen=True)
class _SolutionProbe(Probe):
    domain: Domain
    dimension: int
    parameters: tuple[tuple[str, Scalar], ...]
    supplied: tuple[str, ...]  # those of SUPPLIED that the function takes

    def _keywords(self, index: int) -> dict[str, Any]:
        other = _probe_solutions(self.domain, self.dimension, self.count + index + 1)[-1]
        values = {"rng": users_generator(index), "other": other}
        return dict(self.parameters) | {name: values[name] for name in self.supplied}


@dataclass(frozen=True)
class ProblemProbe(_SolutionProbe):
    vectorized: bool
    solutions: Array | None = None  # in place of the fixed ones

    @property
    def _rows(self) -> int | None:
        """The size of a vectorised function's batch. It is never that of the measures, so a transpose shows."""
        return (3 if len(self.domain.measures) == 2 else 2) if self.vectorized else None

    def call(self, function: Any, index: int) -> Any:
        if self.solutions is None:
            batch = _probe_solutions(self.domain, self.dimension, (index + 1) * (self._rows or 1))[-(self._rows or 1) :]
        else:
            batch = np.tile(self.solutions[index], (self._rows or 1, 1))
        return function(batch if self.vectorized else batch[0], **self._keywords(index))

    def at_results_of(self, record: Record) -> tuple[Probe, Probes] | None:
        """The best elite, the worst, and then others. Those of a noisy run cannot be expected again."""
        if "apparent" in record.blocks["curves"].arrays:
            return None
        elites = record.blocks["elites"]
        objectives = record.blocks["grids"]["objective"].ravel()[elites["bin"]]
        others = np.random.default_rng(0).permutation(len(objectives))[:_ELITES_TO_CHECK]
        rows = list(dict.fromkeys([objectives.argmax(), objectives.argmin(), *others]))
        stored = np.tile(np.column_stack([objectives, elites["measures"]])[rows], self._rows or 1)
        return dataclasses.replace(self, count=len(rows), solutions=elites["solution"][rows]), stored.tolist()

    def numbers(self, result: Any, name: str) -> list[float]:
        """The objective and the measures of each solution in turn."""
        objective, measures = checked_result(name, result, len(self.domain.measures), self._rows)
        return list(np.concatenate([objective[np.newaxis], measures]).T.ravel().tolist())


@dataclass(frozen=True)
class VariationProbe(_SolutionProbe):
    def call(self, function: Any, index: int) -> Any:
        return function(_probe_solutions(self.domain, self.dimension, index + 1)[-1], **self._keywords(index))

    def numbers(self, result: Any, name: str) -> list[float]:
        child = _floats(result)
        if child is None or child.shape != (self.dimension,):
            raise InputError(
                f"The variation {name} must return an array of {self.dimension} genes, not {shown(result)}."
            )
        return [*child[:4].tolist(), float(np.abs(child).sum())]
