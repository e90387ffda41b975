"""The stage that calls a user's score. It runs compiled or as Python, from one source."""

import math
from typing import Any

import numpy as np

from fastqd.ant import state
from fastqd.ant.settings import AntGP
from fastqd.ant.state import Run, first_row
from fastqd.core.records import Array
from fastqd.functions.compiling import Adapter, caller
from fastqd.functions.running import Calls
from fastqd.kernels.loop import NEXT, Stage, call

_SAMPLE = 32  # of the last generation's programs, on which a compiled score is checked against Python


def _stage(function: Any) -> Stage:
    score = caller(function, "food, novelty, size, generation", "food, novelty, size, generation")

    def by_user(run: Run) -> int:
        rules, now = run.rules, run.now
        population = run.individuals[first_row(rules, now["generation"]) :]
        for row in range(rules["population"]):
            now["row"], individual = row, population[row]
            if individual["fresh"]:
                food, novelty, size = int(individual["food"]), float(individual["novelty"]), int(individual["size"])
                individual["score"] = float(score(food, novelty, size, int(now["generation"])))
                if not math.fabs(individual["score"]) < 1e300:
                    raise ValueError("The score is not a finite number.")
        now["row"] = 0
        return NEXT

    return by_user


def _given(run: Run) -> str:
    individual = run.population[run.now["row"]]
    given = ", ".join(f"{name} = {individual[name]}" for name in ("food", "novelty", "size"))
    return f"{given}, generation = {run.now['generation']}"


def _sample(score: Stage, run: Run) -> Array:
    """The scores of programs from the worst to the best."""
    scratch = run._replace(individuals=run.individuals.copy())
    population = scratch.population
    rows = np.argsort(population["score"])[np.linspace(0, len(population) - 1, _SAMPLE).astype(int)]
    population["fresh"] = np.isin(np.arange(len(population)), rows)
    call(score, scratch)
    return np.asarray(population["score"][rows])


def calls_of(settings: AntGP) -> Calls:
    if settings.method != "custom" or settings.score is None:
        return {}
    kind = "score", state.pellet_type(settings.trail)
    return {"score": (settings.score, Adapter(kind, _stage, lambda: [state.start(settings, 0)], _given, _sample))}
