"""Every method of ``df.fit``. The modules beside this one hold their signatures and docstrings."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Generic

import pandas as pd

from pandas_fitstats.api import compare, correlation, diagnosis, display, regression, report, scores
from pandas_fitstats.pipeline.front import FrameFront, Front, Result


class Methods(ABC, Generic[Result]):
    """What frames, groupbys, long frames, chunks and Dask all have."""

    score = scores.score
    r2 = scores.r2
    pearson = scores.pearson
    rmse = scores.rmse
    summary = scores.summary
    explain = scores.explain
    rolling = scores.rolling

    compare = compare.compare
    change = diagnosis.change
    slices = diagnosis.slices

    line = regression.line
    ols = regression.ols
    corr = correlation.corr

    @property
    @abstractmethod
    def _front(self) -> Front[Result]: ...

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
            advice = "" if name.startswith("_") else self._advice(name)
            raise AttributeError(f"There is no method {name!r}. {advice}")


class FrameMethods(Methods[pd.DataFrame]):
    """What needs the rows in memory."""

    transform = scores.transform

    residuals = regression.residuals

    report = report.report
    table = display.table
    plot = display.plot

    @property
    @abstractmethod
    def _front(self) -> FrameFront: ...
