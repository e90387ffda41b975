"""Adding to a results file without ever changing it in place.

The one writer saves finished runs as small immutable files in FILE.parts/. At the end it merges the
file and its parts into a temporary file, which replaces FILE, and only then removes the parts.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from fastqd.core.errors import InputError
from fastqd.store.contents import Source
from fastqd.store.reading import ResultsFile
from fastqd.store.union import Union, existing_sources, parts_folder, parts_of, sources_of
from fastqd.store.writing import write

# So that a long sweep does not leave a part for every second, this many small ones become one.
_FAN_IN, _SMALL_BYTES = 32, 1 << 20


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self._folder = path, parts_folder(path)
        self._temporary = self._folder / "unfinished.tmp"
        self._number = max((int(part.stem) for part in parts_of(path) if part.stem.isdigit()), default=0)
        self._levels: list[list[Path]] = []

    @property
    def size(self) -> int:
        """The bytes that a merge would copy."""
        return sum(file.stat().st_size for file in [self.path, *parts_of(self.path)] if file.exists())

    def add(self, sources: Sequence[Source], level: int = 0) -> None:
        self._number += 1
        part = self._folder / f"{self._number:09}.h5"
        write(Union(sources), part, self._temporary, final=False)
        if part.stat().st_size > _SMALL_BYTES or not any(len(each.contents.runs["seed"]) for each in sources):
            return
        if level == len(self._levels):
            self._levels.append([])
        self._levels[level].append(part)
        if len(self._levels[level]) == _FAN_IN:
            small, self._levels[level] = self._levels[level], []
            self.add([ResultsFile(each) for each in small], level + 1)
            for each in small:
                each.unlink()

    def merge(self, others: Sequence[Source] = (), check: Callable[[], None] = lambda: None) -> None:
        """Make FILE whole: itself, its parts and `others`."""
        if (parts := parts_of(self.path)) or others:
            write(Union([*sources_of(self.path), *others]), self.path, self._temporary, final=True, check=check)
            for part in reversed(parts):
                part.unlink()


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[Journal]:
    """Be the one writer of a results file."""
    path = path.resolve() if path.is_symlink() else path
    folder = parts_folder(path)
    if path.exists():
        sources_of(path)  # refuses a file of another kind
    lock = FileLock(folder / "lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another sweep is writing to {path}; wait for it, or name another file.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}.") from None
    try:
        yield Journal(path)
    finally:
        with contextlib.suppress(OSError):
            (folder / "unfinished.tmp").unlink(missing_ok=True)
            (folder / "lock").unlink()
        lock.release()
        with contextlib.suppress(OSError):  # it stays while it has parts
            folder.rmdir()


def merge_files(inputs: Sequence[Path], out: Path) -> None:
    """Add the runs of the inputs to `out`, which may be new or one of them."""
    sources = [source for path in inputs if path.resolve() != out.resolve() for source in existing_sources(path)]
    if not sources:
        existing_sources(out)
    with writing_to(out) as journal:
        journal.merge(sources)
