"""How kernels are compiled and cached.

Kernels allocate nothing: Python makes every array. That lets them run without Numba's reference
counting, which would otherwise dominate their inner loops.
"""

import contextlib
import functools
import hashlib
import math
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching
from numba.core.runtime import rtsys
from numba.extending import intrinsic, register_jitable

from fastqd.core.notes import note
from fastqd.core.records import Array

F = TypeVar("F", bound=Callable[..., Any])

# Casts for use inside kernels. An unsigned index spares Numba's test for negative indices.
u64: Any = np.uint64
i64: Any = np.int64

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@functools.cache
def _source_digest(package: str) -> str:
    """Digest all that a kernel of this subpackage can inline, and the options that change its code."""
    config = numba.config
    options = (config.BOUNDSCHECK, config.CPU_NAME, config.CPU_FEATURES, platform.machine())
    digest = hashlib.sha256(repr(options).encode())
    for folder in dict.fromkeys(("core", "kernels", package)):
        for path in sorted((Path(__file__).parents[1] / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


@functools.cache
def _announce_compilation() -> None:
    note("Compiling kernels for this machine; later runs will reuse them.")


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache watches only the kernel's own file. This one watches its callees' files too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = _source_digest(function.__module__.split(".")[1])
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, f"{self._impl.filename_base}.{digest}", digest)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba's own method first imports all that compiling needs, SciPy too. Loading needs only the runtime."""
        rtsys.initialize(target_context)
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs a recompilation, not the run
            super().save_overload(sig, data)


def _cached(function: F, **options: Any) -> F:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher._cache = _Cache(function)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL."""
    return _cached(function, nogil=True)


def stage(function: F) -> F:
    """Compile one stage of a search loop. Only `fastqd.kernels.loop` may call it."""
    return _cached(function, no_cpython_wrapper=True)


def inline(function: F) -> F:
    """Compile a function into each kernel that calls it."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


@intrinsic  # type: ignore[untyped-decorator]
def keep_apart(typing: Any) -> Any:
    """Never inline the function that calls this, so that its loop has the registers to itself."""
    return numba.void(), lambda context, builder, *_: builder.function.attributes.add("noinline")


@intrinsic  # type: ignore[untyped-decorator]
def keep_rolled(typing: Any) -> Any:
    """Never unroll the loop that calls this. If it is short and varies, each extra exit would be mispredicted."""

    def lower(context: Any, builder: Any, *_: Any) -> None:
        nothing = ir.InlineAsm(ir.FunctionType(ir.VoidType(), []), "", "", side_effect=True)
        builder.call(nothing, [], attrs=["readnone"])  # LLVM leaves a loop with a call alone

    return numba.void(), lower


def helper(function: F) -> F:
    """Compile a function that kernels call, and that may `keep_apart`."""
    return cast(F, register_jitable(forceinline=False, **_OPTIONS)(function))


def aligned(*shape: int, dtype: Any = float) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw = np.zeros(size + 64, dtype)
    first = -raw.__array_interface__["data"][0] % 64 // raw.itemsize
    return raw[first : first + size].reshape(shape)


def fields(**values: float) -> Any:
    """A record of ints, floats and bools, which kernels can change in place.

    Kernels read a field as `record.name` or `record["name"]`; Python knows only the second.
    """
    row = tuple(values.values())
    return np.array([row], _record_type(tuple(values), tuple(map(type, row))))[0]


@functools.cache
def _record_type(names: tuple[str, ...], kinds: tuple[type, ...]) -> np.dtype[Any]:
    return np.dtype(list(zip(names, kinds, strict=True)), align=True)
