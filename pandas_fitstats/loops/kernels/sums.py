"""The pass over rows: each batch is read, cleared of unusable rows, and run through a program."""

import numpy as np

from pandas_fitstats.loops.kernels import constants as code
from pandas_fitstats.loops.kernels.batch import (
    drop_unusable,
    find_runs,
    inspect,
    is_ordinary,
    keep_between,
)
from pandas_fitstats.loops.kernels.compiling import Flags, Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import BATCH, OPERANDS
from pandas_fitstats.loops.kernels.intrinsics import ahead, pointer, prefetch, stack
from pandas_fitstats.loops.kernels.moments import (
    add_first_model,
    add_model_by_runs,
    add_other_model,
)
from pandas_fitstats.loops.kernels.operations import calculate, choose, exp_less, log_of_sum
from pandas_fitstats.loops.kernels.reading import read_floats, read_places
from pandas_fitstats.loops.kernels.records import (
    add_four,
    anchor,
    carry_over,
    keep_largest,
)

_CACHED = 1 << 18  # floats in a table that needs no prefetching
_LINE = 8  # floats in a line of the cache
_LIST = BATCH + 1
_AHEAD = 3 * BATCH  # rows between those that are read and those that are fetched
_FIRST_COLUMN = 1  # among the sources, after the codes


@inlined
def _fetch(address: int) -> None:
    """Start a batch of one column on its way from memory."""
    for line in range(BATCH // _LINE):
        prefetch(address + 8 * _LINE * line)


@kernel
def read_batch(
    sources: Integers, columns: int, start: int, rows: int, batch: Floats, upcoming: Integers,
    fetches: int,
) -> int:  # fmt: skip
    """Read the columns, and note where a later batch of each source lies, or even fetch that."""
    for source in range(_FIRST_COLUMN + columns):
        address, kind = sources[2 * source], sources[2 * source + 1]
        if kind == code.ABSENT:
            upcoming[source] = sources[2 * _FIRST_COLUMN]  # an address that costs no page walk
            continue
        size = 8 if (kind == code.FLOAT64) | (kind == code.INT64) else 4
        upcoming[source] = address + size * (start + _AHEAD)
        if source >= _FIRST_COLUMN:
            read_floats(sources, source, start, rows, ahead(batch, (source - 1) * BATCH))
        if fetches:
            _fetch(upcoming[source])
    return 0


@kernel
def fetch_records(records: Floats, width: int, places: Integers, rows: int) -> int:
    for row in range(rows):
        slot = 0
        while slot < width:
            prefetch(ahead(records, places[row] + slot))
            slot += _LINE
    return 0


@kernel
def run_program(
    steps: int, operations: Integers, operands: Integers, slots: Integers, batch: Floats,
    records: Floats, places: Integers, runs: int, starts: Integers, stops: Integers,
    new_rows: Integers, upcoming: Integers, to_fetch: int,
) -> int:  # fmt: skip
    """Meanwhile, fetch from so many ``upcoming`` addresses. Asking for all at once would stall."""
    fetched = 0
    for step in range(steps):
        while fetched * steps < (step + 1) * to_fetch:
            _fetch(upcoming[fetched])
            fetched += 1
        operation, named = operations[step], ahead(operands, step * OPERANDS)
        a, b = ahead(batch, named[0] * BATCH), ahead(batch, named[1] * BATCH)
        c, d = ahead(batch, named[2] * BATCH), ahead(batch, named[3] * BATCH)
        at_slot = ahead(records, slots[step])
        if operation == code.ANCHOR:
            anchor(at_slot, places, runs, starts, stops, new_rows, b, a)
        elif operation == code.ADD_FOUR:
            add_four(at_slot, places, runs, starts, stops, a, b, c, d)
        elif operation == code.KEEP_LARGEST:
            keep_largest(at_slot, places, runs, starts, stops, a)
        elif operation <= code.SQRT:
            calculate(operation, a, b, c)
        elif operation <= code.WHERE:
            choose(operation, a, b, c, d)
        elif operation == code.LOG_OF_SUM:
            log_of_sum(a, b, c)
        else:
            exp_less(a, b, c)
    return 0


@kernel
def add_rows(
    length: int, sources: Integers, upcoming: Integers, has_gaps: int, missing: Flags,
    batch: Floats, columns: int, inspected: int, models: int, anchored: int,
    steps: int, operations: Integers, operands: Integers, slots: Integers,
    records: Floats, totals: Floats, groups: int, width: int, first_sum: int,
    first_group: int, stop_group: int, chain: int, report: Integers,
) -> int:  # fmt: skip
    """Add the rows of the groups from ``first_group`` up to ``stop_group`` to their records.

    The sources are the codes and then the columns, and ``upcoming`` has room for an address of
    each. A NaN in one of the first ``inspected`` columns drops its row. Give False, and stop, at a
    code that is not below ``groups``.
    """
    places, starts, stops = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    new_rows, due_rows = stack(_LIST, np.int64), stack(_LIST, np.int64)
    counts = pointer(records, np.int64)
    low, high = first_group * width, stop_group * width
    is_shared = stop_group - first_group < groups
    first_prediction = _FIRST_COLUMN + code.PREDICTION_COLUMN
    further = first_prediction + models
    dropped = 0
    for row in range(BATCH):  # a Four may reach past the last row
        places[row] = 0

    for start in range(0, length, BATCH):
        rows = BATCH if start + BATCH < length else length - start
        if not read_places(sources, 0, start, rows, groups, width, places):
            return False
        runs = find_runs(rows, places, starts, stops)
        if high - low > _CACHED and not runs and not is_shared:
            fetch_records(records, width, places, rows)
        # Where rows are added one by one, the kernels that do so have time to fetch.
        read_batch(sources, columns, start, rows, batch, upcoming, runs)
        if has_gaps:
            for row in range(rows):
                batch[row] = np.nan if missing[start + row] else batch[row]
        if dropped or not is_ordinary(batch, inspected):  # gaps seldom come alone
            inspect(batch, models, inspected, report)
            dropped = drop_unusable(
                batch, columns, places, runs or 1, starts, stops, counts, low, high
            )

        # Other threads' rows go last, so that no bit of a sum depends on the number of threads.
        if is_shared:
            keep_between(batch, columns, places, runs, starts, stops, low, high)
            if not runs:
                fetch_records(records, width, places, stops[0])

        new_rows[0] = due_rows[0] = 0
        for model in range(models):
            model_sums = ahead(records, first_sum + 4 + model * (4 if anchored else 1))
            if runs:
                add_model_by_runs(
                    records, first_sum, model_sums, places, runs, starts, stops, batch,
                    anchored, model, chain, new_rows, due_rows,
                )  # fmt: skip
            elif model == 0:
                add_first_model(
                    records, first_sum, places, stops[0], batch,
                    anchored, chain, new_rows, due_rows, upcoming,
                )  # fmt: skip
            else:
                address = upcoming[first_prediction + model]
                add_other_model(
                    records, model_sums, places, stops[0], batch, anchored, model, address
                )
        if steps:
            to_fetch = 0 if runs else _FIRST_COLUMN + columns - further
            run_program(
                steps, operations, operands, slots, batch, records, places, runs, starts, stops,
                new_rows, ahead(upcoming, further), to_fetch,
            )  # fmt: skip
        if due_rows[0]:
            carry_over(records, totals, first_sum, width, places, runs, due_rows, report)
    return True
