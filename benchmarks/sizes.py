"""The cost of an evaluation at sizes far from the defaults, through Python and through the command line."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fastqd

PASSES = 3  # over all rows; the quickest of each counts
ANT = [
    ({}, 40),
    ({"population": 50}, 400),
    ({"population": 100_000}, 1),
    ({"generations": 1000}, 2),
    ({"trail": "los-altos", "steps": 3000}, 10),
    ({"trail": "large.trl", "steps": 10_000}, 3),
    ({"method": "infinite-archive"}, 15),
    ({"method": "infinite-archive", "min_distance": 0}, 10),
    ({"method": "infinite-archive", "population": 5000}, 1),
    ({"method": "fixed-archive", "archive_size": 5000}, 3),
    ({"method": "knn-novelty"}, 10),
]
ELITES = [
    ({}, 40),
    ({"dimension": 1000}, 1),
    ({"dimension": 1000, "mutation_rate": 0.001}, 1),
    ({"bins": "1000x1000"}, 5),
    ({"batch": 1}, 2),
    ({"batch": 10_000}, 30),
    ({"cells": 10_000}, 10),
    ({"cells": 10_000, "measures": 10, "evaluations": 100_000}, 2),
]


def _large_trail():
    cells = np.random.default_rng(0).choice(256 * 256 - 1, 2000, replace=False) + 1
    return fastqd.Trail("large", 256, 256, [(cell % 256, cell // 256) for cell in cells]).text


def _arguments(engine, settings):
    return [engine.engine, *(f"--{key.replace('_', '-')}={value}" for key, value in settings.items())]


def _measure(engine, settings, seeds):
    """The seconds of a sweep from Python and from the command line, and its evaluations."""
    condition = engine(**settings)
    fastqd.sweep(condition.shortened(0.1)[0], progress=False).table()  # compiles, imports and makes centroids
    began = time.perf_counter()
    table = fastqd.sweep(condition, seeds, "python.h5", workers=1, progress=False).table(programs=False)
    between = time.perf_counter()
    arguments = [*_arguments(engine, settings), f"--seeds={seeds}", "--workers=1", "--out=cli.h5"]
    subprocess.run([sys.executable, "-m", "fastqd", *arguments], check=True, capture_output=True)
    ended = time.perf_counter()
    for name in ("python.h5", "cli.h5"):
        Path(name).unlink()
    count = table["evaluations"] if "evaluations" in table else table["population"] * (table["last_generation"] + 1)
    return between - began, ended - between, count.sum()


def main():
    rows = [(fastqd.AntGP, *row) for row in ANT] + [(fastqd.MapElites, *row) for row in ELITES]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("large.trl").write_text(_large_trail())
        least = np.min([[_measure(*row) for row in rows] for _ in range(PASSES)], axis=0)
    print("| Settings | A run | An evaluation | The command's extra time |\n|---|--:|--:|--:|")
    for (engine, settings, seeds), (python, command, count) in zip(rows, least, strict=True):
        costs = f"{python / seeds * 1e3:,.1f} ms | {python / count * 1e9:,.0f} ns | {command - python:.1f} s"
        print(f"| `{' '.join(_arguments(engine, settings))}` | {costs} |")


if __name__ == "__main__":
    main()
