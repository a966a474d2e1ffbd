"""The further columns that a call's metrics read of each prediction."""

from collections.abc import Hashable, Sequence

from pandas_fitstats.request.columns import Prediction
from pandas_fitstats.request.sources import Source


def with_further(column: Source, wanted: Sequence[Hashable]) -> Prediction:
    """Find a prediction's column for each name that a term reads."""
    return Prediction(column, {label: Source.of_label("scale", label) for label in wanted})
