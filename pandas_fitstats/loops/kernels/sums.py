"""The pass over rows: each batch is added to its groups' records, one prediction after another."""

import numpy as np

from pandas_fitstats.loops.kernels.batch import drop_unusable, fetch, is_ordinary, read_batch
from pandas_fitstats.loops.kernels.compiling import Flags, Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import ANCHORS_AT, BATCH, LONGEST_CHAIN, USABLE_AT
from pandas_fitstats.loops.kernels.intrinsics import ahead, pointer, prefetch, stack
from pandas_fitstats.loops.kernels.records import add_first, add_further, add_runs, add_term
from pandas_fitstats.stats import terms

_RUN = 12  # the mean length from which runs of one group are summed with vector instructions
_CACHED = 1 << 18  # floats in a table that needs no prefetching
_LISTED = BATCH + 1

carry = inlined(terms.carry)


@kernel
def carry_over(
    due: Integers, records: Floats, totals: Floats, sums: int, in_runs: int, met: Integers
) -> int:
    """Move the running sums of the groups that are due into their totals, and empty that list."""
    for j in range(due[0]):
        at = due[1 + j]
        for k in range(at, at + sums):
            totals[k], records[k] = carry(totals[k], records[k])
        added = pointer(records, np.int64)[at + USABLE_AT] - totals[at + USABLE_AT]
        totals[at + USABLE_AT] += added
        if not in_runs and added > met[LONGEST_CHAIN]:
            met[LONGEST_CHAIN] = added
    due[0] = 0
    return 0


@kernel
def add_rows(
    length: int, sources: Integers, has_gaps: int, missing: Flags, batch: Floats,
    models: int, predicted: int, errors: int, added: int, kept: int,
    all_records: Floats, all_totals: Floats, head: int, groups: int, width: int,
    low: int, high: int, shared: int, chain: int, met: Integers,
) -> int:  # fmt: skip
    """Add the rows whose records lie from low up to high, which are not all if ``shared``.

    ``added`` and ``kept`` count each prediction's terms, and ``chain`` is a power of two.
    Give False, and stop, at a code that is not below ``groups``.
    """
    records, totals = ahead(all_records, head), ahead(all_totals, head)
    columns, per_model = 2 + models * (1 + added + kept), 1 + 3 * predicted + 2 * errors + added
    sums_end, anchored = 4 + models * per_model, models * predicted
    places, ends, due = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(_LISTED, np.int64)
    y, w, counts = batch, ahead(batch, BATCH), pointer(records, np.int64)
    dropping = in_runs = False  # as the last batch was
    due[0] = 0
    for i in range(BATCH):
        places[i] = 0
    for start in range(0, length, BATCH):
        n = BATCH if start + BATCH < length else length - start
        # Rows that are added one by one fetch a later batch, but only a full batch has enough.
        fetched = 3 + models if dropping or in_runs else 0
        fetch(sources, fetched, 0)
        if not read_batch(n, sources, columns, groups, width, places, batch):
            return False
        fetch(sources, fetched, 1)
        # Runs are judged before other threads' rows go, and their going must not join two of them.
        # So the bits of a sum do not depend on the number of threads.
        changes = descents = 0
        for i in range(1, n if groups > 1 else 0):
            changes += places[i] != places[i - 1]
            descents |= places[i] - places[i - 1]
        in_runs = (changes + 1) * _RUN <= n and (descents >= 0 or changes == 1)

        for i in range(n if has_gaps else 0):
            y[i] += np.nan if missing[start + i] else 0.0
        if dropping or shared or not is_ordinary(batch, models):
            n = drop_unusable(n, places, low, high, batch, models, columns, counts, met)

        fetch(sources, fetched, 2)
        dropping = n < BATCH
        if in_runs:
            ends[0], first = n, 0
            for i in range(1, n if changes else 0):
                if places[i] != places[i - 1]:
                    ends[first], ends[i], first = i, n, i
        elif high - low > _CACHED:
            for i in range(n):
                for k in range(ANCHORS_AT - anchored, ANCHORS_AT - anchored + width, 8):
                    prefetch(ahead(records, places[i] + k))

        fetch(sources, fetched, 3)
        values = ahead(batch, (2 + models) * BATCH)
        for model in range(models):
            own = 4 + model * per_model
            if in_runs:
                add_runs(
                    n, places, batch, ends, records,
                    predicted, errors, chain, due, anchored, model, own,
                )  # fmt: skip
            elif model == 0:
                add_first(
                    n, places, batch, sources, records, predicted, errors, chain, due, anchored
                )
            else:
                add_further(n, places, batch, sources, records, predicted, errors, model, own)
            for term in range(-added, kept):  # those that add end a prediction's sums
                at = term + (own + per_model if term < 0 else sums_end + model * kept)
                add_term(n, places, ends, in_runs, w, values, ahead(records, at), term < 0)
                values = ahead(values, BATCH)

        carry_over(due, records, totals, sums_end, in_runs, met)
    return True
