"""A table that numbers distinct behaviors, so that kernels compare and remember them by number."""

from typing import Any, NamedTuple

import numpy as np

from fastqd.ant.walking import PER_VECTOR
from fastqd.core.records import Array
from fastqd.kernels.jit import fields, i64, inline, keep_rolled, kernel, u64
from fastqd.kernels.lanes import Vector, load, numbered, parity, positions, prefetch, store, union, view, where, zeros
from fastqd.kernels.random import GAMMA, mix

UNKNOWN = -1

BEHAVIOR = np.dtype(
    [
        ("start", np.int64),  # in `Behaviors.pellets`
        ("food", np.int32),
        ("counted", np.int32),  # the last generation that counted it among its distinct behaviors
        ("peer", np.int32),  # its place among the population's distinct behaviors, when they were last gathered
        ("nearest", np.int32),  # the distance to the archive's nearest member, as it was after ...
        ("insertions", np.int64),  # ... this many insertions
    ]
)


class Behaviors(NamedTuple):
    pellets: Array  # all sequences end to end, each padded with zeros to whole vectors
    words: Array  # `pellets` seen as 64-bit words
    table: Array  # of BEHAVIOR
    buckets: Array  # open addressing: a behavior's number plus 1, or 0
    used: Any


def make_behaviors(count: int, pellets: int, dtype: Any) -> Behaviors:
    sequences = np.empty(-(-pellets // PER_VECTOR) * PER_VECTOR, dtype)
    buckets = np.zeros(1 << (2 * count).bit_length(), np.int32)
    used = fields(count=0, pellets=0)
    return Behaviors(sequences, sequences.view(np.uint64), np.empty(count, BEHAVIOR), buckets, used)


@inline
def has_room(behaviors: Behaviors, count: int, longest: int) -> Any:
    used = behaviors.used
    spare = len(behaviors.pellets) - used.pellets
    return used.count + count <= len(behaviors.table) and count * (longest + PER_VECTOR) <= spare


@inline
def _vector(source: Array, start: int, food: int, i: int) -> Vector:
    """A behavior's pellets from the i-th on, padded with zeros."""
    return where(
        positions(source.dtype, PER_VECTOR) < min(food - i, PER_VECTOR), load(source, start + i, PER_VECTOR), 0
    )


@inline
def bucket_of(behaviors: Behaviors, source: Array, start: int, food: int) -> int:
    """Where to look for the behavior `source[start:start + food]`. The bucket is on its way to the cache."""
    digest = u64(0)
    for i in range(0, food, PER_VECTOR):
        keep_rolled()
        words = view(_vector(source, start, food, i), np.uint64)
        digest = parity(mix(words + numbered(words) * GAMMA + digest))
    bucket = i64(digest) & (len(behaviors.buckets) - 1)
    prefetch(behaviors.buckets, bucket)
    return int(bucket)


@inline
def number_of(behaviors: Behaviors, source: Array, start: int, food: int, bucket: int) -> int:
    """The number of the behavior `source[start:start + food]`, which is added if it is new."""
    pellets, words, table, buckets, used = behaviors
    length = (food + PER_VECTOR - 1) & -PER_VECTOR
    for i in range(0, length, PER_VECTOR):
        keep_rolled()
        store(pellets, used.pellets + i, _vector(source, start, food, i))
    first, count = used.pellets * pellets.itemsize >> 3, length * pellets.itemsize >> 3
    while True:
        number = buckets[u64(bucket)] - 1
        if number == UNKNOWN:
            break
        if table[u64(number)].food == food:
            other, difference = table[u64(number)].start * pellets.itemsize >> 3, zeros(words, 8)
            for i in range(0, count, 8):
                difference |= load(words, first + i, 8) ^ load(words, other + i, 8)
            if union(difference) == 0:
                return int(number)
        bucket = (bucket + 1) & (len(buckets) - 1)
    number = used.count
    entry = table[u64(number)]
    entry.start, entry.food, entry.counted = used.pellets, food, -1
    entry.peer, entry.nearest, entry.insertions = 0, food, 0
    buckets[u64(bucket)] = number + 1
    used.count += 1
    used.pellets += length
    return int(number)


@kernel
def carry_over(old: Behaviors, new: Behaviors, numbers: Array) -> None:
    """Copy the behaviors `numbers` to a new table, and renumber them in place."""
    for i in range(len(numbers)):
        if numbers[i] != UNKNOWN:
            entry = old.table[numbers[i]]
            bucket = bucket_of(new, old.pellets, entry.start, entry.food)
            numbers[i] = number_of(new, old.pellets, entry.start, entry.food, bucket)
            copy = new.table[numbers[i]]
            copy.nearest, copy.insertions = entry.nearest, entry.insertions
