"""Plain sums of some columns by code, on either loop."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.sample import Codes, Column, Sample
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.terms import Needs, Term
from pandas_fitstats.stats.wide import Real, narrow


class GroupSums(NamedTuple):
    """Each array has a value for every code, with 0 where it has no usable row."""

    n: np.ndarray
    weight: np.ndarray
    weight_squares: np.ndarray
    sums: np.ndarray  # columns × codes, each value times its row's weight


def group_sums(codes: Codes, columns: Sequence[Column], weights: Column | None = None) -> GroupSums:
    """Add up columns of finite numbers, as exactly as any metric's terms.

    A row counts if it has a value in every column, and a weight above 0.
    """
    further = dict(enumerate(columns))
    terms = [Term(f"column {at}", partial(_column, at), columns=(at,)) for at in further]
    # The loops always keep the moments of a pair, which here go unread.
    sample = Sample(columns[0], [columns[0]], weights, [further])  # type: ignore[list-item]
    occupied, (moments,) = accumulate(sample, codes, Needs(weights is not None, terms=tuple(terms)))

    def by_code(values: Real) -> np.ndarray:
        values = narrow(values)
        spread = np.zeros(codes.size, values.dtype)
        spread[occupied] = values
        return spread

    weight_squares = moments.weight if weights is None else moments.weight_squares
    sums = np.array([by_code(moments.terms[term]) for term in terms])
    return GroupSums(by_code(moments.n), by_code(moments.weight), by_code(weight_squares), sums)


def _column(position: int, rows: Pair) -> Real:
    return rows.columns[position]
