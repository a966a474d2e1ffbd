"""The kinds of plot: the options that each takes, the scores that it needs, and what draws it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike
from pandas_fitstats.arguments.keys import parse_window
from pandas_fitstats.arguments.metrics import MetricList, parse_metrics
from pandas_fitstats.arguments.options import PlotKind
from pandas_fitstats.arguments.quantile_levels import has_point_forecast
from pandas_fitstats.display.plots import metric_plots, row_plots, series
from pandas_fitstats.display.plots.figures import Canvas
from pandas_fitstats.display.plots.panels import Scored
from pandas_fitstats.methods.regression.line import plan_lines
from pandas_fitstats.methods.scores import Scores, plan_rolling, plan_scores, r2_metric
from pandas_fitstats.metrics.quantiles import WIS
from pandas_fitstats.pipeline.front import FrameFront
from pandas_fitstats.support.checks import choice, whole_number
from pandas_fitstats.support.extras import require

_MOST_BINS = 200

_KINDS = list(get_args(PlotKind))
_SCORING = [kind for kind in _KINDS if kind != "line"]
_WITH_METRICS = [kind for kind in _SCORING if kind != "coverage"]
# The kinds of plot that take each option. Those not named here suit all kinds.
_TAKEN_BY = {
    "metrics": _WITH_METRICS,
    "n_params": _WITH_METRICS,
    "baseline": _WITH_METRICS,
    "quantiles": _SCORING,
    "over": [kind for kind in _SCORING if kind != "agreement"],
    "on": ["series", "metric"],
    "window": ["metric"],
    "every": ["series", "metric"],
    "robust": ["line"],
    "bins": ["calibration"],
}


def draw(
    canvas: Canvas,
    kind: str,
    front: FrameFront,
    pair: tuple[ColumnsLike, ColumnsLike],
    own: Mapping[str, Any],
    options: Mapping[str, Any],
) -> None:
    """``own`` has the options of ``plot`` that were given, beside those that it shares."""
    shared = [name for name, value in options.items() if value is not None and value is not False]
    _check_kind(kind, {*own, *shared})
    metrics, on, every = map(own.get, ("metrics", "on", "every"))
    limit = whole_number("max_groups", own["max_groups"], 1) if "max_groups" in own else None
    if kind == "line":
        plan = replace(plan_lines(front, *pair, options), band=True)
        require("scipy.special", "stats")
        row_plots.Line.of(front, plan).draw(canvas, limit)
        return

    def planned(default: MetricList | None = None) -> Scores:
        return plan_scores(front, *pair, default if metrics is None else metrics, options)

    checked = front.options(options, option_sets.PLOT)
    quantiles = checked["quantiles"]
    of_curves = r2_metric(options) if quantiles is None else "wis"
    if "window" in own:
        window = parse_window(on, own["window"], every)
        chosen = of_curves if metrics is None else metrics
        metric_plots.draw(canvas, front, plan_rolling(front, *pair, chosen, window, options), limit)
    elif kind == "metric":
        metric_plots.draw(canvas, front, planned(of_curves), limit)
    elif kind == "series":
        if quantiles is not None and metrics is not None:
            # The bands are of the quantiles that some metric reads, and WIS reads them all.
            by_name = {metric.name: metric for metric in parse_metrics(metrics, checked)}
            metrics = [*(by_name | {"wis": WIS}).values()]
        every, scored = parse_window(on, 1, every).every, Scored.of(front, planned())
        series.draw(canvas, scored, on, every, limit, has_point_forecast(quantiles))
    elif kind == "coverage":
        row_plots.Coverage.of(front, planned(row_plots.shares_below(quantiles))).draw(canvas, limit)
    elif not has_point_forecast(quantiles):
        raise ValueError(
            f"kind={kind!r} draws a point forecast, which is the level 0.5 of the quantiles, and "
            "there is none. Use kind='series', 'coverage' or 'metric'."
        )
    elif kind == "calibration":
        bins, scores = _parse_bins(own.get("bins", 10)), planned(["bias", "slope"])
        row_plots.Calibration(Scored.of(front, scores), bins).draw(canvas, limit)
    elif kind == "agreement":
        row_plots.Agreement.of(front, planned(row_plots.Agreement.METRICS)).draw(canvas, limit)
    else:
        panels = row_plots.Residual if kind == "residual" else row_plots.Scatter
        panels(Scored.of(front, planned())).draw(canvas, limit)


def _check_kind(kind: str, given: set[str]) -> None:
    """Refuse the options that a kind of plot would ignore."""
    choice("kind", kind, _KINDS)
    for name, kinds in _TAKEN_BY.items():
        if name in given and kind not in kinds:
            raise ValueError(
                f"kind={kind!r} does not take {name}. "
                f"Leave it out, or use kind={' or '.join(map(repr, kinds))}."
            )
    if kind == "metric" and "window" not in given and ("on" in given or "every" in given):
        raise ValueError(
            "on and every need window=: a count of periods, a duration such as '28D', or None "
            "for all periods so far. With window=1, each period is scored alone."
        )
    for name in ("over", "cluster"):
        if "window" in given and name in given:
            raise ValueError(
                f"window and {name} cannot be combined, as rolling has no {name}. Leave one out."
            )


def _parse_bins(bins: Any) -> int | np.ndarray:
    """Read a count of bins of equal weight, or their edges."""
    if not pd.api.types.is_list_like(bins):
        count = whole_number("bins", bins, 1)
        if count > _MOST_BINS:
            raise ValueError(f"bins must be at most {_MOST_BINS}, not {count}.")
        return count
    edges = np.asarray(list(bins))
    are_numbers = edges.ndim == 1 and edges.dtype.kind in "iuf"
    if not (are_numbers and 2 <= len(edges) <= _MOST_BINS + 1 and (edges[1:] > edges[:-1]).all()):
        raise ValueError(
            f"bins must be a count, or from 2 to {_MOST_BINS + 1} rising edges such as "
            f"[0, 0.5, 1], not {bins!r:.80}."
        )
    return edges.astype(float)
