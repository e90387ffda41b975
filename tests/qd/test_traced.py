"""Problems that run from a tape."""

import dataclasses
import math

import numpy as np
import pytest

import fastqd
from benchmarks import problems
from fastqd.functions import running, tapes
from tests.functions.support import BOX, write
from tests.support import contents, small_elites, sweep

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("name", ["rastrigin_loop", "batched_arm", "welded_beam", "truss", "pendulum", "zdt3"])
def test_a_traced_run_holds_pythons_values(name, capsys):
    problem, dimension = problems.PROBLEMS[name]
    run = fastqd.run(small_elites(problem=problem, dimension=dimension, evaluations=200))
    solutions = run.elites.solutions
    wanted = problem(solutions)[0] if problem.vectorized else [problem(x)[0] for x in solutions]
    np.testing.assert_allclose(run.elites.objectives, wanted, rtol=1e-7)
    assert "slower" not in capsys.readouterr().err


def test_one_tape_serves_the_values_that_do_not_steer_it(monkeypatch):
    @fastqd.problem(**BOX)
    def sloped(x, slope=1.0, genes=1):
        return slope * x[:genes].sum(), x[:2]

    traces, trace = [], tapes.trace
    monkeypatch.setattr(tapes, "trace", lambda *given, **more: traces.append(given) or trace(*given, **more))
    for run in sweep([small_elites(problem=sloped, slope=s, genes=g) for g in (1, 3) for s in (1, -2, 0.5)]):
        wanted = run.settings["slope"] * run.elites.solutions[:, : run.settings["genes"]].sum(axis=1)
        np.testing.assert_allclose(run.elites.objectives, wanted, rtol=1e-12)
    assert len(traces) == 2


def test_python_settles_the_children_that_the_tape_cannot(capsys):
    @fastqd.problem(**BOX)
    def winding(x):
        return math.sin(x[2] * (1e15 if x[0] > 0 else 1)), x[:2]

    elites = fastqd.run(small_elites(problem=winding)).elites
    np.testing.assert_allclose(elites.objectives, [winding(x)[0] for x in elites.solutions], rtol=1e-12)
    assert not capsys.readouterr().err.count("slower")


def test_a_chaotic_function_stays_traced(capsys):
    @fastqd.problem(**BOX)
    def chaotic(x):
        state = x[2]
        for _ in range(200):
            state = 3 * np.sin(state + x[0])
        return state, x[:2]

    assert fastqd.run(small_elites(problem=chaotic)).coverage == 1
    assert "slower" not in capsys.readouterr().err


@pytest.mark.parametrize("noise", [0, 1e-9])
def test_a_tape_that_is_wrong_is_not_used(noise, monkeypatch, capsys):
    @fastqd.problem(**BOX)
    def shifted(x):
        return x[2] + 0.123 + (noise * np.random.normal() if noise else 0), (x[0], x[1])

    def spoiled(*given):
        tape = tapes.tape_of(*given)
        return dataclasses.replace(tape, constants=tape.constants * 1.0001)

    monkeypatch.setattr(running, "tape_of", spoiled)
    elites = fastqd.run(small_elites(problem=shifted)).elites
    assert np.abs(elites.objectives - (elites.solutions[:, 2] + 0.123)).max() <= 10 * noise
    assert "is not traced" in capsys.readouterr().err


def test_traced_noise_follows_the_seed_and_is_new_for_each_evaluation():
    @fastqd.problem(**BOX, worst=-10)
    def noise(x, rng):
        return rng.normal(), x[:2]

    condition = small_elites(problem=noise, bins="64x64", variation="random", evaluations=1000, reevaluations=1)
    one, two = (sweep(condition, 2, workers=workers) for workers in (1, 2))
    assert contents(one) == contents(two)
    objectives = np.concatenate([run.elites.objectives for run in one])
    assert len(set(objectives)) == len(objectives)
    assert (objectives.mean(), objectives.std()) == pytest.approx((0, 1), abs=0.08)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return x @ x, x[:2]", ["f is traced", " ns."]),
        ("return x[np.argsort(x)][0], (x[0], x[1])", ["compiled with Numba", "p.py, line 5", "would trace"]),
        ("print(end=''); return x[0], x[:2]", ["runs as Python", "p.py, line 5"]),
    ],
)
def test_check_says_how_a_function_runs(body, words, cli):
    outcome = cli("check --dimension 4", write(f"COMPILED\ndef f(x):\n    {body}"))
    assert [each for each in [*words, "An evaluation of 4 genes takes"] if each not in outcome.out] == []
