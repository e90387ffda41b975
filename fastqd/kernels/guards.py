"""Where Numba's arithmetic is not Python's, and the checks that raise there.

Numba's whole numbers wrap, and its floats give NaN or inf where Python raises. A check cannot say what Python
would do; it only stops the compiled run, which is then done again in Python.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, register_jitable

Check = Callable[..., None]

_LIMIT = 2.0**62  # with room for the rounding of a float
_TOO_LARGE = "a whole number outgrows 64 bits"
_guard = register_jitable(forceinline=True)


class NotCompilableError(Exception):
    """The code does something that no check can make safe."""


def _overflow_test(instruction: str) -> Any:
    def overflows(typing: Any, a: Any, b: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.extract_value(getattr(builder, instruction)(*values), 1)

        return types.boolean(types.int64, types.int64), lower

    return intrinsic(overflows)


def _must_fit(instruction: str) -> Any:
    overflows = _overflow_test(instruction)

    def check(a: int, b: int) -> None:
        if overflows(a, b):
            raise ArithmeticError(_TOO_LARGE)

    return _guard(check)


@_guard  # type: ignore[untyped-decorator]
def must_be_set(is_set: bool) -> None:
    if not is_set:
        raise ArithmeticError("a variable is read before it is set")


@_guard  # type: ignore[untyped-decorator]
def _whole_power(base: int, exponent: int) -> None:
    if exponent < 0:
        raise ArithmeticError("a whole number is raised to a negative power")
    if math.fabs(base) ** exponent > _LIMIT:
        raise ArithmeticError(_TOO_LARGE)


@_guard  # type: ignore[untyped-decorator]
def _left_shift(value: int, places: int) -> None:
    if not 0 <= places < 63 or math.fabs(value) * 2.0**places > _LIMIT:
        raise ArithmeticError(_TOO_LARGE)


@_guard  # type: ignore[untyped-decorator]
def _right_shift(value: int, places: int) -> None:
    if not 0 <= places < 64:
        raise ArithmeticError(_TOO_LARGE)


@_guard  # type: ignore[untyped-decorator]
def _division(dividend: float, divisor: float) -> None:
    if divisor == 0:
        raise ArithmeticError("a number is divided by zero")


@_guard  # type: ignore[untyped-decorator]
def _rounding(value: float) -> None:
    if not math.fabs(value) < _LIMIT:
        raise ArithmeticError(_TOO_LARGE)


@_guard  # type: ignore[untyped-decorator]
def _whole_sum(values: Sequence[int]) -> None:
    total = 0.0
    for value in values:
        total += math.fabs(value)
    _rounding(total)


@_guard  # type: ignore[untyped-decorator]
def must_be_finite(result: float) -> None:
    if not math.isfinite(result):
        raise ArithmeticError("a power or a function of `math` has no finite value")


_SUMS = {operator.add: _must_fit("sadd_with_overflow"), operator.sub: _must_fit("ssub_with_overflow")}
_OF_WHOLE_NUMBERS = _SUMS | {
    operator.mul: _must_fit("smul_with_overflow"),
    operator.pow: _whole_power,
    pow: _whole_power,
    operator.lshift: _left_shift,
    operator.rshift: _right_shift,
}
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod, divmod)
_ROUNDINGS = (int, round, math.floor, math.ceil, math.trunc)


def _element(kind: Any) -> Any:
    return types.unliteral(kind.dtype if isinstance(kind, types.Array) else kind)


def _refuse_other_promotions(function: Any, kinds: Sequence[Any]) -> None:
    """NumPy keeps the result of narrow numbers narrow, and the sum of two of its truth values a truth value."""
    elements, arrays = [_element(kind) for kind in kinds], [isinstance(kind, types.Array) for kind in kinds]
    if function in _SUMS and elements == [types.boolean] * 2 and not any(arrays):
        raise NotCompilableError("it adds two truth values, which Numba and NumPy do differently; use int() on one")
    narrow = [each for each in elements if isinstance(each, types.Integer) and each != types.int64]
    if narrow and types.float64 not in elements:
        raise NotCompilableError(f"it does arithmetic in {narrow[0]}, which Numba and NumPy widen differently")


def check_before(function: Any, kinds: Sequence[Any], on_numpy_number: bool) -> Check | None:
    """The check of an operation's arguments, if it needs one. A NumPy float divided by zero is inf in Python too."""
    if function in _OF_WHOLE_NUMBERS or function is operator.neg:
        _refuse_other_promotions(function, kinds)
    whole = all(isinstance(kind, types.Integer | types.Boolean) for kind in kinds)
    if function in _OF_WHOLE_NUMBERS and whole:
        return _OF_WHOLE_NUMBERS[function]  # type: ignore[no-any-return]
    if function in _DIVISIONS and all(isinstance(kind, types.Number | types.Boolean) for kind in kinds):
        return _division if whole or not on_numpy_number else None
    if function in _ROUNDINGS and len(kinds) == 1 and isinstance(kinds[0], types.Float):
        return _rounding  # type: ignore[no-any-return]
    if function is sum and isinstance(getattr(kinds[0], "dtype", None), types.Integer):
        return _whole_sum  # type: ignore[no-any-return]
    return None


def raises_unless_finite(function: Any, result: Any, on_numpy_number: bool) -> bool:
    """Whether Python may raise, or turn to complex numbers, where Numba's result is NaN or inf."""
    is_power = function in (operator.pow, pow) and not on_numpy_number
    return isinstance(result, types.Float) and (is_power or getattr(function, "__module__", "") == "math")


def gives_numpy_values(function: Any) -> bool:
    """Whether, in Python, a function returns NumPy's numbers. Its random draws are plain floats."""
    module = getattr(function, "__module__", None) or ""
    return isinstance(function, np.ufunc) or (module.startswith("numpy") and "random" not in module)
