"""The plan of ``ols``, whose result has one row per group, y and term."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pandas_fitstats.arguments import option_sets
from pandas_fitstats.arguments.columns import ColumnsLike, Source, Variables, names_of
from pandas_fitstats.arguments.options import Options, needs_jackknife, refuse_units_without_ci
from pandas_fitstats.engine.sample import ColumnSet, Sample
from pandas_fitstats.inputs import lookup
from pandas_fitstats.inputs.key_columns import KeyColumn, as_one_key, resolve
from pandas_fitstats.inputs.samples import SharedRows, values_of, variable, weights_of
from pandas_fitstats.keys.grouping import occupied
from pandas_fitstats.methods.regression.design import Regressor, Terms, regressor_of, values_of_x
from pandas_fitstats.methods.regression.estimates import Reasoned, Regression, first_reason_of
from pandas_fitstats.methods.regression.plan import RegressionPlan, RegressionReader, shared_fields
from pandas_fitstats.moments.state import Moments
from pandas_fitstats.moments.terms import Term
from pandas_fitstats.moments.wide import narrow
from pandas_fitstats.pipeline.cells import Cells
from pandas_fitstats.pipeline.front import Front
from pandas_fitstats.pipeline.reader import Batch, Encode
from pandas_fitstats.pipeline.result import Grids, LabelColumn, build_result
from pandas_fitstats.support.checks import flag, is_label, refuse_repeats

MAX_PRODUCTS = 100_000_000  # groups × terms²
MAX_TERMS = 2_000  # the time of one fit grows with their cube

_OTHER_COLUMNS = {"level", "y", "r2", "r2_adjusted", "residual_se", "reason"}
_OTHER_COLUMNS |= {"n", "n_dropped", "weight_sum", "n_eff", "n_units"}
_CATEGORIES_NEED_ROWS = (
    "Their terms need the rows in memory, since one pass does not know them in advance. "
    "Pass it as within= or by=, or drop its gaps and add booleans for each value but one."
)
# Chunks pass on nothing but moments, so those also say for each x if it holds booleans.
_IS_BOOLEAN = Term("is_boolean", lambda rows: 1.0, combine=np.maximum)


@dataclass(eq=False, repr=False, kw_only=True)
class OlsPlan(RegressionPlan):
    columns: Variables
    intercept: bool
    wide: bool

    def has_room_for(self, groups: float, terms: int) -> bool:
        return groups * len(self.columns.y) * terms**2 <= MAX_PRODUCTS

    def check_size(self, groups: float, terms: int = 0) -> None:
        """Until the categories are known, each column of x counts as one term."""
        terms = terms or len(self.columns.x) + self.intercept
        if terms > MAX_TERMS:
            raise ValueError(
                f"x would give {terms:,} terms, and the limit is {MAX_TERMS:,}. "
                "Name fewer columns, or pass a key as within= in place of its dummies."
            )
        if not self.has_room_for(groups, terms):
            fits = groups * len(self.columns.y)
            raise ValueError(
                f"The regressions would need {fits * terms**2:,.0f} products, for {terms:,} terms "
                f"in {fits:,.0f} groups or clusters, and the limit is {MAX_PRODUCTS:,}. "
                "Name fewer columns, or fit some of the groups at a time."
            )

    def read(self, frame: pd.DataFrame, encode: Encode = KeyColumn.encode) -> OlsReader:
        return OlsReader(frame, self, encode)

    def report(self, batches: Iterable[Batch]) -> pd.DataFrame:
        (batch,) = batches
        self.check_size(len(batch.cells))  # chunks may each have had room for their clusters
        reader = batch.reader
        terms = reader.terms if isinstance(reader, OlsReader) else self._terms_of(batch.cells)
        each = 1 if self.wide else len(terms.shown)
        layout, columns = self.tabulate(
            batch, terms, self._across if self.wide else self._down, each
        )
        labels = {"y": LabelColumn.of(names_of(self.columns.y), each)}
        if not self.wide:
            labels["term"] = LabelColumn.of(list(terms.shown.values()))
        result = build_result(layout, labels | columns, len(self.columns.y) * each)
        notes = list(terms.notes)
        if self.within:
            keys = " and ".join(str(key) if is_label(key) else "within" for key in self.within)
            notes.append(f"The fixed effects of {keys} are absorbed, and R² is within them.")
        result.attrs = self.attrs(layout, notes)
        return result

    def _terms_of(self, chunks: Cells) -> Terms:
        are_boolean = narrow(chunks.moments[0].terms[_IS_BOOLEAN]).sum(axis=0) > 0
        pairs = zip(names_of(self.columns.x), are_boolean, strict=True)
        regressors = [Regressor(name, [], is_boolean=is_boolean) for name, is_boolean in pairs]
        return Terms(regressors, self.intercept, bool(self.within))

    def _down(self, regression: Regression) -> Grids:
        """Give columns of terms × groups."""
        of_terms = {"coefficient": regression.coefficients(), "se": regression.errors()}
        if self.ci is not None:
            names = "ci_low", "ci_high", "p_value"
            of_terms |= dict(zip(names, regression.tested(self.ci), strict=True))
        shown = np.fromiter(regression.terms.shown, np.intp)
        reasoned = {name: column.term(shown) for name, column in of_terms.items()}
        return _with_reason(reasoned | regression.goodness())

    def _across(self, regression: Regression) -> Grids:
        """Give a column for each term's coefficient, and for each bound."""
        of_terms = {"": regression.coefficients()}
        if self.ci is not None:
            of_terms["_low"], of_terms["_high"], _ = regression.tested(self.ci)
        reasoned: dict[Any, Reasoned] = {}
        for position, term in regression.terms.shown.items():
            for suffix, column in of_terms.items():
                name = f"{term}{suffix}" if suffix else term
                while name in _OTHER_COLUMNS or name in reasoned:
                    name = f"{name}_term"
                reasoned[name] = column.term(position)
        return _with_reason(reasoned | regression.goodness())


