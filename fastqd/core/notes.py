"""One-line notes to the user, on standard error. `logging.getLogger("fastqd")` can silence them."""

import functools
import logging
import sys


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(record.getMessage(), file=sys.stderr)


LOGGER = logging.getLogger("fastqd")
LOGGER.addHandler(_AboveProgressBar())
LOGGER.setLevel(LOGGER.level or logging.INFO)
LOGGER.propagate = False
note = LOGGER.info
note_once = functools.cache(note)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_bytes(size: float) -> str:
    from tqdm import tqdm

    return str(tqdm.format_sizeof(size, "B")).replace(".0B", "B")
