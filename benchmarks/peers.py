"""fastqd beside lil-gp, DEAP, pyribs and fast_map-elites, on one core.

Each row alternates the two contenders for several rounds, and reports the medians. fastqd's time is that
of a whole sweep to a file, checkpoints, champion tests and storage included, divided by its runs.
"""

import argparse
import functools
import itertools
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

import fastqd
from benchmarks import deap_ant, fast_map_elites, lilgp, problems, pyribs
from fastqd import AntGP, MapElites
from fastqd.sweeps.provenance import processor, versions

METHODS = ("quality", "combined", "infinite-archive", "fixed-archive")
USERS = {"as a loop": problems.rastrigin_loop, "in NumPy": problems.rastrigin_numpy}


class Gaussian:
    """What pyribs' `GaussianEmitter` does, as a user would write it."""

    def __init__(self, domain, rng, step=1.0):
        self.rng, self.step = rng, step

    def ask(self, archive, count):
        parents = archive.solutions[self.rng.integers(len(archive), size=count)]
        return parents + self.step * self.rng.standard_normal(parents.shape)

    def tell(self, archive, batch):
        pass


def _sweep(conditions, seeds):
    with tempfile.TemporaryDirectory() as folder:
        fastqd.sweep(conditions, seeds, Path(folder, "runs.h5"), workers=1, progress=False)


def _ask_and_tell(conditions, seeds):
    """Like pyribs, it stores nothing."""
    for seed in seeds:
        search = fastqd.Search(conditions[0], seed)
        while not search.done:
            search.tell(*pyribs.rastrigin_values(search.ask()))
        search.result()


class Row(NamedTuple):
    group: str
    name: str
    conditions: list
    seeds: int  # of fastqd, in each round
    peer: str
    run_peer: Callable[[range], object]
    peer_seeds: int = 1
    rounds: int = 5
    run_own: Callable[[list, range], object] = _sweep


def _each(function, **options):
    return lambda seeds: [function(seed, **options) for seed in seeds]


def rows(binary, arm_binary):
    if binary:
        mutation = functools.partial(lilgp.run, binary)
        yield Row("ant", "Santa Fe, quality", [AntGP()], 100, "lil-gp", mutation, 6)
        yield Row(
            "ant", "Santa Fe, mean of the four methods", [AntGP(method=m) for m in METHODS], 25, "lil-gp", mutation, 6
        )
        for selection in lilgp.SELECTIONS:
            crossover = functools.partial(lilgp.run, binary, operator="crossover", selection=selection)
            ours = [AntGP(crossover_rate=0.9, selection=selection)]
            yield Row("ant", f"crossover, {selection}", ours, 100, "lil-gp", crossover, 6)
    yield Row("deap", "Santa Fe, quality", [AntGP()], 100, "DEAP", _each(deap_ant.run), rounds=2)
    for size, variation in itertools.product((3, 6, 10, 14), ("polynomial", "gaussian")):
        ours, theirs = [MapElites(dimension=size, variation=variation)], _each(pyribs.rastrigin, dimension=size)
        yield Row("rastrigin", f"Rastrigin, {size} genes, {variation}", ours, 100, "pyribs", theirs)
    for size, (style, function) in itertools.product((3, 10, 14), USERS.items()):
        ours, name = [MapElites(problem=function, dimension=size)], f"A user's Rastrigin {style}, {size} genes"
        yield Row("user", name, ours, 100, "pyribs", _each(pyribs.rastrigin, dimension=size), rounds=3)
        yield Row("built-in", name, ours, 40, "built-in", functools.partial(_sweep, [MapElites(dimension=size)]), 40, 3)
    if arm_binary:
        theirs = functools.partial(fast_map_elites.run, arm_binary)
        yield Row("arm", "A user's arm, iso-line", [fast_map_elites.condition()], 100, "fast_map-elites", theirs, 4)
    theirs = _each(pyribs.rastrigin, dimension=10)
    yield Row("emitters", "Rastrigin, a user's Gaussian emitter", [MapElites(variation=Gaussian)], 10, "pyribs", theirs)
    domain = fastqd.Domain(bounds=(-5.12, 5.12), measures=[(-5.12, 5.12)] * 2)
    told = [MapElites(problem=domain, variation="gaussian", mutation_rate=1, sigma=1)]
    yield Row("emitters", "Rastrigin in NumPy, by ask and tell", told, 5, "pyribs", theirs, run_own=_ask_and_tell)
    for name, seeds, sizes in (
        ("2 genes", 100, {"dimension": 2}),
        ("100 genes", 12, {"dimension": 100}),
        ("1,000 genes, 2e5 evaluations", 4, {"dimension": 1000, "evaluations": 200_000}),
        ("batch 1, 2e4 evaluations", 100, {"dimension": 10, "batch": 1, "evaluations": 20_000}),
        ("batch 10,000", 50, {"dimension": 10, "batch": 10_000}),
    ):
        ours, theirs = [MapElites(variation="gaussian", **sizes)], _each(pyribs.rastrigin, **sizes)
        yield Row("sizes", f"Rastrigin, gaussian, {name}", ours, seeds, "pyribs", theirs, rounds=3)
    for variation, cells in [*itertools.product(("gaussian", "iso-line"), (0, 10_000)), ("cma-mae", 0)]:
        ours = [MapElites(problem="lp-sphere", variation=variation, cells=cells)]
        theirs = _each(pyribs.linear_projection, variation=variation, cells=cells)
        name, adaptive = f"lp-sphere, {variation}" + ", CVT" * bool(cells), variation == "cma-mae"
        yield Row("lp", name, ours, 1 if adaptive else 4, "pyribs", theirs, rounds=1 if adaptive else 2)


