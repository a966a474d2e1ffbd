"""What a metric is: a formula over moments, its scale, and the cases in which it is undefined."""

import math
import numbers
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from operator import itemgetter
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.metrics.order_statistics import AreaUnderCurve, ErrorQuantile, OrderStatistic
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.rows import INFINITE_VALUE, NEGATIVE_WEIGHT, Pair
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real, in_range, narrow

ACCURACY = 1e-12  # of a value, as a share of its size

_Function: TypeAlias = Callable[[np.ndarray], np.ndarray]

HIGHER, LOWER = 1, -1


class Scale(NamedTuple):
    low: float
    high: float
    forward: _Function = np.asarray
    back: _Function = np.asarray
    slope: _Function | None = None  # of ``forward``, for the metrics of ranks

    def at_edge(self, value: np.ndarray, within: float) -> np.ndarray:
        """Mark a perfect fit, near which ``forward`` is infinite or only magnifies rounding."""
        at_zero = value < np.finfo(float).tiny
        if self.high != 1:
            return at_zero & (self.forward is np.log)
        if self.forward is _logit:
            return at_zero | (value > 1 - within)
        return (abs(value) if self.low == -1 else value) > 1 - within

    def accuracy(self, value: np.ndarray) -> np.ndarray:
        """Give how far rounding may have moved a value."""
        size = np.maximum(abs(value), 1) if self.high == 1 else abs(value)
        return ACCURACY * size


# These have names so that a made metric can be pickled, as for a pool of processes.
def _logit(share: np.ndarray) -> np.ndarray:
    return np.log(share) - np.log1p(-share)


def _logistic(z: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-z))


def _slope_of_logit(share: np.ndarray) -> np.ndarray:
    return 1 / (share * (1 - share))


LINEAR = Scale(-np.inf, np.inf)
SHARE = Scale(0, 1)
UP_TO_ONE = Scale(-np.inf, 1)
LOG = Scale(0, np.inf, np.log, np.exp)
LOGIT = Scale(0, 1, _logit, _logistic, _slope_of_logit)
ROOT = Scale(0, np.inf, np.sqrt, lambda z: np.maximum(z, 0) ** 2)
SKILL = Scale(-np.inf, 1, lambda value: -np.log1p(-value), lambda z: -np.expm1(-z))
CORRELATION = Scale(-1, 1, np.arctanh, np.tanh, lambda r: 1 / (1 - r * r))
SQUARED_CORRELATION = Scale(
    0,
    1,
    forward=lambda value: np.arctanh(np.sqrt(value)),
    back=lambda z: np.tanh(np.maximum(z, 0)) ** 2,
)


class Counting(NamedTuple):
    """How a call counts its observations."""

    frequency: bool = False
    min_n: int = 1
    n_params: int = 0

    def size(self, moments: Moments) -> Real:
        return moments.weight if self.frequency else moments.n

    def effective_size(self, moments: Moments) -> np.ndarray:
        """Give the rows of equal weight that would tell as much: (Σw)²/Σw²."""
        if self.frequency or moments.weight_squares is None:
            return narrow(self.size(moments))

        def ratio(weight: Real, squares: Real) -> Real:
            return weight * weight / (squares + (moments.n == 0))

        return narrow(in_range(ratio, moments.weight, moments.weight_squares))

    def spare(self, moments: Moments) -> Real:
        """The residual degrees of freedom."""
        return self.size(moments) - self.n_params

    def reasons(self, moments: Moments) -> np.ndarray:
        """Give the reasons that hold whatever is computed."""
        reason = np.full(moments.n.shape, DEFINED, np.int8)
        for name, holds in reversed(_ALWAYS):
            reason[holds(moments, self)] = CODE[name]
        return reason

    def apply(self, formula: "Formula", moments: Moments) -> np.ndarray:
        return narrow(in_range(lambda moments: formula(moments, self), moments))


Formula: TypeAlias = Callable[[Moments, Counting], Real]
Condition: TypeAlias = tuple[str, Formula]  # a reason, and where it holds

# What a formula reads beyond the weight, the actual's moments and sse: a term, "predicted" (its
# mean, spp and syp), "error_spread" (see), "within" (syy_within), "baseline" or "n_params".
Need: TypeAlias = Term | Literal["predicted", "error_spread", "within", "baseline", "n_params"]

