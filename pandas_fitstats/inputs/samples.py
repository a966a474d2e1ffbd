"""The columns of numbers that a call names, in sets that are scored on the same rows."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.columns import Numbers, real_numbers, refuse_fractions
from pandas_fitstats.loops.sample import Sample
from pandas_fitstats.request.call import Request
from pandas_fitstats.request.values import Named
from pandas_fitstats.support.labels import is_label

_SCALE = Named("scale", [], {})


def samples(frame: pd.DataFrame, request: Request) -> list[tuple[Sample, list[int]]]:
    """Give each set of columns that share their rows, with the positions of its pairs.

    The baseline, if any, is each sample's last prediction.
    """
    found: dict[tuple[str | None, Hashable], Numbers] = {}

    def column(name: Hashable, source: Named) -> Numbers:
        # Values may bear the name of a column, as df["y"].shift() does.
        key = source.argument if name in source.values else None, name
        if key not in found:
            values, described = named_values(frame, name, source)
            found[key] = real_numbers(values, described, request.missing == "raise")
        return found[key]

    sources = request.sources
    pairs = [(column(y, sources.actual), column(p, sources.predicted)) for y, p in request.pairs]
    together: dict[Hashable, list[int]] = {}
    for position, (actual, _) in enumerate(request.pairs):
        shared_by = position if request.missing == "pairwise" else actual
        together.setdefault(shared_by, []).append(position)
    baseline = []
    if request.baseline is not None:
        baseline = [column(request.baseline, _baseline_source(frame, request))]
    others = {label: column(label, _SCALE).read for label in request.needs.columns}
    weights = weights_of(frame, request)

    def sample(positions: list[int]) -> Sample:
        actual = pairs[positions[0]][0]
        predictions = [pairs[i][1] for i in positions] + baseline

        def verify() -> None:
            for numbers in (actual, *predictions):
                numbers.verify()

        reads = [numbers.read for numbers in predictions]
        further = [others] * len(reads) if others else []
        return Sample(actual.read, reads, weights and weights.read, further, verify)

    return [(sample(positions), positions) for positions in together.values()]


def named_values(frame: pd.DataFrame, name: Hashable, source: Named) -> tuple[pd.Series, str]:
    """Give a value for each row of the frame, and the words by which an error points to them."""
    values: Any = source.values.get(name, name)
    if name not in source.values or (is_label(values) and np.ndim(values) == 0):
        return lookup.column(
            frame, values, source.argument
        ), f"{source.argument}: column {values!r}"
    described = source.argument if name == source.argument else f"{source.argument}: {name!r}"
    if getattr(values, "shape", ())[1:] == (1,):  # as neural networks give their predictions
        values = values.iloc[:, 0] if isinstance(values, pd.DataFrame) else values[:, 0]
    if isinstance(values, pd.Series):
        _refuse_row_numbers(values.index, frame.index, described)
    return lookup.per_row(frame, values, described), described


def _refuse_row_numbers(own: pd.Index, rows: pd.Index, described: str) -> None:
    """``pd.Series(model.predict(test))`` shares labels with a test set only by coincidence."""
    if own is rows or len(own) != len(rows) or rows.dtype.kind not in "iu" or not len(rows):
        return
    if (rows.min() < 0 or rows.max() >= len(rows)) and own.equals(pd.RangeIndex(len(own))):
        raise ValueError(
            f"{described}: the Series is numbered from 0 to {len(own) - 1}, and the frame's rows "
            "have other labels. Pass its to_numpy() to match the rows by position."
        )


def _baseline_source(frame: pd.DataFrame, request: Request) -> Named:
    """Let a baseline name one of the predictions that were given as values."""
    name, (_, predicted, baseline) = request.baseline, request.sources
    if baseline.values or name not in predicted.values:
        return baseline
    if name not in frame.columns:
        return predicted
    column, given = (named_values(frame, name, source)[0] for source in (baseline, predicted))
    if len(predicted.names) > 1 and not column.array.equals(given.array):
        raise ValueError(
            f"baseline: {name!r} names both a column and other values in predicted. "
            f"Pass the values that you mean, such as baseline=df[{name!r}]."
        )
    return baseline


def weights_of(frame: pd.DataFrame, request: Request) -> Numbers | None:
    if request.weights is None:
        return None
    if is_label(request.weights):
        values = lookup.column(frame, request.weights, "weights")
        described = f"weights: column {request.weights!r}"
    else:
        values, described = lookup.per_row(frame, request.weights, "weights"), "weights"
    weights = real_numbers(values, described, request.missing == "raise")
    if request.counting.frequency and values.dtype.kind not in "biu":
        refuse_fractions(weights.read, len(frame), described)
    return weights
