"""Ranks and quantiles, which no merge can give: each level goes back to the rows for them."""

from dataclasses import replace

import numpy as np

from pandas_fitstats.loops.buckets import bucketed
from pandas_fitstats.loops.sample import Sample
from pandas_fitstats.stats.order import OrderStatistic
from pandas_fitstats.stats.rows import is_usable
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.tally.membership import group_of_codes
from pandas_fitstats.tally.old_ordered_rows import OrderedRows
from pandas_fitstats.tally.plan import Plan
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Level


def with_order_statistics(level: Level, plan: Plan, reader: FrameReader) -> Level:
    group_of = group_of_codes(level.groups, reader)
    found = list(level.groups.moments)
    for sample, positions in reader.samples:
        apart = sample.split(reader.grouping.codes.rows)
        for one, position in zip(apart, positions, strict=False):
            m = found[position]
            if plan.is_paired:
                one = one._replace(predictions=one.predictions + apart[-1].predictions, further=())
            own: dict[tuple[str, str], np.ndarray] = {}
            of_baseline = own.copy()
            for metric in plan.metrics:
                if metric.order is not None:
                    rows = _grouped(metric.order, one, position, group_of, len(m), reader)
                    models = rows.parts(
                        plan.ci if plan.leaves_units_out else None, plan.counting.frequency
                    )
                    for ordered, parts in zip((own, of_baseline), models, strict=False):
                        ordered |= {(metric.name, name): x for name, x in parts.items()}
            baseline = replace(m.baseline, ordered=of_baseline) if of_baseline else m.baseline
            found[position] = replace(m, ordered=own, baseline=baseline)
    return level._replace(groups=replace(level.groups, moments=found))


def _grouped(
    statistic: OrderStatistic,
    sample: Sample,
    position: int,
    group_of: np.ndarray,
    groups: int,
    reader: FrameReader,
) -> OrderedRows:
    models, cells = len(sample.predictions), reader.tally.moments[position]
    complete = all((m.n == m.rows).all() for m in (cells, cells.baseline)[:models])

    @quiet
    def read(rows: slice) -> tuple[list[np.ndarray], np.ndarray | None]:
        block = sample.read(rows)
        columns = [x for model in range(models) for x in statistic.columns(block.pair(model))]
        if block.weights is not None:
            columns.append(block.weights.astype(float, copy=False))
        if complete:
            return columns, None
        usable = is_usable(*block.floats()) & np.isfinite(block.predictions[-1])
        return columns, np.flatnonzero(usable)

    width = len(read(slice(0, 0))[0])
    buckets = bucketed(reader.grouping.codes, group_of, groups, read, width, complete)
    clusters = None
    if reader.plan.keys.inner:
        cells_in_place = buckets.cells.take(reader.cells)
        order = np.argsort(cells_in_place.first, kind="stable")
        clusters = reader.tally.keys[-1].codes[order].repeat(cells_in_place.length[order])
    return OrderedRows(statistic, buckets, models, sample.weights is not None, clusters)
