"""Whether a user's function is the one that a results file already has runs of.

Its content settles that, except for what is out of sight, such as a remote service or a file that a compiled
library reads. So the function is also tried on stored elites, which lie where it matters. If it gives something
else there, it becomes a new variant, and so makes new conditions.
"""

import json
import os
from collections import defaultdict
from typing import Any

import numpy as np

from fastqd.core.notes import note_once
from fastqd.core.records import Description, agree, text_digest
from fastqd.core.settings import Condition
from fastqd.functions.capturing import functions_of
from fastqd.functions.files import file_digest
from fastqd.functions.function import UserFunction
from fastqd.functions.trials import first_disagreement
from fastqd.store.union import Union

_NAMED_PARTS = 5


def facts_of(description: Description, key: str) -> dict[str, Any]:
    """What a file knows of a condition's function. Files of fastqd 0.1.0 know nothing of its content."""
    return dict(description.facts.get("functions", {}).get(key, {}))


def what_changed(function: UserFunction, description: Description, key: str) -> str:
    """How a function differs from that of a stored condition, in a few words."""
    old, new = facts_of(description, key).get("parts"), function.parts
    if old is None:
        return "fastqd 0.1.0 did not record its helpers and data"
    names = [name for name in new | old if old.get(name) != new.get(name)]
    more = f" and {len(names) - _NAMED_PARTS} more" if len(names) > _NAMED_PARTS else ""
    return f"{', '.join(names[:_NAMED_PARTS]) or function.variant_cause or 'something that it calls'}{more} changed"


class Versions:
    def __init__(self, stored: Union, timeout: float = 0) -> None:
        self._stored, self._timeout = stored, timeout
        self._settled: dict[UserFunction, UserFunction] = {}
        self._starts = np.searchsorted(stored.runs["condition"], np.arange(len(stored.conditions) + 1))
        # The rows of the conditions that have a function and a finished run.
        self._by_content: dict[tuple[str, str, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._by_name: dict[tuple[str, Any], list[int]] = defaultdict(list)
        for row, description in enumerate(stored.conditions):
            for key in description.contents if len(self._finished([row])) else ():
                self._by_name[key, description.name_in(key)].append(row)
                if facts := facts_of(description, key):
                    self._by_content[key, facts["content"], facts["inputs"]][facts["variant"]].append(row)

    def _finished(self, conditions: list[int]) -> Any:
        runs = np.concatenate([np.arange(self._starts[row], self._starts[row + 1]) for row in conditions])
        return runs[~self._stored.runs["failed"][runs]]

    def _difference(self, key: str, function: UserFunction, conditions: list[int]) -> tuple[str, Any] | None:
        """What shows that these conditions had another function: in words, and as this one's evidence."""
        stored, runs = self._stored, self._finished(conditions)
        for text in {block["text"].tobytes() for block in stored.blocks("files", runs) if block}:
            for name, digest in json.loads(text).items():
                if (now := file_digest(os.path.join(function.capture.folder, name))) != digest:
                    return f"the file {os.path.basename(name)}", now
        if not agree(facts_of(stored.conditions[conditions[0]], key)["probes"], function.trial.results):
            return "", function.trial.results
        capture, trial = function.capture, function.trial
        if trial.steady and not (capture.snapshot.self_contained or capture.draws):
            (record,) = stored.records(runs[:1])
            if evidence := first_disagreement(
                capture.snapshot, capture.key, function.name, trial.probe, record, self._timeout
            ):
                return "", evidence
        return None

    def _variant(self, key: str, function: UserFunction) -> UserFunction:
        variants, difference = self._by_content.get((key, function.content, function.trial.probe.digest), {}), None
        for variant, conditions in reversed(variants.items()):
            if (difference := self._difference(key, function, conditions)) is None:
                return function.changed(variant=variant)
        if difference is None:
            return function
        return function.changed(variant=text_digest(repr([list(variants), difference])), variant_cause=difference[0])

    def settled(self, condition: Condition) -> Condition:
        """The condition, with each function as the stored variant that it agrees with, or else as a new one."""
        functions = functions_of(condition)
        for key, function in functions.items():
            if function not in self._settled:
                self._settled[function] = self._variant(key, function.changed(variant=""))
        changes = {key: self._settled[function] for key, function in functions.items()}
        return condition.replaced(**changes) if changes else condition

    def note_changes(self, condition: Condition) -> None:
        """Say why a function's runs will not join those of its namesake."""
        for key, function in functions_of(condition).items():
            namesakes = [self._stored.conditions[row] for row in self._by_name.get((key, function.name), ())]
            inputs = function.trial.probe.digest
            alike = [each for each in namesakes if facts_of(each, key).get("inputs", inputs) == inputs]
            if alike and all(each.contents[key] != function.digest for each in alike):
                note_once(
                    f"{function.name} makes new conditions beside its runs in {self._stored.sources[0].name}: "
                    f"{what_changed(function, alike[-1], key)}."
                )
