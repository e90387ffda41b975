"""The kernel that runs any tape, on a block of children at a time with a child in each lane.

An instruction is five whole numbers: an opcode, its target register and three operands. A register holds one value for
each child of the block, and is named by its offset in the scratch array. Truth values are 0.0 and 1.0.

A child is *in doubt* if only Python can tell its result, such as where Python would raise.

To add an opcode, name it in `Op` and give it a branch in `execute`, or in `_run_costly` if it takes many steps.
"""

import enum
import math
from typing import NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels import maths
from fastqd.kernels.jit import helper, inline, keep_apart, keep_rolled, kernel, u64
from fastqd.kernels.lanes import (
    Vector,
    bitmask,
    floored,
    load,
    load_columns,
    magnitude,
    positions,
    rarely,
    repeated,
    rounded,
    sqrt,
    store,
    view,
    where,
    with_sign,
)
from fastqd.kernels.random import GAMMA, draws, mix, units
from fastqd.tracing import elementary

LANES = 16  # a block is a multiple of this many children
FIELDS = 5  # of an instruction
DIMENSION, WIDTH, OUTPUTS = range(3)  # places in a layout; the outputs' registers come last


class Machine(NamedTuple):
    """A tape that is ready to run, with values for its parameters. Only one thread may use it at a time."""

    code: Array  # the instructions, end to end
    constants: Array  # the parameters, and then the tape's own constants, of which there is at least one
    layout: Array  # the dimension, the children in a block, and each output's register
    registers: Array


class Op(enum.IntEnum):
    """Opcodes. The operands a and c are registers. So is b, except in the first two groups."""

    # b is the place of a constant, k.
    CONSTANT = 0
    SHIFT = enum.auto()  # a + k
    SCALE = enum.auto()  # a k
    ADD_SCALED = enum.auto()  # c + a k; every sum with a product rounds twice, as Python does
    SUBTRACT_SCALED = enum.auto()  # c - a k
    SIN = enum.auto()  # sin(a k)
    COS = enum.auto()  # cos(a k)
    SIN_COS = enum.auto()  # sin(a k), and cos(a k) into register c
    # b is a number.
    GENES = enum.auto()  # gene b, and the next gene into register a
    STREAM = enum.auto()  # the bits of the key of the child's random numbers
    UNIFORM = enum.auto()  # draw b of the stream a, in [0, 1)
    NORMAL = enum.auto()  # the same draw, as a standard normal number
    # b is a register.
    CHECK = enum.auto()  # doubts the child if a is not finite and b is true; it has no result
    ADD = enum.auto()
    SUBTRACT = enum.auto()
    MULTIPLY = enum.auto()
    DIVIDE = enum.auto()
    ADD_PRODUCT = enum.auto()  # c + a b
    SUBTRACT_PRODUCT = enum.auto()  # c - a b
    PRODUCT_MINUS = enum.auto()  # a b - c
    ABSOLUTE = enum.auto()
    COPYSIGN = enum.auto()
    FLOOR = enum.auto()
    RINT = enum.auto()
    FMOD = enum.auto()
    LESS = enum.auto()
    LESS_EQUAL = enum.auto()
    EQUAL = enum.auto()
    SELECT = enum.auto()  # b if a else c
    MIN = enum.auto()  # Python's, which keeps a if either is NaN
    MAX = enum.auto()
    MINIMUM = enum.auto()  # NumPy's, which gives NaN if either is
    MAXIMUM = enum.auto()
    SQRT = enum.auto()
    ARCTAN2 = enum.auto()
    TANH = enum.auto()
    EXP = enum.auto()
    LOG = enum.auto()  # (b + c) log(a), where c is what rounding took from b
    POWER = enum.auto()


@inline
def _doubt(doubts: Array, mask: Vector, child: int) -> None:
    """Mark the children, from `child` on, whose lanes are set."""
    marks = bitmask(mask)
    if rarely(marks != 0):
        for lane in range(min(LANES, len(doubts) - child)):
            keep_rolled()
            if marks >> lane & 1:
                doubts[u64(child + lane)] = True


@inline
def _angle(x: Vector, doubts: Array, child: int) -> Vector:
    _doubt(doubts, magnitude(x) > elementary.MAX_ANGLE, child)
    return x


@helper
def _load_genes(
    registers: Array, left: int, right: int, children: Array, gene: int, dimension: int, count: int
) -> None:
    """Transpose a gene and the next into two registers. Lanes past the end of the array repeat its last float."""
    keep_apart()
    last = len(children) - 1
    for i in range(0, count, LANES):
        start = i * dimension + gene
        if start + (LANES - 1) * dimension < last:
            columns = load_columns(children, start, dimension, LANES)
            store(registers, left + i, columns[0])
            store(registers, right + i, columns[1])
            continue
        for lane in range(LANES):
            keep_rolled()
            registers[u64(left + i + lane)] = children[u64(min(start + lane * dimension, last))]
            registers[u64(right + i + lane)] = children[u64(min(start + lane * dimension + 1, last))]


