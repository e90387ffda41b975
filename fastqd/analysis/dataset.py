"""All that an analysis is given: results files, and other tools' tables of runs and of curves."""

import copy
import dataclasses
from collections.abc import Hashable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fastqd.analysis import columns, foreign
from fastqd.analysis.methods import Design
from fastqd.analysis.table_files import SUFFIXES, read_table
from fastqd.api.sweeping import load
from fastqd.core.errors import InputError
from fastqd.core.metrics import SHARE, declared_by
from fastqd.core.notes import counted, note, note_once
from fastqd.core.records import Array, Description
from fastqd.core.spreadsheets import column_key
from fastqd.results.results import Results, ResultsOrFile
from fastqd.results.where import matching
from fastqd.store.contents import KEYS
from fastqd.store.labels import UNFINISHED, task_labels
from fastqd.store.snapshots import sources_now
from fastqd.store.tasks import task_id, task_settings
from fastqd.store.union import Union

Source = ResultsOrFile | pd.DataFrame
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")


def _opened(source: Any, functions: dict[str, Any]) -> tuple[str, Results | pd.DataFrame]:
    """A source's name, and what it holds."""
    if isinstance(source, Results):
        return source.path.name if source.path else "", source
    if isinstance(source, pd.DataFrame):
        return "", source
    if not isinstance(source, str | PathLike):
        raise InputError(f"This needs results, a table or the path of a file, not a {type(source).__name__}.")
    path = Path(source).expanduser()
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path.name} is a workbook; save its sheet as a CSV file.")
    return path.name, read_table(path) if path.suffix.lower() in SUFFIXES else load(path, **functions)


def _joined(files: list[Results]) -> Results:
    """The selected runs of all these, under labels that tell all their conditions apart."""
    if len(files) == 1:
        return files[0]
    sources = (sources_now(each.stored, each.path) if each.path else each.stored.sources for each in files)
    joined = Results(Union([source for some in sources for source in some]))
    joined.rows = np.unique(np.concatenate([joined.stored.find(each.stored, each.rows) for each in files]))
    return joined


def conditions_of(results: Results) -> tuple[dict[str, dict[str, Any]], dict[str, frozenset[str]]]:
    """The settings and the task of every condition of the file, selected or not, by label."""
    settings = {
        label: {results.column_of(key): value for key, value in own.items()}
        for label, own in zip(results.labels, results.settings, strict=True)
    }
    tasks = (frozenset([task_id(description)]) for description in results.descriptions)
    return settings, dict(zip(results.labels, tasks, strict=True))


@dataclasses.dataclass
class _Candidates:
    """Runs as `--where` sees them. Another tool's run is here once for each of our tasks that it could belong to."""

    labels: list[str]
    settings: list[dict[str, Any]]
    descriptions: list[Description]
    runs: dict[str, Array]
    results: Results | None

    def __len__(self) -> int:
        return len(self.runs["condition"])

    def column(self, name: str) -> Array:
        return self.runs[name]

    def column_of(self, setting: str) -> str:
        return self.results.column_of(setting) if self.results else setting


