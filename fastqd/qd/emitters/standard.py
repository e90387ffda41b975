"""The built-in emitters' settings and checks. Each imports its kernels when a run starts.

`benchmarks.steps` has the trials behind their default shares.
"""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from fastqd.core.errors import InputError
from fastqd.core.parsing import keyword, real_number
from fastqd.core.parts import Buffer
from fastqd.core.records import Array
from fastqd.core.settings import Count, Real, setting
from fastqd.qd.parts import Emitter, Started, Thresholds
from fastqd.qd.setup import LANES, ROUND, SLACK, WIDE, Setup, padded

if TYPE_CHECKING:
    from fastqd.qd.state import Context

MAX_SIGMA = 10**12
MAX_CMA_DIMENSION = MAX_CMA_BATCH = 2_000
_CMA_VECTORS = 6  # the rows that a CMA emitter keeps beside its two matrices


def _step(value: Any) -> float:
    if not 0 <= real_number(value) <= MAX_SIGMA:
        raise ValueError(f"it must be from 0 to {MAX_SIGMA:,}")
    return real_number(value)


def _sigma(value: Any) -> float | str | tuple[float, ...]:
    """One number, a percentage of each gene's range, a number for each gene, or each emitter's own percentage."""
    if keyword(value) == "auto":
        return "auto"
    if isinstance(value, str) and value.strip().endswith("%"):
        return f"{_step(value.strip()[:-1]):.12g}%"
    steps = tuple(map(_step, value.lower().split("x") if isinstance(value, str) else np.ravel(value).tolist()))
    return steps[0] if len(steps) == 1 else steps


def lineage_buffers(setup: Setup) -> dict[str, Buffer]:
    rows = Buffer(setup.capacity + WIDE, np.int32)
    return {"parents": rows, "mates": rows, "line_steps": Buffer(setup.capacity + SLACK)}


