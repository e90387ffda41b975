"""Where runs execute: threads, processes, a Dask cluster or any executor."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from fastqd.core.errors import InputError, RunFailedError, StoppedError, WorkerError
from fastqd.core.notes import LOGGER
from fastqd.core.parsing import whole_number
from fastqd.core.records import Record
from fastqd.core.settings import Condition
from fastqd.core.version import __version__
from fastqd.functions.files import flush_open_files

MAX_WORKERS = 4096
CHUNK_SECONDS = 0.1  # the work that a chunk aims at
_CHUNK_BYTES = 4 << 20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Job(NamedTuple):
    entry: int  # which of the sweep's conditions
    seed: int
    keep: bool


def attempt(condition: Condition, seed: int, keep: bool, stop: threading.Event) -> Record:
    try:
        return condition.run(seed, keep, stop)
    except RunFailedError as error:
        return Record.failure(str(error))


def run_chunk(
    version: str, conditions: dict[int, Condition], jobs: list[Job], stop: threading.Event | None
) -> tuple[list[Record], float]:
    """The records of the first jobs, and the seconds taken. It leaves the rest rather than hold results back."""
    if version != __version__:
        raise WorkerError(
            f"A worker has fastqd {__version__} and this sweep has {version}; install one version on both."
        )
    records: list[Record] = []
    began, size = time.perf_counter(), 0
    with contextlib.suppress(StoppedError):
        for job in jobs:
            records.append(attempt(conditions[job.entry], job.seed, job.keep, stop or threading.Event()))
            size += records[-1].nbytes
            if size > _CHUNK_BYTES or time.perf_counter() - began > 4 * CHUNK_SECONDS:
                break
    if threading.active_count() == 1:  # a worker process, which may be killed once it has answered
        flush_open_files()
    return records, time.perf_counter() - began


@dataclass(frozen=True)
class Pool:
    executor: Executor
    slots: Callable[[], int]  # the runs that it can do at once
    stop: threading.Event | None = None  # only threads can share it


def worker_count(workers: Any) -> int:
    if workers is None:
        from loky import cpu_count

        return int(cpu_count())
    with contextlib.suppress(ValueError):
        if 1 <= whole_number(workers) <= MAX_WORKERS:
            return whole_number(workers)
    raise InputError(f"workers cannot be {workers!r}: it must be a whole number from 1 to {MAX_WORKERS:,}.")


def _quiet_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the coordinator decides what Ctrl-C does
    LOGGER.setLevel(logging.WARNING)


@contextlib.contextmanager
def local_pool(workers: int, processes: bool, stop: threading.Event) -> Iterator[Pool]:
    """Kernels release the GIL, so threads serve unless a user's function runs as Python."""
    if processes:
        from loky import ProcessPoolExecutor

        # The timeout ends workers whose coordinator was killed.
        executor = ProcessPoolExecutor(workers, timeout=20, initializer=_quiet_worker, env=_ONE_THREAD)
        try:
            yield Pool(executor, lambda: workers)
        finally:
            executor.shutdown(kill_workers=True)
    else:
        threads = ThreadPoolExecutor(workers, "fastqd")
        try:
            yield Pool(threads, lambda: workers, stop)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
