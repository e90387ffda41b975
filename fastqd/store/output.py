"""Putting a new file on the disk whole, or not at all."""

import contextlib
import io
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastqd.core.errors import WriteError

_RENAME_TRIES, _RENAME_PAUSE_SECONDS = 30, 0.1


class Output(io.FileIO):
    """A failed write to this file is raised only by `check`, because HDF5 can crash the process if it meets one."""

    def __init__(self, path: Path, temporary: Path) -> None:
        super().__init__(temporary, "w+")
        self._path = path
        self._failure: OSError | None = None

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        with self._noting_failure():
            while rest and not self._failure:  # the system may take only some of it at once
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            return super().truncate(size)
        return 0

    def check(self) -> None:
        if self._failure:
            raise WriteError(self._path, self._failure)

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failure = self._failure or error


def _rename(temporary: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has either file open, which is seldom for long."""
    for _ in range(_RENAME_TRIES):
        with contextlib.suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(_RENAME_PAUSE_SECONDS)
    temporary.replace(path)


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # not every system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path, temporary: Path) -> Iterator[Output]:
    """Open a file at `temporary`, which takes the place of `path` once all of it is on the disk."""
    try:
        with Output(path, temporary) as output:
            yield output
            output.check()
            os.fsync(output.fileno())
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        _rename(temporary, path)
        _sync_folder(path.parent)
    except OSError as error:
        raise WriteError(path, error) from None
    finally:
        temporary.unlink(missing_ok=True)