@inline
def _draw(streams: Vector, number: int) -> Vector:
    return mix(view(streams, np.uint64) + u64(number + 1) * GAMMA)


@inline
def _normal(bits: Vector) -> Vector:
    """Box and Muller's method. The top 40 bits give the radius, and the other 24 the angle."""
    radius = sqrt(maths.log2(1.0 - units(bits >> 24 << 24)) * (-2.0 * maths.LN_2))
    return radius * maths.cosine(units(bits << 40))


@inline
def _get(registers: Array, at: int) -> Vector:
    return load(registers, at, LANES)


@inline
def _put(registers: Array, at: int, value: Vector) -> None:
    keep_rolled()
    store(registers, at, value)


@inline
def _truth(mask: Vector) -> Vector:
    return where(mask, repeated(1.0, LANES), 0.0)


@helper
def _run_costly(op: int, r: Array, target: int, a: int, b: int, c: int, k: float, doubts: Array) -> None:
    """One instruction that takes many steps. In `execute` these would crowd the simple ones out of the registers."""
    keep_apart()
    block = range(0, len(doubts), LANES)
    if op == Op.SIN:
        for i in block:
            _put(r, target + i, elementary.sin(_angle(_get(r, a + i) * k, doubts, i)))
    elif op == Op.COS:
        for i in block:
            _put(r, target + i, elementary.cos(_angle(_get(r, a + i) * k, doubts, i)))
    elif op == Op.SIN_COS:
        for i in block:
            sine, cosine = elementary.sin_and_cos(_angle(_get(r, a + i) * k, doubts, i))
            _put(r, target + i, sine)
            _put(r, c + i, cosine)
    elif op == Op.UNIFORM:
        for i in block:
            _put(r, target + i, units(_draw(_get(r, a + i), b)))
    elif op == Op.NORMAL:
        for i in block:
            _put(r, target + i, _normal(_draw(_get(r, a + i), b)))
    elif op == Op.CHECK:
        for i in block:
            guarded = where(_get(r, b + i) == 0.0, 0.0, _get(r, a + i))
            _doubt(doubts, _truth(magnitude(guarded) < math.inf) == 0.0, i)
    elif op == Op.FMOD:
        for i in block:
            x, y = _get(r, a + i), _get(r, b + i)
            large = magnitude(x) > magnitude(y) * elementary.MAX_QUOTIENT
            _doubt(doubts, large & (magnitude(x) < math.inf) & (magnitude(y) > 0.0), i)
            _put(r, target + i, elementary.fmod(x, y))
    elif op == Op.ARCTAN2:
        for i in block:
            _put(r, target + i, elementary.arctan2(_get(r, a + i), _get(r, b + i)))
    elif op == Op.TANH:
        for i in block:
            _put(r, target + i, elementary.tanh(_get(r, a + i)))
    elif op == Op.EXP:
        for i in block:
            _put(r, target + i, elementary.exp(_get(r, a + i), repeated(0.0, LANES)))
    elif op == Op.LOG:
        for i in block:
            high, low = elementary.scaled_log(_get(r, a + i), _get(r, b + i), _get(r, c + i))
            _put(r, target + i, high + low)
    elif op == Op.POWER:
        for i in block:
            x, y = _get(r, a + i), _get(r, b + i)
            high, low = elementary.scaled_log(magnitude(x), y, repeated(0.0, LANES))
            _put(r, target + i, elementary.signed_power(elementary.exp(high, low), x, y))


