"""A set of behaviors, laid out to give Algorithm 2's distance to 64 members at once.

The distance is the longer length minus the positions that match. Members sit in blocks of 64, stored
position by position, so one comparison tests a position for a whole block.
"""

from typing import Any, NamedTuple

import numpy as np

from fastqd.ant.walking import LINE
from fastqd.kernels.jit import fields, i64, inline, kernel, u64
from fastqd.kernels.lanes import Vector, least, load, positions, store, where, zeros
from fastqd.records import Array

FAR = 1 << 30  # more than any distance


class Archive(NamedTuple):
    pellets: Array  # by block, position and member; 0 beyond a member's length
    lengths: Array  # by member
    longest: Array  # by block: no member is longer, and positions beyond it are not initialised
    distances: Array  # by member, as `measure` left them
    tally: Any


def make_archive(members: int, longest: int, dtype: Any) -> Archive:
    blocks = -(-members // LINE)
    return Archive(
        pellets=np.empty((blocks, longest, LINE), dtype),
        lengths=np.zeros(blocks * LINE, dtype),
        longest=np.zeros(blocks, np.int64),
        distances=np.empty(blocks * LINE, dtype),
        tally=fields(members=0, insertions=0),
    )


def doubled(archive: Archive) -> Archive:
    larger = make_archive(2 * len(archive.lengths), archive.pellets.shape[1], archive.pellets.dtype)
    used = archive.longest.max()
    larger.pellets[: len(archive.pellets), :used] = archive.pellets[:, :used]
    larger.lengths[: len(archive.lengths)] = archive.lengths
    larger.longest[: len(archive.longest)] = archive.longest
    return larger._replace(tally=archive.tally)


@inline
def put(archive: Archive, member: int, source: Array, start: int, food: int) -> None:
    """Make `source[start:start + food]` a new last member, or put it in place of an old one."""
    block, lane = member // LINE, member % LINE
    for i in range(archive.longest[block], food):
        store(archive.pellets, (block * archive.pellets.shape[1] + i) * LINE, zeros(source, LINE))
    archive.longest[block] = max(archive.longest[block], food)
    for i in range(food):
        archive.pellets[u64(block), u64(i), u64(lane)] = source[u64(start + i)]
    for i in range(food, archive.lengths[member]):
        archive.pellets[u64(block), u64(i), u64(lane)] = 0
    archive.lengths[member] = food
    archive.tally.members = max(archive.tally.members, member + 1)
    archive.tally.insertions += 1


@inline
def _block_distances(archive: Archive, block: int, source: Array, start: int, food: int) -> Vector:
    lengths = load(archive.lengths, block * LINE, LINE)
    distances = where(lengths > food, lengths, food)
    first = block * archive.pellets.shape[1]
    for i in range(min(food, archive.longest[u64(block)])):
        matches = load(archive.pellets, (first + i) * LINE, LINE) == source[u64(start + i)]
        distances = where(matches, distances - 1, distances)
    return distances


@inline
def nearest(archive: Archive, first: int, source: Array, start: int, food: int) -> int:
    """The least distance to the members from `first` on. It may take in a few earlier ones."""
    best, members = FAR, archive.tally.members
    for block in range(first // LINE, (members + LINE - 1) // LINE):
        present = positions(source.dtype, LINE) < min(members - block * LINE, LINE)
        distances = _block_distances(archive, block, source, start, food)
        best = min(best, i64(least(where(present, distances, -1))))
    return best


@inline
def measure(archive: Archive, source: Array, start: int, food: int) -> None:
    """Leave the distance to each member in `archive.distances`."""
    for block in range((archive.tally.members + LINE - 1) // LINE):
        store(archive.distances, block * LINE, _block_distances(archive, block, source, start, food))


@inline
def read_member(archive: Archive, member: int, target: Array) -> int:
    """Copy a member's pellets to `target`, and return their number."""
    for i in range(archive.lengths[member]):
        target[u64(i)] = archive.pellets[u64(member // LINE), u64(i), u64(member % LINE)]
    return int(archive.lengths[member])


@kernel
def compare_all(archive: Archive, behaviors: Array, nearests: Array) -> int:
    """For timing: archive these behaviors of one length, then find the nearest member for the first few."""
    for member in range(len(behaviors)):
        put(archive, member, behaviors[member], 0, behaviors.shape[1])
    for i in range(len(nearests)):
        nearests[i] = nearest(archive, 0, behaviors[i], 0, behaviors.shape[1])
    return len(nearests)
