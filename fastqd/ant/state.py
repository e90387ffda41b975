"""Everything that an ant run holds between stages, and how it grows."""

import math
from typing import Any, NamedTuple

import numpy as np

from fastqd.ant import archive
from fastqd.ant.behaviors import UNKNOWN, Behaviors, carry_over, make_behaviors
from fastqd.ant.nodes import SIZE_SHIFT, SPAN
from fastqd.ant.settings import MEASURES, AntGP
from fastqd.ant.trail import Trail
from fastqd.ant.walking import ANTS, COPIES, LINE, Walkers, first_pose, lay_food, make_walkers
from fastqd.core.records import Array
from fastqd.kernels.grid import Grid, empty_grid
from fastqd.kernels.jit import fields, inline
from fastqd.kernels.random import key_of

# What a stage that returns FULL is short of.
NODES, STATES, BEHAVIORS, MEMBERS = range(4)

# `nodes` has four regions. Even and odd generations take turns in the first two.
ELITES, CHAMPION = 2, 3

INDIVIDUAL = np.dtype(
    [
        ("start", np.int64),  # in `nodes`
        ("behavior", np.int32),
        ("food", np.int32),
        ("score", np.float64),
        ("novelty", np.float64),
        ("size", np.int32),
        ("fresh", np.bool_),  # to be scored and offered to the archive, unlike a copy
    ],
    align=True,
)

CURVES = {
    "best_food": np.int32,
    "mean_food": float,
    "mean_size": float,
    "behaviors": np.int32,
    "archive_size": np.int32,
}
GENERATION = np.dtype(list(CURVES.items()), align=True)


class Run(NamedTuple):
    rules: Any  # the settings, as kernels read them
    now: Any  # counters
    nodes: Array  # scratch for one random tree, then the regions
    individuals: Array  # two populations, then a row for each slot of the grid
    parents: Array  # by child: the row of its parent
    whole: Array  # scratch of whole numbers
    real: Array  # scratch of floats
    walkers: Walkers
    food: Array  # by cell and ant
    cells: Array  # by pellet: the index in `food` of the first ant's copy
    behaviors: Behaviors
    archive: archive.Archive
    gaps: Array  # by member of a fixed archive: the distance to the nearest other member
    peers: archive.Archive  # the population's distinct behaviors, for knn-novelty
    grid: Grid
    measures: Array  # by measure of the grid: its kind, the end of its range and its number of bins
    curves: Array  # of GENERATION

    @property
    def population(self) -> Array:
        first = first_row(self.rules, int(self.now["generation"]))
        return self.individuals[first : first + self.rules["population"]]


@inline
def first_row(rules: Any, generation: int) -> Any:
    return (generation & 1) * rules["population"]


@inline
def region_start(rules: Any, region: int) -> Any:
    return rules["scratch"] + region * (rules["room"] + SPAN)


def _rules(settings: AntGP, seed: int) -> Any:
    trail = settings.trail
    deepest = max(settings.initial_max_depth, settings.mutation_depth)
    values = {
        "key": key_of(seed),
        "pellets": len(trail.cells),
        "longest": min(len(trail.cells), settings.steps),
        "first_pose": first_pose(trail),
        "scratch": 3 ** (deepest + 1) // 2 + 2 * SPAN,
        "room": 192 * settings.population + 4096,
    }
    return fields(**values, **{name: value for name, value in vars(settings).items() if isinstance(value, int | float)})


def _nodes(rules: Any) -> Array:
    return np.empty(region_start(rules, CHAMPION + 1), np.uint32)


def pellet_type(trail: Trail) -> Any:
    return np.uint8 if len(trail.cells) < 256 else np.uint16


