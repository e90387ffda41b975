"""Tables of runs and of curves, from CSV files or DataFrames, brought into the shape of fastqd's own."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastqd.analysis import columns
from fastqd.analysis.methods import part_of
from fastqd.analysis.spellings import spelled_alike
from fastqd.core.errors import InputError
from fastqd.core.metrics import APPARENT, FINAL, declared_by
from fastqd.core.notes import note
from fastqd.core.records import Array
from fastqd.core.spreadsheets import NUMERAL, TOTAL, Sheet, column_key, read_sheet
from fastqd.sweeps.engines import ENGINES

SUFFIXES = (".csv", ".tsv", ".txt")
STEPS = ("evaluations", "generation", "iteration")  # what a curve may run along
_NAMING = ("condition", "method", "algorithm", "variation")  # the first of these in a table says whose a row is
_TEXT = (*_NAMING, "condition_id", "task_id", "task", "problem", "trail", "champion")
_METRICS = declared_by(())
_SETTINGS = {key for engine in ENGINES.values() for key in engine.declared()} - {"score"}
_PLAINLY_OF_TASKS = ("task", "problem", "trail", "dimension")
_KNOWN = (*_TEXT, *STEPS, *columns.KNOWN_SETTINGS, *_SETTINGS, *_METRICS, "seed", "error", "failed", APPARENT)
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_TRUTH = {"true": True, "false": False, "yes": True, "no": False}


def _column(sheet: Sheet, column: int) -> Any:
    """Numbers, truth values or text. The columns that must hold numbers name any cell that does not."""
    key, cells = column_key(sheet.header[column]), [row[column] for row in sheet.rows]
    filled = set(map(str.lower, set(cells))) - _MISSING
    if key not in _TEXT:
        if filled and filled <= _TRUTH.keys():
            return pd.array([_TRUTH.get(cell.lower()) for cell in cells], "boolean")
        if key in FINAL or key in STEPS or all(map(NUMERAL.fullmatch, filled)):
            numbers = [np.nan if cell.lower() in _MISSING else sheet.number(i, column) for i, cell in enumerate(cells)]
            whole = (key == "seed" or key in STEPS) and all(x.is_integer() and abs(x) < 2**53 for x in numbers)
            return np.array(numbers, int if whole else float)
    if key not in _TEXT:
        cells = ["" if cell.lower() in _MISSING else cell for cell in cells]
    return [re.sub(r"^'(?=\s*[=+@-])", "", cell) or None for cell in cells]  # the guard against formulas in an export


def _refuse_totals(sheet: Sheet) -> None:
    """A row that sums up others would count as a run. Its name gives it away, or its lack of a seed in any language."""
    keys = list(map(column_key, sheet.header))
    if "condition_id" in keys and all(row[keys.index("condition_id")] for row in sheet.rows):
        return
    sheet.refuse_totals(column for column, key in enumerate(keys) if column == 0 or key in (*_TEXT, "seed"))
    if "seed" not in keys:
        return
    naming = next((keys.index(name) for name in _NAMING if name in keys), None)
    labels = ["" if naming is None else row[naming] for row in sheet.rows]
    has_seed = [bool(NUMERAL.fullmatch(row[keys.index("seed")])) for row in sheet.rows]
    seeded = set(itertools.compress(labels, has_seed))
    for row, label in enumerate(labels):
        if not has_seed[row] and (label in seeded or (seeded and TOTAL.fullmatch(label))):
            raise InputError(
                f"{sheet.name}, line {sheet.lines[row]}, has no number as its seed, unlike others; "
                "give it one, or delete it if it sums up other rows."
            )


def _refuse_remarks(sheet: Sheet) -> None:
    """A heading between the rows, or a footnote, fills only the first cell, with text that no other row has there."""
    uses = Counter(row[0] for row in sheet.rows)
    for line, (first, *rest) in zip(sheet.lines, sheet.rows, strict=True):
        if rest and not any(rest) and uses[first] == 1 and not NUMERAL.fullmatch(first):
            raise InputError(f"{sheet.name}, line {line}, holds only {first[:40]!r}, so it is not a run; delete it.")


def _refuse_exit_codes(table: pd.DataFrame, name: str) -> None:
    """Numbers under `error` are results, but whole ones with zeros among them may as well mark failed runs."""
    for column, values in table.select_dtypes("number").items():
        known = values.dropna()
        if column_key(column) == "error" and (known % 1 == 0).all() and 0 < (known == 0).sum() < len(known):
            raise InputError(
                f"In {name}, the column {column} may mark failed runs or hold a result; "
                "rename it to failed if any number but 0 marks one, and otherwise to another word."
            )


def read_table(path: Path) -> pd.DataFrame:
    """A CSV file of runs or curves. If no column says whose its rows are, the file's name does."""
    sheet = read_sheet(path, "table")
    _refuse_totals(sheet)
    _refuse_remarks(sheet)
    table = pd.DataFrame({name: _column(sheet, column) for column, name in enumerate(sheet.header) if name})
    keys = set(map(column_key, table))
    if all(map(NUMERAL.fullmatch, keys)):
        raise InputError(f"The first line of {path.name} must name its columns, as in condition,seed,qd_score.")
    if table.empty:
        raise InputError(f"{path.name} has no rows under its header.")
    if table.select_dtypes(["number", "boolean"]).empty:
        names = ", ".join(table.columns)[:200]
        raise InputError(f"No column of {path.name} holds only numbers; is its first line ({names}) its only header?")
    _refuse_exit_codes(table, path.name)
    return table if keys.intersection(_NAMING) else table.assign(condition=path.stem)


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
        naming = next((name for name in _NAMING if name in table), "condition")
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
    leading = [name for name in _leading(table) if 2 * table[name].nunique() <= table[name].count()]  # not results
    of_tasks = [name for name in table.columns if name in _PLAINLY_OF_TASKS or (name in task_keys and name in leading)]
    settings = [name for name in table.columns if name in of_tasks or (name in _SETTINGS and name in _leading(table))]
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
