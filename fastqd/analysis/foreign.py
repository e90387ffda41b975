"""Tables of runs and of curves, from CSV files or DataFrames, brought into the shape of fastqd's own."""

import itertools
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from fastqd.analysis import columns
from fastqd.analysis.methods import part_of
from fastqd.analysis.spellings import spelled_alike
from fastqd.core.errors import InputError
from fastqd.core.metrics import APPARENT, FINAL, declared_by
from fastqd.core.notes import note
from fastqd.core.records import Array
from fastqd.core.spreadsheets import column_key
from fastqd.store.tasks import NAMES_OF_TASKS
from fastqd.sweeps.engines import ENGINES

STEPS = ("evaluations", "generation", "iteration")  # what a curve may run along
NAMING = ("condition", "method", "algorithm", "variation")  # the first of these in a table says whose a row is
TEXT = (*NAMING, "condition_id", "task_id", *NAMES_OF_TASKS, "champion")
_METRICS = declared_by(())
_SETTINGS = {key for engine in ENGINES.values() for key in engine.declared()} - {"score"}
_PLAINLY_OF_TASKS = (*NAMES_OF_TASKS, "dimension")
_KNOWN = (*TEXT, *STEPS, *columns.KNOWN_SETTINGS, *_SETTINGS, *_METRICS, "seed", "error", "failed", APPARENT)


class Spellings(dict[str, str]):
    """The one spelling of each column in all tables: fastqd's own, or else the first that was seen."""

    def __init__(self, ours: Iterable[str]) -> None:
        super().__init__({column_key(name): name for name in (*ours, *_KNOWN)})

    def applied(self, table: pd.DataFrame) -> pd.DataFrame:
        names = list(map(str, table.columns))
        for place, name in enumerate(names):
            if (spelling := self.setdefault(column_key(name), name)) not in names:
                names[place] = spelling
        table = table.set_axis(names, axis=1)
        naming = next((name for name in NAMING if name in table), "condition")
        return columns.plain(table.rename(columns={naming: "condition"}))


def _leading(table: pd.DataFrame) -> list[str]:
    """The columns before the first standard metric, or else the seed. Later, steps or sigma may well be a result."""
    ends = _METRICS.keys() & set(table.columns) or {"seed"} & set(table.columns)
    return list(itertools.takewhile(lambda name: name not in ends, table.columns)) if ends else []


def step_of(table: pd.DataFrame, task_keys: Collection[str]) -> str | None:
    """The column along which this table's curves run, or None if it has one row for each run."""
    keys = [name for name in table if name in ("condition", "task_id", "seed") or name in _PLAINLY_OF_TASKS]
    keys += [name for name in _leading(table) if name in task_keys and name not in keys]
    step = next((name for name in STEPS if name in table), None)
    if step is None or table.groupby(keys, dropna=False)[step].nunique().mean() < 1.5:
        return None
    if "seed" in table and table["seed"].notna().all():
        return step
    if "task_id" in table:
        return None
    raise InputError(
        f"The column {step} varies within a condition, so these rows may be curves; give each row a seed, "
        "which says what run it belongs to."
    )


def _split(labels: pd.Series[str], values: pd.DataFrame, rows: pd.Series[bool]) -> pd.Series[str]:
    """The labels, with these values added to those of some rows."""
    texts = labels.to_numpy(object, copy=True)
    for (label, *own), group in values[rows].groupby([labels[rows], *values.columns], dropna=False):
        parts = [part_of(key, value) for key, value in zip(values.columns, own, strict=True) if not pd.isna(value)]
        texts[group.index] = ", ".join([str(label), *parts])
    return pd.Series(texts, dtype=str)


def labelled(table: pd.DataFrame, task_keys: Collection[str], of_curves: Array) -> pd.DataFrame:
    """A name that was run on several tasks or with several settings becomes a condition for each, as "theirs, sphere".

    `of_curves` flags the rows in which `evaluations` is a checkpoint, and not a budget.
    """
    if "task_id" in table and "seed" not in table:  # fastqd's own conditions, pooled on purpose
        return table
    before_metrics = _leading(table)
    leading = [name for name in before_metrics if 2 * table[name].nunique() <= table[name].count()]  # not results
    of_tasks = [name for name in table.columns if name in _PLAINLY_OF_TASKS or (name in task_keys and name in leading)]
    settings = [name for name in table.columns if name in of_tasks or (name in _SETTINGS and name in before_metrics)]
    table = spelled_alike(table, settings, [*of_tasks, *(name for name in STEPS if name in table)])
    labels = table["condition"]
    for name in (name for name in leading if name in _SETTINGS and name not in of_tasks):
        values = table[name].mask(of_curves & (name in STEPS))
        labels = _split(labels, values.to_frame(), values.groupby(labels).transform("nunique") > 1)
    if keys := [name for name in of_tasks if table[name].nunique() > 1] or ["task_id"] * ("task_id" in table):
        labels = _split(labels, table[keys], table[keys].groupby(labels).transform("nunique").gt(1).any(axis=1))
    return table.assign(condition=labels)


def note_pooling(runs: pd.DataFrame) -> None:
    """Name each column of unknown meaning that seems to sort a condition's runs into groups, as env or lr would."""
    leading, mixed = _leading(runs), []
    for name, column in runs.drop(columns=list(_KNOWN), errors="ignore").items():
        is_planned = column.value_counts().nunique() == 1 and not pd.api.types.is_bool_dtype(column)
        if name in leading or is_planned or pd.api.types.is_string_dtype(column):
            counts = column.groupby(runs["condition"]).agg(["nunique", "count"])
            mixed += [str(name)] * bool(counts["nunique"].between(2, counts["count"] / 2).any())
    if mixed:
        names = " and ".join(mixed)
        note(f"Rows that differ in {names} count as runs of one condition; if they are not, {columns.TELL_APART}.")


def final_runs(curves: pd.DataFrame, step: str) -> pd.DataFrame:
    """The last value of each of these curves, which are in order. The furthest that a condition got is its budget."""
    runs = curves.groupby(["condition", "seed"], sort=False, as_index=False).last()
    ends = runs.groupby("condition", sort=False)[step].agg(["min", "max"])
    for label, first, last in ends[ends["min"] < 0.9 * ends["max"]].itertuples():
        note(f"The curves of {label} end between {step} {first:,.0f} and {last:,.0f}; each counts with its last value.")
    if step == "evaluations":
        runs[step] = runs.groupby("condition")[step].transform("max")
    if APPARENT in runs:
        noisy = runs[APPARENT].eq(1).fillna(False)
        for name in [name for name in runs if name in FINAL and noisy.any()]:
            runs[f"{APPARENT}_{name}"], runs[name] = runs[name].where(noisy), runs[name].mask(noisy)
    return runs.drop(columns=[APPARENT, "checkpoint", *STEPS[1:]], errors="ignore")


def checked_curves(curves: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The curves with each run's rows in order, and the column that they run along."""
    step = next((name for name in STEPS if name in curves and curves[name].notna().all()), None)
    if step is None or not pd.api.types.is_numeric_dtype(curves[step]):
        raise InputError(f"Every row of the curves needs a number in the same column: one of {', '.join(STEPS)}.")
    if len(twice := curves[curves.duplicated(["condition", "seed", step])]):
        label, seed, place = twice[["condition", "seed", step]].iloc[0]
        raise InputError(f"Seed {seed} of {label} has two rows at {step} {place}; drop one, or {columns.TELL_APART}.")
    run = curves.groupby(["condition", "seed"], sort=False).ngroup()
    return curves.iloc[np.lexsort((curves[step].to_numpy(float), run))].reset_index(drop=True), step
