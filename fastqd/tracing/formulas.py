"""NumPy's elementwise functions, written in the kernel's opcodes. Arguments and results are terms."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastqd.kernels.maths import LN_2
from fastqd.tracing.graph import Node, Term, check, divide, doubt_if, emit, select
from fastqd.tracing.interpreter import Op

Formula = Callable[..., Term]

_MULTIPLIED_OUT = 16  # the largest whole exponent for which multiplying is accurate enough
_LARGE = 2.0**28  # past this, 1 is lost beside a square

absolute, floor, rint, sqrt = (partial(emit, op) for op in (Op.ABSOLUTE, Op.FLOOR, Op.RINT, Op.SQRT))
sin, cos, tanh, exp = (partial(emit, op) for op in (Op.SIN, Op.COS, Op.TANH, Op.EXP))
less, less_equal, equal = (partial(emit, op) for op in (Op.LESS, Op.LESS_EQUAL, Op.EQUAL))
copysign, fmod, arctan2 = (partial(emit, op) for op in (Op.COPYSIGN, Op.FMOD, Op.ARCTAN2))
minimum, maximum = partial(emit, Op.MINIMUM), partial(emit, Op.MAXIMUM)


def whole(x: Term) -> Term:
    """A result that is an integer in Python. From 2**53 on it may be inexact, and the product here overflows."""
    check(x * 2.0**971)
    return x + 0.0  # an integer has no negative zero


def truth(x: Term) -> Term:
    return 1.0 - equal(x, 0.0)


def either(a: Term, b: Term) -> Term:
    """For truth values."""
    return select(a, 1.0, b)


def isnan(x: Term) -> Term:
    return 1.0 - equal(x, x)


def trunc(x: Term) -> Term:
    return copysign(floor(absolute(x)), x)


def ceil(x: Term) -> Term:
    return -floor(-x)


def sign(x: Term) -> Term:
    return select(less(0.0, x), 1.0, select(less(x, 0.0), -1.0, absolute(x)))


def _wraps(rest: Term, b: Term) -> Term:
    """Whether C's remainder has the wrong sign for Python's."""
    return less(rest * copysign(1.0, b), 0.0)


def remainder(a: Term, b: Term) -> Term:
    rest = fmod(a, b)
    return copysign(select(_wraps(rest, b), rest + b, rest), b)


def floor_divide(a: Term, b: Term) -> Term:
    rest, quotient = fmod(a, b), divide(a, b)
    result = rint(divide(a - rest, b) - _wraps(rest, b))
    return select(equal(b, 0.0), quotient, select(equal(result, 0.0), copysign(0.0, quotient), result))


def power(x: Term, y: Term) -> Term:
    if type(y) is Node or not (y == 0.5 or (y.is_integer() and abs(y) <= _MULTIPLIED_OUT)):
        return emit(Op.POWER, x, y)
    if y == 0.5:
        return sqrt(x)
    if y <= 0:
        return divide(1.0, power(x, -y)) if y else 1.0
    root = power(x, y // 2)
    return root * root * x if y % 2 else root * root


def scalar_power(x: Term, y: Term) -> Term:
    """For two numbers NumPy follows C, whose `x ** 0.5` differs from the square root at -0.0 and -inf."""
    return select(equal(x, -math.inf), math.inf, sqrt(x + 0.0)) if y == 0.5 else power(x, y)


def whole_power(x: Term, y: Term) -> Term:
    """A power of integers. The general opcode is only sure to be exact well below 2**53."""
    doubt_if(less(y, 0.0))
    result = power(x, y)
    if type(y) is Node or y > _MULTIPLIED_OUT:
        check(result * 2.0**976)
    return rint(result)


def log(x: Term) -> Term:
    return emit(Op.LOG, x, 1.0, 0.0)


def log1p(x: Term) -> Term:
    """The quotient makes up for the rounding of 1 + x (Kahan)."""
    u = 1.0 + x
    return select(either(equal(u, 1.0), equal(u, math.inf)), x, log(u) * divide(x, u - 1.0))


def expm1(x: Term) -> Term:
    t = tanh(x * 0.5)
    return select(less(absolute(x), 1.0), divide(t + t, 1.0 - t), exp(x) - 1.0)


def cosh(x: Term) -> Term:
    root = exp(absolute(x) * 0.5)  # so that nothing overflows before the result does
    return root * 0.5 * root + divide(0.5, root * root)


def arcsinh(x: Term) -> Term:
    size = absolute(x)
    small = log1p(size + divide(x * x, 1.0 + sqrt(1.0 + x * x)))
    return copysign(select(less(size, _LARGE), small, log(size) + LN_2), x)


def arccosh(x: Term) -> Term:
    return select(less(x, _LARGE), log1p(x - 1.0 + sqrt(x - 1.0) * sqrt(x + 1.0)), log(x) + LN_2)


def arctanh(x: Term) -> Term:
    return copysign(0.5 * log1p(divide(2.0 * absolute(x), 1.0 - absolute(x))), x)


def hypot(a: Term, b: Term) -> Term:
    """Very large and very small sides are scaled by a power of two, so that their squares stay in range."""
    size = absolute(a) + absolute(b)
    scale = select(less(2.0**500, size), 2.0**-600, select(less(size, 2.0**-500), 2.0**600, 1.0))
    length = divide(sqrt(power(a * scale, 2.0) + power(b * scale, 2.0)), scale)
    return select(either(equal(absolute(a), math.inf), equal(absolute(b), math.inf)), math.inf, length)


def cbrt(x: Term) -> Term:
    """One step of Newton's method corrects for the rounding of 1/3."""
    root = copysign(power(absolute(x), 1 / 3), x)
    better = root - divide(root - divide(x, root * root), 3.0)
    return select(isnan(better), root, better)


