"""The ways to pick parents by their scores."""

from typing import TYPE_CHECKING

import numpy as np

from fastqd.ant.parts import AntPart, Scratch
from fastqd.core.parts import Buffer
from fastqd.core.settings import Count, setting

if TYPE_CHECKING:
    from fastqd.ant.assembly import Assembly


class Proportionate(AntPart):
    def groups(self, population: int) -> tuple[float, float, float]:
        """The top group's share of the adjusted fitness, its weight, and the weight of the rest."""
        return 1.0, 1.0, 1.0

    def buffers(self, population: int) -> dict[str, Buffer]:
        reals, rows = Buffer(population), Buffer(population, np.int32)
        return {"shortfalls": reals, "wheel": reals, "order": rows, "spare": rows, "starts": Buffer(256, np.int32)}

    def join(self, assembly: "Assembly", scratch: Scratch) -> None:
        from fastqd.ant.selection import Roulette, roulette

        share, top_weight, rest_weight = self.groups(assembly.common.population)
        assembly.add("select", roulette, Roulette(share, top_weight, rest_weight, **scratch))


class OverSelection(Proportionate):
    """Koza's, as in lil-gp's `fitness_overselect`."""

    def groups(self, population: int) -> tuple[float, float, float]:
        return 320 / population if population >= 320 else 0.32, 0.8, 0.2


class Tournament(AntPart):
    tournament_size: Count = setting(7, "Programs in a tournament.", 1, 1000)

    def join(self, assembly: "Assembly", scratch: Scratch) -> None:
        from fastqd.ant.selection import Rivals, tournament

        assembly.add("select", tournament, Rivals(self.tournament_size))


SELECTIONS = {"over-selection": OverSelection, "tournament": Tournament, "proportionate": Proportionate}
