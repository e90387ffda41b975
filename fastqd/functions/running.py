"""The user's functions during one run."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastqd.core.errors import NeedsPythonError, RunFailedError
from fastqd.core.notes import note_once
from fastqd.core.records import Block, agree, nearly_equal, text_array
from fastqd.functions.compiling import Adapter, Compiled, compiled
from fastqd.functions.content import Content
from fastqd.functions.files import Watch, watching
from fastqd.functions.function import UserFunction
from fastqd.functions.seeding import GLOBAL_STREAM, SECOND_GLOBAL_STREAM, GlobalGenerators, legacy_seed
from fastqd.functions.tracebacks import users_traceback
from fastqd.functions.trials import results_of_a_copy
from fastqd.kernels.loop import Loop, Stage, Step
from fastqd.kernels.random import seed_numba

Calls = Mapping[str, tuple[UserFunction, Adapter | None]]  # by role; one without an adapter always runs as Python


def prepare(calls: Calls) -> None:
    """Compile the functions, and say which have to run as Python."""
    for user, adapter in calls.values():
        if adapter is None:
            continue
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
    """The user's functions in one run. Those that run as Python are a fresh copy, which works only while `active`."""

    def __init__(self, calls: Calls, seed: int, stop: threading.Event) -> None:
        self.compiled: dict[str, Compiled] = {}
        self.watch = Watch()
        self._calls, self._seed, self._stop = calls, seed, stop
        self._steps: list[tuple[str, Step]] = []
        for role, (user, adapter) in calls.items():
            if adapter and not user.obstacle:
                if isinstance(outcome := compiled(user, adapter), str):
                    raise NeedsPythonError(user.name, outcome)
                self.compiled[role] = outcome
        self.plain: dict[str, Any] = {}  # by role, if any runs as Python
        if plain := [user for role, (user, _) in calls.items() if role not in self.compiled]:
            for user in plain if plain[0].capture.snapshot.stays_here else ():
                _check_unchanged(user)
            copy, self._generators = plain[0].capture.snapshot.copy(), GlobalGenerators(seed)
            self.plain, self._home = copy.roots, copy.home

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self.plain:
                for context in (watching(self.watch), self._home.entered(), self._generators.in_use()):
                    stack.enter_context(context)
                stack.enter_context(np.errstate(all="ignore"))
            yield

    def names_of_compiled(self) -> list[str]:
        return [self._calls[role][0].name for role in self.compiled]

    def step(self, role: str, *states: Any, stage: Stage | None = None) -> Step:
        """A step that calls one of the functions: through its adapter, or else through this Python stage."""
        if (adapter := self._calls[role][1]) is not None:
            stage = self.compiled[role].stage if role in self.compiled else adapter.build(self.plain[role])
        assert stage
        self._steps.append((role, Step(stage, *states)))
        return self._steps[-1][1]

    def _explain(self, failed: Step, error: BaseException) -> None:
        for role, step in self._steps:
            if failed is step:
                user, adapter = self._calls[role]
                if role in self.compiled:
                    reason = str(error) if type(error) is ArithmeticError else f"Numba's version raises {error!r}"
                    raise NeedsPythonError(user.name, reason) from None
                given = f"\nwith {adapter.given(*step.states)}" if adapter else ""
                raise RunFailedError(users_traceback(error) + given) from None

    def loop(self, steps: Sequence[Step]) -> Loop:
        """A loop in which an error in a user's stage fails the run, or sends it to Python if it is compiled."""
        return Loop(steps, self._stop, self._explain)

    def _sample(self, stage: Stage, role: str) -> Any:
        user, adapter = self._calls[role]
        assert adapter
        with GlobalGenerators(self._seed).in_use() if user.capture.draws else contextlib.nullcontext():
            if user.capture.draws:
                seed_numba(legacy_seed(self._seed))
            with np.errstate(all="ignore"):
                return adapter.sample(stage, *dict(self._steps)[role].states)

    def confirm(self) -> None:
        """Check each compiled function against Python where the finished search went."""
        for role, stages in self.compiled.items():
            try:
                same = nearly_equal(*(self._sample(stage, role) for stage in stages))
            except (Exception, SystemExit):
                same = False
            if not same:
                raise NeedsPythonError(self._calls[role][0].name, "Numba's version of it gives other results")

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
    """Seed the functions, and see that none changes what a compiled one has taken to be constant."""
    users = Users(calls, seed, stop)
    with users.active():
        frozen = {role: Content(users.plain[role]).digest for role in users.compiled if users.plain}
        if calls:  # Numba has an `np.random` of its own, which must not repeat the numbers of Python's.
            seed_numba(legacy_seed(seed, SECOND_GLOBAL_STREAM if users.plain else GLOBAL_STREAM))
        yield users
        for role, digest in frozen.items():
            if Content(users.plain[role]).digest != digest:
                raise NeedsPythonError(calls[role][0].name, "it reads something that the other function changes")
