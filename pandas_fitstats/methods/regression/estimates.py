"""The numbers of each group's regression and their errors, each with why it may be undefined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.cross_products import batch_size
from pandas_fitstats.engine.sample import ColumnSet, largest_size
from pandas_fitstats.inference.estimate import Estimate, StandardError
from pandas_fitstats.inference.jackknife import Influences, jackknife
from pandas_fitstats.inference.units import Units
from pandas_fitstats.methods.regression.design import Terms, effects_absorbed
from pandas_fitstats.methods.regression.solving import (
    MOST_INFLATION,
    CrossProducts,
    Fit,
    RowsOf,
    dot,
    eliminate,
    in_units,
    matrix_products,
    refine,
    rows_per_block,
    solve,
    times_matrix_of_group,
    whitened_products,
)
from pandas_fitstats.metrics.metric import ACCURACY, Counting
from pandas_fitstats.metrics.reasons import CODE, DEFINED
from pandas_fitstats.moments.rows import is_usable
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import Real, in_range, narrow

_SIX_DIGITS = 1e-6
_SINGULAR = 1e-8  # an eigenvalue of I − H, below which a change has under six digits
_DEPENDENT = 100  # times that: the share of a statistic's loadings in a lost direction
_DOMINANT = 0.99  # the trace of H. Below it, I − H is far from singular.


class UnitsOfFit(NamedTuple):
    units: Units  # if they are clusters, ``take`` gives their cross products
    rows: ColumnSet | None = None  # if they are rows, x and y
    rows_of_clusters: RowsOf | None = None  # in memory


class Reasoned(NamedTuple):
    """Values that are NaN exactly where they have a reason."""

    value: np.ndarray
    reason: np.ndarray

    @classmethod
    def of(cls, value: np.ndarray, reason: np.ndarray) -> Reasoned:
        reason = _unless(reason, ~np.isfinite(value), "out_of_range")
        return cls(np.where(reason == DEFINED, value, np.nan), reason)

    def term(self, position: int | np.ndarray) -> Reasoned:
        return Reasoned(self.value[position], self.reason[position])


def _unless(reason: np.ndarray, holds: np.ndarray, name: str) -> np.ndarray:
    """Give a further reason to those that have none yet."""
    if not np.count_nonzero(holds):
        return reason
    return np.where((reason == DEFINED) & holds, np.int8(CODE[name]), reason)


def first_reason_of(reasons: Sequence[np.ndarray]) -> np.ndarray:
    first, *others = reasons
    for reason in others:
        first = np.where(first == DEFINED, reason, first)
    return first


class Regression:
    """Fits each group. What depends on the term has the terms as its first axis.

    Undefined groups are worked out like the others, so callers silence NumPy's warnings.
    """

    def __init__(
        self,
        moments: Moments,
        terms: Terms,
        counting: Counting,
        weight_kind: str | None,
        rows_of: RowsOf | None,
    ) -> None:
        sums = CrossProducts.of(moments)
        self.moments, self.counts, self.terms = moments, sums.counts, terms
        self._weight_kind = weight_kind
        constant = terms.constant(sums)
        self.left_out = terms.left_out(constant, sums)
        is_fitted = self.left_out == DEFINED
        self.fit = fit = solve(sums, terms.intercept, ~is_fitted)

        # R² is measured about the subjects' means, or else about the one mean.
        absorbed = effects_absorbed(moments)
        parameters = absorbed + (is_fitted.sum(axis=0) + terms.intercept)
        self._beyond_the_means = parameters - np.maximum(absorbed, 1)
        self._size = narrow(counting.size(self.counts))
        self._df = df = self._size - parameters

        reason = _unless(counting.reasons(self.counts), df < 0, "too_few_rows")
        reason = _unless(reason, (is_fitted & constant).any(axis=0), "constant_x")
        reason = _unless(reason, self.counts.n < parameters, "collinear")  # copies of a few rows
        if rows_of is not None:
            refine(fit, reason == DEFINED, df, rows_of, are_rounded=terms.within)
        interpolates = self.counts.n == parameters
        fit.mse[interpolates] = fit.mse_rounding[interpolates] = 0

        # Each reason is that of the one before, or else one of its own.
        collinear, too_close = _lacking_digits(fit, df)
        self.reason = _unless(reason, collinear, "collinear")
        self._of_residuals = _unless(self.reason, df < 1, "too_few_rows")
        self._of_fit_errors = _unless(self._of_residuals, too_close, "near_perfect_fit")
        of_intercept = np.full((1, len(df)), DEFINED, np.int8)
        of_columns = np.concatenate([of_intercept, self.left_out])
        self._of_terms = first_reason_of([self.reason, of_columns])
        self._of_errors = first_reason_of([self._of_terms, self._of_fit_errors])

        errors = fit.unscaled_se * (np.sqrt(fit.mse) / np.sqrt(df))
        self.standard_error = StandardError(errors, df)  # in the scaled units
        self.units: UnitsOfFit | None = None

    def use_jackknife(self, units: UnitsOfFit) -> None:
        """Replace the standard errors by those that assume no equal variance."""
        self.units = units
        errors = self.jackknife(units, self.fit.loadings())
        self.standard_error = errors._replace(error=np.where(self.fit.mse == 0, 0.0, errors.error))
        reason = _unless(self._of_errors, np.asarray(errors.too_few), "too_few_units")
        self._of_errors = _unless(reason, ~np.isfinite(self.standard_error.error), "unstable")

    def jackknife(self, units: UnitsOfFit, loadings: np.ndarray) -> StandardError:
        """Give the errors of some statistics, each a sum of the fit's height and slopes on z."""
        of_loadings = _Jackknife(self.fit, self.counts, loadings, self._weight_kind)
        return of_loadings.errors(units, wanted=self._of_fit_errors == DEFINED)

    def coefficients(self) -> Reasoned:
        return self._in_units_of_data(self.fit.coefficients, self._of_terms)

    def errors(self) -> Reasoned:
        return self._in_units_of_data(self.standard_error.error, self._of_errors)

    def tested(self, level: float) -> tuple[Reasoned, Reasoned, Reasoned]:
        """Give the low and the high bound, and the p-value of a coefficient of 0."""
        reason = first_reason_of([self.coefficients().reason, self.errors().reason])
        tested = Estimate(self.fit.coefficients, reason, self.standard_error).tested(level)
        reason = tested["ci_reason"]
        return (
            self._in_units_of_data(tested["ci_low"], reason),
            self._in_units_of_data(tested["ci_high"], reason),
            Reasoned.of(tested["p_value"], _unless(reason, self.fit.y_variance == 0, "constant_y")),
        )

    def goodness(self) -> dict[str, Reasoned]:
        """Give ``r2``, ``r2_adjusted`` and ``residual_se``."""
        fit, variance = self.fit, self.fit.y_variance
        # Near 1 the residuals give more digits, and near 0 what the fit explains does.
        left = fit.mse / variance
        r2 = np.where(left < 0.5, 1 - left, fit.explained / variance)
        if self.terms.intercept or self.terms.within:
            r2 = np.maximum(r2, 0)
        r2_adjusted = r2 - left * self._beyond_the_means / self._df
        is_hidden = fit.mse_rounding > _SIX_DIGITS * np.maximum(variance, fit.mse)

        def of_r2(reason: np.ndarray) -> np.ndarray:
            reason = _unless(reason, variance == 0, "constant_y")
            return _unless(reason, is_hidden, "near_perfect_fit")

        # Under precision weights it is the standard deviation of a row whose weight is 1.
        total = self.counts.weight if self._weight_kind == "precision" else self._size
        scaled_se = in_range(_root_mean_square, fit.mse, total, self._df)
        residual_se = in_units(scaled_se, -fit.exponent[-1])
        return {
            "r2": Reasoned.of(r2, of_r2(self.reason)),
            "r2_adjusted": Reasoned.of(r2_adjusted, of_r2(self._of_residuals)),
            "residual_se": Reasoned.of(residual_se, self._of_fit_errors),
        }

    def _in_units_of_data(self, of_terms: np.ndarray, reason: np.ndarray) -> Reasoned:
        return Reasoned.of(self.fit.in_units_of_data(of_terms), reason)


