"""The stages that call a user's problem. Each runs compiled or as Python, from one source."""

from typing import Any

import numpy as np
from numba import literal_unroll, types
from numba.extending import overload, register_jitable

from fastqd.core.records import Array
from fastqd.functions.compiling import Adapter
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


def _keeper(values: Any, is_bare: bool) -> Any:
    """Numba's way to store measures of the type `values` for a child, or for a slice of children."""

    def bare(values: Any, measures: Array, at: Any) -> int:
        measures[0, at] = values
        return 1

    def mixed(values: Any, measures: Array, at: Any) -> int:
        axis = 0
        for value in literal_unroll(values):
            measures[axis, at] = value
            axis += 1
        return axis

    def alike(values: Any, measures: Array, at: Any) -> int:
        for axis in range(len(values)):
            measures[axis, at] = values[axis]
        return len(values)

    return register_jitable(boundscheck=True)(bare if is_bare else mixed if isinstance(values, types.Tuple) else alike)


@overload(_keep_one)  # type: ignore[untyped-decorator]
def _compiled_keep_one(result: Any, objectives: Array, measures: Array, child: int) -> Any:
    keep = _keeper(result[1], isinstance(result[1], types.Number | types.Boolean))

    def keep_one(result: Any, objectives: Array, measures: Array, child: int) -> None:
        objectives[child], values = result
        if keep(values, measures, child) != len(measures):
            raise ValueError(WRONG_COUNT)

    return keep_one


@overload(_keep_all)  # type: ignore[untyped-decorator]
def _compiled_keep_all(result: Any, objectives: Array, measures: Array, count: int) -> Any:
    is_array = isinstance(result[1], types.Array)
    keep = _keeper(result[1], is_array and result[1].ndim == 1)
    by_measure = register_jitable((lambda values: values.T) if is_array else (lambda values: values))

    def keep_all(result: Any, objectives: Array, measures: Array, count: int) -> None:
        objectives[:count], values = result
        if len(result[0]) != count or keep(by_measure(values), measures, slice(0, count)) != len(measures):
            raise ValueError(WRONG_COUNT)

    return keep_all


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
