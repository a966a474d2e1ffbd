"""The sums of some rows in exact fractions, and the functions that their formulas need."""

import math
from decimal import Context
from fractions import Fraction
from itertools import accumulate

_DIGITS = Context(prec=90)
EVEN_SPLIT = Fraction(1, 2**50)  # as docs/metrics.md states


def sqrt(x):
    return Fraction(math.isqrt(x.numerator * x.denominator << 200), x.denominator << 100)


def _decimal(x):
    return _DIGITS.divide(x.numerator, x.denominator)


def log(x):
    near_one = abs(x - 1) < Fraction(1, 10**30)
    return (x - 1) - (x - 1) ** 2 / 2 if near_one else Fraction(_DIGITS.ln(_decimal(x)))


def power(x, exponent):
    return Fraction(_DIGITS.power(_decimal(x), _decimal(exponent))) if x else x


def rounded(x):
    """Keep 200 bits, or a sum of many quotients would take long."""
    shift = Fraction(2) ** (200 - x.numerator.bit_length() + x.denominator.bit_length())
    return round(x * shift) / shift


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
        self.rows, self.see = list(zip(y, p, w, strict=True)), self.syy - 2 * self.syp + self.spp

    def mean(self, loss):
        return sum(w * rounded(Fraction(loss(y, p))) for y, p, w in self.rows) / self.w

    def any(self, condition):
        return any(condition(y, p) for y, p, _ in self.rows)

    def quantile(self, q):
        """Average the least error with q of the weight up to it and the least with more."""
        errors, passed, low = sorted((abs(p - y), w) for y, p, w in self.rows), 0, None
        for error, w in errors:
            passed += w
            low = error if low is None and passed >= (q - EVEN_SPLIT) * self.w else low
            if passed > (q + EVEN_SPLIT) * self.w:
                return (low + error) / 2

    def ranked(self):
        def ranks(values):
            weights = dict.fromkeys(sorted(values), 0)
            for value, (*_, w) in zip(values, self.rows, strict=True):
                weights[value] += w
            ends = dict(zip(weights, accumulate(weights.values()), strict=True))
            return [ends[value] - weights[value] / 2 for value in values]

        y, p, w = zip(*self.rows, strict=True)
        return Exact(list(zip(ranks(y), ranks(p), w, strict=True)))

    def weight_range(self):
        return self.w / min(w for *_, w in self.rows)

    def noise(self, column="y"):
        """Give a column's standard deviation over its mean."""
        mean, squares = (self.y, self.syy) if column == "y" else (self.p, self.spp)
        return sqrt(squares / self.w) / abs(mean) if mean else math.inf