_ALWAYS: tuple[Condition, ...] = (
    ("negative_weight", lambda moments, counting: moments.faults & NEGATIVE_WEIGHT > 0),
    ("infinite_value", lambda moments, counting: moments.faults & INFINITE_VALUE > 0),
    ("no_rows", lambda moments, counting: (moments.n == 0) & (moments.faults == 0)),
    ("zero_weight", lambda moments, counting: moments.n == 0),
    ("too_few_rows", lambda moments, counting: counting.size(moments) < counting.min_n),
)


class Jackknife(NamedTuple):
    """The jackknife of a smooth formula, on the metric's scale."""

    parts: tuple[Formula, ...] = ()  # set if it is 1 less the distance of these from all being 1
    may_jump: bool = False  # as a count of misses does, so that agreeing units prove little


class Share:
    """Wilson's interval, for as many rows as the jackknife's error is worth."""


class Influence(NamedTuple):
    """A statistic of the rows in order, which varies as the mean of their influences does."""

    statistic: OrderStatistic


class Woodruff(Influence):
    """A quantile, whose bounds are the quantiles at the bounds of the share above it."""


class DeLong(Influence):
    """An AUC, whose error each of the two outcomes gives a part of."""


_SMOOTH = Jackknife()
_OF_STATISTICS: dict[type, type[Influence]] = {ErrorQuantile: Woodruff, AreaUnderCurve: DeLong}


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    """A measure of fit. Those with a parameter are made by ``pandas_fitstats.metrics``."""

    name: str
    title: str  # in tables and plots
    formula: Formula
    scale: Scale
    better: int = 0  # HIGHER, LOWER or neither
    undefined: tuple[Condition, ...] = ()
    needs: tuple[Need, ...] = ()
    ideal: float = 0  # for a metric with no better direction, its value in a perfect fit
    percent: bool = False  # a fraction that people quote as a percentage
    interval: Jackknife | Share | Influence | None = _SMOOTH  # None if no sound method is known
    loss: Term | None = None  # set if the metric is the mean of this term, or with root its root
    root: bool = False
    synonyms: str = ""  # other names that can mean nothing else, with spaces between them
    describes: Literal["actual", "predicted"] | None = None  # set if it is of one column, not a fit
    is_sum: bool = False
    weighted_by_actual: bool = False  # a relative error in which a row counts by its actual
    of_probabilities: bool = False  # the actual is an outcome of 0 or 1
    # Set if its term depends on which quantiles the call has. It makes the metric for their levels.
    of_levels: "Callable[[Sequence[float]], Metric] | None" = None

    @property
    def order(self) -> OrderStatistic | None:
        """Its statistic, if it comes from the rows in order."""
        return self.interval.statistic if isinstance(self.interval, Influence) else None

    @property
    def needs_rows(self) -> bool:
        return self.order is not None

    @property
    def is_ratio(self) -> bool:
        """Say if it compares an error with the baseline's. Its scale is then their log ratio."""
        return "baseline" in self.needs

    def presentation(self) -> dict[str, object]:
        """Say how it is shown and ranked, in plain values that a result's attrs can hold."""
        return {
            "title": self.title,
            "percent": self.percent,
            "better": self.better,
            "ideal": float(self.ideal),
            "at_most_one": self.scale.high == 1,
            "is_ratio": self.is_ratio,
            "is_sum": self.is_sum,
            "describes": self.describes,
        }

    def __repr__(self) -> str:
        return f"<metric {self.name}>"

    def compute(self, moments: Moments, counting: Counting) -> np.ndarray:
        """Apply the formula, whether or not the metric is defined."""
        value = counting.apply(self.formula, moments)
        if self.scale.low > -np.inf:
            value = np.maximum(value, self.scale.low)
        return np.minimum(value, self.scale.high)

    def evaluate(self, moments: Moments, counting: Counting) -> tuple[np.ndarray, np.ndarray]:
        """Give values and reason codes. A value is NaN exactly where it has a reason."""
        return self._explained(self.compute(moments, counting), moments, counting)

    def with_reasons(
        self, value: np.ndarray, moments: Moments, counting: Counting
    ) -> tuple[np.ndarray, np.ndarray]:
        """Do the same for values that came from the rows."""
        return self._explained(np.clip(value, self.scale.low, self.scale.high), moments, counting)

    def _explained(
        self, value: np.ndarray, moments: Moments, counting: Counting
    ) -> tuple[np.ndarray, np.ndarray]:
        reason = np.full(len(moments), DEFINED, np.int8)
        ordinary = not (
            np.count_nonzero(moments.faults) or np.count_nonzero(moments.n < max(counting.min_n, 1))
        )
        conditions = self.undefined if ordinary else _ALWAYS + self.undefined
        marks = [(CODE[name], holds(moments, counting)) for name, holds in conditions]
        marks.append((CODE["out_of_range"], ~np.isfinite(value)))
        for code, where in sorted(marks, key=itemgetter(0), reverse=True):
            if np.count_nonzero(where):
                reason[where], value[where] = code, np.nan
        return value, reason


