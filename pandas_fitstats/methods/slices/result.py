"""The result of ``slices``: each group's findings, scored as any group is."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inference.contrast import loss_share, weight_share
from pandas_fitstats.methods.slices.features import feature_operand, key_conditions
from pandas_fitstats.methods.slices.findings import Slice, search_groups
from pandas_fitstats.methods.slices.options import Search, check_searchable
from pandas_fitstats.methods.slices.verdicts import verdicts
from pandas_fitstats.request import option_sets
from pandas_fitstats.request.metrics import MetricLike, parse_metric
from pandas_fitstats.request.options import refuse_units_without_ci
from pandas_fitstats.request.sources import ColumnsLike
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED, REASONS
from pandas_fitstats.tally.front import FrameFront, Front
from pandas_fitstats.tally.layout import Layout, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import PredictionPlan, counting_of
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import LabelColumn, build_result, pair_labels
from pandas_fitstats.tally.tally import Tally

_NOTHING_TO_SEARCH = [CODE[name] for name in ("no_rows", "zero_weight", "too_few_rows")]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Slices(PredictionPlan):
    search: Search

    def labels(self) -> dict[Hashable, str]:
        return super().labels() | dict.fromkeys(self.search.features, "features")

    def report(self, cells: Tally, reader: FrameReader | None) -> pd.DataFrame:
        assert reader is not None, "plan_slices takes only a frame in memory."
        return _report(cells, self, reader)


def plan_slices(
    front: Front[Any],
    actual: ColumnsLike,
    predicted: ColumnsLike,
    search: Search,
    metric: MetricLike,
    given: Mapping[str, Any],
) -> Slices:
    if not isinstance(front, FrameFront):
        raise TypeError(
            "slices reads the rows many times, so it needs them in memory, not in chunks or Dask. "
            "Load its columns or a sample of the rows, and call df.fit.slices."
        )
    options = front.options(given, option_sets.SLICES)
    refuse_units_without_ci(options)
    chosen = parse_metric(metric, options)
    check_searchable(chosen)
    columns = front.predictions(actual, predicted, options, [chosen])
    search.check_size(len(columns), len(front.frame) * len(columns))
    return Slices(
        columns=columns,
        keys=front.keys(options),
        counting=counting_of(options),
        ci=options["ci"],
        metrics=[chosen],
        search=search,
    )


def _report(cells: Tally, plan: Slices, reader: FrameReader) -> pd.DataFrame:
    frame, search = reader.frame, plan.search
    operands = [feature_operand(frame, label) for label in search.features]
    level = levels(cells, replace(plan, ci=None), reader)[0]
    layout, totals = lay_out([level], plan), level.groups.moments
    searchable = np.stack([_searchable(total, layout, plan) for total in totals], axis=1)
    search.check_size(int(searchable.sum()), 0)

    found, combinations = search_groups(reader, totals, searchable, operands, search)
    scores = _scores(found, totals, plan)
    if plan.ci is not None:
        scores |= verdicts(found, combinations, frame, plan, plan.ci)

    place_of = np.argsort(np.arange(len(level.groups))[layout.order])
    place, pair = place_of[[x.group for x in found]], np.array([x.pair for x in found], int)
    order = np.lexsort((scores.get("p_adjusted", pair), pair, place))
    keys = [(name, values.take(place[order])) for name, values in layout.key_columns()]
    queries = [found[i].conditions for i in order]
    for key, (_, values) in reversed(list(zip(reader.key_columns, keys, strict=False))):
        queries = [a + b for a, b in zip(key_conditions(frame, key, values), queries, strict=True)]
    labels = _labels(plan, pair[order], [" and ".join(query) for query in queries])
    return build_result(
        layout, labels | {name: x[order] for name, x in scores.items()}, place[order]
    )


def _searchable(total: Moments, layout: Layout, plan: Slices) -> np.ndarray:
    """Mark the groups with enough rows. A fault raises, since a list of slices would hide it."""
    for moments in filter(None, (total.baseline, total)):
        reason = plan.metrics[0].evaluate(moments, plan.counting)[1][layout.order]
        if (faulty := ~np.isin(reason, [DEFINED, *_NOTHING_TO_SEARCH])).any():
            at = int(faulty.argmax())
            name, advice = list(REASONS.items())[reason[at]]
            keys = ", ".join(f"{key}={values[at]}" for key, values in layout.key_columns())
            raise ValueError(
                f"slices cannot search by {plan.metrics[0].name}, which is undefined"
                f"{keys and ' where ' + keys} ({name}). {advice}"
            )
    return plan.metrics[0].evaluate(total, plan.counting)[1] == DEFINED


def _labels(plan: Slices, pair: np.ndarray, queries: list[str]) -> dict[Hashable, Any]:
    labels: dict[Hashable, Any] = {
        name: column.take(pair) for name, column in pair_labels(plan.columns).items()
    }
    if plan.columns.baseline is not None:
        labels["baseline"] = LabelColumn.of([plan.columns.baseline.name])
    labels["slice"] = pd.Series(queries, dtype=str)
    labels["metric"] = LabelColumn.of([plan.metrics[0].name])
    return labels


def _scores(found: list[Slice], totals: list[Moments], plan: Slices) -> dict[Hashable, Any]:
    metric, counting, none = plan.metrics[0], plan.counting._replace(min_n=1), totals[0][:0]
    sides = Moments.concat([none, *(x.sides for x in found)])
    whole = Moments.concat([none, *(totals[x.pair][x.group : x.group + 1] for x in found)])
    rest, own = sides[::2], sides[1::2]
    scored = {"value": own, "baseline_value": own.baseline, "rest_value": rest}
    return {
        **{name: metric.evaluate(m, counting)[0] for name, m in scored.items() if m is not None},
        "share": weight_share(own, whole),
        "loss_share": loss_share(metric, own, whole),
        "n": own.n,
    }
