"""Labels and the keys of groups as text: one line each, and never the same for two things."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import time
from typing import Any

import numpy as np
import pandas as pd

_MISSING = "(missing)"
# Excel and LaTeX refuse these, and a page would hide them. No file can hold a lone surrogate.
_UNPRINTABLE = [*range(32), *range(127, 160), *range(0xD800, 0xE000), 0xFFFE, 0xFFFF]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNPRINTABLE}


def as_text(label: object) -> str:
    return str(label).translate(_ESCAPES)


def check_title(title: object) -> None:
    if not isinstance(title, str | None):
        raise TypeError(f"title must be text, not {type(title).__name__}.")


def listed(labels: Iterable[object]) -> str:
    return ", ".join(map(as_text, dict.fromkeys(labels)))


def in_words(reason: str) -> str:
    return {"constant_predicted": "constant prediction"}.get(reason, reason.replace("_", " "))


def distinct(texts: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number the texts that would repeat an earlier or a taken one."""
    seen, numbered = set(taken), []
    for text in texts:
        candidate, copies = text, 1
        while candidate in seen:
            copies += 1
            candidate = f"{text} ({copies})"
        seen.add(candidate)
        numbered.append(candidate)
    return numbered


def key_texts(key: pd.Series) -> list[str]:
    """Write the values of a key, as their ``repr`` where two would else read the same."""
    present = key.notna().to_numpy()
    values = list(dict.fromkeys(key.array[present]))
    texts = [as_text(value) for value in _shortened(values)]
    if _MISSING in texts or len(set(texts)) < len(texts):
        texts = distinct((as_text(repr(value)) for value in values), [_MISSING])
    text_of = dict(zip(values, texts, strict=True))
    return [
        text_of[value] if is_present else _MISSING
        for value, is_present in zip(key.array, present, strict=True)
    ]


def _shortened(values: list[Any]) -> list[Any]:
    if all(isinstance(value, pd.Timestamp) and _starts_its_day(value) for value in values):
        dates = [value.date() for value in values]
        return dates if len(set(dates)) == len(dates) else values
    if all(isinstance(value, float | np.floating) and _is_whole(float(value)) for value in values):
        return [int(value) for value in values]  # whole numbers that a missing value made float
    return values


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 1e15


def _starts_its_day(instant: pd.Timestamp) -> bool:
    """Where clocks skip midnight, a day starts at one o'clock, and ``normalize`` raises."""
    if instant.time() == time.min and not instant.nanosecond:
        return True
    return (instant - np.timedelta64(1, instant.unit)).date() != instant.date()


@dataclass(frozen=True, eq=False)
class GroupKeys:
    values: list[pd.Series]
    names: list[str]
    applies: np.ndarray  # groups × keys, and False where a total has rolled the key up

    @classmethod
    def of(cls, keys: pd.DataFrame, level: pd.Series | None, has_period: bool = False) -> GroupKeys:
        """Read a result's columns. The period of a window is its last key, and totals keep it."""
        values = [column.reset_index(drop=True) for _, column in keys.items()]
        applies = np.ones(keys.shape, bool)
        if level is not None:
            applies = np.arange(len(values)) < level.to_numpy(int)[:, None]
        if has_period:
            applies[:, -1] = True
        return cls(values, [as_text(name) for name in keys.columns], applies)

    @classmethod
    def before(cls, result: pd.DataFrame, first_label: str) -> GroupKeys:
        """Find the keys of a result whose call is not known, before its first column of labels."""
        keys = result.iloc[:, : list(result.columns).index(first_label)]
        if list(keys.columns[-1:]) != ["level"] or not pd.api.types.is_integer_dtype(keys["level"]):
            return cls.of(keys, None)
        # A key may be called "level" too. That of totals counts the keys that are not rolled up.
        level, others = keys["level"], keys.iloc[:, :-1]
        for has_period in (False, True):
            most = others.shape[1] - 1 if has_period else others.shape[1]
            if level.notna().all() and level.between(0, most).all() and most >= 0:
                with_totals = cls.of(others, level, has_period)
                if others.isna().to_numpy(bool)[~with_totals.applies].all():
                    return with_totals
        return cls.of(keys, None)

    @classmethod
    def concat(cls, first: GroupKeys, second: GroupKeys) -> GroupKeys:
        pairs = zip(first.values, second.values, strict=True)
        values = [pd.Series(pd.Index(one).append(pd.Index(other))) for one, other in pairs]
        return cls(values, first.names, np.concatenate([first.applies, second.applies]))

    @property
    def count(self) -> int:
        return len(self.applies)

    @property
    def is_total(self) -> np.ndarray:
        return np.logical_not(self.applies.all(axis=1))

    @property
    def is_grand_total(self) -> np.ndarray:
        return self.is_total & ~self.applies.any(axis=1)

    def take(self, groups: np.ndarray) -> GroupKeys:
        values = [key.iloc[groups].reset_index(drop=True) for key in self.values]
        return GroupKeys(values, self.names, self.applies[groups])

    def only(self, positions: Iterable[int]) -> GroupKeys:
        kept = list(positions)
        values, names = [self.values[i] for i in kept], [self.names[i] for i in kept]
        return GroupKeys(values, names, self.applies[:, kept])

    def without(self, position: int) -> GroupKeys:
        return self.only(i for i in range(len(self.names)) if i != position)

    def followed_by(self, name: str, labels: Sequence[object] | np.ndarray) -> GroupKeys:
        applies = np.column_stack([self.applies, np.ones(self.count, bool)])
        return GroupKeys(
            [*self.values, pd.Series(labels, dtype=object)], [*self.names, name], applies
        )

    def ranks(self, sort: bool) -> np.ndarray:
        """Number each key's values, sorted or as they come. Missing ones and then totals follow."""
        ranks = np.empty(self.applies.shape, np.int64)
        for position, key in enumerate(self.values):
            codes, uniques = pd.factorize(key, sort=sort)
            codes = np.where(codes < 0, len(uniques), codes)
            ranks[:, position] = np.where(self.applies[:, position], codes, len(uniques) + 1)
        return ranks

    def numbered(self) -> tuple[np.ndarray, np.ndarray]:
        """Number the distinct groups as they come, and also give the first place of each."""
        return numbered(self.ranks(sort=False))

    def texts(self, groups: np.ndarray) -> list[tuple[str, ...]]:
        """Give each group's keys as text. A total is named in its first rolled-up key."""
        applies = self.applies[groups]
        first_rolled_up = ~applies & ((~applies).cumsum(axis=1) == 1)
        columns = []
        for position, key in enumerate(self.values):
            texts = key_texts(key.iloc[groups])
            total = "Subtotal" if position else "Total"
            while total in texts:
                total += " (all)"
            column = np.where(first_rolled_up[:, position], total, "").astype(object)
            column[applies[:, position]] = np.array(texts, object)[applies[:, position]]
            columns.append(column)
        return list(zip(*columns, strict=True)) if columns else [()] * len(groups)

    def joined(self, groups: np.ndarray) -> list[str]:
        return [", ".join(filter(None, texts)) for texts in self.texts(groups)]


def numbered(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of a matrix of codes, and also give the first place of each."""
    numbers = np.zeros(len(codes), np.int64)
    for column in codes.T:
        numbers, _ = pd.factorize(numbers * (column.max(initial=0) + 1) + column)
    return numbers, np.unique(numbers, return_index=True)[1]
