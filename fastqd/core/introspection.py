"""What both capturing and tracing need to know about Python's functions."""

import functools
import types
from collections.abc import Iterator

CACHED_FUNCTION = type(functools.cache(len))


def with_nested(code: types.CodeType) -> Iterator[types.CodeType]:
    """The code itself, and that of every function, class or comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from with_nested(constant)
