"""The table of runs that every analysis starts from, whether it is given results, a file or a table."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from fastqd.analysis import columns
from fastqd.analysis.grids import SCORING_SETTINGS, reliability_against_best
from fastqd.analysis.targets import Arrivals, arrivals
from fastqd.core.errors import InputError, unknown
from fastqd.core.metrics import HIGHER, LOWER, NEITHER, REACHED, TO_TARGET, declared_by, of_columns
from fastqd.core.parsing import choose
from fastqd.core.records import Array
from fastqd.results.results import Results, ResultsOrFile, as_results
from fastqd.store.contents import KEYS
from fastqd.store.tasks import task_id

Data = ResultsOrFile | pd.DataFrame

_NOT_METRICS = (*columns.KEYS, "failed", "last_generation")
_HOW_TO_GET = {
    "qd_score": "These runs have no QD-score; state the worst objective with @fastqd.problem(worst=...) and run again.",
    "reliability": "These runs have no reference, and so no reliability; use --reference best for a final one.",
    TO_TARGET: f"{TO_TARGET} needs a target, such as --target reliability=0.9.",
}


def absent(metric: str) -> InputError:
    return InputError(_HOW_TO_GET.get(metric, f"No finished run has a value of {metric}."))


def _table_of(results: Results, reference: str | None, target: str | None) -> tuple[pd.DataFrame, Arrivals | None]:
    if not len(results):
        raise InputError("There are no finished runs yet.")
    table, found = results.table(programs=False), arrivals(results, target) if target else None
    if reference and choose("reference", reference, ("best", "stored")) == "best":
        if not results.array_names("grids"):
            raise InputError("A reference needs runs with a grid of elites; leave it out.")
        if found and found.metric == "reliability":
            raise InputError(
                "Curves of reliability are against the stored reference; with --reference best, "
                "set the target on qd_score, coverage or best."
            )
        tasks = np.array([task_id(description, SCORING_SETTINGS) for description in results.descriptions])
        table = table.assign(
            reliability=reliability_against_best(results), reference="best", task_id=tasks[results.column("condition")]
        )
    if found:
        table[TO_TARGET] = found.evaluations
    return table, found


class RunTable:
    """A row for each run, with the metrics that `reference` and `target` ask for, and what is known of each condition.

    `members`, `settings` and `tasks` map each condition's label to its rows, its stated settings and its task.
    `declared` holds the metrics' declarations.
    """

    def __init__(self, data: Data, reference: str | None = None, target: str | None = None) -> None:
        self.results: Results | None = None
        self.arrivals: Arrivals | None = None
        if not isinstance(data, pd.DataFrame):
            self.results = as_results(data)
            self.frame, self.arrivals = _table_of(self.results, reference, target)
        elif reference or target:
            raise InputError("A reference or a target needs the results themselves, not their table of runs.")
        else:
            self.frame = columns.checked(data)
        if TO_TARGET in self.frame:
            needed = self.values(TO_TARGET)
            self.frame[REACHED] = pd.arrays.BooleanArray(np.isfinite(needed), np.isnan(needed))
        self.failed = columns.failed_runs(self.frame)
        self.declared = of_columns(self.results.metrics if self.results else declared_by(()))
        self.settings = columns.stated_settings(self.frame, [*self.declared, *self._stored_columns()])
        rows = self.frame.groupby("condition", sort=False).indices
        self.members: dict[str, Array] = {label: np.asarray(rows[label]) for label in self.settings}
        self.tasks, self.presumed = columns.tasks_of(self.frame, self.settings)
        self._setting_names = {name for settings in self.settings.values() for name in settings}

    def _stored_columns(self) -> list[str]:
        return [name for name in self.results.stored.runs if name not in KEYS] if self.results else []

    def values(self, metric: str) -> Array:
        return self.frame[metric].to_numpy(float, na_value=np.nan)

    def samples(self, metric: str) -> dict[str, Array]:
        """Each condition's values, with NaN for a run that failed or has none."""
        values = np.where(self.failed, np.nan, self.values(metric))
        return {label: values[own] for label, own in self.members.items()}

    def failures(self, label: str) -> int:
        return int(self.failed[self.members[label]].sum())

    def lacks(self, label: str, metric: str) -> bool:
        """Whether the condition has finished runs, and none of them has a value of the metric."""
        own = self.members[label]
        finished = self.frame[metric].iloc[own[~self.failed[own]]]
        return len(finished) > 0 and not finished.notna().any()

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

    def resolve(self, metric: str | None) -> str:
        """The column meant by a metric's name. Without one: the first main metric that the most conditions have."""
        if metric is None:
            return self._main_metric()
        name = metric if metric in self.frame else metric.strip().lower().replace("-", "_")
        if self.results and name not in self.metrics() and self.results.column_of(name) in self._setting_names:
            raise InputError(f"{name} is a setting, not a metric; choose from {', '.join(self.metrics())}.")
        if self._has_numbers(name):
            return name
        if name == TO_TARGET or not self.metrics() or (name in self.frame and name in self.declared):
            raise absent(name)
        if name in self.frame:
            raise InputError(f"The column {name} holds no numbers, or text among them, so it cannot be a metric.")
        raise unknown("metric", metric, self.metrics())

    def direction(self, labels: list[str], metric: str, better: str | None = None) -> int:
        """Which way is better among these conditions. Across tasks and for apparent values, neither is."""
        asked = better is not None and choose("direction", better, ("higher", "lower"))
        if len({self.tasks[label] for label in labels}) > 1 or any(self.is_apparent(each, metric) for each in labels):
            return NEITHER
        if asked:
            return HIGHER if asked == "higher" else LOWER
        stated = {self.settings[label].get("minimize") for label in labels} - {None}
        return self.declared[metric].better(bool(stated.pop()) if len(stated) == 1 else None)
