"""A function that does not run as Python gives what Python gives."""

import math

import numpy as np
import pytest

import fastqd
from tests.functions.support import BOX, OWN, edit, write
from tests.support import small_elites, sweep


@pytest.fixture(autouse=True, params=["traced", "compiled"])
def _way(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr("fastqd.functions.running.tape_of", lambda *_: "this test")


def product(x):
    total = 1
    for gene in x:
        total *= int(abs(gene) * 20) + 1
    return float(total), (x[0], x[1])


def power(x, k=0):
    return 10**k * (2 + x[0]), (x[0], x[1])


def weighted(x):
    total = 0.0
    for i in range(len(x)):
        total += 2**i * x[i] ** 2
    return total, (x[0], x[1])


def shifted(x):
    return float(1 << int(abs(x[2]) * 14)), (x[0], x[1])


def rounded(x):
    return float(math.floor(x[2] * 1e19 if x[2] > 4.9 else x[2])), (x[0], x[1])


def counting(x):
    return float((x[0] > 0) + (x[2] > 0)), (x[0], x[1])


@pytest.mark.parametrize(
    ("function", "grid"),
    [
        (product, [{"dimension": 10, "evaluations": 6000, "eta": 0}]),
        (power, [{"k": 0}, {"k": -1}]),
        (weighted, [{"dimension": 10}, {"dimension": 70}]),
        (shifted, [{}]),
        (rounded, [{}]),
        (counting, [{}]),
    ],
)
def test_whole_numbers_are_pythons(function, grid):
    results = sweep([small_elites(problem=fastqd.problem(**BOX)(function), **each) for each in grid], workers=1)
    for run, settings in zip(results, grid, strict=True):
        parameters = {"k": settings["k"]} if "k" in settings else {}
        wanted = [function(x, **parameters)[0] for x in run.elites.solutions]
        np.testing.assert_allclose(run.elites.objectives, wanted, rtol=1e-12)
    if function is product:
        assert run.best > 2**63


def unset(x):
    if x[2] < 4.9:
        cost = 1 + x[2] ** 2
    return -cost, (x[0], x[1])


def root(x):
    return math.sqrt(4.9 - x[2]), (x[0], x[1])


def divided(x):
    return 1 / int(x[2] < 4.9), (x[0], x[1])


@pytest.mark.parametrize(
    ("function", "error"), [(unset, "UnboundLocalError"), (root, "ValueError"), (divided, "ZeroDivisionError")]
)
def test_an_error_in_a_small_region_is_pythons(function, error):
    with pytest.raises(fastqd.RunFailedError, match=rf"(?s)in {function.__name__}.*{error}"):
        sweep(small_elites(problem=fastqd.problem(**BOX)(function), variation="random"))


def test_a_function_that_may_not_be_compiled_has_runs_of_its_own(cli):
    write("COMPILED\ndef f(x):\n    return x[2], (x[0], x[1])")
    cli(f"{OWN} --seeds 1")
    edit("* 2)", "* 2, compile=False)")
    assert "its declaration changed" in cli(f"{OWN} --seeds 1").err
    assert len(fastqd.load("a.h5").present) == 2
