"""Telling the user's code from the rest, and showing errors in it."""

import site
import sysconfig
import traceback
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])
_INSTALLED = (
    _PACKAGE,
    site.getusersitepackages(),
    *site.getsitepackages(),
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")),
)


def is_users(file: str) -> bool:
    """Whether a source file is the user's own, as opposed to part of an installed package."""
    return not file.startswith("<frozen") and not any(Path(file).is_relative_to(root) for root in _INSTALLED)


def users_traceback(error: BaseException) -> str:
    """The error with the user's frames alone, and file names without their folders."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    lines = traceback.format_list([(Path(f.filename).name, f.lineno or 0, f.name, f.line) for f in frames])
    heading = ["Traceback (most recent call last):\n"] if lines else []
    return "".join([*heading, *lines, *traceback.format_exception_only(error)]).rstrip()


def one_line(error: BaseException) -> str:
    """The error and the last line of the user's code that it passed through."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"
