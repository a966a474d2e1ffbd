"""The same observation, scored again. As in repeated cross-validation, it is no new evidence."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.keys import Keys
from pandas_fitstats.engine.sample import Codes, Column
from pandas_fitstats.inputs.times import time_levels
from pandas_fitstats.keys.grouping import group
from pandas_fitstats.pipeline.reader import FrameReader

_HEAD = 1 << 14  # rows that often show that the labels do not stand for observations
_FEWEST_OBSERVATIONS = 20  # a level with fewer values holds classes, as after a groupby
_BY_CHANCE = 1e-3  # the most likely that different observations may be to agree as these do


def refuse_repeated_observations(reader: FrameReader, actual: Column | None = None) -> None:
    """Raise where the index shows that an interval would count observations several times.

    That is so if half of the rows share their label and group with a row of another unit, and
    the rows of a label always agree on the actual, beyond chance.
    """
    keys, index = reader.plan.keys, reader.frame.index
    if (keys.inner and not keys.cluster_is_index) or keys.window or keys.serial is False:
        return
    actual = actual or reader.samples[0].sample.actual
    for labels, code, of_totals in _places_to_look(index, keys):
        count = partial(_repeats, reader, actual, labels, of_totals)
        if count(min(_HEAD, len(index))) is None:
            continue
        repeats = count(len(index))
        if repeats and 2 * repeats >= len(index):
            raise ValueError(_message(reader, repeats, code, of_totals))


def _places_to_look(index: pd.Index, keys: Keys) -> Iterator[tuple[pd.Index, str, bool]]:
    """Give labels, the code that names them, and whether to look across the groups of ``by``."""
    labellings = []
    if not (index.is_monotonic_increasing and index.is_unique):  # pandas finds both in one pass
        labellings.append((index, "df.index"))
        yield index, "df.index", False
    if not keys.over and time_levels(index):
        return  # the rows of one time count once already
    if isinstance(index, pd.MultiIndex):
        for position, (name, level) in enumerate(zip(index.names, index.levels, strict=True)):
            if len(level) >= _FEWEST_OBSERVATIONS:
                code = f"df.index.get_level_values({position if name is None else name!r})"
                labellings.append((pd.Index(index.codes[position]), code))
                yield *labellings[-1], False
    if keys.totals and keys.by:
        for labels, code in labellings:
            yield labels, code, True


def _message(reader: FrameReader, repeats: int, code: str, of_totals: bool) -> str:
    where = " In the totals," if of_totals else ""
    over = " in place of over" if reader.plan.keys.over else ""
    return (
        f"{where} {repeats:,} of the {len(reader.frame):,} rows repeat an index label with the "
        "same actual, so they score one observation several times, as repeated cross-validation "
        f"does. Pass cluster={code}{over}, or the column that identifies an observation, so that "
        "each counts once in intervals and tests. If they are different observations, pass "
        "serial=False or reset the index."
    ).lstrip()


def _repeats(
    reader: FrameReader, actual: Column, labels: pd.Index, of_totals: bool, rows: int
) -> int | None:
    """Count the repeating rows among the first. Give None if a label has two actuals there."""
    if rows > _HEAD and labels.is_unique:
        return 0
    values, mask = actual(slice(0, rows))
    present = ~np.isnan(values) if mask is None else ~(np.isnan(values) | mask)
    values = values[present]

    def combined(keys: list[Codes]) -> np.ndarray:
        return pd.factorize(group(keys, rows).codes.array()[present])[0]

    of_over: list[Codes] = []
    of_groups: list[Codes] = []
    for (argument, _), encoding in zip(reader.plan.keys.grouping, reader.encodings, strict=False):
        codes = encoding.codes._replace(rows=rows)
        if argument == "over":
            of_over.append(codes)
        elif not (of_totals and argument == "by"):
            of_groups.append(codes)
    label_codes, distinct = labels[:rows].factorize(use_na_sentinel=False)
    observation = combined([*of_groups, Codes.of(label_codes, len(distinct))])
    if _differs(values, observation).any():
        return None

    unit = combined(of_over) if of_over else np.arange(len(values))
    repeated = (np.bincount(observation, _differs(unit, observation)) > 0)[observation]
    if not repeated.any():
        return 0
    groups = combined(of_groups)[repeated]
    if _log_chance_to_agree(values[repeated], observation[repeated], groups) > np.log(_BY_CHANCE):
        return 0
    return int(np.count_nonzero(repeated))


def _log_chance_to_agree(values: np.ndarray, observation: np.ndarray, groups: np.ndarray) -> float:
    """Say how likely each further row of a label is to match, if drawn from its group's actuals.

    So frames that were put end to end are not mistaken for repeats where most actuals are 0.
    """
    of_value = pd.factorize(values)[0]
    alike = pd.factorize(groups * (of_value.max() + 1) + of_value)[0]
    share = np.bincount(alike)[alike] / np.bincount(groups)[groups]
    further = 1 - 1 / np.bincount(observation)[observation]
    return float(further @ np.log(share))


def _differs(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Mark the values that differ from one that has the same code."""
    example = np.empty(len(values), values.dtype)
    example[codes] = values
    return values != example[codes]