@kernel
def execute(machine: Machine, children: Array, key: int, first: int, doubts: Array) -> None:
    """Run the instructions on one block, which has a child for each of the `doubts`."""
    keep_apart()
    code, constants, layout, r = machine
    block = range(0, len(doubts), LANES)
    for at in range(0, len(code), FIELDS):
        op, target = code[u64(at)], code[u64(at + 1)]
        a, b, c = code[u64(at + 2)], code[u64(at + 3)], code[u64(at + 4)]
        k = constants[u64(b if op < Op.GENES else 0)]
        if op == Op.CONSTANT:
            for i in block:
                _put(r, target + i, repeated(k, LANES))
        elif op == Op.SHIFT:
            for i in block:
                _put(r, target + i, _get(r, a + i) + k)
        elif op == Op.SCALE:
            for i in block:
                _put(r, target + i, _get(r, a + i) * k)
        elif op == Op.ADD_SCALED:
            for i in block:
                _put(r, target + i, _get(r, c + i) + _get(r, a + i) * k)
        elif op == Op.SUBTRACT_SCALED:
            for i in block:
                _put(r, target + i, _get(r, c + i) - _get(r, a + i) * k)
        elif op == Op.STREAM:
            for i in block:
                _put(r, target + i, view(draws(key, first + i, positions(np.uint64, LANES)), np.float64))
        elif op == Op.ADD:
            for i in block:
                _put(r, target + i, _get(r, a + i) + _get(r, b + i))
        elif op == Op.SUBTRACT:
            for i in block:
                _put(r, target + i, _get(r, a + i) - _get(r, b + i))
        elif op == Op.MULTIPLY:
            for i in block:
                _put(r, target + i, _get(r, a + i) * _get(r, b + i))
        elif op == Op.DIVIDE:
            for i in block:
                _put(r, target + i, _get(r, a + i) / _get(r, b + i))
        elif op == Op.ADD_PRODUCT:
            for i in block:
                _put(r, target + i, _get(r, c + i) + _get(r, a + i) * _get(r, b + i))
        elif op == Op.SUBTRACT_PRODUCT:
            for i in block:
                _put(r, target + i, _get(r, c + i) - _get(r, a + i) * _get(r, b + i))
        elif op == Op.PRODUCT_MINUS:
            for i in block:
                _put(r, target + i, _get(r, a + i) * _get(r, b + i) - _get(r, c + i))
        elif op == Op.ABSOLUTE:
            for i in block:
                _put(r, target + i, magnitude(_get(r, a + i)))
        elif op == Op.COPYSIGN:
            for i in block:
                _put(r, target + i, with_sign(_get(r, a + i), _get(r, b + i)))
        elif op == Op.FLOOR:
            for i in block:
                _put(r, target + i, floored(_get(r, a + i)))
        elif op == Op.RINT:
            for i in block:
                _put(r, target + i, rounded(_get(r, a + i)))
        elif op == Op.SQRT:
            for i in block:
                _put(r, target + i, sqrt(_get(r, a + i)))
        elif op == Op.LESS:
            for i in block:
                _put(r, target + i, _truth(_get(r, a + i) < _get(r, b + i)))
        elif op == Op.LESS_EQUAL:
            for i in block:
                _put(r, target + i, _truth(_get(r, a + i) <= _get(r, b + i)))
        elif op == Op.EQUAL:
            for i in block:
                _put(r, target + i, _truth(_get(r, a + i) == _get(r, b + i)))
        elif op == Op.SELECT:
            for i in block:
                _put(r, target + i, where(_get(r, a + i) == 0.0, _get(r, c + i), _get(r, b + i)))
        elif op == Op.MIN:
            for i in block:
                x, y = _get(r, a + i), _get(r, b + i)
                _put(r, target + i, where(y < x, y, x))
        elif op == Op.MAX:
            for i in block:
                x, y = _get(r, a + i), _get(r, b + i)
                _put(r, target + i, where(y > x, y, x))
        elif op == Op.MINIMUM:
            for i in block:
                x, y = _get(r, a + i), _get(r, b + i)
                _put(r, target + i, where(x == x, where(x < y, x, y), x))
        elif op == Op.MAXIMUM:
            for i in block:
                x, y = _get(r, a + i), _get(r, b + i)
                _put(r, target + i, where(x == x, where(x > y, x, y), x))
        elif op == Op.GENES:
            _load_genes(r, target, a, children, b, layout[DIMENSION], len(doubts))
        else:
            _run_costly(op, r, target, a, b, c, k, doubts)


@inline
def _copy_out(registers: Array, source: int, target: Array, start: int, stop: int) -> None:
    whole = (stop - start) // LANES * LANES
    for i in range(0, whole, LANES):
        store(target, start + i, load(registers, source + i, LANES))
    for i in range(whole, stop - start):
        target[u64(start + i)] = registers[u64(source + i)]


@kernel
def run_tape(
    machine: Machine,
    children: Array,
    count: int,
    key: int,
    first: int,
    objectives: Array,
    measures: Array,
    doubts: Array,
) -> int:
    """Evaluate `count` children, and return how many are in doubt. No array needs padding.

    children: flat, one solution after another.
    key, first: child i is evaluation `first + i`, and its draw d comes from `draw(draw(key, first + i), d)`.
    objectives, measures: filled with the first output by child, and with the others by output and child.
    doubts: booleans, by child. Where one is set, the child's outputs mean nothing.
    """
    layout, registers = machine.layout, machine.registers
    for child in range(count):
        doubts[u64(child)] = False
    for start in range(0, count, layout[WIDTH]):
        stop = min(start + layout[WIDTH], count)
        execute(machine, children[start * layout[DIMENSION] :], key, first + start, doubts[start:stop])
        _copy_out(registers, layout[OUTPUTS], objectives, start, stop)
        for measure in range(len(layout) - OUTPUTS - 1):
            _copy_out(registers, layout[OUTPUTS + 1 + measure], measures[measure], start, stop)
    doubted = 0
    for child in range(count):
        doubted += doubts[u64(child)]
    return doubted
