"""What the tests of values, long frames, ``over`` and ``wide`` share."""

import numpy as np
import pandas as pd

from tests.strategies import panels

# Panels whose first row is complete, since models with no row in common are refused.
scorable_panels = panels().map(
    lambda frame: frame.fillna(pd.DataFrame(2.0, [0], ["y", "p", "q", "w"]))
)


def _points(figure):
    drawn = [points.get_offsets() for axes in figure.axes for points in axes.collections]
    drawn += [line.get_xydata() for axes in figure.axes for line in axes.lines]
    return pd.DataFrame(np.concatenate(drawn))


_MARCH, _APRIL = slice("2024-03-01", "2024-03-31"), slice("2024-04-01", None)

# Every method, on the columns of the fixture ``sales``. Each gives a frame.
CALLS = {
    "r2": lambda fit, y, p: fit.r2(y, p, baseline="q", wide=True),
    "pearson": lambda fit, y, p: fit.pearson(y, p, over=pd.Grouper(key="day", freq="W")),
    "summary": lambda fit, y, p: fit.summary(y, p, weights="w", ci=0.9),
    "explain": lambda fit, y, p: fit.explain(y, p, ci=0.9, cluster=["day", "store"]),
    "compare": lambda fit, y, p: fit.compare(y, p, baseline="w"),
    "rolling": lambda fit, y, p: fit.rolling(y, p, on="day", window=7, weights="w"),
    "line": lambda fit, y, p: fit.line(y, p, cluster="day"),
    "corr": lambda fit, y, p: fit.corr(y, p, within="store"),
    "change": lambda fit, y, p: fit.change(y, p, on="day", before=_MARCH, after=_APRIL),
    "slices": lambda fit, y, p: fit.slices(y, p, features=["store", "w"], min_n=10),
    "table": lambda fit, y, p: fit.table(y, p, over="store").data.reset_index(),
    "scatter": lambda fit, y, p: _points(fit.plot(y, p)),
    "metric plot": lambda fit, y, p: _points(fit.plot(y, p, kind="metric", over="store")),
}