def _seconds(work, seeds):
    began = time.perf_counter()
    work(seeds)
    return (time.perf_counter() - began) / len(seeds)


def measure(row):
    row.run_own([condition.shortened(0.02)[0] for condition in row.conditions], range(1))  # compiles
    ours, theirs = [], []
    for turn in range(row.rounds):
        seeds = range(turn * row.seeds, (turn + 1) * row.seeds)
        ours.append(_seconds(functools.partial(row.run_own, row.conditions), seeds) / len(row.conditions))
        theirs.append(_seconds(row.run_peer, range(turn * row.peer_seeds, (turn + 1) * row.peer_seeds)))
    ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
    own, peer, ratio = map(statistics.median, (ours, theirs, ratios))
    digits = ",.0f" if ratio >= 10 else ".1f" if ratio >= 2 else ".2f"
    spread = f" ({min(ratios):{digits}} to {max(ratios):{digits}})" * (len(ratios) > 1)
    return f"| {row.name} | {own * 1e3:,.1f} ms | {row.peer} | {peer * 1e3:,.0f} ms | {ratio:{digits}}{spread} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "groups", nargs="*", help="ant, deap, rastrigin, user, built-in, arm, emitters, sizes or lp; the default is all"
    )
    parser.add_argument("--lilgp", type=Path, help="the path of lil-gp's ant binary")
    parser.add_argument("--fast-map-elites", type=Path, help="the path of its binary; without it, its row is left out")
    arguments = parser.parse_args()
    if not arguments.lilgp:
        print("No lil-gp binary was given (--lilgp PATH, or make bench LILGP=PATH), so its rows are left out.")
    elif not arguments.lilgp.is_file():
        parser.error(f"there is no file {arguments.lilgp}")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"{processor()}; {versions()}\n\n| Run | fastqd | Peer | Peer's time | Ratio |\n|---|--:|---|--:|--:|")
    with threadpool_limits(1):
        for row in rows(arguments.lilgp, arguments.fast_map_elites):
            if row.group in (arguments.groups or [row.group]):
                print(measure(row), flush=True)


if __name__ == "__main__":
    main()
