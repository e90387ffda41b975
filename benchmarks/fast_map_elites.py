"""Running hucebot/fast_map-elites from a binary that the user has built, and the same search in fastqd.

Its settings are compiled in: a 10-joint arm with genes from 0 to 1, a 64x64 grid, batches of 128, 1e6 evaluations,
and iso-line variation with deviations of 0.01 and, along the line, 0.15. It computes in float32 and seeds itself. Built
with TBB, it uses the cores that the calling process may use.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fastqd

SETTINGS = {
    "dimension": 10,
    "bins": "64x64",
    "batch": 128,
    "evaluations": 1_000_000,
    "variation": "iso-line",
    "sigma": 0.01,
    "line_sigma": 0.15,
}


@fastqd.problem(bounds=(0, 1), measures=[(0, 1), (0, 1)], worst=0)
def unit_arm(genes):
    headings = np.cumsum(2 * np.pi * genes - np.pi)
    return 1 - genes.std(ddof=1), (np.cos(headings).mean() / 2 + 0.5, np.sin(headings).mean() / 2 + 0.5)


def condition() -> fastqd.MapElites:
    return fastqd.MapElites(problem=unit_arm, **SETTINGS)


def run(binary: Path, seeds: range) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for _ in seeds:
            subprocess.run([binary.resolve()], cwd=folder, check=True, capture_output=True)
