"""Trying a user's function on a few fixed inputs.

The results show whether Numba's version of the function agrees with Python's, and, kept in the results
file, whether its helpers or data have changed since earlier runs.
"""

import contextlib
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.notes import note_once
from fastqd.core.records import Probes, agree

PROBES = 8

_global_random = threading.RLock()


def legacy_seed(seed: int) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(2,)).generate_state(1)[0])


def users_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(3,)))


@contextlib.contextmanager
def seeded_python(seed: int) -> Iterator[None]:
    """Seed `np.random` and `random`, keep other runs off them, and put their states back afterwards."""
    with _global_random:
        numpy_state, python_state = np.random.get_state(), random.getstate()
        np.random.seed(legacy_seed(seed))
        random.seed(legacy_seed(seed))
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)


def probe(call: Callable[[int], Any], numbers: Callable[[Any], list[float]], count: int = PROBES) -> Probes:
    """Call a function on each of its probes. `numbers` checks the shape of a result and flattens it."""
    results: Probes = []
    with seeded_python(0), np.errstate(all="ignore"):
        for index in range(count):
            try:
                result = call(index)
            except (Exception, SystemExit):  # the runs will meet it too, and record it
                results.append(None)
            else:
                results.append(numbers(result))
    return results


def repeatable(name: str, probes: Callable[[], Probes]) -> Probes:
    """A function's probes, or none if they differ from call to call, as they then cannot show a change."""
    if agree(first := probes(), probes()):
        return first
    note_once(f"{name} gives other results on each call, so its runs cannot be replayed; draw from an argument rng.")
    return []


def probe_score(function: Callable[..., Any], pellets: int) -> Probes:
    def call(i: int) -> Any:
        return function(pellets * i // (PROBES - 1), float(pellets * (3 * i % 8) // 8), 1 + 9 * i * i, 5 * i % 8 * 7)

    def numbers(score: Any) -> list[float]:
        if not isinstance(score, int | float | np.number | np.bool_):
            raise InputError(f"The score {function.__name__} must return one number, not {shown(score)}.")
        return [float(score)]

    return probe(call, numbers)


def shown(value: Any) -> str:
    """A returned value's shape, in words."""
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(shown, value))})" if len(value) <= 6 else f"{len(value)} values"
    return "a number" if isinstance(value, int | float | np.number) else repr(value)[:40]
