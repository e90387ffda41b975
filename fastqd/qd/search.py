"""One search, put together from its parts. Sweeps, `fastqd.run` and ask and tell all drive it."""

from collections.abc import Iterable, Sequence

import numpy as np

from fastqd.core.errors import NeedsPythonError, RunFailedError
from fastqd.core.records import Array, Block, Record, Scalar
from fastqd.functions.running import Users
from fastqd.kernels.jit import allocated
from fastqd.kernels.loop import Step
from fastqd.qd import noise
from fastqd.qd.archives.grid import SCORES, ScoringGrid
from fastqd.qd.averaging import averaging_steps
from fastqd.qd.emitters.rounding import rounding_steps
from fastqd.qd.emitters.sampling import GivenSolutions, first_solutions, given_solutions
from fastqd.qd.parts import Recipe
from fastqd.qd.problems.streams import reseeding_steps
from fastqd.qd.state import Context, Pool, SearchState, solutions_of


class Searcher:
    """A batch takes the steps `asking`, then `evaluating` and `averaging` for each sample, and then `telling`.

    `reference` holds each bin's best objective, and `key` replaces that of the seed.
    """

    def __init__(
        self,
        recipe: Recipe,
        seed: int,
        users: Users | None = None,
        reference: Array | None = None,
        key: int | None = None,
    ) -> None:
        setup, archive = recipe.setup, recipe.archive
        context = Context(setup, seed, archive.members(setup) if archive else setup.bins, users, key)
        elites = Pool(**allocated(setup.pool_buffers(setup.bins))) if archive else context.search.pool
        self.recipe, self.context = recipe, context
        self.grid = ScoringGrid(context, elites, recipe.has_cells, reference)
        self._corrected: ScoringGrid | None = None
        self._noise: dict[str, Scalar] = {}
        self.is_noisy = bool(recipe.problem.corrections()) and not recipe.problem.may_hide_noise()

        emitter = recipe.emitter.start(context)
        self._started = [emitter]
        sampling = [context.step(first_solutions)] if recipe.emitter.needs_elites else []
        self.asking = [*self._for_emitter([*sampling, *emitter.steps], 0), *rounding_steps(context)]
        if recipe.starts is not None:
            self.asking.append(context.step(given_solutions, GivenSolutions(recipe.starts.flatten())))

        self.averaging = averaging_steps(context)
        if not recipe.is_told:
            self._started.append(problem := recipe.problem.start(context))
            self.evaluating = problem.steps

        self.telling = list(self.grid.placing)
        if self._counts_losses:
            self.telling.append(self.grid.noting_losses)
        if archive:
            self._started.append(steering := archive.start(context))
            self.telling += steering.steps
        elif thresholds := recipe.emitter.thresholds():
            self.telling.append(self.grid.judging(thresholds))
        self.telling += [*self._for_emitter(emitter.told, 1), self.grid.ending]

    @property
    def search(self) -> SearchState:
        return self.context.search

    @property
    def _counts_losses(self) -> bool:
        return self.recipe.problem.is_users or bool(self.grid.feasibility)

    def _for_emitter(self, steps: Sequence[Step], phase: int) -> Sequence[Step]:
        """An emitter's steps, with its random numbers before them, and with some infeasible parents in the pool."""
        if not steps:
            return []
        steps = [*reseeding_steps(self.context, self.recipe.emitter.calls(self.recipe.setup), phase), *steps]
        guides = self.grid.feasibility
        return [guides.lending, *steps, guides.withdrawing] if guides else steps

    @property
    def steps(self) -> list[Step]:
        """All those of a batch."""
        return [*self.asking, *[*self.evaluating, *self.averaging] * self.recipe.setup.samples, *self.telling]

    @property
    def evaluations(self) -> int:
        return int(self.search.progress["evaluations"]) * self.recipe.setup.samples

    @property
    def has_results(self) -> bool:
        """Whether any child has been kept, or was merely infeasible."""
        return not self.grid.is_empty or bool(self.grid.feasibility and self.grid.feasibility.infeasible)

    def require_results(self, fast: Iterable[str]) -> None:
        """Fail a run that has none. The user's functions that are named, which are not Python, may be to blame."""
        if not self.has_results:
            for name in fast:
                raise NeedsPythonError(name, "every child is discarded")
            batch, domain = self.search.batch, self.recipe.setup.domain
            constraints = ", each constraint a number," * bool(domain.constraints)
            extras = dict(zip(domain.extras, batch.outputs[len(domain.measures) :, 0].tolist(), strict=True))
            unknown = [f"no number for {name}" for name in domain.constraints if not extras[name] < np.inf]
            raise RunFailedError(
                f"Every child was discarded: the objective must be finite{constraints} and the measures within "
                f"{list(domain.measures)}.\nThe last batch began with the solution "
                f"{solutions_of(self.search)[0].tolist()}, {', '.join(unknown) or f'objective {batch.objectives[0]}'} "
                f"and measures {batch.measures[:, 0].tolist()}"
            )

    def correcting(self, looks_for_noise: bool) -> noise.Evaluating[None]:
        """Make the corrected archive, if the problem is noisy. It yields solutions, and is sent their results.

        looks_for_noise: whether to try some elites again, if the problem is not known to be noisy.
        """
        setup, samples = self.recipe.setup, self.recipe.problem.corrections()
        if not (samples and (self.is_noisy or looks_for_noise)):
            return
        if self.grid.is_empty:  # nothing was feasible
            self._corrected = self.grid
            return
        _, solutions, apparent, outputs = self.grid.elites()
        if not self.is_noisy and (yield from noise.repeats(solutions, apparent, outputs)):
            return
        self.is_noisy = True
        for part in self._started:
            solutions, apparent = part.finalists() if part.finalists else (solutions, apparent)
        if isinstance(samples, str):
            medians = yield from noise.default_medians(solutions, apparent, self.evaluations, setup.domain)
        else:
            medians = yield from noise.medians(solutions, apparent, samples, setup.domain)
        corrected = self.grid.refilled(solutions, medians.objectives, medians.outputs)
        numbers: dict[str, Scalar] = {"elite_samples": float(medians.samples), "qd_score_error": medians.qd_score_error}
        if not corrected.is_empty:
            _, solutions, objectives, _ = corrected.elites()
            leader = solutions[np.argmax(setup.domain.sign * objectives)]
            best = yield from noise.fresh_objective(leader, medians.samples, self.evaluations, setup.domain)
            numbers |= {} if np.isnan(best) else {"best": best}
        elif not self.grid.feasibility:
            raise RunFailedError(
                "When evaluated again, no elite had a finite objective and measures within their ranges."
            )
        self._corrected, self._noise = corrected, numbers

    def record(self, keep: bool) -> Record:
        """The results so far. A noisy search has only apparent scores until it is corrected."""
        grid, curves = self.grid, self.grid.curves()
        if curves["evaluations"][-1] != (spent := self.search.progress["evaluations"]):  # between checkpoints
            grid = grid if grid.is_empty else grid.refilled(*grid.elites()[1:])
            now = grid.curves() | {"evaluations": np.array([spent])}
            curves = {name: np.append(values, now[name][-1]) for name, values in curves.items()}
        curves["evaluations"] = curves["evaluations"] * self.recipe.setup.samples
        numbers = grid.scores() | self.grid.discards(int(spent))
        if self.is_noisy:
            apparent = {f"apparent_{name}": numbers[name] for name in SCORES}
            grid, curves["apparent"] = self._corrected or grid, np.ones(len(curves["evaluations"]), bool)
            numbers |= (grid.scores() if self._corrected else dict.fromkeys(SCORES, np.nan)) | apparent | self._noise
        for part in self._started:
            numbers |= part.numbers()
        blocks = {"curves": Block.along("checkpoint", curves), "grids": grid.grid_block()}
        if self._counts_losses:
            blocks["losses"] = self.grid.losses_block()
        if keep:
            blocks["elites"] = grid.elites_block()
        return Record(numbers, blocks)
