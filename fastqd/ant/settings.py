"""The settings of the ant engine."""

import math
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import BeforeValidator

from fastqd.ant.generator import generate_trails
from fastqd.ant.probe import ScoreProbe
from fastqd.ant.trail import Trail, TrailSet, load_trail, parse_trail
from fastqd.core.errors import InputError
from fastqd.core.parsing import choose, keyword
from fastqd.core.records import Array, Record
from fastqd.core.settings import Condition, Count, Real, Shape, one_of, setting
from fastqd.functions.function import UserFunction

# Each method, with the source of its novelty. Its score is in `scoring.SCORES`.
METHODS = {
    "quality": None,
    "fixed-archive": "fixed-archive",
    "infinite-archive": "infinite-archive",
    "combined": "fixed-archive",
    "knn-novelty": "knn-novelty",
    "custom": None,
    "map-elites": None,
    "random": None,
}
NOVELTIES = ("fixed-archive", "infinite-archive", "knn-novelty", "none")
SELECTIONS = ("over-selection", "tournament", "proportionate")
MEASURES = ("size", "turns", "depth", "conditions")

MAX_STEPS = 10_000_000
MAX_TEST_TRAILS = 10_000
MAX_BINS = 1_000_000

_BRED = {"method": tuple(name for name in METHODS if name != "random")}
_SCORED = {"method": tuple(name for name in METHODS if name not in ("random", "map-elites"))}
_GRIDDED = {"method": ("map-elites",)}
_GENERATED = {"tests_are_generated": (True,)}


def _test_trails(value: Any) -> TrailSet | str:
    if isinstance(value, str) and keyword(value) == "generated":
        return "generated"
    return value if isinstance(value, TrailSet) else TrailSet.load(value)


def _measures(value: Any) -> tuple[str, ...]:
    names = value.split("+") if isinstance(value, str) or not hasattr(value, "__iter__") else value
    return tuple(choose("measure", name, MEASURES) for name in names)


def _distinct_programs(depth: int) -> int:
    if depth == 0:
        return 3
    smaller = _distinct_programs(depth - 1)
    return 3 + 2 * smaller**2 + smaller**3


