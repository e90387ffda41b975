"""CMA-ME and CMA-MAE: emitters that each run a CMA-ES on the archive's improvement.

Samples come from a Cholesky factor U of the covariance, C = U'U, which costs far less than its
eigenvectors. Sampling, factoring and the covariance update are all sums of scaled rows, so one vector
loop serves them. It needs no BLAS, and so no threads of its own, and gives the same bits everywhere.
The covariance is of genes divided by their scales, so that genes in very different units leave it well conditioned.
"""

from typing import Any

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import inline, stage, u64
from fastqd.kernels.lanes import Vector, fma, load, lone, positions, store, total, where, zeros
from fastqd.kernels.loop import NEXT
from fastqd.kernels.maths import LN_2, exp2, log2
from fastqd.kernels.random import below, draw
from fastqd.qd.bounds import clip_children, fill_uniform
from fastqd.qd.state import DISCARDED, EMITTER_ROWS, LINE, RESTARTS, STEPS, WIDE, Search, stream
from fastqd.qd.variation import fill_normals

# An emitter's rows. The covariance follows them, and then its factor; both use the upper triangle.
NUMBERS, MEAN, SIGMA_PATH, COVARIANCE_PATH, SHIFT, COLUMN, COVARIANCE = range(EMITTER_ROWS + 1)
# In the row NUMBERS: the step size, (1 - c_sigma) ** (2 * updates), and the updates since factoring.
SIGMA, FADING, STALE = range(3)

MAX_CONDITION, MIN_STEP, MIN_SPAN = 1e14, 1e-11, 1e-12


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
def _begin(search: Search) -> None:
    """Start each emitter at a uniform point, or at the centre of a normal start."""
    rules, bounds, dimension = search.rules, search.bounds, search.rules.dimension
    if rules.uniform:
        fill_uniform(search, search.terms, rules.emitters * dimension)
    for index in range(rules.emitters):
        mean = search.terms[index * dimension :]
        for i in range(0 if rules.uniform else dimension):
            mean[i] = min(max(0.0, bounds[0, i]), bounds[1, i]) if rules.clips else 0.0
        _restart(search.emitters[index], dimension, rules.sigma, mean)