def mean_of(
    loss: Term,
    name: str,
    title: str,
    *,
    root: bool = False,
    outside: str | None = None,
    scale: Scale = LOG,
    better: int = LOWER,
    **fields: Any,
) -> Metric:
    """Make the weighted mean of a term, or its root. ``outside`` is the reason for a NaN term."""
    formula = partial(_mean, loss, root)
    undefined = ((outside, partial(_is_outside, loss)),) if outside else ()
    return Metric(
        name, title, formula, scale, better, undefined, (loss,), loss=loss, root=root, **fields
    )


def share_of(
    condition: Callable[[Pair], Real],
    name: str,
    title: str,
    *,
    columns: tuple[Hashable, ...] = (),
    better: int = HIGHER,
    **fields: Any,
) -> Metric:
    """Make the share of the weight that meets a condition: a percentage with Wilson's interval."""
    exact_parameters = getattr(condition, "args", ())  # which the name may have rounded
    term = Term(f"{name} {exact_parameters}", partial(_indicator, condition), columns=columns)
    return mean_of(
        term, name, title, scale=SHARE, better=better, percent=True, interval=Share(), **fields
    )


def ordered(
    statistic: OrderStatistic,
    name: str,
    title: str,
    scale: Scale,
    better: int,
    undefined: tuple[Condition, ...] = (),
    needs: tuple[Need, ...] = (),
    **fields: Any,
) -> Metric:
    """Make a metric of ranks or quantiles."""
    interval = _OF_STATISTICS.get(type(statistic), Influence)(statistic)
    return Metric(
        name, title, _no_formula, scale, better, undefined, needs, interval=interval, **fields
    )


# These stand apart so that a made metric can be pickled, as for a pool of processes.
def _mean(loss: Term, root: bool, moments: Moments, counting: Counting) -> Real:
    mean = moments.terms[loss] / moments.weight
    return np.sqrt(mean) if root else mean


def _indicator(condition: Callable[[Pair], Real], rows: Pair) -> Real:
    return condition(rows).astype(float)


def _is_outside(loss: Term, moments: Moments, counting: Counting) -> Real:
    return np.isnan(moments.terms[loss])


def _no_formula(moments: Moments, counting: Counting) -> Real:
    raise AssertionError("No moments give a statistic of the rows in order.")


def as_number(value: object) -> float:
    """Give NaN for anything but a number. A float32 is the short decimal that it prints as."""
    if isinstance(value, np.floating):
        return float(str(value))
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        return float(value)
    return math.nan


def parameter(
    metric: str, argument: str, value: object, allowed: Callable[[float], bool], meaning: str
) -> tuple[float, str]:
    """Check a number, and give it beside its text, in which 1 − 0.975 reads as 0.025."""
    number = as_number(value)
    if not (math.isfinite(number) and allowed(number)):
        raise ValueError(f"{metric}: {argument} must be a number {meaning}, not {value!r:.80}.")
    return number, f"{number:.12g}"


def fraction(metric: str, argument: str, value: object, note: str = "") -> tuple[float, str]:
    """Check a number between 0 and 1. The error turns a percentage into its example."""
    meaning = f"between 0 and 1, such as {example_of_fraction(value)}{note}"
    return parameter(metric, argument, value, lambda number: 0 < number < 1, meaning)


def example_of_fraction(wrong: object) -> str:
    number = as_number(wrong)
    return f"{number / 100:g} for {number:g}%" if 1 < number < 100 else "0.9"


def named(metric: Metric, name: object) -> Metric:
    """Give a metric the name that the user chose, if any, also as its title."""
    if name is None:
        return metric
    if not isinstance(name, str) or not name:
        raise ValueError(f"name must be a text that is not empty, not {name!r:.80}.")
    return replace(metric, name=name, title=name)
