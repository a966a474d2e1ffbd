"""The jackknife (HC3 for rows, CV3 for clusters): how the terms change without each unit.

No unit is fitted again. On whitened x, with H for a unit's part of the products and g for its part
of their products with the residuals, the fit changes by −(I − H)⁻¹g. Where I − H is singular, the
unit alone determines some direction. Only the statistics that depend on it are then unstable.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.cross_products import batch_size
from pandas_fitstats.engine.sample import ColumnSet, largest_size
from pandas_fitstats.inference.estimate import StandardError
from pandas_fitstats.inference.jackknife import Influences, jackknife
from pandas_fitstats.inference.units import Units
from pandas_fitstats.methods.regression.refinement import (
    Fit,
    RowsOf,
    rows_per_block,
    times_matrix_of_group,
    whitened_products,
)
from pandas_fitstats.methods.regression.solving import (
    CrossProducts,
    Scaling,
    dot,
    eliminate,
    in_units,
    matrix_products,
)
from pandas_fitstats.moments.rows import is_usable
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import in_range, narrow

_SINGULAR = 1e-8  # an eigenvalue of I − H, below which a change has under six digits
_DEPENDENT = 100  # times that: the share of a statistic's loadings in a lost direction
_DOMINANT = 0.99  # the trace of H. Below it, I − H is far from singular.


class UnitsOfFit(NamedTuple):
    units: Units  # if they are clusters, ``take`` gives their cross products
    rows: ColumnSet | None = None  # if they are rows, x and y
    rows_of_clusters: RowsOf | None = None  # in memory


class Jackknife:
    """``loadings`` is statistics × (the fit's height, its slopes on z) × groups."""

    def __init__(
        self, fit: Fit, counts: Moments, loadings: np.ndarray, weight_kind: str | None
    ) -> None:
        self._fit, self._counts, self._loadings = fit, counts, loadings
        self._equation, self._weight_kind = fit.equation(), weight_kind

    def errors(self, of_fit: UnitsOfFit, wanted: np.ndarray) -> StandardError:
        """Give fields of statistics × groups. A group that is not wanted is given no units."""
        units = of_fit.units.of_groups(np.where(wanted, np.arange(len(wanted)), -1))
        columns = len(self._fit.scaling.exponent)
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
        if self._weight_kind == "frequency":  # each copy of a row is a unit
            copies, w = w, copies
        part = narrow(in_range(np.divide, w, self._counts.weight[group]))

        deviations = self._equation.deviations(columns, group)
        whitened = times_matrix_of_group(self._fit.solution.whitening, deviations, group)
        constant = np.full((1, len(group)), float(self._fit.intercept))
        z = np.concatenate([constant, whitened])
        length = dot(z, z)
        kept = 1 - part * length  # one less the leverage: the eigenvalue of I − H that is not 1
        along_z = times_matrix_of_group(self._loadings, z, group)
        change = along_z * (-part * self._equation.residuals(columns, group) / kept)
        tolerance = self._tolerance(group)
        if len(alone := np.flatnonzero(usable & (kept < tolerance))):
            cosines = along_z[:, alone] / np.sqrt(length[alone]) / self._lengths(group[alone])
            change[:, alone] = np.where(abs(cosines) > _DEPENDENT * tolerance[alone], np.nan, 0)

        share = 1 / self._counts.n[group] if self._weight_kind == "precision" else part
        return _of_used(Influences(change, share, copies), usable)

    def _of_clusters(
        self, of_fit: UnitsOfFit, position: np.ndarray, group: np.ndarray
    ) -> Influences:
        fit, weight = self._fit, self._counts.weight[group]
        clusters = CrossProducts.of(of_fit.units.take(position))
        products = _mean_products(clusters, weight, fit.scaling.take(group))
        share = products[0, 0]
        if self._weight_kind == "precision":
            share = clusters.counts.n / self._counts.n[group]
        basis = _to_whitened(fit, group)
        products = matrix_products(matrix_products(basis, products), basis.swapaxes(0, 1))

        # A refined fit needs more digits than its clusters' products have, so add them up again.
        again = np.flatnonzero(fit.solution.is_refined[group])
        if of_fit.rows_of_clusters is not None and len(again):
            rows = of_fit.rows_of_clusters(position[again])
            zeros = np.zeros((len(basis) - 1, len(again)), int)
            unscaled = Scaling(zeros, zeros, zeros)
            exact = _mean_products(
                whitened_products(fit, group[again], *rows), weight[again], unscaled
            )
            exact[0] *= fit.intercept
            exact[:, 0] *= fit.intercept
            products[:, :, again] = exact
        influences = Influences(self._change(products, group), share, np.ones(len(group)))
        return _of_used(influences, clusters.counts.n > 0)

    def _change(self, products: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Take each cluster's products of 1, z and e, which hold H and, in their last row, g."""
        trace = np.einsum("iic->c", products[:-1, :-1])
        rest = np.eye(len(products))[:, :, None] - products
        _, steps, _ = eliminate(rest)
        change = times_matrix_of_group(self._loadings, steps, group)
        dominant = np.flatnonzero((trace > _DOMINANT) & np.isfinite(trace))
        if len(dominant):
            change[:, dominant] = self._change_by_dominant(rest[:, :, dominant], group[dominant])
        return change

    def _change_by_dominant(self, rest: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Go along the eigenvectors of I − H. LAPACK takes the clusters as the first axis."""
        kept, directions = np.linalg.eigh(np.nan_to_num(rest[:-1, :-1].T))
        tolerance = self._tolerance(group)[:, None]
        is_lost = (kept < tolerance)[:, None]
        along = np.ascontiguousarray(np.moveaxis(self._loadings[:, :, group], 2, 0)) @ directions
        steps = (rest[-1, :-1].T[:, None] @ directions) / kept[:, None]
        change = (along * np.where(is_lost, 0, steps)).sum(axis=2)
        lost_share = np.linalg.norm(along * is_lost, axis=2) / np.linalg.norm(along, axis=2)
        return np.where(lost_share > _DEPENDENT * tolerance, np.nan, change).T

    def _tolerance(self, group: np.ndarray) -> np.ndarray:
        return np.maximum(_SINGULAR, 100 * self._fit.solution.se_rounding[group])

    def _lengths(self, group: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(group, return_inverse=True)
        return np.linalg.norm(self._loadings[:, :, distinct], axis=1)[:, which]


def _of_used(influences: Influences, used: np.ndarray) -> Influences:
    if used.all():
        return influences
    return Influences(*(np.where(used, field, 0.0) for field in influences))


def _to_whitened(fit: Fit, group: np.ndarray) -> np.ndarray:
    """Give (1, z, residual) × (1, x, y) × clusters."""
    size = len(fit.scaling.exponent) + 1
    basis = np.zeros((size, size, len(group)))
    basis[0, 0], basis[-1, -1] = fit.intercept, 1
    basis[1:-1, 1:-1] = fit.solution.whitening.take(group, axis=2)
    basis[-1, 1:-1] = -fit.solution.coefficients[1:].take(group, axis=1)
    return basis


def _mean_products(clusters: CrossProducts, weight: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Give each cluster's part of its group's mean products of 1, x and y, about the centre."""
    exponent = scaling.exponent
    anchors = in_units(clusters.anchor, exponent) - scaling.anchor
    offsets = in_units(clusters.offset, exponent) - scaling.offset
    mean = np.concatenate([np.ones((1, len(weight))), anchors + offsets])
    part = narrow(in_range(np.divide, clusters.counts.weight, weight))
    products = (part * mean)[:, None] * mean[None, :]
    within = in_range(np.divide, clusters.products, weight)
    products[1:, 1:] += in_units(within, exponent[:, None] + exponent[None, :])
    return products
