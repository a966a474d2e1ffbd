"""The pass of ``ols`` over a frame: the cross products of all x with each y."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pandas_fitstats.codes.combined import occupied
from pandas_fitstats.inputs.samples import SharedRows, values_of, weights_of
from pandas_fitstats.loops.column_set import ColumnSet
from pandas_fitstats.loops.cross_products import cross_products
from pandas_fitstats.loops.sample import Column, Sample
from pandas_fitstats.methods.relating import variable
from pandas_fitstats.request.sources import Source
from pandas_fitstats.tally.plan import Encode
from pandas_fitstats.tally.reading import FrameReader
from pandas_fitstats.tally.tally import Tally

if TYPE_CHECKING:
    from pandas_fitstats.methods.ols.plan import RegressionPlan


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

    @cached_property
    def tally(self) -> Tally:
        squares, finest = [], not self.may_refine
        for variables in self.variables:
            self.cells, moments = cross_products(variables, self.grouping.codes, finest)
            squares.append(moments)
        return self.with_keys(squares)
