"""One MAP-Elites run: its stages, and the record that it leaves."""

import functools
import threading
from typing import Any

import numpy as np

from fastqd.core.errors import NeedsPythonError, RunFailedError
from fastqd.core.records import Array, Block, Record, Scalar
from fastqd.functions import running
from fastqd.kernels.loop import finish, repeat
from fastqd.qd import cma, noise, state
from fastqd.qd.adapters import calls_of, solution_at
from fastqd.qd.archive import end_batch, find_bins, find_cells, insert, note_losses
from fastqd.qd.cvt import tessellation
from fastqd.qd.reference import reference_of, stage_of
from fastqd.qd.settings import CMA, MapElites
from fastqd.qd.state import Search
from fastqd.qd.user import Problem
from fastqd.qd.variation import VARIATIONS, first_solutions, keep_in_bounds, parents_and_mates

_SCORES = ("coverage", "qd_score", "best", "mean")


def _placing(settings: MapElites) -> list[Any]:
    return [find_bins, find_cells, insert] if settings.cells else [find_bins, insert]


def stages(settings: MapElites, users: running.Users) -> list[Any]:
    """One batch, in order: ask, evaluate and tell."""
    variation, problem = settings.variation, settings.problem
    if not isinstance(variation, str):
        ask = [first_solutions, parents_and_mates, users.stages["variation"], keep_in_bounds]
    else:
        ask = [cma.sample] if variation in CMA else VARIATIONS[variation]
    if isinstance(problem, str):
        evaluate_and_place = [stage_of(problem), *_placing(settings)]
    else:
        evaluate_and_place = [users.stages["problem"], *_placing(settings), note_losses]
    return [*ask, *evaluate_and_place, *([cma.adapt] if variation in CMA else []), end_batch]


def prepare(settings: MapElites) -> None:
    running.prepare(calls_of(settings))


def assets(settings: MapElites) -> dict[str, Array]:
    if settings.cells:
        low, high = np.transpose(settings.domain.measures)
        return {"centroids": low + tessellation(settings.cells, len(low)).centroids * (high - low)}
    reference = reference_of(settings)
    return {} if reference is None else {"reference": reference}


def _elites(run: Search) -> Block:
    bins, dimension = np.flatnonzero(run.grid.quality > -np.inf), run.rules["dimension"]
    rows = run.elites.take(run.grid.slot[bins], axis=0)
    arrays = {
        "bin": (("elite",), bins.astype(np.int32)),
        "solution": (("elite", "gene"), rows[:, :dimension]),
        "measures": (("elite", "measure"), rows[:, dimension : dimension + len(run.measures)]),
    }
    return Block(arrays, ragged=True)


def _objectives(run: Search, elites: Block) -> Array:
    return np.asarray(run.rules["sign"] * run.grid.quality[elites["bin"]])


def _losses(run: Search) -> Block:
    """The children that were out of range, and the ranges that would have taken them in."""
    low, high = run.losses.T.copy()
    outside = np.array([run.now["outside"]])
    return Block({"outside": (("count",), outside), "low": (("measure",), low), "high": (("measure",), high)})


def _corrected(settings: MapElites, done: Search, users: running.Users) -> tuple[Search, dict[str, Scalar]]:
    """For a noisy problem, the corrected archive and the numbers that go with it. Otherwise the search's own."""
    if not isinstance(settings.problem, Problem) or settings.reevaluations == 0:
        return done, {}
    stage = functools.partial(users.repeat, [users.stages["problem"], finish])
    evaluate, elites = functools.partial(state.evaluate_all, done, stage), _elites(done)
    solutions, apparent = elites["solution"], _objectives(done, elites)
    is_steady = not settings.problem.is_noisy and (
        "problem" in users.compiled or not noise.differs_again(evaluate, solutions, apparent, elites["measures"])
    )
    if is_steady:
        return done, {}
    if isinstance(settings.reevaluations, str):
        medians = noise.default_medians(evaluate, solutions, apparent, settings.evaluations, settings.domain)
    else:
        medians = noise.medians(evaluate, solutions, apparent, settings.reevaluations, settings.domain)
    corrected = state.start(settings.replaced(variation="random", batch=len(solutions), evaluations=len(solutions)), 0)
    for rows in state.in_batches(corrected, solutions):
        corrected.objectives[rows], corrected.measures[:, rows] = medians.objectives, medians.measures.T
    repeat([*_placing(settings), end_batch], corrected)
    if not corrected.grid.filled[0]:
        raise RunFailedError("When evaluated again, no elite had a finite objective and measures within their ranges.")
    numbers: dict[str, Scalar] = {f"apparent_{name}": float(done.checkpoints[-1][name]) for name in _SCORES}
    return corrected, numbers | {"samples": float(medians.samples), "qd_score_error": medians.qd_score_error}


def run(settings: MapElites, seed: int, keep: bool, stop: threading.Event) -> Record:
    with running.users_in_run(calls_of(settings), seed, stop) as users:
        done = users.repeat(stages(settings, users), state.start(settings, seed, reference_of(settings)))
        if not done.grid.filled[0]:
            if users.compiled:
                raise NeedsPythonError(settings.functions[0].name, "Numba's version of it gives other results")
            raise RunFailedError(
                f"Every child was discarded: the objective must be finite and the measures within "
                f"{list(settings.domain.measures)}.\nThe last batch began with the solution {solution_at(done, 0)}, "
                f"objective {done.objectives[0]} and measures {done.measures[:, 0].tolist()}"
            )
        scored, noise_numbers = _corrected(settings, done, users)
        users.confirm(done)
        blocks = users.blocks()
    numbers = {name: float(scored.checkpoints[-1][name]) for name in ("reliability", *_SCORES)}
    curves = {name: done.checkpoints[name] for name in state.CURVES}
    if noise_numbers:
        curves["apparent"] = np.ones(len(done.checkpoints), bool)
    blocks |= {"curves": Block.along("checkpoint", curves)}
    blocks |= {"grids": scored.grid.block(settings.shape, settings.domain.minimize)}
    if isinstance(settings.problem, Problem):
        blocks["losses"] = _losses(done)
    if keep:
        blocks["elites"] = _elites(scored)
    return Record({**numbers, "discards": int(done.now["discards"]), **noise_numbers}, blocks)
