"""Showing errors in the user's code."""

import traceback
from pathlib import Path

from fastqd.functions.origins import is_users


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
