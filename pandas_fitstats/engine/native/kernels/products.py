"""The cross products of a few columns: each complete row updates one triangle of its group."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from pandas_fitstats.engine.native.kernels.batch import read_floats, read_places
from pandas_fitstats.engine.native.kernels.compiling import Floats, Integers, inlined, kernel
from pandas_fitstats.engine.native.kernels.constants import (
    ABSENT,
    ANCHORS,
    BAND,
    BATCH,
    CHAIN,
    DROPPED,
    FAULTS_SHIFT,
    MOST_COLUMNS,
    TILE,
    USABLE,
    WEIGHT,
    tiles,
)
from pandas_fitstats.engine.native.kernels.intrinsics import add_to, ahead, pointer, prefetch, stack
from pandas_fitstats.moments import rows, terms

_SIZE = 2**63 - 1  # without its sign, a float's bits order as its size does, with NaN on top
_CACHED = 1 << 18  # floats in a table that needs no prefetching
_ROWS_AHEAD = 4 * BATCH  # by which the columns are fetched
_RECORDS_AHEAD = 8  # by which a larger table is
_LINES = BATCH // 8  # cache lines in a batch of one column
_INDEX = ir.IntType(32)

is_usable, row_faults = inlined(rows.is_usable), inlined(rows.row_faults)
carry = inlined(terms.carry)


@intrinsic
def _add_row(_: Any, row: Any, w: Any, columns: Any, products: Any, sums: Any, anchors: Any) -> Any:
    """Add a row of the batch to the tiles and the sums of its record.

    The code for MOST_COLUMNS is written out tile by tile, and is left after the last column.
    So the row stays in registers, which is twice as fast as loops over the columns.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        row, w, columns, products, sums, anchors = arguments

        def at(floats: Any, position: int, lanes: int) -> Any:
            kind = ir.VectorType(ir.DoubleType(), lanes).as_pointer()
            return builder.bitcast(builder.gep(floats, [_INDEX(position)]), kind)

        def add(place: Any, vector: Any) -> None:
            builder.store(builder.fadd(builder.load(place, align=8), vector), place, align=8)

        def vector_of(values: list[Any]) -> Any:
            vector = ir.Constant(ir.VectorType(ir.DoubleType(), len(values)), None)
            for lane, value in enumerate(values):
                vector = builder.insert_element(vector, value, _INDEX(lane))
            return vector

        def pick(vector: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, TILE)(lanes))

        done = builder.append_basic_block()
        weighted = {}  # w·d of each band, twice over
        for tile, (pair, band) in enumerate(tiles(MOST_COLUMNS)):
            if band == 0:  # the first tile of this pair
                go_on = builder.append_basic_block()
                builder.cbranch(builder.icmp_signed(">", columns, columns.type(pair)), go_on, done)
                builder.position_at_end(go_on)
                lane = pair % BAND
                if lane == 0:  # the first pair of its band
                    places = [builder.gep(row, [_INDEX((pair + i) * BATCH)]) for i in range(BAND)]
                    values = vector_of([builder.load(place) for place in places])
                    d = builder.fsub(values, builder.load(at(anchors, pair, BAND), align=8))
                    wd = builder.fmul(d, vector_of([w] * BAND))
                    add(at(sums, pair, BAND), wd)
                    weighted[pair] = pick(wd, [*range(BAND)] * 2)
                factors = pick(d, [lane] * BAND + [lane + 1] * BAND)
            add(at(products, tile * TILE, TILE), builder.fmul(factors, weighted[band]))
        builder.branch(done)
        builder.position_at_end(done)

    return numba.void(row, w, numba.intp, products, sums, anchors), generate


@kernel
def add_cross_products(
    length: int, sources: Integers, columns: int, batch: Floats,
    records: Floats, totals: Floats, groups: int, sums_at: int, counts_at: int, width: int,
    first_group: int, end_group: int, anchored: int,
) -> int:  # fmt: skip
    """Add the rows of some groups to their records. Give False at a code that is no group's.

    The sources are the codes, the weights and the columns. ``batch`` has room for BATCH weights,
    and as many values of each column in whole bands. Unless the records are ``anchored``, each
    takes its first row for that.
    """
    places, kept, sizes = stack(BATCH, np.int64), stack(BATCH, np.int64), stack(BATCH, np.int64)
    weights, values, largest = batch, ahead(batch, BATCH), pointer(sizes, np.float64)
    low, high = first_group * width, end_group * width
    for start in range(0, length, BATCH):
        n = BATCH if start + BATCH < length else length - start
        if not read_places(sources, 0, start, n, groups, width, places):
            return False

        # A row's largest size stands for all its values: it is NaN or infinite if any is.
        read_floats(sources, 1, start, n, weights)
        for i in range(BATCH):
            kept[i], sizes[i] = i, 0
        for column in range(columns):
            read_floats(sources, 2 + column, start, n, ahead(values, column * BATCH))
            bits = pointer(ahead(values, column * BATCH), np.int64)
            for i in range(BATCH):
                size = bits[i] & _SIZE
                sizes[i] = size if size > sizes[i] else sizes[i]

        # Most batches keep every row. The others list theirs, and count those that are dropped.
        count = 0
        for i in range(BATCH):
            count += is_usable(largest[i], largest[i], weights[i])
        if count < BATCH or n < BATCH or high - low < groups * width:
            count = 0
            for i in range(n):
                wanted = (places[i] >= low) & (places[i] < high)
                usable = is_usable(largest[i], largest[i], weights[i])
                kept[count] = i
                count += wanted & usable
                if not usable and wanted:
                    dropped = ahead(pointer(records, np.int64), places[i] + counts_at + DROPPED)
                    faults = row_faults(largest[i], largest[i], weights[i])
                    dropped[0] = (dropped[0] + 1) | faults << FAULTS_SHIFT

        for j in range(count):
            if j & (_LINES - 1) == 0:  # asking for all of a later batch at once would stall
                for source in range(j // _LINES, 2 + columns, BATCH // _LINES):
                    address, kind = sources[2 * source], sources[2 * source + 1]
                    if kind != ABSENT:
                        item_size = 8 >> (kind & 1)
                        for line in range(_LINES):
                            prefetch(address + (start + _ROWS_AHEAD) * item_size + 64 * line)
            if high - low > _CACHED and j + _RECORDS_AHEAD < count:
                for line in range(width // TILE):
                    prefetch(ahead(records, places[kept[j + _RECORDS_AHEAD]] + line * TILE))
            i = kept[j]
            record, row, w = ahead(records, places[i]), ahead(values, i), weights[i]
            head = ahead(record, counts_at)
            counts, anchors = pointer(head, np.int64), ahead(head, ANCHORS)
            if counts[USABLE] & (CHAIN - 1) == 0:  # due to be carried over, or else new
                if counts[USABLE]:
                    for k in range(places[i], places[i] + counts_at):
                        totals[k], records[k] = carry(totals[k], records[k])
                elif not anchored:
                    for column in range(columns):
                        anchors[column] = row[column * BATCH]
            counts[USABLE] += 1
            add_to(ahead(head, WEIGHT), (w, w * w))
            _add_row(row, w, columns, record, ahead(record, sums_at), anchors)
    return True
