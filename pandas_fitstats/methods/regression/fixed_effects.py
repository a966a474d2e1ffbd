"""``within``: one fixed effect, absorbed by taking each subject's means out of every column.

A subject is one value of ``within`` in one group.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from pandas_fitstats.engine.cross_products import GroupedRows, batch_size
from pandas_fitstats.engine.sample import Codes, Column, ColumnSet, column_of, floats
from pandas_fitstats.keys.encoding import Encoding
from pandas_fitstats.keys.grouping import group, occupied
from pandas_fitstats.methods.regression.solving import CrossProducts
from pandas_fitstats.moments.pooling import Ranges, Take, pool
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Wide, narrow, quiet
from pandas_fitstats.support.threads import in_threads, scan

_SUBJECTS = Term("subjects", lambda rows: rows.y)  # counts those with a usable row
_MEANS = ("actual_anchor", "actual_offset", "predicted_anchor", "predicted_offset")


def demeaned(subjects: Moments) -> Moments:
    """Move each subject's means to zero, so that merging leaves only the variation within."""
    zeros = {name: np.zeros(narrow(getattr(subjects, name)).shape) for name in _MEANS}
    return replace(subjects, **zeros, terms={**subjects.terms, _SUBJECTS: np.sign(subjects.n)})


def within_products(subjects: Take, of_groups: Ranges, columns: int) -> Moments:
    """Add up the demeaned products of each group's subjects, a batch of them at a time."""
    pieces, owner = of_groups.cut(batch_size(columns))

    def of_batch(batch: slice) -> Moments:
        some = pieces.take(batch)
        return _summed(demeaned(subjects(some.positions()[0])), Ranges.end_to_end(some.length))

    parts = in_threads(of_batch, pieces.batches(batch_size(columns)) or [slice(0, 0)])
    by_group = Ranges.end_to_end(np.bincount(owner, minlength=len(of_groups.first)))
    return pool(Moments.concat(parts).take, by_group)


@quiet
def _summed(moments: Moments, runs: Ranges) -> Moments:
    """With means of zero, plain sums do what merging does, unless they leave float64."""
    if not any(isinstance(values, Wide) for values in moments.arrays()):
        sums = moments.map(lambda values: np.add.reduceat(values, runs.first))
        sums.faults = np.bitwise_or.reduceat(moments.faults, runs.first)
        if all(np.isfinite(values).all() for values in sums.arrays()):
            return sums
    return pool(moments.take, runs)


def effects_absorbed(groups: Moments) -> np.ndarray:
    """Count the subjects behind each group's products, which is 0 without ``within``."""
    if _SUBJECTS not in groups.terms:
        return np.zeros(len(groups))
    return narrow(groups.terms[_SUBJECTS]).reshape(len(groups))


class FixedEffects:
    """The subjects of rows in memory. A row whose code is ``groups`` is in no group."""

    def __init__(self, variables: ColumnSet, by: Codes, groups: int, within: Encoding) -> None:
        self._variables, self._columns = variables, len(variables.columns)
        grouping = group([by, within.codes] if by.size > 1 else [within.codes], by.rows)
        self.codes = grouping.codes
        with_rows = occupied(self.codes)
        *owners, value = grouping.split(with_rows)
        owner = owners[0] if owners else np.zeros(len(value), int)
        kept = (owner < groups) & (value != within.missing)
        # Each subject's code, group, and code of ``within``, in the order of the groups.
        self.subjects, self.group, self.value = with_rows[kept], owner[kept], value[kept]
        self._of_groups = Ranges.end_to_end(np.bincount(self.group, minlength=groups))
        self._products = GroupedRows(variables, self.codes).products()

    def products(self, groups: np.ndarray) -> Moments:
        def subjects(positions: np.ndarray) -> Moments:
            return self._products(self.subjects[positions])

        return within_products(subjects, self._of_groups.take(groups), self._columns)

    def demeaned(self, variables: ColumnSet, codes: Codes) -> ColumnSet:
        """Subtract the means as rows are read. A subject with no usable row gives NaN."""

        def less_means(column: Column, anchor: np.ndarray, offset: np.ndarray) -> Column:
            @quiet
            def read(rows: slice) -> tuple[np.ndarray, None]:
                subject = codes.read(rows)
                return (floats(column, rows) - anchor.take(subject)) - offset.take(subject), None

            return read

        return variables._replace(columns=list(map(less_means, variables.columns, *self._means)))

    @quiet
    def for_jackknife(self, clusters: Codes | None, frequency: bool) -> ColumnSet:
        """Give the rows whose products are what leaving out their unit takes from the group's.

        Without a unit, its subjects' means change too. If it has a share s of a subject's weight,
        the distance of its mean from the subject's counts 1/√(1 − s) times.
        """
        rows, subject = self.codes.rows, self.codes.array()
        columns, weights = self.demeaned(self._variables, self.codes).read(slice(0, rows))
        usable = np.logical_and.reduce([np.isfinite(values) for values in columns])
        w = usable * 1.0 if weights is None else np.where(usable & (weights > 0), weights, 0.0)
        cell = np.arange(rows)
        if clusters is not None:
            cell = group([self.codes, clusters], rows).codes.array()
        of_cell = np.bincount(cell, w)[cell]
        share = (1 if frequency and clusters is None else of_cell) / np.bincount(subject, w)[
            subject
        ]
        stretch = np.where(share < 1, 1 / np.sqrt(1 - share) - 1, 0)
        for values in columns:
            parts = np.where(w > 0, values * (w / of_cell), 0)
            values += stretch * np.bincount(cell, parts)[cell]
        return ColumnSet(list(map(column_of, columns)), self._variables.weights)

    @cached_property
    def _means(self) -> np.ndarray:
        """(Anchor, offset) × columns × codes, with one more code for a subject that is unknown."""
        means = np.full((2, self._columns, self.codes.size + 1), np.nan)

        def fill(batch: slice) -> None:
            counts, anchor, offset, _ = CrossProducts.of(self._products(self.subjects[batch]))
            known = [narrow(anchor), narrow(offset)]
            means[:, :, self.subjects[batch]] = np.where(counts.n > 0, known, np.nan)

        scan(fill, len(self.subjects), batch_size(self._columns))
        return means
