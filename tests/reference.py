"""Every metric straight from its definition, in exact fractions, and checks against that."""

import math
import sys
from fractions import Fraction

import numpy as np
import pandas as pd

N_PARAMS = 2


def sqrt(x):
    return Fraction(math.isqrt(x.numerator * x.denominator << 200), x.denominator << 100)


class Exact:
    """The sums of some usable rows, each a triple of actual, prediction and weight."""

    def __init__(self, rows):
        y, p, w = ([Fraction(row[i]) for row in rows] for i in range(3))

        def total(a, b=None):
            return sum(x * u * v for x, u, v in zip(w, a, b or [1] * len(w), strict=True))

        self.n, self.w = len(rows), sum(w)
        self.y, self.p = total(y) / self.w, total(p) / self.w
        dy, dp = [x - self.y for x in y], [x - self.p for x in p]
        e, about_y = [b - a for a, b in zip(y, p, strict=True)], [x - self.y for x in p]
        self.syy, self.spp, self.syp = total(dy, dy), total(dp, dp), total(dy, dp)
        self.sse, self.sae, self.explained = (
            total(e, e),
            total(map(abs, e)),
            total(about_y, about_y),
        )


def _relative(formula):
    return formula, formula


def _unitless(formula):
    return formula, lambda s: max(1, abs(formula(s)))


def _loss(formula):
    return formula, lambda s: max(1, s.sse / s.syy)


# name: the least rows, what must vary, the formula, and the scale of its error
FORMULAS = {
    "r2": (2, "y", *_unitless(lambda s: 1 - s.sse / s.syy)),
    "pearson": (2, "yp", *_unitless(lambda s: s.syp / sqrt(s.syy * s.spp))),
    "rmse": (1, "", *_relative(lambda s: sqrt(s.sse / s.w))),
    "mse": (1, "", *_relative(lambda s: s.sse / s.w)),
    "sse": (1, "", *_relative(lambda s: s.sse)),
    "mae": (1, "", *_relative(lambda s: s.sae / s.w)),
    "bias": (1, "", lambda s: s.p - s.y, lambda s: s.sae / s.w),
    "pearson_squared": (2, "yp", *_unitless(lambda s: s.syp**2 / s.syy / s.spp)),
    "explained_ratio": (2, "y", *_unitless(lambda s: s.explained / s.syy)),
    "slope": (2, "p", lambda s: s.syp / s.spp, lambda s: sqrt(s.syy / s.spp)),
    "intercept": (
        2,
        "p",
        lambda s: s.y - s.syp / s.spp * s.p,
        lambda s: abs(s.y) + abs(s.p) * sqrt(s.syy / s.spp) + sqrt(s.syy / s.w) / 100,
    ),
    "r2_adjusted": (3, "y", *_unitless(lambda s: 1 - s.sse / s.syy * (s.n - 1) / (s.n - N_PARAMS))),
    "residual_se": (3, "", *_relative(lambda s: sqrt(s.sse / s.w * s.n / (s.n - N_PARAMS)))),
    "bias_loss": (2, "y", *_loss(lambda s: s.w * (s.p - s.y) ** 2 / s.syy)),
    "slope_loss": (2, "yp", *_loss(lambda s: (1 - s.syp / s.spp) ** 2 * s.spp / s.syy)),
}
EVERYTHING = {"metrics": list(FORMULAS), "n_params": N_PARAMS}


def triples(rows, predicted="p"):
    w = rows["w"] if "w" in rows else np.ones(len(rows))
    columns = (
        pd.Series(x).to_numpy(float, na_value=np.nan) for x in (rows["y"], rows[predicted], w)
    )
    return list(zip(*(x.tolist() for x in columns), strict=True))


def usable(rows):
    return [row for row in rows if row[2] > 0 and all(map(math.isfinite, row))]


def row_reason(rows):
    complete = [row for row in rows if not any(map(math.isnan, row))]
    if any(w < 0 for *_, w in complete):
        return "negative_weight"
    if any(row[2] and math.inf in map(abs, row) for row in complete):
        return "infinite_value"
    return None if usable(rows) else "zero_weight" if complete else "no_rows"


def expected(metric, sums):
    """Give a reason, or else a value and the scale of its error."""
    least, varying, formula, scale = FORMULAS[metric]
    if sums.n < least:
        return "too_few_rows"
    if "y" in varying and not sums.syy:
        return "constant_actual"
    if "p" in varying and not sums.spp:
        return "constant_predicted"
    value = formula(sums)
    return "out_of_range" if abs(value) > sys.float_info.max else (value, scale(sums))


def assert_exact(result, rows, predicted="p", sums=None):
    """Check the result rows of one group against the rows of that group."""
    assert len(result)
    rows = triples(rows, predicted)
    kept, broken = usable(rows), row_reason(rows)
    sums = sums or (None if broken else Exact(kept))
    for got in result.itertuples():
        assert (got.n, got.n_dropped) == (len(kept), len(rows) - len(kept)), got
        want = broken or expected(got.metric, sums)
        if isinstance(want, str):
            assert (got.reason, math.isnan(got.value)) == (want, True), got
        else:
            assert pd.isna(got.reason), got
            error = abs(Fraction(got.value) - want[0])
            assert error <= want[1] / 10**12 + Fraction(math.ulp(0)), (got, float(want[0]))


def assert_groups_exact(result, frame, key="g", predicted="p"):
    assert result[key].unique().tolist() == sorted(frame[key].unique())
    for value, rows in frame.groupby(key):
        assert_exact(result[result[key] == value], rows, predicted)


def assert_same(result, other):
    """Two results of the same rows, which may differ only by rounding."""
    pd.testing.assert_frame_equal(result, other, rtol=1e-9, atol=1e-11)
