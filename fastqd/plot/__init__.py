"""Plots. Each draws on the Matplotlib axes that it is given, or on new ones, and returns them."""

from fastqd.plot.archives import heatmap, local_reliability, reference, share, surface
from fastqd.plot.distributions import box, curves, equation_1
from fastqd.plot.trails import animation, path, trail

__all__ = [
    "animation",
    "box",
    "curves",
    "equation_1",
    "heatmap",
    "local_reliability",
    "path",
    "reference",
    "share",
    "surface",
    "trail",
]
