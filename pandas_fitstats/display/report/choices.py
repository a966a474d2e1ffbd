"""Which metrics a report shows, and which of them decides."""

from collections.abc import Callable, Sequence
from functools import partial

from pandas_fitstats.methods.slices.criteria import criterion_of
from pandas_fitstats.request.metrics import check_comparable
from pandas_fitstats.request.quantiles import Quantiles, central_coverages, has_point_forecast
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.standings import is_ranked


def usual_metrics(quantiles: Quantiles | None, has_baseline: bool) -> list[str | Metric]:
    if quantiles is None:
        return ["rmse", "mae", "bias", "r2", *(["r2_baseline"] if has_baseline else [])]
    coverages = central_coverages(quantiles)
    if len(coverages) > 2:  # a forecast hub has eleven
        coverages = list(dict.fromkeys(_nearest(coverages, level) for level in (0.5, 0.95)))
    of_points = ["mae", "bias"] if has_point_forecast(quantiles) else []
    return ["wis", *coverages, *of_points]


def _nearest(coverages: Sequence[Metric], level: float) -> Metric:
    return min(coverages, key=lambda coverage: abs(coverage.ideal - level))


def deciding(metrics: Sequence[Metric]) -> list[int]:
    """Give the positions of those that can decide: first those by which models can be tested."""
    ranked = [position for position, metric in enumerate(metrics) if is_ranked(metric)]
    if not ranked:
        raise ValueError(
            "metrics: a report needs one that measures the fit, and these only describe columns. "
            "Add one such as 'mae' or 'wape'."
        )
    return sorted(ranked, key=lambda position: not is_testable(metrics[position]))


def is_comparable(metric: Metric) -> bool:
    return _passes(check_comparable, metric)


def is_testable(metric: Metric) -> bool:
    """A ratio to the baseline cannot test one model against another."""
    return is_comparable(metric) and not metric.is_ratio


def is_searchable(metric: Metric) -> bool:
    """A search by bias finds slices in both directions, and not where a model does worst."""
    return _passes(partial(criterion_of, has_baseline=False), metric) and bool(metric.better)


def is_coverage(metric: Metric) -> bool:
    return metric.name.startswith("coverage_") and 0 < metric.ideal < 1


def shows_drift(metric: Metric) -> bool:
    return metric.name in ("bias", "relative_bias") or is_coverage(metric)


def _passes(check: Callable[[Metric], object], metric: Metric) -> bool:
    try:
        check(metric)
    except ValueError:
        return False
    return True
