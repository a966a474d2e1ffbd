"""Living beside a column named ``fit``, which the accessor hides."""

from typing import TYPE_CHECKING, NoReturn

from pandas_fitstats.request.metrics import maker_of, spelled_like

_NOT_A_COLUMN = 'df.fit is the pandas_fitstats accessor. For a column named "fit", write df["fit"].'


def no_method(name: str, otherwise: str) -> AttributeError:
    """Say where a method belongs, or point a metric that was used as one to ``summary``."""
    if name in ("table", "plot", "long", "slices"):
        otherwise = "It looks at the rows again, so it needs a frame in memory, and df.fit."
    elif metric := spelled_like(name):
        otherwise = f"For that metric, call summary(actual, predicted, metrics={metric!r})."
    elif made := maker_of(name):
        otherwise = f"For that metric, call summary(actual, predicted, metrics={made})."
    return AttributeError(f"There is no method {name!r}. {otherwise}")


class NotAColumn:
    """Makes code that means a column named ``fit`` fail, where ``==`` would quietly give False.

    It must never be callable: scikit-learn would take every DataFrame for an estimator.
    """

    # So that a Series or an array on the left of an operator also leaves it to this class.
    __pandas_priority__ = 5000
    __array_ufunc__ = None

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise TypeError(_NOT_A_COLUMN)

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __invert__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _refuse
    __and__ = __or__ = __rand__ = __ror__ = __round__ = _refuse
    # pandas would store what it cannot iterate over in every row, as a scalar.
    __iter__ = __len__ = __array__ = __getitem__ = __setitem__ = _refuse
    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return True  # for libraries that probe with getattr(x, "fit", None)

    if not TYPE_CHECKING:  # a type checker should still report unknown methods

        def __getattr__(self, name: str) -> NoReturn:
            raise no_method(name, f"Other metrics come from summary(metrics=...). {_NOT_A_COLUMN}")
