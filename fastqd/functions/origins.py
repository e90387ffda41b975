"""Telling the user's own code from installed packages."""

import functools
import site
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_INSTALLED: tuple[str | Path, ...] = (
    Path(__file__).parents[1],
    site.getusersitepackages(),
    *(folder for folder in site.getsitepackages() if folder.endswith("-packages")),
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    Path(sys.base_exec_prefix, "DLLs"),
)


@functools.lru_cache(maxsize=4096)
def is_users(file: str) -> bool:
    """Whether a file is the user's own, as opposed to part of Python or of an installed package."""
    return not file.startswith("<frozen") and not any(Path(file).is_relative_to(root) for root in _INSTALLED)


def location_of(namespace: Mapping[str, Any]) -> str:
    """A module's file, or the folder of a package that has none. It is empty for a notebook or a built-in module."""
    if isinstance(file := namespace.get("__file__"), str):
        return file
    return str(next(iter(namespace.get("__path__") or ()), ""))


def is_users_module(namespace: Mapping[str, Any]) -> bool:
    """Whether these are the globals of the user's own module, script or notebook."""
    if location := location_of(namespace):
        return is_users(location)
    name = str(namespace.get("__name__"))
    return name == "__main__" or getattr(sys.modules.get(name), "__dict__", None) is not namespace