class Dataset:
    """Runs from any number of sources.

    `results` has those of all results files, and `table` a row for each run of other tools; either may be None.
    `curves` has those tools' curves, which run along the column `step`. `settings` holds what each of their conditions
    states, whether it is selected or not.
    """

    def __init__(self, sources: Source | Sequence[Source], **functions: Any) -> None:
        opened = [_opened(each, functions) for each in (sources if isinstance(sources, list | tuple) else [sources])]
        if not opened:
            raise InputError("Give at least one results file or table.")
        self.names = list(dict.fromkeys(name for name, _ in opened if name))
        self.files = [each for _, each in opened if isinstance(each, Results)]
        self.results = _joined(self.files) if self.files else None
        self.metrics = self.results.metrics if self.results is not None else declared_by(())
        self.table: pd.DataFrame | None = None
        self.curves: pd.DataFrame | None = None
        self.step, self.task_keys = "", set(columns.TASK_KEYS)
        self.settings: dict[str, dict[str, Any]] = {}
        self._naming: set[str] = set()  # the tables' own words for the column condition, which `where` takes too
        self._names: dict[Hashable, str] = {}  # by label, what that column holds
        if tables := [(name, each) for name, each in opened if isinstance(each, pd.DataFrame)]:
            self._add(tables)

    def _add(self, tables: list[tuple[str, pd.DataFrame]]) -> None:
        our_settings, taken = self._make_room()
        ours = [*self.results.stored.runs, *self.results.array_names("curves")] if self.results is not None else []
        spellings, pieces = foreign.Spellings([*our_settings, *ours]), []
        for name, given in tables:
            try:
                table = spellings.applied(given)
                self._check_shares(table)
                is_curve = foreign.step_of(table, self.task_keys) is not None
            except InputError as error:
                raise InputError(f"{name}: {error}" if name else str(error)) from None
            names = table["condition"]
            if "condition_id" not in table:  # another tool's gaussian is not pooled with ours
                table["condition"] = table["condition"].mask(table["condition"].isin(taken), lambda x: x + " (theirs)")
            pieces.append(table.assign(_is_curve=is_curve, _name=names))
            self._naming |= {key for key in map(column_key, given) if key in foreign.NAMING[1:] and key not in table}
        rows = pd.concat(pieces, ignore_index=True)
        of_curves = rows.pop("_is_curve").to_numpy(bool)
        names = rows.pop("_name")
        rows = foreign.labelled(rows, self.task_keys, of_curves)
        self._names = names.groupby(rows["condition"]).first().to_dict()
        if of_curves.any():
            rows = self._take_curves(rows, of_curves)
        self.table = columns.plain(rows)
        if "condition_id" not in self.table:
            foreign.note_pooling(self.table)
        columns.check_runs(self.table)
        self.settings = columns.stated_settings(self.table, [*self.metrics, *set(ours) - set(KEYS)], our_settings)
        if "condition_id" in self.table and "task_id" not in self.table and not self.task_keys & set(self.table):
            note("This table does not say what each condition's task is, so all are taken to share one.")

    def _take_curves(self, rows: pd.DataFrame, of_curves: Array) -> pd.DataFrame:
        """Keep the curves, and return a row for each run. A condition that has only curves gets their last values."""
        has_no_curve = of_curves & columns.failed_runs(rows) & rows.filter(foreign.STEPS).isna().all(axis=1).to_numpy()
        curves, runs = (rows[mask].dropna(axis=1, how="all") for mask in (of_curves & ~has_no_curve, ~of_curves))
        self.curves, self.step = foreign.checked_curves(columns.plain(curves))
        listed = rows.loc[~of_curves, "condition"]
        finals = foreign.final_runs(self.curves[~self.curves["condition"].isin(listed)], self.step)
        failures = rows[has_no_curve & ~rows["condition"].isin(listed)].dropna(axis=1, how="all")
        return pd.concat([each for each in (runs, finals, failures) if len(each)])

    def _make_room(self) -> tuple[list[str], set[str]]:
        """Give our labels a method, which they lack if all share one. Return our settings' columns, and our names."""
        if self.results is None:
            return [], set()
        settings, tasks = conditions_of(self.results)
        methods, self.results = Design(settings, tasks).methods, copy.copy(self.results)
        self.results.labels = [
            label if method.split(", ")[0] in label.split(", ") else f"{method}, {label}"
            for label, method in methods.items()
        ]
        self.task_keys |= {
            self.results.column_of(key) for each in self.results.descriptions for key in task_settings(each)
        }
        keys = list(dict.fromkeys(key for own in settings.values() for key in own))
        return keys, {*self.results.labels, *methods.values()}

    def _check_shares(self, table: pd.DataFrame) -> None:
        for name in table.select_dtypes("number").columns if self.results is not None else ():
            if self.metrics[name].unit == SHARE and table[name].max() > 1:
                raise InputError(
                    f"The column {name} holds {table[name].max():g}, but ours is a share from 0 to 1; "
                    "if it is in percent, divide it by 100."
                )

    def _candidates(self, table: pd.DataFrame) -> tuple[_Candidates, Array]:
        """The runs for `matching`, and for each its row among our runs followed by those of the table."""
        results, offset = self.results, len(self.results or ())
        found = _Candidates([], [], [], {}, results)
        conditions, seeds, rows = [], [], [np.arange(offset)]
        tasks: list[tuple[Description, dict[str, Any]]] = []
        if results is not None:
            found = _Candidates([*results.labels], [*results.settings], [*results.descriptions], {}, results)
            conditions, seeds = [results.column("condition")], [results.column("seed")]
            for each, own in zip(results.descriptions, results.settings, strict=True):
                tasks.append((each, {key: own[key] for key in task_settings(each)}))
            tasks = list({task_id(each): (each, own) for each, own in tasks}.values())
        headings = task_labels([each for each, _ in tasks])
        fits = [columns.answers(own, self.task_keys, headings[task_id(each)]) for each, own in tasks]
        their_seeds = pd.to_numeric(table.get("seed", pd.Series(np.nan, table.index)), errors="coerce").to_numpy(float)
        for label, own_rows in table.groupby("condition", sort=False).indices.items():
            stated = self.settings[str(label)]
            wanted = columns.statements(stated, self.task_keys)
            fitting = [task for task, answers in zip(tasks, fits, strict=True) if wanted <= answers]
            for description, of_task in fitting or [(Description("", "", 0, "", {}), {})]:
                conditions.append(np.full(len(own_rows), len(found.labels)))
                seeds.append(their_seeds[own_rows])
                rows.append(offset + np.asarray(own_rows))
                found.labels.append(str(label))
                found.settings.append(dict.fromkeys(self._naming, self._names[label]) | stated | of_task)
                found.descriptions.append(dataclasses.replace(description, id="", name=""))
        found.runs = {"condition": np.concatenate(conditions), "seed": np.concatenate(seeds)}
        return found, np.concatenate(rows)

    def where(self, *tests: str) -> Dataset:
        """The runs that pass every test of `Results.where`."""
        some = copy.copy(self)
        if self.table is None:
            assert self.results is not None
            some.results = self.results.where(*tests)
        elif tests:
            candidates, rows = self._candidates(self.table)
            ours = len(self.results or ())
            chosen = np.isin(np.arange(ours + len(self.table)), rows[matching(candidates, tests, {})])
            some.table = self.table[chosen[ours:]].reset_index(drop=True) if chosen[ours:].any() else None
            some.results = self.results and self.results.having(chosen[:ours])
            if some.table is None:
                note("The selection leaves out every run of the tables.")
        return some

    def only(self, labels: Sequence[str]) -> Dataset:
        """The runs of these conditions."""
        some = copy.copy(self)
        if self.results:
            some.results = self.results.having(np.isin(self.results.labels, labels)[self.results.column("condition")])
        if self.table is not None:
            table = self.table[self.table["condition"].isin(labels)].reset_index(drop=True)
            some.table = table if len(table) else None
        return some


Data = Source | Sequence[Source] | Dataset


def gathered(data: Data) -> Dataset:
    return data if isinstance(data, Dataset) else Dataset(data)


def only_finished(data: Data) -> Dataset:
    """For tests and ranks, which an unfinished run would mislead."""
    data, count = copy.copy(gathered(data)), 0
    if data.results is not None:
        finished = data.results.finished()
        data.results, count = finished, len(data.results) - len(finished)
    if data.table is not None and {"condition_id", UNFINISHED} <= set(data.table):  # an export
        table = data.table[data.table[UNFINISHED].isna()].reset_index(drop=True)
        count += len(data.table) - len(table)
        data.table = table if len(table) else None
    if count:
        note_once(f"Leaving out {counted(count, 'unfinished run')}.")
    return data
