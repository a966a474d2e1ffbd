"""The result of ``slices``: each group's findings, scored as any group is."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.methods.slices.criteria import Criterion
from pandas_fitstats.methods.slices.features import key_conditions
from pandas_fitstats.methods.slices.findings import Slice
from pandas_fitstats.request.columns import Predictions
from pandas_fitstats.stats.metric import Counting
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.shares import loss_share, weight_share
from pandas_fitstats.tally.layout import Layout
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import LabelColumn, build_result, pair_labels


def exact_scores(
    slices: list[Slice], groups_by_pair: list[Moments], criterion: Criterion, counting: Counting
) -> dict[str, np.ndarray]:
    def joined(parts: list[Moments]) -> Moments:
        return Moments.concat([groups_by_pair[0][:0], *parts])

    def values(moments: Moments) -> np.ndarray:
        return criterion.values(moments, counting)

    inside = joined([one.moments for one in slices])
    groups = joined([groups_by_pair[one.pair][one.group : one.group + 1] for one in slices])
    scores = {"value": values(inside)}
    if inside.baseline is not None:
        scores["baseline_value"] = values(inside.baseline)
    return scores | {
        "rest_value": values(joined([one.rest for one in slices])),
        "share": weight_share(inside, groups),
        "loss_share": loss_share(criterion.shared_out, inside, groups),
        "n": inside.n,
    }


def slices_result(
    slices: list[Slice],
    scores: dict[str, np.ndarray],
    layout: Layout,
    columns: Predictions,
    reader: FrameReader,
) -> pd.DataFrame:
    """List the slices by group and prediction, and within those by their p-value, if any."""
    place_of_group = np.argsort(np.arange(len(layout))[layout.order])
    places = place_of_group[[one.group for one in slices]]
    pairs = np.array([one.pair for one in slices], int)
    p_values = scores.get("p_adjusted", np.zeros(len(slices)))
    order = np.lexsort((p_values, pairs, places))
    places, pairs = places[order], pairs[order]

    labels: dict[Hashable, Any] = {
        name: column.take(pairs) for name, column in pair_labels(columns).items()
    }
    if columns.baseline is not None:
        labels["baseline"] = LabelColumn.of([columns.baseline.name])
    labels["slice"] = _queries([slices[at] for at in order], places, layout, reader)
    labels["metric"] = LabelColumn.of([reader.plan.metrics[0].name])
    ordered_scores = {name: values[order] for name, values in scores.items()}
    return build_result(layout, {**labels, **ordered_scores}, places)


def _queries(
    slices: list[Slice], places: np.ndarray, layout: Layout, reader: FrameReader
) -> pd.Series:
    """Put the conditions that select each slice's group before its own."""
    conditions: list[list[str]] = [[] for _ in slices]
    for key, (_, values) in zip(reader.key_columns, layout.key_columns(), strict=False):
        for of_slice, condition in zip(
            conditions, key_conditions(reader.frame, key, values.take(places)), strict=True
        ):
            of_slice.extend(condition)
    for of_slice, one in zip(conditions, slices, strict=True):
        of_slice.extend(one.finding.conditions)
    return pd.Series([" and ".join(of_slice) for of_slice in conditions], dtype=str)
