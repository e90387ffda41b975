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


class GlobalGenerators:
    """One run's states of `np.random` and `random`."""

    def __init__(self, seed: int) -> None:
        self._states = np.random.RandomState(legacy_seed(seed)).get_state(), random.Random(legacy_seed(seed)).getstate()

    def _exchange(self) -> None:
        states, self._states = self._states, (np.random.get_state(), random.getstate())
        np.random.set_state(states[0])
        random.setstate(states[1])

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep other runs off the generators, and put their former states back afterwards."""
        with PROCESS_LOCK:
            self._exchange()
            try:
                yield
            finally:
                self._exchange()
