"""The jackknife over rows in one compiled pass, which needs them in no order.

The merge that takes a row out of its group, and the metric's formula, are traced as terms are.
So the results are those of ``inference.units``, which serves wherever this pass cannot.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from pandas_fitstats.engine.accumulate import slice_count
from pandas_fitstats.engine.native import checked
from pandas_fitstats.engine.native.kernels import constants as code
from pandas_fitstats.engine.native.program import BatchLayout, Trace, Traced, UntraceableError
from pandas_fitstats.engine.sample import Codes, Sample
from pandas_fitstats.inference.units import DOMINANT, POSITIVE_SUMS, Changes, scored
from pandas_fitstats.metrics.metric import Counting, Formula
from pandas_fitstats.moments.rows import Block, Pair, is_usable
from pandas_fitstats.moments.state import Moments, merge
from pandas_fitstats.moments.wide import Real
from pandas_fitstats.support.threads import blocks, in_threads, machine_threads, shares

_BLOCK = 1 << 19
_MODERATE = 120  # a binary exponent, within which no fourth power of a change leaves float64


class _GroupTrace(Trace):
    """An array of one value for each group becomes a column where it meets one of the rows."""

    def __init__(self) -> None:
        super().__init__()
        self.of_groups: dict[int, np.ndarray] = {}

    def number_of(self, operand: Any) -> int:
        if not isinstance(operand, np.ndarray):
            return super().number_of(operand)
        for number, values in self.of_groups.items():  # the time goes into fetching them
            if np.array_equal(values, operand):
                return number
        self.of_groups[self.count] = operand
        return self._next()


class _TracedRows:
    def __init__(self, rest: Moments) -> None:
        self._rest = rest

    def of_groups(self, values: np.ndarray) -> Real:
        return values

    def replicates(self, formula: Formula, counting: Counting, of_baseline: bool) -> Real:
        return formula(scored(self._rest, of_baseline), counting)


def power_sums(
    kernels: checked.Kernels,
    sample: Sample,
    codes: Codes,
    group_of_codes: np.ndarray,
    changes: Changes,
    groups: Moments,
) -> np.ndarray | None:
    """Give powers 1 to 4 × statistics × groups, or None if the pass cannot be compiled.

    The sample holds a prediction and then any baseline. A sum is NaN where it would be inexact.
    """
    if groups.syy_within is not None or not _is_moderate(groups):
        return None
    try:
        trace, results = _traced(sample, changes, groups)
    except UntraceableError:
        return None
    program = _Program(trace, results)
    of_codes = np.zeros((codes.size + 1, 4 * len(results) + len(program.of_groups)))
    for position, values in enumerate(program.of_groups, 4 * len(results)):
        of_codes[:-1, position] = np.append(values, 0)[group_of_codes]

    def add_up(rows: slice) -> np.ndarray:
        records = checked.aligned_zeros(*of_codes.shape)
        records[:] = of_codes
        batch = checked.aligned_zeros(len(program.initial), code.BATCH)
        batch[:] = program.initial[:, None]
        for part in blocks(rows.stop, _BLOCK, rows.start):
            columns, length = _columns_of(sample.read(part)), part.stop - part.start
            sources = [codes.read(part), *(columns[position] for position in program.read)]
            if not kernels.run(
                "add_powers",
                length,
                checked.columns(sources, length),
                checked.writes(np.zeros(len(sources), np.int64), len(sources)),
                checked.writes(batch, batch.size),
                *program.arguments,
                checked.writes(records, (codes.size + 1) * of_codes.shape[1]),
                codes.size,
                len(program.of_groups),
            ):
                raise checked.stray_code(codes.size)
        return records[:-1, : 4 * len(results)]

    slices = slice_count(codes, machine_threads())
    by_code = np.sum(in_threads(add_up, shares(codes.rows, slices)), axis=0)
    sums = np.array([np.bincount(group_of_codes, one, len(groups) + 1)[:-1] for one in by_code.T])
    return sums.reshape(len(results), 4, len(groups)).swapaxes(0, 1)


def _is_moderate(groups: Moments) -> bool:
    return len(groups) > 0 and all(
        isinstance(sums, np.ndarray) and abs(np.frexp(sums)[1]).max() < _MODERATE
        for sums in groups.arrays()
    )


def _columns_of(block: Block) -> list[np.ndarray]:
    actual = (
        block.actual if block.missing is None else np.where(block.missing, np.nan, block.actual)
    )
    weights = [] if block.weights is None else [block.weights]
    return [actual, *weights, *block.predictions, *block.extra_columns()]


def _traced(sample: Sample, changes: Changes, groups: Moments) -> tuple[_GroupTrace, list[int]]:
    trace = _GroupTrace()

    def column() -> Traced:  # in the order of _columns_of
        return trace.column(len(trace.columns))

    y, w = column(), column() if sample.weights else 1.0
    predictions = [column() for _ in sample.predictions]
    extra = [{label: column() for label in columns} for columns in sample.extra]
    pairs = [Pair(y, p, extra[model] if extra else {}) for model, p in enumerate(predictions)]
    rest = _without(groups, pairs[0], w)
    if groups.baseline is not None:
        rest.baseline = _without(groups.baseline, pairs[-1], w)
    results = changes(_TracedRows(rest))

    if (groups.n != groups.rows).any():
        usable = is_usable(y, predictions[0], w)
        for values in [*predictions[1:], *(one for columns in extra for one in columns.values())]:
            usable = usable & (values == values)
        results = [np.where(usable, change, 0.0) for change in results]
    if not all(isinstance(change, Traced) for change in results):
        raise UntraceableError
    return trace, [change.number for change in results]


def _without(groups: Moments, row: Pair, w: Real) -> Moments:
    """Take a row out, and give NaN for a sum of which too little is left."""
    unit = Moments(1, 1, 0, w, None if groups.weight_squares is None else w * w)
    unit.actual_anchor, unit.predicted_anchor = row.y, row.p
    unit.actual_offset = unit.predicted_offset = unit.syy = unit.spp = unit.syp = unit.see = 0.0
    unit.error_anchor, unit.error_offset = row.exact_error()
    for term in groups.terms:
        values = term.of_rows(row)
        unit.terms[term] = values * w if term.adds and isinstance(w, Traced) else values
    rest = merge(replace(groups, baseline=None), -unit)

    def if_exact(left: Real, whole: Real) -> Real:
        return None if whole is None else np.where(left * (1 / DOMINANT) >= whole, left, np.nan)

    for name in POSITIVE_SUMS:
        setattr(rest, name, if_exact(getattr(rest, name), getattr(groups, name)))
    for term in groups.terms:
        if not term.signed:
            rest.terms[term] = if_exact(rest.terms[term], groups.terms[term])
    return rest


class _Program:
    """The steps that the results depend on, with a column of the batch for each value."""

    def __init__(self, trace: _GroupTrace, results: list[int]) -> None:
        needed = set(results)
        for step, result in reversed(trace.steps.items()):
            if result in needed:
                needed.update(step.operands)
        read, of_groups = (
            [v for v in kind if v in needed] for kind in (trace.columns, trace.of_groups)
        )
        of_groups += of_groups[:1] * (-len(of_groups) % 4)  # the kernel reads four at a time
        steps = {step: result for step, result in trace.steps.items() if result in needed}
        constants = {constant: v for constant, v in trace.constants.items() if v in needed}
        layout = BatchLayout.of(steps, [*read, *of_groups], constants, set(results))
        self.read = [trace.columns[value] for value in read]
        self.of_groups = [trace.of_groups[value] for value in of_groups]
        self.initial = layout.initial
        self.arguments: tuple[Any, ...] = (
            len(read),
            len(steps),
            layout.operations,
            layout.operands,
        )
        self.arguments += (len(results), layout.columns(results))
