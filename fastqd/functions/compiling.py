"""Turning a user's function into a stage of a search: compiled if possible, else plain Python."""

import atexit
import contextlib
import inspect
import re
import threading
import warnings
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from fastqd.core.errors import RunFailedError
from fastqd.core.notes import note
from fastqd.core.records import Probes, agree
from fastqd.functions.files import flush_open_files
from fastqd.functions.functions import UserFunction, names_in
from fastqd.functions.probes import legacy_seed, seeded_python
from fastqd.functions.tracebacks import is_users, users_traceback
from fastqd.kernels.loop import State, address_of, kind_of, repeat
from fastqd.kernels.random import seed_numba

# As in NumPy, a division by zero gives inf or NaN, which the search discards.
_OPTIONS = {"boundscheck": True, "error_model": "numpy"}

_lock = threading.RLock()
_registered: weakref.WeakSet[Any] = weakref.WeakSet()


@dataclass(frozen=True)
class UserStage:
    plain: Callable[[Any], int]
    compiled: Callable[[Any], int] | None
    given: Callable[[Any], str]  # the input that the function was last given, from the state


def jit(function: Any) -> Any:
    return numba.njit(no_cfunc_wrapper=True, **_OPTIONS)(function)


def _allow_helpers(function: Any) -> None:
    """Let Numba compile the user's plain functions that this one calls."""
    names = set(names_in(function.__code__))
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [value for name, value in function.__globals__.items() if name in names]
    for module in [value for value in values if inspect.ismodule(value)]:
        values += [value for name, value in vars(module).items() if name in names]
    for value in values:
        if inspect.isfunction(value) and is_users(value.__code__.co_filename) and value not in _registered:
            _registered.add(value)
            register_jitable(**_OPTIONS)(value)
            _allow_helpers(value)


def _obstacle(error: Exception) -> str:
    """The line of Numba's long message that names the cause."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()]
    useful = [line for line in lines if line and not line.startswith("Failed in")]
    useful = [re.sub(r"Module\(<module '([\w.]+)'.*", r"\1", line) for line in useful]
    return f"Numba cannot compile it ({(useful or [type(error).__name__])[0][:120].rstrip('.:')})"


def _compile(user: UserFunction, build: Any, probe: Any, example: Any) -> tuple[Any, str]:
    """The compiled stage, or None and the reason."""
    if not user.compile:
        return None, "it says compile=False"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", numba.NumbaWarning)
            _allow_helpers(user.function)
            if user.compiled is None:
                user.compiled = jit(user.function)
            stage = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(build(user.compiled))
            address_of(stage, kind_of(example()))
    except Exception as error:
        return None, _obstacle(error)
    seed_numba(legacy_seed(0))
    if not agree(probe(user.compiled), probe(user.function)):
        return None, "Numba's version of it gives other results"
    return stage, ""


def user_stage(
    user: UserFunction,
    key: Hashable,
    build: Callable[[Any], Callable[[Any], int]],
    probe: Callable[[Any], Probes],
    example: Callable[[], Any],
    given: Callable[[Any], str],
) -> UserStage:
    """The stage that `build` makes of the function, made once for each `key`.

    `probe` tries the plain or the compiled function, and `example` makes a state for its types.
    """
    with _lock:
        if key not in user.stages:
            compiled, reason = _compile(user, build, probe, example)
            if reason and all(stage.compiled for stage in user.stages.values()):
                note(f"{user.name} runs as Python, which is slower: {reason}.")
                atexit.unregister(flush_open_files)
                atexit.register(flush_open_files)
            user.stages[key] = UserStage(build(user.function), compiled, given)
        stage: UserStage = user.stages[key]
        return stage


def search(
    stages: Sequence[Any],
    state: State,
    stop: threading.Event,
    seed: int,
    enlarge: Callable[[State], State] | None = None,
) -> State:
    """`loop.repeat`, for stages of which some may be a user's."""
    users = [stage for stage in stages if isinstance(stage, UserStage)]
    if not users:
        return repeat(stages, state, stop, enlarge)

    def explain(position: int, state: State, error: BaseException) -> None:
        stage = stages[position]
        if not isinstance(stage, UserStage):
            return
        given = stage.given(state)
        if stage.compiled:  # its errors have no traceback, so meet the error again in Python
            try:
                with seeded_python(seed):
                    stage.plain(state)
            except Exception as plain_error:
                error, given = plain_error, stage.given(state)
        raise RunFailedError(f"{users_traceback(error)}\nwith {given}") from None

    seed_numba(legacy_seed(seed))
    runnable = [(stage.compiled or stage.plain) if isinstance(stage, UserStage) else stage for stage in stages]
    in_python = any(stage.compiled is None for stage in users)
    with seeded_python(seed) if in_python else contextlib.nullcontext(), np.errstate(all="ignore"):
        return repeat(runnable, state, stop, enlarge, explain)
