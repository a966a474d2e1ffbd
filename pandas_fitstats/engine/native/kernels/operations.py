"""The arithmetic of a program: one vector operation on whole columns of a batch.

The logarithm and the exponential are written out, since the C library's take one number at a time.
Both are within two units in the last place.
"""

import math

import numpy as np

from pandas_fitstats.engine.native.kernels import constants as code
from pandas_fitstats.engine.native.kernels.batch import fetch_quarter
from pandas_fitstats.engine.native.kernels.compiling import Floats, Integers, kernel
from pandas_fitstats.engine.native.kernels.constants import BATCH, OPERANDS
from pandas_fitstats.engine.native.kernels.intrinsics import (
    ahead,
    polynomial,
    reinterpret,
    square_root,
)

_FRACTION_BITS, _BIAS = 52, 1023  # of float64
_SMALLEST_NORMAL = 2.0**-1022
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's lowest bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_LN2 = math.log(2)
_LN2_HIGH = 0.6931471803691238  # short enough for its product with an exponent to be exact
_LN2_LOW = 1.9082149292705877e-10
_ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))


@kernel
def log_of_sum(out: Floats, a: Floats, b: Floats) -> int:
    """Give log(a + b), where b is 0 for log and 1 for log1p."""
    for i in range(BATCH):
        x = a[i] + b[i]
        rounded_off = a[i] - (x - b[i])
        is_subnormal = x < _SMALLEST_NORMAL
        bits = reinterpret(x * 2.0**54 if is_subnormal else x, np.int64)

        # x is 2**exponent * (1 + fraction), and 1 + fraction is between √½ and √2.
        exponent = (bits - _SQRT_HALF_BITS) >> _FRACTION_BITS
        fraction = reinterpret(bits - (exponent << _FRACTION_BITS), np.float64) - 1.0
        shrink = reinterpret((_BIAS - exponent) << _FRACTION_BITS, np.float64)
        fraction += rounded_off * shrink if exponent < _BIAS else 0.0

        # log(1 + fraction) is 2 atanh(s), whose first term, 2s, is fraction - s * fraction.
        s = fraction / (2.0 + fraction)
        logarithm = fraction - s * (fraction - s * s * polynomial(s * s, _ATANH_SERIES))
        twos = reinterpret(_ROUNDER_BITS + exponent - 54 * is_subnormal, np.float64) - _ROUNDER
        logarithm = twos * _LN2_HIGH + (logarithm + twos * _LN2_LOW)

        logarithm = logarithm if x < np.inf else x
        logarithm = logarithm if x != 0 else -np.inf
        out[i] = np.nan if x < 0 else logarithm
    return 0


@kernel
def exp_less(out: Floats, a: Floats, b: Floats) -> int:
    """Give exp(a) − b, where b is 0 for exp and 1 for expm1."""
    for i in range(BATCH):
        x = -750.0 if a[i] < -750.0 else a[i]  # beyond these, the result is 0 or infinite
        x = 710.0 if x > 710.0 else x

        # x is twos * log(2) + rest.
        rounded = x * (1 / _LN2) + _ROUNDER
        twos = rounded - _ROUNDER
        rest = (x - twos * _LN2_HIGH) - twos * _LN2_LOW
        growth = rest + rest * rest * polynomial(rest, _EXP_SERIES)  # expm1(rest)

        # 2**twos may lie outside float64 where the result does not, so it comes in two factors.
        exponent = reinterpret(rounded, np.int64) - _ROUNDER_BITS
        half = exponent >> 1
        first = reinterpret((_BIAS + exponent - half) << _FRACTION_BITS, np.float64)
        second = reinterpret((_BIAS + half) << _FRACTION_BITS, np.float64)
        inverse = reinterpret((_BIAS - half) << _FRACTION_BITS, np.float64)
        out[i] = (first * growth + (first - b[i] * inverse)) * second
    return 0


@kernel
def calculate(
    first: int, stop: int, operations: Integers, operands: Integers, batch: Floats,
    upcoming: Integers, to_fetch: int,
) -> int:  # fmt: skip
    """Run the steps from the first up to one that needs the records, and give that one's number.

    Each does what NumPy's function of its name does, also with NaN. Four steps between them fetch a
    later batch from one of the ``upcoming`` addresses, as long as there are some ``to_fetch``.
    """
    for step in range(first, stop):
        if step >> 2 < to_fetch:
            fetch_quarter(upcoming[step >> 2], step & 3)
        operation, named = operations[step], ahead(operands, step * OPERANDS)
        out, a = ahead(batch, named[0] * BATCH), ahead(batch, named[1] * BATCH)
        b, c = ahead(batch, named[2] * BATCH), ahead(batch, named[3] * BATCH)
        if operation == code.ADD:
            for i in range(BATCH):
                out[i] = a[i] + b[i]
        elif operation == code.SUBTRACT:
            for i in range(BATCH):
                out[i] = a[i] - b[i]
        elif operation == code.MULTIPLY:
            for i in range(BATCH):
                out[i] = a[i] * b[i]
        elif operation == code.DIVIDE:
            for i in range(BATCH):
                out[i] = a[i] / b[i]
        elif operation == code.ABSOLUTE:
            for i in range(BATCH):
                out[i] = abs(a[i])
        elif operation == code.SQRT:
            for i in range(BATCH):
                out[i] = square_root(a[i])
        elif operation == code.MINIMUM:
            for i in range(BATCH):
                x, y = a[i], b[i]
                out[i] = x if (x < y) | (x != x) else y
        elif operation == code.MAXIMUM:
            for i in range(BATCH):
                x, y = a[i], b[i]
                out[i] = x if (x > y) | (x != x) else y
        elif operation == code.LESS:
            for i in range(BATCH):
                out[i] = a[i] < b[i]
        elif operation == code.LESS_EQUAL:
            for i in range(BATCH):
                out[i] = a[i] <= b[i]
        elif operation == code.EQUAL:
            for i in range(BATCH):
                out[i] = a[i] == b[i]
        elif operation == code.WHERE:
            for i in range(BATCH):
                x, y = b[i], c[i]
                out[i] = x if a[i] != 0 else y
        elif operation == code.LOG_OF_SUM:
            log_of_sum(out, a, b)
        elif operation == code.EXP_LESS:
            exp_less(out, a, b)
        else:
            return step
    return stop
