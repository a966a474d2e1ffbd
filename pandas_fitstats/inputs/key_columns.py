"""What ``by``, ``on`` and ``cluster`` name, as ``DataFrame.groupby`` would read it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.arguments.keys import Keys, SideKey, Window
from pandas_fitstats.engine.sample import Codes
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.times import time_columns, time_levels
from pandas_fitstats.keys import buffers
from pandas_fitstats.keys.encoding import Encoding, encode, take, with_missing
from pandas_fitstats.keys.factorize import hashed
from pandas_fitstats.keys.grouping import group
from pandas_fitstats.support.checks import is_label


class KeyColumn(NamedTuple):
    name: Hashable
    values: pd.Series | pd.Index
    argument: str
    grouper: pd.Grouper | Window | None = None  # what puts times into periods
    groups: Any = None  # if pandas has grouped the rows, the array that ``values`` are codes into
    sort: bool = True  # if not, values that have no order will do
    parts: tuple["KeyColumn", ...] = ()  # the keys of a cluster that has several

    @property
    def described(self) -> str:
        return self.argument if self.name is None else f"{self.argument}: column {self.name!r}"

    def encode(self) -> Encoding:
        if self.parts:
            return encode_together([part.encode() for part in self.parts], one_missing=True)
        if self.groups is not None:
            self._refuse_mixed(self.groups)
            return _numbered(self.values.to_numpy(), self.groups)
        if self.grouper is not None:
            from pandas_fitstats.inputs.time_bins import encode_times

            return encode_times(self.values, self.grouper, self.described)
        array = buffers.plain(self.values)
        encoding = self._encode_values(array)
        if array.dtype == object:
            self._refuse_mixed(encoding.labels(np.arange(encoding.missing)))
        elif isinstance(array, pd.Categorical) and _is_mixed(array.categories):
            self._refuse_mixed(np.asarray(array.unique(), object))
        elif array.dtype == np.float64 and encoding.missing > 0:
            ends = encoding.labels(np.array([0, encoding.missing - 1])).tolist()
            if _may_be_rounded_ids(*ends) and self.values.hasnans:
                raise rounded_ids_error(self.described)
        return encoding

    def _encode_values(self, array: Any) -> Encoding:
        try:
            return encode(array)
        except TypeError as error:
            can_hash = array.dtype == object and all(map(pd.api.types.is_hashable, array))
            if can_hash and not self.sort:
                return _numbered(*hashed(array, sort=False))
            otherwise = ", or use sort=False" if can_hash else ""
            raise TypeError(
                f"{self.described} holds values that cannot be grouped or sorted ({error}). "
                f"Convert them first, for example with astype(str){otherwise}."
            ) from error

    def _refuse_mixed(self, distinct: Any) -> None:
        if _is_mixed(distinct) and (spellings := spelled_twice(distinct)):
            raise mixed_key_error(self.described, self.name, *spellings)


def _is_mixed(values: Any) -> bool:
    return values.dtype == object and pd.api.types.infer_dtype(values).startswith("mixed")


def _numbered(codes: np.ndarray, groups: Any) -> Encoding:
    def read(rows: slice) -> np.ndarray:
        block = codes[rows]
        return block if block.min(initial=0) == 0 else np.where(block < 0, len(groups), block)

    return with_missing(len(codes), read, len(groups), partial(take, groups))


def encode_together(encodings: Sequence[Encoding], one_missing: bool) -> Encoding:
    """Code the combinations of several keys. Their labels are a list with each key's.

    With ``one_missing``, a combination in which any key is missing is the missing value.
    """
    rows = encodings[0].codes.rows
    grouping = group([encoding.codes for encoding in encodings], rows)

    def labels(codes: np.ndarray) -> list[Any]:
        each = grouping.split(codes.astype(np.int64))
        return [encoding.labels(part) for encoding, part in zip(encodings, each, strict=True)]

    if not one_missing:
        return Encoding(grouping.codes, labels)
    codes = grouping.codes.array()
    incomplete = np.logical_or.reduce([key.codes.array() == key.missing for key in encodings])
    missing = int(codes[incomplete.argmax()]) if incomplete.any() else -1
    codes[incomplete] = missing
    return Encoding(Codes.of(codes, grouping.codes.size), labels, missing)


def key_columns(frame: pd.DataFrame, keys: Keys, refuse_missing: bool) -> list[KeyColumn]:
    """Give the keys that get a score, and last the period, cluster or subject if there is one."""
    columns = []
    for argument, key in keys.grouping:
        if isinstance(key, SideKey):
            column = _side_key(frame, key, refuse_missing)
        else:
            column = resolve(frame, key, argument)
        columns.append(column if keys.sort else column._replace(sort=False))

    if keys.window is not None:
        last = [time_key(frame, keys.window, groups=columns)]
    else:
        last = [resolve(frame, key, argument)._replace(sort=False) for argument, key in keys.inner]
    if refuse_missing:
        for column in last:
            lookup.refuse_missing(column.values, column.described)
    return [*columns, as_one_key(last)] if last else columns


def _side_key(frame: pd.DataFrame, key: SideKey, refuse_missing: bool) -> KeyColumn:
    column = resolve(frame, key.on, "on")
    if refuse_missing:
        lookup.refuse_missing(column.values, column.described)
    sides = key.side_of(pd.Series(column.values, copy=False))
    return KeyColumn(None, pd.Series(sides, copy=False), "on")


def as_one_key(keys: Sequence[KeyColumn]) -> KeyColumn:
    first, *others = keys
    return KeyColumn(None, first.values, first.argument, parts=tuple(keys)) if others else first


def as_keys(frame: pd.DataFrame, by: Any) -> Any:
    """Tell a list of one value per row from a list of keys."""
    if not isinstance(by, list) or len(by) != len(frame) or not by:
        return by
    names = {*frame.columns, *frame.index.names} - {None}
    names_no_column = all(is_label(value) and value not in names for value in by)
    return [by] if names_no_column and len(by) > 1 else by


def resolve(frame: pd.DataFrame, key: Any, argument: str) -> KeyColumn:
    """Find the values of anything that ``groupby`` takes as one key."""
    values: pd.Series | pd.Index
    if isinstance(key, KeyColumn):
        return key
    if isinstance(key, pd.Grouper):
        spec: Any = key
        refuse_other_axis(spec)
        if spec.key is not None:
            values = lookup.column_or_level(frame, spec.key, argument)
        else:
            values = frame.index if spec.level is None else frame.index.get_level_values(spec.level)
        return KeyColumn(values.name, values, argument, None if spec.freq is None else key)
    if is_label(key):
        return KeyColumn(key, lookup.column_or_level(frame, key, argument), argument)
    if callable(key) or isinstance(key, Mapping):
        function = key if callable(key) else key.get
        values = frame.index.map(function)
        if values.dtype.kind == "f" and lookup.has_large(values):  # perhaps ids beside a gap
            values = lookup.inferred(map(function, frame.index)).rename(values.name)  # type: ignore[call-overload]
    else:
        values = lookup.per_row(frame, key, argument)
    return KeyColumn(values.name, values, argument)


def refuse_other_axis(grouping: object) -> None:
    if vars(grouping).get("axis") in (1, "columns"):
        raise ValueError(
            "axis=1 groups columns, but scores are taken over rows. Group df.T instead."
        )


def time_key(frame: pd.DataFrame, window: Window, groups: Sequence[KeyColumn] = ()) -> KeyColumn:
    """Find ``on``, or else the index's level of times, or else the only column of them."""
    if window.on is not None:
        return KeyColumn(window.on, lookup.column_or_level(frame, window.on, "on"), "on", window)
    index = frame.index
    levels = time_levels(index)
    # A name tells steps of time from row numbers, and an index with no rows may be of any kind.
    are_steps = index.name is not None and index.dtype.kind in "iuf"
    if index.nlevels == 1 and (are_steps or (index.empty and index.dtype.kind == "O")):
        levels = [0]
    found: list[Any] = [index.get_level_values(level) for level in levels]
    if not found:
        grouped = [group.name for group in groups]
        found = [frame[label] for label in time_columns(frame) if label not in grouped]
    if len(found) != 1:
        names = " and ".join(repr(times.name) for times in found)
        cause = f"{names} hold times" if found else "the index holds no times"
        raise TypeError(
            f"on is left out, and {cause}. "
            "Pass on= with the label of a column of times or of whole-number steps. "
            "For a window of the last few rows, call transform."
        )
    return KeyColumn(found[0].name, found[0], "on", window)


