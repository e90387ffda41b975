"""Elementary functions of lanes.

The C library's are scalar, and their last bits differ between processors. These polynomials are
Chebyshev fits, good to a few units in the last place, and the same everywhere.
"""

import math

import numpy as np

from fastqd.kernels.jit import inline
from fastqd.kernels.lanes import Vector, fma, magnitude, polynomial, rounded, view, where
from fastqd.kernels.random import ONE_BITS

# sin(pi r) / r in r**2, for |r| <= 1/2
_SINE = (
    -2.113362735205297e-05,
    0.0004659870158043378,
    -0.0073703643265304155,
    0.08214587881631043,
    -0.599264528825224,
    2.5501640398618677,
    -5.1677127800497855,
    3.1415926535897927,
)
# (1 - cos(2 pi r)) / r**2 in r**2, for |r| <= 1/2
_VERSINE = (
    0.0323606421740617,
    -0.2801554382171265,
    1.7139271983490258,
    -7.9034684453179835,
    26.42625092448244,
    -60.2446410876684,
    85.45681719978207,
    -64.93939402260354,
    19.739208802178617,
)
# log2((1 + s) / (1 - s)) / s in s**2, for |s| <= 3 - sqrt(8)
_LOGARITHM = (
    0.2429160853987535,
    0.2614442493522915,
    0.32061638813224547,
    0.4121984020482752,
    0.5770780172463286,
    0.9617966939243345,
    2.885390081777927,
)
# 2**r, for |r| <= 1/2
_POWER = (
    4.4549605981865186e-10,
    7.072585949269223e-09,
    1.0178062445845774e-07,
    1.321544258792169e-06,
    1.525273382983612e-05,
    0.0001540353044173605,
    0.0013333558146416936,
    0.009618129107606888,
    0.0555041086648216,
    0.24022650695910097,
    0.6931471805599453,
    1.0,
)
_ROOT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
WHOLE = 1.5 * 2.0**52  # adding it rounds a float to a whole number, which the low bits then hold
_WHOLE_BITS = np.float64(WHOLE).view(np.uint64)
LN_2 = 0.6931471805599453


@inline
def _sin_pi(r: Vector) -> Vector:
    return r * polynomial(r * r, _SINE)


@inline
def versine(turns: Vector) -> Vector:
    """1 - cos(2 pi turns)."""
    r = turns - rounded(turns)
    return r * r * polynomial(r * r, _VERSINE)


@inline
def cosine(turns: Vector) -> Vector:
    """cos(2 pi turns)."""
    return _sin_pi(fma(magnitude(turns - rounded(turns)), -2.0, 0.5))


@inline
def split_float(x: Vector) -> tuple[Vector, Vector]:
    """A mantissa from sqrt(1/2) to sqrt(2), and the power of two that scales it to a positive, normal x."""
    bits = view(x, np.uint64) + (ONE_BITS - _ROOT_HALF_BITS)
    exponent = view((bits >> 52) + _WHOLE_BITS, np.float64) - (WHOLE + 1023.0)
    return view((bits & 0xFFFFFFFFFFFFF) + _ROOT_HALF_BITS, np.float64), exponent


@inline
def log2(x: Vector) -> Vector:
    """For positive x. Zero counts as 2**-1023."""
    mantissa, exponent = split_float(x)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return fma(s, polynomial(s * s, _LOGARITHM), exponent)


@inline
def exp2(x: Vector) -> Vector:
    """For x up to 1023. Anything below -1021 counts as that."""
    x = where(x < -1021.0, -1021.0, x)
    shifted = x + WHOLE
    fraction = polynomial(x - (shifted - WHOLE), _POWER)
    return view(view(fraction, np.uint64) + (view(shifted, np.uint64) << 52), np.float64)


@inline
def clip(x: Vector, low: Vector, high: Vector) -> Vector:
    x = where(x < low, low, x)
    return where(x > high, high, x)
