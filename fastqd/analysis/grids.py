"""Final grids: references, and reliability bin by bin."""

import copy
import functools
import json
from collections.abc import Callable

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.records import Array, Description
from fastqd.core.reliability import local_reliability
from fastqd.results.results import Results


def sign_of(description: Description) -> float:
    return -1.0 if description.facts["minimize"] else 1.0


def _landscape(description: Description) -> str:
    """Equal for conditions whose grids can be laid over each other."""
    settings, facts = description.settings, description.facts
    keys = ["problem", "dimension", "bins", "cells", "trail", "steps", *facts.get("problem_parameters", ())]
    return json.dumps([[description.contents.get(key, settings.get(key)) for key in keys], facts.get("measures")])


def best_references(results: Results) -> Callable[[int], Array]:
    """From a condition to each bin's best objective in any like run of the file, selected or not (Mouret and Clune)."""
    everything = copy.copy(results)
    everything.rows = np.arange(len(results.stored.runs["seed"]))
    landscapes = [_landscape(description) for description in results.descriptions]
    _, kinds = np.unique(landscapes, return_inverse=True)

    @functools.lru_cache(maxsize=32)
    def best(kind: int, minimize: bool) -> Array:
        grids = everything.having(kinds[everything.column("condition")] == kind).arrays("grids", "objective")
        return functools.reduce(np.fmin if minimize else np.fmax, grids)

    return lambda condition: best(kinds[condition], results.descriptions[condition].facts["minimize"])


def reference_grid(results: Results, condition: int, reference: str | None) -> Array:
    grid = best_references(results)(condition) if reference == "best" else results.asset(condition, "reference")
    if grid is None:
        raise InputError(f"{results.labels[condition]} has no reference; use --reference best.")
    return grid


def local_reliabilities(reference: Array, sign: float) -> Callable[[Array], Array]:
    """From a grid of objectives to the reliability of each bin."""
    best = np.where(np.isnan(reference), np.inf, sign * reference)
    floor = best.min()

    def of(grid: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(local_reliability(np.where(np.isnan(grid), -np.inf, sign * grid), best, floor, np.where))

    return of


def reliability_against_best(results: Results) -> Array:
    """Each run's global reliability; NaN for one that failed."""
    reliability, reference_for = np.full(len(results), np.nan), best_references(results)
    for condition, runs in results.by_condition():
        reference = reference_for(condition)
        local, filled = (
            local_reliabilities(reference, sign_of(results.descriptions[condition])),
            np.isfinite(reference).sum(),
        )
        values = [local(grid).sum() / filled for grid in runs.arrays("grids", "objective")]
        reliability[np.searchsorted(results.rows, runs.rows)] = values
    return reliability
