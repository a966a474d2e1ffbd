"""A group's record in the Numba loop's table, and the functions that the kernel changes it with."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pandas_fitstats.numeric import terms
from pandas_fitstats.numeric.intrinsics import inlined, pointer, vector_adder
from pandas_fitstats.numeric.terms import Needs

CHAIN = 64  # rows of a group between carries

actual_terms, row_terms = inlined(terms.actual_terms), inlined(terms.row_terms)
product, carry = inlined(terms.product), inlined(terms.carry)


class Record(NamedTuple):
    """Where things are in a record, which starts with its sums."""

    n: int  # an integer, followed by the count of dropped rows
    anchors: int
    width: int  # whole vectors, so that none straddles two cache lines

    @classmethod
    def of(cls, needs: Needs, predictions: int) -> "Record":
        sums = needs.width(predictions)
        return cls(sums, sums + 2, -(-(sums + 2 + needs.anchors(predictions)) // 4) * 4)


class Operations(NamedTuple):
    """``table`` is the records, the same as integers, the carried sums, and whether it has anchors.

    ``columns`` is the actual, the predictions and the weights, and ``at`` is where a record starts.
    """

    terms_of: Any
    add: Any
    anchor: Any
    carry_over: Any
    add_row: Any


@cache
def operations(needs: Needs, models: int) -> Operations:
    weighted, spread, errors = needs
    n_at, anchors_at, width = Record.of(needs, models)
    shared, own, anchored_models = needs.width(0), len(needs.own), needs.anchors(models) - 1
    add_all, add_own = vector_adder(needs.terms), vector_adder(needs.own)

    @inlined
    def terms_of(records: Any, at: int, model: int, y: Any, p: Any, w: Any) -> Any:
        of_actual = actual_terms(y, w, records[at + anchors_at], product)
        p0 = records[at + anchors_at + 1 + model] if spread else 0.0
        return row_terms(y, p, w, of_actual, p0, spread, errors, product)

    @inlined
    def add(records: Any, at: int, model: int, sums: Any) -> None:
        if model:
            add_own(records, at + shared + model * own, sums)
        else:
            add_all(records, at, sums)

    @inlined
    def anchor(table: Any, at: int, columns: Any, i: int) -> None:
        """Anchor a new group on this row, unless it was given anchors."""
        (records, _, _, anchored), (actual, predictions, _) = table, columns
        if not anchored or np.isnan(records[at + anchors_at]):
            records[at + anchors_at] = actual[i]
            for model in range(anchored_models):
                records[at + anchors_at + 1 + model] = pointer(predictions[model])[i]

    @inlined
    def carry_over(table: Any, group: int) -> None:
        records, _, totals, _ = table
        for k in range(n_at):
            total, recent = group * n_at + k, group * width + k
            totals[total], records[recent] = carry(totals[total], records[recent])

    @inlined
    def add_row(table: Any, group: int, columns: Any, i: int) -> None:
        (records, counts, _, _), (actual, predictions, weights), at = table, columns, group * width
        n = counts[at + n_at]
        counts[at + n_at] = n + 1
        if n & (CHAIN - 1) == 0:
            if n:
                carry_over(table, group)
            else:
                anchor(table, at, columns, i)
        y, w = np.float64(actual[i]), np.float64(weights[i]) if weighted else 1.0
        for model in range(models):
            p = np.float64(pointer(predictions[model])[i])
            add(records, at, model, terms_of(records, at, model, y, p, w))

    return Operations(terms_of, add, anchor, carry_over, add_row)
