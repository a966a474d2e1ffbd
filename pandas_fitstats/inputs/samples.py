"""The columns of numbers that a call names, in sets that are scored on the same rows."""

from collections.abc import Hashable

import pandas as pd

from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.columns import Numbers, real_numbers, refuse_fractions
from pandas_fitstats.loops.sample import Sample
from pandas_fitstats.request.call import Request
from pandas_fitstats.support.labels import is_label


def samples(frame: pd.DataFrame, request: Request) -> list[tuple[Sample, list[int]]]:
    """Give each set of columns that share their rows, with the positions of its pairs.

    The baseline, if any, is each sample's last prediction.
    """
    found: dict[Hashable, Numbers] = {}

    def column(label: Hashable, argument: str) -> Numbers:
        if label not in found:
            values, described = (
                lookup.column(frame, label, argument),
                f"{argument}: column {label!r}",
            )
            found[label] = real_numbers(values, described, request.missing == "raise")
        return found[label]

    together: dict[Hashable, list[int]] = {}
    for position, (actual, predicted) in enumerate(request.pairs):
        column(actual, "actual")
        column(predicted, "predicted")
        shared_by = position if request.missing == "pairwise" else actual
        together.setdefault(shared_by, []).append(position)
    baseline = [] if request.baseline is None else [column(request.baseline, "baseline")]
    others = {label: column(label, "scale").read for label in request.needs.columns}
    weights = _weights(frame, request)

    def sample(positions: list[int]) -> Sample:
        actual = found[request.pairs[positions[0]][0]]
        predictions = [found[request.pairs[i][1]] for i in positions] + baseline

        def verify() -> None:
            for numbers in (actual, *predictions):
                numbers.verify()

        reads = [numbers.read for numbers in predictions]
        return Sample(actual.read, reads, weights and weights.read, others, verify)

    return [(sample(positions), positions) for positions in together.values()]


def _weights(frame: pd.DataFrame, request: Request) -> Numbers | None:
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
