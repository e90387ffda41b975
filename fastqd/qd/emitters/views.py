"""What a user's emitter sees of the archive and of its children."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.records import Array
from fastqd.functions.trials import shown
from fastqd.qd.arguments import floats
from fastqd.qd.setup import Setup


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


class ArchiveView:
    """The elites so far, a row for each. A row keeps its number when a better solution takes over its bin.

    The arrays are read-only, and change with the archive: copy what you want to keep.

    solutions: shape (elites, dimension).
    objectives: shape (elites,), as the problem returns them. Multiply by `domain.sign` to make more better.
    measures: shape (elites, measures).
    bins: shape (elites, axes), each one's place in the grid. A CVT has one axis, of cells.
    """

    def __init__(self, setup: Setup, rows: Array, objectives: Array, bins: Array, filled: Array) -> None:
        self._solutions = _read_only(rows[:, : setup.dimension])
        self._measures = _read_only(rows[:, setup.dimension : setup.dimension + setup.measures])
        self._objectives, self._bins, self._filled, self._shape = _read_only(objectives), bins, filled, setup.shape

    def __len__(self) -> int:
        return int(self._filled[0])

    @property
    def solutions(self) -> Array:
        return self._solutions[: len(self)]

    @property
    def objectives(self) -> Array:
        return self._objectives[: len(self)]

    @property
    def measures(self) -> Array:
        return self._measures[: len(self)]

    @property
    def bins(self) -> Array:
        return _read_only(np.transpose(np.unravel_index(self._bins[: len(self)], self._shape)))


@dataclass(frozen=True)
class Children:
    """An emitter's last children, in the order in which it made them and the archive took them.

    solutions: shape (count, dimension), as they were evaluated, which is after clipping to the bounds.
    objectives: shape (count,), as the problem returned them.
    measures: shape (count, measures).
    status: shape (count,). 0 is rejected or discarded, 1 improved a bin, and 2 filled a new one.
    gain: shape (count,), where more is better. It is how far the child beat its bin's elite, and so not above 0 if it
        was rejected. For a new bin it is the objective times `domain.sign`, and for a discarded child -inf.
    """

    solutions: Array
    objectives: Array
    measures: Array
    status: Array
    gain: Array

    def __len__(self) -> int:
        return len(self.objectives)


def checked_children(name: str, result: Any, shape: tuple[int, ...]) -> Array:
    children = floats(result)
    if children is None or children.shape != shape:
        raise InputError(f"{name}.ask must return an array of shape {shape}, not {shown(result)}.")
    return children
