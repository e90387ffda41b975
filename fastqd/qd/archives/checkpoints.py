"""The stage that ends a batch, and takes the scoring grid's metrics at each checkpoint."""

import functools
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.core.reliability import local_reliability
from fastqd.kernels.grid import PADDING, Grid
from fastqd.kernels.jit import aligned, fields, inline, stage
from fastqd.kernels.lanes import Vector, load, store, total, where, zeros
from fastqd.kernels.loop import DONE, NEXT
from fastqd.qd.setup import CHECKPOINTS, LANES, Setup
from fastqd.qd.state import SearchState

inline(local_reliability)

CURVES = {"evaluations": np.int64, "reliability": float, "coverage": float, "qd_score": float, "best": float}
_CHECKPOINT = np.dtype([*CURVES.items(), ("mean", float), ("batch", np.int64)])


class Checkpoints(NamedTuple):
    """Qualities are objectives that are signed so that more is better."""

    budget: int
    batch_size: int
    grid: Grid
    bins: int
    worst: float  # the quality from which the QD-score is measured, or NaN
    reference: Array  # by bin: the best possible quality, or +inf
    reference_floor: float
    reference_bins: int
    points: Array  # of _CHECKPOINT
    tally: Any  # the points that are `taken`
    peaks: Array  # the best quality in each lane


@functools.lru_cache(maxsize=64)
def _points(batches: int) -> Array:
    """They come after the first batch, and after each hundredth of the batches."""
    numbers = np.unique((np.maximum(1, np.arange(CHECKPOINTS + 1) * batches) - 1) // CHECKPOINTS)
    points = np.zeros(len(numbers), _CHECKPOINT)
    points["batch"] = numbers
    return points


def checkpoints_of(setup: Setup, grid: Grid, reference: Array | None) -> Checkpoints:
    """`reference` holds each bin's best objective, or NaN."""
    points = _points(1 + -(-(setup.evaluations - setup.first_batch) // setup.batch)).copy()
    sign, best = setup.domain.sign, np.full(setup.bins + PADDING, np.inf)
    if reference is not None:
        best[: setup.bins] = np.where(np.isnan(reference), np.inf, sign * reference).ravel()
    return Checkpoints(
        budget=setup.evaluations,
        batch_size=setup.batch,
        grid=grid,
        bins=setup.bins,
        worst=np.nan if setup.domain.worst is None else sign * setup.domain.worst,
        reference=best,
        reference_floor=float(best.min()),
        reference_bins=int(np.count_nonzero(best < np.inf)),
        points=points,
        tally=fields(taken=0),
        peaks=aligned(LANES),
    )


@inline
def _choose(mask: Vector, yes: Vector, no: Vector) -> Vector:
    return where(mask, yes, no)


@inline
def _take(search: SearchState, own: Checkpoints) -> None:
    grid, point, filled = own.grid, own.points[own.tally.taken], own.grid.filled[0]
    reliability = margins = qualities = zeros(grid.quality, LANES)
    peaks, floor, worst = qualities - np.inf, own.reference_floor, own.worst
    for i in range(0, own.bins, LANES):
        quality = load(grid.quality, i, LANES)
        reliability += local_reliability(quality, load(own.reference, i, LANES), floor, _choose)
        margins += where(quality <= worst, 0.0, quality - worst)  # NaN without a worst
        qualities += where(quality > -np.inf, quality, 0.0)
        peaks = where(quality > peaks, quality, peaks)
    store(own.peaks, 0, peaks)
    best = -np.inf
    for i in range(LANES):
        best = max(best, own.peaks[i])
    point.evaluations, point.coverage = search.progress.evaluations, filled / own.bins
    point.reliability, point.qd_score = total(reliability) / own.reference_bins, total(margins)
    point.best = search.sign * best if filled else np.nan
    point.mean = search.sign * total(qualities) / filled


@stage
def end_batch(search: SearchState, own: Checkpoints) -> int:
    progress = search.progress
    progress.evaluations += progress.count
    if progress.batch == own.points[own.tally.taken].batch:
        _take(search, own)
        own.tally.taken += 1
    if progress.evaluations == own.budget:
        return DONE
    progress.batch += 1
    progress.count = min(own.batch_size, own.budget - progress.evaluations)
    return NEXT
