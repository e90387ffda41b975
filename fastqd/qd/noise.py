"""Scoring a noisy problem by its corrected archive (Flageat and Cully).

A search keeps its luckiest readings. So each elite is evaluated again, outside the budget, and the medians of its
objective and measures go into an empty archive.
"""

import math
import warnings
from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

import numpy as np

from fastqd.core.records import Array, nearly_equal
from fastqd.qd.domain import Domain

Evaluate = Callable[[Array], tuple[Array, Array]]
T = TypeVar("T")
Evaluating = Generator[Array, tuple[Array, Array], T]  # it yields solutions, and is sent their objectives and measures

TOLERANCE = 0.02  # the error that noise may leave, as a share of the QD-score
MOST_SAMPLES = 10_000  # of each elite, by default
_SHARE = 0.1
_GENES_AT_ONCE = 1 << 22
_SPOT_CHECKS = 3
_MEDIAN_SPREAD = math.sqrt(math.pi / 2)  # the error of a median of normal numbers, over that of their mean


class Medians(NamedTuple):
    objectives: Array
    measures: Array
    samples: int  # of each elite
    qd_score: float
    qd_score_error: float


def repeats(evaluate: Evaluate, solutions: Array, objectives: Array, measures: Array) -> bool:
    """Whether the best, the middle and the worst elite give the same again. Noise may lie where no trial looked."""
    rows = np.argsort(objectives)[np.unique(np.linspace(0, len(objectives) - 1, _SPOT_CHECKS).astype(int))]
    return nearly_equal(np.column_stack(evaluate(solutions[rows])), np.column_stack([objectives, measures])[rows])


def _piece(solutions: Array, apparent: Array, samples: int, sign: float) -> Evaluating[tuple[Array, ...]]:
    """The median objectives and measures of some elites, and the standard errors of those objectives."""
    objectives, measures = yield np.repeat(solutions, samples, axis=0)
    objectives, measures = objectives.reshape(-1, samples), measures.reshape(len(solutions), samples, -1)
    objectives[~np.isfinite(objectives)] = np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about elites with no finite sample
        spread = np.nanstd(objectives if samples > 1 else np.column_stack([objectives, apparent]), axis=1, ddof=1)
        errors = np.nan_to_num(spread) / math.sqrt(samples) * (_MEDIAN_SPREAD if samples > 2 else 1)
        # A sample that is not finite counts as the worst, so an elite that mostly fails is discarded.
        return (
            np.median(np.where(np.isnan(objectives), -sign * np.inf, objectives), axis=1),
            np.nanmedian(measures, 1),
            errors,
        )


def medians(solutions: Array, apparent: Array, samples: int, domain: Domain) -> Evaluating[Medians]:
    step = max(1, _GENES_AT_ONCE // (samples * solutions.shape[1]))
    pieces = []
    for first in range(0, len(solutions), step):
        rows = slice(first, first + step)
        pieces.append((yield from _piece(solutions[rows], apparent[rows], samples, domain.sign)))
    objectives, measures, errors = map(np.concatenate, zip(*pieces, strict=True))
    if domain.worst is None:
        return Medians(objectives, measures, samples, np.nan, np.nan)
    margins = domain.sign * (objectives - domain.worst)
    return Medians(objectives, measures, samples, float(margins[margins > 0].sum()), _qd_score_error(margins, errors))


def default_medians(solutions: Array, apparent: Array, budget: int, domain: Domain) -> Evaluating[Medians]:
    """From a tenth of the budget. If that leaves too large an error, from new samples, up to the whole budget."""
    most = min(budget // len(solutions), MOST_SAMPLES)
    first = yield from medians(solutions, apparent, min(max(1, round(_SHARE * budget / len(solutions))), most), domain)
    if first.qd_score_error > TOLERANCE * first.qd_score > 0 and most > first.samples:
        needed = samples_needed(first.samples, first.qd_score_error / first.qd_score)
        return (yield from medians(solutions, apparent, min(needed, most), domain))
    return first


def samples_needed(samples: float, relative_error: float) -> int:
    """The samples for each elite that would bring the error down to half of what is tolerated."""
    return math.ceil(samples * (2 * relative_error / TOLERANCE) ** 2)


def _qd_score_error(margins: Array, errors: Array) -> float:
    """Roughly the error that noise leaves in a QD-score: its standard error, and its bias.

    A margin below 0 counts as 0, so noise around 0 only ever adds. The bias is what the same noise would add again.
    """
    noisy = np.isfinite(margins) & (errors > 0)
    margins, errors = margins[noisy], errors[noisy]
    z = np.abs(margins) / errors
    tails = np.array([math.erfc(value) / 2 for value in (z / math.sqrt(2)).tolist()])
    bias = errors * (np.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * tails)
    return float(np.sqrt((errors**2).sum()) + bias.sum())