def start(settings: AntGP, seed: int) -> Run:
    rules, trail, population = _rules(settings, seed), settings.trail, settings.population
    longest = int(rules["longest"])
    dtype = pellet_type(trail)
    gridded = settings.method == "map-elites"
    axes = zip(settings.measures, settings.ranges, settings.bins, strict=True) if gridded else ()
    bins = math.prod(settings.bins) if gridded else 0
    individuals = np.zeros(2 * population + bins, INDIVIDUAL)
    individuals["behavior"] = UNKNOWN
    members = settings.archive_size if settings.novelty_source == "fixed-archive" else archive.WIDTH
    remembered = min(population * (settings.generations + 1), max(4 * population, 1 << 15)) + ANTS
    return Run(
        rules=rules,
        now=fields(
            generation=0,
            row=0,
            lacking=0,
            needed=0,
            elite_nodes=0,
            champion_food=0,
            champion_generation=0,
            closest=0,
        ),
        nodes=_nodes(rules),
        individuals=individuals,
        parents=np.empty(population + 1, np.int32),
        whole=np.empty(4 * population + 2048, np.int32),
        real=np.empty(2 * population),
        walkers=make_walkers(trail, dtype, longest, 8192),
        food=lay_food([trail] * ANTS, dtype),
        cells=np.concatenate([[0], trail.cells * COPIES]).astype(np.uint32),
        behaviors=make_behaviors(remembered, (remembered + ANTS) * LINE + ANTS * longest, dtype),
        archive=archive.make_archive(members, longest, dtype),
        gaps=np.zeros(members + LINE, dtype),
        peers=archive.make_archive(population if settings.novelty_source == "knn-novelty" else 0, longest, dtype),
        grid=empty_grid(bins),
        measures=np.array([(MEASURES.index(name), end, count) for name, (_, end), count in axes], int).reshape(-1, 3),
        curves=np.zeros(settings.generations + 1, GENERATION),
    )


def _more_nodes(run: Run) -> Run:
    rules, room = run.rules, int(run.rules["room"])
    old = run.nodes[rules["scratch"] :].reshape(CHAMPION + 1, -1)
    rules["room"] = room + room // 2
    nodes = _nodes(rules)
    new = nodes[rules["scratch"] :].reshape(CHAMPION + 1, -1)
    # Only the parts in use are copied, so that the rest takes no memory.
    regions, offsets = np.divmod(np.maximum(run.individuals["start"] - rules["scratch"], 0), old.shape[1])
    ends = np.zeros(CHAMPION + 1, int)
    np.maximum.at(ends, regions, offsets + run.individuals["size"])
    ends[CHAMPION] = old[CHAMPION, 0] >> SIZE_SHIFT if run.now["generation"] else 0
    for region, end in enumerate(ends):
        new[region, :end] = old[region, :end]
    run.individuals["start"] = rules["scratch"] + regions * new.shape[1] + offsets
    return run._replace(nodes=nodes)


def _fresh_behaviors(run: Run) -> Run:
    """Forget the behaviors that no individual has: the table is only a cache of the others."""
    old, numbers = run.behaviors, run.individuals["behavior"].copy()
    alive = np.unique(numbers[numbers != UNKNOWN])
    spare = ANTS * (int(run.rules["longest"]) + LINE)
    pellets = 3 * (int(old.table["food"][alive].sum()) + LINE * len(alive)) + 2 * spare
    new = make_behaviors(max(len(old.table), 2 * len(alive) + ANTS), max(len(old.pellets), pellets), old.pellets.dtype)
    carry_over(old, new, numbers)
    run.individuals["behavior"] = numbers
    return run._replace(behaviors=new)


def enlarge(settings: AntGP, run: Run) -> Run:
    lacking = run.now["lacking"]
    if lacking == NODES:
        return _more_nodes(run)
    if lacking == BEHAVIORS:
        return _fresh_behaviors(run)
    if lacking == MEMBERS:
        return run._replace(archive=archive.doubled(run.archive))
    walkers = make_walkers(settings.trail, run.food.dtype, run.rules["longest"], 2 * run.now["needed"])
    return run._replace(walkers=walkers)
