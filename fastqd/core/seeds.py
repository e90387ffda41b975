"""Which seeds to run."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from fastqd.core.errors import InputError
from fastqd.core.parsing import whole_number
from fastqd.core.records import Array

MAX_RUNS = 10_000_000
MAX_SEED = 2**63 - 2

Seeds = int | str | Iterable[int | str]


def one_seed(value: Any) -> int:
    try:
        seed = whole_number(value)
    except ValueError:
        seed = -1
    if not 0 <= seed <= MAX_SEED:
        raise InputError(
            f"{str(value)[:40]!r} is not a seed or a count of seeds; give a count (500), "
            "a range (1000-1499) or a list (3,7,20-29) of whole numbers from 0."
        )
    return seed


def _span(item: Any) -> range:
    ends = re.fullmatch(r"([^-]+)-([^-]+)", item) if isinstance(item, str) else None
    first, last = map(one_seed, ends.groups() if ends else (item, item))
    if last < first:
        raise InputError(f"The seeds {item} end before they begin; write {last}-{first}.")
    return range(first, last + 1)


def parse_seeds(seeds: Any) -> Array:
    """Sorted, distinct seeds. A lone number is a count from 0; a range includes both ends."""
    if (isinstance(seeds, str) and not re.search(r"[^-]-|,", seeds)) or not isinstance(seeds, Iterable):
        spans = [range(one_seed(seeds))]
    elif isinstance(seeds, range) and seeds.step == 1 and seeds:
        spans = [_span(f"{one_seed(seeds[0])}-{seeds[-1]}")]
    else:
        spans = [_span(item) for item in islice(seeds.split(",") if isinstance(seeds, str) else seeds, MAX_RUNS + 1)]
    count = sum(map(len, spans))
    if not 1 <= count <= MAX_RUNS:
        raise InputError(f"That is {count:,} seeds; a sweep takes from 1 to {MAX_RUNS:,}.")
    return np.unique(np.concatenate([np.arange(span.start, span.stop, dtype=np.int64) for span in spans]))
