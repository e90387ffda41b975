"""The random numbers of users' functions, which follow the run's seed."""

import contextlib
import random
from collections.abc import Iterator

import numpy as np

from fastqd.functions.loading import PROCESS_LOCK

GLOBAL_STREAM, _GENERATOR_STREAM, SECOND_GLOBAL_STREAM = 2, 3, 6


def legacy_seed(seed: int, stream: int = GLOBAL_STREAM) -> int:
    return int(np.random.SeedSequence(seed, spawn_key=(stream,)).generate_state(1)[0])


def users_generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_GENERATOR_STREAM,)))


@contextlib.contextmanager
def seeded_python(seed: int) -> Iterator[None]:
    """Seed `np.random` and `random`, keep other runs off them, and put their states back afterwards."""
    with PROCESS_LOCK:
        numpy_state, python_state = np.random.get_state(), random.getstate()
        np.random.seed(legacy_seed(seed))
        random.seed(legacy_seed(seed))
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
