"""The elites of one run's archive."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastqd.core.errors import InputError
from fastqd.core.records import Array

if TYPE_CHECKING:
    import pandas as pd


class Elite(NamedTuple):
    """One elite, as `Elites.nearest` returns it."""

    bin: tuple[int, ...]  # its place in `Run.grid`
    objective: float
    measures: Array | None  # (measures,); None for a program
    solution: Any  # (dimension,), or a program's text


@dataclass(frozen=True)
class Elites:
    """An archive's elites, in the order of their bins.

    bins: shape (elites, axes), each one's place in the grid; for a CVT archive, its cell.
    objectives: shape (elites,).
    measures: shape (elites, measures); None for programs.
    solutions: shape (elites, dimension), or a list of programs.
    ranges: shape (measures, 2), each measure's lower and upper end.
    shape: that of the grid.

    Example:
        elites = fastqd.run(fastqd.MapElites()).elites
        best = elites.solutions[elites.objectives.argmin()]
    """

    bins: Array
    objectives: Array
    measures: Array | None
    solutions: Any
    ranges: Array
    shape: tuple[int, ...]

    def _point(self, measures: ArrayLike) -> Array:
        try:
            point = np.atleast_1d(np.asarray(measures, float))
        except (TypeError, ValueError):
            point = np.empty(0)
        if point.shape != (len(self.ranges),) or not np.isfinite(point).all():
            raise InputError(f"nearest takes one finite number for each of the {len(self.ranges)} measures.")
        return point

    def nearest(self, measures: ArrayLike) -> Elite:
        """The elite whose measures lie nearest to these, with each measure scaled to its range.

        measures: shape (measures,). They may lie in an empty bin, or out of range.

        Returns its `bin`, `objective`, `measures` and `solution`. A program counts as lying at the centre of its bin.

        Example:
            run.elites.nearest([0.3, 0.7]).solution
        """
        if not len(self.objectives):
            raise InputError("The archive has no elites.")
        low, high = self.ranges.T
        places = (self.bins + 0.5) / self.shape if self.measures is None else (self.measures - low) / (high - low)
        row = int(np.linalg.norm(places - (self._point(measures) - low) / (high - low), axis=1).argmin())
        own = None if self.measures is None else self.measures[row]
        return Elite(tuple(self.bins[row].tolist()), float(self.objectives[row]), own, self.solutions[row])

    def table(self) -> "pd.DataFrame":
        """A row for each elite: `bin_0` and so on, `objective`, and then `measure_0` and `gene_0` on, or `program`.

        Example:
            run.elites.table().plot.scatter("measure_0", "measure_1", c="objective")
        """
        import pandas as pd

        columns: dict[str, Any] = {f"bin_{i}": column for i, column in enumerate(self.bins.T)}
        columns["objective"] = self.objectives
        if self.measures is None:
            return pd.DataFrame(columns | {"program": self.solutions})
        for name, values in (("measure", self.measures), ("gene", self.solutions)):
            columns |= {f"{name}_{i}": column for i, column in enumerate(values.T)}
        return pd.DataFrame(columns)
