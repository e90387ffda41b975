"""What a results file says about the sweep that made its runs. It names no host, user or folder."""

import contextlib
import functools
import platform
import re
import shlex
import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from fastqd.core.version import __version__

_FOLDERS = re.compile(r"(^|[=,+]|^-\w)(?:~|\.\.|[A-Za-z]:(?=[/\\])|(?=[/\\]))[^,+]*[/\\]")


def public_command(arguments: Sequence[str]) -> str:
    """A command line without the scheduler's address, or the folders of paths outside the working one."""
    words = [re.sub(r"^--scheduler=.*", "--scheduler=ADDRESS", word) for word in arguments]
    words = ["ADDRESS" if before == "--scheduler" else word for before, word in zip(["", *words], words, strict=False)]
    return shlex.join(["fastqd", *(_FOLDERS.sub(r"\1", word.rstrip("/\\")) for word in words)])


def processor() -> str:
    with contextlib.suppress(OSError):
        if model := re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return model[1]
    return platform.processor() or platform.machine()


@functools.cache
def versions() -> str:
    libraries = (f"{name} {metadata.version(name)}" for name in ("numba", "numpy", "h5py"))
    return ", ".join([f"fastqd {__version__}", f"Python {platform.python_version()}", *libraries])


def provenance(command: str) -> dict[str, str]:
    return {
        "id": uuid.uuid4().hex,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": command,
        "versions": versions(),
        "processor": f"{processor()} ({platform.system()} {platform.machine()})",
    }
