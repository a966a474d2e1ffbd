"""``.fit`` of a frame, a groupby and a resampler. Importing this adds it to pandas.

The groups are those that pandas made when it was called, and it shows them only in ``_grouper``.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, Resampler

from pandas_fitstats.api.long import LongFit
from pandas_fitstats.api.methods import FrameMethods
from pandas_fitstats.arguments.columns import Source
from pandas_fitstats.arguments.keys import KeysLike
from pandas_fitstats.arguments.options import Options, OptionSet
from pandas_fitstats.inputs.key_columns import KeyColumn, refuse_other_axis
from pandas_fitstats.keys import buffers
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.support.checks import is_label

HIDDEN_COLUMN = 'df.fit is the pandas_fitstats accessor. For the column "fit", write df["fit"].'


class NotAColumn(ABC):
    """Makes code that means a column named ``fit`` fail, where ``==`` would quietly give False.

    It must never be callable: scikit-learn would take every DataFrame for an estimator.
    """

    # So that a Series or an array on the left of an operator also leaves it to this class.
    __pandas_priority__ = 5000
    __array_ufunc__ = None

    @abstractmethod
    def _hides_a_column(self) -> bool: ...

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        if self._hides_a_column():
            raise TypeError(HIDDEN_COLUMN)
        raise TypeError(
            "df.fit holds no values. Call a method, as in df.fit.r2(actual, predicted)."
        )

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __invert__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _refuse
    __and__ = __or__ = __rand__ = __ror__ = __round__ = _refuse
    # pandas would store what it cannot iterate over in every row, as a scalar.
    __iter__ = __len__ = __array__ = __getitem__ = __setitem__ = _refuse
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return True  # for libraries that probe with getattr(x, "fit", None)


class FitAccessor(FrameMethods, NotAColumn):
    """Goodness of fit between the columns of a frame. A bare ``df.fit`` lists the methods."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame  # unchecked, since libraries probe every frame for a ``fit``

    def long(self, model: KeysLike, id: KeysLike, *, quantile: KeysLike = None) -> LongFit:
        """Read a frame that has one row per model and observation, as most tools log them.

        Examples
        --------
        >>> log = pd.DataFrame({"model": list("aab"), "day": [1, 2, 1], "y": [5, 9, 5]})
        >>> log["forecast"] = [6, 0, 7]
        >>> log.fit.long(model="model", id="day").rmse("y", "forecast")
          actual predicted metric  value reason  n  n_dropped
        0      y         a   rmse    1.0    NaN  1          1
        1      y         b   rmse    2.0    NaN  1          1

        Parameters
        ----------
        model : key or list of keys
            What names the model of each row.
        id : key or list of keys
            What identifies an observation, such as ``["series", "cutoff", "day"]``. A model has
            at most one row for it, and its rows agree on the actual, the weight and the keys.
        quantile : key, optional
            The level of each row, where a model has a row for each quantile, as in a forecast
            hub's files. The level 0.5 is then the point forecast.

        Returns
        -------
        LongFit
            It has the methods of ``df.fit``, which give what the pivoted frame would. Pass them
            the column of predictions: the result names the models, and so does ``baseline``.
            A model's absent row is a missing value, so all are scored on the same rows.
            ``corr`` takes the last columns that it is given for a column per model.
        """
        return LongFit(self._front, model, id, quantile)

    @property
    def _front(self) -> FrameFront:
        if not isinstance(self._frame, pd.DataFrame):
            kind = type(self._frame)
            raise TypeError(
                f"df.fit needs a pandas DataFrame, not a {kind.__name__} of "
                f"{kind.__module__.partition('.')[0]}. For a table of Polars, DuckDB or PyArrow, "
                "call pandas_fitstats.from_chunks(table)."
            )
        return FrameFront(self._frame)

    def _hides_a_column(self) -> bool:
        return isinstance(self._frame, pd.DataFrame) and "fit" in self._frame.columns

    def __repr__(self) -> str:
        methods = super().__repr__()
        return f"{HIDDEN_COLUMN}\n{methods}" if self._hides_a_column() else methods

    def _advice(self, name: str) -> str:
        advice = super()._advice(name)
        return f"{advice} {HIDDEN_COLUMN}" if self._hides_a_column() else advice


class _FitAttribute:
    """Gives the accessor, and leaves ``df.fit = x`` the meaning that it has without it."""

    def __get__(self, frame: pd.DataFrame | None, owner: type | None = None) -> object:
        if frame is None:
            return FitAccessor
        return vars(frame)["fit"] if "fit" in vars(frame) else FitAccessor(frame)

    def __set__(self, frame: pd.DataFrame, value: object) -> None:
        if "fit" in frame.columns:
            frame["fit"] = value  # type: ignore[call-overload]
        else:
            vars(frame)["fit"] = value

    def __delete__(self, frame: pd.DataFrame) -> None:
        if "fit" not in vars(frame):
            raise AttributeError('To delete a column named "fit", write del df["fit"].')
        del vars(frame)["fit"]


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


# Registering reserves the name, and warns if another package has taken it.
pd.api.extensions.register_dataframe_accessor("fit")(FitAccessor)
pd.DataFrame.fit = _FitAttribute()  # type: ignore[attr-defined]
DataFrameGroupBy.fit = Resampler.fit = property(_fit, doc=GroupByFit.__doc__)  # type: ignore[attr-defined]
