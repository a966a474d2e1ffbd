"""The levels of a call's quantiles, and the metrics that depend on them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from itertools import pairwise
from typing import Any, TypeAlias

from pandas_fitstats.metrics.metric import Metric, as_number, example_of_fraction
from pandas_fitstats.metrics.quantiles import SAME_LEVEL, WIS, Quantile, coverage
from pandas_fitstats.moments.terms import Term

Quantiles: TypeAlias = Mapping[float, Any]  # each level's column, in ascending order once checked

MEDIAN = 0.5
EXAMPLE = "quantiles={0.1: '{model}-lo-80', 0.9: '{model}-hi-80'}"


class Place(Enum):
    ROWS = "rows"  # in a long frame, a level has rows of its own, and no column


def checked_quantiles(argument: str, given: object) -> Quantiles:
    if not isinstance(given, Mapping):
        raise TypeError(
            f"{argument} must be a dict from each level to its column, as in {EXAMPLE}, "
            f"not {type(given).__name__}."
        )
    if not given:
        raise ValueError(f"{argument} is empty. Name the column of a level, or leave it out.")
    levels = [checked_level(argument, level) for level in given]
    for lower, higher in pairwise(sorted(levels)):
        if higher - lower <= SAME_LEVEL:
            raise ValueError(
                f"{argument}: the level {lower:.9g} is repeated, as {lower!r} and {higher!r}. "
                "Give each level one column."
            )
    columns = dict(zip(levels, given.values(), strict=True))
    return {level: columns[level] for level in sorted(levels)}


def checked_level(described: str, given: object) -> float:
    level = as_number(given)
    if not 0 < level < 1:
        raise ValueError(
            f"{described}: a level must be a number between 0 and 1, such as "
            f"{example_of_fraction(given)}, not {given!r:.80}. "
            "An interval of 80% lies between the levels 0.1 and 0.9."
        )
    return level


def matching(level: float, levels: Iterable[float]) -> float | None:
    return next((known for known in levels if abs(known - level) <= SAME_LEVEL), None)


def listed(levels: Iterable[float]) -> str:
    return ", ".join(f"{level:.10g}" for level in levels)


def are_in_rows(quantiles: Quantiles | None) -> bool:
    return quantiles is not None and next(iter(quantiles.values())) is Place.ROWS


def at_levels(metric: Metric, quantiles: Quantiles | None) -> Metric:
    """Let ``wis`` and ``pinball`` read the quantiles that the call has."""
    if quantiles is not None and metric.of_levels is not None:
        return replace(metric.of_levels(list(quantiles)), name=metric.name, title=metric.title)
    return metric


def has_point_forecast(quantiles: Quantiles | None) -> bool:
    """Where the quantiles are in rows, it is their median."""
    return not are_in_rows(quantiles) or matching(MEDIAN, quantiles or ()) is not None


def extra_names(metric: Metric) -> list[Hashable]:
    """Name what it reads beside the actual and the prediction, such as quantiles or a scale."""
    return [name for need in metric.needs if isinstance(need, Term) for name in need.columns]


def quantiles_read(metric: Metric) -> list[Quantile]:
    return [name for name in extra_names(metric) if isinstance(name, Quantile)]


def central_coverages(quantiles: Quantiles) -> list[Metric]:
    """Make the coverage of each pair of levels that add up to 1, from the narrowest."""
    lower_levels = [level for level in quantiles if level < MEDIAN - SAME_LEVEL]
    paired = [level for level in lower_levels if matching(1 - level, quantiles) is not None]
    return [coverage(round(1 - 2 * level, 12)) for level in reversed(paired)]


def with_quantile_metrics(usual: Sequence[str], quantiles: Quantiles | None) -> list[str | Metric]:
    """Add ``wis``, and the coverage of each central interval, to the metrics of a summary."""
    if quantiles is None:
        return list(usual)
    of_points = usual if has_point_forecast(quantiles) else []
    return [*of_points, WIS, *central_coverages(quantiles)]
