"""Stages that make a batch of children from the elites."""

from typing import Any

from fastqd.core.records import Array
from fastqd.kernels.jit import inline, stage
from fastqd.kernels.loop import NEXT
from fastqd.kernels.variates import fill_variates
from fastqd.qd.bounds import clip_children, fill_uniform
from fastqd.qd.gaussian import gaussian_children
from fastqd.qd.inheritance import inherit, pick_elites
from fastqd.qd.polynomial import polynomial_children
from fastqd.qd.state import LINES, MATES, PARENTS, START, Search, stream


@inline
def fill_normals(search: Search, target: Array, count: int, purpose: int) -> None:
    fill_variates(target, count, search.normal, stream(search, purpose), search.indices)


@inline
def _sample(search: Search) -> None:
    genes = search.now.count * search.rules.dimension
    if search.rules.uniform:
        fill_uniform(search, search.children, genes)
    else:
        fill_normals(search, search.children, genes, START)
        clip_children(search)


@stage
def random(search: Search) -> int:
    _sample(search)
    return NEXT


@stage
def first_solutions(search: Search) -> int:
    """While there are no elites, a batch is random, and the variations leave it alone."""
    if search.grid.filled[0] == 0:
        _sample(search)
    return NEXT


@stage
def polynomial(search: Search) -> int:
    if search.grid.filled[0]:
        pick_elites(search, PARENTS, search.parents)
        polynomial_children(search)
    return NEXT


@stage
def gaussian(search: Search) -> int:
    if search.grid.filled[0]:
        pick_elites(search, PARENTS, search.parents)
        gaussian_children(search, search.rules.mutation_rate, False)
    return NEXT


@stage
def iso_line(search: Search) -> int:
    """Vassiliades and Mouret's: a step along the line to another elite, plus Gaussian noise."""
    if search.grid.filled[0]:
        pick_elites(search, PARENTS, search.parents)
        pick_elites(search, MATES, search.mates)
        fill_normals(search, search.objectives, search.now.count, LINES)
        gaussian_children(search, 1.0, True)
    return NEXT


@inline
def _copy_parents(search: Search) -> None:
    pick_elites(search, PARENTS, search.parents)
    inherit(search, 0, search.now.count, False)


@stage
def parents_and_mates(search: Search) -> int:
    """For a user's variation: a parent in each child's place, and another elite's slot in `mates`."""
    if search.grid.filled[0]:
        _copy_parents(search)
        pick_elites(search, MATES, search.mates)
    return NEXT


@stage
def keep_in_bounds(search: Search) -> int:
    clip_children(search)
    return NEXT


VARIATIONS: dict[str, list[Any]] = {
    "polynomial": [first_solutions, polynomial],
    "gaussian": [first_solutions, gaussian],
    "iso-line": [first_solutions, iso_line],
    "random": [random],
}
