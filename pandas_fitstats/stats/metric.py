"""What a metric is: a formula over moments, and the conditions under which it is undefined."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.order import AreaUnderCurve, ErrorQuantile, OrderStatistic
from pandas_fitstats.stats.reasons import CODE, DEFINED
from pandas_fitstats.stats.rows import INFINITE_VALUE, NEGATIVE_WEIGHT
from pandas_fitstats.stats.scales import LOG, Scale
from pandas_fitstats.stats.terms import Term
from pandas_fitstats.stats.wide import Real, in_range, narrow

HIGHER, LOWER = 1, -1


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
    """Leave each unit out of a smooth formula, and see how far it moves on the metric's scale."""

    parts: tuple[Formula, ...] = ()  # set if it is 1 less the distance of these from all being 1
    may_jump: bool = False  # as a count of misses does, so units that all agree prove little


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
    spread: Jackknife | Share | Influence | None = _SMOOTH  # None if no sound method is known
    loss: Term | None = None  # set if the metric is the mean of this term, or with root its root
    root: bool = False

    @property
    def order(self) -> OrderStatistic | None:
        """Its statistic, if it comes from the rows in order."""
        return self.spread.statistic if isinstance(self.spread, Influence) else None

    @property
    def needs_rows(self) -> bool:
        return self.order is not None

    @property
    def is_ratio(self) -> bool:
        """Say if it compares an error with the baseline's. Its scale is then their log ratio."""
        return "baseline" in self.needs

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
    percent: bool = False,
) -> Metric:
    """Make the weighted mean of a term, or its root. ``outside`` is the reason for a NaN term."""
    formula = partial(_mean, loss, root)
    undefined = ((outside, partial(_is_outside, loss)),) if outside else ()
    return Metric(
        name, title, formula, scale, better, undefined, (loss,),
        percent=percent, loss=loss, root=root,
    )  # fmt: skip


def ordered(
    statistic: OrderStatistic,
    name: str,
    title: str,
    scale: Scale,
    better: int,
    undefined: tuple[Condition, ...] = (),
    needs: tuple[Need, ...] = (),
) -> Metric:
    """Make a metric of ranks or quantiles."""
    spread = _OF_STATISTICS.get(type(statistic), Influence)(statistic)
    return Metric(name, title, _no_formula, scale, better, undefined, needs, spread=spread)


# These stand apart so that a made metric can be pickled, as for a pool of processes.
def _mean(loss: Term, root: bool, moments: Moments, counting: Counting) -> Real:
    mean = moments.terms[loss] / moments.weight
    return np.sqrt(mean) if root else mean


def _is_outside(loss: Term, moments: Moments, counting: Counting) -> Real:
    return np.isnan(moments.terms[loss])


def _no_formula(moments: Moments, counting: Counting) -> Real:
    raise AssertionError("No moments give a statistic of the rows in order.")
