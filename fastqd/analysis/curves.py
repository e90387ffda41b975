"""Each run's curves, whether a results file or a table holds them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fastqd.analysis import columns
from fastqd.analysis.dataset import Dataset
from fastqd.analysis.foreign import STEPS
from fastqd.core.errors import InputError
from fastqd.core.metrics import APPARENT
from fastqd.core.records import Array
from fastqd.results.runs import dimension_of

_MOST_POINTS = 1000
_NOT_CURVES = (*STEPS, *columns.KEYS, "checkpoint", APPARENT)


class Curve(NamedTuple):
    steps: Array
    values: Array
    apparent: bool  # whether these are a noisy search's own readings


def _applies(metric: str, values: Array) -> bool:
    """The best objective is NaN only while a run has nothing feasible, and such a run still counts."""
    return metric == "best" or not np.isnan(values).all()


def _has_value(curves: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """A flag for each row and metric of a table. An empty archive's lack of a best objective counts as a value."""
    flags = curves[metrics].notna()
    if "best" in flags and "coverage" in curves:
        flags["best"] |= curves["coverage"] == 0
    return flags


class Curves:
    """`step` is what the curves run along, and `gaps` counts the conditions that lack each metric."""

    def __init__(self, data: Dataset) -> None:
        self._data, self.step, self.gaps = data, data.step, {}
        having: list[set[str]] = []  # by condition
        names: list[str] = []
        for _, runs in data.results.by_condition() if data.results else ():
            for block in filter(None, runs.blocks("curves", rows=runs.rows[:1])):
                self.step = "evaluations" if "evaluations" in block.arrays else dimension_of(block)
                names += block.arrays
                having.append({name for name in block.arrays if _applies(name, block[name][-1:])})
        if data.curves is not None and data.table is not None:
            if self.step not in data.curves:
                raise InputError(f"Our curves run along {self.step}, so the table of curves needs that column too.")
            settings = {key for own in data.settings.values() for key in own}
            numbers = [name for name in data.curves.select_dtypes("number").columns if name not in settings]
            selected = data.curves[data.curves["condition"].isin(data.table["condition"])]
            counts = _has_value(selected, numbers).groupby(selected["condition"]).sum()
            names += numbers
            having += [set(counts.columns[row > 0]) for row in counts.to_numpy()]
        self.conditions = len(having)
        self.gaps = {name: sum(name not in own for own in having) for name in dict.fromkeys(names)}
        self.gaps = {name: count for name, count in self.gaps.items() if name not in _NOT_CURVES}

    def of(self, metric: str) -> list[Curve | None]:
        """A curve, or None, for each of our runs and then for each row of the table."""
        results, table, found = self._data.results, self._data.table, list[Curve | None]()
        for block in results.blocks("curves", ["evaluations", metric, APPARENT]) if results else ():
            if block and metric in block.arrays and _applies(metric, values := block[metric]):
                steps = block["evaluations"] if "evaluations" in block.arrays else np.arange(len(values))
                found.append(Curve(steps, values, APPARENT in block.arrays and bool(block[APPARENT].any())))
            else:
                found.append(None)
        return found if table is None else found + self._of_table(table, metric)

    def _of_table(self, table: pd.DataFrame, metric: str) -> list[Curve | None]:
        curves = self._data.curves
        if curves is None or metric not in curves or "seed" not in table:
            return [None] * len(table)
        curves = curves[_has_value(curves, [metric])[metric]]
        steps, values = curves[self.step].to_numpy(float), curves[metric].to_numpy(float)
        noisy = curves[APPARENT].to_numpy(float, na_value=0) if APPARENT in curves else np.zeros(len(curves))
        by_run = {
            run: Curve(steps[rows], values[rows], bool(noisy[rows].any()))
            for run, rows in curves.groupby(["condition", "seed"]).indices.items()
        }
        runs = zip(table["condition"], table["seed"], columns.failed_runs(table), strict=True)
        return [None if failed else by_run.get((label, seed)) for label, seed, failed in runs]


def aligned(curves: list[Curve]) -> tuple[Array, Array]:
    """Common steps, shape (points,), and the values there, shape (runs, points).

    Where the runs' checkpoints differ, each keeps its last value until its next, from the step at which all have begun.
    """
    steps = curves[0].steps
    if all(np.array_equal(curve.steps, steps) for curve in curves):
        return steps, np.array([curve.values for curve in curves], float)
    steps = np.unique(np.concatenate([curve.steps for curve in curves]))
    steps = steps[steps >= max(curve.steps[0] for curve in curves)]
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), _MOST_POINTS)).round().astype(int)]
    return steps, np.array([curve.values[np.searchsorted(curve.steps, steps, "right") - 1] for curve in curves], float)
