"""A traced function, and how to run it from Python."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import aligned
from fastqd.tracing.interpreter import DIMENSION, FIELDS, OUTPUTS, WIDTH, Machine, Op, execute, run_tape


class Evaluations(NamedTuple):
    objectives: Array  # (n,)
    measures: Array  # (measures + extras, n)
    doubts: Array  # (n,), true where only Python can tell the result


@dataclass(frozen=True, eq=False)
class Tape:
    """A function as straight-line code. It can be pickled, and shared between threads.

    setup: instructions that run once, and fill the registers that hold constants.
    code, constants, layout: as in a `Machine`, but without the parameters.
    inputs: the parameters that may be given other values of the same type. The values of the rest are in the tape.
    extras: the names of the last outputs, which follow the objective and the measures.
    """

    setup: Array
    code: Array
    constants: Array
    layout: Array
    register_count: int
    inputs: tuple[str, ...]
    extras: tuple[str, ...]

    @property
    def size(self) -> int:
        """The instructions that run for each child."""
        return len(self.code) // FIELDS

    @property
    def outputs(self) -> int:
        """How many numbers an evaluation gives, the objective included."""
        return len(self.layout) - OUTPUTS

    @property
    def is_random(self) -> bool:
        return bool((self.code[::FIELDS] == Op.STREAM).any())

    def machine(self, parameters: Mapping[str, Any] | None = None) -> Machine:
        """A new machine for `run_tape`. `parameters` needs a value for each of `inputs`."""
        values, width = [float((parameters or {})[name]) for name in self.inputs], int(self.layout[WIDTH])
        machine = Machine(
            self.setup, np.append(values, self.constants), self.layout, aligned(self.register_count * width)
        )
        execute(machine, np.empty(0), 0, 0, np.empty(width, bool))
        return machine._replace(code=self.code)

    def evaluate(
        self, solutions: Any, parameters: Mapping[str, Any] | None = None, key: int = 0, first: int = 0
    ) -> Evaluations:
        """Run the tape on an (n, dimension) array. `key` and `first` address the random numbers, as in `run_tape`."""
        solutions, dimension = np.array(solutions, float, order="C"), self.layout[DIMENSION]
        if solutions.shape[1:] != (dimension,):
            raise ValueError(f"The tape takes rows of {dimension} genes, not the shape {solutions.shape}.")
        count = len(solutions)
        results = Evaluations(np.empty(count), np.empty((self.outputs - 1, count)), np.empty(count, bool))
        run_tape(self.machine(parameters), solutions.ravel(), count, key, first, *results)
        return results
