"""The time of one evaluation of a traced function, on one core.

`problems` compares the tape with Numba on the problems of `benchmarks.problems`, and says why the others do not trace.
`jax` compares it with JAX's `jit(vmap(f))`. The contenders alternate, and each is given its best block of calls.
"""

import argparse
import builtins
import functools
import inspect
import os
import time
import types
import warnings
from pathlib import Path

import numba
import numpy as np

from benchmarks import problems
from fastqd.sweeps.provenance import processor, versions
from fastqd.tracing.interpreter import run_tape
from fastqd.tracing.tracer import Untraceable, trace

CHILDREN = 512
JAX_BATCHES = (512, 4096)  # JAX is given the better; it pays several microseconds for a call


def private_module(source, file="<source>"):
    """A module that the tracer may change."""
    module = types.ModuleType("private")
    vars(module)["__builtins__"] = dict(vars(builtins))
    exec(compile(source, file, "exec"), vars(module))
    return module


def _private_problems():
    return private_module(Path(problems.__file__).read_text(), problems.__file__)


def defaults(function):
    arguments = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in arguments if each.default is not each.empty}


def takes_rng(function):
    return "rng" in inspect.signature(function).parameters


def traced(name, dimension):
    """One of the problems' tape, or the reason why it has none, and the seconds that this took."""
    module = _private_problems()
    problem, began = getattr(module, name), time.thread_time()
    options = {"vectorized": problem.vectorized, "takes_rng": takes_rng(problem.function)}
    tape = trace(problem.function, [module], dimension, defaults(problem.function), **options)
    return tape, time.thread_time() - began


def solutions_of(problem, dimension, count=CHILDREN):
    return np.random.default_rng(0).uniform(*np.transpose(problem.domain.bounds), (count, dimension))


def _tape_call(tape, problem, solutions):
    results = tape.evaluate(solutions, defaults(problem.function))
    machine = tape.machine(defaults(problem.function))
    return functools.partial(run_tape, machine, solutions.ravel(), len(solutions), 0, 0, *results)


def _call_without_tape(name, solutions):
    """The problem compiled with bounds checks, as fastqd does it, or else as Python. Also says which."""
    module, compile = _private_problems(), numba.njit(boundscheck=True, error_model="numpy")
    vars(module).update({key: compile(each) for key, each in vars(module).items() if inspect.isfunction(each)})
    problem = getattr(problems, name)
    arguments = (np.random.default_rng(0),) * takes_rng(problem.function) + tuple(defaults(problem.function).values())

    def loop(function):
        def evaluate(solutions, arguments):
            total = 0.0
            for solution in solutions.copy():
                objective, measures = function(solution, *arguments)
                total += objective + measures[0] + measures[1]
            return total

        return (lambda solutions, arguments: function(solutions.copy(), *arguments)) if problem.vectorized else evaluate

    try:
        call = functools.partial(compile(loop(compile(getattr(module, name).function))), solutions, arguments)
        with warnings.catch_warnings(action="ignore"):
            call()
        return call, "Numba"
    except Exception:
        return functools.partial(loop(problem.function), solutions, arguments), "Python"


def nanoseconds(contenders, clock=time.thread_time, rounds=15, block=0.01):
    """For each pair of a call and its number of children, the least time for a child."""
    repeats, best = [], [np.inf] * len(contenders)
    for call, _ in contenders:
        call()
        began = time.perf_counter()
        call()
        repeats.append(max(1, int(block / (time.perf_counter() - began))))
    for _ in range(rounds):
        for i, (call, children) in enumerate(contenders):
            began = clock()
            for _ in range(repeats[i]):
                call()
            best[i] = min(best[i], (clock() - began) / repeats[i] / children * 1e9)
    return best


def beside_numba(names):
    print("| Problem | Instructions | Tracing | Tape | Without it | Gain |\n|---|--:|--:|--:|--:|--:|")
    refusals = []
    for name in names or problems.PROBLEMS:
        problem, dimension = problems.PROBLEMS[name]
        (tape, seconds), solutions = traced(name, dimension), solutions_of(problem, dimension)
        if isinstance(tape, Untraceable):
            refusals.append(f"- `{name}`, after {seconds * 1e3:.0f} ms: line {tape.line}: {tape.reason}.")
            continue
        other, way = _call_without_tape(name, solutions)
        own, theirs = nanoseconds([(_tape_call(tape, problem, solutions), CHILDREN), (other, CHILDREN)], rounds=5)
        times = f"{seconds * 1e3:,.0f} ms | {own:,.0f} ns | {theirs:,.0f} ns, {way}"
        print(f"| `{name}` | {tape.size:,} | {times} | {theirs / own:,.1f} |", flush=True)
    print("", *refusals, sep="\n")


def _jax_functions(jax):
    jnp = jax.numpy

    def rastrigin(x):
        return 10 * len(x) + jnp.sum(x**2 - 10 * jnp.cos(2 * jnp.pi * x)), (x[0], x[1])

    def arm(angles):
        headings = jnp.cumsum(angles)
        return angles.var(), (jnp.cos(headings).mean(), jnp.sin(headings).mean())

    def pendulum(genes):
        inner, biases, outer = genes[:24].reshape(8, 3), genes[24:32], genes[32:40]

        def step(_, state):
            angle, speed, reward = state
            torque = jnp.clip(
                outer @ jnp.tanh(inner @ jnp.array([jnp.cos(angle), jnp.sin(angle), speed]) + biases), -2, 2
            )
            speed = jnp.clip(speed + 0.05 * (15 * jnp.sin(angle) + 3 * torque), -8, 8)
            angle = angle + 0.05 * speed
            return angle, speed, reward + jnp.cos(angle) - 0.001 * torque**2

        angle, speed, reward = jax.lax.fori_loop(0, 100, step, tuple(jnp.array([3.0, 0.0, 0.0], genes.dtype)))
        return reward, (jnp.cos(angle), speed)

    return [
        ("rastrigin_numpy", 10, rastrigin),
        ("rastrigin_numpy", 100, rastrigin),
        ("arm", 10, arm),
        ("pendulum", 40, pendulum),
    ]


def beside_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    print(f"JAX {jax.__version__}\n\n| Problem | Genes | Tape | JAX, float64 | Ratio | JAX, float32 | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, dimension, function in _jax_functions(jax):
        problem, tape = getattr(problems, name), traced(name, dimension)[0]
        solutions, batched = solutions_of(problem, dimension, max(JAX_BATCHES)), jax.jit(jax.vmap(function))
        assert np.median(abs(tape.evaluate(solutions).objectives - batched(solutions)[0])) < 1e-9
        contenders = [(_tape_call(tape, problem, solutions[:CHILDREN]), CHILDREN)]
        for dtype in (np.float64, np.float32):
            for count in JAX_BATCHES:
                batch = jax.numpy.asarray(solutions[:count], dtype)
                contenders.append((lambda f=batched, x=batch: jax.block_until_ready(f(x)), count))
        own, *theirs = nanoseconds(contenders, time.process_time)  # JAX works in a thread of its own
        cells = " | ".join(f"{each:,.0f} ns | {each / own:.1f}" for each in np.reshape(theirs, (2, -1)).min(axis=1))
        print(f"| `{name}` | {dimension} | {own:,.1f} ns | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=["problems", "jax"])
    parser.add_argument("names", nargs="*", help="of problems; the default is all")
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"{processor()}; {versions()}\n")
    traced("arm", 2)[0].evaluate([[0.0, 0.0]])  # loads the kernel
    beside_numba(arguments.names) if arguments.group == "problems" else beside_jax()


if __name__ == "__main__":
    main()
