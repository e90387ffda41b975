"""One run's results, in the forms that people use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastqd.ant.program import format_program
from fastqd.core.errors import InputError, RunFailedError
from fastqd.core.records import Array, Block, Description, Record

if TYPE_CHECKING:
    import pandas as pd


def _frame(columns: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(columns)


def _columns(block: Block) -> dict[str, Any]:
    return {name: block[name] for name in block.arrays}


def _each(values: Array, counts: Array) -> list[Array]:
    return np.split(values, np.cumsum(counts)[:-1])


@dataclass(frozen=True)
class Elites:
    """An archive's elites, in the order of their bins."""

    bins: Array  # (elites, axes): each one's place in the grid; for a CVT archive, its cell
    objectives: Array  # (elites,)
    measures: Array | None  # (elites, measures); None for programs
    solutions: Any  # (elites, dimension), or a list of programs

    def table(self) -> "pd.DataFrame":
        columns: dict[str, Any] = {f"bin_{i}": column for i, column in enumerate(self.bins.T)}
        columns["objective"] = self.objectives
        if self.measures is None:
            return _frame(columns | {"program": self.solutions})
        for name, values in (("measure", self.measures), ("gene", self.solutions)):
            columns |= {f"{name}_{i}": column for i, column in enumerate(values.T)}
        return _frame(columns)


class Run:
    """Everything that one run produced. Its numbers, such as `train` or `reliability`, are attributes."""

    def __init__(
        self, description: Description, seed: int, record: Record, recompute: Callable[[], Record] | None = None
    ) -> None:
        self.settings, self.seed, self.numbers, self.error = description.settings, seed, record.numbers, record.error
        self._record, self._recompute = record, recompute

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("numbers", ()):
            return self.numbers[name]
        raise AttributeError(f"A run has no {name!r}; its numbers are {', '.join(vars(self).get('numbers', ()))}.")

    def __repr__(self) -> str:
        return f"<Run seed={self.seed} {self.numbers or 'failed'}>"

    def _block(self, kind: str, what: str) -> Block:
        if self.error:
            raise RunFailedError(self.error)
        if kind not in self._record.blocks and self._recompute:
            self._record, self._recompute = self._recompute(), None
        if kind not in self._record.blocks:
            raise InputError(f"A run with these settings has no {what}.")
        return self._record.blocks[kind]

    def _programs(self, kind: str, what: str) -> list[str]:
        sizes = self._block(kind, what)["size"]
        return [
            format_program(opcodes.tolist()) for opcodes in _each(self._block(f"{kind}_nodes", what)["opcode"], sizes)
        ]

    @property
    def curves(self) -> "pd.DataFrame":
        """A row for each generation or checkpoint."""
        block = self._block("curves", "curves")
        steps = {} if "evaluations" in block.arrays else {"generation": np.arange(len(block["best_food"]))}
        return _frame(steps | _columns(block))

    @property
    def grid(self) -> Array:
        """The objective in each bin, or NaN."""
        return self._block("grids", "grid")["objective"]

    @property
    def elites(self) -> Elites:
        """Recomputed from the seed if the sweep did not keep them."""
        grid, block = self.grid, self._block("elites", "elites")
        bins, objectives = np.transpose(np.unravel_index(block["bin"], grid.shape)), grid.ravel()[block["bin"]]
        if "solution" in block.arrays:
            return Elites(bins, objectives, block["measures"], block["solution"])
        return Elites(bins, objectives, None, self._programs("elites", "elites"))

    @property
    def champion(self) -> str:
        return format_program(self._block("champions", "champion")["opcode"].tolist())

    @property
    def test_food(self) -> Array:
        """The pellets that the champion ate on each test trail."""
        return self._block("tests", "test trails")["food"]

    @property
    def population(self) -> "pd.DataFrame":
        """The last generation."""
        columns = _columns(self._block("populations", "population"))
        return _frame(columns | {"program": self._programs("populations", "population")})

    @property
    def archive(self) -> list[Array]:
        """The novelty archive: for each behavior, the x and y of its pellets in order."""
        food, pellets = self._block("archives", "archive")["food"], self._block("archives_pellets", "archive")
        return _each(np.column_stack([pellets["x"], pellets["y"]]), food)
