"""A disk cache of compiled kernels that any number of machines can share.

Numba's own cache watches only a kernel's file, and not those of the functions that it calls. It also numbers
its entries through an index that is written without a lock, so two processors can be given the same number.
Here an entry is one file, whose name is a digest of everything that its code depends on.
"""

import contextlib
import functools
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching
from numba.core.runtime import rtsys

from fastqd.core.notes import note

_PACKAGE = Path(__file__).parents[2]
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@functools.cache
def _source_digest(subpackage: str) -> str:
    """Digest all that a kernel of this subpackage can inline, and the versions and options that change its code."""
    options = numba.config.BOUNDSCHECK, int(numba.config.OPT)
    digest = hashlib.sha256(repr((numba.__version__, np.__version__, options)).encode())
    for folder in dict.fromkeys(("core", "kernels", "tracing", subpackage)):
        for path in sorted((_PACKAGE / folder).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def _announce_compilation() -> None:
    note("Compiling kernels for this machine; later runs will reuse them.")


class _Entries(caching.IndexDataCacheFile):  # type: ignore[misc]
    """The files of one function. Each holds a checksum, and then the pickled key and code.

    A key is Numba's: the arguments' types, the system and processor, and the function's bytecode.
    """

    def _path(self, key: Any) -> Path:
        digest = hashlib.sha256(f"{self._source_stamp}{key}".encode()).hexdigest()[:20]
        return Path(self._data_path(self._index_name)).with_suffix(f".{digest}.nbc")

    def save(self, key: Any, data: Any) -> None:
        pickled = self._dump((key, data))
        with self._open_for_write(self._path(key)) as file:  # a temporary file, which is then renamed
            file.write(hashlib.sha256(pickled).digest() + pickled)

    def load(self, key: Any) -> Any:
        """The entry's code, or None if the entry is missing, damaged or another key's."""
        with contextlib.suppress(OSError, ImportError, AttributeError):  # or if it names a class that has moved
            stored = self._path(key).read_bytes()
            checksum, pickled = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(pickled).digest():
                stored_key, data = pickle.loads(pickled)
                return data if stored_key == key else None
        return None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        sources = _source_digest(function.__module__.split(".")[1])
        self._cache_file = _Entries(self._cache_path, self._impl.filename_base, sources)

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


def enable_cache(dispatcher: Any) -> None:
    """Keep the code of one of fastqd's jitted functions in the folder that Numba chooses."""
    with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
        dispatcher._cache = _Cache(dispatcher.py_func)
