"""Running lil-gp's ant from a binary that the user has built."""

import subprocess
import tempfile
from pathlib import Path

from fastqd.ant.trail import load_trail

# Its output is cut to the least that it allows.
SETTINGS = {
    "app.trail": "trail",
    "app.maxtime": 400,
    "pop_size": 1000,
    "max_generations": 50,
    "max_depth": 17,
    "init.method": "half_and_half",
    "init.depth": "2-6",
    "output.basename": "run",
    "output.detail": 0,
    "output.stt_interval": 1000,
    "breed_phases": 2,
    "breed[1].rate": 0.9,
    "breed[2].rate": 0.1,
}
SELECTIONS = {"over-selection": "fitness_overselect", "tournament": "(tournament, size=7)"}


def run(binary: Path, seeds: range, operator: str = "mutation", selection: str = "over-selection") -> None:
    select = f"select={SELECTIONS[selection]}"
    settings = SETTINGS | {"breed[1].operator": f"{operator}, {select}", "breed[2].operator": f"reproduction, {select}"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trail").write_text(load_trail("santa-fe").text)
        Path(folder, "settings").write_text("".join(f"{key} = {value}\n" for key, value in settings.items()))
        for seed in seeds:
            command = [binary.resolve(), "-f", "settings", "-q", "-p", f"random_seed={seed + 1}"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
