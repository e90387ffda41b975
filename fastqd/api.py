"""Running and loading experiments from Python."""

import threading
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fastqd.core.errors import InputError, RunFailedError
from fastqd.core.notes import counted, note
from fastqd.core.parsing import keyword, whole_number
from fastqd.core.seeds import MAX_SEED, Seeds, one_seed, parse_seeds
from fastqd.core.settings import Condition
from fastqd.functions.functions import UserFunction
from fastqd.results.results import Results
from fastqd.results.runs import Run
from fastqd.store.journal import merge_files
from fastqd.store.union import Union, existing_sources
from fastqd.sweeps.coordinator import GIVE_UP_AFTER, Where, run_sweep
from fastqd.sweeps.plan import Plan
from fastqd.sweeps.replay import replay_runs
from fastqd.sweeps.restore import Restorer

File = str | PathLike[str]

KEEP = 10
FUNCTION_SETTINGS = ("problem", "variation", "score")


def keep_count(keep: Any) -> int:
    try:
        count = KEEP if keep is None else MAX_SEED + 1 if keyword(keep) == "all" else whole_number(keep)
    except ValueError:
        count = -1
    if count < 0:
        raise InputError(f"keep cannot be {keep!r}: it must be a count of seeds, or all.")
    return min(count, MAX_SEED + 1)


def results_path(file: File) -> Path:
    path = Path(file).expanduser()
    if not path.name or path.is_dir():
        raise InputError(f"{path} is a folder; name a results file, such as {path / 'results.h5'}.")
    return path


def _functions(given: Mapping[str, Any]) -> dict[str, list[UserFunction]]:
    for key in given.keys() - set(FUNCTION_SETTINGS):
        raise TypeError(f"unexpected keyword argument {key!r}")
    return {
        key: [UserFunction.of(item) for item in (value if isinstance(value, list | tuple) else [value])]
        for key, value in given.items()
        if value
    }


def report_failures(results: Results, plan: Plan) -> str:
    """What to tell the user about this sweep's failed runs; nothing if none failed."""
    failing = [entry for entry in plan.entries if entry.failures]
    if not failing:
        return ""
    runs = results.where(condition_id=failing[0].description.id)
    first = next(iter(runs.having(runs.column("failed"))))
    left = sum(not entry.succeeded and entry.failures < len(entry.seeds) for entry in failing)
    gave_up = f" {counted(left, 'condition')} stopped early, as the first {GIVE_UP_AFTER} runs all failed." * bool(left)
    count, label = counted(sum(entry.failures for entry in failing), "run"), runs.labels[runs.present[0]]
    return f"{count} failed.{gave_up} Seed {first.seed} of {label}:\n{first.error}"


def _note_likely_mistakes(done: Results) -> None:
    """Signs that a user's problem is declared wrongly."""
    budgets = np.array([settings["evaluations"] for settings in done.settings])[done.column("condition")]
    if (share := (done.column("discards") / budgets).max()) > 0.5:
        note(f"A run discarded {share:.0%} of its children, as out of range or not finite; check the measures' ranges.")
    if (done.column("qd_score") == 0).any():
        note("In a run, no elite is better than worst, so its QD-score is 0; check worst and minimize.")


def carry_out(plan: Plan, out: File | None, where: Where, command: str, progress: bool) -> Results:
    path = None if out is None else results_path(out)
    used = (
        item for entry in plan.entries for item in vars(entry.condition).items() if isinstance(item[1], UserFunction)
    )
    functions: dict[str, list[Any]] = {}
    for key, function in dict.fromkeys(used):
        functions.setdefault(key, []).append(function)
    results = Results(run_sweep(plan, path, where, command, progress), path and path.absolute(), functions)
    if "problem" in functions and results.failed < len(results):
        _note_likely_mistakes(results.having(~results.column("failed")))
    return results


def _checked(results: Results, plan: Plan) -> Results:
    if failures := report_failures(results, plan):
        if not any(entry.succeeded for entry in plan.entries):
            raise RunFailedError(failures)
        note(failures)
    return results


def sweep(
    conditions: Condition | Iterable[Condition],
    seeds: Seeds = 1,
    out: File | None = None,
    *,
    workers: int | str | None = None,
    executor: Any = None,
    keep: int | str = KEEP,
    progress: bool = True,
) -> Results:
    """Run each condition with each seed, and return the results.

    seeds: a count from 0, a list or range, or a text such as "1000-1499".
    out: the results file. Runs that it already has are not repeated, and all of its runs are returned.
    workers: the default is the cores that this process may use.
    executor: a Dask scheduler's address, a Dask client or a `concurrent.futures` executor.
    keep: the elites' solutions of a built-in problem are stored for seeds below this, or for "all".
    """
    listed = [conditions] if isinstance(conditions, Condition) or not isinstance(conditions, Iterable) else conditions
    plan = Plan(listed, parse_seeds(seeds), keep_count(keep))
    return _checked(carry_out(plan, out, Where(workers, executor), "fastqd.sweep", progress), plan)


def run(condition: Condition, seed: int = 0) -> Run:
    """One run, with everything that it produced."""
    (entry,) = Plan([condition], np.array([one_seed(seed)]), 0).entries
    return Run(entry.description, seed, entry.condition.run(one_seed(seed), True, threading.Event()))


def load(file: File, **functions: Any) -> Results:
    """Open a results file, also while a sweep writes to it or after one has crashed.

    To recompute runs that used your own function, give it as `problem=`, `variation=` or `score=`.
    """
    path = results_path(file)
    return Results(Union(existing_sources(path)), path.absolute(), _functions(functions))


def extension(results: Results, seeds: Seeds, keep: Any, everything: bool) -> Plan:
    """The plan that brings the conditions of `results` up to these seeds."""
    restorer, conditions, skipped = Restorer(results.stored, results.functions), [], []
    for index in range(len(results.labels)) if everything else results.present:
        try:
            conditions.append(restorer.condition(results.descriptions[index]))
        except InputError as error:
            skipped.append((results.labels[index], error))
    if not conditions:
        raise skipped[0][1]
    for label, reason in skipped:
        note(f"Leaving out {label}. {reason}")
    return Plan(conditions, parse_seeds(seeds), keep_count(keep))


def extend(
    file: File,
    seeds: Seeds,
    *,
    workers: int | str | None = None,
    executor: Any = None,
    keep: int | str = KEEP,
    progress: bool = True,
    **functions: Any,
) -> Results:
    """Add seeds to every condition of a results file. The arguments are those of `sweep` and `load`."""
    plan = extension(load(file, **functions), seeds, keep, everything=True)
    return _checked(carry_out(plan, file, Where(workers, executor), "fastqd.extend", progress), plan)


def replay(
    results: Results,
    out: File | None = None,
    *,
    workers: int | str | None = None,
    executor: Any = None,
    progress: bool = True,
    command: str = "fastqd.replay",
) -> list[tuple[str, int, list[str]]]:
    """Recompute these runs. Return the label, the seed and the differing values of each that does not match.

    `out` receives the runs that match, with their solutions, final populations and archives.
    """
    restorer, runs = Restorer(results.stored, results.functions), results.stored.runs
    path = None if out is None else results_path(out)
    differing = replay_runs(restorer, results.rows, path, Where(workers, executor), command, progress)
    return [(results.labels[runs["condition"][row]], int(runs["seed"][row]), names) for row, names in differing.items()]


def merge(files: Iterable[File], out: File) -> Results:
    """Add the runs of these results files to `out`, which may be new or one of them."""
    merge_files([results_path(file) for file in files], results_path(out))
    return load(out)
