"""The mean of a user's own loss, whose function is checked as it runs."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from pandas_fitstats.metrics.metric import HIGHER, LINEAR, LOWER, Jackknife, Metric, mean_of, named
from pandas_fitstats.moments.rows import Pair
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real, Wide, narrow, quiet
from pandas_fitstats.support.checks import choice, column_label

_DIRECTIONS = {"lower": LOWER, "higher": HIGHER, None: 0}
_CHECKED_ROWS = 3

# What is traced. The kernel's logarithm and exponential can differ from NumPy's in the last place.
_ARITHMETIC = (
    np.add, np.subtract, np.multiply, np.divide, np.negative, np.square, np.sqrt,
    np.absolute, np.minimum, np.maximum,
)  # fmt: skip
_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_LOGIC = (np.bitwise_and, np.bitwise_or, np.invert)
_BOOLS = (bool, np.bool_)
_NUMBERS = (float, int, np.float64, np.int64, *_BOOLS)


def mean_loss(
    function: Callable[..., ArrayLike],
    *,
    columns: str | Sequence[Hashable] = (),
    name: str | None = None,
    better: Literal["lower", "higher"] | None = "lower",
) -> Metric:
    """Make the weighted mean of your own loss. It works wherever ``mae`` does.

    Parameters
    ----------
    function : callable
        Takes arrays of actual and predicted values, and gives each row's loss. It is called on
        blocks of usable rows, from several threads, so a row's loss must depend on that row
        alone. A NaN or an infinity gives its group the reason ``out_of_domain``. On a large frame
        it is first called with placeholders, to see if it is plain arithmetic that can be compiled.
    columns : list of labels, optional
        Extra columns of numbers, which the function takes after those two, in this order.
        ``{model}`` in a label stands for that of the prediction. A row that misses one is dropped.
    name : str, default the function's
    better : {"lower", "higher", None}, default "lower"

    Examples
    --------
    >>> def lost_sales(y, p, price):
    ...     return price * (y - p).clip(min=0)
    >>> df = pd.DataFrame({"y": [10, 10], "p": [8, 13], "price": [3, 5]})
    >>> metric = mean_loss(lost_sales, columns=["price"])
    >>> df.fit.summary("y", "p", metrics=metric)[["metric", "value"]]
           metric  value
    0  lost_sales    3.0
    """
    if not callable(function):
        raise TypeError(f"mean_loss needs a function of y and p, not {function!r:.80}.")
    direction = _DIRECTIONS[choice("better", better, list(_DIRECTIONS))]
    listed = columns if isinstance(columns, list | tuple) else [columns]
    labels = tuple(column_label("columns", label) for label in listed)

    unwrapped = getattr(function, "func", function)
    shown = getattr(unwrapped, "__name__", type(function).__name__) if name is None else name
    term = Term(f"loss {shown}", _UserLoss(function, shown, labels), columns=labels, signed=True)
    metric = mean_of(term, shown, shown, outside="out_of_domain", scale=LINEAR, better=direction)
    return named(replace(metric, interval=Jackknife(may_jump=True)), name)


@dataclass(frozen=True)
class _UserLoss:
    function: Callable[..., ArrayLike]
    name: str
    labels: tuple[Hashable, ...]

    @quiet
    def __call__(self, rows: Pair) -> Real:
        """Call the function on copies of the usable rows, or trace it for the compiled loop."""
        extra = [rows.columns[label] for label in self.labels]
        is_tracing = not isinstance(rows.y, np.ndarray | Wide)
        if is_tracing and (losses := self._traced([rows.y, rows.p, *extra])) is not None:
            return np.where(np.isfinite(losses), losses, np.nan)
        # Traced columns refuse this, and the compiled loop then comes back with arrays.
        arrays = [narrow(column) for column in (rows.y, rows.p, *extra)]
        usable = rows.usable() & np.isfinite(arrays[1])
        if usable.all():
            return self._checked_losses(arrays)
        positions, losses = np.flatnonzero(usable), np.zeros(len(usable))
        losses[positions] = self._checked_losses([column[positions] for column in arrays])
        return losses

    def _traced(self, columns: list[Real]) -> Real:
        """Give None unless the function does only what a placeholder allows, and twice the same."""
        refusals: list[None] = []
        placeholders = [_Placeholder(column, False, refusals) for column in columns]
        with suppress(Exception):  # on arrays it will fail again, with a better message
            first, again = (self.function(*placeholders) for _ in range(2))
            if type(first) is type(again) is _Placeholder and not refusals:
                return first.traced if first.traced.number == again.traced.number else None
        return None

    def _checked_losses(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Give NaN for a loss that is not finite, and raise if one depends on the other rows."""
        if not len(arrays[0]):
            return np.zeros(0)
        losses = self._losses(arrays)
        if len(losses) > _CHECKED_ROWS:
            last = slice(-_CHECKED_ROWS, None)  # a running sum agrees on the first ones
            if not _agree(self._losses([column[last] for column in arrays]), losses[last]):
                raise ValueError(
                    f"The function of the metric {self.name!r} gives a row another loss among "
                    "other rows. It sees the rows in blocks, so work out any mean or scale "
                    "beforehand."
                )
        is_finite = np.isfinite(losses)
        return losses if is_finite.all() else np.where(is_finite, losses, np.nan)

    def _losses(self, arrays: list[np.ndarray]) -> np.ndarray:
        described, shape = f"The function of the metric {self.name!r}", arrays[0].shape
        try:
            losses: np.ndarray = np.ma.asanyarray(self.function(*map(np.copy, arrays)))
        except (TypeError, ValueError, AttributeError) as error:
            if type(error) not in (TypeError, ValueError, AttributeError):  # the user's own kind
                raise
            given = " and ".join(["y", "p", *map(repr, self.labels)])
            raise type(error)(
                f"{described} failed on {given}, which are NumPy arrays of many rows "
                f"(use np.where for if, and np.maximum for max): {error}"
            ) from error
        if losses.shape != shape:
            raise ValueError(
                f"{described} must give one loss per row, in the shape {shape}, "
                f"but it gave the shape {losses.shape}. Leave the mean to mean_loss."
            )
        if losses.dtype.kind not in "biuf":
            raise TypeError(f"{described} must give real numbers, not {losses.dtype}.")
        return np.ma.filled(losses.astype(float, copy=False), np.nan)


