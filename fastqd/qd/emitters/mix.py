"""Several emitters that share each batch equally."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fastqd.core.errors import InputError
from fastqd.core.parts import Buffer
from fastqd.qd.parts import Emitter, Started, Thresholds
from fastqd.qd.setup import Setup

if TYPE_CHECKING:
    from fastqd.functions.running import Calls
    from fastqd.qd.state import Context


class Mix(Emitter):
    def __init__(self, members: Sequence[Emitter]) -> None:
        self.members = tuple(members)
        self.needs_elites = any(member.needs_elites for member in members)
        self.needs_bounds = any(member.needs_bounds for member in members)
        self.default_batch = max(member.default_batch for member in members)
        shares = {member.default_share for member in members} - {""}
        self.default_share = "auto" if len(shares) > 1 else "".join(shares)

    def _shares(self, setup: Setup) -> Iterator[tuple[Emitter, Setup]]:
        """Each member with its own setup. The first ones make a child more, if the batch does not divide."""
        least, rest = divmod(setup.batch, len(self.members))
        for index, member in enumerate(self.members):
            count = least + (index < rest)
            yield member, dataclasses.replace(setup, batch=count, first_batch=min(count, setup.evaluations))

    def thresholds(self) -> Thresholds | None:
        """One archive judges all the children, so it anneals if any member asks it to."""
        return max(filter(None, (member.thresholds() for member in self.members)), default=None)

    def check(self, setup: Setup) -> None:
        if setup.batch < len(self.members):
            raise InputError(f"{len(self.members)} emitters need a batch of at least {len(self.members)}.")
        for member, own in self._shares(setup):
            member.check(own)

    def buffers(self, setup: Setup) -> dict[str, Buffer]:
        shares = enumerate(self._shares(setup))
        return {f"{name} {i}": each for i, (member, own) in shares for name, each in member.buffers(own).items()}

    def calls(self, setup: Setup) -> "Calls":
        return {role: call for member, own in self._shares(setup) for role, call in member.calls(own).items()}

    def start(self, context: "Context") -> Started:
        from fastqd.qd.emitters.sharing import Share, hand_out

        steps, started, first = [], [], 0
        for index, (member, setup) in enumerate(self._shares(context.setup)):
            own = context.for_member(index, first, setup)
            started.append(member.start(own))
            share = Share(first, setup.batch, self.needs_elites, own.search.progress)
            steps += [context.step(hand_out, share), *started[-1].steps]
            first += setup.batch
        return Started(
            steps,
            told=[step for each in started for step in each.told],
            numbers=lambda: {name: value for each in started for name, value in each.numbers().items()},
        )
