"""The stages that call a user's problem. Each runs compiled or as Python, from one source."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fastqd.core.records import Array
from fastqd.functions.compiling import Adapter, define
from fastqd.functions.function import UserFunction
from fastqd.functions.tapes import Tracing
from fastqd.kernels.loop import NEXT, Loop, Stage, Step
from fastqd.qd.arguments import checked_result
from fastqd.qd.calls import (
    WRONG_COUNT,
    Calling,
    calling,
    example_context,
    given_solution,
    keywords_of,
    sampled_elites,
    with_keywords,
)
from fastqd.qd.state import SearchState, evaluate_all, solutions_of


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
        f"    if {check}: raise ValueError({WRONG_COUNT!r})\n"
        f"    objectives[{target}] = objective\n"
        f"    {body}"
    )


@overload(_keep_one, strict=False)  # type: ignore[untyped-decorator]
def _compiled_keep_one(result: Any, objectives: Any, measures: Any, at: Any) -> Any:
    return _keeper(result[1], "at", isinstance(result[1], types.Number | types.Boolean))


@overload(_keep_all, strict=False)  # type: ignore[untyped-decorator]
def _compiled_keep_all(result: Any, objectives: Any, measures: Any, at: Any) -> Any:
    return _keeper(result[1], ":at", isinstance(result[1], types.Array) and result[1].ndim == 1, "len(objective) != at")


def _one_by_one(function: Any) -> Stage:
    def evaluate(search: SearchState, own: Calling) -> int:
        place, rng, parameters = own.place, own.rng, own.parameters
        objectives, measures, dimension = search.batch.objectives, search.batch.measures, search.dimension
        solutions = search.batch.solutions[: search.progress["count"] * dimension].copy().reshape(-1, dimension)
        for child in range(len(solutions)):
            place["child"] = child
            _keep_one(function(solutions[child], None, rng, parameters), objectives, measures, child)
        return NEXT

    return evaluate


def _all_at_once(function: Any) -> Stage:
    def evaluate(search: SearchState, own: Calling) -> int:
        batch, count = search.batch, search.progress["count"]
        solutions = batch.solutions[: count * search.dimension].copy().reshape(-1, search.dimension)
        _keep_all(function(solutions, None, own.rng, own.parameters), batch.objectives, batch.measures, count)
        return NEXT

    return evaluate


def _given_batch(search: SearchState, own: Calling) -> str:
    return f"a batch of {search.progress['count']} solutions, the first {solutions_of(search)[0].tolist()}"


def _evaluated_elites(evaluate: Stage, search: SearchState, own: Calling) -> Array:
    loop = Loop([Step(evaluate, search, own.anew())])
    return np.column_stack(evaluate_all(search, loop, sampled_elites(search)))


def _example() -> tuple[SearchState, Calling]:
    context = example_context()
    return context.search, calling(context, {})


def adapter(function: UserFunction, tracing: Tracing) -> Adapter:
    keywords, stage = keywords_of(function, tracing.parameters), _all_at_once if tracing.vectorized else _one_by_one
    return Adapter(
        key=(stage, *keywords.items()),
        build=lambda problem: stage(with_keywords(problem, keywords)),
        example=_example,
        given=_given_batch if tracing.vectorized else given_solution,
        sample=_evaluated_elites,
        tracing=tracing,
    )
