"""Reading a table of runs, which may be fastqd's, a user's or a mix: its settings, failures, tasks and budgets."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fastqd.core.errors import InputError
from fastqd.core.metrics import FINAL
from fastqd.core.parsing import keyword
from fastqd.core.records import Array
from fastqd.store.tasks import STANDARD_TASK_SETTINGS

KEYS = ("condition", "condition_id", "task_id", "seed")
TASK_KEYS = frozenset({"task"}.union(*STANDARD_TASK_SETTINGS.values()))
KNOWN_SETTINGS = TASK_KEYS | {"minimize", "evaluations", "population", "generations"}
TELL_APART = "tell them apart by the columns condition, task, seed or evaluations"
_FLAGS = ("minimize", "failed")


def _typed(column: pd.Series[Any]) -> pd.Series[Any]:
    """Joining tables can leave numbers and truth values as objects. A standard metric must be one of the two."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.astype("boolean")
    if column.name not in FINAL and column.name not in _FLAGS:
        return column.infer_objects()
    numbers = pd.to_numeric(column, errors="coerce")
    if len(words := column[numbers.isna() & column.notna()]):
        kind = "neither true nor false" if column.name in _FLAGS else "not a number"
        raise InputError(f"The column {column.name} holds {words.iloc[0]!r}, which is {kind}.")
    return numbers


def plain(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table with plain labels and types."""
    if "condition" not in table or table.empty:
        raise InputError("A table of runs needs rows, and a column condition that says whose they are.")
    if table.columns.has_duplicates:
        raise InputError(f"This table has two columns named {table.columns[table.columns.duplicated()][0]}.")
    if unlabelled := table["condition"].isna().sum():
        raise InputError(f"The column condition is empty in {unlabelled:,} of the table's rows; give each row a label.")
    table = pd.DataFrame({str(name): _typed(column) for name, column in table.reset_index(drop=True).items()})
    table["condition"] = table["condition"].astype(str)
    return table


def check_runs(table: pd.DataFrame) -> None:
    """Refuse a table whose runs cannot be told apart."""
    if "condition_id" in table and (table.groupby("condition")["condition_id"].nunique() > 1).any():
        raise InputError(
            "Different conditions share a label in this table; sweep them together or give each a name. "
            "To pool them on purpose, drop the columns condition_id and seed."
        )
    if "seed" in table and len(twice := table[table.duplicated(["condition", "seed"]) & table["seed"].notna()]):
        raise InputError(
            f"This table has a seed twice for one condition: {twice['seed'].iloc[0]} of {twice['condition'].iloc[0]}; "
            f"drop the repeated runs, or {TELL_APART}."
        )


def failed_runs(table: pd.DataFrame) -> Array:
    """A flag for each row: whether it has text or true under `error`, or true under `failed`."""
    failed = np.zeros(len(table), bool)
    if "error" in table:  # a number there is a result
        cells = table["error"].astype(object)
        failed |= np.array([isinstance(cell, str | bool | np.bool_) and bool(cell) for cell in cells], bool)
    if "failed" in table and pd.api.types.is_numeric_dtype(table["failed"]):
        failed |= table["failed"].to_numpy(float, na_value=0) != 0
    return failed


def stated_settings(
    table: pd.DataFrame, metrics: Iterable[str], known: Collection[str] = ()
) -> dict[str, dict[str, Any]]:
    """Each condition's settings, without those that it leaves empty.

    A setting has one value for each condition, and has a standard or `known` name or comes before all `metrics`.
    """
    columns = list(table.columns)
    first_metric = min(
        (columns.index(name) for name in metrics if name in columns), default=len(columns) if "task_id" in table else 0
    )
    names = [
        name
        for place, name in enumerate(columns)
        if name not in KEYS and (place < first_metric or name in KNOWN_SETTINGS or name in known)
    ]
    groups = table.groupby("condition", sort=False)[[name for name in names if name != "error"]]
    steady = groups.first().loc[:, (groups.nunique() <= 1).all()]
    return {
        str(label): {str(key): value for key, value in row.items() if not pd.isna(value)}
        for label, row in steady.to_dict("index").items()
    }


def budget_of(settings: dict[str, Any]) -> float | None:
    """The evaluations that a condition allows each run, if its settings say."""
    numbers = {key: value for key, value in settings.items() if isinstance(value, int | float)}
    if "evaluations" not in numbers and {"population", "generations"} <= numbers.keys():
        return numbers["population"] * (numbers["generations"] + 1)
    return numbers.get("evaluations")


def statements(settings: Mapping[str, Any], keys: Collection[str]) -> set[tuple[str, str]]:
    """What these settings say of a task, in a form that ignores letter case and the type of a number."""
    return {(key, keyword(value).removesuffix(".0")) for key, value in settings.items() if key in keys}


def answers(settings: Mapping[str, Any], keys: Collection[str], heading: str = "") -> set[tuple[str, str]]:
    """The statements that fit a task. Under `task`, a table may give its heading, its problem or its trail."""
    names = [heading, *(settings.get(own[0]) for own in STANDARD_TASK_SETTINGS.values())]
    return statements(settings, keys) | {("task", keyword(name)) for name in names if name}


def tasks_of(
    table: pd.DataFrame, settings: dict[str, dict[str, Any]], keys: Collection[str], headings: Mapping[str, str]
) -> tuple[dict[str, Hashable], list[str]]:
    """Each condition's task, and the conditions that are only presumed to share one that has an id.

    A condition without a `task_id` joins the one task that agrees with all that it states, if there is just one.
    `keys` are the settings that make up a task, and `headings` has the words for some conditions' tasks.
    """
    tasks: dict[str, Hashable] = {}
    if "task_id" in table:
        ids = table.groupby("condition", sort=False)["task_id"].unique()
        tasks = {str(label): known for label, own in ids.items() if (known := frozenset(own[pd.notna(own)]))}
    stated = {label: statements(own, keys) for label, own in settings.items()}
    identified, presumed = set(tasks.values()), []
    known_tasks = {task: answers(settings[label], keys, headings.get(label, "")) for label, task in tasks.items()}
    for label in sorted((label for label in settings if label not in tasks), key=lambda label: -len(stated[label])):
        fitting = [task for task, values in known_tasks.items() if stated[label] <= values]
        tasks[label] = fitting[0] if len(fitting) == 1 else label
        if not fitting:
            known_tasks[label] = answers(settings[label], keys)
        if tasks[label] in identified:
            presumed.append(label)
    return {label: tasks[label] for label in settings}, presumed
