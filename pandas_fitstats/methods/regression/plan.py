"""The steps that all regressions share: add up the cross products, and fit them block by block."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import Source
from pandas_fitstats.arguments.keys import Keys
from pandas_fitstats.arguments.options import ROBUST_NEEDS_CLUSTER, Options
from pandas_fitstats.engine.cross_products import (
    GroupedRows,
    batch_size,
    has_room_for_all,
    products_of,
)
from pandas_fitstats.engine.sample import Codes, ColumnSet
from pandas_fitstats.inference.estimate import percent
from pandas_fitstats.inference.units import Units
from pandas_fitstats.keys.encoding import Encoding
from pandas_fitstats.methods.regression.design import (
    FixedEffects,
    Terms,
    are_dates,
    values_of_x,
    within_products,
)
from pandas_fitstats.methods.regression.estimates import Regression, UnitsOfFit
from pandas_fitstats.moments.pooling import Take, demeaned
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.wide import quiet
from pandas_fitstats.pipeline.cells import Level
from pandas_fitstats.pipeline.front import FrameFront, Front
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import Batch, FrameReader, group_of_codes
from pandas_fitstats.pipeline.result import Grids, Layout, counts_of, lay_out
from pandas_fitstats.pipeline.units import unit_of_rows
from pandas_fitstats.support.checks import is_label
from pandas_fitstats.support.threads import blocks, in_threads

R = TypeVar("R")


@dataclass(eq=False, repr=False, kw_only=True)
class RegressionPlan(Plan):
    robust: bool  # its errors are the jackknife's, and not the textbook's
    in_memory: bool  # so the fits can go back to the rows
    within: Sequence[Any] = ()  # in memory it is not among the keys, whose last is the cluster

    @property
    def leaves_units_out(self) -> bool:
        return self.robust

    @property
    def checks_repeats(self) -> bool:
        return self.robust

    @property
    def clusters_hold_subjects(self) -> bool:
        """Then leaving a cluster out changes no subject's means."""
        subject, *others = self.within
        return not others and is_label(subject) and subject in filter(is_label, self.keys.cluster)

    def needs_rows(self) -> str | None:
        if self.within and self.robust and self.keys.cluster != self.within:
            return (
                "With within, errors under cluster, robust=True, sampling weights or an index of "
                "times need the rows in memory, unless cluster names the same key as within."
            )
        return ROBUST_NEEDS_CLUSTER if self.rows_are_units else None

    def labels(self) -> dict[Hashable, str]:
        return {key: "within" for key in self.within if is_label(key)} | super().labels()

    def tabulate(
        self, batch: Batch, terms: Terms, columns_of: Callable[[Regression], Grids], rows: int
    ) -> tuple[Layout, Grids]:
        """Give a result's columns as groups × fits × the ``rows`` that each fit has.

        Those of ``columns_of`` are rows × groups, or have one value for each group.
        """
        all_levels = levels(batch.cells, self, batch.reader)
        layout = lay_out(all_levels, self)
        shape = len(layout), len(batch.positions), rows
        grids: Grids = {}

        def fill(groups: slice, regression: Regression) -> None:
            columns = columns_of(regression) | counts_of(regression.counts, self)
            if layout.design is not None and self.robust:
                n_units = layout.design.n_units(regression.standard_error)
                columns |= {name: of_terms[-1] for name, of_terms in n_units.items()}
            for name, values in columns.items():
                if name not in grids:  # another thread may be here too
                    grids.setdefault(name, np.empty(shape, values.dtype))
                grids[name][first + groups.start : first + groups.stop, position].T[...] = values

        first = 0
        for level in all_levels:
            for position in batch.positions:
                Fits(self, level, position, terms, batch.reader).each_block(fill)
            first += len(level.groups)
        return layout, {name: values[layout.order] for name, values in grids.items()}

    def attrs(self, layout: Layout, notes: list[str]) -> dict[Hashable, str]:
        """Say how the errors were found, and how the coefficients are to be read."""
        attrs: dict[Hashable, str] = {"note": " ".join(notes)} if notes else {}
        how = "of least squares, for independent rows"
        if self.robust and layout.design is not None:
            how = f"by the jackknife {layout.design.phrase}"
        if self.ci is not None:
            attrs["method"] = f"{percent(self.ci)} intervals and t tests {how}."
        elif self.robust:
            attrs["method"] = f"Standard errors {how}."
        return attrs


def shared_fields(
    front: Front[Any], x: list[Source], options: Options, robust: bool, within: Any = None
) -> dict[str, Any]:
    """Give the fields of a ``RegressionPlan``, but for its columns."""
    keys, subjects = front.keys(options), front.key_list(within, "within")
    if options["ci"] is not None:
        timed = front.on_index_of_times(keys) or _on_times_of_trend(front, keys, x)
        if timed:
            keys, robust = timed, True
    in_memory = isinstance(front, FrameFront)
    if subjects and not in_memory and not keys.cluster:
        keys = replace(keys, within=subjects)
    return {
        "keys": keys,
        "counting": counting_of(options),
        "ci": options["ci"],
        "robust": robust,
        "in_memory": in_memory,
        "within": subjects,
    }


