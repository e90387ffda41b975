"""Stages that score the fresh individuals. A score is on the scale of the food count."""

import math
from collections.abc import Callable

from fastqd.ant.state import Run, first_row
from fastqd.kernels.jit import inline, stage
from fastqd.kernels.loop import NEXT


@inline
def _blend(run: Run, novelty_weight: float) -> int:
    population = run.individuals[first_row(run.rules, run.now.generation) :]
    for row in range(run.rules.population):  # a copy has its parent's novelty, so it keeps its score
        individual = population[row]
        individual.score = novelty_weight * individual.novelty + (1.0 - novelty_weight) * individual.food
    return NEXT


@stage
def by_food(run: Run) -> int:
    return _blend(run, 0.0)


@stage
def by_novelty(run: Run) -> int:
    return _blend(run, 1.0)


@stage
def by_both(run: Run) -> int:
    return _blend(run, run.rules.novelty_weight)


def by_function(function: Callable[..., float]) -> Callable[[Run], int]:
    """The stage for a user's score. It runs compiled or as Python."""

    def by_user(run: Run) -> int:
        rules, now = run.rules, run.now
        population = run.individuals[first_row(rules, now["generation"]) :]
        for row in range(rules["population"]):
            now["row"], individual = row, population[row]
            if individual["fresh"]:
                food, novelty, size = int(individual["food"]), float(individual["novelty"]), int(individual["size"])
                individual["score"] = float(function(food, novelty, size, int(now["generation"])))
                if not math.fabs(individual["score"]) < 1e300:
                    raise ValueError("The score is not a finite number.")
        now["row"] = 0
        return NEXT

    return by_user


SCORES = {
    "quality": by_food,
    "fixed-archive": by_novelty,
    "infinite-archive": by_novelty,
    "combined": by_both,
    "knn-novelty": by_novelty,
}
