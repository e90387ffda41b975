"""Everything that a MAP-Elites run holds between stages."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.functions.seeding import users_generator
from fastqd.kernels.grid import PADDING, Grid, empty_grid
from fastqd.kernels.jit import aligned, fields, inline
from fastqd.kernels.random import draw, key_of
from fastqd.kernels.variates import NORMAL, table_of
from fastqd.qd.cvt import NO_TESSELLATION, Tessellation, tessellation
from fastqd.qd.settings import CHECKPOINTS, CMA, MapElites

LINE = 8  # floats in a cache line; rows of stored solutions are padded to whole lines
WIDE = 32  # genes that a flat loop takes at once: four vectors, whose latencies overlap
ROUND = 1024  # genes that mutate at once, so that their steps stay in the nearest cache
DISCARDED = -1
EMITTER_ROWS = 6  # the vectors that a CMA emitter keeps beside its two matrices

# The streams of one batch.
START, PARENTS, MATES, STEPS, CHOICES, LINES, RESTARTS, REDRAWS = range(8)

CURVES = {"evaluations": np.int64, "reliability": float, "coverage": float, "qd_score": float, "best": float}
CHECKPOINT = np.dtype([*CURVES.items(), ("mean", float), ("batch", np.int64)])

_RULES = ("dimension", "evaluations", "batch", "mutation_rate", "eta", "line_sigma", "emitters", "learning_rate")
_NO_GENERATOR = np.random.default_rng(0)  # a placeholder, for runs without a user's function


class Search(NamedTuple):
    rules: Any  # the settings, as kernels read them
    now: Any  # counters; `now.count` is the size of this batch
    bounds: Array  # low and high, by gene, repeated so that a flat loop can start at any gene
    sigmas: Array  # by gene, repeated in the same way
    scales: Array  # the same as shares of the largest, for CMA
    losses: Array  # by measure: its range, widened to take in the children that were outside it
    normal: Array  # the table for normal variates
    peaked: Array  # the same for polynomial mutation's steps
    children: Array  # flat, a solution after another
    terms: Array  # scratch of the same size
    indices: Array  # scratch of the same size
    chosen: Array  # a bit for each gene of a round: whether it mutates
    strays: Array  # by span of genes: its first, above a bit for each whose step left the bounds
    objectives: Array  # by child; before they are evaluated, iso-line keeps its steps here
    measures: Array  # by measure and child
    parents: Array  # by child: an elite's slot
    mates: Array  # the same, for variations that take two
    places: Array  # by child: its bin or cell, or DISCARDED
    axes: Array  # by measure: low, high and the number of bins
    cvt: Tessellation
    points: Array  # by child, for a CVT: its measures as shares of their ranges, and a 0 if there is only one
    grid: Grid
    elites: Array  # by slot: the solution, its measures, then padding
    reference: Array  # by bin: the best possible quality, or +inf
    checkpoints: Array  # of CHECKPOINT
    thresholds: Array  # by bin, for CMA
    emitters: Array  # by emitter and row, for CMA
    work: Array  # scratch for CMA
    parameters: Array  # of the user's functions
    rng: np.random.Generator  # for the user's functions

    @property
    def variant(self) -> None:
        return None


@inline
def stream(search: Search, purpose: int) -> Any:
    return draw(draw(search.rules.key, search.now.batch), purpose)


def in_batches(search: Search, solutions: Array) -> Iterator[slice]:
    """Make each piece of these solutions the search's batch in turn."""
    for first in range(0, len(solutions), size := len(search.places)):
        piece = solutions[first : first + size]
        search.children[: piece.size], search.now["count"] = piece.ravel(), len(piece)
        yield slice(first, first + len(piece))


