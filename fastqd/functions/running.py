"""The user's functions during one run."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastqd.core.errors import NeedsPythonError, RunFailedError
from fastqd.core.notes import note_once
from fastqd.core.records import Block, agree, nearly_equal, text_array
from fastqd.functions.compiling import Adapter, Compiled, Stage, compiled
from fastqd.functions.content import Content
from fastqd.functions.files import Watch, watching
from fastqd.functions.function import UserFunction
from fastqd.functions.seeding import GLOBAL_STREAM, SECOND_GLOBAL_STREAM, legacy_seed, seeded_python
from fastqd.functions.tracebacks import users_traceback
from fastqd.functions.trials import results_of_a_copy
from fastqd.kernels.loop import State, finish, repeat
from fastqd.kernels.random import seed_numba

Calls = Mapping[str, tuple[UserFunction, Adapter]]  # by setting


def prepare(calls: Calls) -> None:
    """Compile the functions, and say which have to run as Python."""
    for user, adapter in calls.values():
        if not user.obstacle and isinstance(outcome := compiled(user, adapter), str):
            user.obstacle = outcome
        if user.obstacle:
            note_once(f"{user.name} runs as Python, which is slower: {user.obstacle}.")


def _check_unchanged(user: UserFunction) -> None:
    """A function that cannot be copied whole may carry state from one run to the next."""
    capture, trial = user.capture, user.trial
    if not agree(trial.results[:1], results_of_a_copy(capture.snapshot, capture.key, user.name, trial.probe, [0])):
        raise RunFailedError(
            f"{user.name} no longer gives what it gave when the sweep began, so this run would depend on earlier "
            f"ones. {capture.snapshot.advice}"
        )


class Users:
    """The stages of the user's functions, for one run. `users_in_run` makes one."""

    def __init__(self, calls: Calls, seed: int, stop: threading.Event) -> None:
        self.stages: dict[str, Stage] = {}
        self.compiled: dict[str, Compiled] = {}
        self.watch = Watch()
        self._calls, self._seed, self._stop = calls, seed, stop
        for key, (user, adapter) in calls.items():
            if not user.obstacle:
                if isinstance(outcome := compiled(user, adapter), str):
                    raise NeedsPythonError(user.name, outcome)
                self.compiled[key], self.stages[key] = outcome, outcome.stage

    def repeat(self, stages: Sequence[Stage], state: State, enlarge: Callable[[State], State] | None = None) -> State:
        """`loop.repeat`, where an error in a user's stage fails the run, or sends it to Python if it is compiled."""

        def explain(position: int, state: State, error: BaseException) -> None:
            for key, (user, adapter) in self._calls.items():
                if stages[position] is self.stages[key]:
                    if key in self.compiled:
                        reason = str(error) if type(error) is ArithmeticError else f"Numba's version raises {error!r}"
                        raise NeedsPythonError(user.name, reason) from None
                    raise RunFailedError(f"{users_traceback(error)}\nwith {adapter.given(state)}") from None

        return repeat(stages, state, self._stop, enlarge, explain)

    def _sample(self, stage: Stage, adapter: Adapter, state: Any, draws: bool) -> Any:
        with seeded_python(self._seed) if draws else contextlib.nullcontext():
            if draws:
                seed_numba(legacy_seed(self._seed))
            return adapter.sample(state, lambda scratch: repeat([stage, finish], scratch, self._stop))

    def confirm(self, state: Any) -> None:
        """Check each compiled function against Python where the finished search went."""
        for key, stages in self.compiled.items():
            user, adapter = self._calls[key]
            try:
                same = nearly_equal(*(self._sample(stage, adapter, state, user.capture.draws) for stage in stages))
            except (Exception, SystemExit):
                same = False
            if not same:
                raise NeedsPythonError(user.name, "Numba's version of it gives other results")

    def blocks(self) -> dict[str, Block]:
        """The data files that this run read and the trials did not, so that a later sweep can check them too."""
        users = [user for user, _ in self._calls.values()]
        known = {path: digest for user in users for path, digest in user.trial.files.items()}
        further = {}
        for path, digest in self.watch.data(frozenset(known)).items():
            if digest != known.get(path, digest):
                raise RunFailedError(f"The file {os.path.basename(path)} has changed since the sweep began.")
            if digest not in known.values():
                further[os.path.relpath(path, users[0].capture.folder)] = digest
        text = text_array(json.dumps(further, sort_keys=True))
        return {"files": Block.along("byte", {"text": text}, ragged=True)} if further else {}


@contextlib.contextmanager
def users_in_run(calls: Calls, seed: int, stop: threading.Event) -> Iterator[Users]:
    """Give the functions that run as Python a fresh copy of their state, and seed all of them."""
    users = Users(calls, seed, stop)
    if not calls:
        yield users
        return
    plain = {key: call for key, call in calls.items() if key not in users.compiled}
    with contextlib.ExitStack() as stack:
        frozen = {}
        if plain:
            snapshot = next(iter(plain.values()))[0].capture.snapshot
            for user, _ in plain.values() if snapshot.stays_here else ():
                _check_unchanged(user)
            users.watch = stack.enter_context(watching())
            roots = stack.enter_context(snapshot.opened()).roots
            stack.enter_context(seeded_python(seed))
            users.stages |= {key: adapter.build(roots[key]) for key, (_, adapter) in plain.items()}
            frozen = {key: Content(roots[key]).digest for key in users.compiled}
        # Numba has an `np.random` of its own, which must not repeat the numbers of Python's.
        seed_numba(legacy_seed(seed, SECOND_GLOBAL_STREAM if plain else GLOBAL_STREAM))
        with np.errstate(all="ignore"):
            yield users
        for key, digest in frozen.items():
            if Content(roots[key]).digest != digest:
                raise NeedsPythonError(calls[key][0].name, "it reads something that the other function changes")
