"""The loop that drives both engines.

A search is a list of stages, each a function of the run's state, repeated until one says `DONE`.
Stages are called by address. So each is compiled and cached once, only if a run uses it, and a user's
function joins the loop without recompiling anything else. A stage may also be plain Python.
"""

import functools
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from fastqd.core.errors import StoppedError
from fastqd.core.records import Array
from fastqd.kernels.hooks.addresses import call_address, compiled_address, entry_point
from fastqd.kernels.hooks.sharing import Shared, share
from fastqd.kernels.jit import kernel

State = TypeVar("State")
Kind = tuple[type, Any]

# What a stage returns. After AGAIN it is called again, and after FULL again on a state with more room.
NEXT, DONE, AGAIN, FULL, _IN_PYTHON = range(5)
_SLICE_SECONDS = 0.05  # kernels see no signal, so they return to Python about this often


@kernel
def _advance(addresses: Array, state: Any, cursor: Array, rounds: int) -> int:
    """Run up to `rounds` rounds from the stage at `cursor[0]`, which follows. Return why it stopped."""
    shared = share(state)
    for _ in range(rounds):
        while cursor[0] < len(addresses):
            status = call_address(addresses[cursor[0]], shared) if addresses[cursor[0]] else _IN_PYTHON
            if status != NEXT:
                return int(status)
            cursor[0] += 1
        cursor[0] = 0
    return NEXT


def finish(state: Any) -> int:
    """The last stage of a list that is to run once."""
    return DONE


_types: dict[Kind, Any] = {}


def kind_of(state: Any) -> Kind:
    """States of one class and `variant` share a Numba type, which is slow to find and even to hash."""
    kind = type(state), state.variant
    if kind not in _types:
        _types[kind] = numba.typeof(state)
    return kind


@functools.lru_cache(maxsize=256)
def address_of(stage: Any, kind: Kind) -> int:
    return compiled_address(stage, Shared(_types[kind]))


@functools.cache
def _entry(kind: Kind) -> Any:
    return entry_point(_advance, types.int64[::1], _types[kind], types.int64[::1], types.int64)


def repeat(
    stages: Sequence[Callable[[State], int]],
    state: State,
    stop: threading.Event | None = None,
    enlarge: Callable[[State], State] | None = None,
    explain: Callable[[int, State, BaseException], None] | None = None,
) -> State:
    """Run the stages in turn until one is `DONE`, and return the final state.

    If a stage raises, `explain` gets its position and the state, and may raise a better error.
    """
    kind = kind_of(state)
    addresses = np.array([address_of(stage, kind) if is_jitted(stage) else 0 for stage in stages])
    advance = _entry(kind)
    cursor, rounds = np.zeros(1, np.int64), 1
    while not (stop and stop.is_set()):
        began = time.perf_counter()
        try:
            status = advance(addresses, state, cursor, rounds)
            if status == NEXT:
                pace = _SLICE_SECONDS / (time.perf_counter() - began + 1e-9)
                rounds = max(1, int(rounds * min(pace, 32)))
            elif status == _IN_PYTHON:
                status = stages[cursor[0]](state)
                cursor += status == NEXT
                rounds = 2  # the rest of this round, and the next as far as this stage
        except (Exception, SystemExit) as error:
            if explain is not None:
                explain(int(cursor[0]), state, error)
            raise
        if status == FULL and enlarge:
            state = enlarge(state)
        elif status == DONE:
            return state
    raise StoppedError
