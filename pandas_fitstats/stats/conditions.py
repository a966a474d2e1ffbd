"""Where a metric is undefined: each condition is a reason, and the test of the moments for it."""

import numpy as np

from pandas_fitstats.stats.arithmetic import square
from pandas_fitstats.stats.formulas import ABS_ACTUAL, syy_within
from pandas_fitstats.stats.metric import Condition
from pandas_fitstats.stats.rows import INFINITE_VALUE
from pandas_fitstats.stats.wide import Real, in_range

_ZERO_MEAN = 1e-9  # of the root mean square


def _is_centred(mean: Real, squares: Real, weight: Real) -> Real:
    return abs(mean) <= _ZERO_MEAN * np.sqrt(square(mean) + abs(squares) / weight)


ONE_ROW: Condition = ("too_few_rows", lambda moments, counting: counting.size(moments) < 2)
NO_SPARE_ROWS: Condition = ("too_few_rows", lambda moments, counting: counting.spare(moments) <= 0)
FLAT_ACTUAL: Condition = ("constant_actual", lambda moments, _: moments.syy == 0)
FLAT_WITHIN: Condition = ("constant_actual", lambda moments, _: syy_within(moments) == 0)
FLAT_PREDICTED: Condition = ("constant_predicted", lambda moments, _: moments.spp == 0)
ONE_CONSTANT: Condition = (
    "constant_actual",
    lambda moments, _: (moments.syy == 0) & (moments.sse == 0),
)
ALL_ZERO: Condition = ("zero_actual", lambda moments, _: moments.terms[ABS_ACTUAL] == 0)
ZERO_MEAN: Condition = (
    "zero_mean",
    lambda moments, _: in_range(_is_centred, moments.actual_mean, moments.syy, moments.weight),
)
ZERO_PREDICTED_MEAN: Condition = (
    "zero_mean",
    lambda moments, _: in_range(_is_centred, moments.predicted_mean, moments.spp, moments.weight),
)

AS_R2 = (ONE_ROW, FLAT_ACTUAL)
AS_SLOPE = (ONE_ROW, FLAT_PREDICTED)
AS_PEARSON = (ONE_ROW, FLAT_ACTUAL, FLAT_PREDICTED)
BAD_BASELINE: tuple[Condition, ...] = (
    ("infinite_value", lambda moments, _: moments.baseline.faults & INFINITE_VALUE > 0),
    ("perfect_baseline", lambda moments, _: moments.baseline.sse == 0),
)
