"""``df.fit``: the methods on a frame in memory. Importing this adds it to pandas."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NoReturn

import pandas as pd

from pandas_fitstats.api.long import LongFit
from pandas_fitstats.api.methods import FrameMethods
from pandas_fitstats.arguments.keys import KeysLike
from pandas_fitstats.pipeline.front import FrameFront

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


# Registering reserves the name, and warns if another package has taken it.
pd.api.extensions.register_dataframe_accessor("fit")(FitAccessor)
pd.DataFrame.fit = _FitAttribute()  # type: ignore[attr-defined]