@stage
def sample(search: Search) -> int:
    rules, noise, count = search.rules, search.terms, search.now.count
    dimension, share, stride = rules.dimension, rules.batch // rules.emitters, search.emitters.shape[2]
    if search.now.batch == 0:
        _begin(search)
    fill_normals(search, noise, count * dimension, STEPS)
    for first in range(0, count, share):
        emitter = search.emitters[first // share]
        # A band of the factor stays in the cache for all the children. The last goes first: its excess
        # lands where the next child begins.
        for i in range((dimension - 1) // WIDE * WIDE, -1, -WIDE):
            band = (COVARIANCE + dimension) * stride + i
            sigma = load(search.scales, i, WIDE) * emitter[NUMBERS, SIGMA]
            for child in range(first, min(first + share, count)):
                step = _combine(noise, child * dimension, min(i + WIDE, dimension), emitter, band, stride)
                moved = fma(step, sigma, load(emitter, MEAN * stride + i, WIDE))
                store(search.children, child * dimension + i, moved)
    clip_children(search)
    return NEXT


@inline
def _rank(search: Search, first: int, share: int, gains: Array, tiers: Array, order: Array) -> None:
    """Order an emitter's children by how much each raised its bin's threshold, and raise the thresholds."""
    rules, thresholds = search.rules, search.thresholds
    for i in range(share):
        place, gain, tier = search.places[first + i], -np.inf, 0
        if place != DISCARDED:
            quality, threshold = rules.sign * search.objectives[first + i], thresholds[place]
            tier = threshold == -np.inf  # CMA-ME puts new bins first
            gain = quality if tier else quality - threshold
            if quality > threshold:
                thresholds[place] = threshold + rules.learning_rate * gain if rules.annealing else quality
        j = i
        while j and (tiers[j - 1] < tier or (tiers[j - 1] == tier and gains[j - 1] < gain)):
            gains[j], tiers[j], order[j], j = gains[j - 1], tiers[j - 1], order[j - 1], j - 1
        gains[j], tiers[j], order[j] = gain, tier, first + i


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
        for i in range(j // LINE * LINE, dimension, LINE):
            store(shift, i, fma(load(emitter, row * stride + i, LINE), -z, load(shift, i, LINE)))
        shift[j] = z


@inline
def _update(emitter: Array, n: int, weights: Array, steps: Array, scaled: Array) -> Any:
    """Hansen's update, from the parents' steps in units of sigma. Return whether the emitter can go on."""
    parents, stride, numbers = len(weights), emitter.shape[1], emitter[NUMBERS]
    mass = 0.0
    for k in range(parents):
        mass += weights[k] * weights[k]
    mass = 1.0 / mass
    c_path, c_sigma = (4 + mass / n) / (n + 4 + 2 * mass / n), (mass + 2) / (n + mass + 5)
    c_one = 2 / ((n + 1.3) * (n + 1.3) + mass)
    c_mu = min(1 - c_one, 2 * (mass - 2 + 1 / mass) / ((n + 2) * (n + 2) + mass))
    damping = 1 + 2 * max(0.0, np.sqrt((mass - 1) / (n + 1)) - 1) + c_sigma

    for i in range(0, n, WIDE):
        shift = _combine(weights, 0, parents, steps, i, stride)
        store(emitter, SHIFT * stride + i, shift)
        store(emitter, COLUMN * stride + i, shift)
    _whiten(emitter, n)
    length = 0.0
    for i in range(n):
        path = (1 - c_sigma) * emitter[SIGMA_PATH, i] + np.sqrt(c_sigma * (2 - c_sigma) * mass) * emitter[SHIFT, i]
        emitter[SIGMA_PATH, i], length = path, length + path * path / n
    numbers[FADING] *= (1 - c_sigma) * (1 - c_sigma)
    steady = length / (1 - numbers[FADING]) < 2 + 4 / (n + 1)
    for i in range(n):
        emitter[MEAN, i] += numbers[SIGMA] * emitter[COLUMN, i]
        push = steady * np.sqrt(c_path * (2 - c_path) * mass) * emitter[COLUMN, i]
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
def adapt(search: Search) -> int:
    """Move each emitter toward the better half of its children, or restart it from a random elite."""
    rules, work = search.rules, search.work
    dimension, share, stride = rules.dimension, rules.batch // rules.emitters, search.emitters.shape[2]
    parents = share // 2
    gains, tiers, order = work[:share], work[share : 2 * share], work[2 * share : 3 * share]
    weights, steps, scale = work[3 * share : 3 * share + parents], work[4 * share :], 0.0
    for k in range(parents):
        weights[k] = total(log2(lone((parents + 0.5) / (k + 1))))
        scale += weights[k]
    for k in range(parents):
        weights[k] /= scale
    for index in range(search.now.count // share):
        emitter = search.emitters[index]
        _rank(search, index * share, share, gains, tiers, order)
        for k in range(parents):
            child = search.children[int(order[k]) * dimension :]
            for i in range(dimension):
                steps[u64(k * stride + i)] = (child[i] - emitter[MEAN, i]) / (
                    emitter[NUMBERS, SIGMA] * search.scales[i]
                )
        lively = abs(gains[0] - gains[share - 1]) >= MIN_SPAN or tiers[0] != tiers[share - 1]
        if not (lively and _update(emitter, dimension, weights, steps, gains)):
            filled = search.grid.filled[0]
            mean = search.elites[below(draw(stream(search, RESTARTS), index), filled)]
            if not filled:  # nothing is in range yet, so wander on from a child
                mean = search.children[index * share * dimension :]
            _restart(emitter, dimension, rules.sigma, mean)
    return NEXT
