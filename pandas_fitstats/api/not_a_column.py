"""Living beside a column named ``fit``, which the accessor hides."""

from abc import ABC, abstractmethod
from typing import NoReturn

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
