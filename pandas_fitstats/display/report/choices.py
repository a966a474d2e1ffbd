"""Which metrics a report shows, and which of them decides."""

from collections.abc import Callable, Sequence
from functools import partial

from pandas_fitstats.display.plots.scored import has_point_forecast
from pandas_fitstats.methods.slices.criteria import criterion_of
from pandas_fitstats.request.metrics import check_comparable
from pandas_fitstats.request.quantiles import Quantiles, with_quantile_metrics
from pandas_fitstats.stats.metric import Metric
from pandas_fitstats.stats.standings import is_ranked
from pandas_fitstats.stats.terms import Term


def usual_metrics(quantiles: Quantiles | None, has_baseline: bool) -> list[str | Metric]:
    if quantiles is None:
        return ["rmse", "mae", "bias", "r2", *(["r2_baseline"] if has_baseline else [])]
    score, *coverages = with_quantile_metrics([], quantiles)
    if len(coverages) > 2:  # a forecast hub has eleven
        by_nearness = (sorted(coverages, key=_distance_from(level)) for level in (0.5, 0.95))
        coverages = list(dict.fromkeys(nearest[0] for nearest in by_nearness))
    return [score, *coverages, *(["mae", "bias"] if has_point_forecast(quantiles) else [])]


def _distance_from(level: float) -> Callable[[str | Metric], float]:
    return lambda coverage: abs(getattr(coverage, "ideal", 0) - level)


def deciding(metrics: Sequence[Metric]) -> list[int]:
    """Give the positions of those that can decide: first those by which models can be tested."""
    ranked = [position for position, metric in enumerate(metrics) if is_ranked(metric)]
    if not ranked:
        raise ValueError(
            "metrics: a report needs one that measures the fit, and these only describe columns. "
            "Add one such as 'mae' or 'wape'."
        )
    return sorted(ranked, key=lambda position: not is_testable(metrics[position]))


def is_testable(metric: Metric) -> bool:
    """A ratio to the baseline cannot test one model against another."""
    return _passes(check_comparable, metric) and not metric.is_ratio


def is_searchable(metric: Metric) -> bool:
    """A search by bias finds slices in both directions, and not where a model does worst."""
    return _passes(partial(criterion_of, has_baseline=False), metric) and bool(metric.better)


def is_coverage(metric: Metric) -> bool:
    return metric.name.startswith("coverage_") and 0 < metric.ideal < 1


def reads_further(metric: Metric) -> bool:
    """Say if it reads more than the actual and the prediction, such as quantiles or a scale."""
    return any(isinstance(need, Term) and need.columns for need in metric.needs)


def shows_drift(metric: Metric) -> bool:
    return metric.name in ("bias", "relative_bias") or is_coverage(metric)


def _passes(check: Callable[[Metric], object], metric: Metric) -> bool:
    try:
        check(metric)
    except ValueError:
        return False
    return True
