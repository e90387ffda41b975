"""Stages that score a generation. A score is on the scale of the food count."""

from typing import NamedTuple

from fastqd.ant.state import Evolution, current_rows
from fastqd.kernels.jit import stage
from fastqd.kernels.loop import NEXT


class Blend(NamedTuple):
    novelty_weight: float


@stage
def blend(run: Evolution, own: Blend) -> int:
    population, weight = run.individuals[current_rows(run)], own.novelty_weight
    for row in range(run.population):  # a copy has its parent's novelty, so it keeps its score
        population[row].score = weight * population[row].novelty + (1.0 - weight) * population[row].food
    return NEXT


@stage
def rescore_copies(run: Evolution) -> int:
    population = run.individuals[current_rows(run)]
    for row in range(run.population):
        population[row].fresh = True
    return NEXT
