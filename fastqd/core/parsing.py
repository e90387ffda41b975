"""Numbers and names, as users type them."""

import contextlib
import math
from decimal import Decimal, InvalidOperation
from typing import Any

from fastqd.core.errors import unknown


def whole_number(value: object) -> int:
    """Read 1000, 1e3 and 1_000 alike."""
    with contextlib.suppress(InvalidOperation):
        number = Decimal(str(value))
        if number.is_finite() and number.adjusted() < 30 and number == number.to_integral_value():
            return int(number)
    raise ValueError("it must be a whole number")


def real_number(value: Any) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value) + 0.0  # -0.0 and 0.0 are one condition
    raise ValueError("it must be a finite number")


def keyword(value: object) -> str:
    return str(value).strip().lower().replace("_", "-")


def choose(kind: str, value: object, names: tuple[str, ...]) -> str:
    if keyword(value) not in names:
        raise unknown(kind, str(value), names)
    return keyword(value)
