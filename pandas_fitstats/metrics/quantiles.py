"""The metrics of quantiles and of the intervals between them, each with what a row contributes.

A term names the extra columns that it reads: by a ``Quantile``, or else by a label in which
``{model}`` stands for the prediction's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pandas_fitstats.metrics.metric import (
    Condition,
    Counting,
    Metric,
    fraction,
    mean_of,
    named,
    share_of,
)
from pandas_fitstats.moments.rows import Pair
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import Real

SAME_LEVEL = 1e-9  # levels this close are one, as 0.35 and 0.35000000000000003 are


@dataclass(frozen=True)
class Quantile:
    """The prediction's column for a level."""

    level: float

    @classmethod
    def at(cls, level: float) -> "Quantile":
        """Give (1 − 0.8) / 2 the name of 0.1, so that their column is read once."""
        return cls(float(f"{level:.12g}"))


def coverage(c: float, *, name: str | None = None) -> Metric:
    """The share of actuals within the central interval of the level ``c``, bounds included.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [9, 14], "p": 10, "low": 8, "high": 13})
    >>> band = {0.1: "low", 0.9: "high"}
    >>> df.fit.score("y", "p", quantiles=band, metric=coverage(0.8))
    0.5
    """
    c, text = fraction("coverage", "c", c)
    bounds = _bounds(c)
    is_covered, title = partial(_is_covered, *bounds), f"Coverage {text}"
    metric = share_of(is_covered, f"coverage_{text}", title, columns=bounds, better=0, ideal=c)
    return named(metric, name)


def _is_covered(lower: Quantile, upper: Quantile, rows: Pair) -> Real:
    return (rows.columns[lower] <= rows.y) & (rows.y <= rows.columns[upper])


def share_below(q: float, *, name: str | None = None) -> Metric:
    """The share of actuals at or below the quantile of the level ``q``, which should be ``q``.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [9, 14], "p": 10, "high": 13})
    >>> df.fit.score("y", "p", quantiles={0.9: "high"}, metric=share_below(0.9))
    0.5
    """
    q, text = fraction("share_below", "q", q)
    quantile = Quantile.at(q)
    is_below, title = partial(_is_below, quantile), f"Share below {text}"
    metric = share_of(
        is_below, f"share_below_{text}", title, columns=(quantile,), better=0, ideal=q
    )
    return named(metric, name)


def _is_below(quantile: Quantile, rows: Pair) -> Real:
    return rows.y <= rows.columns[quantile]


def interval_width(c: float, *, name: str | None = None) -> Metric:
    """The mean width of the central interval of the level ``c``.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [9, 14], "p": 10, "low": 8, "high": 13})
    >>> band = {0.1: "low", 0.9: "high"}
    >>> df.fit.score("y", "p", quantiles=band, metric=interval_width(0.8))
    5.0
    """
    c, text = fraction("interval_width", "c", c)
    bounds = _bounds(c)
    term = Term(f"interval_width {c}", partial(_width, *bounds), columns=bounds)
    return named(_of_ordered(bounds, term, f"interval_width_{text}", f"Width {text}"), name)


def _width(lower: Quantile, upper: Quantile, rows: Pair) -> Real:
    return _if_finite(abs(rows.columns[upper] - rows.columns[lower]))


def interval_score(c: float, *, name: str | None = None) -> Metric:
    """Winkler's score: an interval's width, plus 2 / (1 − c) for each unit that it misses by.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [9, 14], "p": 10, "low": 8, "high": 13})
    >>> band = {0.25: "low", 0.75: "high"}
    >>> df.fit.score("y", "p", quantiles=band, metric=interval_score(0.5))
    7.0
    """
    c, text = fraction("interval_score", "c", c)
    bounds = _bounds(c)
    term = Term(f"interval_score {c}", partial(_winkler, c, *bounds), columns=bounds)
    return named(
        _of_ordered(bounds, term, f"interval_score_{text}", f"Interval score {text}"), name
    )


def _winkler(c: float, lower: Quantile, upper: Quantile, rows: Pair) -> Real:
    miss = np.maximum(rows.columns[lower] - rows.y, rows.y - rows.columns[upper])
    return _width(lower, upper, rows) + 2 / (1 - c) * np.maximum(miss, 0.0)


def pinball(q: float, *, name: str | None = None) -> Metric:
    """The pinball loss, in which a unit too low costs ``q``, and a unit too high 1 − ``q``.

    Where the call has quantiles it reads that of the level q, and otherwise the prediction.

    Examples
    --------
    >>> df = pd.DataFrame({"y": [10, 10], "p": [6, 14]})
    >>> df.fit.score("y", "p", metric=pinball(0.75))
    2.0
    """
    q, text = fraction("pinball", "q", q)
    term = Term(f"pinball {q}", partial(_pinball_of_prediction, q))
    of_prediction = mean_of(term, f"pinball_{text}", f"Pinball {text}")
    return named(replace(of_prediction, of_levels=partial(_pinball_at, q)), name)


def _pinball_at(q: float, levels: Sequence[float]) -> Metric:
    return _pinball_sum([q], factor=1)


def _wis_at(levels: Sequence[float]) -> Metric:
    metric = _pinball_sum(levels, factor=2 / len(levels))
    return replace(metric, name="wis", title="WIS", synonyms="weighted_interval_score")


def _pinball_sum(levels: Sequence[float], factor: float) -> Metric:
    quantiles = {level: Quantile.at(level) for level in levels}
    loss = partial(_pinball_of_quantiles, quantiles, factor)
    term = Term(f"{factor} × pinball {list(levels)}", loss, columns=tuple(quantiles.values()))
    return mean_of(term, "pinball", "Pinball", outside="infinite_value")


def _pinball_of_prediction(q: float, rows: Pair) -> Real:
    return np.maximum(-q * rows.error, (1 - q) * rows.error)


def _pinball_of_quantiles(quantiles: dict[float, Quantile], factor: float, rows: Pair) -> Real:
    total: Real = 0.0
    for q, quantile in quantiles.items():
        error = rows.columns[quantile] - rows.y
        total = total + np.maximum(-q * factor * error, (1 - q) * factor * error)
    return _if_finite(total)


def _bounds(c: float) -> tuple[Quantile, Quantile]:
    return Quantile.at((1 - c) / 2), Quantile.at((1 + c) / 2)


def _if_finite(size: Real) -> Real:
    """Give NaN for the size of an infinite quantile, which the loops leave to the terms."""
    return np.where(size < np.inf, size, np.nan)


def _of_ordered(bounds: tuple[Quantile, Quantile], term: Term, name: str, title: str) -> Metric:
    """Make the mean of a term that means nothing if any upper bound lies below its lower one."""
    crossed = Term(f"crossed {bounds}", partial(_is_crossed, *bounds), np.maximum, bounds)
    metric = mean_of(term, name, title, outside="infinite_value")
    if_crossed: Condition = ("crossed_quantiles", partial(_has_crossed, crossed))
    return replace(metric, undefined=(*metric.undefined, if_crossed), needs=(term, crossed))


def _is_crossed(lower: Quantile, upper: Quantile, rows: Pair) -> Real:
    return (rows.columns[upper] < rows.columns[lower]).astype(float)


def _has_crossed(crossed: Term, moments: Moments, counting: Counting) -> Real:
    return moments.terms[crossed] > 0


# It stands in the table with one level. A call gives it its own, or else raises for lack of them.
WIS = replace(_wis_at([0.5]), of_levels=_wis_at)
