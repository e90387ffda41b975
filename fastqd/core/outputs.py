"""Writing a report, figure or export whole or not at all, and never over a file that fastqd did not make."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from fastqd.core.errors import InputError

# Tells from an existing file's bytes whether fastqd made it.
Recognizer = Callable[[bytes], bool]


def check_replaceable(path: Path, is_ours: Recognizer | None = None) -> None:
    """Refuse a path that holds anything but a writable file which `is_ours` accepts. Call it before long work."""
    if not path.exists():
        return
    if is_ours is None:
        raise InputError(f"{path} exists; name another file, or remove it.")
    if not (path.is_file() and is_ours(path.read_bytes())):
        raise InputError(f"{path} exists and is not marked as fastqd's own; name another file, or remove it.")
    if not path.stat().st_mode & 0o222:
        raise InputError(f"{path} is read-only; name another file, or make it writable.")


@contextlib.contextmanager
def written_whole(path: Path, is_ours: Recognizer | None = None) -> Iterator[BinaryIO]:
    """A binary stream whose content appears at `path` only if the block ends without an error.

    An existing file is replaced only if `is_ours` accepts it. Missing folders are made.
    """
    check_replaceable(path, is_ours)
    target = path.resolve()  # a link keeps pointing at the output
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".fastqd-{secrets.token_hex(6)}.tmp")
    try:
        with temporary.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        check_replaceable(path, is_ours)  # a file may have appeared meanwhile
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.filename == str(temporary):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)
