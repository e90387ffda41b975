"""The kernel that runs any tape, on a block of children at a time with a child in each lane.

An instruction is five whole numbers: an opcode, its target register and three operands. A register holds one value for
each child of the block, and is named by its offset in the scratch array. Truth values are 0.0 and 1.0.

A child is *in doubt* if only Python can tell its result, such as where Python would raise.

To add an opcode, name it in `Op` and give it a branch in `execute`.
"""

import enum
import math
from typing import NamedTuple

import numpy as np

from fastqd.core.records import Array
from fastqd.kernels.jit import inline, keep_apart, kernel, u64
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
from fastqd.kernels.maths import LN_2, cosine, log2
from fastqd.kernels.random import GAMMA, draws, mix, units
from fastqd.tracing import elementary

LANES = 32  # a block is a multiple of this many children
FIELDS = 5  # of an instruction
DIMENSION, WIDTH, OUTPUTS = range(3)  # places in a layout; the outputs' registers come last


class Machine(NamedTuple):
    """A tape that is ready to run, with values for its parameters. Only one thread may use it at a time."""

    code: Array  # the instructions, end to end
    constants: Array  # the parameters, and then the tape's own constants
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
def _doubt(doubts: Array, mask: Vector, child: int, count: int) -> None:
    """Mark the children, from `child` on, whose lanes are set."""
    marks = bitmask(mask)
    if rarely(marks != 0):
        for lane in range(min(LANES, count - child)):
            if marks >> lane & 1:
                doubts[child + lane] = True


@inline
def _load_genes(registers: Array, first: int, second: int, children: Array, start: int, dimension: int) -> None:
    """Transpose two neighbouring genes into two registers. Lanes past the end of the array repeat its last float."""
    if start + (LANES - 1) * dimension + 1 < len(children):
        left, right = load_columns(children, start, dimension, LANES)
        store(registers, first, left)
        store(registers, second, right)
    else:
        last = len(children) - 1
        for lane in range(LANES):
            registers[u64(first + lane)] = children[u64(min(start + lane * dimension, last))]
            registers[u64(second + lane)] = children[u64(min(start + lane * dimension + 1, last))]


@inline
def _normal(bits: Vector) -> Vector:
    """Box and Muller's method. The top 40 bits give the radius, and the other 24 the angle."""
    radius = sqrt(log2(1.0 - units(bits >> 24 << 24)) * (-2.0 * LN_2))
    return radius * cosine(units(bits << 40))


