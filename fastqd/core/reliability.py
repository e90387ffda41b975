"""Cazenille's local reliability, for NumPy arrays and for kernels' lanes alike."""

from collections.abc import Callable
from typing import Any


def local_reliability(quality: Any, reference: Any, floor: float, where: Callable[..., Any]) -> Any:
    """Equations 2 and 3, capped at 1.

    Objectives are signed so that more is better, and `floor` is the reference's worst. An empty bin
    is -inf in `quality` and +inf in `reference`; either gives 0, as does a reference at the floor.
    """
    share = (quality - floor) / (reference - floor)
    return where(quality >= reference, 1.0, where(share > 0.0, share, 0.0))
