"""What the parts of one run add their stages to."""

from collections.abc import Callable
from typing import Any

from fastqd.ant.state import Common, Evolution, with_more_nodes
from fastqd.core.records import Record
from fastqd.functions.running import Users
from fastqd.kernels.loop import Pinned, Stage, Step

PHASES = ("select", "breed", "walk", "novelty", "score", "end")  # of a generation, in order


class Assembly:
    """With `keep`, the outputs are to include their bulky blocks."""

    def __init__(self, common: Common, run: Evolution, users: Users, keep: bool) -> None:
        self.common, self.run, self.users, self.keep = common, Pinned(run), users, keep
        self.phases: dict[str, list[Step]] = {phase: [] for phase in PHASES}
        self.outputs: list[Callable[[Evolution], Record]] = []  # the parts' numbers and blocks, once the run ends

    def add(self, phase: str, stage: Stage, *own: Any, enlarge: Callable[[], None] | None = None) -> None:
        """Add `stage(run, own)` to a phase. If it says FULL, it gets room for more nodes, or what `enlarge` makes."""
        run = self.run
        step = Step(stage, run, *own, enlarge=enlarge or (lambda: run.replace(with_more_nodes(run.state))))
        self.phases[phase].append(step)
