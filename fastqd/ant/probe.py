"""Fixed inputs for a user's score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.functions.trials import Probe, shown


@dataclass(frozen=True)
class ScoreProbe(Probe):
    pellets: int

    def call(self, function: Any, index: int) -> Any:
        index %= self.count
        food, novelty = self.pellets * (index + 1) // self.count, float(self.pellets * ((3 * index + 2) % 8) // 8)
        return function(food, novelty, 7 + 40 * index * index, 13 * index)

    def numbers(self, result: Any, name: str) -> list[float]:
        if not isinstance(result, int | float | np.number | np.bool_):
            raise InputError(f"The score {name} must return one number, not {shown(result)}.")
        return [float(result)]
