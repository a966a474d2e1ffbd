"""Errors that assume no equal variance: how far the terms move without each row or cluster.

No unit is fitted again. On whitened x, with H for a unit's part of the products and g for its part
of their products with the residuals, the fit moves by −(I − H)⁻¹g. Where I − H is singular, the
unit alone determines some direction. Only the statistics that depend on it are then unstable.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from pandas_fitstats.engine.sample import Codes, ColumnSet, largest_size, numbering
from pandas_fitstats.inference.moves import Moves, jackknife
from pandas_fitstats.inference.spread import Spread
from pandas_fitstats.inference.units import Units
from pandas_fitstats.methods.regression.refinement import (
    Fitted,
    FittedRows,
    RowsInMemory,
    times_matrix_of_group,
    whitened_variables,
)
from pandas_fitstats.methods.regression.solving import (
    Scaling,
    Square,
    dot,
    eliminate,
    in_units,
    matrix_products,
)
from pandas_fitstats.moments.rows import is_usable
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import in_range, narrow, quiet

_SINGULAR = 1e-8  # an eigenvalue of I − H, below which a move has under six digits
_DEPENDENT = 100  # times that: the share of a statistic's loadings in a lost direction
_DOMINANT = 0.99  # the trace of H. Below it, I − H is far from singular.
_BATCH = 1 << 18  # numbers


class LeavingOut(NamedTuple):
    fitted: Fitted
    counts: Moments
    loadings: np.ndarray  # statistics × (height, slopes on z) × groups
    weight_kind: str | None

    @quiet
    def spreads(self, units: Units, defined: np.ndarray, rows: RowsInMemory | None) -> list[Spread]:
        """Give the spread of each statistic, in the groups that have a fit."""
        if rows is not None and rows.cluster_of_rows is None:
            moves_at = partial(self._of_rows, rows.variables.held(rows.codes.rows), units.order)
            batch = self.fitted.rows_per_block
            return jackknife(_only(units, defined).ranges, moves_at, units.serial, batch)

        refined = defined & self.fitted.fit.is_refined
        spreads = self._over_clusters(
            _only(units, defined & ~refined), self.fitted.scaling, _to_whitened(self.fitted)
        )
        if rows is None or not refined.any():
            return spreads
        again = self._over_whitened_clusters(rows, _only(units, refined), np.flatnonzero(refined))
        return [
            Spread(*(np.where(refined, *field) for field in zip(*both, strict=True)))
            for both in zip(again, spreads, strict=True)
        ]

    def _of_rows(
        self, variables: ColumnSet, order: np.ndarray, position: np.ndarray, group: np.ndarray
    ) -> Moves:
        columns, weights = variables.take(order[position]).read(slice(None))
        w = np.ones(len(group)) if weights is None else weights
        largest = largest_size(columns)
        usable = is_usable(largest, largest, w)
        count = np.ones(len(group))
        if self.weight_kind == "frequency":  # each copy of a row is a unit
            count, w = w, count
        part = narrow(in_range(np.divide, w, self.counts.weight[group]))

        fitted_rows = FittedRows(self.fitted, columns, group)
        constant = np.full((1, len(group)), float(self.fitted.intercept))
        z = np.concatenate([constant, fitted_rows.whitened()])
        length = dot(z, z)
        kept = 1 - part * length  # the one eigenvalue of I − H that is not 1
        along_z = times_matrix_of_group(self.loadings, z, group)
        moved = along_z * (-part * fitted_rows.residuals() / kept)
        tolerance = self._tolerance(group)
        if len(alone := np.flatnonzero(usable & (kept < tolerance))):
            cosines = along_z[:, alone] / np.sqrt(length[alone]) / self._lengths(group[alone])
            moved[:, alone] = np.where(abs(cosines) > _DEPENDENT * tolerance[alone], np.nan, 0)

        share = 1 / self.counts.n[group] if self.weight_kind == "precision" else part
        return _of_used(Moves(moved, share, count), usable)

    def _over_whitened_clusters(
        self, rows: RowsInMemory, units: Units, wanted: np.ndarray
    ) -> list[Spread]:
        """A refined fit needs more digits than its clusters' moments have, so add them up again."""
        assert rows.cluster_of_rows is not None, "The units are clusters."
        terms, groups = self.fitted.fit.coefficients.shape
        positions, owner = rows.of_groups(wanted, groups)
        whitened = whitened_variables(self.fitted, rows.variables.take(positions), wanted[owner])
        clusters = len(units.clusters)
        codes = Codes.of(rows.cluster_of_rows()[positions], clusters)
        with_rows, moments = rows.crossed(whitened, codes)
        place = numbering(with_rows, clusters)
        units = units._replace(take=lambda position: moments.take(place[position]))

        zeros = np.zeros((terms, groups), int)
        unchanged = np.diag([self.fitted.intercept, *np.ones(terms)])
        basis = unchanged[:, :, None].repeat(groups, axis=2)
        return self._over_clusters(units, Scaling(zeros, zeros, zeros), basis)

    def _over_clusters(self, units: Units, scaling: Scaling, basis: np.ndarray) -> list[Spread]:
        """``basis`` turns a group's 1, x and y, in the units of ``scaling``, into 1, z and e."""

        def moves_at(position: np.ndarray, group: np.ndarray) -> Moves:
            clusters, counts = Square.of(units.take(position)), self.counts[group]
            products = _mean_products(clusters, counts, scaling.take(group))
            to_whitened = basis.take(group, axis=2)
            half_way = matrix_products(to_whitened, products)
            moved = self._moved(matrix_products(half_way, to_whitened.swapaxes(0, 1)), group)
            share = products[0, 0]
            if self.weight_kind == "precision":
                share = clusters.counts.n / counts.n
            return _of_used(Moves(moved, share, np.ones(len(group))), clusters.counts.n > 0)

        return jackknife(units.ranges, moves_at, units.serial, max(_BATCH // len(basis) ** 2, 16))

    def _moved(self, products: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Take each cluster's products of 1, z and e, which hold H and, in their last row, g."""
        terms, trace = len(products) - 1, np.einsum("iic->c", products[:-1, :-1])
        rest = np.eye(terms + 1)[:, :, None] - products
        steps, _ = eliminate(rest, np.zeros((terms, terms, len(group))))
        moved = times_matrix_of_group(self.loadings, steps, group)
        dominant = np.flatnonzero((trace > _DOMINANT) & np.isfinite(trace))
        if len(dominant):
            moved[:, dominant] = self._moved_by_dominant(rest[:, :, dominant], group[dominant])
        return moved

    def _moved_by_dominant(self, rest: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Go along the eigenvectors of I − H. LAPACK takes the clusters as the first axis."""
        kept, directions = np.linalg.eigh(np.nan_to_num(rest[:-1, :-1].T))
        tolerance = self._tolerance(group)[:, None]
        is_lost = (kept < tolerance)[:, None]
        along = np.ascontiguousarray(np.moveaxis(self.loadings[:, :, group], 2, 0)) @ directions
        steps = (rest[-1, :-1].T[:, None] @ directions) / kept[:, None]
        moved = (along * np.where(is_lost, 0, steps)).sum(axis=2)
        lost_share = np.linalg.norm(along * is_lost, axis=2) / np.linalg.norm(along, axis=2)
        return np.where(lost_share > _DEPENDENT * tolerance, np.nan, moved).T

    def _tolerance(self, group: np.ndarray) -> np.ndarray:
        return np.maximum(_SINGULAR, 100 * self.fitted.fit.reach_blur[group])

    def _lengths(self, group: np.ndarray) -> np.ndarray:
        distinct, which = np.unique(group, return_inverse=True)
        return np.linalg.norm(self.loadings[:, :, distinct], axis=1)[:, which]


def _only(units: Units, wanted: np.ndarray) -> Units:
    """Leave the other groups without units."""
    return units.of_groups(np.where(wanted, np.arange(len(wanted)), -1))


def _of_used(moves: Moves, used: np.ndarray) -> Moves:
    return moves if used.all() else Moves(*(np.where(used, field, 0.0) for field in moves))


def _to_whitened(fitted: Fitted) -> np.ndarray:
    """Give (1, z, residual) × (1, x, y) × groups."""
    terms, groups = fitted.fit.coefficients.shape
    basis = np.zeros((terms + 1, terms + 1, groups))
    basis[0, 0], basis[-1, -1] = fitted.intercept, 1
    basis[1:-1, 1:-1] = fitted.fit.whitening
    basis[-1, 1:-1] = -fitted.fit.coefficients[1:]
    return basis


def _mean_products(clusters: Square, groups: Moments, scaling: Scaling) -> np.ndarray:
    """Give each cluster's part of its group's mean products of 1, x and y, about the centre."""
    exponent = scaling.exponent
    anchors = in_units(clusters.anchor, exponent) - scaling.anchor
    offsets = in_units(clusters.offset, exponent) - scaling.offset
    mean = np.concatenate([np.ones((1, len(groups))), anchors + offsets])
    part = narrow(in_range(np.divide, clusters.counts.weight, groups.weight))
    products = (part * mean)[:, None] * mean[None, :]
    within = in_range(np.divide, clusters.products, groups.weight)
    products[1:, 1:] += in_units(within, exponent[:, None] + exponent[None, :])
    return products
