"""Results in long form, a piece at a time."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from fastqd.analysis.columns import KEYS
from fastqd.core.errors import NoRunsError
from fastqd.core.parsing import choose
from fastqd.results.results import Results
from fastqd.results.runs import Run
from fastqd.store.labels import UNFINISHED
from fastqd.store.tasks import task_settings

_RUNS_AT_ONCE = 2000


def _archive(run: Run) -> pd.DataFrame:
    behaviors = run.archive
    lengths = [len(behavior) for behavior in behaviors]
    x, y = np.concatenate(behaviors).T
    member, position = np.repeat(np.arange(len(lengths)), lengths), np.concatenate([np.arange(n) for n in lengths])
    return pd.DataFrame({"member": member, "position": position, "x": x, "y": y})


_OF_RESULTS: dict[str, Callable[[Results], pd.DataFrame]] = {"curves": Results.curves, "tests": Results.test_scores}
_OF_RUNS: dict[str, Callable[[Run], pd.DataFrame]] = {
    "elites": lambda run: run.elites.table(),
    "evaluations": Run.history,
    "population": lambda run: run.population,
    "archive": _archive,
}
PARTS = ("runs", *_OF_RESULTS, *_OF_RUNS)


def _tables(results: Results, part: str) -> Iterator[pd.DataFrame]:
    if part in _OF_RUNS:
        return results.tables(_OF_RUNS[part])
    piece = np.arange(len(results)) // _RUNS_AT_ONCE
    return (_OF_RESULTS[part](results.having(piece == number)) for number in range(piece[-1] + 1))


def _facts(results: Results) -> pd.DataFrame:
    """By condition id, what curves need in order to be compared as their runs would be: the task and its direction."""
    conditions = results.conditions().set_index("condition_id")
    keys = dict.fromkeys(key for each in results.descriptions for key in task_settings(each))
    differing = [key for key in keys if key == UNFINISHED or len({own.get(key) for own in results.settings}) > 1]
    return conditions.filter(["task_id", *map(results.column_of, differing), "minimize"])


def _curves_for_analysis(results: Results, pieces: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """The curves with their `_facts`, and then a row for each failed run, lest it be overlooked."""
    facts, failed = _facts(results), results.having(results.column("failed"))
    for piece in pieces:
        piece = piece.join(facts, on="condition_id").assign(**{"error": None} if failed else {})
        yield piece
    if failed:
        yield failed.table().filter(list({*KEYS, *facts, "error"})).reindex(columns=piece.columns)


def pieces_of(results: Results, part: str) -> Iterator[pd.DataFrame]:
    """Tables with the same columns, which together hold this part of the results."""
    part, done = choose("part", part, PARTS), results.having(~results.column("failed"))
    if not len(results if part == "runs" else done):
        raise NoRunsError
    if part == "runs":
        yield results.table()
        return
    firsts = done.having(np.diff(done.column("condition"), prepend=-1) != 0)  # conditions may differ in their columns
    columns = pd.concat([table[:0] for table in _tables(firsts, part)]).columns
    pieces = (table.reindex(columns=columns) for table in _tables(done, part))
    yield from _curves_for_analysis(results, pieces) if part == "curves" else pieces
