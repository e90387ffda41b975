"""One MAP-Elites run: its stages, and the record that it leaves."""

import threading
from typing import Any

import numpy as np

from fastqd.core.errors import RunFailedError
from fastqd.core.records import Array, Block, Record
from fastqd.functions.compiling import search
from fastqd.qd import cma, state
from fastqd.qd.adapters import solution_at, stage_for
from fastqd.qd.archive import end_batch, find_bins, find_cells, insert
from fastqd.qd.cvt import tessellation
from fastqd.qd.reference import reference_of, stage_of
from fastqd.qd.settings import CMA, MapElites
from fastqd.qd.state import Search
from fastqd.qd.variation import VARIATIONS, first_solutions, keep_in_bounds, parents_and_mates


def stages(settings: MapElites) -> list[Any]:
    """One batch, in order: ask, evaluate and tell."""
    variation, problem = settings.variation, settings.problem
    if not isinstance(variation, str):
        ask = [first_solutions, parents_and_mates, stage_for(settings, variation), keep_in_bounds]
    else:
        ask = [cma.sample] if variation in CMA else VARIATIONS[variation]
    evaluate = stage_of(problem) if isinstance(problem, str) else stage_for(settings, problem)
    tell = [find_bins, *[find_cells] * settings.has_cells, insert, *[cma.adapt] * (variation in CMA)]
    return [*ask, evaluate, *tell, end_batch]


def prepare(settings: MapElites) -> bool:
    return any([stage_for(settings, user).compiled is None for user in settings.functions])  # noqa: C419 - try all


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


def run(settings: MapElites, seed: int, keep: bool, stop: threading.Event) -> Record:
    done = search(stages(settings), state.start(settings, seed, reference_of(settings)), stop, seed)
    if not done.grid.filled[0]:
        raise RunFailedError(
            f"Every child was discarded: the objective must be finite and the measures within "
            f"{list(settings.domain.measures)}.\nThe last batch began with the solution {solution_at(done, 0)}, "
            f"objective {done.objectives[0]} and measures {done.measures[:, 0].tolist()}"
        )
    final = done.checkpoints[-1]
    numbers = {name: float(final[name]) for name in ("reliability", "coverage", "qd_score", "best", "mean")}
    blocks = {
        "curves": Block.along("checkpoint", {name: done.checkpoints[name] for name in state.CURVES}),
        "grids": done.grid.block(settings.shape, settings.domain.minimize),
    }
    return Record(
        {**numbers, "discards": int(done.now["discards"])}, blocks | ({"elites": _elites(done)} if keep else {})
    )
