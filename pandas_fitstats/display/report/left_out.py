"""The rows that a report's scores leave out, and the scores that are undefined, by reason."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from pandas_fitstats.arguments.columns import Prediction
from pandas_fitstats.display.labels import in_words, listed
from pandas_fitstats.display.notes import key_name, meaning
from pandas_fitstats.display.reading import Result
from pandas_fitstats.display.report.study import Study
from pandas_fitstats.display.tables.building import run_leniently
from pandas_fitstats.metrics.table import METRICS
from pandas_fitstats.pipeline.plan import PredictionPlan


class Undefined(NamedTuple):
    section: str
    what: str  # "score" or "interval"
    reason: str
    times: int


def dropped_rows(study: Study) -> dict[str, int]:
    """Count each of the best model's dropped rows under the first reason that applies."""
    total = int(study.overall.result.by_model("n_dropped")[0, study.best])
    dropped: dict[str, int] = {}
    for reason, plan, position in _ever_more_columns(study) if total else ():
        rows = int(run_leniently(study.front, plan)["n_dropped"].iloc[position])
        dropped[reason] = rows - sum(dropped.values())
        if rows == total:
            break
    keys = study.overall.plan.keys
    units = listed(map(key_name, keys.cluster or keys.over))
    dropped[f"{units} is missing"] = total - sum(dropped.values())
    return {reason: rows for reason, rows in dropped.items() if rows}


def _ever_more_columns(study: Study) -> Iterator[tuple[str, PredictionPlan, int]]:
    """Give plans that each read one thing more, and the row of the best model in their results."""
    whole = study.overall.plan
    keys = replace(whole.keys, over=[], cluster=[], serial=None)
    counting = replace(whole, keys=keys, ci=None, metrics=[METRICS["mse"]])
    full, best = whole.columns, whole.columns.only([study.best])
    (actual,), (prediction,) = best.actuals, best.predictions

    columns = replace(best, predictions=[Prediction(actual, {})], baseline=None, weights=None)
    yield "The actual is missing or infinite", replace(counting, columns=columns), 0
    if full.weights is not None:
        columns = replace(columns, weights=full.weights)
        yield "The weight is missing, zero or not usable", replace(counting, columns=columns), 0
    columns = replace(columns, predictions=[prediction._replace(extra={})])
    reason = f"The prediction of {study.best_name} is missing or infinite"
    yield reason, replace(counting, columns=columns), 0
    if full.baseline is not None:
        columns = replace(columns, baseline=full.baseline._replace(extra={}))
        yield "The baseline is missing", replace(counting, columns=columns), 0
    if len(full) > 1:
        bare = [other._replace(extra={}) for other in full.predictions]
        columns = replace(columns, actuals=full.actuals, predictions=bare)
        yield "Another model has no prediction", replace(counting, columns=columns), study.best
    if prediction.extra:
        reason = "A quantile, a scale or another column that a metric reads is missing"
        yield reason, replace(counting, metrics=whole.metrics), study.best * len(whole.metrics)


def undefined_scores(study: Study) -> list[Undefined]:
    results = {"Leaderboard": study.overall.result}
    if study.groups:
        results["Groups"] = study.groups.result.only(models=[0])
    if study.over_time:
        results["Over time"] = study.over_time.result.only(models=[0])
    return [entry for section, result in results.items() for entry in _by_reason(section, result)]


def _by_reason(section: str, result: Result) -> Iterator[Undefined]:
    reasons = {"score": result.grid("reason").ravel()}
    if result.has_intervals:
        reasons["interval"] = result.grid("ci_reason").ravel()[pd.isna(reasons["score"])]
    for what, of_each in reasons.items():
        for reason, times in pd.Series(of_each).value_counts().items():
            explained = f"{in_words(str(reason)).capitalize()}: {meaning(str(reason))}"
            yield Undefined(section, what, explained, times)
