"""Running a loop over all rows, shared among threads by rows or by groups."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from pandas_fitstats.loops.compiled_loop import CompiledLoop
from pandas_fitstats.loops.engine import kernels_for
from pandas_fitstats.loops.loop import Loop
from pandas_fitstats.loops.numpy_loop import NumpyLoop
from pandas_fitstats.loops.record import Record
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.stats.rows import Block
from pandas_fitstats.support.threads import (
    blocks,
    in_threads,
    machine_threads,
    shares,
    thread_count,
)

_ROWS_PER_THREAD = 1 << 18
_MANY_NUMBERS = 1 << 21  # in all records; from here, a set for each thread costs more than it saves
_ROWS_PER_GROUP = 12  # that a thread needs for records of its own to pay
_ORDERED_GROUPS, _GLANCE = 1 << 14, 1 << 12


def loop_for(codes: Codes) -> type[Loop]:
    return CompiledLoop if kernels_for(max(codes.rows, codes.part_of)) else NumpyLoop


def add_up(
    read: Callable[[slice], Block], codes: Codes, record: Record, anchors: np.ndarray | None
) -> list[Loop]:
    """Give a loop with the sums of each slice of the rows.

    How the rows are sliced does not depend on how many threads run, and so neither do the bits.
    """
    _keep_temporaries_warm()
    kind = loop_for(codes)
    threads = max(min(codes.rows // _ROWS_PER_THREAD, kind.max_threads, machine_threads()), 1)
    slices = max(min(threads, codes.rows // (_ROWS_PER_GROUP * codes.size)), 1)
    in_order = kind.shareable and _is_in_order(codes)
    all_rows, all_groups = slice(0, codes.rows), slice(0, codes.size)
    stopped = False

    def fill(loop: Loop, rows: slice, groups: slice) -> Loop:
        nonlocal stopped
        try:
            for part in blocks(rows.stop, loop.block_length(slices), rows.start):
                if stopped:  # by an error or Ctrl-C on another thread
                    break
                block_codes = codes.read(part)
                if not (in_order and _lie_outside(block_codes, groups)):
                    loop.add(block_codes, read(part), groups)
        except BaseException:
            stopped = True
            raise
        return loop

    too_few_rows_to_slice = slices == 1 and threads > 1
    is_large = codes.size * (record.anchors + record.sums) > _MANY_NUMBERS
    if kind.shareable and (is_large or too_few_rows_to_slice or in_order):
        shared = kind(record, codes.size, anchors)
        group_shares = shares(codes.size, min(thread_count(), codes.size))
        in_threads(partial(fill, shared, all_rows), group_shares)
        return [shared]
    return in_threads(
        lambda rows: fill(kind(record, codes.size, anchors), rows, all_groups),
        shares(codes.rows, slices),
    )


def _is_in_order(codes: Codes) -> bool:
    """Say if many groups seem sorted. Most blocks then hold those of one thread alone."""
    head = slice(0, min(codes.rows // 16, _GLANCE))
    many = codes.size >= _ORDERED_GROUPS and head.stop > 0
    return many and codes.read(head).max() < codes.size // 4


def _lie_outside(codes: np.ndarray, groups: slice) -> bool:
    if codes[0] >= groups.stop:
        return codes.min() >= groups.stop
    return codes[0] < groups.start and codes.max() < groups.start


@cache
def _keep_temporaries_warm() -> None:
    """Once glibc has freed an array this large, it reuses smaller ones without page faults."""
    np.empty(3 << 20)
