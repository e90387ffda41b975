"""Counter-based random numbers.

`draw(key, i)` is the i-th output of SplitMix64 seeded with `key`. Any draw can serve as the key of
a further stream, so each number has an address (generation, child, purpose) and does not depend on
which other numbers were drawn. Kernels can then skip or reorder work without changing a result.
"""

import random
from typing import Any

import numpy as np

from fastqd.kernels.jit import i64, inline, kernel, u64
from fastqd.kernels.lanes import Vector, view

GAMMA = np.uint64(0x9E3779B97F4A7C15)
ONE_BITS = np.uint64(0x3FF0000000000000)


def key_of(seed: int) -> int:
    """The key of a run's stream."""
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64).view(np.int64)[0])


@kernel
def seed_numba(seed: int) -> None:
    """Seed the generators that `np.random` and `random` mean in compiled code, for this thread."""
    np.random.seed(seed)
    random.seed(seed)


@inline
def mix(z: Any) -> Any:
    """SplitMix64's output function, for one unsigned number or for lanes of them."""
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inline
def draw(key: int, index: int) -> Any:
    return i64(mix(u64(key) + u64(index + 1) * GAMMA))


@inline
def draws(key: int, first: int, offsets: Vector) -> Vector:
    """`draw(key, first + offset)` for unsigned lanes of offsets."""
    return mix(offsets * GAMMA + (u64(key) + u64(first + 1) * GAMMA))


@inline
def below(bits: int, count: int) -> Any:
    """A whole number in [0, count), for counts below 2**24. The bias is under count / 2**40."""
    return i64(((u64(bits) >> u64(24)) * u64(count)) >> u64(40))


@inline
def unit(bits: int) -> Any:
    """A float in [0, 1) from the top 52 bits."""
    return i64(u64(bits) >> u64(12)) * 2.0**-52


@inline
def units(bits: Vector) -> Vector:
    """`unit` for lanes."""
    return view((bits >> 12) | ONE_BITS, np.float64) - 1.0
