"""The settings of the MAP-Elites engine."""

import contextlib
import functools
import inspect
import math
import threading
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator

from fastqd.core.errors import InputError, unknown
from fastqd.core.notes import note_once
from fastqd.core.parsing import choose, keyword, real_number, whole_number
from fastqd.core.records import Array, Record, Scalar
from fastqd.core.settings import Condition, Count, Real, Shape, one_of, setting
from fastqd.functions.function import UserFunction, parameter_name
from fastqd.functions.loading import import_object
from fastqd.functions.trials import Probe
from fastqd.qd.losses import remarks
from fastqd.qd.problems import LANDSCAPES, Domain, Landscape, domain_of
from fastqd.qd.user import SUPPLIED, Problem, ProblemProbe, VariationProbe, parameters_of

VARIATIONS = ("polynomial", "gaussian", "iso-line", "cma-me", "cma-mae", "random")
CMA = ("cma-me", "cma-mae")

MAX_DIMENSION = 100_000
MAX_BATCH_GENES = 1_000_000_000
MAX_BINS = 10_000_000
MAX_GRID_MEASURES, MAX_CVT_MEASURES = 6, 20
MAX_CELLS, MAX_CELLS_OF_MANY_MEASURES = 100_000, 25_000
MAX_CMA_DIMENSION = MAX_CMA_BATCH = 2_000
CHECKPOINTS = 100
MAX_SIGMA, MAX_REEVALUATIONS = 10**12, 1_000_000

# The default step on a user's bounded problem, as a share of each gene's range. `benchmarks.steps` compares others.
SHARES = {"gaussian": "10%", "iso-line": "1%", "cma-me": "20%", "cma-mae": "20%"}

# A parameter with one of these names, or a setting's, is stored with the prefix param_.
_COLUMNS = {"condition", "condition_id", "seed", "error", "reliability", "coverage", "qd_score", "best", "mean"}
_COLUMNS |= {"discards", "minimize", "engine", "revision", "id", "name", "description", "label", "sweep", "failed"}
_COLUMNS |= {"samples", "qd_score_error", *(f"apparent_{name}" for name in ("qd_score", "coverage", "best", "mean"))}


def _is_reference(value: Any) -> bool:
    return isinstance(value, str) and (":" in value or value.lower().endswith(".py"))


def _problem(value: Any) -> Problem | str:
    value = import_object(value) if _is_reference(value) else value
    if callable(value) and not isinstance(value, Problem):
        name = getattr(value, "__name__", "The function")
        raise InputError(f"{name} needs the decorator @fastqd.problem(measures=..., bounds=...).")
    return value.as_of_now() if isinstance(value, Problem) else choose("problem", value, tuple(LANDSCAPES))


def _variation(value: Any) -> UserFunction | str:
    return UserFunction.of(value) if callable(value) or _is_reference(value) else choose("variation", value, VARIATIONS)


def _step(value: Any) -> float:
    if not 0 <= real_number(value) <= MAX_SIGMA:
        raise ValueError(f"it must be from 0 to {MAX_SIGMA:,}")
    return real_number(value)


def _sigma(value: Any) -> float | str | tuple[float, ...]:
    """One number, a percentage of each gene's range, or a number for each gene."""
    if isinstance(value, str) and value.strip().endswith("%"):
        return f"{_step(value.strip()[:-1]):.12g}%"
    steps = tuple(map(_step, value.lower().split("x") if isinstance(value, str) else np.ravel(value).tolist()))
    return steps[0] if len(steps) == 1 else steps


def _reevaluations(value: Any) -> int | str:
    with contextlib.suppress(ValueError):
        if keyword(value) == "auto" or 0 <= whole_number(value) <= MAX_REEVALUATIONS:
            return "auto" if keyword(value) == "auto" else whole_number(value)
    raise ValueError(f"it must be auto, or a whole number from 0 to {MAX_REEVALUATIONS:,}")


