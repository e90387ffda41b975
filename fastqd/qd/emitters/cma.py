"""CMA-ME and CMA-MAE: emitters that each run a CMA-ES on the archive's improvement.

Samples come from a Cholesky factor U of the covariance, C = U'U, which costs far less than its
eigenvectors. Sampling, factoring and the covariance update are all sums of scaled rows, so one vector
loop serves them. It needs no BLAS, and so no threads of its own, and gives the same bits everywhere.
The covariance is of genes divided by their scales, so that genes in very different units leave it well conditioned.
"""

from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import fields, inline, stage, u64
from fastqd.kernels.lanes import Vector, fma, load, lone, positions, store, total, where, zeros
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import LN_2, exp2, log2
from fastqd.kernels.random import below, draw
from fastqd.qd.emitters.bounds import clip_children, fill_uniform
from fastqd.qd.setup import LANES, WIDE
from fastqd.qd.state import NEW, RESTARTS, STEPS, Context, SearchState, fill_normals, repeated, stream

# An emitter's rows. The covariance follows them, and then its factor; both use the upper triangle.
NUMBERS, MEAN, SIGMA_PATH, COVARIANCE_PATH, SHIFT, COLUMN, COVARIANCE = range(7)
# In the row NUMBERS: the step size, (1 - c_sigma) ** (2 * updates), and the updates since factoring.
SIGMA, FADING, STALE = range(3)

MAX_CONDITION, MIN_STEP, MIN_SPAN = 1e14, 1e-11, 1e-12


class CmaState(NamedTuple):
    share: int  # the children of each emitter
    sigma: float  # the first step size, for the gene with the largest
    scales: Array  # by gene, repeated: its first step size as a share of that
    tally: Any  # whether the emitters have `begun`
    emitters: Array  # by emitter and row
    means: Array  # the emitters' first, flat
    noise: Array  # standard normal, for each gene of the batch
    order: Array  # an emitter's children, from the best
    weights: Array  # by parent
    steps: Array  # by parent and gene, flat, in units of sigma; the covariance path follows
    scaled: Array  # one column of `steps`, times its weights


def state_of(context: Context, arrays: dict[str, Array], sigmas: Array) -> CmaState:
    (scales,), _ = repeated(context.setup, sigmas[np.newaxis] / sigmas.max())
    share = context.setup.batch // len(arrays["emitters"])
    return CmaState(share, float(sigmas.max()), scales, fields(begun=False), **arrays)


@inline
def _combine(weights: Array, first: int, count: int, rows: Array, start: int, stride: int) -> Vector:
    """WIDE columns of the sum of `count` rows, which begin at `start`, each times its weight."""
    result = zeros(rows, WIDE)
    for k in range(count):
        result = fma(load(rows, start + k * stride, WIDE), weights[u64(first + k)], result)
    return result


@inline
def _restart(emitter: Array, dimension: int, sigma: float, mean: Array) -> None:
    emitter[:] = 0.0
    emitter[NUMBERS, SIGMA], emitter[NUMBERS, FADING] = sigma, 1.0
    for i in range(dimension):
        emitter[MEAN, i] = mean[i]
        emitter[COVARIANCE + i, i] = emitter[COVARIANCE + dimension + i, i] = 1.0


@inline
def _begin(search: SearchState, own: CmaState) -> None:
    """Start each emitter at a uniform point, or at the centre of a normal start. Weigh the parents by rank."""
    bounds, dimension, weights, scale = search.bounds, search.dimension, own.weights, 0.0
    if search.uniform:
        fill_uniform(search, own.means, len(own.emitters) * dimension)
    for index in range(len(own.emitters)):
        mean = own.means[index * dimension :]
        for i in range(0 if search.uniform else dimension):
            mean[i] = min(max(0.0, bounds[0, i]), bounds[1, i]) if search.clips else 0.0
        _restart(own.emitters[index], dimension, own.sigma, mean)
    for k in range(len(weights)):
        weights[k] = total(log2(lone((len(weights) + 0.5) / (k + 1))))
        scale += weights[k]
    for k in range(len(weights)):
        weights[k] /= scale
    own.tally.begun = True