class _Placeholder(NDArrayOperatorsMixin):
    """Stands for an array, and passes on to a traced column what gives NumPy's very bits there.

    Anything else is refused, as a mean, an ``if`` or an ``isinstance`` is. Refusals are listed,
    since the function may catch them.
    """

    def __init__(self, traced: Real, is_bool: bool, refusals: list[None]) -> None:
        self.traced, self.is_bool, self.refusals = traced, is_bool, refusals

    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        self.refusals.append(None)
        raise TypeError("This needs the values of an array.")

    __getattr__ = __getitem__ = __setitem__ = __len__ = __bool__ = __array__ = _refuse
    __class__: Any = property(_refuse)

    def _apply(self, function: Callable[..., Real], *operands: Any) -> "_Placeholder":
        if any(type(x) not in (_Placeholder, *_NUMBERS) for x in operands):
            self._refuse()
        bools = [x.is_bool if type(x) is _Placeholder else isinstance(x, _BOOLS) for x in operands]
        on_bools = all(bools[1:] if function is np.where else bools)
        # NumPy has arithmetic of its own for bools, in which True + True is True.
        if function not in (np.where, *_COMPARISONS, *(_LOGIC if on_bools else _ARITHMETIC)):
            self._refuse()
        traced = function(*[x.traced if type(x) is _Placeholder else x for x in operands])
        return _Placeholder(traced, on_bools or function in _COMPARISONS, self.refusals)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return (
            self._apply(ufunc, *inputs) if method == "__call__" and not options else self._refuse()
        )

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.clip and args[0] is self and not options:
            return self.clip(*args[1:])
        return self._apply(function, *args) if len(args) == 3 else self._refuse()

    def __pow__(self, power: Any) -> Any:
        return np.square(self) if type(power) in (int, float) and power == 2 else self._refuse()

    def clip(self, min: Any = None, max: Any = None) -> Any:
        above = self if min is None else np.maximum(self, min)
        return above if max is None else np.minimum(above, max)


def _agree(alone: np.ndarray, among_others: np.ndarray) -> bool:
    if np.array_equal(alone, among_others):  # which takes a tenth of the time
        return True
    return np.allclose(alone, among_others, rtol=1e-5, atol=1e-12, equal_nan=True)