def spelled_twice(distinct: Iterable[Any]) -> tuple[object, str] | None:
    """Find a value among the distinct ones that also occurs as text, and give both."""
    present = [value for value in distinct if pd.isna(value) is not True]
    texts = [value for value in present if isinstance(value, str)]
    by_value = {value: value for value in present if not isinstance(value, str)}
    by_text = {str(value): value for value in by_value}
    for text in texts:
        if text in by_text:
            return by_text[text], text
        with suppress(InvalidOperation, TypeError, KeyError):
            return by_value[Decimal(text)], text  # 7 or 7.0 for "007"
    return None


def mixed_key_error(described: str, name: Hashable, value: object, text: str) -> TypeError:
    dtype = "str" if name is None else f"{{{name!r}: str}}"
    remedy = f"read it with read_csv(dtype={dtype})"
    if text == str(value):  # otherwise the two would stay apart as text
        remedy += ", or convert it with astype('string')"
    return TypeError(
        f"{described} holds both {value!r} and the text {text!r}, which would be two groups. "
        f"Give it one type: {remedy}."
    )


def _may_be_rounded_ids(low: float, high: float) -> bool:
    """Tell 64-bit ids from quantities such as doses of 2.5e17, which have few digits."""
    are_whole = low.is_integer() and high.is_integer()
    have_the_size_of_ids = lookup.EXACT_UP_TO <= max(-low, high) <= 2**64
    if not (are_whole and have_the_size_of_ids):
        return False
    all_merged = low == high  # as ids that count up from 10**18 would be
    have_many_digits = any(float(f"{end:.12g}") != end for end in (low, high))
    return all_merged or have_many_digits


def rounded_ids_error(described: str) -> TypeError:
    return TypeError(
        f"{described} holds floats beyond 2**53, as when a gap makes pandas round ids, which "
        "merges them. Read that column with dtype='Int64' or dtype=str. If they are true floats, "
        "convert them with astype(object)."
    )
