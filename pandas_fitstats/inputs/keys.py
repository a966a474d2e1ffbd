"""What ``by``, ``on`` and ``cluster`` name, as ``DataFrame.groupby`` would read it."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from pandas_fitstats.codes import buffers
from pandas_fitstats.codes.encoding import Encoding, encode
from pandas_fitstats.codes.periods import encode_periods
from pandas_fitstats.inputs import lookup
from pandas_fitstats.request.call import Request
from pandas_fitstats.support.labels import is_label


class KeyColumn(NamedTuple):
    name: Hashable
    values: pd.Series | pd.Index
    argument: str
    grouper: Any = None  # a pd.Grouper with a frequency

    @property
    def described(self) -> str:
        return self.argument if self.name is None else f"{self.argument}: column {self.name!r}"

    def encode(self) -> Encoding:
        if self.grouper is not None:
            return encode_periods(self.values, self.grouper, self.described)
        try:
            return encode(buffers.plain(self.values))
        except TypeError as error:
            raise TypeError(
                f"{self.described} holds values that cannot be grouped or sorted ({error}). "
                "Convert them first, for example with astype(str)."
            ) from error


def key_columns(frame: pd.DataFrame, request: Request) -> list[KeyColumn]:
    """Give the keys of ``by``, and last the period or the cluster if there is one."""
    keys = [_resolve(frame, key, "by") for key in request.by]
    if request.window is not None:
        last = _resolve(frame, request.window.grouper, "on")
        if isinstance(last.values.dtype, pd.PeriodDtype):
            raise TypeError(f"{last.described} holds periods. Convert it with .dt.to_timestamp().")
    elif request.cluster is not None:
        last = _resolve(frame, request.cluster, "cluster")
    else:
        return keys
    if request.missing == "raise":
        lookup.refuse_missing(last.values, last.described)
    return [*keys, last]


def as_keys(frame: pd.DataFrame, by: Any) -> Any:
    """Tell a list of one value per row from a list of keys."""
    if not isinstance(by, list) or len(by) != len(frame) or not by:
        return by
    names = {*frame.columns, *frame.index.names} - {None}
    return [by] if all(is_label(x) and x not in names for x in by) and len(by) > 1 else by


def _resolve(frame: pd.DataFrame, key: Any, argument: str) -> KeyColumn:
    values: pd.Series | pd.Index
    if isinstance(key, pd.Grouper):
        spec: Any = key
        if spec.key is not None:
            values = lookup.column_or_level(frame, spec.key, argument)
        else:
            values = frame.index if spec.level is None else frame.index.get_level_values(spec.level)
        return KeyColumn(values.name, values, argument, None if spec.freq is None else key)
    if is_label(key):
        return KeyColumn(key, lookup.column_or_level(frame, key, argument), argument)
    if callable(key) or isinstance(key, Mapping):
        values = frame.index.map(key if callable(key) else key.get)
    else:
        values = lookup.per_row(frame, key, argument)
    return KeyColumn(values.name, values, argument)