def _parameter(name: str, value: Any, default: Any) -> Scalar:
    """A parameter's value, of its default's type. An int default takes fractions too."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is inspect.Parameter.empty:
        raise InputError(f"The parameter {name} has no default; give it one, or a value with --param {name}=VALUE.")
    if isinstance(default, str):
        return str(value)
    if isinstance(default, bool) or isinstance(value, bool):
        return choose(f"value of {name}", value, ("true", "false")) == "true"
    if not isinstance(default, float):
        with contextlib.suppress(ValueError):
            if abs(whole_number(value)) <= 2**53:
                return whole_number(value)
    with contextlib.suppress(ValueError):
        return real_number(value)
    if default is inspect.Parameter.empty and isinstance(value, str):
        return value
    raise InputError(f"The parameter {name} cannot be {value!r}: it must be a finite number.")


def _kinds(*names: str) -> dict[str, tuple[str, ...]]:
    return {"variation_kind": names}


_OWN = "the problem's"


class MapElites(Condition):
    """MAP-Elites on a built-in landscape or your own problem. The defaults are the paper's ME1."""

    engine = "map-elites"
    revision = 1
    loaders: ClassVar[dict[str, Callable[[Any], Any]]] = {"problem": _problem, "variation": _variation}
    when_absent: ClassVar[dict[str, Any]] = {"reevaluations": 0}

    problem: Annotated[Problem | str, BeforeValidator(_problem)] = setting(
        "rastrigin", f"Your own, as file.py:name, or one of {', '.join(LANDSCAPES)}.", task=True
    )
    dimension: Count = setting(10, "Genes in a solution.", 1, MAX_DIMENSION, varies=f"10, or {_OWN}", task=True)
    variation: Annotated[UserFunction | str, BeforeValidator(_variation)] = setting(
        "polynomial",
        f"How children are made: your own, as file.py:name, or one of {', '.join(VARIATIONS)}.",
        varies="polynomial, or gaussian without bounds",
    )
    bins: Shape = setting(
        "64x64",
        "The grid's shape: a count for each measure.",
        when={"cells": (0,)},
        varies=f"64x64, or {_OWN}",
        task=True,
    )
    cells: Count = setting(
        0, "Cells of a CVT archive, in place of a grid.", 0, MAX_CELLS, {"has_cells": (True,)}, task=True
    )
    measures: Count = setting(
        2,
        "The first genes that a CVT archive takes as measures.",
        1,
        MAX_CVT_MEASURES,
        {"counts_measures": (True,)},
        task=True,
    )
    evaluations: Count = setting(1_000_000, "The budget of a run.", 1, 10**12, varies=f"1e6, or {_OWN}")
    batch: Count = setting(500, "Children made at once.", 1, 1_000_000, varies="500, or 540 for CMA and its problems")
    initial: Count = setting(
        500,
        "Random solutions in the first batch.",
        1,
        1_000_000,
        _kinds("polynomial", "gaussian", "iso-line", "custom"),
        varies=f"one batch, or {_OWN}",
    )
    start: Annotated[str, one_of(("uniform", "normal"))] = setting(
        "uniform", "Random solutions are uniform within the bounds, or standard normal.", varies="uniform, given bounds"
    )
    bounds: Annotated[str, one_of(("clip", "none"))] = setting(
        "clip", "Whether genes are kept within their bounds: clip or none.", when={"may_leave_bounds": (True,)}
    )
    mutation_rate: Real = setting(
        0.5, "The chance that a gene mutates.", 0, 1, _kinds("polynomial", "gaussian"), varies=f"0.5, or {_OWN}"
    )
    eta: Real = setting(
        10.0, "Polynomial mutation's crowding; more means smaller steps.", 0, 10**6, _kinds("polynomial")
    )
    sigma: Annotated[float | str | tuple[float, ...], BeforeValidator(_sigma)] = setting(
        1.0,
        "The standard deviation of a step: in the genes' units, for each gene as 0.1x20x3, or as 5% of each range.",
        when=_kinds("gaussian", "iso-line", *CMA),
        varies=f"1, or {_OWN}; a share of each range on your own",
    )
    line_sigma: Real = setting(
        0.2, "The same along the line to another elite, as a share of the way.", 0, 1000, _kinds("iso-line")
    )
    emitters: Count = setting(15, "CMA searches that share each batch.", 1, 10_000, _kinds(*CMA))
    learning_rate: Real = setting(0.01, "How fast a bin's threshold follows its solutions.", 0, 1, _kinds("cma-mae"))
    reference: Annotated[str, one_of(("exact", "run", "none"))] = setting(
        "none",
        "What reliability is measured against: exact, run or none.",
        varies="exact, where there is one",
        task=True,
    )
    reevaluations: Annotated[int | str, BeforeValidator(_reevaluations)] = setting(
        "auto",
        "Samples of each elite that score a noisy problem; auto takes about a tenth of the budget, and 0 none.",
        when={"landscape": (None,)},
        task=True,
    )
    params: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it

    def __init__(self, **values: Any) -> None:
        """Parameters of a user's function may be given in `params`, or like any other setting."""
        extra = {key: values.pop(key) for key in values.keys() - type(self).model_fields.keys()}
        if not isinstance(values.get("params") or {}, dict):
            raise InputError("params must map each parameter's name to its value.")
        params = {parameter_name(name): value for name, value in ((values.get("params") or {}) | extra).items()}
        super().__init__(**values | {"params": params})
        for name in (self.parameters().keys() & values.keys()) - self.params.keys():
            note_once(
                f"{name} is taken as fastqd's setting. To set your function's parameter, use --param {name}=X, "
                f"or params={{{name!r}: X}} in Python."
            )

    @property
    def landscape(self) -> Landscape | None:
        return LANDSCAPES[self.problem] if isinstance(self.problem, str) else None

    @property
    def variation_kind(self) -> str:
        return self.variation if isinstance(self.variation, str) else "custom"

    @property
    def has_cells(self) -> bool:
        return self.cells > 0

    @property
    def counts_measures(self) -> bool:
        return self.has_cells and self.landscape is not None and not self.landscape.reach

    @property
    def may_leave_bounds(self) -> bool:
        return self.domain.bounds is not None and self.variation != "polynomial"

    @property
    def clips(self) -> bool:
        return self.domain.bounds is not None and (self.bounds == "clip" or not self.may_leave_bounds)

    @property
    def domain(self) -> Domain:
        if isinstance(self.problem, Problem):
            return self.problem.domain
        return domain_of(self.problem, self.dimension, self.measures if self.cells else len(self.bins))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.cells,) if self.cells else self.bins

    @property
    def sigmas(self) -> Array:
        """The standard deviation of a step, by gene."""
        if isinstance(self.sigma, str):
            ranges = np.diff(self.domain.bounds or ((0, 1),)).ravel()
            return np.resize(float(self.sigma[:-1]) / 100 * ranges, self.dimension)
        return np.resize(self.sigma, self.dimension)

    @property
    def first_batch(self) -> int:
        return min(self.initial if self.applies("initial") else self.batch, self.evaluations)

    @property
    def functions(self) -> list[UserFunction]:
        return [value for value in (self.problem, self.variation) if isinstance(value, UserFunction)]

    def parameters(self, user: UserFunction | None = None) -> dict[str, Scalar]:
        """The values of one function's parameters, or of all."""
        declared = {k: v for each in ([user] if user else self.functions) for k, v in parameters_of(each).items()}
        return {name: _parameter(name, self.params.get(name, default), default) for name, default in declared.items()}

    @classmethod
    def column_of(cls, parameter: str) -> str:
        return f"param_{parameter}" if parameter in _COLUMNS or parameter in cls.declared() else parameter

    def applicable(self) -> dict[str, Any]:
        return super().applicable() | {self.column_of(name): value for name, value in self.parameters().items()}

    def task_settings(self) -> list[str]:
        own = self.parameters(self.problem) if isinstance(self.problem, Problem) else ()
        return [*super().task_settings(), *map(self.column_of, own)]

    def defaults(self) -> dict[str, Any]:
        landscape, bounded = self.landscape, self.domain.bounds is not None
        batch = self.batch if "batch" in self.model_fields_set else 540 if self.variation in CMA else 500
        values: dict[str, Any] = {
            "variation": "polynomial" if bounded else "gaussian",
            "start": "uniform" if bounded else "normal",
            "batch": batch,
            "initial": batch,
            "reference": "exact" if landscape and landscape.exact and not self.cells else "none",
        }
        if isinstance(self.problem, Problem):
            count = len(self.domain.measures)
            values |= {"dimension": self.problem.dimension or 10, "bins": (round(4096 ** (1 / max(2, count))),) * count}
            if bounded and self.variation_kind in SHARES:
                values["sigma"] = SHARES[self.variation_kind]
        return values | (landscape.defaults if landscape else {})

    def check(self) -> None:
        self._check_problem()
        self._check_archive()
        self._check_variation()
        known = self.parameters()
        for name in self.params.keys() - known.keys():
            if name not in SUPPLIED and any(name in function.keywords for function in self.functions):
                raise InputError(f"{name} cannot be set: a parameter is a number, a truth value or a string.")
            raise unknown("setting", name, [*known, *self.declared()])

    def _check_problem(self) -> None:
        domain, landscape = self.domain, self.landscape
        if (genes := max(self.first_batch, min(self.batch, self.evaluations)) * self.dimension) > MAX_BATCH_GENES:
            raise InputError(f"A batch would have {genes:,} genes; the limit is {MAX_BATCH_GENES:,}, so lower batch.")
        if isinstance(self.problem, Problem):
            if self.dimension != (self.problem.dimension or self.dimension):
                raise InputError(
                    f"{self.problem.name} has bounds for {self.problem.dimension} genes; set dimension so."
                )
            if "other" in self.problem.keywords:
                raise InputError(f"Rename the argument 'other' of {self.problem.name}; only a variation receives it.")
        elif self.dimension < (least := max(len(domain.measures), 2 * (self.problem == "rosenbrock"))):
            raise InputError(
                f"{self.problem} with {len(domain.measures)} measures needs a dimension of at least {least}."
            )
        for function in self.functions:
            if not function.accepts(None, **function.keywords):
                raise InputError(f"{function.name} must take a solution as its first argument.")
        if domain.bounds is None and (self.start == "uniform" or self.variation == "polynomial"):
            raise InputError("A uniform start and polynomial variation need bounds, which this problem lacks.")
        if self.reference == "exact" and not (landscape and landscape.exact and not self.cells):
            raise InputError("This problem and archive have no exact reference; use --reference best in the analysis.")
        if self.reference == "run":
            fits = landscape and landscape.bound and (landscape.rest_add_nothing or self.dimension == len(self.bins))
            if self.cells or not fits:
                raise InputError(
                    "A reference run needs a grid, and a built-in problem whose other genes can add nothing."
                )

    def _check_archive(self) -> None:
        measures = len(self.domain.measures)
        if self.cells:
            if measures > MAX_CVT_MEASURES:
                raise InputError(f"The problem has {measures} measures; the limit is {MAX_CVT_MEASURES}.")
            if measures > MAX_GRID_MEASURES and self.cells > MAX_CELLS_OF_MANY_MEASURES:
                raise InputError(f"With {measures} measures, the limit is {MAX_CELLS_OF_MANY_MEASURES:,} cells.")
        elif measures > MAX_GRID_MEASURES:
            raise InputError(f"A grid takes at most {MAX_GRID_MEASURES} measures, not {measures}; use --cells.")
        elif len(self.bins) != measures:
            raise InputError(
                f"The problem has {measures} measures, so bins needs as many counts, not {len(self.bins)}."
            )
        elif math.prod(self.bins) > MAX_BINS:
            raise InputError(f"The grid has {math.prod(self.bins):,} bins; the limit is {MAX_BINS:,}.")

    def _check_variation(self) -> None:
        if self.applies("sigma") and isinstance(self.sigma, str) and self.domain.bounds is None:
            raise InputError(f"sigma cannot be {self.sigma}, as this problem has no bounds; give a number.")
        if self.applies("sigma") and isinstance(self.sigma, tuple) and len(self.sigma) != self.dimension:
            raise InputError(
                f"sigma has {len(self.sigma)} numbers; give one, or one for each of {self.dimension} genes."
            )
        if self.variation not in CMA:
            return
        if self.batch % self.emitters or not 4 <= self.batch // self.emitters <= MAX_CMA_BATCH:
            raise InputError(
                f"batch ({self.batch}) must be emitters ({self.emitters}) times a count from 4 to {MAX_CMA_BATCH:,}."
            )
        if self.dimension > MAX_CMA_DIMENSION:
            raise InputError(f"CMA takes a dimension of at most {MAX_CMA_DIMENSION:,}; use another variation.")
        if not self.sigmas.all():
            raise InputError("CMA needs a sigma above 0.")
        if self.variation == "cma-mae" and self.domain.worst is None:
            raise InputError("cma-mae starts its thresholds at the worst objective; add worst=... to @fastqd.problem.")

    def probe(self, key: str) -> Probe:
        user = getattr(self, key)
        supplied = tuple(name for name in SUPPLIED if name in user.keywords)
        inputs = self.domain, self.dimension, tuple(self.parameters(user).items()), supplied
        return ProblemProbe(2, *inputs, user.vectorized) if key == "problem" else VariationProbe(2, *inputs)

    def facts(self) -> dict[str, Any]:
        domain = self.domain
        facts: dict[str, Any] = {"minimize": domain.minimize, "worst": domain.worst, "measures": domain.measures}
        if self.functions:
            own = self.parameters(self.problem) if isinstance(self.problem, Problem) else ()
            facts["problem_parameters"] = [self.column_of(name) for name in own]
            facts["parameters"] = {self.column_of(name): name for name in self.parameters()}
        return facts

    def assets(self) -> dict[str, Array]:
        return super().assets() | dict(_engine().assets(self))

    def shortened(self, share: float) -> tuple["MapElites", float]:
        evaluations = max(1, int(share * self.evaluations))
        return self.replaced(evaluations=evaluations), evaluations / self.evaluations

    def _slots(self) -> int:
        return min(math.prod(self.shape), self.evaluations)

    def memory(self) -> int:
        genes, measures = self.dimension + 8, len(self.domain.measures)
        matrices = 2 * self.emitters * self.dimension * (self.dimension + 32) * (self.variation in CMA)
        batch = max(self.first_batch, min(self.batch, self.evaluations))
        return 8 * ((5 * batch + 2 * self._slots()) * (genes + measures) + 6 * math.prod(self.shape) + matrices)

    def disk(self, keep: bool) -> int:
        elites = self._slots() * (self.dimension + len(self.domain.measures) + 1) * keep
        return 8 * (math.prod(self.shape) + 5 * (CHECKPOINTS + 1) + elites)

    def keeps(self, seed: int, keep: int) -> bool:
        return bool(self.functions) or seed < keep

    @property
    def needs_review(self) -> bool:
        return isinstance(self.problem, Problem)

    def remarks(self, records: Sequence[Record]) -> list[str]:
        return remarks(self.describe(), records) if self.needs_review else []

    def prepare(self) -> None:
        _engine().prepare(self)

    def run(self, seed: int, keep: bool, stop: threading.Event) -> Record:
        record: Record = _engine().run(self, seed, keep, stop)
        return record


@functools.cache
def _engine() -> Any:
    """Imported late, because it loads Numba."""
    from fastqd.qd import engine

    return engine
