"""The mean of a user's own loss, whose function is checked as it runs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pandas_fitstats.metrics.metric import HIGHER, LINEAR, LOWER, Jackknife, Metric, mean_of, named
from pandas_fitstats.moments.rows import Pair
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real, narrow, quiet
from pandas_fitstats.support.checks import choice, column_label

_DIRECTIONS = {"lower": LOWER, "higher": HIGHER, None: 0}
_CHECKED_ROWS = 3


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
        alone. A NaN or an infinity gives its group the reason ``out_of_domain``.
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
    return named(replace(metric, spread=Jackknife(may_jump=True)), name)


@dataclass(frozen=True)
class _UserLoss:
    function: Callable[..., ArrayLike]
    name: str
    labels: tuple[Hashable, ...]

    @quiet
    def __call__(self, rows: Pair) -> Real:
        """Call the function on copies of the usable rows."""
        extra = [rows.columns[label] for label in self.labels]
        arrays = [narrow(column) for column in (rows.y, rows.p, *extra)]
        usable = rows.usable() & np.isfinite(arrays[1])
        if usable.all():
            return self._checked_losses(arrays)
        positions, losses = np.flatnonzero(usable), np.zeros(len(usable))
        losses[positions] = self._checked_losses([column[positions] for column in arrays])
        return losses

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


def _agree(alone: np.ndarray, among_others: np.ndarray) -> bool:
    if np.array_equal(alone, among_others):  # which takes a tenth of the time
        return True
    return np.allclose(alone, among_others, rtol=1e-5, atol=1e-12, equal_nan=True)