def _with_reason(reasoned: dict[Any, Reasoned]) -> Grids:
    reason = first_reason_of([column.reason for column in reasoned.values()])
    return {name: column.value for name, column in reasoned.items()} | {"reason": reason}


class OlsReader(RegressionReader):
    plan: OlsPlan

    def __init__(self, frame: pd.DataFrame, plan: OlsPlan, encode: Encode) -> None:
        super().__init__(frame, plan, encode)
        regressors = [self._regressor(source) for source in plan.columns.x]
        self.terms = Terms(regressors, plan.intercept, bool(plan.within))
        codes, count = self.grouping.codes, len(self.terms.shown)
        plan.check_size(1 if plan.has_room_for(codes.size, count) else len(occupied(codes)), count)
        self.within_columns = [self._subject(key) for key in plan.within if plan.in_memory]
        if self.within_columns:
            self.within = encode(as_one_key(self.within_columns))

        x = [column for regressor in regressors for column in regressor.columns]
        responses = [variable(*values_of(frame, source), plan.columns) for source in plan.columns.y]
        weights = weights_of(frame, plan.columns)
        self.variables = [ColumnSet([*x, y], weights and weights.read) for y in responses]
        # The rows are put in order as units by their y and their weights alone.
        self.samples = [
            SharedRows(Sample(y, [y], weights and weights.read), [position])
            for position, y in enumerate(responses)
        ]

    def _regressor(self, source: Source) -> Regressor:
        values, described = values_of_x(self.frame, source)
        remedy = "" if self.plan.in_memory else _CATEGORIES_NEED_ROWS
        return regressor_of(source.name, values, described, self.plan.columns, remedy)

    def _subject(self, key: Any) -> KeyColumn:
        column = resolve(self.frame, key, "within")._replace(sort=False)
        if self.plan.columns.missing == "raise":
            lookup.refuse_missing(column.values, column.described)
        return column

    def _sum(self) -> tuple[np.ndarray, list[Moments]]:
        codes, by_fit = super()._sum()
        if not self.plan.in_memory:
            are_boolean = [float(regressor.is_boolean) for regressor in self.terms.regressors]
            by_fit[0].terms = {_IS_BOOLEAN: np.tile(are_boolean, (len(codes), 1))}
        return codes, by_fit


def plan_regressions(
    front: Front[Any],
    y: ColumnsLike,
    x: ColumnsLike,
    intercept: bool,
    within: Any,
    given: Mapping[str, Any],
) -> OlsPlan:
    options = front.options(given, option_sets.OLS)
    has_errors = not options["wide"] or options["ci"] is not None
    if not has_errors:
        refuse_units_without_ci(options)
        if options["robust"]:
            raise ValueError(
                "With wide=True, robust only shapes intervals. Add ci=0.95, or leave robust out."
            )
    robust = has_errors and needs_jackknife(options)
    return checked_plan(front, y, x, intercept, within, options, robust)


def checked_plan(
    front: Front[Any],
    y: ColumnsLike,
    x: ColumnsLike,
    intercept: bool,
    within: Any,
    options: Options,
    robust: bool = False,
) -> OlsPlan:
    responses, regressors = front.sources(y, "y"), front.sources(x, "x")
    plan = OlsPlan(
        columns=front.variables(regressors, responses, options),
        intercept=flag("intercept", intercept),
        wide=options["wide"],
        **shared_fields(front, regressors, options, robust, within),
    )
    plan.check_size(1)
    refuse_repeats("y: the column", names_of(plan.columns.y), "List it once.")
    refuse_repeats("x: the column", names_of(plan.columns.x), "List it once.")
    if plan.within and not plan.intercept:
        raise ValueError(
            "within gives each of its values an intercept, so leave intercept=False out."
        )
    if plan.intercept and "intercept" in names_of(plan.columns.x):
        raise ValueError(
            "x has a column named 'intercept', and the fit adds an intercept of its own. "
            "Leave that column out, or pass intercept=False."
        )
    return plan
