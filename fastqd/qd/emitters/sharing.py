"""The stage that gives one emitter of a mix its part of the batch."""

from typing import Any, NamedTuple

from fastqd.kernels.jit import stage
from fastqd.kernels.loop import NEXT
from fastqd.qd.state import SearchState


class Share(NamedTuple):
    first: int
    most: int
    waits_for_elites: bool
    progress: Any  # the emitter's own


@stage
def hand_out(search: SearchState, share: Share) -> int:
    progress, is_waiting = search.progress, share.waits_for_elites and search.pool.filled[0] == 0
    share.progress.batch, share.progress.evaluations = progress.batch, progress.evaluations
    share.progress.count = 0 if is_waiting else min(max(progress.count - share.first, 0), share.most)
    return NEXT
