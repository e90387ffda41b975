"""What several test files share."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import fastqd

ROOT = Path(__file__).parents[1]
FASTQD = [sys.executable, "-m", "fastqd"]
SMALL_ANT = {"population": 30, "generations": 3, "steps": 100, "test_count": 4}
SMALL_ELITES = {"dimension": 3, "bins": "6x6", "evaluations": 600, "batch": 50}


class Outcome(NamedTuple):
    out: str
    err: str


def options(settings):
    return " ".join(f"--{key.replace('_', '-')} {value}" for key, value in settings.items())


ANT, ELITES = f"ant {options(SMALL_ANT)}", f"map-elites {options(SMALL_ELITES)}"


def small_ant(**changes):
    return fastqd.AntGP(**SMALL_ANT | changes)


def small_elites(**changes):
    return fastqd.MapElites(**SMALL_ELITES | changes)


def places_of(measures, objectives=0.0, **settings):
    """The bins or cells of children with these results."""
    from fastqd.kernels.loop import Loop
    from fastqd.qd.search import Searcher

    count = len(measures)
    searcher = Searcher(small_elites(**settings, batch=count, evaluations=count).recipe(), 0)
    batch = searcher.search.batch
    batch.measures[:, :count], batch.objectives[:count] = measures.T, objectives
    Loop(searcher.grid.placing).once()
    return batch.places[:count].tolist()


def sweep(*arguments, **keywords):
    return fastqd.sweep(*arguments, **{"progress": False} | keywords)


def reference(name):
    with (ROOT / "data" / "reference" / name).open() as file:
        return list(csv.DictReader(file))


def contents(results):
    """Every number and array, by condition and seed."""
    results = results if isinstance(results, fastqd.Results) else fastqd.load(results)
    keys = zip(results.column("condition"), results.column("seed").tolist(), strict=True)
    return {
        (results.descriptions[condition].id, seed): (
            repr(record.numbers),
            {(kind, name): block[name].tobytes() for kind, block in record.blocks.items() for name in block.arrays},
        )
        for (condition, seed), record in zip(keys, results.stored.records(results.rows), strict=True)
    }


def in_new_process(command, **environment):
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=400)
    assert done.returncode == 0, done.stdout + done.stderr
    return Outcome(done.stdout, done.stderr)


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return value
