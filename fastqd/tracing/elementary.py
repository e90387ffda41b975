"""Elementary functions of lanes, for any argument.

Unlike those of `fastqd.kernels.maths`, these give what NumPy gives for zeros, infinities, NaN and subnormal numbers.
Exponentials, logarithms and powers carry their rounding errors along in a second float. That makes exact cases, such
as `log10(1000)` and `3.0 ** 4.0`, come out exactly, which matters when a function goes on to round or compare them.
The polynomials are Chebyshev fits.
"""

import math

import numpy as np

from fastqd.kernels.jit import inline
from fastqd.kernels.lanes import Vector, floored, fma, magnitude, polynomial, rounded, view, where, with_sign
from fastqd.kernels.maths import LN_2, WHOLE, split_float

MAX_ANGLE = 2.0**42  # the sine and cosine are good up to here
MAX_QUOTIENT = 2.0**52  # and the remainder up to here

# (sin(r) - r) / r**3 in r**2, for |r| <= 1.002 pi / 2
_SINE = (
    2.7311288666722243e-15,
    -7.643944910988918e-13,
    1.6058976515758235e-10,
    -2.505210760468342e-08,
    2.7557319219066355e-06,
    -0.00019841269841254614,
    0.008333333333333316,
    -0.16666666666666666,
)
# the same for |r| <= 1.004 pi / 4
_NEAR_SINE = (
    1.5917004559631616e-10,
    -2.5051116171098062e-08,
    2.7557316027045593e-06,
    -0.00019841269836612423,
    0.00833333333333085,
    -0.16666666666666666,
)
# (cos(r) - 1) / r**2 in r**2, for the same r
_NEAR_COSINE = (
    -1.1367178586725278e-11,
    2.087587277053364e-09,
    -2.7557315477866577e-07,
    2.480158729343773e-05,
    -0.0013888888888880446,
    0.04166666666666664,
    -0.5,
)
# (exp(r) - 1 - r) / r**2, for |r| <= log(2) / 2
_EXPONENTIAL = (
    2.0914707069612355e-09,
    2.510524515390137e-08,
    2.7557273594799413e-07,
    2.755725533255441e-06,
    2.480158732558584e-05,
    0.00019841269874873975,
    0.0013888888888883737,
    0.00833333333332612,
    0.04166666666666667,
    0.1666666666666667,
    0.5,
)
# tanh(r) is r times the second over the first, in r**2, for |r| <= log(2) / 4: Lambert's continued fraction
_PADE_EVEN, _PADE_ODD = (1.0, 210.0, 4725.0, 10395.0), (21.0, 1260.0, 10395.0)
# (log((1 + s) / (1 - s)) - 2 s) / s**3 in s**2, for |s| <= 3 - sqrt(8)
_LOGARITHM = (
    0.13086767009948175,
    0.13268759668560612,
    0.15386240205813478,
    0.18181795630884753,
    0.2222222239180047,
    0.2857142857080323,
    0.4000000000000088,
    0.6666666666666666,
)
# (atan(t) - t) / t**3 in t**2, for |t| <= tan(pi / 8)
_ARCTANGENT = (
    -0.019175404711104935,
    0.03923044778479309,
    -0.050854078345894844,
    0.05858140904866328,
    -0.06664510525508936,
    0.07692183125376892,
    -0.0909090457530649,
    0.11111111015187018,
    -0.14285714284665682,
    0.19999999999995516,
    -0.3333333333333333,
)
# What rounding to a float takes from these constants
_PI_LOW = 1.2246467991473532e-16
_LN_2_LOW = 2.3190468138462996e-17
_SIGN = np.uint64(1 << 63)
_SMALLEST_NORMAL = 2.0**-1022


@inline
def _reduced_sine(x: Vector, half_turns: Vector, sign: Vector) -> Vector:
    """sin(x - pi half_turns), with its sign bit flipped by that of `sign`. The difference is within pi / 2."""
    r = fma(half_turns, -_PI_LOW, fma(half_turns, -math.pi, x))
    square = r * r
    value = fma(r * square, polynomial(square, _SINE), r)
    value = where(value > 1.0, 1.0, value)  # or rounding could take it outside the domain of arccos
    value = where(value < -1.0, -1.0, value)
    return view(view(value, np.uint64) ^ sign, np.float64)


@inline
def sin(x: Vector) -> Vector:
    size = magnitude(x)
    shifted = fma(size, 1 / math.pi, WHOLE)
    return _reduced_sine(size, shifted - WHOLE, (view(shifted, np.uint64) << 63) ^ (view(x, np.uint64) & _SIGN))


@inline
def cos(x: Vector) -> Vector:
    shifted = fma(x, 1 / math.pi, 0.5) + WHOLE
    return _reduced_sine(x, shifted - WHOLE - 0.5, view(shifted, np.uint64) << 63)


