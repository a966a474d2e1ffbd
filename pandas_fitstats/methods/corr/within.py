"""Correlation within subjects: each column is first centred on each subject's mean."""

from dataclasses import replace

import numpy as np

from pandas_fitstats.loops.column_set import numbering
from pandas_fitstats.loops.columns import column_of, floats
from pandas_fitstats.loops.crossing import cross, one_pair
from pandas_fitstats.loops.kernels.constants import HUGE, TINY
from pandas_fitstats.loops.sample import Codes, Column, Sample
from pandas_fitstats.methods.corr.reading import PairReader
from pandas_fitstats.methods.corr.statistics import SUBJECTS
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import pool
from pandas_fitstats.stats.wide import narrow
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.membership import group_of_codes, unit_of_rows
from pandas_fitstats.tally.tally import Level


def centred_cells(level: Level) -> Level:
    """Move each subject's means to zero, so that merging leaves only the variation within."""
    (subjects,) = level.units

    def take(index: np.ndarray) -> Moments:
        moments = subjects.take(index)
        for name in ("actual_anchor", "actual_offset", "predicted_anchor", "predicted_offset"):
            setattr(moments, name, np.zeros(moments.n.shape))
        return replace(moments, terms={SUBJECTS: (moments.n > 0).astype(float)})

    groups = replace(level.groups, moments=[pool(take, subjects.ranges)])
    return Level(level.depth, groups, [subjects._replace(take=take)])


def share_their_gaps(reader: PairReader) -> bool:
    """Say if all columns have values in the same rows, and none of them is extreme."""
    whole, columns = slice(0, len(reader.frame)), reader.crossing.columns
    present = ~np.isnan(floats(columns[0], whole))
    for column in columns:
        size = abs(floats(column, whole))
        is_ordinary = (size < HUGE) & ((size > TINY) | (size == 0))
        if not np.where(present, is_ordinary, np.isnan(size)).all():
            return False
    return True


def centred_rows(reader: PairReader) -> list[Level]:
    """Give the levels with no cell for each subject and pair. The columns must share their gaps.

    A column then has the same means in all its pairs, and one pair has the counts of all.
    """
    first_pair = reader.only(np.array([0]))
    all_levels = levels(first_pair.tally, reader.plan, first_pair)
    return [_from_rows(level, first_pair, reader) for level in all_levels]


def _from_rows(level: Level, first_pair: PairReader, reader: PairReader) -> Level:
    crossing, groups = reader.crossing, len(level.groups)
    group = group_of_codes(level.groups, first_pair).take(reader.grouping.codes.array())
    # The rows that are left out form a last group, with one subject.
    count = int(level.units[0].ranges.length.sum())
    subject = np.where(group < groups, unit_of_rows(level, first_pair), count)
    columns = [
        _centred(column, crossing.weights, subject, count + 1) for column in crossing.columns
    ]
    with_rows, moments = cross(crossing._replace(columns=columns), Codes.of(group, groups + 1))

    moments = moments.take(numbering(with_rows, groups + 1)[:groups])
    (counts,) = centred_cells(level).groups.moments
    moments.rows = counts.rows.repeat(len(crossing.y), axis=1)
    moments.terms = {SUBJECTS: narrow(counts.terms[SUBJECTS]).repeat(len(crossing.y), axis=1)}
    return Level(level.depth, replace(level.groups, moments=[moments]), [])


def _centred(column: Column, weights: Column | None, subject: np.ndarray, count: int) -> Column:
    with_rows, moments = one_pair(Sample(column, [column], weights), Codes.of(subject, count))
    anchors, offsets = np.zeros((2, count))
    anchors[with_rows] = narrow(moments.actual_anchor)
    offsets[with_rows] = narrow(moments.actual_offset)
    values = floats(column, slice(0, len(subject)))
    return column_of((values - anchors.take(subject)) - offsets.take(subject))
