"""Random test trails that resemble Santa Fe."""

import functools
from collections.abc import Callable, Iterator

import numpy as np

from fastqd.ant.trail import Trail, TrailSet

SIDE = 32
FEWEST, MOST = 30, 89
_STREAM = 1  # keeps these numbers apart from those of a run with the same seed

# Santa Fe's own 88 links between pellets, as (empty cells, is a corner): count.
LINKS = {(0, False): 58, (1, False): 3, (2, False): 6, (0, True): 3, (1, True): 3, (2, True): 8, (3, True): 7}
_URN = [link for link, count in LINKS.items() for _ in range(count)]

Cell = tuple[int, int]


def _moved(cell: Cell, heading: Cell) -> Cell:
    return (cell[0] + heading[0]) % SIDE, (cell[1] + heading[1]) % SIDE


@functools.cache
def _touched(cell: Cell, heading: Cell) -> list[Cell]:
    """The next cell and its neighbours other than this one. The route may go there if it has none of them."""
    dx, dy = heading
    return [_moved(_moved(cell, heading), side) for side in ((0, 0), heading, (dy, dx), (-dy, -dx))]


def _try_trail(count: int, below: Callable[[int], int]) -> list[Cell] | None:
    cell, heading = (0, 0), (1, 0)
    route, pellets = {cell}, []
    for _ in range(count):
        empty, corner = _URN[below(len(_URN))]
        turns = [(heading[1], heading[0]), (-heading[1], -heading[0])] if corner else [heading]
        if corner and below(2):
            turns.reverse()
        for choices in [[heading]] * empty + [turns]:
            for heading in choices:
                if route.isdisjoint(touched := _touched(cell, heading)):
                    break
            else:
                return None
            cell = touched[0]
            route.add(cell)
        pellets.append(cell)
    return pellets


def _raw_numbers(seed: int) -> Iterator[int]:
    # NumPy keeps a bit generator's raw stream the same across releases; it does not promise that of `integers`.
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(_STREAM,)))
    while True:
        yield from bits.random_raw(1024).tolist()


@functools.lru_cache(maxsize=64)
def generate_trails(count: int, seed: int) -> TrailSet:
    """The first `count` trails of this seed."""
    numbers = _raw_numbers(seed)

    def below(limit: int) -> int:
        return next(numbers) % limit

    trails = []
    for index in range(count):
        food, pellets = FEWEST + below(MOST - FEWEST + 1), None
        while pellets is None:
            pellets = _try_trail(food, below)
        trails.append(Trail(f"test-{index}", SIDE, SIDE, pellets))
    return TrailSet("generated", trails)
