"""Groups and other labels as text: one line each, and never the same text for two things."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from datetime import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.keys import KeyColumn
from pandas_fitstats.support.labels import is_label
from pandas_fitstats.tally.plan import PredictionPlan

_MISSING = "(missing)"
# Excel and LaTeX refuse control characters, and a page would hide them.
_CONTROLS = {code: repr(chr(code))[1:-1] for code in [*range(32), *range(127, 160)]}


class GroupKeys(NamedTuple):
    """The keys of a result, with one row for each group."""

    values: list[pd.Series]
    names: list[str]
    depth: np.ndarray  # how many of the keys apply to each group

    @classmethod
    def of(cls, rows: pd.DataFrame, plan: PredictionPlan) -> GroupKeys:
        """Read one row of each group. A window's period comes first, since totals keep it."""
        count = len(plan.keys.by)
        values = [rows.iloc[:, i].reset_index(drop=True) for i in range(count)]
        names = [key_name(key, own.name) for key, own in zip(plan.keys.by, values, strict=True)]
        depth = rows["level"].to_numpy() if plan.keys.totals else np.full(len(rows), count)
        if plan.keys.window:
            period = rows.iloc[:, count].reset_index(drop=True)
            return cls([period, *values], [as_text(period.name), *names], depth + 1)
        return cls(values, names, depth)

    @property
    def is_total(self) -> np.ndarray:
        return self.depth < len(self.values)

    def without(self, position: int) -> GroupKeys:
        kept = [i for i in range(len(self.values)) if i != position]
        return GroupKeys(
            [self.values[i] for i in kept],
            [self.names[i] for i in kept],
            self.depth - (self.depth > position),
        )

    def texts(self, groups: np.ndarray) -> list[tuple[str, ...]]:
        """Give each group's keys as text. A total is named in its first rolled-up key."""
        columns, depth = [], self.depth[groups]
        for position, values in enumerate(self.values):
            texts = _key_texts(values.iloc[groups])
            total = "Subtotal" if position else "Total"
            while total in texts:
                total += " (all)"
            columns.append(
                [
                    text if level > position else total if level == position else ""
                    for text, level in zip(texts, depth, strict=True)
                ]
            )
        return list(zip(*columns, strict=True)) if columns else [()] * len(groups)

    def joined(self, groups: np.ndarray) -> list[str]:
        return [", ".join(filter(None, texts)) for texts in self.texts(groups)]


def as_text(label: object) -> str:
    return str(label).translate(_CONTROLS)


def distinct(texts: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number the texts that would repeat an earlier or a taken one."""
    seen, found = set(taken), []
    for text in texts:
        own, copy = text, 1
        while own in seen:
            copy += 1
            own = f"{text} ({copy})"
        seen.add(own)
        found.append(own)
    return found


def key_name(key: object, column: Hashable) -> str:
    """Name a key as the call did, with no suffix, and with a Grouper's frequency."""
    if isinstance(key, KeyColumn):  # from a groupby
        key = key.grouper or key.name
    if isinstance(key, pd.Grouper):
        named = [getattr(key, "key", None), column, getattr(key, "level", None), "time"]
        name, freq = next(x for x in named if x is not None), getattr(key, "freq", None)
        return as_text(f"{name} ({freq.freqstr})" if freq else name)
    return as_text(
        key if key is not None and is_label(key) else "key" if column is None else column
    )


def _key_texts(keys: pd.Series) -> list[str]:
    present = keys.notna().to_numpy()
    values = list(dict.fromkeys(keys.array[present]))
    texts = [as_text(value) for value in _shortened(values)]
    if len({*texts, _MISSING}) <= len(texts):
        texts = distinct((as_text(repr(value)) for value in values), [_MISSING])
    text_of = dict(zip(values, texts, strict=True))
    return [
        text_of[value] if known else _MISSING
        for value, known in zip(keys.array, present, strict=True)
    ]


def _shortened(values: list[Any]) -> list[Any]:
    if all(isinstance(x, pd.Timestamp) and _starts_its_day(x) for x in values):
        dates = [x.date() for x in values]
        return dates if len(set(dates)) == len(dates) else values
    if all(isinstance(x, float | np.floating) and _is_whole(float(x)) for x in values):
        return [int(x) for x in values]  # whole numbers that a missing value made float
    return values


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 1e15


def _starts_its_day(instant: pd.Timestamp) -> bool:
    """Where clocks skip midnight, a day starts at one o'clock, and ``normalize`` raises."""
    if instant.time() == time.min and not instant.nanosecond:
        return True
    return (instant - np.timedelta64(1, instant.unit)).date() != instant.date()