def _lacking_digits(fit: Fit, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mark the fits that lack six digits for their columns of x, and for their small residuals."""
    rough = fit.coefficient_rounding(df) > _SIX_DIGITS
    told_apart = (fit.se_rounding < _SIX_DIGITS) & (fit.inflation() < MOST_INFLATION)
    # A coefficient near 0 can also lack its digits only because its error is next to nothing.
    collinear = ~told_apart | (rough & (fit.fitted_rounding > ACCURACY))
    return collinear, rough | (fit.mse_rounding > _SIX_DIGITS * fit.mse)


def _root_mean_square(mse: Real, total: Real, df: Real) -> Real:
    return np.sqrt(mse * total / df)


@dataclass(eq=False, repr=False)
class _Jackknife:
    """How some statistics change without each row (HC3) or cluster (CV3).

    No unit is fitted again. With H for a unit's part of the products of 1 and z, and g for its part
    of their products with the residuals, the fit changes by −(I − H)⁻¹g. Where I − H is singular,
    the unit alone determines some direction, and the statistics that depend on it are unstable.
    """

    fit: Fit
    counts: Moments
    loadings: np.ndarray  # statistics × (the fit's height, its slopes on z) × groups
    weight_kind: str | None

    def errors(self, of_fit: UnitsOfFit, wanted: np.ndarray) -> StandardError:
        """Give fields of statistics × groups. A group that is not wanted is given no units."""
        units = of_fit.units.of_groups(np.where(wanted, np.arange(len(wanted)), -1))
        columns = len(self.fit.exponent)
        batch = batch_size(columns + 1) if of_fit.rows is None else rows_per_block(columns)

        def influences_at(position: np.ndarray, group: np.ndarray) -> Influences:
            if of_fit.rows is not None:
                return self._of_rows(of_fit.rows.take(units.order[position]), group)
            return self._of_clusters(of_fit, position, group)

        errors = jackknife(units.ranges, influences_at, units.design, batch)
        return StandardError(*map(np.array, zip(*errors, strict=True))).without_skew()

    def _of_rows(self, variables: ColumnSet, group: np.ndarray) -> Influences:
        columns, weights = variables.read(slice(None))
        w = np.ones(len(group)) if weights is None else weights
        largest = largest_size(columns)
        usable = is_usable(largest, largest, w)
        copies = np.ones(len(group))
        if self.weight_kind == "frequency":  # each copy of a row is a unit
            copies, w = w, copies
        part = narrow(in_range(np.divide, w, self.counts.weight[group]))

        constant = np.full((1, len(group)), float(self.fit.intercept))
        z = np.concatenate([constant, self.fit.whitened(columns, group)])
        length = dot(z, z)
        kept = 1 - part * length  # one less the leverage: the eigenvalue of I − H that is not 1
        along_z = times_matrix_of_group(self.loadings, z, group)
        change = along_z * (-part * self.fit.residuals(columns, group) / kept)
        tolerance = self._tolerance(group)
        if len(alone := np.flatnonzero(usable & (kept < tolerance))):
            cosines = along_z[:, alone] / np.sqrt(length[alone]) / self._lengths(group[alone])
            change[:, alone] = np.where(abs(cosines) > _DEPENDENT * tolerance[alone], np.nan, 0)

        share = 1 / self.counts.n[group] if self.weight_kind == "precision" else part
        return _of_used(Influences(change, share, copies), usable)

    def _of_clusters(
        self, of_fit: UnitsOfFit, position: np.ndarray, group: np.ndarray
    ) -> Influences:
        fit, weight = self.fit, self.counts.weight[group]
        clusters = CrossProducts.of(of_fit.units.take(position))
        exponent = fit.exponent[:, group]
        anchors = in_units(clusters.anchor, exponent) - fit.anchor[:, group]
        offsets = in_units(clusters.offset, exponent) - fit.offset[:, group]
        products = _mean_products(clusters, weight, anchors + offsets, exponent)
        share = products[0, 0]
        if self.weight_kind == "precision":
            share = clusters.counts.n / self.counts.n[group]
        basis = _to_whitened(fit, group)
        products = matrix_products(matrix_products(basis, products), basis.swapaxes(0, 1))

        # A refined fit needs more digits than its clusters' products have, so add them up again.
        again = np.flatnonzero(fit.is_refined[group])
        if of_fit.rows_of_clusters is not None and len(again):
            exact = whitened_products(fit, group[again], *of_fit.rows_of_clusters(position[again]))
            means = narrow(exact.anchor) + narrow(exact.offset)
            products[..., again] = _mean_products(
                exact, weight[again], means, 0 * exponent[:, again]
            )
        if not fit.intercept:
            products[0] = products[:, 0] = 0
        influences = Influences(self._change(products, group), share, np.ones(len(group)))
        return _of_used(influences, clusters.counts.n > 0)

    def _change(self, products: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Take each cluster's products of 1, z and e, which hold H and, in their last row, g."""
        trace = np.einsum("iic->c", products[:-1, :-1])
        rest = np.eye(len(products))[:, :, None] - products
        _, steps, _ = eliminate(rest)
        change = times_matrix_of_group(self.loadings, steps, group)
        dominant = np.flatnonzero((trace > _DOMINANT) & np.isfinite(trace))
        if len(dominant):
            change[:, dominant] = self._change_by_dominant(rest[:, :, dominant], group[dominant])
        return change

    def _change_by_dominant(self, rest: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Go along the eigenvectors of I − H. LAPACK takes the clusters as the first axis."""
        kept, directions = np.linalg.eigh(np.nan_to_num(rest[:-1, :-1].T))
        tolerance = self._tolerance(group)[:, None]
        is_lost = (kept < tolerance)[:, None]
        along = np.ascontiguousarray(np.moveaxis(self.loadings[:, :, group], 2, 0)) @ directions
        steps = (rest[-1, :-1].T[:, None] @ directions) / kept[:, None]
        change = (along * np.where(is_lost, 0, steps)).sum(axis=2)
        lost_share = np.linalg.norm(along * is_lost, axis=2) / np.linalg.norm(along, axis=2)
        return np.where(lost_share > _DEPENDENT * tolerance, np.nan, change).T

    def _tolerance(self, group: np.ndarray) -> np.ndarray:
        return np.maximum(_SINGULAR, 100 * self.fit.se_rounding[group])

    def _lengths(self, group: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(group, return_inverse=True)
        return np.linalg.norm(self.loadings[:, :, distinct], axis=1)[:, which]


def _of_used(influences: Influences, used: np.ndarray) -> Influences:
    if used.all():
        return influences
    return Influences(*(np.where(used, field, 0.0) for field in influences))


def _to_whitened(fit: Fit, group: np.ndarray) -> np.ndarray:
    """Give (1, z, residual) × (1, x, y) × clusters."""
    size = len(fit.exponent) + 1
    basis = np.zeros((size, size, len(group)))
    basis[0, 0] = basis[-1, -1] = 1
    basis[1:-1, 1:-1] = fit.whitening.take(group, axis=2)
    basis[-1, 1:-1] = -fit.coefficients[1:].take(group, axis=1)
    return basis


def _mean_products(
    clusters: CrossProducts, weight: np.ndarray, means: np.ndarray, exponent: np.ndarray
) -> np.ndarray:
    """Give each cluster's part of its group's mean products of 1 and the columns.

    ``means`` are its own less the group's centre, in the units of ``exponent``.
    """
    mean = np.concatenate([np.ones((1, len(weight))), means])
    part = narrow(in_range(np.divide, clusters.counts.weight, weight))
    products = (part * mean)[:, None] * mean[None, :]
    within = in_range(np.divide, clusters.products, weight)
    products[1:, 1:] += in_units(within, exponent[:, None] + exponent[None, :])
    return products