def _mutation_buffers(setup: Setup) -> dict[str, Buffer]:
    return lineage_buffers(setup) | {"steps": Buffer(ROUND + SLACK), "chosen": Buffer(ROUND // WIDE, np.uint32)}


class Mutating(Emitter):
    """An emitter with the setting `mutation_rate`."""

    mutation_rate: Real = setting(0.5, "The chance that a gene mutates.", 0, 1, varies="0.5, or the problem's")


class Stepping(Emitter):
    """An emitter with the setting `sigma`."""

    sigma: Annotated[float | str | tuple[float, ...], BeforeValidator(_sigma)] = setting(
        1.0,
        "The standard deviation of a step: in the genes' units, for each gene as 0.1x20x3, or as 5% of each range.",
        varies="1, or the problem's; a share of each range on your own",
    )
    default_share = "10%"

    def sigmas(self, setup: Setup) -> Array:
        """By gene."""
        if not isinstance(self.sigma, str):
            return np.resize(self.sigma, setup.dimension)
        share = float((self.default_share if self.sigma == "auto" else self.sigma)[:-1]) / 100
        return np.resize(share * (setup.domain.high - setup.domain.low), setup.dimension)

    def check(self, setup: Setup) -> None:
        if isinstance(self.sigma, str) and setup.domain.bounds is None:
            raise InputError(f"sigma cannot be {self.sigma}, as this problem has no bounds; give a number.")
        if isinstance(self.sigma, tuple) and len(self.sigma) != setup.dimension:
            raise InputError(
                f"sigma has {len(self.sigma)} numbers; give one, or one for each of {setup.dimension} genes."
            )


class Random(Emitter):
    needs_elites = False

    def start(self, context: "Context") -> Started:
        from fastqd.qd.emitters.sampling import random_solutions

        return Started([context.step(random_solutions)])


class Polynomial(Mutating):
    eta: Real = setting(10.0, "Polynomial mutation's crowding; more means smaller steps.", 0, 10**6)
    needs_bounds = True

    def buffers(self, setup: Setup) -> dict[str, Buffer]:
        return _mutation_buffers(setup) | {
            "spans": Buffer(setup.genes // WIDE, np.int64),
            "overshot": Buffer(setup.genes, np.uint64),
            "behind": Buffer(WIDE),
            "bounded_steps": Buffer(WIDE),
        }

    def start(self, context: "Context") -> Started:
        from fastqd.qd.emitters.polynomial import polynomial, state_of

        own = state_of(context, context.allocated(self), self.mutation_rate, self.eta)
        return Started([context.step(polynomial, own)])


class Gaussian(Stepping, Mutating):
    def buffers(self, setup: Setup) -> dict[str, Buffer]:
        return _mutation_buffers(setup) | {"chances": Buffer(setup.drawn_at_once)}

    def start(self, context: "Context") -> Started:
        from fastqd.qd.emitters.gaussian import gaussian, state_of

        own = state_of(context, context.allocated(self), self.sigmas(context.setup), self.mutation_rate, 0.0)
        return Started([context.step(gaussian, own)])


class IsoLine(Stepping):
    """Vassiliades and Mouret's: a step along the line to another elite, plus Gaussian noise."""

    line_sigma: Real = setting(0.2, "The same along the line to another elite, as a share of the way.", 0, 1000)
    default_share = "1%"

    def buffers(self, setup: Setup) -> dict[str, Buffer]:
        return _mutation_buffers(setup) | {"chances": Buffer(setup.drawn_at_once)}

    def start(self, context: "Context") -> Started:
        from fastqd.qd.emitters.gaussian import iso_line, state_of

        own = state_of(context, context.allocated(self), self.sigmas(context.setup), 1.0, self.line_sigma)
        return Started([context.step(iso_line, own)])


class CmaMe(Stepping):
    emitters: Count = setting(15, "CMA searches that share each batch.", 1, 10_000)
    needs_elites, default_batch, default_share = False, 540, "20%"

    def thresholds(self) -> Thresholds:
        return Thresholds()

    def check(self, setup: Setup) -> None:
        super().check(setup)
        if setup.batch % self.emitters or not 4 <= setup.batch // self.emitters <= MAX_CMA_BATCH:
            raise InputError(
                f"CMA's batch ({setup.batch}) must be emitters ({self.emitters}) times a count "
                f"from 4 to {MAX_CMA_BATCH:,}."
            )
        if setup.dimension > MAX_CMA_DIMENSION:
            raise InputError(f"CMA takes a dimension of at most {MAX_CMA_DIMENSION:,}; use another variation.")
        if not self.sigmas(setup).all():
            raise InputError("CMA needs a sigma above 0.")

    def buffers(self, setup: Setup) -> dict[str, Buffer]:
        share = setup.batch // self.emitters
        stride = padded(setup.dimension, WIDE) + LANES  # an odd number of lines, so that rows spread over the cache
        return {
            "emitters": Buffer((self.emitters, 2 * setup.dimension + _CMA_VECTORS, stride)),
            "means": Buffer(self.emitters * setup.dimension + SLACK),
            "noise": Buffer(setup.genes),
            "order": Buffer(share, np.int64),
            "weights": Buffer(share // 2),
            "steps": Buffer((share // 2 + 1) * stride),
            "scaled": Buffer(share // 2 + 1),
        }

    def start(self, context: "Context") -> Started:
        from fastqd.qd.emitters.cma import adapt, sample, state_of

        own = state_of(context, context.allocated(self), self.sigmas(context.setup))
        return Started([context.step(sample, own)], told=[context.step(adapt, own)])


class CmaMae(CmaMe):
    learning_rate: Real = setting(0.01, "How fast a bin's threshold follows its solutions.", 0, 1)

    def thresholds(self) -> Thresholds:
        return Thresholds(annealed=True, learning_rate=self.learning_rate)

    def check(self, setup: Setup) -> None:
        super().check(setup)
        if setup.domain.worst is None:
            raise InputError("cma-mae starts its thresholds at the worst objective; add worst=... to @fastqd.problem.")
