"""Reading a table of runs, which may be fastqd's, a user's or a mix: its settings, failures, tasks and budgets."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from fastqd.core.errors import InputError
from fastqd.core.metrics import FINAL
from fastqd.core.records import Array
from fastqd.store.tasks import STANDARD_TASK_SETTINGS

KEYS = ("condition", "condition_id", "task_id", "seed")
_KNOWN_SETTINGS = {"task", "minimize", "evaluations", "population", "generations"}.union(
    *STANDARD_TASK_SETTINGS.values()
)


def _typed(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Joining tables can leave numbers and truth values as objects. A standard metric must be one of the two."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    if pd.api.types.infer_dtype(column) == "boolean":
        return column.astype("boolean")
    if column.name not in FINAL:
        return column.infer_objects()
    numbers = pd.to_numeric(column, errors="coerce")
    if len(words := column[numbers.isna() & column.notna()]):
        raise InputError(f"The column {column.name} holds {words.iloc[0]!r}, which is not a number.")
    return numbers


def checked(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table with plain labels and types. One whose rows cannot be told apart is refused."""
    if "condition" not in table or table.empty:
        raise InputError("A table of runs needs rows, and a column condition that says whose they are.")
    if table.columns.has_duplicates:
        raise InputError(f"This table has two columns named {table.columns[table.columns.duplicated()][0]}.")
    if unlabelled := table["condition"].isna().sum():
        raise InputError(f"The column condition is empty in {unlabelled:,} of the table's rows; give each row a label.")
    table = pd.DataFrame({str(name): _typed(column) for name, column in table.reset_index(drop=True).items()})
    table["condition"] = table["condition"].astype(str)
    if "condition_id" in table and (table.groupby("condition")["condition_id"].nunique() > 1).any():
        raise InputError(
            "Different conditions share a label in this table; sweep them together or give each a name. "
            "To pool them on purpose, drop the columns condition_id and seed."
        )
    if "seed" in table and table.dropna(subset="seed").duplicated(["condition", "seed"]).any():
        raise InputError("This table has a seed twice for one condition; drop the repeated runs.")
    return table


def failed_runs(table: pd.DataFrame) -> Array:
    """A flag for each row: whether it has text under `error`, or true under `failed`."""
    failed = np.zeros(len(table), bool)
    if "error" in table and not pd.api.types.is_numeric_dtype(table["error"]):
        failed |= (table["error"].notna() & (table["error"] != "")).to_numpy(bool, na_value=False)
    if "failed" in table and pd.api.types.is_numeric_dtype(table["failed"]):
        failed |= table["failed"].to_numpy(float, na_value=np.nan) > 0
    return failed


def stated_settings(table: pd.DataFrame, metrics: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each condition's settings, without those that it leaves empty.

    A setting has one value for each condition, and has a known name or comes before all of the `metrics`.
    """
    columns = list(table.columns)
    first_metric = min(
        (columns.index(name) for name in metrics if name in columns), default=len(columns) if "task_id" in table else 0
    )
    names = [
        name
        for place, name in enumerate(columns)
        if name not in KEYS and (place < first_metric or name in _KNOWN_SETTINGS)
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


def tasks_of(table: pd.DataFrame, settings: dict[str, dict[str, Any]]) -> tuple[dict[str, Hashable], list[str]]:
    """Each condition's task, and the conditions that are only presumed to share one that has an id.

    A condition without a `task_id` joins the one task that agrees with all that it states, if there is just one.
    """
    tasks: dict[str, Hashable] = {}
    if "task_id" in table:
        ids = table.groupby("condition", sort=False)["task_id"].unique()
        tasks = {str(label): known for label, own in ids.items() if (known := frozenset(own[pd.notna(own)]))}
    keys = ("task", *next((names for names in STANDARD_TASK_SETTINGS.values() if names[0] in table), ("dimension",)))
    stated = {label: {(key, own[key]) for key in keys if key in own} for label, own in settings.items()}
    identified, presumed = set(tasks.values()), []
    known_tasks = {task: stated[label] for label, task in tasks.items()}
    for label in sorted((label for label in settings if label not in tasks), key=lambda label: -len(stated[label])):
        fitting = [task for task, values in known_tasks.items() if stated[label] <= values]
        tasks[label] = fitting[0] if len(fitting) == 1 else label
        if not fitting:
            known_tasks[label] = stated[label]
        if tasks[label] in identified:
            presumed.append(label)
    return {label: tasks[label] for label in settings}, presumed
