"""Living beside a column named ``fit``, which the accessor hides."""

from typing import TYPE_CHECKING, Any, NoReturn

_NOT_A_COLUMN = 'df.fit is the pandas_fitstats accessor. For a column named "fit", write df["fit"].'


class NotAColumn:
    """Makes code that means a column named ``fit`` fail, where ``==`` would quietly give False.

    It must never be callable: scikit-learn would take every DataFrame for an estimator.
    """

    # So that a Series or an array on the left of an operator also leaves it to this class.
    __pandas_priority__ = 5000
    __array_ufunc__ = None

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(_NOT_A_COLUMN)

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __neg__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = __array__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _refuse
    __hash__ = object.__hash__

    if not TYPE_CHECKING:  # a type checker should still report unknown methods

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"There is no method {name!r}. {_NOT_A_COLUMN}")
