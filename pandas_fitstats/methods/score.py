"""``score``: the bare numbers of one metric."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Predictions
from pandas_fitstats.arguments.metrics import MetricLike, one_metric
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.methods.scores import Scores, plan_scores
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.support.checks import is_label


def score(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    metric: MetricLike,
    given: Mapping[str, Any],
) -> Any:
    plan = plan_scores(front, actual, predicted, one_metric(metric), given, option_sets.SCORE)
    names = None
    if front.has_models or front.is_list(actual) or front.is_list(predicted):
        names = names_of_pairs(plan.columns)
    return front.then(front.run(plan), partial(_bare, plan=plan, names=names))


def names_of_pairs(columns: Predictions) -> pd.Index:
    """Name the pairs by whichever of their two columns tells them apart."""
    actuals, predictions = zip(*columns.pairs, strict=True)
    for argument, names in (("predicted", predictions), ("actual", actuals)):
        if len(set(names)) == len(names):
            return pd.Index(list(names), name=argument, tupleize_cols=False)
    return pd.MultiIndex.from_tuples(columns.pairs, names=["actual", "predicted"])


def _bare(result: pd.DataFrame, plan: Scores, names: pd.Index | None) -> Any:
    metric = plan.metrics[0].name
    values = result["value"].to_numpy(copy=True).reshape(-1, len(plan.columns))
    if not plan.keys.by:
        return float(values[0, 0]) if names is None else pd.Series(values[0], names, name=metric)

    groups = _index(result.iloc[:: len(plan.columns)], plan)
    if names is None:
        return pd.Series(values[:, 0], groups, name=metric, copy=False)
    return pd.DataFrame(values, groups, names, copy=False)


def _index(groups: pd.DataFrame, plan: Scores) -> pd.Index:
    """Index by the keys under their own names, which no other column can take from them here."""
    levels = []
    for position, key in enumerate(plan.keys.by):
        values = groups.iloc[:, position]
        name = _name(key, values.name)
        levels.append(pd.Index(values.array, dtype=values.dtype, name=name, tupleize_cols=False))
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _name(key: object, in_result: Hashable) -> Hashable:
    if isinstance(key, KeyColumn | pd.Series | pd.Index):
        return key.name
    if isinstance(key, pd.Grouper):
        return in_result if key.key is None else key.key  # type: ignore[attr-defined]
    return key if is_label(key) else None
