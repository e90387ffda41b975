"""Conditions again from a results file, for extending it or recomputing its runs.

A file holds the text of a user's function only for people to read. It is never run: the user gives the
function again, and it must be the same one.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.records import Array, Description, Record, agree
from fastqd.core.settings import Condition
from fastqd.functions.functions import UserFunction
from fastqd.store.union import Union
from fastqd.sweeps.coordinator import Where, progress_bar
from fastqd.sweeps.dispatch import dispatch
from fastqd.sweeps.engines import ENGINES
from fastqd.sweeps.workers import Job

Functions = Mapping[str, Sequence[UserFunction]]  # by setting: those that the user has given


class Restorer:
    def __init__(self, stored: Union, functions: Functions) -> None:
        if stored.engine not in ENGINES:
            raise InputError(f"This fastqd has no engine {stored.engine!r}; upgrade it.")
        self.stored, self.engine, self.functions = stored, ENGINES[stored.engine], functions
        self._values: dict[tuple[str, str], Any] = {}

    def _content(self, description: Description, key: str) -> Any:
        name, digest = str(description.settings[key]), description.assets[key]
        if key in self.engine.restorers:
            if (name, digest) not in self._values:
                text = self.stored.asset(digest).tobytes().decode()
                self._values[name, digest] = self.engine.restorers[key](name, text)
            return self._values[name, digest]
        for function in self.functions.get(key, ()):
            if function.digest == description.contents[key]:
                return function
        if self.functions.get(key):
            raise InputError(f"The {key} given is not the {name} of these runs: its code or its declaration differs.")
        raise InputError(f"These runs used your {key} {name}; give it again with --{key} FILE.py:{name}.")

    def condition(self, description: Description) -> Condition:
        if description.revision != self.engine.revision:
            raise InputError(
                f"These runs come from revision {description.revision} of the engine, and this fastqd has revision "
                f"{self.engine.revision}; use the release in the file's provenance."
            )
        values: dict[str, Any] = dict(description.settings)
        for key, value in values.items():
            # A stored name must never be taken for a file to read or run.
            if key in description.contents:
                values[key] = self._content(description, key)
            elif key in self.engine.loaders and not str(value).replace("-", "").isalpha():
                raise InputError(f"{self.stored.sources[0].name} is damaged: {value!r} is no {key}.")
        if parameters := description.facts.get("parameters"):
            values["params"] = {name: values.pop(column) for column, name in parameters.items()}
        condition = self.engine(name=description.name, **values)
        if "probes" in description.facts and not agree(description.facts["probes"], condition.facts()["probes"]):
            raise InputError("The function now gives other results, so a helper, a global or its data has changed.")
        return condition


def recompute(
    restorer: Restorer, rows: Array, keep: Array, where: Where, progress: bool
) -> Iterator[tuple[Array, list[Record]]]:
    """Run these rows of the file again. Yield some rows and their new records at a time."""
    stored, stop, memo = restorer.stored, threading.Event(), dict[int, Any]()
    used, entries = np.unique(stored.runs["condition"][rows], return_inverse=True)
    restored = [restorer.condition(stored.conditions[row]) for row in used]
    conditions = [condition.captured(memo) for condition in restored]
    seeds, starts = stored.runs["seed"][rows], np.searchsorted(entries, np.arange(len(used) + 1))
    jobs = (Job(int(entry), int(seed), bool(kept)) for entry, seed, kept in zip(entries, seeds, keep, strict=True))
    with where.pool(conditions, stop) as pool, progress_bar(len(rows), 0, progress) as bar:
        try:
            for results in dispatch(pool, conditions, jobs, len(rows), stop):
                places = [
                    starts[job.entry] + np.searchsorted(seeds[starts[job.entry] : starts[job.entry + 1]], job.seed)
                    for job, _ in results
                ]
                bar.update(len(results))
                if results:
                    yield rows[places], [record for _, record in results]
        finally:
            stop.set()
