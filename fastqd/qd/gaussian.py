"""Gaussian mutation, of a parent or of a point on the line from it to a mate."""

from fastqd.kernels.jit import inline
from fastqd.kernels.lanes import load, prefetch, store
from fastqd.kernels.maths import clip
from fastqd.kernels.variates import BLOCK, draw_chances, variates
from fastqd.qd.bounds import bounds_at, clip_children
from fastqd.qd.inheritance import inherited, lineage_of
from fastqd.qd.mutation import Span, dealt, mutate
from fastqd.qd.state import LINE, STEPS, WIDE, Search, stream


@inline
def _add_noise(search: Search, span: Span) -> None:
    (first, gene, step, chosen), clips = span, search.rules.clips
    for i in range(0, WIDE, LINE):
        sigma = load(search.sigmas, gene + i, LINE)
        moved = load(search.children, first + i, LINE) + dealt(search.terms, step, chosen, i) * sigma
        store(search.children, first + i, clip(moved, *bounds_at(search, gene + i)) if clips else moved)


@inline
def _inherit_with_noise(search: Search, on_line: bool) -> None:
    """When every gene mutates, one pass does it all, and the next elites arrive while it computes."""
    children, elites, chances, pieces = search.children, search.elites, search.terms, search.indices
    dimension, count, key = search.rules.dimension, search.now.count, stream(search, STEPS)
    together = 2 * max(1, BLOCK // 2 // dimension)
    for first in range(0, count, together):
        last = min(first + together, count)
        draw_chances(chances, pieces, key, first * dimension, (last - first) * dimension + LINE)
        for child in range(first, last):
            lineage, (next_parent, next_mate, _) = lineage_of(search, child), lineage_of(search, child + 1)
            for i in range(0, dimension, LINE):
                prefetch(elites, next_parent + i)
                if on_line:
                    prefetch(elites, next_mate + i)
                noise = variates(chances, pieces, search.normal, (child - first) * dimension + i)
                sigma = load(search.sigmas, i, LINE)
                store(children, child * dimension + i, inherited(elites, lineage, i, on_line) + noise * sigma)


@inline
def gaussian_children(search: Search, rate: float, on_line: bool) -> None:
    if rate == 1.0 and search.rules.dimension >= WIDE:  # short rows would waste lanes
        _inherit_with_noise(search, on_line)
        clip_children(search)
    else:
        mutate(search, rate, on_line, search.normal, _add_noise)
