"""Every method of ``df.fit``. The modules beside this one hold their signatures and docstrings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from types import MethodType
from typing import TYPE_CHECKING, Generic

import pandas as pd

from pandas_fitstats.api import compare, correlation, diagnosis, display, regression, report, scores
from pandas_fitstats.metrics.table import metric_spelled
from pandas_fitstats.pipeline.front import FrameFront, Front, Result

_KINDS = {
    "Scores": "score summary rolling transform",
    "One metric": "r2 pearson spearman rmse mse mae bias mape wape",
    "Tests and causes": "compare change slices explain",
    "Regression and correlation": "line ols residuals predict corr",
    "For people": "report table plot",
    "For a row per model and observation": "long",
}
_USAGE = 'Call one as in df.fit.r2("actual", "predicted", by="group"), or see help(df.fit.r2).'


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

    def __repr__(self) -> str:
        def listed(names: str) -> str:
            return ", ".join(name for name in names.split() if hasattr(type(self), name))

        groups = [f"  {kind}: {listed(names)}" for kind, names in _KINDS.items() if listed(names)]
        return "\n".join([f"{type(self).__name__}, with these methods:", *groups, _USAGE])

    def _advice(self, name: str) -> str:
        """Say what to call in place of a method that does not exist."""
        from pandas_fitstats.arguments.hints import method_advice

        if name == "table":
            return "It needs a frame in memory. Pass a computed result to pandas_fitstats.table."
        if name == "long" or hasattr(FrameMethods, name):
            return "It looks at the rows again, so it needs a frame in memory, and df.fit."
        return method_advice(name, [known for known in dir(self) if not known.startswith("_")])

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

    report = report.report
    table = display.table
    plot = display.plot

    @property
    @abstractmethod
    def _front(self) -> FrameFront: ...
