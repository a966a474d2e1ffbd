"""Work on blocks of rows, shared among as many threads as this process may use."""

import math
import os
from _thread import start_new_thread
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 16  # by then memory bandwidth is the limit

_single_threaded = ContextVar("single_threaded", default=False)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Start no threads inside this block: the caller has its own."""
    token = _single_threaded.set(True)
    try:
        yield
    finally:
        _single_threaded.reset(token)


@cache
def machine_threads() -> int:
    return min(os.cpu_count() or 1, MAX_THREADS)


def thread_count() -> int:
    """Count the threads that may run here and now."""
    if _single_threaded.get():
        return 1
    limits = [machine_threads(), cpu_quota()]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with suppress(ValueError):  # OpenMP takes a list, with one count for each level of nesting
        limits.append(int(os.environ.get("OMP_NUM_THREADS", "").split(",")[0]))
    return min(limit for limit in limits if limit > 0)


@cache
def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Give the cores that a container's quota is worth, or 0 where there is none."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = " ".join((cgroup / name).read_text() for name in files).split()
            return max(math.ceil(int(quota) / int(period)), 0)
    return 0


def in_threads(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map over items in order. Threads live for one call, since a kept pool hangs after a fork."""
    threads = min(len(items), thread_count()) if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    waiting: SimpleQueue[int] = SimpleQueue()
    for position in range(len(items)):
        waiting.put(position)
    results: dict[int, R] = {}
    errors: list[BaseException] = []

    @single_threaded()
    def work() -> None:
        while not errors:  # after an error or Ctrl-C, nothing more is started
            try:
                position = waiting.get_nowait()
            except Empty:
                return
            try:
                results[position] = function(items[position])
            except BaseException as error:
                errors.append(error)

    def work_and_report() -> None:
        work()
        finished.put(None)

    finished: SimpleQueue[None] = SimpleQueue()
    started = 0
    with suppress(RuntimeError):  # where no thread can start, this one does all the work
        while started < threads - 1:
            # Thread.start would wait until the new thread runs, which takes as long as a small job.
            start_new_thread(copy_context().run, (work_and_report,))
            started += 1
    work()
    for _ in range(started):
        finished.get()
    if errors:
        raise min(errors, key=lambda error: isinstance(error, Exception))  # Ctrl-C comes first
    return [results[position] for position in range(len(items))]


def blocks(stop: int, length: int, start: int = 0) -> list[slice]:
    """Cut a range into slices of at most this length. An empty range is one empty slice."""
    firsts = range(start, max(stop, start + 1), length)
    return [slice(first, min(first + length, stop)) for first in firsts]


def shares(total: int, count: int) -> list[slice]:
    """Cut a range into this many slices of nearly equal length."""
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]


def scan(function: Callable[[slice], R], rows: int, length: int = 1 << 17) -> list[R]:
    """Map over cache-sized blocks of rows in order, in threads once there are enough to pay."""
    parts = blocks(rows, length)
    if len(parts) < 4:
        return [function(part) for part in parts]
    return in_threads(function, parts)
