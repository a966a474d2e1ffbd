"""The plan of ``ols``, whose result has one row per group, y and term."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.call import counting_of
from pandas_fitstats.arguments.columns import ColumnsLike, Source, Variables, names_of
from pandas_fitstats.arguments.options import Options, refuse_units_without_ci
from pandas_fitstats.engine.cross_products import cross_products
from pandas_fitstats.engine.sample import Column, ColumnSet, Sample
from pandas_fitstats.inputs.key_columns import KeyColumn
from pandas_fitstats.inputs.samples import SharedRows, values_of, weights_of
from pandas_fitstats.keys.grouping import occupied
from pandas_fitstats.methods.regression.estimates import (
    Reasoned,
    Regression,
    first_reason_of,
    regression_of,
)
from pandas_fitstats.methods.variables import ROBUST_NEEDS_CLUSTER, needs_jackknife, variable
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.pipeline.cells import Level
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.levels import levels
from pandas_fitstats.pipeline.plan import Plan
from pandas_fitstats.pipeline.reader import Batch, Encode, FrameReader
from pandas_fitstats.pipeline.repeats import refuse_repeated_observations
from pandas_fitstats.pipeline.result import LabelColumn, build_result, by_pair, counts_of, lay_out
from pandas_fitstats.support.checks import flag, refuse_repeats

MAX_PRODUCTS = 100_000_000  # groups × terms²
MAX_TERMS = 2_000  # the time of one fit grows with their cube

_OTHER_COLUMNS = {"level", "y", "r2", "r2_adjusted", "residual_se", "reason"}
_OTHER_COLUMNS |= {"n", "n_dropped", "weight_sum", "n_eff"}


@dataclass(eq=False, repr=False, kw_only=True)
class RegressionPlan(Plan):
    columns: Variables
    intercept: bool
    robust: bool = False  # its errors are the jackknife's, and not the textbook's
    wide: bool = False

    @property
    def terms(self) -> list[Hashable]:
        names = names_of(self.columns.x)
        return ["intercept", *names] if self.intercept else names

    @property
    def leaves_units_out(self) -> bool:
        return self.robust

    def needs_rows(self) -> str | None:
        return ROBUST_NEEDS_CLUSTER if self.rows_are_units else None

    def has_room_for(self, groups: float) -> bool:
        return groups * len(self.columns.y) * len(self.terms) ** 2 <= MAX_PRODUCTS

    def check_size(self, groups: float) -> None:
        terms = len(self.terms)
        if terms > MAX_TERMS:
            raise ValueError(
                f"x would give {terms:,} terms, and the limit is {MAX_TERMS:,}. "
                "Name fewer columns, or subtract the means of a key in place of its dummies."
            )
        if not self.has_room_for(groups):
            fits = groups * len(self.columns.y)
            raise ValueError(
                f"The regressions would need {fits * terms**2:,.0f} products, for {terms:,} terms "
                f"in {fits:,.0f} groups or clusters, and the limit is {MAX_PRODUCTS:,}. "
                "Name fewer columns, or fit some of the groups at a time."
            )

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> RegressionReader:
        return RegressionReader(frame, self, encode)

    def regression(self, level: Level, response: int, reader: FrameReader | None) -> Regression:
        variables = reader.variables[response] if isinstance(reader, RegressionReader) else None
        return regression_of(level, response, self, reader, variables, self.intercept)

    def sum(self, reader: FrameReader) -> Iterable[Batch]:
        if self.robust and self.ci is not None:
            refuse_repeated_observations(reader)
        assert isinstance(reader, RegressionReader), "A plan answers its own reader."
        reader.may_refine = True
        return [Batch.of_all(reader.sum(), reader)]

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        ((cells, reader, _),) = batches
        self.check_size(len(cells))  # chunks may each have had room for their clusters
        all_levels, responses = levels(cells, self, reader), range(len(self.columns.y))
        layout = lay_out(all_levels, self)
        arranged = self._across if self.wide else self._down
        by_level = [
            by_pair([arranged(self.regression(level, y, reader)) for y in responses])
            for level in all_levels
        ]
        each = 1 if self.wide else len(self.terms)
        labels = {"y": LabelColumn.of(names_of(self.columns.y), each)}
        if not self.wide:
            labels["term"] = LabelColumn.of(self.terms)
        return build_result(layout, {**labels, **layout.in_order(by_level)}, len(responses) * each)

    def _down(self, regression: Regression) -> dict[Any, np.ndarray]:
        """Give columns of groups × terms."""
        of_terms = {"coefficient": regression.coefficients(), "se": regression.errors()}
        if self.ci is not None:
            names = "ci_low", "ci_high", "p_value"
            of_terms |= dict(zip(names, regression.tested(self.ci), strict=True))
        present = slice(0 if self.intercept else 1, None)
        reasoned = {name: column.term(present) for name, column in of_terms.items()}
        columns = self._with_goodness(reasoned, regression)
        shape = len(regression.counts), len(self.terms)
        return {
            name: np.broadcast_to(np.atleast_2d(values).T, shape)
            for name, values in columns.items()
        }

    def _across(self, regression: Regression) -> dict[Any, np.ndarray]:
        """Give columns of groups, with one for each term's coefficient, and for each bound."""
        of_terms = {"": regression.coefficients()}
        if self.ci is not None:
            of_terms["_low"], of_terms["_high"], _ = regression.tested(self.ci)
        reasoned: dict[Any, Reasoned] = {}
        for position, term in enumerate(self.terms, start=0 if self.intercept else 1):
            for suffix, column in of_terms.items():
                name = f"{term}{suffix}" if suffix else term
                while name in _OTHER_COLUMNS or name in reasoned:
                    name = f"{name}_term"
                reasoned[name] = column.term(position)
        return self._with_goodness(reasoned, regression)

    def _with_goodness(
        self, of_terms: dict[Any, Reasoned], regression: Regression
    ) -> dict[Any, np.ndarray]:
        reasoned = of_terms | regression.goodness()
        columns = {name: column.value for name, column in reasoned.items()}
        columns["reason"] = first_reason_of(list(reasoned.values()))
        return columns | counts_of(regression.counts, self)


