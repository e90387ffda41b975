"""Putting a new file on the disk whole, or not at all."""

import contextlib
import io
import os
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from fastqd.core.errors import WriteError

BEHIND_BYTES = 8 << 20  # written and synced at once


class Output(io.RawIOBase):
    """A file that one thread writes and another syncs, while the caller prepares what follows.

    A failed write waits for `check`: HDF5 can crash the process if it meets one.
    """

    def __init__(self, file: io.FileIO, path: Path, threads: Executor) -> None:
        self._file, self._path, self._threads = file, path, threads
        self._position = self._size = self._waiting_bytes = 0
        self._waiting: list[tuple[int, bytes]] = []
        self._writing: list[Future[None]] = []
        self._syncing: list[Future[None]] = []
        self._failure: OSError | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def write(self, data: Any) -> int:
        piece = bytes(data)
        self._waiting.append((self._position, piece))
        self._size = max(self._size, self.seek(len(piece), os.SEEK_CUR))
        self._waiting_bytes += len(piece)
        if self._waiting_bytes > BEHIND_BYTES:
            wait(self._writing)
            self._writing = [self._threads.submit(self._write_behind, self._take_waiting())]
        return len(piece)

    def readinto(self, buffer: Any) -> int:
        self._catch_up()
        self._file.seek(self._position)
        count = self._file.readinto(buffer)
        self._position += count
        return count

    def truncate(self, size: int | None = None) -> int:
        self._catch_up()
        with self._noting_failure():
            self._size = self._file.truncate(size)
        return self._size

    def finish(self) -> None:
        self._catch_up()
        self._sync()
        wait(self._syncing)
        self.check()

    def check(self) -> None:
        if self._failure:
            raise WriteError(self._path, self._failure)

    def _take_waiting(self) -> list[tuple[int, bytes]]:
        pieces, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return pieces

    def _catch_up(self) -> None:
        wait(self._writing)
        self._write_out(self._take_waiting())

    def _write_out(self, pieces: list[tuple[int, bytes]]) -> None:
        with self._noting_failure():
            for position, piece in pieces:
                self._file.seek(position)
                while piece and not self._failure:
                    piece = piece[self._file.write(piece) :]

    def _write_behind(self, pieces: list[tuple[int, bytes]]) -> None:
        self._write_out(pieces)
        wait(self._syncing)
        self._syncing = [self._threads.submit(self._sync)]

    def _sync(self) -> None:
        with self._noting_failure():
            os.fsync(self._file.fileno())

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failure = self._failure or error


def _sync_folder(folder: Path) -> None:
    with contextlib.suppress(OSError):  # not every system can
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def replacing(path: Path, temporary: Path) -> Iterator[Output]:
    """A file at `temporary`, which takes the place of `path` once all of it is on the disk."""
    try:
        with io.FileIO(temporary, "w+") as file, ThreadPoolExecutor(2, "fastqd-disk") as threads:
            output = Output(file, path, threads)
            yield output
            output.finish()
        if path.exists():
            temporary.chmod(path.stat().st_mode)
        temporary.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        raise WriteError(path, error) from None
    finally:
        temporary.unlink(missing_ok=True)
