"""Stages that score the fresh individuals. A score is on the scale of the food count."""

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


SCORES = {
    "quality": by_food,
    "fixed-archive": by_novelty,
    "infinite-archive": by_novelty,
    "combined": by_both,
    "knn-novelty": by_novelty,
}
