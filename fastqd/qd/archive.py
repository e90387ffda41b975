"""Stages that place a batch in the archive and take its measure."""

import numpy as np

from fastqd.core.records import Array
from fastqd.core.reliability import local_reliability
from fastqd.kernels.grid import REJECTED, bin_position, offer
from fastqd.kernels.jit import inline, stage, u64
from fastqd.kernels.lanes import Vector, convert, floored, fma, load, rarely, store, total, where, zeros
from fastqd.kernels.loop import DONE, NEXT
from fastqd.qd.shortlists import UNLISTED, listed_cells
from fastqd.qd.state import DISCARDED, LINE, Search
from fastqd.qd.tree import nearest_cell

inline(local_reliability)


@stage
def find_bins(search: Search) -> int:
    """Find each child's bin, or discard it if a measure is out of range or its objective is not finite."""
    measures, axes, places = search.measures, search.axes, search.terms
    for i in range(0, search.now.count, LINE):
        store(places, i, load(search.objectives, i, LINE) * 0.0)  # NaN unless finite, and it stays so
    for axis in range(len(axes)):
        low, high, bins = axes[axis, 0], axes[axis, 1], axes[axis, 2]
        for i in range(0, search.now.count, LINE):
            measure = load(measures, axis * measures.shape[1] + i, LINE)
            position = floored(bin_position(measure, low, high, bins))
            place = fma(load(places, i, LINE), bins, where(position < bins - 1, position, bins - 1))
            store(places, i, where((measure >= low) & (measure <= high), place, np.nan))
    for i in range(0, search.now.count, LINE):
        place = load(places, i, LINE)
        store(search.places, i, convert(where(place > DISCARDED, place, DISCARDED), np.int32))
    return NEXT


@stage
def find_cells(search: Search) -> int:
    """Move each child that `find_bins` did not discard to the cell of its nearest centroid."""
    axes, points, places, cells = search.axes, search.points, search.places, search.indices.view(np.int64)
    for axis in range(len(axes)):
        low, high = axes[axis, 0], axes[axis, 1]
        for child in range(search.now.count):
            share = (search.measures[axis, child] - low) / (high - low)
            points[child, axis] = 0.0 if places[child] == DISCARDED else share
    listed_cells(search.cvt.shortlists, points, cells[: search.now.count])
    for child in range(search.now.count):
        if places[child] != DISCARDED:
            places[child] = cells[child]
            if rarely(cells[child] == UNLISTED):
                places[child] = nearest_cell(search.cvt.tree, points[child][: len(axes)], search.terms)
    return NEXT


@stage
def note_losses(search: Search) -> int:
    """Count the children that were discarded for their measures alone, and keep the extremes of those."""
    for child in range(search.now.count):
        if rarely(search.places[child] == DISCARDED) and np.isfinite(search.objectives[child]):
            finite = True
            for axis in range(len(search.axes)):
                finite &= np.isfinite(search.measures[axis, child])
            search.now.outside += finite
            for axis in range(len(search.axes) if finite else 0):
                measure = search.measures[axis, child]
                search.losses[axis, 0] = min(search.losses[axis, 0], measure)
                search.losses[axis, 1] = max(search.losses[axis, 1], measure)
    return NEXT


@inline
def _list_hopefuls(search: Search, hopefuls: Array) -> int:
    """Count the discards, and list the children that beat their bin's elite, without a branch to mispredict."""
    places, objectives, sign, quality = search.places, search.objectives, search.rules.sign, search.grid.quality
    count = discards = 0
    for child in range(search.now.count):
        if rarely(places[child] == DISCARDED):
            discards += 1
        else:
            hopefuls[u64(count)] = child
            count += sign * objectives[child] > quality[u64(places[child])]
    search.now.discards += discards
    return count


@stage
def insert(search: Search) -> int:
    """Offer the children in order."""
    dimension, elites, hopefuls = search.rules.dimension, search.elites, search.indices.view(np.int64)
    for child in hopefuls[: _list_hopefuls(search, hopefuls)]:
        slot = offer(search.grid, search.places[child], search.rules.sign * search.objectives[child])
        if slot != REJECTED:
            for i in range(0, dimension, LINE):
                store(elites, slot * elites.shape[1] + i, load(search.children, child * dimension + i, LINE))
            for axis in range(len(search.measures)):
                elites[u64(slot), u64(dimension + axis)] = search.measures[axis, child]
    return NEXT


@inline
def _choose(mask: Vector, yes: Vector, no: Vector) -> Vector:
    return where(mask, yes, no)


@inline
def _checkpoint(search: Search) -> None:
    rules, grid, point = search.rules, search.grid, search.checkpoints[search.now.checkpoint]
    reliability = margins = qualities = zeros(grid.quality, LINE)
    peaks, floor, worst = qualities - np.inf, rules.floor, rules.worst
    for i in range(0, rules.total_bins, LINE):
        quality = load(grid.quality, i, LINE)
        reliability += local_reliability(quality, load(search.reference, i, LINE), floor, _choose)
        margins += where(quality <= worst, 0.0, quality - worst)  # NaN without a worst
        qualities += where(quality > -np.inf, quality, 0.0)
        peaks = where(quality > peaks, quality, peaks)
    store(search.terms, 0, peaks)
    best = -np.inf
    for i in range(LINE):
        best = max(best, search.terms[i])
    point.evaluations, point.coverage = search.now.evaluations, grid.filled[0] / rules.total_bins
    point.reliability, point.qd_score = total(reliability) / rules.reference_bins, total(margins)
    point.best = rules.sign * best if grid.filled[0] else np.nan
    point.mean = rules.sign * total(qualities) / grid.filled[0]


@stage
def end_batch(search: Search) -> int:
    now, rules = search.now, search.rules
    now.evaluations += now.count
    if now.batch == search.checkpoints[now.checkpoint].batch:
        _checkpoint(search)
        now.checkpoint += 1
    if now.evaluations == rules.evaluations:
        return DONE
    now.batch += 1
    now.count = min(rules.batch, rules.evaluations - now.evaluations)
    return NEXT
