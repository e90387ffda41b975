"""Recognising the objects that need special care when a function is identified or copied."""

import contextlib
import ctypes
import functools
import inspect
import io
import os
import random
import threading
from typing import Any

import numpy as np

from fastqd.core.records import Array

# Objects of which each process has its own, by the names that import them.
SINGLETONS = {
    id(np.random.random.__self__): "numpy.random.mtrand:_rand",  # type: ignore[attr-defined]
    id(random.random.__self__): "random:_inst",  # type: ignore[attr-defined]
    id(os.environ): "os:environ",
}
LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
C_FUNCTION: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]


def innermost(function: Any) -> Any:
    """The plain function behind a partial, a method, a decorator, a callable object or a class, if there is one."""
    with contextlib.suppress(LookupError):  # from an object that looks attributes up as keys
        function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return innermost(function.func)
    if inspect.ismethod(function):
        return innermost(function.__func__)
    method = function.__init__ if inspect.isclass(function) else type(function).__call__
    return innermost(method) if inspect.isfunction(method) else function


def owner_of(array: Array) -> Array:
    """The array whose memory this one is, or is a view of."""
    return owner_of(array.base) if type(array.base) is np.ndarray else array


def offset_of(array: Array) -> int:
    """In bytes, from the start of its owner."""
    return int(array.__array_interface__["data"][0] - owner_of(array).__array_interface__["data"][0])


def is_jitted(value: Any) -> bool:
    """Whether the user compiled this function with Numba. Asking does not import Numba."""
    return type(value).__module__.startswith("numba.") and hasattr(value, "py_func")


def library_of(value: Any) -> ctypes.CDLL | None:
    """The library that a C function comes from."""
    kept = (value._objects or {}).values() if isinstance(value, C_FUNCTION) else ()
    return next((each for each in kept if isinstance(each, ctypes.CDLL)), None)


def is_output_file(value: Any) -> bool:
    """Whether this is a file that the function only writes to, such as a log."""
    return isinstance(value, io.IOBase) and not set(str(getattr(value, "mode", "r"))) & set("r+")
