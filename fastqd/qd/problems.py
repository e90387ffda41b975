"""What a problem is, and the table of built-in ones. Their formulas are in `landscapes`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Range = tuple[float, float]


@dataclass(frozen=True)
class Landscape:
    """A built-in problem. Without `reach` it is minimised, and its measures are its first genes."""

    bound: float | None  # genes lie within plus and minus this
    worst: Callable[[int], float]  # by dimension
    reach: float | None = None  # two measures, within plus and minus this times the dimension
    exact: bool = False  # whether `reference.exact` can find each bin's optimum
    rest_add_nothing: bool = False  # whether the other genes' optimum leaves the objective as it is
    defaults: dict[str, Any] = field(default_factory=dict)


_BENCHMARK = {"dimension": 100, "bins": "100x100", "evaluations": 5_400_000, "batch": 540, "initial": 100}
_BENCHMARK |= {"mutation_rate": 1.0, "sigma": 0.5}

LANDSCAPES = {
    "rastrigin": Landscape(5.12, lambda n: n * 40.35329019383896, exact=True, rest_add_nothing=True),
    "sphere": Landscape(5.12, lambda n: n * 5.12**2, exact=True, rest_add_nothing=True),
    "ackley": Landscape(32.768, lambda n: 22.320334848401284, exact=True),
    "rosenbrock": Landscape(2.048, lambda n: (n - 1) * (100 * (2.048 + 2.048 * 2.048) ** 2 + 3.048**2)),
    "schwefel": Landscape(500.0, lambda n: n * 837.9657745448674, exact=True, rest_add_nothing=True),
    "styblinski-tang": Landscape(5.0, lambda n: n * 125.0, exact=True),
    "lp-sphere": Landscape(None, lambda n: 0.0, reach=2.56, defaults=_BENCHMARK),
    "lp-rastrigin": Landscape(None, lambda n: 0.0, reach=2.56, defaults=_BENCHMARK),
    "lp-plateau": Landscape(None, lambda n: 0.0, reach=2.56, defaults=_BENCHMARK),
    "arm": Landscape(None, lambda n: 0.0, reach=1.0, defaults=_BENCHMARK | {"sigma": 0.1}),
}


@dataclass(frozen=True)
class Domain:
    """A problem at one dimension, as the search needs it."""

    bounds: tuple[Range, ...] | None  # one range for all genes, or one for each
    measures: tuple[Range, ...]
    minimize: bool
    worst: float | None

    @property
    def sign(self) -> float:
        return -1.0 if self.minimize else 1.0


def domain_of(name: str, dimension: int, measures: int) -> Domain:
    landscape = LANDSCAPES[name]
    reach = landscape.bound or (landscape.reach or 0.0) * dimension
    bounds = None if landscape.bound is None else ((-reach, reach),)
    ranges = ((-reach, reach),) * (2 if landscape.reach else measures)
    return Domain(bounds, ranges, landscape.reach is None, landscape.worst(dimension))