@stage
def sample(search: SearchState, own: CmaState) -> int:
    noise, count, dimension = own.noise, search.progress.count, search.dimension
    share, stride = own.share, own.emitters.shape[2]
    if not own.tally.begun:
        _begin(search, own)
    fill_normals(search, noise, count * dimension, STEPS)
    for first in range(0, count, share):
        emitter = own.emitters[first // share]
        # A band of the factor stays in the cache for all the children. The last goes first: its excess
        # lands where the next child begins.
        for i in range((dimension - 1) // WIDE * WIDE, -1, -WIDE):
            band = (COVARIANCE + dimension) * stride + i
            sigma = load(own.scales, i, WIDE) * emitter[NUMBERS, SIGMA]
            for child in range(first, min(first + share, count)):
                step = _combine(noise, child * dimension, min(i + WIDE, dimension), emitter, band, stride)
                moved = fma(step, sigma, load(emitter, MEAN * stride + i, WIDE))
                store(search.batch.solutions, child * dimension + i, moved)
    clip_children(search)
    return NEXT


@inline
def _merit(search: SearchState, child: int) -> tuple[bool, float]:
    """CMA-ME puts new bins first. Under annealed thresholds no bin is new."""
    return search.batch.status[u64(child)] == NEW, search.batch.gains[u64(child)]


@inline
def _rank(search: SearchState, first: int, order: Array) -> None:
    for i in range(len(order)):
        merit, j = _merit(search, first + i), i
        while j and _merit(search, order[u64(j - 1)]) < merit:
            order[u64(j)], j = order[u64(j - 1)], j - 1
        order[u64(j)] = first + i


@inline
def _factor(emitter: Array, dimension: int) -> bool:
    """Renew the Cholesky factor. Return whether the covariance is still well conditioned."""
    stride, factor = emitter.shape[1], COVARIANCE + dimension
    column, smallest, largest = emitter[COLUMN], np.inf, 0.0
    for j in range(dimension):
        for k in range(j):
            column[k] = emitter[u64(factor + k), j]
        scale = 0.0
        for i in range(j // WIDE * WIDE, dimension, WIDE):
            at = (factor + j) * stride + i
            row = load(emitter, at - dimension * stride, WIDE) - _combine(
                column, 0, j, emitter, at - j * stride, stride
            )
            if i <= j:
                store(emitter, at, row)
                pivot = emitter[factor + j, j]
                if not pivot > 0.0:
                    return False
                scale, smallest, largest = (
                    1.0 / np.sqrt(pivot),
                    min(smallest, pivot),
                    max(largest, emitter[COVARIANCE + j, j]),
                )
            store(emitter, at, where(positions(np.int64, WIDE) >= j - i, row * scale, 0.0))
    return bool(largest <= MAX_CONDITION * smallest)


@inline
def _whiten(emitter: Array, dimension: int) -> None:
    """Solve U'z = SHIFT in place."""
    stride, shift = emitter.shape[1], emitter[SHIFT]
    for j in range(dimension):
        row = COVARIANCE + dimension + j
        z = shift[j] / emitter[row, j]
        for i in range(j // LANES * LANES, dimension, LANES):
            store(shift, i, fma(load(emitter, row * stride + i, LANES), -z, load(shift, i, LANES)))
        shift[j] = z


@inline
def _update(emitter: Array, n: int, weights: Array, steps: Array, scaled: Array) -> Any:
    """Hansen's update, from the parents' steps in units of sigma. Return whether the emitter can go on."""
    parents, stride, numbers = len(weights), emitter.shape[1], emitter[NUMBERS]
    mueff = 0.0
    for k in range(parents):
        mueff += weights[k] * weights[k]
    mueff = 1.0 / mueff
    c_path, c_sigma = (4 + mueff / n) / (n + 4 + 2 * mueff / n), (mueff + 2) / (n + mueff + 5)
    c_one = 2 / ((n + 1.3) * (n + 1.3) + mueff)
    c_mu = min(1 - c_one, 2 * (mueff - 2 + 1 / mueff) / ((n + 2) * (n + 2) + mueff))
    damping = 1 + 2 * max(0.0, np.sqrt((mueff - 1) / (n + 1)) - 1) + c_sigma

    for i in range(0, n, WIDE):
        shift = _combine(weights, 0, parents, steps, i, stride)
        store(emitter, SHIFT * stride + i, shift)
        store(emitter, COLUMN * stride + i, shift)
    _whiten(emitter, n)
    length = 0.0
    for i in range(n):
        path = (1 - c_sigma) * emitter[SIGMA_PATH, i] + np.sqrt(c_sigma * (2 - c_sigma) * mueff) * emitter[SHIFT, i]
        emitter[SIGMA_PATH, i], length = path, length + path * path / n
    numbers[FADING] *= (1 - c_sigma) * (1 - c_sigma)
    steady = length / (1 - numbers[FADING]) < 2 + 4 / (n + 1)
    for i in range(n):
        emitter[MEAN, i] += numbers[SIGMA] * emitter[COLUMN, i]
        push = steady * np.sqrt(c_path * (2 - c_path) * mueff) * emitter[COLUMN, i]
        emitter[COVARIANCE_PATH, i] = steps[parents * stride + i] = (1 - c_path) * emitter[COVARIANCE_PATH, i] + push

    # The path joins the steps as one more row. Its rate is c_one squared, as in the authors' code and pyribs.
    kept, widest = 1 - c_one * (1 - (not steady) * c_path * (2 - c_path)) - c_mu, 0.0
    for j in range(n):
        for k in range(parents):
            scaled[k] = c_mu * weights[k] * steps[u64(k * stride + j)]
        scaled[parents] = c_one * c_one * steps[parents * stride + j]
        for i in range(j // WIDE * WIDE, n, WIDE):
            at = (COVARIANCE + j) * stride + i
            store(emitter, at, fma(load(emitter, at, WIDE), kept, _combine(scaled, 0, parents + 1, steps, i, stride)))
        widest = max(widest, emitter[COVARIANCE + j, j])
    growth = min(1.0, c_sigma / damping * (length - 1) / 2)
    numbers[SIGMA] *= total(exp2(lone(growth / LN_2)))

    numbers[STALE] += 1
    if numbers[STALE] > 0.5 / (n * (c_one + c_mu)):  # the covariance moves slowly, so factor it now and then
        numbers[STALE] = 0
        if not _factor(emitter, n):
            return False
    return MIN_STEP <= numbers[SIGMA] * np.sqrt(widest) < 1e150


@stage
def adapt(search: SearchState, own: CmaState) -> int:
    """Move each emitter toward the better half of its children, or restart it from a random elite."""
    dimension, share, stride, children = search.dimension, own.share, own.emitters.shape[2], search.batch.solutions
    for index in range(search.progress.count // share):
        emitter = own.emitters[index]
        _rank(search, index * share, own.order)
        for k in range(len(own.weights)):
            child, sigma = children[own.order[k] * dimension :], emitter[NUMBERS, SIGMA]
            for i in range(dimension):
                own.steps[u64(k * stride + i)] = (child[i] - emitter[MEAN, i]) / (sigma * own.scales[i])
        best, worst = _merit(search, own.order[0]), _merit(search, own.order[share - 1])
        can_tell_apart = abs(best[1] - worst[1]) >= MIN_SPAN or best[0] != worst[0]
        if not (can_tell_apart and _update(emitter, dimension, own.weights, own.steps, own.scaled)):
            filled = search.pool.filled[0]
            mean = search.pool.rows[below(draw(stream(search, RESTARTS), index), filled)]
            if not filled:  # nothing is in range yet, so wander on from a child
                mean = children[index * share * dimension :]
            _restart(emitter, dimension, own.sigma, mean)
    return NEXT
