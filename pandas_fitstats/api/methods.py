"""Every method of ``df.fit``. The modules beside this one hold their signatures and docstrings."""

from __future__ import annotations

import textwrap
from abc import ABC, abstractmethod
from types import MethodType
from typing import TYPE_CHECKING, Generic

import pandas as pd

from pandas_fitstats.api import compare, correlation, diagnosis, display, regression, scores
from pandas_fitstats.arguments.metrics import related_metric
from pandas_fitstats.metrics.table import metric_spelled
from pandas_fitstats.pipeline.front import FrameFront, Front, Result
from pandas_fitstats.support.checks import nearest

# Advice for the names that other libraries have.
_GUESSES = {
    "fitted fittedvalues": "Did you mean 'predict'?",
    "filter": "Filter the frame before the call, or the result of summary after it, with query.",
    "groupby": "Pass by=, or put the groupby first, as in df.groupby('store').fit.",
    "describe evaluate metrics stats all agg aggregate": "Did you mean 'summary'?",
    "regression regress lm linear_regression polyfit": "Did you mean 'ols'?",
    "linregress trend": "Did you mean 'line'?",
    "resid residual errors": "Did you mean 'residuals'?",
    "expanding": "Call rolling with window=None.",
}


class Methods(ABC, Generic[Result]):
    """What frames, groupbys, long frames, chunks and Dask all have."""

    score = scores.score
    summary = scores.summary
    explain = scores.explain
    rolling = scores.rolling

    r2 = scores.r2
    pearson: scores.MetricMethod[Result] = scores.pearson
    spearman: scores.MetricMethod[Result] = scores.spearman
    rmse: scores.MetricMethod[Result] = scores.rmse
    mse: scores.MetricMethod[Result] = scores.mse
    mae: scores.MetricMethod[Result] = scores.mae
    bias: scores.MetricMethod[Result] = scores.bias
    mape: scores.MetricMethod[Result] = scores.mape
    wape: scores.MetricMethod[Result] = scores.wape

    compare = compare.compare
    change = diagnosis.change
    slices = diagnosis.slices

    line = regression.line
    ols = regression.ols
    corr = correlation.corr

    @property
    @abstractmethod
    def _front(self) -> Front[Result]: ...

    def _names(self) -> list[str]:
        return [name for name in dir(self) if not name.startswith("_")]

    def __repr__(self) -> str:
        methods = textwrap.fill(f"Methods: {', '.join(self._names())}.", 80)
        return f"{methods}\nhelp(df.fit.r2) shows a call, and help(df.fit.summary) all metrics."

    def _advice(self, name: str) -> str:
        """Say what to call in place of a method that does not exist."""
        if name == "table":
            return "It needs a frame in memory. Pass a computed result to pandas_fitstats.table."
        if name == "long" or hasattr(FrameMethods, name):
            return "It looks at the rows again, so it needs a frame in memory, and df.fit."
        for guesses, advice in _GUESSES.items():
            if name in guesses.split():
                return advice
        return related_metric(name) or nearest(name, self._names(), 0.7) or "df.fit lists them."

    if not TYPE_CHECKING:  # a type checker should still report unknown methods

        def __getattr__(self, name):
            """Any other metric is a method too, under any of its spellings."""
            if name.startswith("_"):
                raise AttributeError(f"There is no attribute {name!r}.")
            metric = metric_spelled(name)
            if metric is None:
                raise AttributeError(f"There is no method {name!r}. {self._advice(name)}")
            declared = getattr(type(self), metric.name, None)
            return MethodType(declared or scores.method_of(metric.name), self)


class FrameMethods(Methods[pd.DataFrame]):
    """What needs the rows in memory."""

    transform = scores.transform

    residuals = regression.residuals
    predict = regression.predict

    report = diagnosis.report
    table = display.table
    plot = display.plot

    @property
    @abstractmethod
    def _front(self) -> FrameFront: ...
