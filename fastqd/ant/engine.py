"""One ant run: its stages, and the record that it leaves."""

import functools
import threading
from typing import Any

import numpy as np

from fastqd.ant import state
from fastqd.ant.adapter import calls_of
from fastqd.ant.archive import WIDTH
from fastqd.ant.breeding import breed, populate, repopulate
from fastqd.ant.evaluation import end_generation, walk_population
from fastqd.ant.illumination import offer_to_grid
from fastqd.ant.nodes import OPCODE, SIZE_SHIFT
from fastqd.ant.novelty import NOVELTIES
from fastqd.ant.scoring import SCORES
from fastqd.ant.selection import SELECTIONS, any_elite
from fastqd.ant.settings import AntGP
from fastqd.ant.state import Run
from fastqd.ant.trail import TrailSet
from fastqd.ant.trial import food_on
from fastqd.core.records import Array, Block, Record, Scalar
from fastqd.functions import running
from fastqd.kernels.loop import Pinned, Step


def stages(settings: AntGP) -> list[Any]:
    """One generation, in order."""
    if settings.method == "random":
        return [repopulate, walk_population, end_generation]
    if settings.method == "map-elites":
        return [populate, any_elite, breed, walk_population, offer_to_grid, end_generation]
    novelty = NOVELTIES.get(settings.novelty_source or "", [])
    score = None if settings.method == "custom" else SCORES[settings.method]
    return [populate, SELECTIONS[settings.selection], breed, walk_population, *novelty, score, end_generation]


def prepare(settings: AntGP) -> None:
    running.prepare(calls_of(settings))


def _opcodes(nodes: Array, start: int) -> Array:
    return (nodes[start : start + (nodes[start] >> SIZE_SHIFT)] & OPCODE).astype(np.uint8)


def _programs(name: str, run: Run, individuals: Array, **columns: Array) -> dict[str, Block]:
    columns |= {field: individuals[field] for field in ("food", "size")}
    opcodes = np.concatenate([_opcodes(run.nodes, start) for start in individuals["start"]])
    return {
        name: Block.along("program", columns, ragged=True),
        f"{name}_nodes": Block.along("node", {"opcode": opcodes}, ragged=True),
    }


def _extras(settings: AntGP, run: Run) -> dict[str, Block]:
    """The final population, the archive of behaviors and the grid's programs."""
    population = run.population
    blocks = _programs("populations", run, population, novelty=population["novelty"], score=population["score"])
    if members := int(run.archive.tally["members"]):
        places = run.archive.places[:members]
        lengths = run.archive.lengths[places].astype(np.int32)
        owner = np.repeat(places, lengths)
        position = np.arange(len(owner)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        cells = settings.trail.cells[run.archive.pellets[owner // WIDTH, position, owner % WIDTH] - 1]
        y, x = np.divmod(cells.astype(np.int32), settings.trail.width)
        blocks["archives"] = Block.along("member", {"food": lengths}, ragged=True)
        blocks["archives_pellets"] = Block.along("pellet", {"x": x, "y": y}, ragged=True)
    if filled := int(run.grid.filled[0]):
        order = np.argsort(run.grid.bin[:filled])
        blocks |= _programs("elites", run, run.individuals[2 * settings.population + order], bin=run.grid.bin[order])
    return blocks


@functools.lru_cache(maxsize=8)
def _pellet_counts(tests: TrailSet) -> Array:
    return np.array([len(trail.cells) for trail in tests.trails])


def _record(settings: AntGP, run: Run, keep: bool) -> Record:
    last, food = int(run.now["generation"]), int(run.now["champion_food"])
    run.curves[last:] = run.curves[last]
    start = state.region_start(run.rules, state.CHAMPION)
    champion = _opcodes(run.nodes, start)
    test_food = food_on(settings.tests, run.nodes[start : start + len(champion)], settings.steps)
    train, tests = food / len(settings.trail.cells), np.sort(test_food / _pellet_counts(settings.tests))
    median = float(tests[len(tests) // 2] + tests[(len(tests) - 1) // 2]) / 2
    numbers: dict[str, Scalar] = {
        "train": train,
        "test_median": median,
        "test_max": float(tests[-1]),
        "test_min": float(tests[0]),
        "generalization_error": train - median,
        "solved": train == 1,
        "champion_generation": int(run.now["champion_generation"]),
        "champion_size": len(champion),
        "last_generation": last,
    }
    blocks = {
        "champions": Block.along("node", {"opcode": champion}, ragged=True),
        "curves": Block.along("generation", {name: run.curves[name] for name in state.CURVES}),
        "tests": Block.along("trail", {"food": test_food}),
    }
    if settings.method == "map-elites":
        blocks["grids"] = run.grid.block(settings.bins, minimize=False)
    return Record(numbers, blocks | (_extras(settings, run) if keep else {}))


def run(settings: AntGP, seed: int, keep: bool, stop: threading.Event) -> Record:
    pinned = Pinned(state.start(settings, seed))

    def enlarge() -> None:
        pinned.replace(state.enlarge(settings, pinned.state))

    with running.users_in_run(calls_of(settings), seed, stop) as users:
        steps = [
            users.step("score", pinned) if stage is None else Step(stage, pinned, enlarge=enlarge)
            for stage in stages(settings)
        ]
        users.loop(steps).until_done()
        users.confirm()
        record = _record(settings, pinned.state, keep)
        return Record(record.numbers, record.blocks | users.blocks())
