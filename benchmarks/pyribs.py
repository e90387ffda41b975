"""The same searches in pyribs, with vectorised NumPy objectives."""

import functools

import numpy as np
from ribs.archives import CVTArchive, GridArchive
from ribs.emitters import EvolutionStrategyEmitter, GaussianEmitter, IsoLineEmitter
from ribs.schedulers import Scheduler

import fastqd


def _search(scheduler, evaluate, batches):
    for _ in range(batches):
        scheduler.tell(*evaluate(scheduler.ask()))
    return scheduler.result_archive.stats


def rastrigin_values(x):
    return -10.0 * x.shape[1] - (x * x - 10 * np.cos(2 * np.pi * x)).sum(axis=1), x[:, :2]


def rastrigin(seed, dimension, batch=500, evaluations=1_000_000):
    archive = GridArchive(solution_dim=dimension, dims=(64, 64), ranges=[(-5.12, 5.12)] * 2, seed=seed)
    first = np.random.default_rng(seed).uniform(-5.12, 5.12, (batch, dimension))
    bounds = [(-5.12, 5.12)] * dimension
    emitter = GaussianEmitter(archive, sigma=1.0, initial_solutions=first, bounds=bounds, batch_size=batch, seed=seed)
    return _search(Scheduler(archive, [emitter]), rastrigin_values, evaluations // batch)


def _lp_sphere(x):
    folded = np.where(np.abs(x) <= 5.12, x, 5.12 / np.where(x == 0, 1, x))
    measures = folded.reshape(len(x), 2, -1).sum(axis=2)
    shifted = x - 2.048
    return 100 * (1 - np.einsum("ij,ij->i", shifted, shifted) / (100 * 7.168**2)), measures


@functools.cache
def _centroids(cells):
    """fastqd's, so that both search the same cells, and neither is timed making them."""
    condition = fastqd.MapElites(problem="lp-sphere", cells=cells, evaluations=1)
    return fastqd.sweep(condition, progress=False).asset(0, "centroids")


def linear_projection(seed, variation, cells=0):
    """One emitter makes a whole batch where the algorithm allows, which is pyribs' fastest way."""
    common = {"solution_dim": 100, "ranges": [(-256, 256)] * 2, "seed": seed}
    archive = CVTArchive(centroids=_centroids(cells), **common) if cells else GridArchive(dims=(100, 100), **common)
    first = {"initial_solutions": np.random.default_rng(seed).standard_normal((100, 100)), "batch_size": 540}
    if variation == "gaussian":
        scheduler = Scheduler(archive, [GaussianEmitter(archive, sigma=0.5, seed=seed, **first)])
    elif variation == "iso-line":
        scheduler = Scheduler(archive, [IsoLineEmitter(archive, iso_sigma=0.5, line_sigma=0.2, seed=seed, **first)])
    else:
        annealing = variation == "cma-mae"
        soft = GridArchive(dims=(100, 100), learning_rate=0.01, threshold_min=0.0, **common) if annealing else archive
        options = {"selection_rule": "mu", "restart_rule": "basic", "ranker": "imp" if annealing else "2imp"}
        emitters = [
            EvolutionStrategyEmitter(soft, x0=np.zeros(100), sigma0=0.5, batch_size=36, seed=15 * seed + i, **options)
            for i in range(15)
        ]
        scheduler = Scheduler(soft, emitters, result_archive=archive if annealing else None)
    return _search(scheduler, _lp_sphere, 10_000)
