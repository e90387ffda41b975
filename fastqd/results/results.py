"""A set of runs, as tables."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fastqd.ant.program import format_program
from fastqd.core.errors import InputError
from fastqd.core.notes import counted
from fastqd.core.records import Array, Block, Description, Record
from fastqd.results.runs import Run
from fastqd.results.where import matching
from fastqd.store.contents import KEYS
from fastqd.store.labels import labels_of, settings_of
from fastqd.store.reading import ReplacedError
from fastqd.store.union import Union, existing_sources

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")

_LAST_COLUMNS = ("last_generation", "discards", "error")
_RUNS_AT_ONCE = 256


class Results:
    """The runs of a results file, or of a sweep that wrote none. Arrays are read when asked for."""

    def __init__(self, stored: Union, path: Path | None = None, functions: dict[str, list[Any]] | None = None) -> None:
        self.path, self.engine, self.provenance = path, stored.engine, stored.sweeps
        self.descriptions, self.labels = stored.conditions, labels_of(stored.conditions)
        self.settings = settings_of(stored.conditions)
        self.stored, self.functions = stored, functions or {}
        self.rows = np.arange(len(stored.runs["seed"]))  # the stored runs that are selected
        self._latest = stored

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        failed = f", {self.failed:,} failed" * bool(self.failed)
        return (
            f"<Results: {counted(len(self), self.engine + ' run')}, {counted(len(self.present), 'condition')}{failed}>"
        )

    def column(self, name: str) -> Array:
        return self.stored.runs[name][self.rows]

    @property
    def failed(self) -> int:
        return int(self.column("failed").sum())

    @property
    def present(self) -> list[int]:
        """The conditions that have runs here, as indices of `labels`, `settings` and `descriptions`."""
        return list(np.unique(self.column("condition")).tolist())

    def having(self, mask: Array) -> "Results":
        """The runs for which `mask`, a flag for each, is true."""
        some = copy.copy(self)
        some.rows = self.rows[np.asarray(mask, bool)]
        return some

    def where(self, *tests: str, **values: Any) -> "Results":
        """Pick conditions or seeds, as in `where(method="quality")` or `where("dimension>=10", seed=[0, 1])`."""
        return self.having(matching(self, tests, values))

    def by_condition(self) -> Iterator[tuple[int, "Results"]]:
        """Each condition's index, and its runs that did not fail."""
        rows = self.rows[~self.column("failed")]
        indices, starts = np.unique(self.stored.runs["condition"][rows], return_index=True)
        for index, own in zip(indices.tolist(), np.split(rows, starts[1:]), strict=False):
            some = copy.copy(self)
            some.rows = own
            yield index, some

    def _reading(self, read: Callable[[Union, Array], T], rows: Array) -> T:
        """Read from the file, also if a sweep has extended it since it was loaded."""
        while True:
            try:
                return read(self._latest, rows if self._latest is self.stored else self._latest.find(self.stored, rows))
            except ReplacedError:
                assert self.path is not None
                self._latest = Union(existing_sources(self.path))

    def blocks(self, kind: str, names: Sequence[str] | None = None, rows: Array | None = None) -> list[Block | None]:
        """Each run's stored arrays of one kind, such as "curves"."""
        return self._reading(lambda stored, now: stored.blocks(kind, now, names), self.rows if rows is None else rows)

    def arrays(self, kind: str, name: str) -> Iterator[Array]:
        """One array of each run that has it, read a few runs at a time."""
        first, step = 0, 1
        while first < len(self):
            found = [block[name] for block in self.blocks(kind, [name], self.rows[first : first + step]) if block]
            first, step = (
                first + step,
                max(1, (32 << 20) // (1 + max((array.nbytes for array in found), default=1 << 20))),
            )
            yield from found

    def asset(self, condition: int, role: str) -> Array | None:
        """A condition's "reference", "centroids", or the bytes of its "trail", "test_trails" or "problem"."""
        digest = self.descriptions[condition].assets.get(role)
        return self._reading(lambda stored, _: stored.asset(digest), self.rows[:0]) if digest else None

    def _recomputed(self, description: Description, seed: int, stored: Record) -> Record:
        from fastqd.functions.sandbox import closing_idle
        from fastqd.sweeps.attempts import Terms, run_once
        from fastqd.sweeps.replay import differences
        from fastqd.sweeps.restore import Restorer

        restore = lambda latest, _: Restorer(latest, self.functions).condition(description)  # noqa: E731
        with closing_idle():
            record = run_once(self._reading(restore, self.rows[:0]), seed, True, Terms())
        if names := differences(stored, record):
            raise InputError(f"Seed {seed} no longer gives its stored {names[0]}, so its extras cannot be recomputed.")
        return record

    def __iter__(self) -> Iterator[Run]:
        first, step = 0, 1
        while first < len(self):
            rows = self.rows[first : first + step]
            records = self._reading(Union.records, rows)
            first, step = first + step, min(_RUNS_AT_ONCE, 1 + (32 << 20) // max(record.nbytes for record in records))
            for row, record in zip(rows, records, strict=True):
                description, seed = (
                    self.descriptions[self.stored.runs["condition"][row]],
                    int(self.stored.runs["seed"][row]),
                )
                yield Run(description, seed, record, functools.partial(self._recomputed, description, seed, record))

    def run(self, condition: str | None = None, seed: int | None = None) -> Run:
        """One run: of the condition with this label, if there are several, and of this seed or the first."""
        some = self.where(
            **{key: value for key, value in (("condition", condition), ("seed", seed)) if value is not None}
        )
        if len(some.present) > 1:
            raise InputError(f"Name one condition: {'; '.join(some.labels[index] for index in some.present[:12])}.")
        return next(iter(some))

    def conditions(self) -> "pd.DataFrame":
        """A row for each condition: its label, its identity and its settings."""
        import pandas as pd

        present = self.present
        table: dict[str, Any] = {
            "condition": [self.labels[index] for index in present],
            "condition_id": [self.descriptions[index].id for index in present],
        }
        for key in dict.fromkeys(key for index in present for key in self.settings[index]):
            values = [self.settings[index].get(key) for index in present]
            table[key] = pd.array(values) if None in values and {type(v) for v in values} & {int, bool} else values
        if self.engine == "map-elites":
            table["minimize"] = [self.descriptions[index].facts["minimize"] for index in present]
        return pd.DataFrame(table, index=present)

    def _keyed(self, settings: bool = False) -> "pd.DataFrame":
        conditions = self.conditions()
        table = (
            (conditions if settings else conditions.iloc[:, :2]).loc[self.column("condition")].reset_index(drop=True)
        )
        table.insert(2, "seed", self.column("seed"))
        return table

    def table(self, programs: bool = True) -> "pd.DataFrame":
        """A row for each run. `programs=False` leaves out the champions' text, which is slow to make."""
        table, failed = self._keyed(settings=True), self.column("failed")
        for name in (name for name in self.stored.runs if name not in KEYS):
            table[name] = self.column(name)
            if failed.any():
                whole = table[name].dtype.kind in "ib"
                table[name] = (table[name].convert_dtypes() if whole else table[name]).mask(failed)
        if programs and self.engine == "ant":
            table["champion"] = [
                format_program(block["opcode"].tolist()) if block else None for block in self.blocks("champions")
            ]
        if failed.any():
            table["error"] = [block["text"].tobytes().decode() if block else None for block in self.blocks("failures")]
        return table[sorted(table.columns, key=_LAST_COLUMNS.__contains__)]

    def _long(self, kind: str, index: str, extra: Callable[[int], dict[str, Array]] = lambda _: {}) -> "pd.DataFrame":
        done = self.having(~self.column("failed"))
        blocks = [block for block in done.blocks(kind) if block]
        if not blocks:
            raise InputError(f"These runs have no {kind}.")
        lengths = [len(block[next(iter(block.arrays))]) for block in blocks]
        keyed = done._keyed()
        table = keyed.loc[keyed.index.repeat(lengths)].reset_index(drop=True)
        table[index] = np.concatenate([np.arange(length) for length in lengths])
        for name in blocks[0].arrays:
            table[name] = np.concatenate([block[name] for block in blocks])
        shared = [extra(condition) for condition in done.column("condition").tolist()]
        return table.assign(**{name: np.concatenate([each[name] for each in shared]) for name in shared[0]})

    def curves(self) -> "pd.DataFrame":
        """A row for each run and generation or checkpoint."""
        return self._long("curves", "generation" if self.engine == "ant" else "checkpoint")

    def test_scores(self) -> "pd.DataFrame":
        """A row for each champion and test trail."""

        @functools.cache
        def pellets(condition: int) -> dict[str, Array]:
            text = np.asarray(self.asset(condition, "test_trails")).tobytes()
            return {"pellets": np.array([trail.count(b"#") for trail in text.split(b"\n\n")])}

        table = self._long("tests", "test_trail", pellets)
        return table.assign(score=table["food"] / table["pellets"])

    def tables(self, part: Callable[[Run], "pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
        """A table of each run that did not fail, with the run's keys in front."""
        done = self.having(~self.column("failed"))
        for keys, run in zip(done._keyed().to_dict("records"), done, strict=True):
            table = part(run)
            for position, (name, value) in enumerate(keys.items()):
                table.insert(position, str(name), value)
            yield table

    def elites(self) -> "pd.DataFrame":
        """A row for each elite of each run, with its measures. Those not kept are recomputed from the seed."""
        import pandas as pd

        return pd.concat(self.tables(lambda run: run.elites.table()), ignore_index=True)