def plan_regressions(
    front: Front[Any], y: ColumnsLike, x: ColumnsLike, intercept: bool, given: Mapping[str, Any]
) -> RegressionPlan:
    options = front.options(given, option_sets.OLS)
    has_errors = not options["wide"] or options["ci"] is not None
    if not has_errors:
        refuse_units_without_ci(options)
        if options["robust"]:
            raise ValueError(
                "With wide=True, robust only shapes intervals. Add ci=0.95, or leave robust out."
            )
    return checked_plan(front, y, x, intercept, options, has_errors and needs_jackknife(options))


def checked_plan(
    front: Front[Any],
    y: ColumnsLike,
    x: ColumnsLike,
    intercept: bool,
    options: Options,
    robust: bool,
) -> RegressionPlan:
    responses = front.sources(y, "y")
    plan = RegressionPlan(
        columns=front.variables(front.sources(x, "x"), responses, options),
        keys=front.keys(options),
        counting=counting_of(options),
        ci=options["ci"],
        intercept=flag("intercept", intercept),
        robust=robust,
        wide=options["wide"],
    )
    plan.check_size(1)
    refuse_repeats("y: the column", names_of(plan.columns.y), "List it once.")
    refuse_repeats("x: the column", names_of(plan.columns.x), "List it once.")
    if plan.intercept and "intercept" in names_of(plan.columns.x):
        raise ValueError(
            "x has a column named 'intercept', and the fit adds an intercept of its own. "
            "Leave that column out, or pass intercept=False."
        )
    return plan


class RegressionReader(FrameReader):
    plan: RegressionPlan
    may_refine = False  # the fits can come back to the rows, as those of chunks cannot

    def __init__(self, frame: pd.DataFrame, plan: RegressionPlan, encode: Encode) -> None:
        super().__init__(frame, plan, encode)
        codes, columns = self.grouping.codes, plan.columns
        if plan.keys.inner and not plan.has_room_for(codes.size):
            plan.check_size(len(occupied(codes)))  # each cluster holds a square of its own

        x = [self._explanatory(source) for source in columns.x]
        responses = [variable(*values_of(frame, source), columns) for source in columns.y]
        weights = weights_of(frame, columns)
        self.variables = [ColumnSet([*x, y], weights and weights.read) for y in responses]
        # The rows are put in order as units by their y and their weights alone.
        self.samples = [
            SharedRows(Sample(y, [y], weights and weights.read), [position])
            for position, y in enumerate(responses)
        ]

    def _explanatory(self, source: Source) -> Column:
        values, described = values_of(self.frame, source)
        try:
            return variable(values, described, self.plan.columns)
        except TypeError:
            is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
            if not is_categorical and pd.api.types.infer_dtype(values) != "string":
                raise
        holds = "categories" if is_categorical else "text"
        examples = "".join(f", such as {value!r:.80}" for value in values.dropna()[:1].tolist())
        raise TypeError(
            f"{described} holds {holds}{examples}. Give each category a column of its own with "
            "pd.get_dummies(..., drop_first=True), and pass those columns. "
            "If the values are numbers, convert them with pd.to_numeric."
        )

    def _sum(self) -> tuple[np.ndarray, list[Moments]]:
        squares, finest = [], not self.may_refine
        for variables in self.variables:
            cell_codes, moments = cross_products(variables, self.grouping.codes, finest)
            squares.append(moments)
        return cell_codes, squares
