"""Starting points: solutions that the user gives, for a search to evaluate first."""

import contextlib
import functools
import json
import pkgutil
import re
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.columns import column_names
from fastqd.core.errors import InputError
from fastqd.core.records import Array, text_array
from fastqd.core.settings import Stored, path_of
from fastqd.core.spreadsheets import TOTAL, Sheet, column_key, read_sheet
from fastqd.qd.domain import Domain
from fastqd.qd.genes import Choice

MAX_STARTS = 1_000_000
_RESULTS_SUFFIXES = (".h5", ".hdf5")
_NAMING = (str, bool, np.bool_)  # even in an array, these are a choice's option and not its index


class Starts(Stored):
    """Solutions that fit a domain. Their identity is their values, whatever they were read from."""

    def __init__(self, name: str, solutions: Array) -> None:
        self.name, self.solutions = name, solutions

    @classmethod
    def parse(cls, name: str, text: str) -> Starts:
        return cls(name, np.array(json.loads(text), float))

    @functools.cached_property
    def identity(self) -> str:
        return json.dumps((self.solutions + 0.0).tolist())

    @property
    def asset(self) -> Array:
        return text_array(self.identity)


class Given(NamedTuple):
    """Starting points as they came. Without a `header` the columns are the genes, and a choice is its index."""

    name: str
    header: list[str] | None
    rows: Any
    place: Callable[[int], str] = "row {}".format
    sheet: Sheet | None = None

    def number(self, row: int, column: int) -> float:
        return self.sheet.number(row, column) if self.sheet else _as_number(self.rows[row][column])


def _as_number(value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError):
        return float(value)
    return np.nan


def _from_file(name: str | PathLike[str]) -> Given:
    path = path_of(str(name))
    if path.suffix.lower() in _RESULTS_SUFFIXES:
        # Loading may recompute elites with this engine, so it lies in a layer above, and is looked up by name.
        return _from_table(path.name, pkgutil.resolve_name("fastqd:load")(path).best_elites())
    sheet = read_sheet(path, "file of initial solutions")
    return Given(path.name, sheet.header, sheet.rows, lambda row: f"line {sheet.lines[row]}", sheet)


def _from_table(name: str, table: Any) -> Given:
    table = table.dropna(how="all")
    header = None if list(table.columns) == list(range(table.shape[1])) else list(map(str, table.columns))
    return Given(name, header, table.to_numpy(object), lambda row: f"row {table.index[row]}")


def _from_names(designs: Any) -> Given:
    """From a dict of genes or of columns, or a list of dicts."""
    import pandas as pd

    is_one = isinstance(designs, Mapping) and not any(map(np.ndim, designs.values()))
    try:
        return _from_table("table", pd.DataFrame([designs] if is_one else designs))
    except ValueError:
        raise InputError("The columns of initial_solutions must all be equally long.") from None


def read_starts(value: Any) -> Given | Starts | None:
    """From a CSV or results file, a table, dicts, an array, results, a run, its elites or one of them."""
    if value is None or isinstance(value, Given | Starts):
        return value
    if isinstance(value, str | PathLike):
        return None if str(value).strip().lower() == "none" else _from_file(value)
    if hasattr(value, "best_elites"):
        return _from_table("elites", value.best_elites())
    if hasattr(value, "columns"):
        return _from_table("table", value)
    if hasattr(value := getattr(value, "elites", value), "table"):
        return _from_table("elites", value.table())
    if hasattr(value, "keys"):
        return _from_names(dict(value))
    if not np.iterable(value := getattr(value, "solution", value)):
        raise InputError(f"initial_solutions takes an array, a table, a file or elites, not {value!r:.60}.")
    rows = [getattr(row, "solution", row) for row in value]
    if rows and all(hasattr(row, "keys") for row in rows):
        return _from_names(list(map(dict, rows)))
    is_one = bool(rows) and (isinstance(rows[0], str) or not np.iterable(rows[0]))
    return Given("array", None, [rows] if is_one else rows)