@inline
def sin_and_cos(x: Vector) -> tuple[Vector, Vector]:
    """Within an eighth of a turn both polynomials are short. After an odd number of quarters they change places."""
    size = magnitude(x)
    shifted = fma(size, 2 / math.pi, WHOLE)
    quarters, bits = shifted - WHOLE, view(shifted, np.uint64)
    r = fma(quarters, -_PI_LOW / 2, fma(quarters, -math.pi / 2, size))
    square = r * r
    sine = view(fma(r * square, polynomial(square, _NEAR_SINE), r), np.uint64)
    cosine = view(fma(square, polynomial(square, _NEAR_COSINE), 1.0), np.uint64)
    exchange = (sine ^ cosine) & (0 - (bits & 1))
    sine, cosine = sine ^ exchange, cosine ^ exchange
    sine_sign, cosine_sign = ((bits << 62) ^ view(x, np.uint64)) & _SIGN, ((bits + 1) << 62) & _SIGN
    return view(sine ^ sine_sign, np.float64), view(cosine ^ cosine_sign, np.float64)


@inline
def _two_to(k: Vector) -> Vector:
    """For whole numbers from -1022 to 1023."""
    return view(view(k + (WHOLE + 1023.0), np.uint64) << 52, np.float64)


@inline
def exp(x: Vector, low: Vector) -> Vector:
    """exp(x + low), where `low` is a rounding error of x."""
    low = where(magnitude(x) < 750.0, low, 0.0)
    x = where(x < -750.0, -750.0, x)
    x = where(x > 750.0, 750.0, x)
    k = rounded(x * (1 / LN_2))
    r, low = fma(k, -LN_2, x), fma(k, -_LN_2_LOW, low)
    head = 1.0 + r
    tail = r * r * polynomial(r, _EXPONENTIAL)
    value = head + (fma(low, head + tail, tail) + (1.0 - head + r))
    half = floored(k * 0.5)  # two factors reach subnormal numbers and infinity
    return value * _two_to(half) * _two_to(k - half)


@inline
def tanh(x: Vector) -> Vector:
    """With exp(2 |x|) = 2**k (even + odd) / (even - odd), one division serves both that and the tangent."""
    size = magnitude(x)
    size = where(size > 20.0, 20.0, size)
    shifted = fma(size, 2 / LN_2, WHOLE + 1023.0)
    scale = view(view(shifted, np.uint64) << 52, np.float64)
    r = fma(shifted - (WHOLE + 1023.0), -LN_2 / 2, size)
    even, odd = polynomial(r * r, _PADE_EVEN), r * polynomial(r * r, _PADE_ODD)
    above, below = scale + 1.0, scale - 1.0
    value = fma(above, odd, below * even) / fma(below, odd, above * even)
    return with_sign(value, x)


@inline
def scaled_log(x: Vector, scale: Vector, scale_low: Vector) -> tuple[Vector, Vector]:
    """(scale + scale_low) log(x), as a float and a correction to it."""
    subnormal = x < _SMALLEST_NORMAL
    mantissa, exponent = split_float(where(subnormal, x * 2.0**54, x))
    exponent = where(subnormal, exponent - 54.0, exponent)
    excess, inverse = mantissa - 1.0, 1.0 / (mantissa + 1.0)
    s = excess * inverse
    s_low = fma(s * -1.0, excess, fma(s, -2.0, excess)) * inverse
    square = s * s
    tail = fma(s * square, polynomial(square, _LOGARITHM), s_low * fma(square, 2.0, 2.0))
    octaves = exponent * LN_2
    head = octaves + (s + s)
    tail += (octaves - head + (s + s)) + fma(exponent, _LN_2_LOW, fma(exponent, LN_2, octaves * -1.0))
    high = head + tail
    low = head - high + tail
    high = where(x < math.inf, high, x)
    high = where(x <= 0.0, where(x == 0.0, -math.inf, x * math.nan), high)
    product = high * scale
    correction = fma(high, scale, product * -1.0) + fma(low, scale, high * scale_low)
    return product, where(magnitude(product) < math.inf, correction, 0.0)


@inline
def signed_power(size: Vector, x: Vector, y: Vector) -> Vector:
    """x ** y, given exp(y log|x|)."""
    size = where((y == 0.0) | (x == 1.0) | ((x == -1.0) & (magnitude(y) == math.inf)), 1.0, size)
    size = where((x < 0.0) & (x > -math.inf) & (floored(y) < y), math.nan, size)
    return where(y * 0.5 - floored(y * 0.5) == 0.5, with_sign(size, x), size)  # an odd power keeps the sign


@inline
def arctan2(y: Vector, x: Vector) -> Vector:
    rise, run = magnitude(y), magnitude(x)
    steep = rise > run
    t = where(steep, run, rise) / where(steep, rise, run)
    t = where(rise == run, where(rise == 0.0, rise, 1.0), t)  # also for 0 / 0 and inf / inf
    far = t > math.sqrt(2.0) - 1.0
    t = where(far, (t - 1.0) / (t + 1.0), t)
    angle = fma(t * t * t, polynomial(t * t, _ARCTANGENT), t)
    angle = where(far, angle + _PI_LOW / 4 + math.pi / 4, angle)
    angle = where(steep, math.pi / 2 - (angle - _PI_LOW / 2), angle)
    return with_sign(where(with_sign(1.0, x) < 0.0, math.pi - (angle - _PI_LOW), angle), y)


@inline
def fmod(x: Vector, y: Vector) -> Vector:
    """C's remainder, exactly. The rounded quotient is right or one too large."""
    size, divisor = magnitude(x), magnitude(y)
    rest = fma(floored(size / divisor) * -1.0, divisor, size)
    rest = where(rest < 0.0, rest + divisor, rest)
    return with_sign(where(size < divisor, size, rest), x)
