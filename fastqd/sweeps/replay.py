"""Recomputing stored runs, and checking them bit for bit."""

import contextlib
from pathlib import Path

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.records import Array, Record, Scalar
from fastqd.store.contents import Batch, Finished
from fastqd.store.journal import writing_to
from fastqd.store.union import Union, sources_of
from fastqd.store.values import identical
from fastqd.sweeps.coordinator import Where
from fastqd.sweeps.provenance import provenance
from fastqd.sweeps.restore import Restorer, recompute


def _repeats(new: Scalar, stored: Scalar | None) -> bool:
    """A whole number is stored as a float if other runs lack it. `repr` tells -0.0 from 0.0, and shows NaNs alike."""
    return repr(new) == repr(stored) if type(new) is type(stored) else new == stored


def differences(stored: Record, new: Record) -> list[str]:
    """The stored numbers and arrays that the new record does not repeat."""
    if stored.failed or new.failed:  # a traceback's text may change with its file's name
        return [] if stored.failed == new.failed else ["whether it fails"]
    names = [name for name, value in new.numbers.items() if not _repeats(value, stored.numbers.get(name))]
    for kind, block in stored.blocks.items():
        for name, (_, values) in block.arrays.items():
            again = new.blocks[kind].arrays.get(name) if kind in new.blocks else None
            if again is None or not identical(again[1], values):
                names.append(f"{kind}/{name}")
    return names


def replay_runs(
    restorer: Restorer, rows: Array, out: Path | None, where: Where, command: str, progress: bool
) -> dict[int, list[str]]:
    """What differs in each row that does. Runs that match go to `out` with everything that they produced."""
    stored, sweep, mismatches = restorer.stored, provenance(command), {}
    if out and any(out.resolve() == Path(source.name).resolve() for source in stored.sources):
        raise InputError("A replay does not write to the file that it reads; name another, and merge them if you wish.")
    if out:
        Union([*sources_of(out), *stored.sources])  # refuses runs that do not belong together
    with writing_to(out) if out else contextlib.nullcontext() as journal:
        written: set[str] = set()
        for some, records in recompute(restorer, rows, np.ones(len(rows), bool), where, progress):
            matching = []
            for row, old, new in zip(some.tolist(), stored.records(some), records, strict=True):
                if names := differences(old, new):
                    mismatches[row] = names
                else:
                    matching.append(
                        Finished(stored.conditions[stored.runs["condition"][row]], stored.runs["seed"][row], new)
                    )
            if journal and matching:
                digests = {digest for run in matching for digest in run.condition.assets.values()} - written
                written |= digests
                journal.add([Batch(stored.engine, sweep, matching, (), {name: stored.asset(name) for name in digests})])
        if journal:
            journal.merge()
    return dict(sorted(mismatches.items()))
