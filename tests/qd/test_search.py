"""Whole runs against the twin, and the archive's edge cases."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastqd
from fastqd.qd import engine
from tests.support import places_of, small_elites
from tests.twins import elites as twin
from tests.twins import landscapes

pytestmark = pytest.mark.kernels


def check(seed=2, evaluate=None, **changes):
    condition = small_elites(**{"evaluations": 430} | changes)
    domain, assets = condition.domain, engine.assets(condition.recipe())
    evaluate = evaluate or functools.partial(landscapes.evaluate, condition.problem, measures=len(domain.measures))
    run, slow = (
        fastqd.run(condition, seed),
        twin.Search(condition, domain, evaluate, seed, assets.get("centroids")).run(),
    )
    places, elites = zip(*sorted(slow.elites.items()), strict=True)
    assert list(map(tuple, run.elites.bins)) == list(places)
    close = functools.partial(pytest.approx, rel=1e-6, abs=1e-6)
    objectives = np.array([elite.objective for elite in elites])
    assert run.elites.solutions == close(np.array([elite.x for elite in elites]))
    assert run.elites.measures == close(np.array([elite.measures for elite in elites]))
    assert run.elites.objectives == close(objectives)
    assert (run.discards, run.coverage) == (slow.discards, len(elites) / run.grid.size)
    assert (run.best, run.mean) == close((objectives.min() if domain.minimize else objectives.max(), objectives.mean()))
    assert run.qd_score == close(np.maximum(0, slow.sign * (objectives - domain.worst)).sum())
    if (best := assets.get("reference")) is not None:
        local = [twin.local_reliability(run.grid[place], best[place], best.max()) for place in places]
        assert run.reliability == close(sum(local) / best.size)
    assert run.curves["evaluations"].iloc[-1] == condition.evaluations
    return run


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"eta": 0.5, "mutation_rate": 1, "dimension": 10},
        {"start": "normal", "mutation_rate": 0.2, "dimension": 33, "initial": 7},
        {"eta": 0, "mutation_rate": 0.7, "dimension": 1301, "batch": 3, "initial": 3, "evaluations": 10},
        {"mutation_rate": 0.01, "dimension": 70},
        {"variation": "gaussian"},
        {"variation": "gaussian", "dimension": 75, "sigma": 4},
        {"variation": "gaussian", "start": "normal", "bounds": "none", "sigma": 3, "reference": "run"},
        {"variation": "iso-line", "dimension": 9},
        {"variation": "iso-line", "dimension": 77, "batch": 13},
        {"variation": "gaussian", "mutation_rate": 1, "dimension": 32},
        {"variation": "gaussian", "mutation_rate": 1, "dimension": 531, "batch": 5, "initial": 9, "evaluations": 22},
        {"variation": "random", "bins": "3x2x4x2x2x3", "dimension": 6},
        {"bins": "7", "dimension": 1, "batch": 1, "evaluations": 90},
        {"evaluations": 3},
        {"cells": 70},
        {"cells": 30, "measures": 1},
        {"cells": 40, "measures": 9, "dimension": 12},
        *({"problem": name, "variation": "gaussian", "sigma": 0.3} for name in landscapes.BOUNDED),
        *({"problem": name, "dimension": 11, "sigma": 2} for name in landscapes.UNBOUNDED),
        {"problem": "lp-sphere", "variation": "cma-me", "emitters": 3, "batch": 36, "dimension": 8},
        {"problem": "lp-rastrigin", "variation": "cma-mae", "emitters": 2, "batch": 26, "dimension": 37},
        {"problem": "lp-plateau", "variation": "cma-me", "emitters": 2, "batch": 12, "dimension": 4},
        {"variation": "cma-mae", "emitters": 5, "learning_rate": 0.3, "cells": 20},
    ],
    ids=lambda changes: "-".join(map(str, changes.values())),
)
def test_a_run_equals_its_twin(changes):
    check(**changes)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**63 - 2),
    variation=st.sampled_from(["polynomial", "gaussian", "iso-line", "random"]),
    dimension=st.integers(2, 40),
    batch=st.integers(1, 70),
    initial=st.integers(1, 70),
    evaluations=st.integers(1, 100),
    mutation_rate=st.sampled_from([0.1, 0.5, 1]),
)
def test_any_sizes(seed, **changes):
    check(seed, **changes)


@fastqd.problem(bounds=[(0, 1), (-30, 10), (5, 6)], measures=[(0.1, 0.9), (-30, 10)], worst=-50)
def terraces(x):
    """Whole objectives make ties, and some are not finite."""
    return np.nan if x[2] < 5.1 else np.inf if x[2] > 5.9 else np.floor(x[1] / 20), (x[0], x[1])


@pytest.mark.parametrize("variation", ["polynomial", "gaussian", "iso-line"])
def test_own_bounds_ties_and_discards(variation):
    run = check(problem=terraces, variation=variation, evaluate=lambda x: zip(*map(terraces, x), strict=True))
    assert run.discards > 0


def placed(measures, objectives=0.0, bins="10"):
    return places_of(np.reshape(measures, (-1, 1)), objectives, bins=bins)


@pytest.mark.parametrize("bins", [3, 10, 64, 100])
def test_an_edge_belongs_to_the_upper_bin_and_the_upper_bound_to_the_last(bins):
    edges = np.linspace(-5.12, 5.12, bins + 1)
    assert placed(edges, bins=bins) == [*range(bins), bins - 1]
    assert placed(edges[1:] - 1e-7, bins=bins) == list(range(bins))


def test_what_is_discarded():
    assert placed([np.nextafter(5.12, 6), np.nextafter(-5.12, -6), np.nan, np.inf, -np.inf, 1e300]) == [-1] * 6
    assert placed([0, 0, 0, 0], [np.nan, np.inf, -np.inf, -1e308]) == [-1, -1, -1, 5]


def test_checkpoints_are_what_a_shorter_run_ends_with():
    curves = fastqd.run(small_elites(evaluations=20_010, batch=20)).curves
    assert len(curves) == 101
    for point in curves.iloc[[0, 1, 57, 100]].itertuples():
        run = fastqd.run(small_elites(evaluations=point.evaluations, batch=20))
        assert point[2:] == (run.reliability, run.coverage, run.qd_score, run.best)


def test_cma_ends_even_when_nearly_every_sample_is_out_of_bounds():
    run = fastqd.run(small_elites(variation="cma-me", sigma=1e6, emitters=5, evaluations=50_000, dimension=20))
    assert np.abs(run.elites.solutions).max() <= 5.12