def _on_times_of_trend(front: Front[Any], keys: Keys, x: list[Source]) -> Keys | None:
    """Take dates in x as the units, or a series that only wanders would seem to have a trend."""
    if keys.cluster or keys.serial is False:
        return None
    for source in x:
        values, described = values_of_x(front.schema(), source)
        if are_dates(values, described):
            return replace(keys, cluster=front.key_list(source.given, "x"))
    return None


class RegressionReader(FrameReader):
    """A subclass finds the columns."""

    plan: RegressionPlan
    terms: Terms
    variables: list[ColumnSet]  # of each fit: the columns of x, and then y
    within: Encoding | None = None  # in memory

    @cached_property
    def cells_hold_products(self) -> bool:
        """If not, they only count the rows, and each level adds up its own products."""
        has_room = has_room_for_all(self.terms.columns + 1, self.grouping.codes)
        return not self.plan.in_memory or (has_room and self.within is None)

    def _sum(self) -> tuple[np.ndarray, list[Moments]]:
        by_fit = []
        for variables in self.variables:
            if not self.cells_hold_products:
                variables = ColumnSet(variables.columns[-1:] * 2, None)
            codes, moments = products_of(variables, self.grouping.codes, not self.plan.in_memory)
            by_fit.append(moments)
        return codes, by_fit


class Fits:
    """The regressions of one y in the groups of one level.

    In memory they go back to the rows for more digits, and for the products that the cells lack.
    """

    def __init__(
        self, plan: RegressionPlan, level: Level, position: int, terms: Terms, reader: Any
    ) -> None:
        self.plan, self.level, self.position, self.terms = plan, level, position, terms
        self._reader: RegressionReader = reader  # chunks have none
        self.effects: FixedEffects | None = None
        self._from_rows: Take | None = None
        if not plan.in_memory:
            return
        self.variables = self._reader.variables[position]
        if (within := self._reader.within) is not None:
            self.effects = FixedEffects(self.variables, self.group, len(level.groups), within)
            self._from_rows = self.effects.products
        elif not self._reader.cells_hold_products:
            self._from_rows = self._by_group.products()

    def each_block(self, then: Callable[[slice, Regression], R]) -> list[R]:
        """Fit as many groups at a time as stay in the cache, and keep what ``then`` gives."""
        plan = self.plan
        units = self._units(self.level.units[self.position]) if plan.robust else None
        weight_kind = None if plan.columns.weights is None else plan.columns.weight_kind

        @quiet
        def of_block(block: slice) -> R:
            groups = np.arange(block.start, block.stop)
            rows_of = (lambda some: self._by_group.rows(groups[some])) if plan.in_memory else None
            moments = self._products(block, groups)
            regression = Regression(moments, self.terms, plan.counting, weight_kind, rows_of)
            if units is not None:
                regression.use_jackknife(units._replace(units=units.units.of_groups(groups)))
            return then(block, regression)

        size = batch_size(self.terms.columns + 1)
        return in_threads(of_block, blocks(len(self.level.groups), size))

    @cached_property
    def group(self) -> Codes:
        """Each row's group. One after the last stands for none."""
        codes, groups = self._reader.grouping.codes, self.level.groups
        if not self._reader.encodings:
            return codes
        group_of = group_of_codes(groups, self._reader)
        return Codes(codes.rows, len(groups) + 1, lambda rows: group_of.take(codes.read(rows)))

    @cached_property
    def _by_group(self) -> GroupedRows:
        if self.effects is None:
            return GroupedRows(self.variables, self.group)
        return GroupedRows(self.effects.demeaned(self.variables, self.effects.codes), self.group)

    def _products(self, block: slice, groups: np.ndarray) -> Moments:
        of_cells = self.level.groups.moments[self.position][block]
        if self._from_rows is not None:
            moments = self._from_rows(groups)
            moments.rows = of_cells.rows.reshape(moments.rows.shape)  # with those that lack a key
            return moments
        if self.plan.within:  # the cells of chunks are the subjects
            subjects = self.level.units[self.position]
            return within_products(subjects.take, subjects.ranges.take(block), self.terms.columns)
        return of_cells

    def _units(self, units: Units) -> UnitsOfFit:
        if not self.plan.in_memory:
            take = (lambda at: demeaned(units.take(at))) if self.plan.within else units.take
            return UnitsOfFit(units._replace(take=take))
        variables, clusters = self.variables, None
        if self.plan.keys.cluster:
            clusters = self._cluster_of_rows(int(units.ranges.length.sum()))
        if self.effects is not None and self.plan.clusters_hold_subjects:
            variables = self.effects.demeaned(variables, self.effects.codes)
        elif self.effects is not None:
            variables = self.effects.for_jackknife(clusters, self.plan.counting.frequency)
        if clusters is None:
            return UnitsOfFit(units, rows=variables.held(self.group.rows))
        by_cluster = GroupedRows(variables, clusters)
        if not self._reader.cells_hold_products:
            units = units._replace(take=by_cluster.products())
        return UnitsOfFit(units, rows_of_clusters=by_cluster.rows)

    def _cluster_of_rows(self, count: int) -> Codes:
        """Give each row the position of its cluster, or ``count`` if it is left out."""

        @cache  # most calls never read it
        def positions() -> np.ndarray:
            is_kept = self.group.array() < len(self.level.groups)
            return np.where(is_kept, unit_of_rows(self.level, self._reader), count)

        return Codes(self.group.rows, count + 1, lambda rows: positions()[rows])