def logaddexp(a: Term, b: Term) -> Term:
    return select(equal(a, b), a + LN_2, maximum(a, b) + log1p(exp(-absolute(a - b))))


def _other_side(x: Term) -> Term:
    return sqrt((1.0 - x) * (1.0 + x))


FORMULAS: dict[Any, Formula] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: divide,
    np.floor_divide: floor_divide,
    np.remainder: remainder,
    np.fmod: fmod,
    np.power: power,
    np.float_power: power,
    np.negative: operator.neg,
    np.positive: lambda x: x,
    np.conjugate: lambda x: x,
    np.absolute: absolute,
    np.fabs: absolute,
    np.sign: sign,
    np.copysign: copysign,
    np.heaviside: lambda x, half: select(equal(x, 0.0), half, maximum(sign(x), 0.0)),
    np.square: lambda x: x * x,
    np.reciprocal: lambda x: divide(1.0, x),
    np.sqrt: sqrt,
    np.cbrt: cbrt,
    np.hypot: hypot,
    np.floor: floor,
    np.ceil: ceil,
    np.trunc: trunc,
    np.rint: rint,
    np.minimum: minimum,
    np.maximum: maximum,
    np.fmin: lambda a, b: select(isnan(a), b, emit(Op.MIN, a, b)),
    np.fmax: lambda a, b: select(isnan(a), b, emit(Op.MAX, a, b)),
    np.exp: exp,
    np.exp2: lambda x: emit(Op.POWER, 2.0, x),
    np.expm1: expm1,
    np.log: log,
    np.log2: lambda x: emit(Op.LOG, x, 1.4426950408889634, 2.0355273740931033e-17),
    np.log10: lambda x: emit(Op.LOG, x, 0.4342944819032518, 1.098319650216765e-17),
    np.log1p: log1p,
    np.logaddexp: logaddexp,
    np.sin: sin,
    np.cos: cos,
    np.tan: lambda x: divide(sin(x), cos(x)),
    np.arcsin: lambda x: arctan2(x, _other_side(x)),
    np.arccos: lambda x: arctan2(_other_side(x), x),
    np.arctan: lambda x: arctan2(x, 1.0),
    np.arctan2: arctan2,
    np.sinh: lambda x: tanh(x) * cosh(x),
    np.cosh: cosh,
    np.tanh: tanh,
    np.arcsinh: arcsinh,
    np.arccosh: arccosh,
    np.arctanh: arctanh,
    **dict.fromkeys((np.degrees, np.rad2deg), lambda x: x * (180.0 / math.pi)),
    **dict.fromkeys((np.radians, np.deg2rad), lambda x: x * (math.pi / 180.0)),
    np.less: less,
    np.less_equal: less_equal,
    np.greater: lambda a, b: less(b, a),
    np.greater_equal: lambda a, b: less_equal(b, a),
    np.equal: equal,
    np.not_equal: lambda a, b: 1.0 - equal(a, b),
    np.isnan: isnan,
    np.isinf: lambda x: equal(absolute(x), math.inf),
    np.isfinite: lambda x: less(absolute(x), math.inf),
    np.logical_not: lambda x: equal(x, 0.0),
    np.logical_and: lambda a, b: truth(a) * truth(b),
    np.logical_or: lambda a, b: either(truth(a), truth(b)),
    np.logical_xor: lambda a, b: absolute(truth(a) - truth(b)),
}

# Where all the operands and the result are truth values, these take the place of the above.
LOGIC: dict[Any, Formula] = {
    np.add: either,
    np.bitwise_or: either,
    np.logical_or: either,
    np.bitwise_and: operator.mul,
    np.logical_and: operator.mul,
    np.invert: lambda x: 1.0 - x,
    np.logical_not: lambda x: 1.0 - x,
    np.bitwise_xor: lambda a, b: absolute(a - b),
}

# And these, where the result is an integer.
INTEGER: dict[Any, Formula] = {np.power: whole_power, np.reciprocal: lambda x: trunc(divide(1.0, x))}