def _columns(given: Given, domain: Domain, dimension: int) -> list[int]:
    """Where each gene is."""
    if given.header is None:
        for row, cells in enumerate(given.rows):
            if (shape := np.array(cells, object).shape) != (dimension,):
                has = f"{shape[0]} genes, not {dimension}" if len(shape) == 1 else f"shape {shape}, not ({dimension},)"
                raise InputError(f"In initial_solutions, {given.place(row)} has {has}.")
        return list(range(dimension))
    names, keys = column_names(domain.column_facts, dimension, 0)["gene"], list(map(column_key, given.header))
    if f"gene_{dimension}" in keys:
        raise InputError(f"{given.name} has a column gene_{dimension}, but the problem has {dimension} genes.")
    places = []
    for gene, name in enumerate(names):
        choices = [name, *domain.gene_names[gene : gene + 1], f"gene_{gene}"]
        if (key := next((key for key in map(column_key, choices) if key in keys), None)) is None:
            is_headless = all(re.fullmatch(r"[-+\d.,eE]+", each) for each in given.header)
            has = "its first row holds numbers" if is_headless else f"it has {', '.join(given.header)[:200]}"
            raise InputError(f"{given.name} needs a header with a column {choices[-2]!r}; {has}.")
        if keys.count(key) > 1:
            raise InputError(f"{given.name} has {keys.count(key)} columns named {key!r}; keep one.")
        places.append(keys.index(key))
    if given.sheet and 0 not in places:
        for row, cells in enumerate(given.rows):
            if TOTAL.fullmatch(cells[0]):
                raise given.sheet.total_at(row, 0)
    return places


def _option_reader(kind: Choice, given: Given, column: int) -> Callable[[int], float]:
    """It finds the index of the option that a row names. That may give the index, unless options read as numbers."""
    by_text = {column_key(option): index for index, option in enumerate(kind.options)}
    numbers = [_as_number(option) for option in kind.options]  # a spreadsheet turns "08" into 8
    takes_indices = not np.isfinite(numbers).any()

    def read(row: int) -> float:
        if (text := column_key(given.rows[row][column])) in by_text:
            return by_text[text]
        with contextlib.suppress(InputError):
            number = given.number(row, column)
            if takes_indices:
                return number
            if np.isfinite(number) and numbers.count(number) == 1:
                return numbers.index(number)
        return np.nan

    return read


def _gene(given: Given, column: int, name: str, kind: Any, ends: tuple[float, float]) -> Array:
    rows = range(len(given.rows))
    if isinstance(kind, Choice):
        is_index = [given.header is None and not isinstance(given.rows[row][column], _NAMING) for row in rows]
        option = _option_reader(kind, given, column)
        read = [given.number(row, column) if is_index[row] else option(row) for row in rows]
        values, wanted = np.array(read, float), f"one of {', '.join(map(str, kind.options))[:200]}"
        wanted += f", as an index from 0 to {kind.high}" * any(is_index)
    else:
        values = np.array([given.number(row, column) for row in rows])
        wanted = f"a {'whole' if kind else 'finite'} number"
        wanted += f" from {ends[0]:.15g} to {ends[1]:.15g}" * bool(np.isfinite(ends[0]))
    fits = np.isfinite(values) & (values >= ends[0]) & (values <= ends[1]) & ((values == np.rint(values)) | (not kind))
    for row in np.flatnonzero(~fits)[:1].tolist():
        cell = str(given.rows[row][column])[:40] or "empty"
        raise InputError(
            f"In initial_solutions ({given.name}), {given.place(row)}, column {name!r}, is {cell}; it must be {wanted}."
        )
    return values


def fitted(given: Given | Starts, domain: Domain, dimension: int) -> Starts:
    """The starting points as solutions of this domain, or an error that names the first cell that does not fit."""
    if isinstance(given, Starts):
        given = Given(given.name, None, given.solutions)
    if not 1 <= (count := len(given.rows)) <= MAX_STARTS:
        raise InputError(f"initial_solutions takes from 1 to {MAX_STARTS:,} solutions; {given.name} has {count:,}.")
    domain, names = domain.of_dimension(dimension), domain.gene_names or [f"gene_{i}" for i in range(dimension)]
    kinds, ends = domain.kinds or (None,) * dimension, zip(domain.low.tolist(), domain.high.tolist(), strict=True)
    genes = zip(_columns(given, domain, dimension), names, kinds, ends, strict=True)
    return Starts(given.name, np.column_stack([_gene(given, *gene) for gene in genes]))