class AntGP(Condition):
    """Genetic programming of an ant that follows a trail of food. The defaults are the paper's."""

    engine = "ant"
    revision = 1
    loaders: ClassVar[dict[str, Callable[[Any], Any]]] = {
        "trail": load_trail,
        "test_trails": _test_trails,
        "score": UserFunction.of,
    }
    restorers: ClassVar[dict[str, Callable[[str, str], Any]]] = {"trail": parse_trail, "test_trails": TrailSet.parse}

    method: Annotated[str, one_of(tuple(METHODS))] = setting(
        "quality", f"How programs are scored: {', '.join(METHODS)}.", varies="quality, or custom with a score"
    )
    population: Count = setting(1000, "Programs in each generation.", 2, 1_000_000)
    generations: Count = setting(50, "Generations bred after the first population.", 0, 1_000_000)
    steps: Count = setting(400, "Actions that an ant may take.", 1, MAX_STEPS, task=True)
    trail: Annotated[Trail, BeforeValidator(load_trail)] = setting(
        "santa-fe", "The training trail: santa-fe, john-muir, los-altos or a file.", task=True
    )
    max_depth: Count = setting(17, "The deepest program allowed; a lone action has depth 0.", 1, 100)
    initial_min_depth: Count = setting(2, "The least depth limit of a program in the first population.", 0, 10)
    initial_max_depth: Count = setting(6, "The greatest depth limit of a program in the first population.", 1, 10)
    mutation_rate: Real = setting(
        0.9, "The share of operations that are mutations.", 0, 1, _BRED, varies="0.9 minus crossover_rate"
    )
    crossover_rate: Real = setting(
        0.0, "The share of operations that are crossovers; the rest are copies.", 0, 1, _BRED
    )
    mutation_depth: Count = setting(4, "The greatest depth limit of a mutation's new subtree.", 0, 10, _BRED)
    function_rate: Real = setting(0.9, "The chance that a breeding point is a function, not an action.", 0, 1, _BRED)
    selection: Annotated[str, one_of(SELECTIONS)] = setting(
        "over-selection", f"How parents are picked: {', '.join(SELECTIONS)}.", when=_SCORED
    )
    tournament_size: Count = setting(7, "Programs in a tournament.", 1, 1000, _SCORED | {"selection": ("tournament",)})
    archive_size: Count = setting(
        100, "Behaviors in the fixed archive.", 2, 100_000, {"novelty_source": ("fixed-archive",)}
    )
    min_distance: Count = setting(
        10, "Novelty above this enters the infinite archive.", 0, 65_000, {"novelty_source": ("infinite-archive",)}
    )
    rescore_copies: bool = setting(
        False, "Score copies anew, and offer them to the archive.", when={"copies_keep_scores": (True,)}
    )
    novelty_weight: Real = setting(0.5, "The share of novelty in the score.", 0, 1, {"method": ("combined",)})
    neighbors: Count = setting(15, "Nearest behaviors to average over.", 1, 1000, {"novelty_source": ("knn-novelty",)})
    archive_rate: Real = setting(
        0.01, "The chance that a program's behavior is archived.", 0, 1, {"novelty_source": ("knn-novelty",)}
    )
    score: Annotated[UserFunction | None, BeforeValidator(lambda value: value and UserFunction.of(value))] = setting(
        None, "Your function of food, novelty, size and generation, as file.py:name.", when={"method": ("custom",)}
    )
    novelty: Annotated[str, one_of(NOVELTIES)] = setting(
        "fixed-archive", f"The novelty that your score is given: {', '.join(NOVELTIES)}.", when={"method": ("custom",)}
    )
    measures: Annotated[tuple[str, ...], BeforeValidator(_measures)] = setting(
        "size+turns", f"The grid's axes, joined by +: {', '.join(MEASURES)}.", when=_GRIDDED
    )
    bins: Shape = setting("16x16", "The grid's shape.", when=_GRIDDED, varies="16 for each measure")
    size_range: Count = setting(
        128, "Where the size axis ends; larger programs join its last bin.", 1, 1_000_000, _GRIDDED
    )
    test_trails: Annotated[TrailSet | str, BeforeValidator(_test_trails)] = setting(
        "generated", "The trails that test each champion: generated, or trails and folders joined by +.", task=True
    )
    test_count: Count = setting(100, "Test trails to generate.", 1, MAX_TEST_TRAILS, _GENERATED, task=True)
    test_seed: Count = setting(0, "The seed of the generated test trails.", 0, 2**32 - 1, _GENERATED, task=True)

    if TYPE_CHECKING:  # settings may be given as text, which the fields' types do not say

        def __init__(self, **values: Any) -> None: ...

    @property
    def novelty_source(self) -> str | None:
        return self.novelty if self.method == "custom" else METHODS[self.method]

    @property
    def copies_keep_scores(self) -> bool:
        return self.novelty_source not in (None, "knn-novelty")

    @property
    def tests_are_generated(self) -> bool:
        return isinstance(self.test_trails, str)

    @property
    def tests(self) -> TrailSet:
        if isinstance(self.test_trails, TrailSet):
            return self.test_trails
        return generate_trails(self.test_count, self.test_seed)

    @property
    def ranges(self) -> list[tuple[int, int]]:
        ends = {"size": self.size_range, "depth": self.max_depth + 1}
        return [(0, ends.get(name, 1)) for name in self.measures]

    def defaults(self) -> dict[str, Any]:
        return {
            "method": "custom" if self.score else "quality",
            "mutation_rate": max(0.0, round(0.9 - self.crossover_rate, 12)),
            "bins": (16,) * len(self.measures),
        }

    def check(self) -> None:
        if self.initial_min_depth > self.initial_max_depth:
            raise InputError("initial_min_depth is above initial_max_depth; lower it.")
        if self.mutation_rate + self.crossover_rate > 1 + 1e-12:
            raise InputError("mutation_rate and crossover_rate add up to more than 1; lower one of them.")
        depth = min(self.max_depth, self.initial_max_depth)
        if self.population > (programs := _distinct_programs(min(depth, 3))):
            raise InputError(
                f"Only {programs:,} distinct programs have a depth of {depth} or less, too few for a population "
                f"of {self.population:,}; raise max_depth or initial_max_depth, or lower population."
            )
        if self.method == "custom" and not self.score:
            raise InputError("The method custom needs a score, such as --score my_file.py:my_score.")
        if self.score and not self.score.accepts(0, 0.0, 0, 0):
            raise InputError(f"The score {self.score.name} must take (food, novelty, size, generation).")
        if self.method == "map-elites":
            if not 0 < len(self.bins) == len(self.measures) == len(set(self.measures)):
                raise InputError("bins needs one count for each measure, and the measures must differ.")
            if math.prod(self.bins) > MAX_BINS:
                raise InputError(f"The grid has {math.prod(self.bins):,} bins; the limit for programs is {MAX_BINS:,}.")
        if isinstance(self.test_trails, TrailSet) and len(self.test_trails.trails) > MAX_TEST_TRAILS:
            raise InputError(f"There are more test trails than the limit of {MAX_TEST_TRAILS:,}.")

    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"pellets": len(self.trail.cells)}
        if self.method == "map-elites":
            facts |= {"minimize": False, "measures": self.ranges, "measure_names": self.measures}
        return facts

    def assets(self) -> dict[str, Array]:
        return super().assets() | {"test_trails": self.tests.asset}

    def shortened(self, share: float) -> tuple["AntGP", float]:
        generations = int(share * self.generations)
        return self.replaced(generations=generations), (generations + 1) / (self.generations + 1)

    def memory(self) -> int:
        longest = min(len(self.trail.cells), self.steps)
        nodes = max(200, int(2.34**self.initial_max_depth), int(2.34**self.mutation_depth))
        return self.population * (8 * nodes + 400 + longest) + 100 * self.trail.width * self.trail.height + (1 << 22)

    def disk(self, keep: bool) -> int:
        grid = 8 * math.prod(self.bins) * (self.method == "map-elites")
        tests = len(self.test_trails.trails) if isinstance(self.test_trails, TrailSet) else self.test_count
        return 28 * (self.generations + 1) + 4 * tests + grid + 300 + 300 * self.population * keep

    def probe(self, role: str) -> ScoreProbe:
        return ScoreProbe(count=4, pellets=len(self.trail.cells))

    def prepare(self) -> None:
        from fastqd.ant import engine

        engine.prepare(self)

    def run(self, seed: int, keep: bool, stop: threading.Event) -> Record:
        from fastqd.ant import engine

        return engine.run(self, seed, keep, stop)
