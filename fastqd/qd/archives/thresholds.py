"""The stage that tells emitters what the grid made of their children."""

from typing import NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import stage, u64
from fastqd.kernels.loop import NEXT
from fastqd.qd.state import DISCARDED, IMPROVED, NEW, REJECTED, SearchState


class Judging(NamedTuple):
    annealed: bool
    learning_rate: float
    thresholds: Array  # by bin, signed so that more is better; -inf in an empty bin, unless they are annealed


@stage
def judge(search: SearchState, own: Judging) -> int:
    """Take the children in order. An annealed threshold rises only part of the way, as in CMA-MAE."""
    batch = search.batch
    for child in range(search.progress.count):
        place, status, gain = batch.places[child], REJECTED, -np.inf
        if place != DISCARDED:
            quality, threshold = search.sign * batch.objectives[child], own.thresholds[u64(place)]
            gain = quality if threshold == -np.inf else quality - threshold
            if quality > threshold:
                status = NEW if threshold == -np.inf else IMPROVED
                own.thresholds[u64(place)] = threshold + own.learning_rate * gain if own.annealed else quality
        batch.status[child], batch.gains[child] = status, gain
    return NEXT
