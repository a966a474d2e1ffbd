"""The result of ``slices``: each group's findings, scored as any group is."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inference.contrast import loss_share, weight_share
from pandas_fitstats.methods.slices.features import feature_operand, key_conditions
from pandas_fitstats.methods.slices.findings import Slice, search_groups
from pandas_fitstats.methods.slices.verdicts import verdicts
from pandas_fitstats.methods.tidy import pair_columns
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.diagnosis import Search
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.reasons import CODE, DEFINED, REASONS
from pandas_fitstats.tally.layout import Layout, lay_out
from pandas_fitstats.tally.levels import levels
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.result import result_frame, tiled
from pandas_fitstats.tally.tally import Tally

_NOTHING_TO_SEARCH = [CODE[name] for name in ("no_rows", "zero_weight", "too_few_rows")]


class _FeatureReader(FrameReader):
    """Checks the search before the first pass, and keeps the frame for the later ones."""

    def __init__(self, search: Search, frame: pd.DataFrame, request: Request) -> None:
        search.check_size(len(request.pairs), len(frame) * len(request.pairs))
        self.frame, self.search = frame, search
        self.operands = [feature_operand(frame, label) for label in search.features]
        super().__init__(frame, request)


def plan_slices(search: Search) -> Plan:
    return Plan(_report, partial(_FeatureReader, search))


def _report(cells: Tally, request: Request, reader: FrameReader | None) -> pd.DataFrame:
    assert isinstance(reader, _FeatureReader)
    frame, search = reader.frame, reader.search
    level = levels(cells, replace(request, ci=None), reader)[0]
    layout, totals = lay_out([level], request), level.groups.moments
    searchable = np.stack([_searchable(total, layout, request) for total in totals], axis=1)
    search.check_size(int(searchable.sum()), 0)

    found, combinations = search_groups(reader, totals, searchable, reader.operands, search)
    scores = _scores(found, totals, request)
    if request.ci is not None:
        scores |= verdicts(found, combinations, frame, reader, request.ci)

    place_of = np.argsort(np.arange(len(level.groups))[layout.order])
    place, pair = place_of[[x.group for x in found]], np.array([x.pair for x in found], int)
    order = np.lexsort((scores.get("p_adjusted", pair), pair, place))
    keys = [(name, values.take(place[order])) for name, values in layout.key_columns(1)]
    queries = [found[i].conditions for i in order]
    for key, (_, values) in reversed(list(zip(reader.columns, keys, strict=False))):
        queries = [a + b for a, b in zip(key_conditions(frame, key, values), queries, strict=True)]
    labels = _labels(request, pair[order], [" and ".join(query) for query in queries])
    return result_frame(keys, labels | {name: values[order] for name, values in scores.items()})


def _searchable(total: Moments, layout: Layout, request: Request) -> np.ndarray:
    """Mark the groups with enough rows. A fault raises, since a list of slices would hide it."""
    for moments in filter(None, (total.baseline, total)):
        reason = request.metrics[0].evaluate(moments, request.counting)[1][layout.order]
        if (faulty := ~np.isin(reason, [DEFINED, *_NOTHING_TO_SEARCH])).any():
            at = int(faulty.argmax())
            name, advice = list(REASONS.items())[reason[at]]
            keys = ", ".join(f"{key}={values[at]}" for key, values in layout.key_columns(1))
            raise ValueError(
                f"slices cannot search by {request.metric_names[0]}, which is undefined"
                f"{keys and ' where ' + keys} ({name}). {advice}"
            )
    return request.metrics[0].evaluate(total, request.counting)[1] == DEFINED


def _labels(request: Request, pair: np.ndarray, queries: list[str]) -> dict[Hashable, Any]:
    labels = {name: own[pair] for name, own in pair_columns(request, 1, 1).items()}
    if request.baseline is not None:
        labels["baseline"] = tiled([request.baseline], len(pair), 1)
    labels["slice"] = pd.Series(queries, dtype=str)
    labels["metric"] = tiled(request.metric_names, len(pair), 1)
    return labels


def _scores(found: list[Slice], totals: list[Moments], request: Request) -> dict[Hashable, Any]:
    metric, counting, none = request.metrics[0], request.counting._replace(min_n=1), totals[0][:0]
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
