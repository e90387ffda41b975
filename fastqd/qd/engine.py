"""One whole run of a recipe, and the arrays that its condition stores."""

import contextlib
import functools
import threading

import numpy as np

from fastqd.core.errors import NeedsPythonError, RunFailedError
from fastqd.core.records import Array, Record
from fastqd.functions import running
from fastqd.qd import noise
from fastqd.qd.archives.cvt import tessellation
from fastqd.qd.parts import Recipe
from fastqd.qd.reference import reference_of
from fastqd.qd.search import Searcher
from fastqd.qd.state import evaluate_all, solutions_of


def assets(recipe: Recipe) -> dict[str, Array]:
    if recipe.has_cells:
        low, high = np.transpose(recipe.setup.domain.measures)
        return {"centroids": low + tessellation(recipe.setup.bins, len(low)).centroids * (high - low)}
    reference = reference_of(recipe)
    return {} if reference is None else {"reference": reference}


def _require_elites(searcher: Searcher, users: running.Users) -> None:
    if not searcher.grid.is_empty:
        return
    for name in users.fast.values():
        raise NeedsPythonError(name, "every child is discarded")
    batch = searcher.search.batch
    raise RunFailedError(
        f"Every child was discarded: the objective must be finite and the measures within "
        f"{list(searcher.recipe.setup.domain.measures)}.\nThe last batch began with the solution "
        f"{solutions_of(searcher.search)[0].tolist()}, objective {batch.objectives[0]} and measures "
        f"{batch.measures[:, 0].tolist()}"
    )


def _correct_if_noisy(searcher: Searcher, users: running.Users) -> bool:
    problem = searcher.recipe.problem
    if not problem.corrections():
        return False
    evaluate = functools.partial(evaluate_all, searcher.search, users.loop(searcher.evaluating))
    # Traced or compiled code has no source of noise but the generators, which the function is known not to use.
    if problem.may_hide_noise() and ("problem" in users.fast or noise.repeats(evaluate, *searcher.grid.elites()[1:])):
        return False
    correcting = searcher.correcting()
    with contextlib.suppress(StopIteration):
        solutions = next(correcting)
        while True:
            solutions = correcting.send(evaluate(solutions))
    return True


def run(recipe: Recipe, seed: int, keep: bool, stop: threading.Event) -> Record:
    with running.users_in_run(recipe.calls(), seed, stop) as users:
        searcher = Searcher(recipe, seed, users, reference_of(recipe))
        users.loop([*searcher.asking, *searcher.evaluating, *searcher.telling]).until_done()
        _require_elites(searcher, users)
        noisy = _correct_if_noisy(searcher, users)
        users.confirm()
        record = searcher.record(keep, noisy)
        return Record(record.numbers, record.blocks | users.blocks())
