"""``df.groupby(...).fit`` and ``df.resample(...).fit``, for which pandas has no hook.

The groups are those that pandas made when it was called, and it shows them only in ``_grouper``.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Resampler

from pandas_fitstats.api.accessor import FitAccessor
from pandas_fitstats.arguments.columns import Source
from pandas_fitstats.arguments.options import Options, OptionSet
from pandas_fitstats.inputs.key_columns import KeyColumn, refuse_other_axis
from pandas_fitstats.keys import buffers
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.support.checks import is_label


def refuse_own_grouping(options: Mapping[str, Any]) -> None:
    for name in ("by", "sort", "dropna"):
        if name in options:
            raise TypeError(f"{name} comes from the groupby. Pass it to groupby(), or use df.fit.")


class GroupByFit(FitAccessor):
    """The methods of ``df.fit``, with the groups of a groupby and in their order."""

    def __init__(self, grouped: Any) -> None:
        super().__init__(grouped.obj)
        self._grouped = grouped

    @property
    def _front(self) -> FrameFront:
        return _GroupByFront(self._grouped)


class _GroupByFront(FrameFront):
    def __init__(self, grouped: Any) -> None:
        refuse_other_axis(grouped)
        if isinstance(grouped.keys, pd.Grouper):
            refuse_other_axis(grouped.keys)
        _refuse_changed_rows(grouped)
        frame, grouper = grouped.obj, grouped._grouper
        if _is_binned(grouper) and grouper.indexer is not None:
            # What is given by position goes with the rows as the user has them.
            frame = frame.take(_unsorted(np.arange(len(frame)), grouper.indexer))
        super().__init__(frame)
        self._grouped = grouped

    def options(self, given: Mapping[str, Any], taken: OptionSet) -> Options:
        refuse_own_grouping(given)
        return super().options({**given, **self._grouping()}, taken)

    def default_variables(self) -> pd.DataFrame:
        """Leave out the keys, or keep only the columns that were selected, as pandas does."""
        return self._grouped._obj_with_exclusions

    def key_list(self, given: Any, argument: str) -> list[Any]:
        keys = super().key_list(given, argument)
        if argument != "by":
            for key in keys:
                self._refuse_by_position(key, argument)
        return keys

    def admitted(self, source: Source) -> Source:
        self._refuse_by_position(source.given, source.argument)
        return source

    def _grouping(self) -> dict[str, Any]:
        grouped, grouper = self._grouped, self._grouped._grouper
        if _is_binned(grouper):
            spec = grouped._timegrouper if isinstance(grouped, Resampler) else grouped.keys
            return {"by": [_bins(grouper, spec)], "sort": True, "dropna": True}
        keys = [_key(grouping) for grouping in grouper.groupings]
        sort, dropna = bool(grouper._sort), bool(grouper.dropna)
        if any(key.grouper for key in keys):
            # Whatever it was asked, pandas drops the rows with no time, and sorts lone bins.
            keys = [key if dropna or key.grouper else _keeping_missing(key, sort) for key in keys]
            sort, dropna = sort or len(keys) == 1, True
        return {"by": keys, "sort": sort, "dropna": dropna}

    def _refuse_by_position(self, values: Any, argument: str) -> None:
        """A lone Grouper with sort=True reorders the frame, and keeps no sure record of how."""
        spec: Any = self._grouped.keys
        if not (isinstance(spec, pd.Grouper) and spec.sort and spec.freq is None):  # type: ignore[attr-defined]
            return
        by_index = isinstance(values, pd.Series) and values.index.is_unique
        by_name = is_label(values) or isinstance(values, pd.Grouper | Mapping)
        if not (by_index or by_name or callable(values)):
            raise ValueError(
                f"{argument}: this Grouper may have reordered the rows. "
                "Pass a column label, or group by the Grouper's key itself."
            )


def _refuse_changed_rows(grouped: Any) -> None:
    """A groupby keeps the keys of the rows that its frame had when it was made."""
    frame, grouper = grouped.obj, grouped._grouper
    if _is_binned(grouper):
        unchanged = len(frame) == (grouper.bins[-1] if len(grouper.bins) else 0)
    else:
        unchanged = frame.index.is_(grouper.axis) or _fits_keys(frame, grouper)
    if not unchanged:
        raise ValueError(
            "The frame has lost, gained or reordered rows since it was grouped, so the groups "
            "no longer match them. Call groupby or resample again."
        )


def _fits_keys(frame: pd.DataFrame, grouper: Any) -> bool:
    """Rows that were numbered anew may have moved, so the columns of keys must agree too."""
    keys = [grouping._orig_grouper for grouping in grouper.groupings if grouping.in_axis]
    return frame.index.equals(grouper.axis) and all(
        key.equals(frame[key.name])
        for key in keys
        if isinstance(key, pd.Series) and key.name in frame.columns
    )


def _is_binned(grouper: object) -> bool:
    return hasattr(grouper, "binlabels")


def _unsorted(values: np.ndarray, indexer: np.ndarray) -> np.ndarray:
    restored = np.empty_like(values)
    restored[indexer] = values
    return restored


def _bins(grouper: Any, spec: Any) -> KeyColumn:
    """pandas sorts the rows by time, with NaT first, and notes where each bin ends."""
    labels = grouper.binlabels
    timeless = int(labels[:1].isna().sum())
    sizes = np.diff(grouper.bins, prepend=0).astype(np.intp)
    codes = np.repeat(np.arange(len(labels)) - timeless, sizes)
    if grouper.indexer is not None:
        codes = _unsorted(codes, grouper.indexer)
    name = spec.key if labels.name is None else labels.name
    return KeyColumn(name, pd.Series(codes, copy=False), "by", spec, labels.array[timeless:])


def _key(grouping: Any) -> KeyColumn:
    vector, name = grouping.grouping_vector, grouping.name
    if _is_binned(vector):
        return _bins(vector, grouping._orig_grouper)
    if isinstance(vector, pd.Categorical):  # pandas has taken out the unused categories
        vector = vector.set_categories(grouping._orig_cats)
    elif "_codes_and_uniques" in getattr(grouping, "_cache", {}):
        codes, uniques = grouping._codes_and_uniques
        groups = buffers.plain(_column(uniques))
        return KeyColumn(name, pd.Series(codes, copy=False), "by", groups=groups)
    return KeyColumn(name, _column(vector), "by")


def _column(values: Any) -> pd.Series:
    values = values.to_flat_index() if isinstance(values, pd.MultiIndex) else values
    return pd.Series(values, dtype=object if values.dtype == object else None, copy=False)


def _keeping_missing(key: KeyColumn, sort: bool) -> KeyColumn:
    """Make the missing value a group like any other, which ``dropna`` leaves alone."""
    encoding = key._replace(sort=sort).encode()
    codes, used = pd.factorize(encoding.codes.array(), sort=True)
    groups = encoding.labels(used.astype(np.int64))
    return key._replace(values=pd.Series(codes, copy=False), groups=groups)


def _fit(grouped: Any) -> GroupByFit:
    if not isinstance(grouped.obj, pd.DataFrame):
        raise AttributeError("fit needs a DataFrame, with an actual and a predicted column.")
    if "fit" in grouped.obj.columns:
        return grouped["fit"]
    if "_groupby" in vars(grouped):
        raise AttributeError(
            "groupby(...).resample(...) has no fit. Put a Grouper among the keys instead, "
            "as in df.groupby(['store', pd.Grouper(key='day', freq='W')]).fit."
        )
    return GroupByFit(grouped)


DataFrameGroupBy.fit = Resampler.fit = property(_fit, doc=GroupByFit.__doc__)  # type: ignore[attr-defined]
