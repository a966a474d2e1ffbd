"""The same observation, scored again. As in repeated cross-validation, it is no new evidence."""

import numpy as np
import pandas as pd

from pandas_fitstats.codes.combined import group
from pandas_fitstats.loops.sample import Codes, Column
from pandas_fitstats.tally.reading import FrameReader

_HEAD = 1 << 14  # rows that often show that the labels do not stand for observations


def refuse_repeated_observations(reader: FrameReader, actual: Column | None = None) -> None:
    """Raise where the index shows that an interval would count observations several times.

    That is so if half of the rows share their label and group with a row of another unit, and
    the rows of a label always agree on an actual that otherwise varies.
    """
    keys, index = reader.plan.keys, reader.frame.index
    if keys.inner or keys.window or keys.serial is False:
        return
    if index.is_monotonic_increasing and index.is_unique:  # pandas finds both in one pass
        return
    actual = actual or reader.samples[0].sample.actual
    if _repeats(reader, actual, min(_HEAD, len(index))) is None or index.is_unique:
        return
    repeats = _repeats(reader, actual, len(index))
    if repeats is not None and 2 * repeats >= len(index):
        over = " in place of over" if keys.over else ""
        raise ValueError(
            f"{repeats:,} of the {len(index):,} rows repeat an index label with the same actual, "
            "so they score one observation several times, as repeated cross-validation does. "
            f"Pass cluster=df.index{over}, so that each counts once in intervals and tests. "
            "If they are different observations, pass serial=False or reset the index."
        )


def _repeats(reader: FrameReader, actual: Column, rows: int) -> int | None:
    """Count the repeating rows among the first. Give None if a label has two actuals there."""
    values, mask = actual(slice(0, rows))
    present = ~np.isnan(values) if mask is None else ~(np.isnan(values) | mask)
    values = values[present]

    def combined(keys: list[Codes]) -> np.ndarray:
        return pd.factorize(group(keys, rows).codes.array()[present])[0]

    of_over: list[Codes] = []
    of_groups: list[Codes] = []
    for (argument, _), encoding in zip(reader.plan.keys.grouping, reader.encodings, strict=True):
        codes = encoding.codes._replace(rows=rows)
        (of_over if argument == "over" else of_groups).append(codes)
    labels, distinct = reader.frame.index[:rows].factorize(use_na_sentinel=False)
    observation = combined([*of_groups, Codes.of(labels, len(distinct))])
    if _differs(values, observation).any():
        return None
    if not _differs(values, combined(of_groups)).any():
        return 0

    unit = combined(of_over) if of_over else np.arange(len(values))
    repeated = np.bincount(observation, _differs(unit, observation)) > 0
    return int(np.count_nonzero(repeated[observation]))


def _differs(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Mark the values that differ from one that has the same code."""
    example = np.empty(len(values), values.dtype)
    example[codes] = values
    return values != example[codes]
