"""Telling the method from the task in a condition's label, so that a method is known again on another task."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from typing import Any

from fastqd.analysis.columns import TASK_KEYS
from fastqd.store.labels import phrase
from fastqd.store.tasks import NAMES_OF_TASKS

Settings = Mapping[str, Mapping[str, Any]]  # by label
Part = tuple[str, str]  # of a label: the setting that it shows, or "" if it is a name, and its text

# Conditions that differ in these are never one method, even if they share no task.
_ALGORITHM = ("", "method", "variation", "archive", "selection", "score")


def part_of(key: str, value: Any) -> str:
    return str(value) if key == "task" else phrase(key.removeprefix("param_"), value)


def _parts(label: str, settings: Mapping[str, Any]) -> list[Part]:
    by_text = {text: key for key, value in settings.items() for text in part_of(key, value).split(", ")}
    by_key = {f"{key.removeprefix('param_')}=": key for key in (*settings, "task_id")}
    return [(by_text.get(text) or by_key.get(text[: text.find("=") + 1], ""), text) for text in label.split(", ")]


class Design:
    """Which method and which task each condition is.

    `methods` maps each label to a method's name, which no other condition of its task has. A setting that a method
    has one value of on each task, such as a tuned step, is no part of that name. `tuned` lists those by method.
    """

    def __init__(self, settings: Settings, tasks: Mapping[str, Hashable]) -> None:
        self._settings, self._tasks = settings, tasks
        self._parts = {label: _parts(label, own) for label, own in settings.items()}
        self._task_keys = self._keys_of_tasks()
        self.methods: dict[str, str] = {}
        self.tuned: dict[str, list[str]] = {}
        families = defaultdict(list)
        for label, parts in self._parts.items():
            families[tuple(text for key, text in parts if key in _ALGORITHM)].append(label)
        for labels in families.values():
            self._name(labels)
        uses = Counter((method, tasks[label]) for label, method in self.methods.items())
        self.methods = {
            label: self.methods[label] if uses[self.methods[label], tasks[label]] == 1 else label for label in settings
        }

    def _varying(self, labels: list[str]) -> tuple[set[str], set[str]]:
        """The settings whose parts differ among these labels, and those that differ even within one task."""
        shown = {label: dict(self._parts[label]) for label in labels}
        at_all, within_a_task = set(), set()
        for key in {key for parts in shown.values() for key in parts} - set(_ALGORITHM):
            seen = {(self._tasks[label], parts.get(key)) for label, parts in shown.items()}
            if len({text for _, text in seen}) > 1:
                at_all.add(key)
            if len({task for task, _ in seen}) < len(seen):
                within_a_task.add(key)
        return at_all, within_a_task

    def _keys_of_tasks(self) -> set[str]:
        """The standard ones, and any other that follows the task, such as a problem's parameter."""
        at_all, within_a_task = self._varying(
            [label for label, own in self._settings.items() if own.keys() - TASK_KEYS]
        )
        return {*TASK_KEYS, "task_id"} | at_all - within_a_task

    def _name(self, family: list[str]) -> None:
        at_all, within_a_task = self._varying(family)
        tuned = at_all - within_a_task - self._task_keys
        for label in family:
            texts = [text for key, text in self._parts[label] if key not in tuned | self._task_keys]
            own = self._settings[label]
            method = ", ".join(texts) or next((str(own[key]) for key in _ALGORITHM if key in own), label)
            self.methods[label] = method
            if tuned:
                self.tuned[method] = sorted(tuned)

    def heading(self, label: str, stated: bool = False) -> str:
        """Words for this condition's task: those in its label, or its name; if `stated`, all of those."""
        texts = [text for key, text in self._parts[label] if key in self._task_keys]
        if texts and not stated:
            return ", ".join(texts)
        own = self._settings[label]
        keys = sorted((key for key in own if key in self._task_keys), key=lambda key: key not in NAMES_OF_TASKS)
        return ", ".join(part_of(key, own[key]) for key in (keys if stated else keys[:1]))
