"""Saving what a user's function wrote to files that it left open.

Python itself can lose that at exit, and always does in a process that is ended early.
"""

import contextlib
import gc
import io

import psutil

_LAYERS = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def flush_open_files() -> None:
    """It can upset other threads, as it holds every object for a moment, even those still being built."""
    if any(file.fd > 2 for file in psutil.Process().open_files()):  # much quicker than the search
        for file in [each for each in gc.get_objects() if type(each) in _LAYERS]:
            with contextlib.suppress(OSError, ValueError):  # closed, or broken
                file.flush()
