"""The pass over rows: each batch is read, cleared of unusable rows, and run through a program."""

import numpy as np

from pandas_fitstats.engine.native.kernels import constants as code
from pandas_fitstats.engine.native.kernels.batch import (
    drop_unusable,
    fetch_quarter,
    fetch_quarters,
    fetch_records,
    find_runs,
    is_ordinary,
    keep_between,
    read_floats,
    read_places,
    report_extremes,
)
from pandas_fitstats.engine.native.kernels.compiling import Flags, Floats, Integers, kernel
from pandas_fitstats.engine.native.kernels.constants import (
    BATCH,
    FIRST_COLUMN_SOURCE,
    OPERANDS,
    USABLE_AT,
)
from pandas_fitstats.engine.native.kernels.intrinsics import ahead, pointer, stack
from pandas_fitstats.engine.native.kernels.moments import (
    add_error_spread,
    add_four,
    add_moments,
    carry_over,
    keep_largest,
)
from pandas_fitstats.engine.native.kernels.operations import calculate

_CACHED = 1 << 18  # floats in a table that needs no prefetching
_LIST = BATCH + 1
_MOST_RUNS = BATCH // code.RUN
_AHEAD = 3 * BATCH  # rows between those that are read and those that are fetched


@kernel
def read_batch(
    sources: Integers, columns: int, start: int, rows: int, batch: Floats, upcoming: Integers
) -> int:
    """Read the columns, and note where a later batch of each source lies."""
    harmless = sources[2 * FIRST_COLUMN_SOURCE]  # fetching from no address costs a page walk
    for source in range(FIRST_COLUMN_SOURCE + columns):
        address, kind = sources[2 * source], sources[2 * source + 1]
        size = 8 if (kind == code.FLOAT64) | (kind == code.INT64) else 4
        upcoming[source] = harmless if kind == code.ABSENT else address + size * (start + _AHEAD)
        if source >= FIRST_COLUMN_SOURCE:
            out = ahead(batch, (source - FIRST_COLUMN_SOURCE) * BATCH)
            read_floats(sources, source, start, rows, out)
    return 0


@kernel
def run_steps(
    first: int, stop: int, operations: Integers, operands: Integers, slots: Integers, batch: Floats,
    records: Floats, places: Integers, runs: int, starts: Integers, stops: Integers,
    upcoming: Integers, to_fetch: int,
) -> int:  # fmt: skip
    step = calculate(first, stop, operations, operands, batch, upcoming, to_fetch)
    while step < stop:
        operation, named = operations[step], ahead(operands, step * OPERANDS)
        a, b = ahead(batch, named[0] * BATCH), ahead(batch, named[1] * BATCH)
        c, d = ahead(batch, named[2] * BATCH), ahead(batch, named[3] * BATCH)
        at_slot = ahead(records, slots[step])
        if operation == code.ADD_FOUR:
            add_four(at_slot, places, runs, starts, stops, a, b, c, d)
        else:
            keep_largest(at_slot, places, runs, starts, stops, a)
        step = calculate(step + 1, stop, operations, operands, batch, upcoming, to_fetch)
    return 0


@kernel
def add_rows(
    length: int, sources: Integers, upcoming: Integers, has_gaps: int, missing: Flags,
    batch: Floats, columns: int, inspected: int, models: int,
    weighted: int, anchored: int, spread: int, terms: Integers,
    early_steps: int, steps: int, operations: Integers, operands: Integers, slots: Integers,
    records: Floats, totals: Floats, groups: int, width: int, first_carried: int, first_moment: int,
    first_group: int, stop_group: int, chain: int, report: Integers,
) -> int:  # fmt: skip
    """Add the rows of the groups from ``first_group`` up to ``stop_group`` to their records.

    By line, the parameters are the rows, what a batch holds, what is summed, the program, the
    records, and this thread's share of them.

    The sources are the codes and then the columns, and ``upcoming`` has room for an address of
    each. A NaN in one of the first ``inspected`` columns drops its row. Give False, and stop, at a
    code that is not below ``groups``.
    """
    # Past 4 kB of stack, Windows would need a function that may not be there.
    places = stack(BATCH, np.int64)
    starts, stops = stack(_MOST_RUNS, np.int64), stack(_MOST_RUNS, np.int64)
    new_rows, due_rows = stack(_LIST, np.int64), stack(_LIST, np.int64)
    counts = pointer(records, np.int64)
    low, high = first_group * width, stop_group * width
    is_shared = stop_group - first_group < groups
    spare = (groups + first_group * code.SPARE_RECORDS // groups) * width  # this thread's own
    first_extra = FIRST_COLUMN_SOURCE + code.PREDICTION_COLUMN + models
    extra = ahead(upcoming, first_extra)
    extra_columns = columns - code.PREDICTION_COLUMN - models
    dropped = 0

    for start in range(0, length, BATCH):
        rows = BATCH if start + BATCH < length else length - start
        if not read_places(sources, 0, start, rows, groups, width, places):
            return False
        runs = find_runs(rows, groups, places, starts, stops)
        if high - low > _CACHED and not is_shared:
            fetch_records(records, width, places, runs, starts, stops)
        read_batch(sources, columns, start, rows, batch, upcoming)
        if runs:  # otherwise the kernels of the moments have time to fetch their own columns
            fetch_quarters(upcoming, first_extra, 0)

        if has_gaps:
            for row in range(rows):
                batch[row] = np.nan if missing[start + row] else batch[row]
        expects_gaps = dropped > 0  # they seldom come alone
        ordinary = is_ordinary(batch, inspected, expects_gaps)
        if not ordinary:
            report_extremes(batch, models, inspected, report)
        if expects_gaps or not ordinary:
            dropped = drop_unusable(
                batch, columns, inspected, places, runs or 1, starts, stops, counts, low, high
            )
        if runs:
            fetch_quarters(upcoming, first_extra, 1)

        # Other threads' rows go last, so that no bit of a sum depends on the number of threads.
        if is_shared:
            keep_between(batch, columns, places, runs, starts, stops, low, high)
            fetch_records(records, width, places, runs, starts, stops)

        if not runs:  # rows are added four at a time, and the spare record takes what fills them up
            counts[spare + USABLE_AT] = 1  # so it is never new or due
            while stops[0] % 4:
                places[stops[0]] = spare
                stops[0] += 1

        for quarter in range(steps, 4 * extra_columns):  # those that the steps do not fetch
            fetch_quarter(extra[quarter >> 2], quarter & 3)
        if early_steps:
            calculate(0, early_steps, operations, operands, batch, extra, extra_columns)
        if runs:
            fetch_quarters(upcoming, first_extra, 2)
        add_moments(
            records, ahead(records, first_moment), places, runs, starts, stops,
            batch, models, terms, weighted, anchored, chain, new_rows, due_rows, upcoming,
        )  # fmt: skip
        if runs:
            fetch_quarters(upcoming, first_extra, 3)
        if spread:
            for model in range(models):
                anchors = ahead(records, code.ANCHORS_AT + 1 + anchored * models + 2 * model)
                add_error_spread(
                    anchors, ahead(records, first_carried + 2 * model), places, runs, starts, stops,
                    batch, ahead(batch, (code.PREDICTION_COLUMN + model) * BATCH), new_rows,
                )  # fmt: skip
        if early_steps < steps:
            run_steps(
                early_steps, steps, operations, operands, slots, batch,
                records, places, runs, starts, stops, extra, extra_columns,
            )  # fmt: skip
        if due_rows[0]:
            carry_over(records, totals, first_carried, width, places, runs, due_rows, report)
    return True
