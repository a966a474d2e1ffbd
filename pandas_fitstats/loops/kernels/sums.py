"""The pass over rows: each batch is added to its groups' records, one prediction after another."""

import numpy as np

from pandas_fitstats.loops.kernels.batch import drop_unusable, is_clean, read_batch
from pandas_fitstats.loops.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.loops.kernels.constants import BATCH, LONGEST_CHAIN, USABLE_AT
from pandas_fitstats.loops.kernels.intrinsics import ahead, pointer, prefetch, stack
from pandas_fitstats.loops.kernels.records import add_one_by_one, add_runs, add_term
from pandas_fitstats.stats import terms

_RUN = 12  # the mean length from which runs of one group are summed with vector instructions
_CACHED = 1 << 16  # floats in a table that needs no prefetching
_LISTED = BATCH + 1

carry = inlined(terms.carry, float, float)


@kernel
def add_rows(
    length: int, sources: Integers, missing: int, batch: Floats,
    models: int, predicted: int, errors: int, added: int, kept: int,
    records: Floats, totals: Floats, width: int, low: int, high: int, shared: int,
    chain: int, met: Integers,
) -> int:  # fmt: skip
    """Add the rows whose records lie from low up to high, which are not all if ``shared``.

    ``added`` and ``kept`` count each prediction's terms, and ``chain`` is a power of two.
    """
    columns, per_model = 2 + models * (1 + added + kept), 1 + 3 * predicted + 2 * errors + added
    sums_end, anchors = 4 + models * per_model, 1 + models * predicted
    places, ends, due = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(_LISTED, np.int64)
    y, w, counts, fetch = batch, ahead(batch, BATCH), pointer(records, np.int64), 0
    for start in range(0, length, BATCH):
        n = BATCH if start + BATCH < length else length - start
        read_batch(n, sources, columns, width, places, batch, fetch)
        for i in range(n if missing else 0):
            y[i] += np.nan if pointer(missing, np.uint8)[start + i] else 0.0
        if not is_clean(batch, models, met) or shared:
            n = drop_unusable(n, places, low, high, batch, models, columns, counts, met)

        changes = due[0] = 0
        for i in range(1, n):
            changes += places[i] != places[i - 1]
        in_runs = (changes + 1) * _RUN <= n
        fetch = np.int64(in_runs or n < BATCH)  # else the rows do that as they are added
        if in_runs:
            ends[0], first = n, 0
            for i in range(1, n if changes else 0):
                if places[i] != places[i - 1]:
                    ends[first], ends[i], first = i, n, i
        elif high - low > _CACHED:
            for i in range(n):
                for k in range(-2 - anchors, width - 2 - anchors, 8):
                    prefetch(ahead(records, places[i] + k))

        values = ahead(batch, (2 + models) * BATCH)
        for model in range(models):
            own = 4 + model * per_model
            if in_runs:
                add_runs(
                    n, places, batch, ends, records,
                    model, own, predicted, errors, chain, due, anchors,
                )  # fmt: skip
            else:
                add_one_by_one(
                    n, places, batch, sources, records,
                    model, own, predicted, errors, chain, due, anchors,
                )  # fmt: skip
            for term in range(-added, kept):  # those that add end a prediction's sums
                at = term + (own + per_model if term < 0 else sums_end + model * kept)
                add_term(n, places, ends, in_runs, w, values, ahead(records, at), term < 0)
                values = ahead(values, BATCH)

        for j in range(due[0]):
            at = places[due[1 + j]]
            for k in range(at, at + sums_end):
                totals[k], records[k] = carry(totals[k], records[k])
            added_since = counts[at + USABLE_AT] - totals[at + USABLE_AT]
            totals[at + USABLE_AT] += added_since
            if not in_runs and added_since > met[LONGEST_CHAIN]:
                met[LONGEST_CHAIN] = added_since
    return 0
