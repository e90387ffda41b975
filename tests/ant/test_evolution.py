"""Whole runs against the twin, generation by generation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastqd
from fastqd.ant import evaluation, state
from fastqd.ant.behaviors import make_behaviors
from fastqd.kernels.loop import Pinned
from tests.twins import ant as twin

pytestmark = pytest.mark.kernels

SHORT_TRAIL = fastqd.Trail("short", 7, 5, [(2, 1), (3, 1), (3, 2), (3, 3), (5, 3), (6, 3), (6, 0), (0, 4)], (1, 1))
BEND = [(1, 0), (2, 0), (2, 1), (2, 2), (2, 4), (3, 4), (4, 4), (4, 5), (4, 7), (5, 7)]
FEAST = fastqd.Trail("feast", 24, 23, [(x, y) for x in range(24) for y in range(23) if (x + 2 * y) % 7])


def parsimony(food, novelty, size, generation):
    return food + novelty * 30 / (1 + generation) - 0.1 * size


def check_generation(run, population, archive, grid):
    table = run.population
    assert list(table["program"]) == [twin.text(each.tree) for each in population]
    for name in ("food", "novelty", "score"):
        assert list(table[name]) == [getattr(each, name) for each in population], name
    if archive:
        assert [list(map(tuple, member)) for member in run.archive] == archive
    if grid:
        found = zip(map(tuple, run.elites.bins), run.elites.objectives, run.elites.solutions, strict=True)
        assert list(found) == [(place, each.food, twin.text(each.tree)) for place, each in sorted(grid.items())]


def check(seed=3, **changes):
    values = {"population": 40, "generations": 8, "steps": 150, "archive_size": 8, "min_distance": 2, "test_count": 4}
    condition = fastqd.AntGP(**values | changes)
    whole, history = fastqd.run(condition, seed), list(twin.evolve(condition, seed))
    for generation, (population, archive, grid, _) in enumerate(history):
        check_generation(
            fastqd.run(condition.model_copy(update={"generations": generation}), seed), population, archive, grid
        )
        assert whole.curves.iloc[generation].to_dict() == {
            "generation": generation,
            "best_food": max(each.food for each in population),
            "mean_food": np.mean([each.food for each in population]),
            "mean_size": np.mean([len(twin.subtrees(each.tree)) for each in population]),
            "behaviors": len({tuple(each.behavior) for each in population}),
            "archive_size": len(archive) + len(grid),
        }
    generation, champion = history[-1][-1]
    assert (whole.champion, whole.champion_generation) == (twin.text(champion.tree), generation)
    assert (whole.train, whole.last_generation) == (champion.food / len(condition.trail.pellets), len(history) - 1)
    trails = condition.tests.trails
    assert list(whole.test_food) == [len(twin.walk(champion.tree, trail, condition.steps)) for trail in trails]
    shares = whole.test_food / [len(trail.pellets) for trail in trails]
    assert (whole.test_min, whole.test_median, whole.test_max) == (shares.min(), np.median(shares), shares.max())
    assert whole.generalization_error == whole.train - whole.test_median
    return whole


@pytest.mark.parametrize("method", ["quality", "fixed-archive", "infinite-archive", "combined"])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_papers_methods(method, seed):
    check(seed, method=method)


@pytest.mark.parametrize(
    "changes",
    [
        {"method": "fixed-archive", "rescore_copies": True},
        {"method": "fixed-archive", "archive_size": 70, "trail": FEAST, "population": 30, "generations": 3},
        {"method": "fixed-archive", "archive_size": 131, "population": 300, "generations": 1},
        {"method": "infinite-archive", "rescore_copies": True, "min_distance": 0, "population": 120, "steps": 400},
        {"method": "infinite-archive", "trail": FEAST, "steps": 700, "generations": 4},
        {"method": "combined", "novelty_weight": 0.3},
        {"method": "knn-novelty", "neighbors": 5, "archive_rate": 0.4},
        {"method": "knn-novelty", "neighbors": 100, "generations": 3},
        {"method": "random", "generations": 3},
        {"method": "map-elites"},
        {"method": "map-elites", "measures": "depth+conditions+turns", "bins": "6x5x3", "crossover_rate": 0.5},
        {"score": parsimony},
        {"score": parsimony, "novelty": "none"},
        {"score": parsimony, "novelty": "knn-novelty", "generations": 3},
        {"crossover_rate": 0.9, "selection": "tournament", "population": 41},
        {"crossover_rate": 0.5, "selection": "proportionate", "max_depth": 5},
        {"population": 400, "generations": 2, "steps": 60},
    ],
    ids=lambda changes: "-".join(
        str(getattr(value, "name", getattr(value, "__name__", value))) for value in changes.values()
    ),
)
def test_other_methods_and_settings(changes):
    check(**changes)


def test_a_run_that_clears_the_trail_stops_and_repeats_its_last_values():
    run = check(trail=fastqd.Trail("bend", 32, 32, BEND), steps=100, generations=40, population=60)
    assert run.solved
    assert 0 < run.last_generation < 40
    assert len(run.curves.iloc[run.last_generation :, 1:].drop_duplicates()) == 1


@pytest.mark.parametrize("method", ["infinite-archive", "map-elites", "knn-novelty"])
def test_buffers_that_start_too_small_grow_without_changing_anything(method, monkeypatch):
    start, replace, grown = state.start, Pinned.replace, set()

    def cramped(*arguments):
        return start(*arguments)._replace(room=50, nodes=state._nodes(50), behaviors=make_behaviors(4, 64, np.uint8))

    def noting(pinned, new):
        grown.update(name for name, old in pinned.state._asdict().items() if getattr(new, name) is not old)
        replace(pinned, new)

    monkeypatch.setattr(state, "start", cramped)
    monkeypatch.setattr(evaluation, "FIRST_STATES", 1)
    monkeypatch.setattr(Pinned, "replace", noting)
    check(method=method, generations=7, min_distance=0, archive_rate=0.5)
    assert grown >= {"nodes", "walkers", "behaviors"}
    assert ("archive" in grown) == (method != "map-elites")


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**63 - 2),
    changes=st.fixed_dictionaries(
        {
            "method": st.sampled_from(["quality", "fixed-archive", "infinite-archive", "knn-novelty", "map-elites"]),
            "population": st.integers(2, 14),
            "steps": st.integers(1, 60),
            "trail": st.sampled_from(["santa-fe", SHORT_TRAIL, fastqd.Trail("pair", 2, 1, [(1, 0)])]),
            "max_depth": st.integers(2, 9),
            "initial_min_depth": st.integers(0, 2),
            "initial_max_depth": st.integers(2, 4),
            "mutation_depth": st.integers(0, 5),
            "crossover_rate": st.sampled_from([0, 0.4, 1]),
            "function_rate": st.sampled_from([0, 0.9, 1]),
            "selection": st.sampled_from(["over-selection", "tournament", "proportionate"]),
            "archive_size": st.integers(2, 5),
        }
    ),
)
def test_any_settings(seed, changes):
    check(seed, generations=3, **changes)


def test_a_large_trail():
    cells = np.random.default_rng(0).choice(256 * 256 - 1, 2000, replace=False) + 1
    trail = fastqd.Trail("large", 256, 256, [(cell % 256, cell // 256) for cell in cells])
    assert check(method="combined", trail=trail, steps=10_000, population=8, generations=2).train > 0
