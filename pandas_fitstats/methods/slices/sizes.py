"""The size of each row, and how much its error says where errors are judged against their size."""

import numpy as np

from pandas_fitstats.methods.slices.group_rows import GroupRows
from pandas_fitstats.stats.rows import Pair
from pandas_fitstats.stats.wide import quiet


def sizes_of(models: list[Pair]) -> np.ndarray:
    """Take the mean of the actual and the predictions, since the actual alone may be zero."""
    columns = [models[0].y, *(rows.p for rows in models)]
    return np.asarray(sum(abs(column) / len(columns) for column in columns))


@quiet
def precisions_of(group: GroupRows, sampled: np.ndarray) -> np.ndarray:
    """Give the inverse variance of each row's relative error, as a power of the row's size.

    Where errors are a fixed share of the size, every row tells as much. Where small rows are
    relatively noisier, as counts are, the large ones tell more, and also decide the metric.
    """
    sizes = sizes_of(group.pairs(slice(None)))
    sizes /= sizes.max(where=group.usable, initial=0)
    sample = group.pairs(sampled)
    power = _power(sizes[sampled], sample[0].abs_error / sizes_of(sample))
    precisions = np.where(group.usable, sizes**power, 0)
    return (precisions / np.average(precisions, weights=group.copies)).astype(np.float32)


def _power(sizes: np.ndarray, relative_errors: np.ndarray) -> float:
    """Compare the typical row with the typical unit of size. Variances fall twice as fast."""
    has_size = sizes > 0
    sizes, relative_errors = sizes[has_size], relative_errors[has_size]
    by_size, by_row = sizes / sizes.sum(), np.ones(len(sizes)) / len(sizes)
    growth_of_size = (by_size - by_row) @ np.log(sizes)
    growth_of_error = np.log((by_size @ relative_errors) / (by_row @ relative_errors))
    return float(np.clip(np.nan_to_num(-2 * growth_of_error / growth_of_size), 0, 1))
