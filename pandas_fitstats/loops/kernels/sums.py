"""The pass over rows: each batch is added to its groups' records, one prediction after another."""

import numpy as np

from pandas_fitstats.loops.kernels.batch import drop_unusable, is_clean, read_batch
from pandas_fitstats.loops.kernels.constants import ANCHORS_AT, BATCH, LONGEST_CHAIN, USABLE_AT
from pandas_fitstats.loops.kernels.intrinsics import (
    Floats,
    Integers,
    RowSums,
    add_to,
    ahead,
    inlined,
    plus,
    pointer,
    prefetch,
    stack,
)
from pandas_fitstats.stats import terms

_RUN = 12  # the mean length from which runs of one group are summed with vector instructions
_CACHED = 1 << 16  # floats in a table that needs no prefetching
_NO_SUMS = (0.0,) * 10

carry = inlined(terms.carry, float, float)


def add_rows(
    length: int, sources: Integers, missing: int, batch: Floats,
    models: int, predicted: int, errors: int, added: int, kept: int,
    records: Floats, totals: Floats, width: int, low: int, high: int, shared: int,
    anchored: int, chain: int, met: Integers,
) -> int:  # fmt: skip
    columns, per_model = 2 + models * (1 + added + kept), 1 + 3 * predicted + 2 * errors + added
    sums_end, counts = 4 + models * per_model, pointer(records, np.int64)
    places, ends, due = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    y, w, in_runs = batch, ahead(batch, BATCH), 0
    for start in range(0, length, BATCH):
        n = BATCH if start + BATCH < length else length - start
        read_batch(n, sources, columns, width, places, batch, in_runs)
        for i in range(n if missing else 0):
            y[i] += np.nan if pointer(missing, np.uint8)[start + i] else 0.0
        if shared or not is_clean(batch, models):
            n = drop_unusable(n, places, low, high, batch, models, columns, counts, met)
        changes = n_due = 0
        for i in range(1, n):
            changes += places[i] != places[i - 1]
        in_runs = np.int64((changes + 1) * _RUN <= n)
        if high - low > _CACHED and not in_runs:
            for i in range(n):
                for k in range(ANCHORS_AT, width + ANCHORS_AT, 8):
                    prefetch(ahead(records, places[i] + k))

        for model in range(models):
            p, own = ahead(batch, (2 + model) * BATCH), 4 + model * per_model
            p0 = ANCHORS_AT - (1 + model) * predicted
            if in_runs:
                i = 0
                while i < n:
                    record, sums = ahead(records, places[i]), _NO_SUMS
                    if model == 0:
                        end = i + 1 if changes else n
                        while end < n and places[end] == places[i]:
                            end += 1
                        ends[i] = end
                        n_due = _count(
                            record,
                            i,
                            end - i,
                            chain,
                            due,
                            n_due,
                            anchored,
                            batch,
                            models * predicted,
                        )
                    for k in range(i, ends[i]):
                        sums = plus(
                            sums, _row_sums(y[k], p[k], w[k], record[ANCHORS_AT], record[p0])
                        )
                    _add(sums, record, own, model == 0, predicted, errors)
                    i = ends[i]
            elif model == 0:
                for i in range(n):
                    record = ahead(records, places[i])
                    prefetch(sources[2 * (i & 3)] + 8 * (BATCH + i))
                    n_due = _count(
                        record, i, 1, chain, due, n_due, anchored, batch, models * predicted
                    )
                    sums = _row_sums(
                        y[i],
                        p[i],
                        w[i],
                        record[ANCHORS_AT],
                        record[ANCHORS_AT - 1] if predicted else 0.0,
                    )
                    _add(sums, record, own, model == 0, predicted, errors)
            else:
                upcoming = sources[2 * (3 + model)] + 8 * BATCH
                for i in range(n):
                    record = ahead(records, places[i])
                    prefetch(upcoming + 8 * i)
                    sums = _row_sums(y[i], p[i], w[i], record[ANCHORS_AT], record[p0])
                    _add(sums, record, own, model == 0, predicted, errors)

            for term in range(added + kept):
                values = ahead(batch, (2 + models + model * (added + kept) + term) * BATCH)
                place = ahead(records, own + per_model - added + term)
                if term >= added:
                    place = ahead(records, sums_end + model * kept + term - added)
                    for i in range(n):
                        at = places[i]
                        place[at] = values[i] if values[i] > place[at] else place[at]
                elif in_runs:
                    i = 0
                    while i < n:
                        total = (0.0,)
                        for k in range(i, ends[i]):
                            total = plus(total, (w[k] * values[k],))
                        place[places[i]] += total[0]
                        i = ends[i]
                else:
                    for i in range(n):
                        place[places[i]] += w[i] * values[i]

        for j in range(n_due):
            at = places[due[j]]
            for k in range(at, at + sums_end):
                totals[k], records[k] = carry(totals[k], records[k])
            added_since = counts[at + USABLE_AT] - totals[at + USABLE_AT]
            totals[at + USABLE_AT] += added_since
            if not in_runs and added_since > met[LONGEST_CHAIN]:
                met[LONGEST_CHAIN] = added_since
    return 0


@inlined
def _count(
    record: Floats,
    i: int,
    size: int,
    chain: int,
    due: Integers,
    n_due: int,
    anchored: int,
    batch: Floats,
    models: int,
) -> int:
    counts = pointer(record, np.int64)
    before = counts[USABLE_AT]
    counts[USABLE_AT] = before + size
    if -before & (chain - 1) < size:
        if before:
            due[n_due] = i
            return n_due + 1
        if not anchored or record[ANCHORS_AT] != record[ANCHORS_AT]:
            record[ANCHORS_AT] = batch[i]
            for model in range(models):
                record[ANCHORS_AT - 1 - model] = batch[(2 + model) * BATCH + i]
    return n_due


@inlined
def _row_sums(y: float, p: float, w: float, y0: float, p0: float) -> RowSums:
    dy, dp, e = y - y0, p - p0, p - y
    wy, wp, we = w * dy, w * dp, w * e
    return w, w * w, wy, wy * dy, we * e, wp, wp * dp, wy * dp, we, abs(we)


@inlined
def _add(sums: RowSums, record: Floats, own: int, first: bool, predicted: int, errors: int) -> None:
    if first:
        add_to(record, sums[:4])
    if predicted:
        add_to(ahead(record, own), sums[4:8])
    else:
        record[own] += sums[4]
    if errors:
        add_to(ahead(record, own + 1 + 3 * predicted), sums[8:])
