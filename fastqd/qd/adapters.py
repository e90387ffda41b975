"""Stages that call a user's problem or variation. Each runs compiled or as Python, from one source."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import is_jitted, overload

from fastqd.core.records import Array
from fastqd.functions.compiling import UserStage, jit, user_stage
from fastqd.functions.functions import UserFunction
from fastqd.kernels.loop import NEXT
from fastqd.qd import state
from fastqd.qd.settings import MapElites
from fastqd.qd.state import Search
from fastqd.qd.user import Problem, checked_result

Stage = Callable[[Search], int]

_WRONG_COUNT = "The function returned the wrong number of values."


def _define(source: str, **names: Any) -> Any:
    """Generated code: Numba can neither loop over a tuple of mixed types nor pass **keywords."""
    exec(compile(source, __file__, "exec"), names)
    return names["generated"]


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
    return _define(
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


def _arguments(settings: MapElites, user: UserFunction) -> str:
    """The call's keywords. Numbers come from an array, so one compilation serves all their values."""
    order, parameters = list(settings.parameters()), settings.parameters(user)
    keywords = [f"{name}={name}" for name in ("rng", "other") if name in user.keywords]
    for name, value in parameters.items():
        number = f"{type(value).__name__}(parameters[{order.index(name)}])"
        keywords.append(f"{name}={value!r}" if isinstance(value, str) else f"{name}={number}")
    return ", ".join(keywords)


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


def stage_for(settings: MapElites, user: UserFunction) -> UserStage:
    arguments = _arguments(settings, user)
    batched = isinstance(user, Problem) and user.vectorized
    loop = _all_at_once if batched else _one_by_one if isinstance(user, Problem) else _varying

    def build(function: Any) -> Stage:
        call = _define(f"def generated(x, other, rng, parameters): return f(x, {arguments})", f=function)
        return loop(jit(call) if is_jitted(function) else call)

    def given(search: Search) -> str:
        label = f"a batch of {search.now['count']} solutions, the first" if batched else "the solution"
        return f"{label} {solution_at(search, 0 if batched else search.now['row'])}"

    return user_stage(
        user,
        key=arguments,
        build=build,
        probe=lambda function: settings.probes(user, function),
        example=lambda: state.start(MapElites(evaluations=1, bins="1x1"), 0),
        given=given,
    )
