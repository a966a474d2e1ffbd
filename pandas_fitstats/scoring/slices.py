"""The result of ``slices``: each group's findings, scored as any group is."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pandas_fitstats.inputs.features import as_feature, feature_operand, key_conditions
from pandas_fitstats.inputs.queries import Operand
from pandas_fitstats.loops.accumulate import accumulate
from pandas_fitstats.loops.sample import Codes, Sample
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.diagnosis import Search
from pandas_fitstats.scoring.layout import Layout, lay_out
from pandas_fitstats.scoring.levels import levels
from pandas_fitstats.scoring.losses import column_of, losses_of
from pandas_fitstats.scoring.reading import FrameReader
from pandas_fitstats.scoring.result import result_frame, tiled
from pandas_fitstats.scoring.search import Searcher
from pandas_fitstats.scoring.slice_tests import Marks, Slice, verdicts
from pandas_fitstats.stats.contrast import loss_share, weight_share
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.pooling import Ranges
from pandas_fitstats.stats.reasons import CODE, DEFINED, REASONS
from pandas_fitstats.stats.rows import Block
from pandas_fitstats.support.threads import in_threads, scan

_NOTHING_TO_SEARCH = [CODE[name] for name in ("no_rows", "zero_weight", "too_few_rows")]
_THREADS_FROM = 50_000


def find_slices(frame: pd.DataFrame, request: Request, search: Search) -> pd.DataFrame:
    operands = [feature_operand(frame, label) for label in search.features]
    search.check_size(len(request.pairs), len(frame) * len(request.pairs))
    reader = FrameReader(frame, request)
    level = levels(reader.tally, replace(request, ci=None), reader)[0]
    layout, totals = lay_out([level], request), level.groups.moments
    searchable = np.stack([_searchable(m, layout, request) for m in totals], axis=1)
    search.check_size(int(searchable.sum()), 0)

    blocks, rows = _rows(reader, totals[0].rows)
    found: list[Slice] = []
    combinations = 0
    for group, pair in zip(*np.nonzero(searchable), strict=True):
        own = [block.take(rows[group]) for block in blocks[pair]]  # type: ignore[arg-type]
        columns = [x._replace(values=x.values.iloc[rows[group]]) for x in operands]
        searcher, usable = _searcher(own, columns, totals[pair][group : group + 1], request, search)
        combinations += searcher.combinations
        for rank, finding in enumerate(islice(searcher, search.top)):
            sides = _moments(own, finding.inside, request)
            marks = Marks(
                rows[group], *map(np.packbits, (usable, finding.open_rows, finding.inside))
            )
            found.append(
                Slice(
                    group, pair, rank, finding.conditions, sides, marks, finding.z, finding.rivals
                )
            )

    columns = _scores(found, totals, request)
    position = np.argsort(np.arange(len(level.groups))[layout.order])
    group, pair = (np.array([getattr(x, name) for x in found], int) for name in ("group", "pair"))
    order = np.lexsort((pair, position[group]))
    if request.ci is not None:
        columns |= verdicts(found, combinations, frame, reader, request.ci)
        order = np.lexsort((columns["p_adjusted"], pair, position[group]))
    keys = [(name, values.take(position[group[order]])) for name, values in layout.key_columns(1)]
    prefixes = key_conditions(
        frame, reader.columns[: len(keys)], [values for _, values in keys], len(order)
    )
    texts = [
        " and ".join([*own, *found[i].conditions]) for own, i in zip(prefixes, order, strict=True)
    ]

    labels: dict[Hashable, Any] = {}
    for name, names in zip(("actual", "predicted"), zip(*request.pairs, strict=True), strict=True):
        labels[name] = tiled(names, 1, 1).take(pair[order])
    if request.baseline is not None:
        labels["baseline"] = tiled([request.baseline], len(order), 1)
    labels["slice"] = pd.Series(texts, dtype=str).array
    labels["metric"] = tiled(request.metric_names, len(order), 1)
    return result_frame(keys, labels | {name: values[order] for name, values in columns.items()})


def _searchable(total: Moments, layout: Layout, request: Request) -> np.ndarray:
    """Mark the groups with enough rows. A fault raises, since a list of slices would hide it."""
    for moments in (total.baseline, total):
        if moments is None:
            continue
        reason = request.metrics[0].evaluate(moments, request.counting)[1]
        if (faulty := ~np.isin(reason, [DEFINED, *_NOTHING_TO_SEARCH])[layout.order]).any():
            at = int(faulty.argmax())
            name, advice = list(REASONS.items())[reason[layout.order][at]]
            keys = ", ".join(f"{key}={values[at]}" for key, values in layout.key_columns(1))
            raise ValueError(
                f"slices cannot search for {request.metric_names[0]}, which is undefined"
                f"{keys and ' where ' + keys} ({name}). {advice}"
            )
    return reason == DEFINED


def _rows(reader: FrameReader, sizes: np.ndarray) -> tuple[list[list[Block]], list[Any]]:
    """Give the columns of each prediction and its baseline, and the rows of each group."""
    pairs = reader.rows()
    blocks = [[x.block for x in (rows, rows.baseline) if x is not None] for rows in pairs]
    if not reader.request.by:
        return blocks, [slice(None)]
    runs = zip(*Ranges.end_to_end(sizes), strict=True)
    return blocks, [np.sort(pairs[0].order[first : first + length]) for first, length in runs]


def _searcher(
    blocks: list[Block], columns: list[Operand], total: Moments, request: Request, search: Search
) -> tuple[Searcher, np.ndarray]:
    block, metric, counting = blocks[0], request.metrics[0], request.counting
    usable = np.concatenate(scan(lambda rows: block.take(rows).pair(0).usable(), len(block.actual)))  # type: ignore[arg-type]
    copies = np.where(usable, block.weights, 0.0) if counting.frequency else usable  # type: ignore[arg-type]
    losses = losses_of(metric, metric.loss, blocks, total, copies)  # type: ignore[arg-type]

    def feature(column: Operand) -> Any:
        return as_feature(column, copies, search.bins, counting.min_n)

    features = (
        in_threads(feature, columns) if len(usable) > _THREADS_FROM else list(map(feature, columns))
    )
    return Searcher(features, losses, search.depth, counting.min_n), usable


def _moments(blocks: list[Block], inside: np.ndarray, request: Request) -> Moments:
    """Give the moments of the other rows, and then of those inside."""
    block = blocks[0]
    sample = Sample(
        lambda rows: (block.actual[rows], None if block.missing is None else block.missing[rows]),
        [column_of(x.predictions[0]) for x in blocks],
        None if block.weights is None else column_of(block.weights),
        {label: column_of(values) for label, values in block.columns.items()},
    )
    own, *baseline = accumulate(sample, Codes.of(inside.view(np.int8), 2), request.needs)[1]
    return replace(own, baseline=baseline[0]) if baseline else own


def _scores(found: list[Slice], totals: list[Moments], request: Request) -> dict[Hashable, Any]:
    metric, counting = request.metrics[0], request.counting._replace(min_n=1)
    sides = Moments.concat([totals[0][:0], *(x.sides for x in found)])
    whole = Moments.concat([totals[0][:0], *(totals[x.pair][x.group : x.group + 1] for x in found)])
    rest, own = sides[::2], sides[1::2]
    scored = {"value": own, "baseline_value": own.baseline, "rest_value": rest}
    return {
        **{name: metric.evaluate(m, counting)[0] for name, m in scored.items() if m is not None},
        "share": weight_share(own, whole),
        "loss_share": loss_share(metric, own, whole),
        "n": own.n,
    }
