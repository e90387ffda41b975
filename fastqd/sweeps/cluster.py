"""Running on a Dask cluster. fastqd only connects to its scheduler, and listens on no port."""

import contextlib
import functools
import pkgutil
import time
from collections.abc import Iterator
from typing import Any

from fastqd.core.errors import InputError
from fastqd.core.notes import note
from fastqd.core.version import __version__
from fastqd.sweeps.workers import Pool

_CONNECT_SECONDS = 10


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A scheduler needs Dask; install fastqd with its extra, as in pip install '.[cluster]'."
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}; check the address that it printed.") from None


def _check_versions(client: Any) -> None:
    # The function is the standard library's, so that a worker without fastqd can answer too.
    for worker, version in client.run(pkgutil.resolve_name, "fastqd:__version__", on_error="return").items():
        if version != __version__:
            has = f"fastqd {version}" if isinstance(version, str) else "no fastqd"
            raise InputError(f"The worker {worker} has {has}; install fastqd {__version__} there.")


@contextlib.contextmanager
def dask_pool(scheduler: Any) -> Iterator[Pool]:
    """`scheduler` is an address, or a client that stays open afterwards."""
    with _connect(scheduler) if isinstance(scheduler, str) else contextlib.nullcontext(scheduler) as client:
        _check_versions(client)

        @functools.lru_cache(maxsize=1)
        def threads(_second: int) -> int:
            return sum(client.nthreads().values())

        if not threads(0):
            note("The scheduler has no workers yet; waiting for them.")
        yield Pool(client.get_executor(pure=False), lambda: max(1, threads(int(time.monotonic()))))