@kernel
def execute(machine: Machine, children: Array, start: int, stop: int, key: int, first: int, doubts: Array) -> None:
    """Run the instructions for the children from `start` to `stop`, which are at most a block."""
    keep_apart()
    code, constants, layout, registers = machine
    dimension, no, yes = layout[DIMENSION], repeated(0.0, LANES), repeated(1.0, LANES)
    for at in range(0, len(code), FIELDS):
        op, target = code[u64(at)], code[u64(at + 1)]
        a, b, c = code[u64(at + 2)], code[u64(at + 3)], code[u64(at + 4)]
        for i in range(0, stop - start, LANES):
            x = load(registers, a + i, LANES)
            if op == Op.CONSTANT:
                value = repeated(constants[u64(b)], LANES)
            elif op == Op.SHIFT:
                value = x + constants[u64(b)]
            elif op == Op.SCALE:
                value = x * constants[u64(b)]
            elif op == Op.ADD_SCALED:
                value = load(registers, c + i, LANES) + x * constants[u64(b)]
            elif op == Op.SUBTRACT_SCALED:
                value = load(registers, c + i, LANES) - x * constants[u64(b)]
            elif op == Op.SIN:
                angle = x * constants[u64(b)]
                _doubt(doubts, magnitude(angle) > elementary.MAX_ANGLE, start + i, stop)
                value = elementary.sin(angle)
            elif op == Op.COS:
                angle = x * constants[u64(b)]
                _doubt(doubts, magnitude(angle) > elementary.MAX_ANGLE, start + i, stop)
                value = elementary.cos(angle)
            elif op == Op.GENES:
                _load_genes(registers, target + i, a + i, children, (start + i) * dimension + b, dimension)
                continue
            elif op == Op.STREAM:
                value = view(draws(key, first + start + i, positions(np.uint64, LANES)), np.float64)
            elif op == Op.UNIFORM:
                value = units(mix(view(x, np.uint64) + u64(b + 1) * GAMMA))
            elif op == Op.NORMAL:
                value = _normal(mix(view(x, np.uint64) + u64(b + 1) * GAMMA))
            elif op == Op.CHECK:
                guarded = where(load(registers, b + i, LANES) == 0.0, no, x)
                _doubt(doubts, where(magnitude(guarded) < math.inf, no, yes) == 1.0, start + i, stop)
                continue
            elif op == Op.ADD:
                value = x + load(registers, b + i, LANES)
            elif op == Op.SUBTRACT:
                value = x - load(registers, b + i, LANES)
            elif op == Op.MULTIPLY:
                value = x * load(registers, b + i, LANES)
            elif op == Op.DIVIDE:
                value = x / load(registers, b + i, LANES)
            elif op == Op.ADD_PRODUCT:
                value = load(registers, c + i, LANES) + x * load(registers, b + i, LANES)
            elif op == Op.SUBTRACT_PRODUCT:
                value = load(registers, c + i, LANES) - x * load(registers, b + i, LANES)
            elif op == Op.PRODUCT_MINUS:
                value = x * load(registers, b + i, LANES) - load(registers, c + i, LANES)
            elif op == Op.ABSOLUTE:
                value = magnitude(x)
            elif op == Op.COPYSIGN:
                value = with_sign(x, load(registers, b + i, LANES))
            elif op == Op.FLOOR:
                value = floored(x)
            elif op == Op.RINT:
                value = rounded(x)
            elif op == Op.FMOD:
                y = load(registers, b + i, LANES)
                large = magnitude(x) > magnitude(y) * elementary.MAX_QUOTIENT
                _doubt(doubts, large & (magnitude(x) < math.inf) & (magnitude(y) > 0.0), start + i, stop)
                value = elementary.fmod(x, y)
            elif op == Op.LESS:
                value = where(x < load(registers, b + i, LANES), yes, no)
            elif op == Op.LESS_EQUAL:
                value = where(x <= load(registers, b + i, LANES), yes, no)
            elif op == Op.EQUAL:
                value = where(x == load(registers, b + i, LANES), yes, no)
            elif op == Op.SELECT:
                value = where(x == 0.0, load(registers, c + i, LANES), load(registers, b + i, LANES))
            elif op == Op.MIN:
                y = load(registers, b + i, LANES)
                value = where(y < x, y, x)
            elif op == Op.MAX:
                y = load(registers, b + i, LANES)
                value = where(y > x, y, x)
            elif op == Op.MINIMUM:
                y = load(registers, b + i, LANES)
                value = where(x == x, where(x < y, x, y), x)
            elif op == Op.MAXIMUM:
                y = load(registers, b + i, LANES)
                value = where(x == x, where(x > y, x, y), x)
            elif op == Op.SQRT:
                value = sqrt(x)
            elif op == Op.ARCTAN2:
                value = elementary.arctan2(x, load(registers, b + i, LANES))
            elif op == Op.TANH:
                value = elementary.tanh(x)
            elif op == Op.EXP:
                value = elementary.exp(x, no)
            elif op == Op.LOG:
                high, low = elementary.scaled_log(x, load(registers, b + i, LANES), load(registers, c + i, LANES))
                value = high + low
            else:
                y = load(registers, b + i, LANES)
                high, low = elementary.scaled_log(magnitude(x), y, no)
                value = elementary.signed_power(elementary.exp(high, low), x, y)
            store(registers, target + i, value)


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
        execute(machine, children, start, stop, key, first, doubts)
        _copy_out(registers, layout[OUTPUTS], objectives, start, stop)
        for measure in range(len(layout) - OUTPUTS - 1):
            _copy_out(registers, layout[OUTPUTS + 1 + measure], measures[measure], start, stop)
    doubted = 0
    for child in range(count):
        doubted += doubts[u64(child)]
    return doubted
