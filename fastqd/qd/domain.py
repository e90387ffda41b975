"""A problem's domain: its genes, its measures and the direction of its objective."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.parsing import whole_number
from fastqd.core.records import Array, text_array
from fastqd.core.settings import Stored

Range = tuple[float, float]
MAX_DIMENSION = 100_000


def _ranges(name: str, value: Any) -> tuple[Range, ...]:
    try:
        pairs = np.atleast_2d(np.array(value, float))
    except (TypeError, ValueError):
        pairs = np.empty((0, 0))
    widths = np.diff(pairs)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not (widths.size and np.isfinite(widths).all() and (widths > 0).all()):
        raise InputError(f"{name} must be a (low, high) pair or a list of them, finite and with low below high.")
    return tuple((low, high) for low, high in pairs.tolist())


def _dimension(given: Any, bounds: Any) -> int | None:
    listed = len(bounds) if np.ndim(bounds) == 2 else None
    if given is None:
        return listed
    try:
        dimension = whole_number(given)
    except ValueError:
        dimension = 0
    if not 1 <= dimension <= MAX_DIMENSION:
        raise InputError(f"dimension cannot be {given!r}: it must be a whole number from 1 to {MAX_DIMENSION:,}.")
    if dimension != (listed or dimension):
        raise InputError(f"bounds has {listed} pairs, so dimension cannot be {dimension}.")
    return dimension


@dataclass(frozen=True, init=False)
class Domain(Stored):
    """A problem without its function, for a `fastqd.Search` whose solutions you evaluate yourself.

    measures: the (low, high) range of each measure. A solution outside them is discarded.
    bounds: one (low, high) pair for all genes, or one for each. Without bounds the start is standard normal.
    dimension: the genes in a solution. Without it, and without a pair for each gene, the condition sets it.
    minimize: the default is to maximise the objective.
    worst: the worst objective worth counting. The QD-score is measured from it.
    noisy: after the budget, evaluate the elites again and score those results.
    name: its name in a results file. Give different objectives different names, or their runs are pooled.

    An emitter is given one too. There `dimension` is always set, and `bounds` is None or has a pair for each gene.

    Example:
        domain = fastqd.Domain(bounds=(-1, 1), dimension=8, measures=[(0, 1), (0, 1)], worst=0)
    """

    measures: tuple[Range, ...]
    bounds: tuple[Range, ...] | None
    dimension: int | None
    minimize: bool
    worst: float | None
    noisy: bool
    name: str

    def __init__(
        self,
        *,
        measures: Any,
        bounds: Any = None,
        dimension: int | None = None,
        minimize: bool = False,
        worst: float | None = None,
        noisy: bool = False,
        name: str = "domain",
    ) -> None:
        if worst is not None and not (isinstance(worst, int | float | np.number) and np.isfinite(worst)):
            raise InputError(f"worst must be a finite number, not {worst!r}.")
        if not (isinstance(name, str) and name.strip() and name.isprintable()):
            raise InputError(f"name must be one line of text, not {name!r}.")
        vars(self).update(
            measures=_ranges("measures", measures),
            bounds=None if bounds is None else _ranges("bounds", bounds),
            dimension=_dimension(dimension, bounds),
            minimize=bool(minimize),
            worst=None if worst is None else float(worst),
            noisy=bool(noisy),
            name=name,
        )

    @property
    def sign(self) -> float:
        """What an objective is multiplied by, so that more is better."""
        return -1.0 if self.minimize else 1.0

    @property
    def low(self) -> Array:
        """Shape (dimension,): each gene's lower bound, or -inf."""
        return np.resize([low for low, _ in self.bounds or ((-np.inf, 0),)], self.dimension or 1)

    @property
    def high(self) -> Array:
        """Shape (dimension,): each gene's upper bound, or inf."""
        return np.resize([high for _, high in self.bounds or ((0, np.inf),)], self.dimension or 1)

    def of_dimension(self, dimension: int) -> "Domain":
        """The same with a pair of bounds for each of so many genes."""
        bounds = self.bounds and self.bounds * (dimension // len(self.bounds))
        return dataclasses.replace(self, dimension=dimension, bounds=bounds)

    @property
    def identity(self) -> str:
        return repr(self)

    @property
    def asset(self) -> Array:
        return text_array(repr(self))
