"""Going back to the rows, for the groups whose moments cannot give enough digits.

A close fit hides its residuals in the rounding of the moments, and nearly collinear columns hide
their differences. So the residuals are worked out row by row and fitted again, on whitened x.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pandas_fitstats.loops.column_set import ColumnSet, numbering, rows_of_groups
from pandas_fitstats.loops.cross_products import cross_products
from pandas_fitstats.loops.sample import Codes
from pandas_fitstats.methods.ols.rows import Fitted, exact_sum, whitened_variables
from pandas_fitstats.methods.ols.scaling import Square, in_units, scale
from pandas_fitstats.methods.ols.solving import Fit, dot, matrix_products, reach_of, solve
from pandas_fitstats.stats.moments import Moments
from pandas_fitstats.stats.wide import quiet

MOST_INFLATION = 1e14  # beyond it, the moments cannot tell a column from a sum of the others
_MOST_PASSES = 4
# The rounding that is worth another pass, as a share of a variance and of a coefficient.
_OF_VARIANCES, _OF_COEFFICIENTS = 1e-10, 1e-8
# Shares of the size of the terms. Residuals below the first are none at all.
_NOTHING, _TWICE_THE_PRECISION = 1e-21, 1e-30


class RowsInMemory(NamedTuple):
    variables: ColumnSet
    codes: Codes
    group_of_codes: Callable[[], np.ndarray]  # the number of groups stands for none
    cluster_of_rows: Callable[[], np.ndarray] | None  # as a position among the units, if any

    def of_groups(self, wanted: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
        """List the rows of some groups, beside the position of each one's group among those."""
        return rows_of_groups(self.codes, numbering(wanted, groups + 1)[self.group_of_codes()])

    def crossed(self, variables: ColumnSet, codes: Codes) -> tuple[np.ndarray, Moments]:
        """Give the cross products of some of the rows, on the loop that all of them take."""
        return cross_products(variables, codes._replace(part_of=self.codes.rows))


def coefficient_blur(fit: Fit, freedom: np.ndarray) -> np.ndarray:
    """Give the largest rounding of a coefficient, over the larger of itself and its error."""
    error = np.sqrt(fit.unexplained / np.maximum(freedom, 1))
    # A term with no reach is absent, and one with no blur is exact. Both give NaN here.
    shares = fit.blur / np.maximum(abs(fit.coefficients) / fit.reach, error)
    return np.fmax.reduce(shares, axis=0, initial=0)


@quiet
def refine(fitted: Fitted, candidates: np.ndarray, freedom: np.ndarray, rows: RowsInMemory) -> None:
    """Improve the fits of those candidates that need it, in place."""
    fit = fitted.fit
    for _ in range(_MOST_PASSES):
        blurred = fit.unexplained_blur > _OF_VARIANCES * fit.unexplained
        blurred |= fit.reach_blur > _OF_VARIANCES
        blurred |= coefficient_blur(fit, freedom) > _OF_COEFFICIENTS
        solvable = (fit.inflation < MOST_INFLATION) & np.isfinite(fit.coefficients).all(axis=0)
        wanted = np.flatnonzero(candidates & blurred & solvable)
        if not len(wanted):
            return
        positions, group = rows.of_groups(wanted, len(candidates))
        rough = fitted.take(wanted)
        whitened = whitened_variables(rough, rows.variables.take(positions), group)
        _, moments = rows.crossed(whitened, Codes.of(group, len(wanted)))
        fit.put(wanted, _corrected(rough, Square.of(moments)))


def _corrected(rough: Fitted, of_residuals: Square) -> Fit:
    """Fit the residuals on z, and add that to the rough fit."""
    scaling, first, intercept = rough
    scaled = scale(of_residuals, intercept)
    second = solve(scaled, intercept)
    of_z, unit = scaled.scaling.exponent[:-1], np.ldexp(1.0, scaled.scaling.exponent[-1])

    on_z = np.ldexp(second.coefficients, scaled.scaling.coefficient_exponents())
    slopes = np.einsum("ijg,ig->jg", first.whitening, on_z[1:])
    correction = np.concatenate([[on_z[0] - dot(slopes, scaling.centre[:-1])], slopes])
    coefficients, remainders = exact_sum(first.coefficients, first.remainders + correction)
    whitening = matrix_products(in_units(second.whitening, of_z), first.whitening)
    reach = reach_of(whitening, scaling, intercept)

    sizes = abs(scaling.centre) + 1
    size = sizes[-1] + dot(abs(coefficients[1:]), sizes[:-1])
    noise = _TWICE_THE_PRECISION * size + np.finfo(float).eps * abs(on_z[0])  # of a residual
    unexplained = second.unexplained * unit**2
    unexplained_blur = second.unexplained_blur * unit**2 + noise * (noise + np.sqrt(unexplained))
    # z itself is rounded, and more so the more the whitening has to cancel.
    blur = second.blur * unit * np.sqrt(first.inflation) + noise

    is_exact = unexplained + unexplained_blur <= (_NOTHING * size) ** 2
    is_zero = is_exact & (abs(coefficients) <= blur * reach)
    return Fit(
        coefficients=np.where(is_zero, 0.0, coefficients),
        remainders=np.where(is_zero, 0.0, remainders),
        whitening=whitening,
        reach=reach,
        unexplained=np.where(is_exact, 0.0, unexplained),
        explained=first.explained + first.unexplained - unexplained,
        blur=np.where(is_exact, 0.0, blur),
        unexplained_blur=np.where(is_exact, 0.0, unexplained_blur),
        reach_blur=second.reach_blur,
        is_refined=np.ones(len(unit), bool),
    )
