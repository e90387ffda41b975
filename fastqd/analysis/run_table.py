"""The table of runs that every analysis starts from, whether it is given results, files or tables."""

import functools
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fastqd.analysis import columns
from fastqd.analysis.dataset import Data, conditions_of, gathered
from fastqd.analysis.grids import SCORING_SETTINGS, reliability_against_best
from fastqd.analysis.methods import Design
from fastqd.analysis.targets import Arrivals, arrivals
from fastqd.core.errors import InputError, NoRunsError, unknown
from fastqd.core.metrics import APPARENT, AS_OBJECTIVE, HIGHER, LOWER, NEITHER, REACHED, TO_TARGET, of_columns
from fastqd.core.notes import note_once
from fastqd.core.parsing import choose
from fastqd.core.records import Array
from fastqd.core.spreadsheets import column_key
from fastqd.results.results import Results
from fastqd.store.contents import KEYS
from fastqd.store.labels import task_labels
from fastqd.store.tasks import task_id

NEED_ELITES = ("best", "mean")  # a finished run lacks these only if it found nothing feasible
_NOT_METRICS = (*columns.KEYS, "failed", "last_generation")
_HOW_TO_GET = {
    "qd_score": "These runs have no QD-score; state the worst objective with @fastqd.problem(worst=...) and run again.",
    "reliability": "These runs have no reference, and so no reliability; use --reference best for a final one.",
    TO_TARGET: f"{TO_TARGET} needs a target, such as --target reliability=0.9.",
}


def absent(metric: str) -> InputError:
    return InputError(_HOW_TO_GET.get(metric, f"No finished run has a value of {metric}."))


def _against_best(results: Results | None, table: pd.DataFrame) -> pd.DataFrame:
    if not results or not results.array_names("grids"):
        raise InputError("A reference needs runs with a grid of elites; leave it out.")
    tasks = np.array([task_id(description, SCORING_SETTINGS) for description in results.descriptions])
    return table.assign(
        reliability=reliability_against_best(results), reference="best", task_id=tasks[results.column("condition")]
    )


