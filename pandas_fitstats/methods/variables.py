"""What ``line``, ``ols`` and ``corr`` have in common: their columns, and their choice of errors."""

import pandas as pd

from pandas_fitstats.arguments.columns import Columns
from pandas_fitstats.arguments.options import Options
from pandas_fitstats.engine.sample import Column
from pandas_fitstats.inputs.numbers import real_numbers

ROBUST_NEEDS_CLUSTER = (
    "Errors under sampling weights or robust=True need cluster= here, since the rows are "
    "read only once. Name a column that puts the rows in blocks, such as a day, or set "
    "weight_kind if these are not sampling weights."
)


def needs_jackknife(options: Options) -> bool:
    """Say if the call's options rule the textbook's errors out."""
    sampling_weights = options["weights"] is not None and options["weight_kind"] == "sampling"
    related_rows = options["cluster"] is not None or bool(options["serial"])
    return options["robust"] or sampling_weights or related_rows


def variable(values: pd.Series, described: str, columns: Columns) -> Column:
    """Check that a column holds real numbers, all of which float64 can hold."""
    numbers = real_numbers(values, described, columns.missing == "raise")
    numbers.verify()
    return numbers.read