def evaluate_all(search: Search, evaluate: Callable[[Search], Any], solutions: Array) -> tuple[Array, Array]:
    """The objectives (n,) and measures (n, measures) of solutions (n, dimension). It overwrites the batch."""
    objectives, measures = np.empty(len(solutions)), np.empty((len(solutions), len(search.measures)))
    for rows in in_batches(search, solutions):
        evaluate(search)
        count = search.now["count"]
        objectives[rows], measures[rows] = search.objectives[:count], search.measures[:, :count].T
    return objectives, measures


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _checkpoints(settings: MapElites) -> Array:
    """After the first batch, and after each hundredth of the batches."""
    batches = 1 + -(-(settings.evaluations - settings.first_batch) // settings.batch)
    numbers = np.unique((np.maximum(1, np.arange(CHECKPOINTS + 1) * batches) - 1) // CHECKPOINTS)
    checkpoints = np.zeros(len(numbers), CHECKPOINT)
    checkpoints["batch"] = numbers
    return checkpoints


def start(settings: MapElites, seed: int, reference: Array | None = None, key: int | None = None) -> Search:
    """A new search. `reference` holds each bin's best objective, or NaN."""
    domain, dimension, bins = settings.domain, settings.dimension, math.prod(settings.shape)
    measures, adaptive = len(domain.measures), settings.variation in CMA
    batch = padded(
        max(settings.first_batch, min(settings.batch, settings.evaluations), settings.emitters * adaptive), WIDE
    )
    quality = np.full(bins + PADDING, np.inf)
    if reference is not None:
        quality[:bins] = np.where(np.isnan(reference), np.inf, domain.sign * reference).ravel()
    worst = np.nan if domain.worst is None else domain.sign * domain.worst
    limits = np.array(domain.bounds or ((-np.inf, np.inf),))
    bounds = aligned(2, padded(dimension + WIDE, LINE))
    bounds[:] = np.resize(limits, bounds.T.shape).T
    sigmas = aligned(bounds.shape[1])
    sigmas[:] = np.resize(settings.sigmas, len(sigmas))
    alike = (limits == limits[0]).all() and (sigmas == sigmas[0]).all()
    counts = (1,) * measures if settings.cells else settings.bins
    numbers = [0 if isinstance(value, str) else value for value in settings.parameters().values()]
    stride = padded(dimension, WIDE) + LINE  # an odd number of lines, so that rows spread over the cache
    return Search(
        rules=fields(
            key=key_of(seed) if key is None else key,
            total_bins=bins,
            uniform=settings.start == "uniform",
            clips=settings.clips,
            shift=0 if alike else WIDE % dimension,  # in `bounds`, from span to span
            annealing=settings.variation == "cma-mae",
            sign=domain.sign,
            worst=worst,
            floor=float(quality.min()),
            reference_bins=int(np.count_nonzero(quality < np.inf)),
            sigma=float(sigmas.max()),
            **{name: getattr(settings, name) for name in _RULES},
        ),
        now=fields(
            batch=0, count=settings.first_batch, evaluations=0, discards=0, outside=0, checkpoint=0, row=0, strays=0
        ),
        bounds=bounds,
        sigmas=sigmas,
        scales=sigmas / (sigmas.max() or 1.0),
        losses=np.array(domain.measures),
        normal=table_of(NORMAL),
        peaked=table_of(settings.eta),
        children=aligned(batch * dimension + 4 * WIDE),
        terms=aligned(batch * dimension + 4 * WIDE),
        chosen=np.empty(ROUND // WIDE, np.uint32),
        strays=np.empty(batch * dimension // WIDE, np.int64),
        indices=aligned(batch * dimension + 4 * WIDE).view(np.uint64),
        objectives=aligned(batch + 2 * WIDE),
        measures=aligned(measures, batch),
        parents=np.zeros(batch + WIDE, np.int32),
        mates=np.zeros(batch + WIDE, np.int32),
        places=np.empty(batch, np.int32),
        axes=np.array([(*ends, count) for ends, count in zip(domain.measures, counts, strict=True)], float),
        cvt=tessellation(settings.cells, measures) if settings.cells else NO_TESSELLATION,
        points=aligned(batch * settings.has_cells, max(2, measures)),
        grid=empty_grid(bins),
        elites=aligned(min(bins, settings.evaluations), padded(dimension + measures, LINE)),
        reference=quality,
        checkpoints=_checkpoints(settings),
        thresholds=np.full(bins * adaptive, worst if settings.variation == "cma-mae" else -np.inf),
        emitters=aligned(settings.emitters * adaptive, 2 * dimension + EMITTER_ROWS, stride),
        work=aligned(adaptive * (settings.batch // settings.emitters + 1) * (4 + stride)),
        parameters=np.array(numbers, float),
        rng=users_generator(seed) if settings.functions else _NO_GENERATOR,
    )