class RunTable:
    """A row for each run, with the metrics that `reference` and `target` ask for, and what is known of each condition.

    `members`, `settings`, `tasks` and `methods` map each condition's label to its rows, its stated settings, its task
    and its method. `declared` holds the metrics' declarations.
    """

    def __init__(self, data: Data, reference: str | None = None, target: str | None = None) -> None:
        self.data = gathered(data)
        self.results = self.data.results or None
        self.declared = of_columns(self.data.metrics)
        best = bool(reference and choose("reference", reference, ("best", "stored")) == "best")
        self.frame, self.settings = self._rows(best)
        self.failed = columns.failed_runs(self.frame)
        rows = self.frame.groupby("condition", sort=False).indices
        self.members: dict[str, Array] = {label: np.asarray(rows[label]) for label in self.settings}
        ours = self._our_headings() if self.data.table is not None else {}
        self.tasks, self.presumed = columns.tasks_of(self.frame, self.settings, self.data.task_keys, ours)
        self._setting_names = {name for settings in self.settings.values() for name in settings}
        self._lacking: dict[str, set[str]] = {}  # by metric
        self.arrivals: Arrivals | None = None
        if target:
            self._add_arrivals(target, best)
        if TO_TARGET in self.frame:
            needed = self.values(TO_TARGET)
            self.frame[REACHED] = pd.arrays.BooleanArray(np.isfinite(needed), np.isnan(needed))

    def _rows(self, against_best: bool) -> tuple[pd.DataFrame, dict[str, dict[str, Any]]]:
        """Our runs and then those of other tools, and each condition's settings."""
        results, theirs = self.results, self.data.table
        if not results and theirs is None:
            raise NoRunsError
        ours = results.table(programs=False) if results else pd.DataFrame()
        ours = _against_best(results, ours) if against_best else ours
        stored = [name for name in results.stored.runs if name not in KEYS] if results else []
        settings = columns.stated_settings(ours, [*self.declared, *stored]) if results else {}
        if theirs is None:
            return ours, settings
        if against_best:  # theirs were measured against something else
            theirs = theirs.drop(columns=["reliability", "reference"], errors="ignore")
        table = columns.plain(pd.concat([ours, theirs]) if results else theirs)
        columns.check_runs(table)
        return table, {label: settings.get(label) or self.data.settings[label] for label in table["condition"].unique()}

    def _add_arrivals(self, target: str, against_best: bool) -> None:
        labels = list(self.frame["condition"])
        self.arrivals = arrivals(self.data, labels, target, self._minimize)
        if against_best and self.arrivals.metric == "reliability":
            raise InputError(
                "Curves of reliability are against the stored reference; with --reference best, "
                "set the target on qd_score, coverage or best."
            )
        self.frame[TO_TARGET] = self.arrivals.evaluations

    def _our_headings(self) -> dict[str, str]:
        """By label, what sets a condition's task apart from the others in the results files."""
        if not self.results:
            return {}
        headings = task_labels(self.results.descriptions)
        described = zip(self.results.labels, self.results.descriptions, strict=True)
        return {label: headings[task_id(description)] for label, description in described}

    @functools.cached_property
    def design(self) -> Design:
        """Of all conditions, selected or not, so that no selection changes a method's name or colour."""
        settings, tasks = conditions_of(self.data.results) if self.data.results is not None else ({}, {})
        theirs = {label: self.tasks.get(label, label) for label in self.data.settings}
        return Design(settings | self.data.settings, theirs | tasks)

    @functools.cached_property
    def methods(self) -> dict[str, str]:
        methods = {label: self.design.methods[label] for label in self.members}
        uses = Counter((method, self.tasks[label]) for label, method in methods.items())  # a reference can join tasks
        return {label: method if uses[method, self.tasks[label]] == 1 else label for label, method in methods.items()}

    @functools.cached_property
    def headings(self) -> dict[Hashable, str]:
        """Different words for each task."""
        ours, groups = self._our_headings(), self.by_task()
        words = [ours.get(group[0]) or self.design.heading(group[0]) for group in groups]
        uses = Counter(words)
        words = [
            text if uses[text] == 1 else self.design.heading(group[0], stated=True)
            for text, group in zip(words, groups, strict=True)
        ]
        uses = Counter(words)
        return {
            self.tasks[group[0]]: text if text and uses[text] == 1 else f"{text} task {number}".strip()
            for number, (text, group) in enumerate(zip(words, groups, strict=True), 1)
        }

    def titled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table with a column `metric`, which now carries the words that it is printed with."""
        table.attrs["titles"] = {name: self.declared[name].title for name in table["metric"].unique()}
        if 1 < len(self.by_task()) < len(self.members):
            table.attrs["names"] = self.names()
        return table

    def names(self) -> dict[str, tuple[str, str]]:
        """By label, the words for a condition's task and for its method."""
        return {label: (self.headings[task], self.methods[label]) for label, task in self.tasks.items()}

    def values(self, metric: str) -> Array:
        return self.frame[metric].to_numpy(float, na_value=np.nan)

    def samples(self, metric: str) -> dict[str, Array]:
        """Each condition's values, with NaN for a run that failed or has none."""
        values = np.where(self.failed, np.nan, self.values(metric))
        return {label: values[own] for label, own in self.members.items()}

    def id_of(self, label: str) -> str:
        """Empty for another tool's condition."""
        own = self.frame["condition_id"].iloc[self.members[label][0]] if "condition_id" in self.frame else None
        return own if isinstance(own, str) else ""

    def failures(self, label: str) -> int:
        return int(self.failed[self.members[label]].sum())

    def lacks(self, label: str, metric: str) -> bool:
        """Whether the condition has finished runs, and the metric does not apply to them.

        A run that found nothing feasible has no best or mean objective either, but that makes it the worst.
        """
        if metric not in self._lacking:
            has_value = self.frame[metric].notna().to_numpy() & ~self.failed
            if metric in NEED_ELITES and "coverage" in self.frame:
                has_value |= self.values("coverage") == 0
            self._lacking[metric] = {
                each for each, own in self.members.items() if not (has_value[own].any() or self.failed[own].all())
            }
        return label in self._lacking[metric]

    def is_rate(self, metric: str) -> bool:
        return pd.api.types.is_bool_dtype(self.frame[metric])

    def is_apparent(self, label: str, metric: str) -> bool:
        """Whether the metric was read from the curves of a noisy search."""
        return metric in (TO_TARGET, REACHED) and self.arrivals is not None and label in self.arrivals.apparent

    def by_task(self) -> list[list[str]]:
        """The labels, in a group for each task."""
        groups: dict[Hashable, list[str]] = {}
        for label, task in self.tasks.items():
            groups.setdefault(task, []).append(label)
        return list(groups.values())

    def _has_numbers(self, name: str) -> bool:
        column = self.frame.get(name)
        return column is not None and pd.api.types.is_numeric_dtype(column) and bool(column.notna().any())

    def metrics(self) -> list[str]:
        """The columns of results that have values, be they standard or the user's own."""
        names = [name for name in self.frame.columns if name not in _NOT_METRICS and name not in self._setting_names]
        return [name for name in names if self._has_numbers(name) and (name != "discards" or self.frame[name].any())]

    def headlines(self) -> list[str]:
        """The metrics that matter most, of those that have values."""
        metrics = self.metrics()
        return [name for name, metric in self.declared.items() if metric.headline and name in metrics]

    def _main_metric(self) -> str:
        metrics = self.metrics()
        if TO_TARGET in metrics:
            return TO_TARGET
        if not metrics:
            raise InputError("No finished run has a value of any metric.")
        main = [name for name, metric in self.declared.items() if metric.default and name in metrics]
        if not main and len(metrics) > 1:
            raise InputError(f"Name the metric: one of {', '.join(metrics)}.")
        return min(main or metrics, key=lambda name: sum(self.lacks(label, name) for label in self.members))

    def _spelling(self, name: str) -> str:
        return next((own for own in self.frame.columns if column_key(own) == column_key(name)), column_key(name))

    def resolve(self, metric: str | None) -> str:
        """The column meant by a metric's name. Without one: the first main metric that the most conditions have."""
        if metric is None:
            return self._main_metric()
        name = metric if metric in self.frame else self._spelling(metric)
        if self.results and name not in self.metrics() and self.results.column_of(name) in self._setting_names:
            raise InputError(f"{name} is a setting, not a metric; choose from {', '.join(self.metrics())}.")
        if self._has_numbers(name):
            return name
        if self._has_numbers(f"{APPARENT}_{name}"):
            raise InputError(f"These noisy runs have only {APPARENT}_{name}; curves lack the corrected {name}.")
        if name == TO_TARGET or not self.metrics() or (name in self.frame and name in self.declared):
            raise absent(name)
        if name in self.frame:
            cells = self.frame[name].dropna()
            words = cells[pd.to_numeric(cells, errors="coerce").isna()]
            example = f", such as {str(words.iloc[0])[:40]!r}" if len(words) else ""
            raise InputError(f"The column {name} holds no numbers, or text among them{example}; it cannot be a metric.")
        raise unknown("metric", metric, self.metrics())

    def direction(self, labels: list[str], metric: str, better: str | None = None) -> int:
        """Which way is better among these conditions. Across tasks and for apparent values, neither is.

        `better` never turns a problem's own direction round, since it may be meant for another task of the table.
        """
        asked = better is not None and choose("direction", better, ("higher", "lower"))
        if len({self.tasks[label] for label in labels}) > 1 or any(self.is_apparent(each, metric) for each in labels):
            return NEITHER
        wanted, declared = {"higher": HIGHER, "lower": LOWER}.get(asked or "", NEITHER), self.declared[metric]
        if declared.direction is not AS_OBJECTIVE or (minimize := self._minimize(labels[0])) is None:
            return wanted or declared.better(None)
        if wanted == -declared.better(minimize):
            task, way = self.headings[self.tasks[labels[0]]], "minimised" if minimize else "maximised"
            note_once(f"On {task} the objective is {way}, so --better does not apply there.")
        return declared.better(minimize)

    def _minimize(self, label: str) -> bool | None:
        """Whether this condition's task is minimised, if any of the task's conditions says."""
        stated = self._stated_directions[self.tasks[label]]
        if len(stated) > 1:
            raise InputError(
                f"On one task, {stated[True]} minimises and {stated[False]} maximises; mend the column minimize, "
                "and negate any objectives that have the other sign."
            )
        return next(iter(stated), None)

    @functools.cached_property
    def _stated_directions(self) -> dict[Hashable, dict[bool, str]]:
        """By task, each value of `minimize` that is stated, with a condition that states it."""
        stated: dict[Hashable, dict[bool, str]] = {task: {} for task in self.tasks.values()}
        for label, own in self.settings.items():
            if "minimize" in own:
                stated[self.tasks[label]].setdefault(bool(own["minimize"]), label)
        return stated
