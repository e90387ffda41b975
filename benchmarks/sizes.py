"""The cost of an evaluation at sizes far from the defaults, through Python and through the command line."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fastqd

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


def _row(engine, settings, seeds):
    condition = engine(**settings)
    fastqd.sweep(condition.shortened(0.1)[0], progress=False).table()  # compiles, imports and makes centroids
    options = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    began = time.perf_counter()
    table = fastqd.sweep(condition, seeds, "python.h5", workers=1, progress=False).table(programs=False)
    between = time.perf_counter()
    command = [
        sys.executable,
        "-m",
        "fastqd",
        engine.engine,
        *options,
        f"--seeds={seeds}",
        "--workers=1",
        "-o",
        "cli.h5",
    ]
    subprocess.run(command, check=True, capture_output=True)
    python, extra = between - began, time.perf_counter() - between - (between - began)
    for name in ("python.h5", "cli.h5"):
        Path(name).unlink()
    count = table["evaluations"] if "evaluations" in table else table["population"] * (table["last_generation"] + 1)
    name = " ".join([engine.engine, *options])
    return f"| `{name}` | {python / seeds * 1e3:,.1f} ms | {python / count.sum() * 1e9:,.0f} ns | {extra:.1f} s |"


def main():
    print("| Settings | A run | An evaluation | The command's extra time |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("large.trl").write_text(_large_trail())
        for engine, rows in ((fastqd.AntGP, ANT), (fastqd.MapElites, ELITES)):
            for settings, seeds in rows:
                print(_row(engine, settings, seeds), flush=True)


if __name__ == "__main__":
    main()
