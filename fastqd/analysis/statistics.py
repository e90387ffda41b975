"""Intervals, corrections and the two papers' own statistics."""

import math
from typing import Any

import numpy as np

from fastqd.core.records import Array

CONFIDENCE = 0.95
ALPHA = 0.05
_UPPER = (1 + CONFIDENCE) / 2


def t_margin(deviation: Any, count: Any) -> Any:
    """Half the width of Student's interval for a mean; NaN for fewer than two values."""
    if np.all(count < 2):  # no need to wait for SciPy
        return deviation * math.nan
    from scipy import special

    return special.stdtrit(count - 1, _UPPER) * deviation / np.sqrt(count)


def wilson(rate: Any, count: Any) -> tuple[Any, Any]:
    """Wilson's interval for a rate."""
    from scipy import special

    pull = special.ndtri(_UPPER) ** 2 / count
    centre, margin = rate + pull / 2, np.sqrt(pull * (rate * (1 - rate) + pull / 4))
    return np.where(rate == 0, 0.0, (centre - margin) / (1 + pull)), np.where(
        rate == 1, 1.0, (centre + margin) / (1 + pull)
    )


def holm(p_values: Array) -> Array:
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def bonferroni(p_values: Array) -> Array:
    return np.asarray(np.minimum(p_values * len(p_values), 1.0))


def vargha_delaney(a: Array, b: Array) -> float:
    """The chance that a value from `a` exceeds one from `b`, with ties as a half."""
    ordered = np.sort(b)
    return float(
        (np.searchsorted(ordered, a, "left") + np.searchsorted(ordered, a, "right")).sum() / (2 * len(a) * len(b))
    )


def computational_effort(solved_at: Array, runs: int, population: int) -> float:
    """Koza's I: the fewest individuals that solve the problem with 99% probability, over restarts of any length.

    `solved_at` holds the generation of each run that succeeded. NaN if there is none.
    """
    generations, counts = np.unique(solved_at, return_counts=True)
    efforts = [
        population * (generation + 1) * (1 if chance == 1 else math.ceil(math.log(0.01) / math.log1p(-chance) - 1e-9))
        for generation, chance in zip(generations, np.cumsum(counts) / runs, strict=True)
    ]
    return float(min(efforts, default=math.nan))


def cluster_distance(train: Array, test: Array) -> float:
    """Doucette and Heywood's Equation 1, with sample variances. NaN if nothing varies."""
    if len(train) < 2 or not (np.ptp(train) or np.ptp(test)):
        return math.nan
    return float((test.mean() - train.mean()) / math.sqrt(test.var(ddof=1) + train.var(ddof=1)))
