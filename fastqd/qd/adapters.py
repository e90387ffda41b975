"""Stages that call a user's problem or variation. Each runs compiled or as Python, from one source."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fastqd.core.records import Array
from fastqd.functions.compiling import Adapter, Stage, caller, define
from fastqd.functions.function import UserFunction
from fastqd.functions.running import Calls
from fastqd.functions.seeding import users_generator
from fastqd.kernels.loop import NEXT, finish, repeat
from fastqd.qd import state
from fastqd.qd.settings import MapElites
from fastqd.qd.state import Search, evaluate_all
from fastqd.qd.user import SUPPLIED, Problem, checked_result
from fastqd.qd.variation import parents_and_mates

# A compiled function is checked against Python on at least this many elites, and on one for so many evaluations.
_SAMPLE, _EVALUATIONS_FOR_EACH = 16, 16_000
_WRONG_COUNT = "The function returned the wrong number of values."


def _keep_one(result: Any, objectives: Array, measures: Array, child: int) -> None:
    objectives[child], measures[:, child] = checked_result("", result, len(measures), None)


def _keep_all(result: Any, objectives: Array, measures: Array, count: int) -> None:
    objectives[:count], measures[:, :count] = checked_result("", result, len(measures), count)


def _keeper(values: Any, target: str, bare: bool, check: str = "False") -> Any:
    """Numba's form of `_keep_one` or `_keep_all`, for measures of the type `values`."""
    if bare or isinstance(values, types.BaseTuple):
        columns = ["values"] if bare else [f"values[{axis}]" for axis in range(len(values))]
        check += f" or len(measures) != {len(columns)}"
        body = "; ".join(f"measures[{axis}, {target}] = {column}" for axis, column in enumerate(columns))
    else:
        columns = ["values.T" if isinstance(values, types.Array) else "values"]
        check += f" or len({columns[0]}) != len(measures)"
        body = f"for axis in range(len(measures)): measures[axis, {target}] = {columns[0]}[axis]"
    return define(
        "def generated(result, objectives, measures, at):\n"
        "    objective, values = result\n"
        f"    if {check}: raise ValueError({_WRONG_COUNT!r})\n"
        f"    objectives[{target}] = objective\n"
        f"    {body}"
    )


@overload(_keep_one, strict=False)  # type: ignore[untyped-decorator]
def _compiled_keep_one(result: Any, objectives: Any, measures: Any, at: Any) -> Any:
    return _keeper(result[1], "at", isinstance(result[1], types.Number | types.Boolean))


@overload(_keep_all, strict=False)  # type: ignore[untyped-decorator]
def _compiled_keep_all(result: Any, objectives: Any, measures: Any, at: Any) -> Any:
    return _keeper(result[1], ":at", isinstance(result[1], types.Array) and result[1].ndim == 1, "len(objective) != at")


def _keywords(settings: MapElites, user: UserFunction) -> dict[str, str]:
    """The call's keywords, as source. Numbers come from an array, so one compilation serves all their values."""
    order, keywords = list(settings.parameters()), {name: name for name in SUPPLIED if name in user.keywords}
    for name, value in settings.parameters(user).items():
        number = f"{type(value).__name__}(parameters[{order.index(name)}])"
        keywords[name] = repr(value) if isinstance(value, str) else number
    return keywords


def _one_by_one(call: Any) -> Stage:
    def evaluate(search: Search) -> int:
        now, dimension = search.now, search.rules["dimension"]
        solutions = search.children[: now["count"] * dimension].copy().reshape(-1, dimension)
        for child in range(len(solutions)):
            now["row"] = child
            result = call(solutions[child], None, search.rng, search.parameters)
            _keep_one(result, search.objectives, search.measures, child)
        return NEXT

    return evaluate


def _all_at_once(call: Any) -> Stage:
    def evaluate(search: Search) -> int:
        count, dimension = search.now["count"], search.rules["dimension"]
        solutions = search.children[: count * dimension].copy().reshape(-1, dimension)
        _keep_all(call(solutions, None, search.rng, search.parameters), search.objectives, search.measures, count)
        return NEXT

    return evaluate


def _varying(call: Any) -> Stage:
    def vary(search: Search) -> int:
        now, dimension = search.now, search.rules["dimension"]
        count = now["count"] if search.grid.filled[0] else 0
        parents, others = np.empty((count, dimension)), np.empty((count, dimension))
        children = search.terms[: count * dimension]  # the parents stay as they are until all went well
        for child in range(count):
            now["row"] = child
            for i in range(dimension):
                parents[child, i] = search.children[child * dimension + i]
                others[child, i] = search.elites[search.mates[child], i]
            genes = call(parents[child], others[child], search.rng, search.parameters)
            if len(genes) != dimension:
                raise ValueError(_WRONG_COUNT)
            for i in range(dimension):
                children[child * dimension + i] = genes[i]
        for i in range(len(children)):
            search.children[i] = children[i]
        return NEXT

    return vary


def solution_at(search: Search, child: int) -> list[float]:
    dimension = search.rules["dimension"]
    return list(search.children[child * dimension : (child + 1) * dimension].tolist())


def _sample_size(search: Search) -> int:
    return max(_SAMPLE, int(search.rules["evaluations"]) // _EVALUATIONS_FOR_EACH)


def _evaluated_elites(search: Search, evaluate: Callable[[Search], Any]) -> Array:
    """The results for elites from the best to the worst."""
    grid, filled = search.grid, int(search.grid.filled[0])
    ranks = np.unique(np.linspace(0, filled - 1, min(filled, _sample_size(search))).astype(int))
    slots = np.argsort(-grid.quality[grid.bin[:filled]])[ranks]
    solutions = search.elites[slots, : search.rules["dimension"]]
    return np.column_stack(evaluate_all(search._replace(rng=users_generator(0)), evaluate, solutions))


def _varied_elites(search: Search, vary: Callable[[Search], Any]) -> Array:
    search.now["count"] = min(_sample_size(search), len(search.places))
    vary(repeat([parents_and_mates, finish], search)._replace(rng=users_generator(0)))
    return search.children[: search.now["count"] * search.rules["dimension"]].copy()


def _adapter(settings: MapElites, user: UserFunction) -> Adapter:
    keywords, is_problem = _keywords(settings, user), isinstance(user, Problem)
    batched = isinstance(user, Problem) and user.vectorized
    loop = _all_at_once if batched else _one_by_one if is_problem else _varying

    def given(search: Search) -> str:
        label = f"a batch of {search.now['count']} solutions, the first" if batched else "the solution"
        return f"{label} {solution_at(search, 0 if batched else search.now['row'])}"

    return Adapter(
        key=(loop, *keywords.items()),
        build=lambda function: loop(caller(function, "x, other, rng, parameters", "x", keywords)),
        example=lambda: state.start(MapElites(evaluations=1, bins="1x1"), 0),
        given=given,
        sample=_evaluated_elites if is_problem else _varied_elites,
    )


def calls_of(settings: MapElites) -> Calls:
    values = {"problem": settings.problem, "variation": settings.variation}
    return {key: (user, _adapter(settings, user)) for key, user in values.items() if isinstance(user, UserFunction)}
