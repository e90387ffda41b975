"""Single walks, against other programs' counts and the interpreter."""

import functools
import itertools

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastqd
from fastqd.ant import nodes, walking
from fastqd.ant.trail import load_trail
from tests.support import reference
from tests.twins import ant as twin

pytestmark = pytest.mark.kernels

KOZA = (
    "(if-food-ahead move (progn3 left (progn2 (if-food-ahead move right) (progn2 right (progn2 left right)))"
    " (progn2 (if-food-ahead move left) move)))"
)
QUICK = "(if-food-ahead move (progn3 left (if-food-ahead move (progn3 left left (if-food-ahead move left))) move))"
FOLLOWER = (
    "(if-food-ahead move (progn2 left (if-food-ahead move"
    " (progn3 right right (if-food-ahead move (progn2 left move))))))"
)
DEAP = fastqd.Trail(
    "deap", 32, 32, [(int(r["x"]), int(r["y"])) for r in reference("trail-cells.csv") if r["trail"] == "deap"]
)

trees = st.recursive(
    st.sampled_from([("left",), ("right",), ("move",)]),
    lambda tree: st.one_of(
        st.tuples(st.sampled_from(["if-food-ahead", "progn2"]), tree, tree),
        st.tuples(st.just("progn3"), tree, tree, tree),
    ),
    max_leaves=25,
)


@pytest.mark.parametrize(
    ("program", "trail", "steps", "food"),
    [
        ("move", "santa-fe", 400, 3),
        ("move", "john-muir", 400, 10),
        (KOZA, "santa-fe", 400, 79),
        (KOZA, "los-altos", 3000, 116),
        (QUICK, "santa-fe", 386, 88),
        (FOLLOWER, "santa-fe", 400, 88),
    ],
)
def test_known_food(program, trail, steps, food):
    assert fastqd.walk(program, trail, steps).food == food


@pytest.mark.parametrize(
    ("program", "trail", "step"),
    [
        (KOZA, "santa-fe", 545),
        (KOZA, DEAP, 538),
        (QUICK, "santa-fe", 387),
        (QUICK, "john-muir", 283),
        (FOLLOWER, "santa-fe", 407),
    ],
)
def test_known_finishes(program, trail, step):
    assert [fastqd.walk(program, trail, steps).solved for steps in (step - 1, step)] == [False, True]
    assert fastqd.walk(program, trail, 1000).last_meal == step


@pytest.mark.parametrize(("file", "trail", "steps"), [("lilgp", "santa-fe", 400), ("deap", DEAP, 600)])
def test_other_programs_champions(file, trail, steps):
    rows = reference(f"{file}-champions.csv")
    assert [fastqd.walk(row["program"], trail, steps).food for row in rows] == [int(row["food"]) for row in rows]


@given(tree=trees, data=st.data(), width=st.integers(1, 7), height=st.integers(2, 7), steps=st.integers(1, 80))
def test_any_program_on_any_trail(tree, data, width, height, steps):
    cells = st.tuples(st.integers(0, width - 1), st.integers(0, height - 1))
    start, *pellets = data.draw(st.lists(cells, min_size=2, unique=True))
    trail = fastqd.Trail("any", width, height, pellets, start)
    assert list(map(tuple, fastqd.walk(twin.text(tree), trail, steps).behavior)) == twin.walk(tree, trail, steps)


def test_a_program_may_be_very_deep():
    assert fastqd.walk("(progn2 move " * 20_000 + "left" + ")" * 20_000).food == 3


@functools.cache
def programs_of(size):
    """The nodes of every program of this size, a row each."""
    if size == 1:
        return np.arange(3, dtype=np.uint32)[:, None] | 1 << nodes.SIZE_SHIFT
    found = [np.empty((0, size), np.uint32)]
    for opcode, arity in ((3, 2), (4, 2), (5, 3)):
        for sizes in (each for each in itertools.product(range(1, size), repeat=arity) if sum(each) == size - 1):
            parts = [programs_of(part) for part in sizes]
            picks = np.indices([len(part) for part in parts]).reshape(arity, -1)
            columns = [part[pick] for part, pick in zip(parts, picks, strict=True)]
            columns[1][:, 0] |= nodes.ELSE * (opcode == 3)
            found.append(
                np.hstack([np.full((picks.shape[1], 1), opcode | size << nodes.SIZE_SHIFT, np.uint32), *columns])
            )
    return np.vstack(found)


@numba.njit
def count_solutions(programs, walkers, fresh, pose):
    solved, food = 0, fresh.copy()
    for first in range(0, len(programs), walking.ANTS):  # the counts are powers of three times something
        for i in range(len(food)):
            food[i] = fresh[i]
        for ant in range(walking.ANTS):
            walking.compile_program(walkers, 16 * ant, programs[first + ant], 0)
            walking.place_ant(walkers, ant, pose, 16 * ant)
        walking.step(walkers, food, 600)
        for ant in range(walking.ANTS):
            solved += walking.food_eaten(walkers, ant) == 89
    return solved


def test_langdon_and_polis_twelve_smallest_solutions():
    trail = load_trail("santa-fe")
    ants = (
        walking.make_walkers(trail, np.uint8, 89, 64),
        walking.lay_food([trail] * 3, np.uint8),
        walking.first_pose(trail),
    )
    assert len(programs_of(11)) == 2_554_416
    assert [count_solutions(programs_of(size), *ants) for size in range(1, 12)] == [0] * 10 + [12]
