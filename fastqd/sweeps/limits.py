"""The memory and cores that this process may use.

On Linux, containers and cluster jobs are limited through control groups. The groups form a tree, and the limit
of every group above this process applies. Versions 1 and 2 give the same facts under different names.
"""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For each version: the files of the limit and of the use, and how the statistics of a whole subtree begin.
_MEMORY_FILES = (("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"), ("memory.max", "memory.current", ""))
# For each version: the files that give a quota of processor time, and then the period that it is for.
_QUOTA_FILES = (("cpu.cfs_quota_us", "cpu.cfs_period_us"), ("cpu.max",))


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it. A container sees only some of them."""
    with contextlib.suppress(OSError):
        for line in _MEMBERSHIPS.read_text(errors="replace").splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2 has one tree for all
                group = PurePosixPath(path.lstrip("/"))
                yield from (_GROUPS / controllers / each for each in (group, *group.parents))


def _words(group: Path, *files: str) -> list[str]:
    return [word for file in files for word in (group / file).read_text().split()]


def _memory_left(group: Path) -> Iterator[int]:
    for limit_file, use_file, prefix in _MEMORY_FILES:
        with contextlib.suppress(OSError, ValueError):  # a group without a limit has no file, or says "max"
            limit, used = map(int, _words(group, limit_file, use_file))
            words = _words(group, "memory.stat")
            statistics = dict(zip(words[::2], map(int, words[1::2]), strict=True))
            # Cached files count as used, but the system drops them to make room.
            cached = sum(statistics.get(prefix + name, 0) for name in ("active_file", "inactive_file"))
            yield max(0, limit - used + cached)


def _core_quotas(group: Path) -> Iterator[int]:
    for files in _QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):
            quota, period = map(int, _words(group, *files))
            if quota > 0:  # version 1 says -1 for no limit
                yield math.ceil(quota / period)


def free_memory() -> int:
    """The bytes that this process and its workers can still take, on the machine and within their job's limit."""
    left = (size for group in _groups("memory") for size in _memory_left(group))
    return min([int(psutil.virtual_memory().available), *left])


def usable_cores() -> int:
    """The cores that this process is bound to, or fewer if its job has a smaller quota of processor time."""
    from loky import cpu_count  # it reads the quota of the topmost group only

    return min([int(cpu_count()), *(cores for group in _groups("cpu") for cores in _core_quotas(group))])
