"""Scoring a noisy problem by its corrected archive (Flageat and Cully).

A search keeps its luckiest readings. So each elite is evaluated again, outside the budget, and the medians of its
objective and measures go into an empty archive.
"""

import math
import warnings
from collections.abc import Callable, Generator
from typing import NamedTuple, cast

import numpy as np

from fastqd.core.records import Array, nearly_equal
from fastqd.qd.domain import Domain

# It yields solutions, and is sent their objectives and outputs.
type Evaluating[T] = Generator[Array, tuple[Array, Array], T]

TOLERANCE = 0.02  # the error that noise may leave, as a share of the QD-score
MOST_SAMPLES = 10_000  # of each elite, by default
_SHARE = 0.1
_NUMBERS_AT_ONCE = 1 << 22
_RETRIES = 10  # for an elite none of whose samples is finite
_SPOT_CHECKS = 3
_SAMPLES_OF_THE_BEST = 100  # or a hundredth of the budget, if that is less
_BATCHES_OF_THE_BEST = 10
_MEDIAN_SPREAD = math.sqrt(math.pi / 2)  # the error of a median of normal numbers, over that of their mean


class Medians(NamedTuple):
    objectives: Array
    outputs: Array
    samples: int  # of each elite
    qd_score: float
    qd_score_error: float  # its standard error and its bias


def carried_out[T](work: Evaluating[T], evaluate: Callable[[Array], tuple[Array, Array]]) -> T:
    try:
        solutions = next(work)
        while True:
            solutions = work.send(evaluate(solutions))
    except StopIteration as end:
        return cast(T, end.value)


def repeats(solutions: Array, objectives: Array, outputs: Array) -> Evaluating[bool]:
    """Whether the best, the middle and the worst elite give the same again. Noise may lie where no trial looked."""
    rows = np.argsort(objectives)[np.unique(np.linspace(0, len(objectives) - 1, _SPOT_CHECKS).astype(int))]
    return nearly_equal(np.column_stack((yield solutions[rows])), np.column_stack([objectives, outputs])[rows])


def _sample(solutions: Array, measures: int) -> Evaluating[Array]:
    """A row for each solution: its objective and its outputs, or all NaN unless it and the measures are finite."""
    results = np.column_stack((yield solutions))
    return np.where(np.isfinite(results[:, : 1 + measures]).all(axis=1, keepdims=True), results, np.nan)


def _piece(solutions: Array, apparent: Array, samples: int, measures: int) -> Evaluating[tuple[Array, Array, float]]:
    """For some elites: the medians of their finite samples, their objectives' errors, and the variance of the sum.

    An elite's samples come from separate batches, since a vectorised function may draw noise once for a whole batch.
    """
    rounds = []
    for _ in range(samples):
        rounds.append((yield from _sample(solutions, measures)))
    results = np.stack(rounds)
    for _ in range(_RETRIES):  # or a method with more elites, and so fewer samples, would lose more to chance
        if (lacking := np.isnan(results[:, :, 0]).all(axis=0)).any():
            results[0, lacking] = yield from _sample(solutions[lacking], measures)
    objectives = results[:, :, 0] if samples > 1 else np.stack([results[0, :, 0], apparent])
    scale = (_MEDIAN_SPREAD if samples > 2 else 1) / math.sqrt(samples)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about elites with too few finite samples
        errors = scale * np.nan_to_num(np.nanstd(objectives, axis=0, ddof=1))
        totals = np.nansum(objectives - np.nanmean(objectives, axis=0), axis=1)  # these show noise that elites share
        shared = scale**2 * totals.var(ddof=1) if samples > 1 else 0.0
        return np.nanmedian(results, axis=0), errors, max(float((errors**2).sum()), shared)


def medians(solutions: Array, apparent: Array, samples: int, domain: Domain) -> Evaluating[Medians]:
    measures = len(domain.measures)
    step, pieces = max(1, _NUMBERS_AT_ONCE // (samples * (1 + measures + len(domain.extras)))), []
    for first in range(0, len(solutions), step):
        rows = slice(first, first + step)
        pieces.append((yield from _piece(solutions[rows], apparent[rows], samples, measures)))
    results, errors = (np.concatenate([piece[column] for piece in pieces]) for column in (0, 1))
    if domain.worst is None:
        return Medians(results[:, 0], results[:, 1:], samples, np.nan, np.nan)
    margins = domain.sign * (results[:, 0] - domain.worst)
    error = math.sqrt(sum(piece[2] for piece in pieces)) + _bias(margins, errors)
    return Medians(results[:, 0], results[:, 1:], samples, float(margins[margins > 0].sum()), error)


def default_medians(solutions: Array, apparent: Array, budget: int, domain: Domain) -> Evaluating[Medians]:
    """From a tenth of the budget. If that leaves too large an error, from new samples, up to the whole budget."""
    most = min(budget // len(solutions), MOST_SAMPLES)
    first = yield from medians(solutions, apparent, min(max(1, round(_SHARE * budget / len(solutions))), most), domain)
    if first.qd_score_error > TOLERANCE * first.qd_score > 0 and most > first.samples:
        needed = samples_needed(first.samples, first.qd_score_error / first.qd_score)
        return (yield from medians(solutions, apparent, min(needed, most), domain))
    return first


def fresh_objective(solution: Array, samples: int, budget: int, domain: Domain) -> Evaluating[float]:
    """The median of new samples of the best elite, or NaN if none is finite.

    The best of many medians is itself a lucky one, and these samples had no part in choosing it. They come in several
    batches, for noise that a batch shares, but not one by one, which would leave a slow problem's workers idle.
    """
    count, batches = max(samples, min(_SAMPLES_OF_THE_BEST, budget // 100)), []
    for copies in np.array_split(np.tile(solution, (count, 1)), max(samples, min(count, _BATCHES_OF_THE_BEST))):
        batches.append((yield from _sample(copies, len(domain.measures))))
    objectives = np.concatenate(batches)[:, 0]
    return float(np.median(finite)) if len(finite := objectives[~np.isnan(objectives)]) else math.nan


def samples_needed(samples: float, relative_error: float) -> int:
    """The samples for each elite that would bring the error down to half of what is tolerated."""
    return math.ceil(samples * (2 * relative_error / TOLERANCE) ** 2)


def _bias(margins: Array, errors: Array) -> float:
    """Roughly what noise adds to a QD-score.

    A margin below 0 counts as 0, so noise around 0 only ever adds. This is what the same noise would add again.
    """
    noisy = np.isfinite(margins) & (errors > 0)
    margins, errors = margins[noisy], errors[noisy]
    z = np.abs(margins) / errors
    tails = np.array([math.erfc(value) / 2 for value in (z / math.sqrt(2)).tolist()])
    bias = errors * (np.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * tails)
    return float(bias.sum())
